"""The base of a search that solves its problem through whole searches of other problems."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.problem import Problem
from hysysopt.core.result import Solution
from hysysopt.core.search import (
    UNLIMITED,
    Candidate,
    Presolved,
    Remaining,
    Search,
    SearchState,
    Step,
)
from hysysopt.core.throughput import ROUND_SECONDS
from hysysopt.device.clock import Clock
from hysysopt.exact.cliques import WORK_SECONDS, CliqueSearch
from hysysopt.hysys.reformulated import ReformulatedSearch
from hysysopt.presolve.choices import as_cut
from hysysopt.presolve.reformulations import Reformulation
from hysysopt.problems.bits import BitProblem
from hysysopt.problems.choices import ChoicesProblem

# Before any other search, branch and bound gets this much work, or this share of the limits.
_FIRST_WORK, _FIRST_SHARE = 1 << 26, 0.1
# The patience until there is an inner search. It also bounds the epoch of an island.
_PATIENCE = 2 * _FIRST_WORK


class Context(NamedTuple):
    """What a nested search needs of its fit."""

    open: Callable[[Problem, Remaining], AbstractContextManager[tuple[Search, Presolved]]]
    """Presolves another problem, and builds its search with devices of its own."""
    n_best: int
    presolves: bool
    clock: Clock


class NestedSearch(Search):
    """Has at most one *inner* search open at a time. Its owner must call `release` in the end."""

    def __init__(self, problem: BitProblem, context: Context) -> None:
        self._problem, self._context = problem, context
        self._inner: ReformulatedSearch | None = None
        self._resources = ExitStack()
        self._starts = SearchState(problem.from_bytes(b""))
        self._found: list[Candidate] = []
        self._report: dict[str, Any] = {}
        self.device, self.timings, self.patience = "cpu", {}, _PATIENCE
        # The evaluations since the run's best solution improved, and since the inner search's did.
        self._run_best: Solution | None = None
        self._n_without_gain = self._n_without_inner_gain = 0

    @property
    def findings(self) -> dict[str, Any]:
        return self._report | (self._inner.findings if self._inner else {})

    @property
    def search_state(self) -> SearchState:
        return self._inner.search_state if self._inner else self._starts

    def restore(self, search_state: SearchState) -> None:
        self._starts = search_state

    def inject(self, x: NDArray[Any]) -> None:
        self._starts = SearchState(x)

    def step(self, remaining: Remaining, incumbents: Sequence[Solution]) -> Step:
        if incumbents and incumbents[0] is not self._run_best:
            self._run_best, self._n_without_gain = incumbents[0], 0
        self._found = []
        step = self._step(remaining, incumbents)
        self._n_without_gain += step.n_evaluations
        if self._inner:
            # The run counts patience from its own last gain, and the inner search from its. The
            # evaluations between the two are added, so that the inner search gets all of its own.
            n_before = self._n_without_gain - self._n_without_inner_gain
            self.patience = min(n_before + self._inner.patience, UNLIMITED)
        return step

    @abstractmethod
    def _step(self, remaining: Remaining, incumbents: Sequence[Solution]) -> Step:
        """Run one round, and add its solutions to ``_found``."""

    def elite(self) -> list[Candidate]:
        return self._found

    def close(self) -> None:
        if self._inner:
            self._inner.close()

    def release(self) -> None:
        """Free the devices of the inner search, however the fit has ended."""
        self._resources.close()

    def _replace_inner(
        self, reformulation: Reformulation, remaining: Remaining, started: float
    ) -> tuple[ReformulatedSearch, Presolved]:
        """End the inner search, if there is one, and open that of a reformulation."""
        self.close()
        self._inner = None
        self.release()
        opening = self._context.open(reformulation.problem, self._after(remaining, 0, started))
        search, presolved = self._resources.enter_context(opening)
        self._inner = ReformulatedSearch(self._problem, reformulation, search, self._context.n_best)
        self._earlier_timings, self.device = self.timings, search.device
        self._n_without_inner_gain = 0
        return self._inner, presolved

    def _step_inner(
        self, inner: ReformulatedSearch, remaining: Remaining, incumbents: Sequence[Solution]
    ) -> Step:
        best, earlier = inner.best, self._earlier_timings
        step = inner.step(remaining, incumbents)
        self._found += inner.elite()
        n_without_gain = self._n_without_inner_gain + step.n_evaluations
        self._n_without_inner_gain = n_without_gain if inner.best is best else 0
        self.timings = earlier | {key: earlier.get(key, 0) + t for key, t in inner.timings.items()}
        return step

    def _step_through(
        self,
        reformulate: Callable[[], Reformulation],
        remaining: Remaining,
        incumbents: Sequence[Solution],
    ) -> Step:
        """Run a round of the search of an exact reformulation, which the first call opens."""
        started, n_spent = self._context.clock(), 0
        if not (inner := self._inner):
            inner, presolved = self._replace_inner(reformulate(), remaining, started)
            n_spent, self._report = presolved.n_evaluations, {"presolve": presolved.report}
            if len(self._starts.population):
                inner.restore(self._starts)
        step = self._step_inner(inner, self._after(remaining, n_spent, started), incumbents)
        self.proof = inner.proof
        return step._replace(n_evaluations=step.n_evaluations + n_spent)

    def _after(self, remaining: Remaining, n_spent: int, started: float) -> Remaining:
        """Return what is left of the limits of a round that began at ``started``."""
        seconds = max(remaining.seconds - (self._context.clock() - started), 0.0)
        return Remaining(remaining.evaluations - n_spent, seconds)

    def _first_work(self, remaining: Remaining) -> int:
        """Return the work that branch and bound gets before any other search."""
        affordable = _FIRST_SHARE * min(remaining.evaluations, remaining.seconds / WORK_SECONDS)
        return int(min(_FIRST_WORK, affordable)) if self._context.presolves else 0

    def _branch(self, cliques: CliqueSearch, most_work: int) -> int:
        """Run branch and bound for a round, and return its evaluations: one for a unit of work."""
        started, work = self._context.clock(), min(most_work, int(ROUND_SECONDS / WORK_SECONDS))
        n_evaluations = int(np.clip(cliques.advance(work), 1, max(most_work, 1)))
        self.timings = {"exact": self.timings.get("exact", 0) + self._context.clock() - started}
        return n_evaluations


class CutSearch(NestedSearch):
    """The search of a Potts model with two values, as the cut that it is."""

    _problem: ChoicesProblem

    def _step(self, remaining: Remaining, incumbents: Sequence[Solution]) -> Step:
        return self._step_through(lambda: as_cut(self._problem), remaining, incumbents)
