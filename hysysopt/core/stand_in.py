"""The search of a problem through its `StandIn`, which speaks to the run in the problem's terms."""

from collections.abc import Iterable, Sequence
from typing import Any

from numpy.typing import NDArray

from hysysopt.core.problem import StandIn
from hysysopt.core.result import Solution
from hysysopt.core.search import Candidate, Remaining, Search, SearchState, Step


def decoded(stand_in: StandIn, candidates: Iterable[Candidate]) -> list[Candidate]:
    """Return a stand-in's candidates as those of its problem, which evaluates them again."""
    return [
        each._replace(x=stand_in.decode(each.x[None])[0], is_exact=False) for each in candidates
    ]


class StandInSearch(Search):
    """Wraps the search of a stand-in."""

    def __init__(self, stand_in: StandIn, search: Search) -> None:
        self._stand_in, self._search = stand_in, search
        self._encoded: dict[Solution, Solution] = {}
        self._copy_status()

    @property
    def findings(self) -> dict[str, Any]:
        return self._search.findings

    @property
    def search_state(self) -> SearchState:
        state = self._search.search_state
        return state._replace(population=self._stand_in.decode(state.population))

    def restore(self, search_state: SearchState) -> None:
        population = self._stand_in.encode(search_state.population)
        self._search.restore(search_state._replace(population=population))

    def inject(self, x: NDArray[Any]) -> None:
        self._search.inject(self._stand_in.encode(x))

    def step(self, remaining: Remaining, incumbents: Sequence[Solution]) -> Step:
        # A search tells a new incumbent by its identity, so each is encoded only once.
        self._encoded = {each: self._encoded.get(each) or self._encode(each) for each in incumbents}
        step = self._search.step(remaining, list(self._encoded.values()))
        self._copy_status()
        return step

    def elite(self) -> list[Candidate]:
        return decoded(self._stand_in, self._search.elite())

    def close(self) -> None:
        self._search.close()

    def _encode(self, solution: Solution) -> Solution:
        problem, encode, _ = self._stand_in
        x = problem.as_stack(encode(solution.x[None]))[0]
        return Solution._of(problem, x, solution._violation, solution.value)

    def _copy_status(self) -> None:
        search = self._search
        self.device, self.timings, self.patience = search.device, search.timings, search.patience
        self.stop_reason, self.proof, self.bound = search.stop_reason, search.proof, search.bound
