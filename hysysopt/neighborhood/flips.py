"""Scans the single flips of a Couplings graph from cached deltas, as the tabu engine does."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy import int32, int64
from numpy.typing import NDArray

from hysysopt.device.blocks import sync_threads, thread_index
from hysysopt.device.compiling import inline
from hysysopt.device.cpu import Device
from hysysopt.engines.couplings.deltas import (
    NO_FLIP,
    Criteria,
    IntegerGraph,
    best_flip,
    flip,
    flip_towards,
    scramble_of,
)
from hysysopt.forms.couplings import Couplings
from hysysopt.neighborhood.rounds import Durations
from hysysopt.neighborhood.steering import NO_MOVE, Plan, Scanner, step_key
from hysysopt.neighborhood.walks import CURRENT, DESCENT_BEST, Walk

_VARIABLES_PER_SLICE = 256


class _Workspace(NamedTuple):
    """A copy of each walk's current solution. The walk's block writes its row of each array."""

    graph: IntegerGraph
    bits: NDArray[np.int8]
    deltas: NDArray[np.integer]
    """(n_walks, n_variables), like ``bits``."""
    costs: NDArray[int64]
    """(n_walks,), in the units of ``graph``."""


class FlipScan:
    """The `Scan` of a problem in the Couplings form under ``KFlip(1)``."""

    def __init__(self, couplings: Couplings, device: Device) -> None:
        self._graph = graph = IntegerGraph.of(couplings)
        self._device, n = device, couplings.n_variables
        self.block_size, self.n_slices = graph.block_size(device), -(-n // _VARIABLES_PER_SLICE)
        self.walk_bytes = n * (1 + graph.at_zero.itemsize) + 8
        self.scanner = _scanner(graph.at_zero.dtype)
        per_variable, per_flip = graph.seconds(device)
        self.durations = Durations(per_variable, per_flip, n / self.n_slices / 4 * per_flip)

    def allocate(self, n_walks: int) -> _Workspace:
        deltas = np.tile(self._graph.at_zero, (n_walks, 1))
        bits, costs = np.zeros(deltas.shape, np.int8), np.zeros(n_walks, int64)
        return self._device.upload(_Workspace(self._graph, bits, deltas, costs))


@inline
def _load(space: _Workspace, walk: Walk, plan: Plan, k: int) -> tuple[Any, Any]:
    """Flip the bits of slice k in which the last descent's end differs from the new start."""
    w, span = walk.number, (k * _VARIABLES_PER_SLICE, min((k + 1) * _VARIABLES_PER_SLICE, plan.n))
    cost, start = space.costs[w], walk.slots.bits[CURRENT]
    cost += flip_towards(space.graph, space.bits[w], space.deltas[w], start, span)
    sync_threads()
    if thread_index() == 0:
        space.costs[w] = cost
    return 0, cost * space.graph.unit


@inline
def _locate(space: _Workspace, walk: Walk, plan: Plan, order: int) -> None:
    walk.move[0] = order ^ scramble_of(space.graph, step_key(walk))


@inline
def _follow(space: _Workspace, walk: Walk, plan: Plan) -> None:
    w = walk.number
    change = flip(space.graph, space.bits[w], space.deltas[w], walk.move[0])
    if thread_index() == 0:
        space.costs[w] += change


@cache
def _scanner(dtype: np.dtype[Any]) -> Scanner:
    number = dtype.type

    def scan(space: _Workspace, walk: Walk, plan: Plan, first: int, end: int) -> Any:
        graph, cost, ranks = space.graph, space.costs[walk.number], walk.slots.ranks
        aspiration = number(max(int64(ranks[DESCENT_BEST, 1] // graph.unit) - cost, -graph.barred))
        scramble = scramble_of(graph, step_key(walk))
        criteria = Criteria(int32(walk.progress.step), aspiration, scramble)
        delta, order = best_flip(
            graph, space.deltas[walk.number], walk.tabu, criteria, (first, end)
        )
        if order == NO_FLIP:
            return plan.worst, plan.worst, NO_MOVE
        return ranks[CURRENT, 0], (cost + delta) * graph.unit, int64(order)

    return Scanner(_load, inline(scan), _locate, _follow)
