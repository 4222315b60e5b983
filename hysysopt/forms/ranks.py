"""The order of solutions in the Moves form: by violation, then by cost."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hysysopt.device.compiling import inline

Ranks = NDArray[np.number]
"""The violation and the cost of each solution, along the last axis: int64 or float64."""


@inline
def better(violation: Any, cost: Any, other_violation: Any, other_cost: Any) -> bool:
    """Return whether the first rank is strictly better than the second."""
    return violation < other_violation or (violation == other_violation and cost < other_cost)


def best_first(ranks: Ranks, count: int | None = None) -> NDArray[np.intp]:
    """Return the rows of the ``count`` best ranks, in order. Ties go to the earlier row."""
    violations, costs = ranks.T
    if not count or count >= len(ranks):
        return np.lexsort((costs, violations))[:count]
    if violations.any():
        rows = np.flatnonzero(violations <= np.partition(violations, count - 1)[count - 1])
        return rows[best_first(ranks[rows], None if violations[rows].any() else count)[:count]]
    last = np.partition(costs, count - 1)[count - 1]
    rows = np.flatnonzero(costs < last)
    rows = rows[costs[rows].argsort(kind="stable")]
    return np.concatenate([rows, np.flatnonzero(costs == last)[: count - len(rows)]])
