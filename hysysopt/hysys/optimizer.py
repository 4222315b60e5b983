"""The HySyS estimator."""

from typing import Any, Self

from hysysopt.core.estimator import Optimizer
from hysysopt.hysys.method import HySySMethod

PAPERS_BUDGET = 600_000


class HySySOptimizer(HySySMethod, Optimizer):
    """Hybrid systolic search: a mesh of many solutions beside a micro-GA, trading solutions.

    The defaults need no tuning. `from_paper` gives the setting of the original paper [1]_.

    Parameters
    ----------
    time_limit : float, optional
        Seconds that `fit` may take, not counting compilation.
    max_evaluations : int, optional
        The most candidates to evaluate, in full or incrementally. It is never exceeded.
    target : int or float, optional
        Stop at a solution of this value or better.
    patience : int, "auto" or None, default "auto"
        Stop after this many evaluations without a gain. "auto" picks a number from the problem's
        size, and applies only without ``time_limit`` and ``max_evaluations``.
    n_best : int, default 1
        How many distinct solutions to keep in ``result_.solutions``.
    device : {"auto", "cpu", "cuda", "cuda:1", ...}, default "auto"
        "auto" takes a GPU where one works and the search is large enough. "cuda" never falls back.
    n_threads : int, optional
        The number of CPU threads, including the micro-GA's. All cores by default.
    warm_start : bool, default False
        Start from the solutions of the last fit, with fresh limits.
    random_state : int, numpy.random.Generator or RandomState, optional
        Without a ``time_limit``, the same integer, device and ``n_threads`` give the same result.
    verbose : bool or int, default 0
        Show progress on standard error.
    callback : callable, optional
        ``callback(result)`` runs on the caller's thread after each round. True stops the search.
    cell : {"auto", "anneal", "tabu", "flip"}, default "auto"
        A cell of the mesh makes Metropolis sweeps at its column's temperature, or steps of tabu
        search, or inverts a window of bits from its column's position and keeps that if it is
        better. "tabu" takes only graph, QUBO and Ising problems without constraints. For those,
        "auto" tries annealing, tabu search and a search under any constraints that it recognises
        in penalties, and gives most of the budget to the best. Under constraints it also tries
        constraint weighting, and tabu search over one-hot groups. Other problems it anneals.
        On a GPU, a dense spin glass gets simulated bifurcation and annealing, with no micro-GA.
    row_growth : {"exponential", "linear"}, default "exponential"
        A cell in row r makes 2**r, or r + 1, sweeps or inversions.
    n_columns : int or "auto", default "auto"
        "auto" is 32 for annealing cells, which take up to 1,024, and one a variable for flip cells.
    temperature_range : "auto" or (hot, cold), default "auto"
        In the objective's units: at temperature T a loss of d is accepted with chance exp(-d / T).
        "auto" guesses from the weights, and measures. ``result_.temperature_range`` has its choice.
        In a graph with hubs, "auto" also scales each node's hot end by its degree.
    population_size : int, default 5
        Members of the micro-GA.
    crossover : {"partition", "two_point"} or callable, default "partition"
        "partition" keeps what the parents agree on and solves the small problem that is left,
        with HiGHS if it is linear and ``presolve`` is on.
        A function is called as ``crossover(a, b, problem, rng)`` and returns a child's bits.
    crossover_rate : float, default 1.0
        The chance that a step of the micro-GA crosses, rather than only mutates.
    mutation_rate : float or "auto", default "auto"
        The chance of each bit to be inverted in a mutation. "auto" is 1 / n_variables.
    hill_climb_steps : int, default 50
        Moves that a member of the micro-GA tries in one hill climb.
    migration : {"both", "to_mesh"}, default "both"
        Whether the mesh also sends solutions to the micro-GA.
    migration_rate : float, default 0.15
        The share of the mesh's solutions that migrate, or that make way for migrants.
    presolve : bool, default True
        Solve a problem exactly, on the CPU, if that takes about a second and fits the limits.
        Also shrink a problem and recognise its penalties, as ``result_.presolve`` reports, and
        under constraints let HiGHS find solutions, bounds and proofs.

    Attributes
    ----------
    results_ : list of Result
        One for each problem.
    result_ : Result
        The result of the one problem, or of the best of its replicates.
    best_ : Solution
        The best solution of ``result_``.

    References
    ----------
    .. [1] P. Vidal, E. Alba and F. Luna, "Solving optimization problems using a hybrid systolic
       search on GPU plus CPU", 2016.

    Examples
    --------
    >>> from hysysopt import MaxCut
    >>> triangle = MaxCut.from_edges([("a", "b", 1), ("b", "c", 2), ("a", "c", 3)])
    >>> HySySOptimizer(random_state=0).fit(triangle).best_.value
    5
    """

    @classmethod
    def from_paper(cls, **overrides: Any) -> Self:
        """Return an optimiser with the paper's parameters, apart from those given.

        They are flip cells, two-point crossover, migration only to the mesh, no presolve, and
        600,000 evaluations. The defaults of the others are the paper's already.
        """
        paper: dict[str, Any] = {
            "cell": "flip",
            "crossover": "two_point",
            "migration": "to_mesh",
            "max_evaluations": PAPERS_BUDGET,
            "presolve": False,
        }
        return cls(**(paper | overrides))

    def _added_parameters(self) -> dict[str, Any]:
        # An old pickle with flip cells is taken to come from `from_paper`. It must go on searching
        # as the paper does, which is without presolve.
        return {"presolve": self.cell != "flip"}
