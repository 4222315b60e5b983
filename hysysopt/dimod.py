"""A sampler for dimod, and so for the rest of D-Wave's Ocean."""

import math
import warnings
from collections.abc import Hashable, Sequence
from time import perf_counter_ns
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from hysysopt.core import checks
from hysysopt.core.describing import described
from hysysopt.core.estimator import Optimizer
from hysysopt.core.limits import reaches
from hysysopt.core.problem import Problem
from hysysopt.core.result import Result
from hysysopt.core.search import UNLIMITED
from hysysopt.device.rng import generator_for
from hysysopt.hysys.optimizer import HySySOptimizer
from hysysopt.hysys.reads import annealed_reads
from hysysopt.problems.ising import Ising
from hysysopt.problems.models import libraries
from hysysopt.problems.models.model import Model
from hysysopt.problems.quadratic import QuadraticProblem
from hysysopt.problems.qubo import QUBO
from hysysopt.problems.terms import Terms, as_weights

try:
    import dimod
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "hysysopt.dimod needs dimod: install hysysopt with its dimod extra, as in "
        "pip install '.[dimod]'."
    ) from error

__all__ = ["HySySSampler"]

_OPTIONS = "num_reads", "seed", "initial_states", "initial_states_generator", "time_limit"
# Without limits, the reads after the first share _SEARCHES_SHARED times its evaluations, but each
# gets at least _FEWEST_SWEEPS sweeps.
_SEARCHES_SHARED, _FEWEST_SWEEPS = 4, 1000
# From this many reads on, all but the first are annealed together. The first then ends after this
# many sweeps at the latest, or gets this share of a time limit.
_FEWEST_TOGETHER, _FIRST_SWEEPS, _FIRST_SHARE = 32, 500_000, 0.25
# The reads of a model that is solved exactly are spread over at most this many of its optima.
_MOST_TIES = 1000
# dimod takes a constraint for satisfied within _ATOL plus _RTOL times its right-hand side.
_ATOL, _RTOL = 1e-8, 1e-6


