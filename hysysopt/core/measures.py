"""How well a run did, in terms that compare across instances."""

import math
from collections.abc import Iterable

from hysysopt.core.limits import reaches
from hysysopt.core.result import Gain


def relative_gap(gains: list[Gain], reference: float, sense: str) -> float:
    """Return how far a run fell short, as a share of the reference; in its units if that is 0."""
    if not gains:
        return math.inf
    value = gains[-1].value
    if reaches(value, reference, "max") and reaches(value, reference, "min"):
        return 0.0
    return (reference - value if sense == "max" else value - reference) / (abs(reference) or 1)


def first_hit(gains: Iterable[Gain], target: float, sense: str) -> Gain | None:
    """Return when a run first reached a target, if it did."""
    return next((gain for gain in gains if reaches(gain.value, target, sense)), None)
