"""What a fit returns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from hysysopt.core.presolve_report import PresolveReport
from hysysopt.core.problem import Problem, Violation

_COUNTERS = [("seconds", np.float64), ("n_evaluations", np.int64)]
TRACE = np.dtype(
    [("round", np.int64), *_COUNTERS, ("component", "U16"), ("best", float), ("mean", float)]
)


def history_dtype(value: DTypeLike) -> np.dtype:
    """Return the type of a row of `Result.history`, for values of the given type."""
    return np.dtype([*_COUNTERS, ("value", value), ("finder", "U16"), ("feasible", bool)])


class Gain(NamedTuple):
    """An improvement of the best value, and when it was found."""

    seconds: float
    n_evaluations: int
    value: float


class Solution:
    """One solution and its value.

    Parameters
    ----------
    x : array of shape (n_variables,)
        Bits are int64, so that arithmetic on them cannot wrap.
    value : int or float
        In the problem's own units and sense, offset included.
    feasible : bool, default True
    decoded : object, optional
        The solution in terms of the problem's labels.

    Attributes
    ----------
    violations : list of (name, value, lb, ub)
        The constraints that a fit's solution breaks, each with the sum that is out of bounds.
        The hard ones come first. A feasible solution breaks only soft ones.
    """

    def __init__(
        self, x: ArrayLike, value: float, feasible: bool = True, decoded: Any = None
    ) -> None:
        self.x = np.array(x)
        self.value = value
        self.feasible = feasible
        self._violation: float = not feasible
        self._problem: Problem | None = None
        if decoded is not None:
            self.decoded = decoded

    @classmethod
    def _of(cls, problem: Problem, x: ArrayLike, violation: float, value: float) -> Self:
        solution = cls(x, value, feasible=not violation)
        solution._problem, solution._violation = problem, violation
        return solution

    @cached_property
    def decoded(self) -> Any:
        # Decoding is lazy, because with a million labels it takes longer than a round of search.
        return None if self._problem is None else self._problem.decode(self.x)

    @cached_property
    def violations(self) -> list[Violation]:
        if self._problem is None:
            return []
        hard = [] if self.feasible else self._problem._broken(self.x)
        return hard + self._problem._broken_soft(self.x)

    def __repr__(self) -> str:
        x = np.array2string(self.x, threshold=20)
        return f"Solution(value={self.value!r}, feasible={self.feasible}, x={x})"


@dataclass(eq=False)
class Result:
    """The outcome of the search on one problem.

    Parameters
    ----------
    best : Solution
        None only where `CSPSolver` has found no solution.
    solutions : list of Solution, default ``[best]``
        The ``n_best`` best distinct solutions found, best first.
    stop_reason : str or None
        "target", "optimal", "infeasible", "max_evaluations", "time_limit", "patience", "callback"
        or "interrupted", or a method's own. None in what a callback sees while the search goes on.
    n_evaluations : int
        Candidates scored, in full or incrementally.
    seconds : float
        Wall time, without ``compile_seconds``.
    compile_seconds : float
        Time to compile or load kernels and to start the GPU's driver.
    device : str
        "cpu", or a GPU such as "cuda:0".
    timings : dict
        Seconds by part of the search. Parts that run side by side overlap.
    history : structured array
        A row for each improvement: ``seconds``, ``n_evaluations``, ``value``, ``finder``, and
        whether that solution is ``feasible``.
    trace : structured array
        ``round``, ``seconds``, ``n_evaluations``, ``component``, and its ``best`` and ``mean``
        value. ``best`` is NaN while it is infeasible. Thinned to at most 2,000 rows.
    evaluations : structured array or None
        Every point evaluated, if `SCEOptimizer` was asked to keep them.
    complete : bool
        Whether an exact method ran to its end, or `CSPSolver` searched the whole tree.
    n_solutions : int or None
        How many solutions `CSPSolver` found.
    bound : int, float or None
        A value that provably no feasible solution beats. It is the best value if that is optimal.
    presolve : PresolveReport or None
        What presolve removed from the problem, and the structure that it recognised. It prints as
        one or two lines. None if the kind has no such presolve, or it did not run.
    temperature_range : (float, float) or None
        The hottest and the coldest temperature of annealing, in the units of that parameter. Of
        several annealing searches, it is the one with the best solution. None if none annealed.
        In a graph with hubs, each node starts at a multiple of the hot end that suits its degree.
    """

    best: Solution
    solutions: list[Solution] = field(default_factory=list, repr=False)
    stop_reason: str | None = None
    n_evaluations: int = 0
    seconds: float = 0.0
    compile_seconds: float = 0.0
    device: str = "cpu"
    timings: dict[str, float] = field(default_factory=dict, repr=False)
    history: NDArray[np.void] = field(
        default_factory=lambda: np.empty(0, history_dtype(float)), repr=False
    )
    trace: NDArray[np.void] = field(default_factory=lambda: np.empty(0, TRACE), repr=False)
    evaluations: NDArray[np.void] | None = field(default=None, repr=False, kw_only=True)
    complete: bool = field(default=False, repr=False, kw_only=True)
    n_solutions: int | None = field(default=None, repr=False, kw_only=True)
    bound: float | None = field(default=None, kw_only=True)
    presolve: PresolveReport | None = field(default=None, repr=False, kw_only=True)
    temperature_range: tuple[float, float] | None = field(default=None, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        self.solutions = list(self.solutions) or [self.best] * (self.best is not None)
        self._mark_history(0 if self._is_feasible else len(self.history))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Unpickle. Release 0.1 stored a count of infeasible rows, not the field ``feasible``."""
        vars(self).update(state)
        self._mark_history(vars(self).pop("_n_infeasible_rows", 0))

    def _mark_history(self, n_infeasible_rows: int) -> None:
        """Add the field ``feasible`` to a history without it. The infeasible rows come first."""
        if "feasible" in (names := self.history.dtype.names or ()):
            return
        marked = np.empty(len(self.history), [*self.history.dtype.descr, ("feasible", bool)])
        for name in names:
            marked[name] = self.history[name]
        marked["feasible"] = np.arange(len(marked)) >= n_infeasible_rows
        self.history = marked

    @property
    def _is_feasible(self) -> bool:
        return self.best is not None and self.best.feasible

    def _gains(self) -> list[Gain]:
        """Return the feasible improvements. Without a history, the best counts as found last."""
        rows = self.history[self.history["feasible"]][list(Gain._fields)].tolist()
        last = [(self.seconds, self.n_evaluations, self.best.value)] if self._is_feasible else []
        return [Gain(*row) for row in rows or last]
