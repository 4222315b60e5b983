"""The `Search` protocol that each method implements, and the data it exchanges with a `Run`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.presolve_report import PresolveReport
from hysysopt.core.result import Solution

UNLIMITED = 1 << 62


class CutShortError(RuntimeError):
    """A search cannot continue, as when its workers are lost. Its solutions so far are valid."""


INTERRUPTIONS = KeyboardInterrupt, CutShortError
"""The exceptions after which a fit still keeps the best result so far."""


@dataclass(frozen=True)
class Remaining:
    """What is left of a run's limits as a round begins."""

    evaluations: int
    seconds: float
    """Infinite without a time limit. A round must then be repeatable, and ignore the clock."""

    @property
    def has_budget(self) -> bool:
        """Whether evaluations are limited."""
        return self.evaluations < UNLIMITED // 2


class Summary(NamedTuple):
    """The best and the mean value in one component of a search, for `Result.trace`."""

    component: str
    best: float
    """NaN if that solution is infeasible."""
    mean: float


class Step(NamedTuple):
    """What one round did."""

    n_evaluations: int
    summaries: Sequence[Summary]
    n_reserved: int = 0
    """The evaluations that later rounds need to finish work that this one has left half done."""


class Candidate(NamedTuple):
    """A solution that a search offers to the run.

    Unless ``is_exact``, its violation and value only decide whether the problem should evaluate it
    again, and never reach the result.
    """

    x: NDArray[np.number]
    violation: float
    value: float
    finder: str
    """The part of the search that found it, for `Result.history`."""
    is_exact: bool = False
    """Whether the problem's own objective gave the value, which saves a possibly expensive call."""


class SearchState(NamedTuple):
    """The state from which another search can continue, on any device."""

    population: NDArray[Any]
    """A stack of solutions, best first. The micro-GA uses any beyond its population as mates."""
    longest_anneal: int = 0
    """The number, in the mesh's sequence of ever longer anneals, of the longest one finished."""
    ending: str = ""
    """If the method's own rule ended the search: the `stop_reason`, a space, and its settings."""

    def led_by(self, x: NDArray[np.number]) -> "SearchState":
        """Return a state that contains ``x``. If it is new, put it first and drop the last row."""
        if (self.population == x).all(axis=1).any():
            return self
        return self._replace(population=np.vstack([x, self.population[:-1]]))


class Proof(NamedTuple):
    """What an exact method has established, which a checkpoint keeps."""

    n_best: int = 0
    """The proof covers this many of the best solutions. 0 means that nothing is proved."""
    n_enumerated: int = 0
    """The first this many candidates of the enumeration include no better solution."""
    is_complete: bool = False
    """Whether the method has finished, so that no better solution exists."""


class Search(Protocol):
    """The search of one method on one problem, which a `Run` advances round by round."""

    device: str
    timings: dict[str, float]
    """Seconds so far, by part of the search."""
    patience: int
    """The evaluations without improvement after which to stop, if the user sets no limit."""
    stop_reason: str | None = None
    """Set when a rule of the method's own ends the search."""
    proof: Proof = Proof()
    bound: float | None = None
    """A value of the user's objective that provably no feasible solution beats."""
    scores_its_starts: bool = False
    """Whether the first round evaluates and counts what `inject` gave, so that the run need not."""

    @property
    def findings(self) -> dict[str, Any]:
        """The fields of `Result` that only this method fills."""
        return {}

    @property
    def search_state(self) -> SearchState:
        """The state at the end of the last finished round."""

    def restore(self, search_state: SearchState) -> None:
        """Continue from the state of an earlier search."""

    def inject(self, x: NDArray[Any]) -> None:
        """Take a stack of solutions to start from, best first."""

    def step(self, remaining: Remaining, incumbents: Sequence[Solution]) -> Step:
        """Run one short round, given the run's best solutions.

        The first must find a solution, unless the problem may have none.
        """

    def elite(self) -> Iterable[Candidate]:
        """Return the best solutions of the last round."""

    def close(self) -> None:
        """Wait for work still running after the last round, and raise any error from it."""


class Presolved(NamedTuple):
    """What a method found out about a problem before its search."""

    n_evaluations: int = 0
    candidates: Sequence[Candidate] = ()
    """Solutions for the search to start from."""
    search: Search | None = None
    """An exact search, which takes the place of the method's own."""
    report: PresolveReport | None = None
    analysis: Any = None
    """Whatever else the method wants to hand to its own search."""
