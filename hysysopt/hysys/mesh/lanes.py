"""Metropolis steps for any weights, with a float32 sum for each replica, on both devices.

Flipping a node changes the cost by ``W - 2D``, where W is the weight of its edges and D the
weight of those whose ends differ. So a step is accepted if ``D + noise * T / 2 >= W / 2``. D is
summed afresh at each step, so rounding cannot build up.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.streams import exponentials
from hysysopt.problems.couplings import Couplings


class Weighted(NamedTuple):
    """A graph and its temperatures, scaled so that they fit float32."""

    starts: NDArray[np.uint32]
    neighbours: NDArray[np.uint32]
    weights: NDArray[np.float32]
    half_totals: NDArray[np.float32]
    half_temperatures: NDArray[np.float32]
    noise: NDArray[np.float32]


def in_float32(graph: Couplings, temperatures: NDArray[np.float64]) -> Weighted:
    """Scale by a power of two, which leaves integers up to 2**24 exact."""
    exponent = np.frexp(float(np.abs(graph.weights).max(initial=1e-300)))[1]
    weights = np.ldexp(graph.weights, -exponent).astype(np.float32)
    totals = np.bincount(graph.owners(), weights, graph.n_variables + 1)
    with np.errstate(over="ignore"):
        halves = np.minimum(np.ldexp(temperatures, -exponent - 1), 1e30).astype(np.float32)
    half_totals = (totals / 2).astype(np.float32)
    return Weighted(graph.starts, graph.neighbours, weights, half_totals, halves, exponentials())
