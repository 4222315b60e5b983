"""What the annealing kernels share.

A *pack* is the replicas that one CPU thread or one GPU block anneals together. The state has a
row for each pack, with a few uint32 for each node and a bit for each replica. The anchor's stay 0.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy import uint32
from numpy.typing import NDArray

from hysysopt.core.compiling import inline
from hysysopt.hysys.rows import Stretch, Sweep
from hysysopt.problems.couplings import Couplings


class Sweeper(Protocol):
    """An annealing kernel, with the graph laid out for it on its device."""

    words_per_pack: int
    n_packs: int
    """As many as keep the device busy."""
    seconds_per_sweep: float
    """A guess from the size alone, good within a factor of a few."""

    def start(self, state: Any, stretch: Stretch, costs: Any = None) -> None:
        """Start to anneal each pack, and then to score it into ``costs`` (pack, replica)."""


class Edges(NamedTuple):
    """Each edge once, for scoring."""

    heads: NDArray[np.uint32]
    tails: NDArray[np.uint32]
    weights: NDArray[np.float64]


def edges_of(graph: Couplings) -> Edges:
    """Return the edges of a graph, with weights that are exact up to 2**53."""
    owners = graph.owners()
    once = np.flatnonzero(owners < graph.neighbours)
    return Edges(owners[once], graph.neighbours[once], graph.weights[once].astype(np.float64))


@inline
def rests(sweep: Sweep, chance: uint32, lane: int) -> Any:
    """Return whether a node keeps its bits: 1 time in 32, and for one ``lane`` of 32, when warm.

    If every free flip were made, the defects along a chain would march in step and never meet.
    It takes bits 14 to 18 of ``chance``, which choose no noise.
    """
    return sweep.is_warm & (uint32((chance >> 14) & 31) == uint32(lane))
