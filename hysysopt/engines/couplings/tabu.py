"""Iterated tabu search with single flips (Palubeckis, 2006), as an `Engine`.

Each step makes the best flip that is allowed, even if it is uphill. So the search crosses barriers
of penalties that annealing could cross only when it is too hot for the objective. When a descent
has stalled, the next one starts from the replica's best solution, after a few random flips.

The engine has no temperatures. To it, an anneal is a restart followed by a number of steps.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy import int32, int64, uint32, uint64
from numpy.typing import NDArray

from hysysopt.device.blocks import block_min, own_items, sync_threads, thread_index
from hysysopt.device.compiling import inline
from hysysopt.device.cpu import Device
from hysysopt.device.rng import below, draw
from hysysopt.engines.couplings.deltas import (
    NO_FLIP,
    Criteria,
    IntegerGraph,
    best_flip,
    flip,
    flip_towards,
    scramble_of,
)
from hysysopt.engines.engine import Scoring, Work
from hysysopt.engines.resampling import Groups
from hysysopt.engines.schedule import Segment
from hysysopt.engines.temperatures import Temperatures
from hysysopt.forms.couplings import Couplings
from hysysopt.forms.moves import Bits, pack
from hysysopt.forms.ranks import Ranks
from hysysopt.forms.replicas import Replicas

_CURRENT, _BEST = range(2)
# A descent has stalled after this many steps without a gain.
_STALL = 1000
# No one tenure suits all problems. So each descent draws a base tenure below 2**k, for a random k
# up to _TENURE_SCALES, and each step adds a random number from 1 to _TENURE_SPREAD.
_TENURE_SCALES, _TENURE_SPREAD = 6, 10
# The number of random flips before a descent is drawn in the same way.
_PERTURBATION_SCALES = 7
_REPLICAS_PER_THREAD = 2
# A step flips one bit, so this many get about as far as one Metropolis sweep.
_STEPS_PER_SWEEP = 16
_PROGRESS = np.dtype(
    [
        ("cost", int64),
        ("best", int64),
        ("descent_best", int64),
        ("step", int64),
        ("last_gain", int64),
        ("least_tenure", int64),
    ]
)


class _Walks(NamedTuple):
    """The replicas. The block that owns one writes its row of each array."""

    bits: NDArray[np.int8]
    """(n_replicas, 2, n_variables or more): the current and the best solution."""
    deltas: NDArray[np.integer]
    """Shaped like ``bits``: the deltas of both."""
    tabu: NDArray[int32]
    """(n_replicas, n_variables or more): the first step at which each variable is free again."""
    progress: NDArray[Any]
    """(n_replicas,) of `_PROGRESS`. Steps count from the start of the descent.

    A negative step is one of the random flips before it.
    """


class TabuEngine:
    """A replica's result is the best solution that it has met."""

    resamples = False
    temperatures: Temperatures | None = None

    def __init__(self, couplings: Couplings, most_replicas: int, device: Device) -> None:
        graph, n = IntegerGraph.of(couplings), couplings.n_variables
        self._device, self._n, self._unit = device, n, graph.unit
        self._graph, self._block_size = device.upload(graph), graph.block_size(device)
        number, n_at_once = graph.at_zero.dtype, max(device.width // self._block_size, 1)
        wanted = n_at_once * (_REPLICAS_PER_THREAD if device.name == "cpu" else 1)
        in_memory = device.spare_memory() // (n * (6 + 2 * number.itemsize))
        self.n_replicas = self._n_used = size = max(min(wanted, most_replicas, in_memory), 1)
        # Padding keeps the rows of different threads out of each other's cache lines.
        padded = -(-n // 128) * 128
        self._walks = _Walks(
            device.empty((size, 2, padded), np.int8),
            device.empty((size, 2, padded), number),
            device.empty((size, padded), int32),
            device.empty((size,), _PROGRESS),
        )
        self._advance = _advancer(number)
        per_variable, per_flip = graph.seconds(device)
        seconds = n * per_variable + per_flip
        self.work = Work(_STEPS_PER_SWEEP, n, 1, 0, seconds, n_at_once, n / 2 * per_flip / seconds)

    def restart(self, n_replicas: int, key: uint32) -> None:
        self._n_used, rng = n_replicas, np.random.default_rng(key)
        self._start_from(rng.integers(1 << 32, size=(n_replicas, -(-self._n // 32)), dtype=uint32))

    def advance(self, segment: Segment, scoring: Scoring) -> None:
        arguments = self._graph, self._walks, segment
        self._device.for_each_block(self._advance, self._n_used, self._block_size, *arguments)

    def resample(self, groups: Groups) -> None:
        raise NotImplementedError("Tabu search is never resampled.")

    def write(self, solutions: Replicas, count: int) -> None:
        self._start_from(solutions.bits[np.arange(count) % len(solutions.bits)])

    def ranks(self) -> Ranks:
        costs = self._device.download(self._walks.progress)["best"][: self._n_used] * self._unit
        return np.column_stack([np.zeros_like(costs), costs])

    def read(self, replicas: NDArray[np.intp]) -> Bits:
        device, best = self._device, self._device.empty((len(replicas), self._n), np.int8)
        device.for_each(_gather, best.size, self._walks.bits, device.upload(replicas), best)
        return pack(device.download(best))

    def _start_from(self, starts: Bits) -> None:
        arguments = self._graph, self._walks, self._device.upload(starts)
        self._device.for_each_block(_start, len(starts), self._block_size, *arguments)


@inline
def _gather(item: int, arguments: tuple[Any, NDArray[np.intp], Any]) -> None:
    """Write one bit of ``best`` (k, n_variables): the best solutions of the k ``replicas``."""
    bits, replicas, best = arguments
    k, i = divmod(item, best.shape[1])
    best[k, i] = bits[replicas[k], _BEST, i]


@inline
def _copy(walks: _Walks, replica: int, source: int, target: int, n: int) -> None:
    """Overwrite one of a replica's two solutions, and its deltas, with the other."""
    bits, deltas = walks.bits[replica], walks.deltas[replica]
    for item in own_items(n):
        bits[target, uint64(item)] = bits[source, uint64(item)]
    for item in own_items(n):
        deltas[target, uint64(item)] = deltas[source, uint64(item)]


@inline
def _start(replica: int, arguments: tuple[IntegerGraph, _Walks, Bits]) -> None:
    """Make row ``replica`` of ``starts`` that replica's best solution, and end its descent."""
    graph, walks, starts = arguments
    x, deltas, n = walks.bits[replica, _BEST], walks.deltas[replica, _BEST], graph.at_zero.size
    for i in own_items(n):
        x[i], deltas[i], walks.tabu[replica, i] = 0, graph.at_zero[i], 0
    sync_threads()
    cost = flip_towards(graph, x, deltas, starts[replica], (0, n))
    _copy(walks, replica, _BEST, _CURRENT, n)
    if thread_index() == 0:
        progress = walks.progress[replica]
        progress.cost = progress.best = progress.descent_best = cost
        progress.step = progress.last_gain = progress.least_tenure = 0


@inline
def _on_any_scale(key: uint32, n_scales: int, most: int) -> int:
    """Return a random count, up to ``most``, below a power of two that is random itself."""
    return below(key, min(2 << below(draw(key, 0), n_scales), most + 1))


@cache
def _advancer(dtype: np.dtype[Any]) -> Callable[..., None]:
    number = dtype.type

    def advance(replica: int, arguments: tuple[IntegerGraph, _Walks, Segment]) -> None:
        """Make the steps of a segment in one replica.

        All the threads of the block compute the same progress, and so take the same branches.
        """
        graph, walks, segment = arguments
        x, deltas = walks.bits[replica, _CURRENT], walks.deltas[replica, _CURRENT]
        n, tabu, progress = graph.at_zero.size, walks.tabu[replica], walks.progress[replica]
        cost, best, descent_best = progress.cost, progress.best, progress.descent_best
        step, last_gain, least_tenure = progress.step, progress.last_gain, progress.least_tenure
        stream, spread = draw(segment.key, replica), min(_TENURE_SPREAD, n // 4 + 1)
        for count in range(segment.n_steps):
            key = draw(stream, count)
            if step - last_gain > _STALL:
                # A descent can stall on a plateau that it never left uphill, and so never saved.
                if cost < best:
                    _copy(walks, replica, _CURRENT, _BEST, n)
                    best = cost
                _copy(walks, replica, _BEST, _CURRENT, n)
                for j in own_items(n):
                    tabu[uint64(j)] = 0
                cost, last_gain = best, 0
                step = -2 - _on_any_scale(draw(key, 1), _PERTURBATION_SCALES, n // 2)
                least_tenure = _on_any_scale(draw(key, 2), _TENURE_SCALES, n // 4)
                sync_threads()
            i, delta = below(key, n), graph.barred
            if step >= 0:
                aspiration = number(max(descent_best - cost, -graph.barred))
                criteria = Criteria(int32(step), aspiration, scramble_of(graph, key))
                own = best_flip(graph, deltas, tabu, criteria, (0, n))
                delta, _, order = block_min(own[0], own[0], int64(own[1]))
                i = i if order == NO_FLIP else order ^ criteria.scramble
            # A solution is saved only once the search turns uphill from it, which is far rarer than
            # a gain. One as good as the best replaces it, so that the search can drift on plateaus.
            if cost <= best and delta > 0:
                _copy(walks, replica, _CURRENT, _BEST, n)
                best = cost
            cost += flip(graph, x, deltas, i)
            step += 1
            if thread_index() == 0:
                tabu[i] = max(step, 0) + least_tenure + 1 + below(draw(key, 3), spread)
            if step <= 0 or cost < descent_best:
                descent_best, last_gain = cost, max(step, 0)
            sync_threads()
        if cost < best:
            _copy(walks, replica, _CURRENT, _BEST, n)
        if thread_index() == 0:
            progress.cost, progress.best = cost, min(best, cost)
            progress.step, progress.last_gain = step, last_gain
            progress.descent_best, progress.least_tenure = descent_best, least_tenure

    return inline(advance)
