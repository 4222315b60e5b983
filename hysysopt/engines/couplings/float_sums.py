"""Metropolis steps for any weights, with a float32 sum for each of 32 replicas.

This is the part that both devices share. Flipping a node changes the cost by ``W - 2D``, where W is
the total weight of its edges and D is the weight of those whose ends differ. So at temperature T a
flip is accepted if ``D + noise * T / 2 >= W / 2``, where the noise is an exponential variate. D is
summed afresh at each step, so rounding errors cannot build up.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32, uint32
from numpy.typing import NDArray

from hysysopt.device import vectors
from hysysopt.device.compiling import inline
from hysysopt.device.rng import N_EXPONENTIALS, exponentials
from hysysopt.forms.couplings import Couplings


class Thresholds(NamedTuple):
    """The terms of the acceptance test other than D. Kernels only read them."""

    half_totals: NDArray[np.float32]
    """W / 2 for each node. The GPU has them in the order of a sweep."""
    half_temperatures: NDArray[np.float32]
    """T / 2 for each of the temperatures."""
    noise: NDArray[np.float32]
    """The table of `exponentials`."""


def in_float32(graph: Couplings, temperatures: NDArray[np.float64]) -> tuple[Couplings, Thresholds]:
    """Return the graph with float32 weights of magnitude at most 1, and thresholds to match.

    The scale is a power of two, so integer weights up to 2**24 stay exact.
    """
    exponent = np.frexp(float(np.abs(graph.weights).max(initial=1e-300)))[1]
    weights = np.ldexp(graph.weights, -exponent).astype(np.float32)
    totals = np.bincount(graph.owners(), weights, graph.n_variables + 1)
    with np.errstate(over="ignore"):
        halves = np.minimum(np.ldexp(temperatures, -exponent - 1), 1e30).astype(np.float32)
    thresholds = Thresholds((totals / 2).astype(np.float32), halves, exponentials())
    return graph._replace(weights=weights), thresholds


@inline
def noisy_sums(thresholds: Thresholds, chance: uint32, lane: int, half_temperature: float32) -> Any:
    """Return ``noise * T / 2`` for 32 replicas, as a vector to which the caller adds D."""
    place = uint32((chance & (N_EXPONENTIALS - 1)) + lane)
    return vectors.scaled(vectors.load(thresholds.noise, place, 32), half_temperature)
