"""The rules by which SCE-UA stops of its own accord."""

import math
from collections import deque
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Thresholds(NamedTuple):
    """The parameters of `SCEOptimizer` by these names."""

    kstop: int
    pcento: float | None
    peps: float | None


class Convergence:
    """Follows the shuffles of one search."""

    def __init__(self, thresholds: Thresholds, widths: NDArray[np.float64]) -> None:
        self._thresholds = thresholds
        self._widths = {j: width for j, width in enumerate(widths.tolist()) if width}
        self._bests: deque[float] = deque(maxlen=thresholds.kstop + 1)

    def rule_met(self, best_cost: float, ranges: NDArray[np.float64]) -> str | None:
        """Take the state after a shuffle, and return the name of a rule that it meets."""
        kstop, pcento, peps = self._thresholds
        self._bests.append(best_cost)
        if not self._widths:
            return "optimal"
        if peps is not None and self._spread(ranges.tolist()) < peps:
            return "peps"
        if pcento is not None and len(self._bests) > kstop and self._percent_gained() < pcento:
            return "pcento"
        return None

    def _spread(self, ranges: list[float]) -> float:
        shares = [ranges[j] / width for j, width in self._widths.items()]
        return geometric_mean(shares) if all(shares) else 0.0

    def _percent_gained(self) -> float:
        first, last = self._bests[0], self._bests[-1]
        if first == last:
            return 0.0
        if first == math.inf:
            return math.inf
        # Scaled first, so that neither a huge nor a tiny cost leaves the range of floats.
        scale = max(abs(first), abs(last))
        sizes = [abs(each) / scale for each in self._bests]
        return 100 * (first / scale - last / scale) * len(sizes) / sum(sizes)
