"""The interface of the annealing kernels, and the helpers that they share.

A *pack* is a set of replicas whose bits share machine words, and which are annealed together. The
*state* is a uint32 array of shape (n_packs, (n_variables + 1) * words_per_node). In a pack's row
each node has consecutive words, with one bit for each replica. The last node is the ghost spin,
whose bits stay 0.

A *column* is an index into the temperatures of an anneal, and ``chance`` is 32 random bits.
"""

from typing import Any, Protocol

import numpy as np
from numpy import uint32
from numpy.typing import NDArray

from hysysopt.device.compiling import inline
from hysysopt.engines.schedule import Segment, Sweep
from hysysopt.forms.couplings import Couplings

# Up to this many nodes, the state of a pack stays in a core's cache.
_CACHED_NODES = 1 << 15


class Sweeper(Protocol):
    """An annealing kernel, with the graph laid out for it on its device."""

    width: int
    """The number of replicas in a pack, which is a power of two."""
    n_packs: int
    """The number of packs that keeps the device busy."""
    seconds_per_sweep: float
    """An estimate from the size of the graph alone, good within a factor of a few."""

    def start(
        self,
        state: NDArray[np.uint32],
        segment: Segment,
        costs: NDArray[np.float64] | None,
        *,
        rough: bool = False,
    ) -> None:
        """Start the sweeps of a segment on each pack of ``state``, in place, and return at once.

        Unless ``costs`` is None, the cost of each replica is then written to it. Its shape is
        (n_packs, width). If ``rough`` is true, the values written need only put the replicas in
        about the right order.
        """


def in_rising_order(counts: NDArray[np.integer]) -> NDArray[np.intp]:
    """Return the stable argsort of non-negative integers. NumPy sorts narrow types fastest."""
    return np.argsort(counts.astype(np.min_scalar_type(counts.max())), kind="stable")


def is_scattered(graph: Couplings) -> bool:
    """Return whether many edges join nodes so far apart in memory that they miss the cache.

    This is estimated from an evenly spaced sample of the edges.
    """
    n, n_entries = graph.n_variables, int(graph.indptr[-2])
    if n <= _CACHED_NODES or not n_entries:
        return False
    entries = np.linspace(0, n_entries - 1, 1000).astype(np.uint32)
    owners, neighbours = graph.indptr.searchsorted(entries, "right"), graph.neighbours[entries]
    return bool(np.mean((abs(owners - neighbours) > _CACHED_NODES / 2) & (neighbours < n)) > 0.25)


@inline
def edges_to_later(graph: Couplings, node: int) -> range:
    """Return the CSR entries of a node's edges to later nodes, found by bisection."""
    low, end = np.int64(graph.indptr[node]), np.int64(graph.indptr[node + 1])
    high = end
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if graph.neighbours[uint32(middle)] < node else (low, middle)
    return range(low, end)


@inline
def resting_lanes(sweep: Sweep, chance: uint32) -> uint32:
    """Return a mask with one random bit of 32 set: the lane whose node skips this sweep.

    Skipping a few nodes is needed because Metropolis accepts every flip whose delta is 0. On a
    chain, the domain walls would then all move in step and never meet. No node is skipped in the
    quench, where the mask is 0.

    The lane comes from bits 14 to 18 of ``chance``, which the kernels do not use to pick noise.
    """
    return uint32(uint32(sweep.is_warm) << uint32((chance >> 14) & 31))


@inline
def rests(sweep: Sweep, chance: uint32, lane: int) -> Any:
    """Return whether this lane's node skips the sweep; see `resting_lanes`."""
    return uint32(resting_lanes(sweep, chance) & uint32(1 << lane)) != 0
