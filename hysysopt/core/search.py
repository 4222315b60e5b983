"""What a method supplies to a `Run`, and what passes between them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from hysysopt.core.result import Solution

UNLIMITED = 1 << 62


@dataclass(frozen=True)
class Allowance:
    """What is left of a run's limits as a round begins."""

    evaluations: int
    seconds: float
    """Infinite without a time limit. The clock must not shape the round then."""

    @property
    def has_budget(self) -> bool:
        """Whether evaluations are limited."""
        return self.evaluations < UNLIMITED // 2


class Summary(NamedTuple):
    """The values that one component of a search holds."""

    component: str
    best: float
    mean: float


class Step(NamedTuple):
    """What one round did."""

    n_evaluations: int
    summaries: Sequence[Summary]


class Candidate(NamedTuple):
    """A solution that a search offers. Its rank only decides whether it is worth recomputing."""

    x: NDArray[Any]
    violation: float
    value: float
    finder: str
    is_exact: bool = False
    """The problem's own objective gave the value, and may be too dear to call again."""


class Search(Protocol):
    """One method at work on one problem."""

    patience: int
    """Evaluations without a gain after which to give up, when the user sets no limit."""

    @property
    def timings(self) -> dict[str, float]:
        """Seconds so far, by part of the search."""

    def inject(self, x: NDArray[Any]) -> None:
        """Take a stack of solutions to start from, best first."""

    def step(self, allowance: Allowance, leaders: Sequence[Solution]) -> Step:
        """Run one short round, given the run's best solutions. The first must find a solution."""

    def elite(self) -> Iterable[Candidate]:
        """Return the best solutions of the last round."""

    def close(self) -> None:
        """Wait for work that outlasted the last round, and raise what went wrong in it."""
