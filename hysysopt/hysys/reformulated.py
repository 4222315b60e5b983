"""A search of a reformulation, which speaks to the run in the user's variables."""

import math
import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from hysysopt.core.problem import Problem
from hysysopt.core.result import Solution
from hysysopt.core.search import Candidate, Proof, Remaining, Search, SearchState, Step, Summary
from hysysopt.core.solution_pool import SolutionPool, measured
from hysysopt.hysys.settings import Settings
from hysysopt.presolve.reformulations import Reformulation

# A runner-up may only be a neighbour of a worse solution, so more are kept than are asked for.
_POOL_FACTOR = 3


def in_units_of(reformulation: Reformulation, settings: Settings) -> Settings:
    """Return the settings with the user's temperatures in the units of a reformulation."""
    if not (ends := settings.temperature_range):
        return settings
    hot, cold = (abs(reformulation.scale) * end for end in ends)
    return replace(settings, temperature_range=(hot, cold))


class ReformulatedSearch(Search):
    """Wraps the search of a `Reformulation`.

    The original problem evaluates each solution after postsolve. So a reformulation that was a
    wrong guess only gives poor solutions, and never wrong values.
    """

    def __init__(
        self,
        original: Problem,
        reformulation: Reformulation,
        search: Search,
        n_best: int,
        least_cost: float = -math.inf,
    ) -> None:
        """``least_cost`` is a bound for a reformulation that is exact, and is minimised.

        It is infinite if presolve has proved that no solution is feasible.
        """
        self._n_best, self._least_cost, self._agrees = n_best, least_cost, True
        self._original, self._reformulation, self._search = original, reformulation, search
        self._incumbents = SolutionPool(reformulation.problem, 1 + _POOL_FACTOR * (n_best - 1))
        self._found: list[Candidate] = []
        self.device, self.timings, self.patience = search.device, search.timings, search.patience

    @property
    def best(self) -> Solution | None:
        """The best solution of the reformulation so far."""
        return self._incumbents.best

    @property
    def findings(self) -> dict[str, Any]:
        ends, scale = self._search.findings.get("temperature_range"), abs(self._reformulation.scale)
        return {"temperature_range": (ends[0] / scale, ends[1] / scale)} if ends else {}

    @property
    def search_state(self) -> SearchState:
        state = self._search.search_state
        return state._replace(population=self._reformulation.postsolve(state.population))

    def restore(self, search_state: SearchState) -> None:
        population = self._reformulation.restrict(search_state.population)
        self._search.restore(search_state._replace(population=population))

    def inject(self, x: NDArray[Any]) -> None:
        self._search.inject(self._reformulation.restrict(x))

    def step(self, remaining: Remaining, incumbents: Sequence[Solution]) -> Step:
        search = self._search
        step = search.step(remaining, self._incumbents.solutions)
        self._found = [
            self._postsolved(each) for each in search.elite() if self._is_among_the_best(each)
        ]
        self.timings, self.patience, self.bound = search.timings, search.patience, search.bound
        self.proof = self._proof()
        return step._replace(summaries=[*map(self._in_original_units, step.summaries)])

    def elite(self) -> list[Candidate]:
        return self._found

    def close(self) -> None:
        self._search.close()

    def _proof(self) -> Proof:
        best = self._incumbents.best
        if self._least_cost == math.inf:
            return Proof(self._n_best, is_complete=True)
        if not self._agrees:
            return Proof()
        is_least = best and best.feasible and best.value <= self._least_cost
        return Proof(1, is_complete=True) if is_least else self._search.proof

    def _is_among_the_best(self, candidate: Candidate) -> bool:
        """Offer a solution to the reformulation's own best ones, and return whether it is kept."""
        before, after = list(self._incumbents.solutions), self._incumbents.solutions
        self._incumbents.offer(candidate)
        return len(after) > len(before) or any(map(operator.is_not, before, after))

    def _postsolved(self, candidate: Candidate) -> Candidate:
        stack = self._original.as_stack(self._reformulation.postsolve(candidate.x[None]))
        found = measured(self._original, stack, candidate.finder)[0]
        # A row that was rounded may allow a little more than the original. What is optimal under
        # such rows then need not be feasible.
        self._agrees &= bool(candidate.violation or not found.violation)
        return found

    def _in_original_units(self, summary: Summary) -> Summary:
        at_zero, scale = self._reformulation.at_zero, self._reformulation.scale
        return Summary(
            summary.component, at_zero + summary.best / scale, at_zero + summary.mean / scale
        )