class HySySSampler(dimod.Sampler, dimod.PolySampler, dimod.Initialized):
    """A dimod sampler whose reads are independent searches.

    Parameters
    ----------
    optimizer : optimiser, optional
        A clone makes each read, within its limits. By default ``HySySOptimizer()``. If it has no
        limit, the first read runs until it stops improving, and the rest share four times its work.
        A model that it solves exactly is solved once, and the reads are spread over its optima.
        With the default optimiser, 32 or more reads of a quadratic model are annealed together.

    Examples
    --------
    >>> HySySSampler().sample_ising({"a": 1}, {("a", "b"): -2}, seed=0).first.sample
    {'a': np.int8(-1), 'b': np.int8(-1)}
    """

    def __init__(self, optimizer: Optimizer | None = None) -> None:
        if not isinstance(optimizer, Optimizer | None):
            raise TypeError(f"optimizer must be one of hysysopt's optimisers; got {optimizer!r}.")
        self.optimizer = optimizer

    @property
    def parameters(self) -> dict[str, list[str]]:
        return {option: [] for option in _OPTIONS}

    @property
    def properties(self) -> dict[str, Any]:
        return {}

    def sample(self, bqm: dimod.BinaryQuadraticModel, **options: Any) -> dimod.SampleSet:
        """Return a sample for each read. An option other than these is ignored, with a warning.

        Parameters
        ----------
        bqm : dimod.BinaryQuadraticModel
        num_reads : int, optional
            By default as many as there are initial states, or 1.
        seed : int, optional
        initial_states : samples-like, optional
            One for each read, which ends no worse than it.
        initial_states_generator : {"random", "tile", "none"}, default "random"
            What to do if they are too few, as in dwave-samplers.
        time_limit : float, optional
            Seconds for all the reads together.
        """
        started, options = perf_counter_ns(), self.remove_unknown_kwargs(**options)
        if not isinstance(bqm, dimod.BinaryQuadraticModel):
            raise TypeError(
                f"sample needs a BinaryQuadraticModel; got {type(bqm).__name__}. "
                "For constraints, call sample_cqm."
            )
        is_spin, problem = bqm.vartype is dimod.SPIN, None
        if bqm.variables:
            problem = Ising(None, _terms(bqm)) if is_spin else QUBO(_terms(bqm))
        bits, timing = self._reads(problem, bqm, started, **options)
        samples = 2 * bits - 1 if is_spin else bits, bqm.variables
        return dimod.SampleSet.from_samples_bqm(samples, bqm, info={"timing": timing})

    def sample_poly(self, polynomial: dimod.BinaryPolynomial, **options: Any) -> dimod.SampleSet:
        """Sample a polynomial of any degree, with the options of `sample`.

        ``sample_hubo(H)`` and ``sample_hising(h, J)`` call this.
        """
        started, options = perf_counter_ns(), self.remove_unknown_kwargs(**options)
        _check_class(polynomial, dimod.BinaryPolynomial, "sample_poly")
        model = Model.from_dimod(polynomial) if polynomial.variables else None
        x, timing = self._reads_of_model(model, started, **options)
        samples = x.astype(np.int8), [*model.labels] if model else []
        energies = polynomial.energies(samples)
        return dimod.SampleSet.from_samples(
            samples, polynomial.vartype, energies, info={"timing": timing}
        )

    def sample_dqm(self, dqm: dimod.DiscreteQuadraticModel, **options: Any) -> dimod.SampleSet:
        """Sample a case for each variable, with the options of `sample`."""
        started, options = perf_counter_ns(), self.remove_unknown_kwargs(**options)
        _check_class(dqm, dimod.DiscreteQuadraticModel, "sample_dqm")
        variables = [*dqm.variables]
        model, counts = (
            Model.from_dimod(dqm) if variables else None,
            [*map(dqm.num_cases, variables)],
        )
        owners = np.arange(len(counts)).repeat(counts)
        cases = np.arange(len(owners)) - owners.searchsorted(owners)
        if model and options.get("initial_states") is not None:
            chosen = _values_in(options["initial_states"], variables)
            options["initial_states"] = 1 * (chosen[:, owners] == cases), model.labels
        bits, timing = self._reads_of_model(model, started, **options)
        chosen = np.zeros((len(bits), len(variables)), np.int32)
        np.maximum.at(chosen.T, owners, (bits * cases).T)
        energies = dqm.energies((chosen, variables))
        return dimod.SampleSet.from_samples(
            (chosen, variables), "DISCRETE", energies, info={"timing": timing}
        )

    def sample_cqm(self, cqm: dimod.ConstrainedQuadraticModel, **options: Any) -> dimod.SampleSet:
        """Sample binary, spin and integer variables, with the options of `sample`.

        Constraints may be quadratic, and soft. The samples have dimod's ``is_feasible`` and
        ``is_satisfied``.
        """
        started, options = perf_counter_ns(), self.remove_unknown_kwargs(**options)
        _check_class(cqm, dimod.ConstrainedQuadraticModel, "sample_cqm")
        model = _within_tolerances(cqm) if cqm.variables else None
        x, timing = self._reads_of_model(model, started, **options)
        labels = model.labels if model else ()
        if model and (eliminated := model._eliminated):
            x, labels = np.array([*map(eliminated.completed, x)]), tuple(eliminated.labels)
        samples = dimod.SampleSet.from_samples_cqm((x, [*labels]), cqm, info={"timing": timing})
        if not samples.record.is_feasible.any():
            warnings.warn("No read found a feasible sample; see is_satisfied.", stacklevel=2)
        return samples

    def _reads_of_model(
        self, model: Model | None, started: int, initial_states: Any = None, **options: Any
    ) -> tuple[NDArray[Any], dict[str, int]]:
        """Like `_reads`, but return values. None is a model without variables."""
        if model is None:
            return self._reads(None, dimod.BinaryQuadraticModel("BINARY"), started, **options)
        problem, encode, decode = model._stand_in
        if initial_states is not None:
            bits = encode(_values_in(initial_states, model.labels)).astype(np.int8)
            options["initial_states"] = bits, range(problem.n_variables)
        bqm = dimod.BinaryQuadraticModel(problem.n_variables, "BINARY")
        bits, timing = self._reads(problem, bqm, started, **options)
        return decode(bits), timing

    def _reads(
        self,
        problem: Problem | None,
        bqm: dimod.BinaryQuadraticModel,
        started: int,
        *,
        seed: int | None = None,
        time_limit: float | None = None,
        **starting: Any,
    ) -> tuple[NDArray[np.int8], dict[str, int]]:
        """Return the bits of each read, and the timing as dwave-samplers names it.

        ``bqm`` only names the problem's bits, for the initial states.
        """
        (checks.SEED | checks.NONE).check("seed", seed)
        (checks.POSITIVE | checks.NONE).check("time_limit", time_limit)
        optimizer = clone(self.optimizer or HySySOptimizer()).set_params(warm_start=False)
        rng = generator_for(optimizer.random_state if seed is None else seed, 0)
        starts = self.parse_initial_states(
            bqm, seed=rng.integers(1 << 32), **starting
        ).initial_states
        places = list(map(starts.variables.index, bqm.variables))
        bits, prepared = (starts.record.sample[:, places] > 0).astype(np.int8), perf_counter_ns()
        optimizer.set_params(random_state=rng)
        if isinstance(problem, QuadraticProblem) and _suits_annealing(optimizer, len(bits)):
            _anneal_together(optimizer, problem, bits, time_limit)
        elif problem:
            _search_each(optimizer, problem, bits, time_limit)
        timing = prepared - started, perf_counter_ns() - prepared, 0
        names = "preprocessing_ns", "sampling_ns", "postprocessing_ns"
        return bits, dict(zip(names, timing, strict=True))


def _suits_annealing(optimizer: Optimizer, n_reads: int) -> bool:
    """Return whether the reads are many, and the user has not said how each is to search."""
    if type(optimizer) is not HySySOptimizer or n_reads < _FEWEST_TOGETHER:
        return False
    placing = dict.fromkeys(("device", "n_threads", "random_state"))
    return described(optimizer.get_params() | placing) == described(
        HySySOptimizer().get_params() | placing
    )


