"""The stopping criteria of a run, and the counters that they test."""

import math
from dataclasses import dataclass, replace

from hysysopt.core.patience import overrun_of
from hysysopt.core.result import Solution
from hysysopt.core.search import UNLIMITED, Remaining

# The relative error to allow for floats that were summed in a different order.
_ROUNDING = 1e-12
# A run's last round may end this long after its time limit.
_OVERRUN_SECONDS = 1.0


def reaches(value: float, target: float, sense: str) -> bool:
    """Return whether a value is at least as good as a target."""
    if isinstance(value, float) and math.isclose(value, target, rel_tol=_ROUNDING):
        return True
    return value >= target if sense == "max" else value <= target


@dataclass
class Counters:
    """The time and work that a run has used so far."""

    seconds: float = 0.0
    n_evaluations: int = 0
    n_evaluations_at_gain: int = 0
    """``n_evaluations`` at the last improvement. Patience is counted from there."""
    n_rounds: int = 0


@dataclass(frozen=True)
class Limits:
    """The limits of a run, as predicates on its counters. The first one met wins."""

    time_limit: float = math.inf
    max_evaluations: int = UNLIMITED
    patience: int = UNLIMITED
    target: float | None = None
    is_patience_auto: bool = False
    """Whether to use the patience that the search suggests, in place of ``patience``."""

    @property
    def budget(self) -> int:
        """The number of evaluations that a search can plan for, even if it never improves."""
        return min(self.max_evaluations, self.patience)

    @property
    def has_end(self) -> bool:
        """Whether the run ends even if it never reaches its target."""
        return self.budget < UNLIMITED or self.time_limit < math.inf or self.is_patience_auto

    @property
    def is_only_timed(self) -> bool:
        """Whether there is a time limit, and no limit on evaluations."""
        return self.time_limit < math.inf and self.budget == UNLIMITED

    def for_sizing(self, counters: Counters) -> "Limits":
        """Return the limits to plan a search by, with the evaluations already used subtracted."""
        left = self.max_evaluations - counters.n_evaluations
        is_limited = left > 0 and self.max_evaluations < UNLIMITED
        return replace(self, max_evaluations=left) if is_limited else self

    def remaining(self, counters: Counters) -> Remaining:
        """Return the evaluations and seconds that are left if there is no further improvement.

        The evaluations include the overrun that an automatic patience allows.
        """
        patience = self.patience + (overrun_of(self.patience) if self.is_patience_auto else 0)
        last = min(self.max_evaluations, counters.n_evaluations_at_gain + patience)
        return Remaining(last - counters.n_evaluations, self.time_limit - counters.seconds)

    def spent(self, counters: Counters) -> str | None:
        """Return the name of the budget that has run out, if one has."""
        if counters.n_evaluations >= self.max_evaluations:
            return "max_evaluations"
        if counters.seconds >= self.time_limit:
            return "time_limit"
        if counters.n_evaluations - counters.n_evaluations_at_gain >= self.patience:
            return "patience"
        return None

    def are_exceeded(self, counters: Counters) -> bool:
        """Return whether the counters are past the limits, as after a run with a larger budget."""
        is_late = counters.seconds > self.time_limit + _OVERRUN_SECONDS
        return is_late or counters.n_evaluations > self.max_evaluations

    def on_target(self, solution: Solution, sense: str) -> bool:
        """Return whether a solution is feasible and at least as good as the target."""
        if self.target is None or not solution.feasible:
            return False
        return reaches(solution.value, self.target, sense)
