"""What the annealing kernels share.

A *pack* is the replicas that one CPU thread or one GPU block anneals together. The state has a
row for each pack, with a few uint32 for each node and a bit for each replica. The anchor's stay 0.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy import float32, int32, uint32
from numpy.typing import NDArray

from hysysopt.core.compiling import inline
from hysysopt.core.streams import draw
from hysysopt.problems.couplings import Couplings


class Stretch(NamedTuple):
    """Consecutive sweeps of a row. A sweep tries to flip each node once."""

    key: uint32
    n_sweeps: int32
    n_warm: int32
    """The sweeps after these use ``last_column``, whose temperature is 0."""
    first_column: float32
    columns_per_sweep: float32
    last_column: int32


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


class Sweep(NamedTuple):
    """One sweep of one pack."""

    key: uint32
    column: uint32
    is_warm: bool | np.bool_


@inline
def sweep_of(stretch: Stretch, pack: int, number: int) -> Sweep:
    """Return a sweep's stream of random numbers, and the column whose temperature it uses."""
    key, is_warm = draw(draw(stretch.key, pack), number), number < stretch.n_warm
    column = int32(stretch.first_column + float32(number) * stretch.columns_per_sweep)
    column = min(column, stretch.last_column - 1) if is_warm else stretch.last_column
    return Sweep(key, uint32(column), is_warm)


@inline
def rests(sweep: Sweep, chance: uint32, lane: int) -> Any:
    """Return whether a node keeps its bits: 1 time in 32, and for one ``lane`` of 32, when warm.

    If every free flip were made, the defects along a chain would march in step and never meet.
    It takes bits 14 to 18 of ``chance``, which choose no noise.
    """
    return sweep.is_warm & (uint32((chance >> 14) & 31) == uint32(lane))