def _anneal_together(
    optimizer: Optimizer, problem: QuadraticProblem, bits: NDArray[np.int8], seconds: float | None
) -> None:
    """Make the first read a whole search, and all the others anneals that run side by side."""
    most, n = _FIRST_SWEEPS * problem.n_variables, problem.n_variables
    leading = clone(optimizer).set_params(random_state=optimizer.random_state)
    if seconds:
        leading.set_params(time_limit=_FIRST_SHARE * seconds)
    else:
        leading.set_params(callback=lambda result: result.n_evaluations >= most)
    first, others = _fitted(leading, problem, bits[0]), bits[1:]
    if _is_exact(first):
        bits[:] = _among_ties(optimizer, problem, first, len(bits))
        return
    bits[0], left, found = (
        first.best.x,
        seconds and max(seconds - first.seconds, 1e-9),
        first.presolve,
    )
    if found and (found.n_one_hot or found.n_counts or found.n_equations or found.n_inequalities):
        # Plain annealing is poor on penalties, so these reads keep the whole search.
        _search_each(optimizer, problem, others, left)
        return
    n_sweeps = max(first.n_evaluations // (n * len(others)), _FEWEST_SWEEPS)
    limits = (UNLIMITED, left) if left else (n_sweeps, math.inf)
    rng = generator_for(optimizer.random_state, 0)
    annealed = annealed_reads(problem, first, len(others), limits, optimizer.n_threads, rng)
    is_better = problem.evaluate(annealed) < problem.evaluate(others)
    others[is_better] = annealed[is_better]


def _is_exact(result: Result) -> bool:
    return "exact" in result.timings and result.stop_reason in ("optimal", "infeasible")


def _search_each(
    optimizer: Optimizer, problem: Problem, bits: NDArray[np.int8], seconds: float | None
) -> None:
    """Replace each row by the best solution of a search that starts from it."""
    if seconds is not None:
        optimizer.set_params(time_limit=seconds / len(bits))
    for x in bits:
        result = _fitted(optimizer, problem, x)
        if _is_exact(result):
            bits[:] = _among_ties(optimizer, problem, result, len(bits))
            return
        x[:] = result.best.x
        limits = optimizer.time_limit, optimizer.max_evaluations, optimizer.patience
        if limits == (None, None, "auto") and len(bits) - 1 > _SEARCHES_SHARED:
            share = _SEARCHES_SHARED * result.n_evaluations // (len(bits) - 1)
            optimizer.set_params(max_evaluations=max(share, _FEWEST_SWEEPS * len(x)))
            if optimizer.target is None and result.best.feasible:
                optimizer.set_params(target=result.best.value)


def _fitted(optimizer: Optimizer, problem: Problem, x: NDArray[np.integer]) -> Result:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "No feasible solution")
        return optimizer.fit(problem, initial=x).result_


def _among_ties(
    optimizer: Optimizer, problem: Problem, solved: Result, n_reads: int
) -> NDArray[np.integer]:
    """Return optimal solutions for all the reads of a model that was solved exactly."""
    best = solved.best
    if n_reads == 1 or not best.feasible:
        return best.x
    optimizer.set_params(n_best=min(n_reads, _MOST_TIES), target=None)
    solutions = _fitted(optimizer, problem, best.x).solutions
    ties = [
        each.x for each in solutions if each.feasible and reaches(each.value, best.value, "min")
    ]
    return np.resize(ties, (n_reads, problem.n_variables))


def _terms(bqm: dimod.BinaryQuadraticModel) -> Terms:
    """Return the biases by variable index, with the linear ones on the diagonal."""
    linear, (rows, columns, pairs), _ = bqm.to_numpy_vectors(list(bqm.variables))
    own = np.arange(len(linear))
    weights = as_weights(np.append(linear, pairs).astype(float), "the model's biases")
    return Terms(range(len(own)), np.append(own, rows), np.append(own, columns), weights)


def _check_class(model: Any, kind: type, method: str) -> None:
    if not isinstance(model, kind):
        raise TypeError(f"{method} needs a {kind.__name__}; got {type(model).__name__}.")


def _values_in(states: Any, labels: Sequence[Hashable]) -> NDArray[Any]:
    """Return the values of these variables in some initial states."""
    values, named = dimod.as_samples(states)
    places = {label: place for place, label in enumerate(named)}
    for label in labels:
        if label not in places:
            raise ValueError(f"initial_states has no value for the variable {label!r}.")
    return values[:, [places[label] for label in labels]]


def _within_tolerances(cqm: dimod.ConstrainedQuadraticModel) -> Model:
    """Return the model with each hard constraint widened as far as dimod takes it to hold."""
    parts = libraries.of_dimod(cqm)
    statement = parts.statement
    if table := statement.table:
        comparisons = cqm.constraints.values()
        margins = [(_ATOL + _RTOL * abs(c.rhs)) * (not c.lhs.is_soft()) for c in comparisons]
        table = table._replace(lb=table.lb - margins, ub=table.ub + margins)
    return Model(parts._replace(statement=statement._replace(table=table)))
