"""The kernels of tabu search over values. One warp, or one thread of the CPU, owns a replica.

All the threads of a warp compute the same cost and the same move, and so take the same branches.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import int32, int64, uint32
from numpy.typing import NDArray

from hysysopt.device.bit_operations import lowest_one
from hysysopt.device.blocks import (
    block_size,
    in_shared_memory,
    lanes_where,
    own_columns,
    own_items,
    precedes,
    sync_threads,
    thread_index,
    warp_min,
)
from hysysopt.device.compiling import inline, signed
from hysysopt.device.rng import below, draw
from hysysopt.device.spans import spans_of
from hysysopt.engines.schedule import Segment
from hysysopt.forms.choices import Choices, field_of

# The tenure is a random number below the first of these, plus some fifths for each conflict.
_RANDOM_TENURE, _FIFTHS_PER_CONFLICT = 10, 3
# Weights are raised at most once in this many moves.
_RAISING_INTERVAL = 8
# A variable's own value is tabu for this long, so that no move leaves it as it is.
_FOREVER = 1 << 30
_NONE, _WORST = -1, (1 << 63) - 1

PROGRESS = np.dtype([(name, int64) for name in ("cost", "best_cost", "clock")], align=True)
"""The costs are in the problem's own weights. The clock counts moves."""


class Walks(NamedTuple):
    """Each array has a row for each replica, which may be padded. Kernels see only their own."""

    values: NDArray[int32]
    best: NDArray[int32]
    """(n_variables,), like ``values``."""
    fields: NDArray[np.integer]
    until: NDArray[int32]
    """(n_options,), like ``fields``: the clock at which an option is no longer tabu.

    It is kept modulo 2**32, and compared by the sign of the difference.
    """
    weights: NDArray[np.integer]
    """(n_entries,) with weighting: the raised weights, of which the fields are then the sums."""
    progress: NDArray[np.void]
    """(1,) of `PROGRESS`."""


class Tabu(NamedTuple):
    """The replicas, and the tables that they share. Weights have the type of the fields."""

    choices: Choices
    floors: NDArray[np.integer]
    """(n_variables,): the least field that an option of each variable can have."""
    barred: Any
    """A number of the fields' type that is larger than any of them."""
    walks: Walks
    raises_until: int
    """Weights are raised until this clock, before which no field can overflow. 0 for never."""


@inline
def _shift_fields(tabu: Tabu, fields: Any, j: int, value: int, sign: int) -> None:
    """Add the terms of one option to the fields of its neighbours, or subtract them."""
    choices = tabu.choices
    weights = tabu.walks.weights if tabu.raises_until else choices.weights
    row, stride, shift = j, signed(choices.starts[1]), value
    if choices.owners.size:
        row, stride, shift = signed(choices.starts[j]) + value, 1, 0
    first = signed(choices.indptr[row])
    for k in own_columns(0, signed(choices.indptr[row + 1]) - first):
        fields[signed(choices.neighbours[first + k]) * stride + shift] += sign * weights[first + k]
    sync_threads()


@inline
def start_walk(replica: int, arguments: tuple[Tabu, NDArray[int32], uint32]) -> None:
    """Start from one of ``starts`` (k, n_variables). If k is 0, give each variable a best value."""
    tabu, (_, starts, key) = spans_of(arguments[0], replica), arguments
    choices, walk, n = tabu.choices, tabu.walks, tabu.floors.size
    for option in own_items(choices.starts[n]):
        walk.fields[option] = choices.linear[option] if choices.linear.size else 0
        walk.until[option] = 0
    for entry in own_items(choices.weights.size if tabu.raises_until else 0):
        walk.weights[entry] = choices.weights[entry]
    sync_threads()
    stream, cost = draw(key, replica), 0
    for turn in range(n):
        j = (turn + below(stream, n)) % n
        first, best = signed(choices.starts[j]), (signed(_WORST), signed(0), signed(0))
        for v in own_items(0 if len(starts) else choices.starts[j + 1] - first):
            tried = signed(walk.fields[first + v]), signed(draw(stream, first + v)), signed(v)
            best = tried if precedes(tried, best) else best
        value = signed(starts[replica % len(starts), j]) if len(starts) else warp_min(best)[2]
        cost += walk.fields[first + value]
        if thread_index() == 0:
            walk.values[j] = walk.best[j] = value
            walk.until[first + value] = _FOREVER
        _shift_fields(tabu, walk.fields, j, value, 1)
    if thread_index() == 0:
        progress = walk.progress[0]
        progress.cost, progress.best_cost, progress.clock = cost, cost, 0


@inline
def change_values(replica: int, arguments: tuple[Tabu, Segment]) -> None:
    """Make moves until the segment's evaluations are used."""
    tabu, segment = spans_of(arguments, replica)
    choices, walk, n = tabu.choices, tabu.walks, tabu.floors.size
    n_options, progress = signed(choices.starts[n]), walk.progress[0]
    fields = in_shared_memory(walk.fields)
    for option in own_items(n_options):
        fields[option] = walk.fields[option]
    cost, best_cost, clock = progress.cost, progress.best_cost, progress.clock
    sync_threads()

    stream, n_left = draw(segment.key, replica), n_options * signed(segment.n_steps)
    n_values, degree = n_options // n, choices.weights.size // (choices.indptr.size - 1)
    while n_left > 0:
        key = draw(stream, clock)
        # With weighting, a delta is in raised weights, and so says nothing about the best cost.
        aspiration = -_WORST if tabu.raises_until else best_cost - cost
        delta, j, value, n_conflicts = _best_change(tabu, fields, key, clock, aspiration)
        n_left, clock = n_left - (n + n_conflicts * n_values + 2 * degree), clock + 1
        if j == _NONE:
            continue
        old, is_stuck = signed(walk.values[j]), delta >= 0 and 2 * n_conflicts <= n
        if tabu.raises_until:
            delta = field_of(choices, walk.values, j, value, n)
            delta -= field_of(choices, walk.values, j, old, n)
        _shift_fields(tabu, fields, j, old, -1)
        if thread_index() == 0:
            tenure = below(key, _RANDOM_TENURE) + _FIFTHS_PER_CONFLICT * n_conflicts // 5
            walk.values[j], walk.until[signed(choices.starts[j]) + old] = value, clock + tenure
            walk.until[signed(choices.starts[j]) + value] = clock + _FOREVER
        _shift_fields(tabu, fields, j, value, 1)
        cost += delta
        if cost < best_cost:
            best_cost = cost
            for each in own_items(n):
                walk.best[each] = walk.values[each]
        if is_stuck and not clock % _RAISING_INTERVAL and clock < tabu.raises_until:
            _raise_weights(tabu, fields)

    for option in own_items(n_options):
        walk.fields[option] = fields[option]
    if thread_index() == 0:
        progress.cost, progress.best_cost, progress.clock = cost, best_cost, clock


@inline
def _allowed_field(tabu: Tabu, fields: Any, option: int, clock: int) -> Any:
    """Return the field of an option, or `Tabu.barred` if it is tabu."""
    field = fields[option]
    return field if int32(tabu.walks.until[option] - clock) <= 0 else tabu.barred


@inline
def _best_change(
    tabu: Tabu, fields: Any, key: uint32, clock: int, aspiration: int
) -> tuple[int, int, int, int]:
    """Return the best move's delta, variable and value, and the number of variables in conflict.

    A tabu move is allowed if its delta is below ``aspiration``, which must not be positive. The
    variable is `_NONE` if no move is allowed. Ties are broken at random. The variable is chosen
    first, by a loop without branches, which compiles to SIMD.
    """
    starts, values, n = tabu.choices.starts, tabu.walks.values, tabu.floors.size
    best, n_conflicts, base = (signed(_WORST), signed(0), signed(_NONE)), 0, 0
    while base < n:
        own = base + thread_index()
        pending = lanes_where(own < n and fields[starts[own] + values[own]] > tabu.floors[own])
        while pending:
            j, pending, least = base + lowest_one(pending), pending & (pending - 1), tabu.barred
            field = signed(fields[starts[j] + values[j]])
            for option in own_columns(signed(starts[j]), signed(starts[j + 1])):
                least = min(least, _allowed_field(tabu, fields, option, clock))
            # Few variables could gain enough for a new best cost, so this loop seldom runs.
            if tabu.floors[j] - field < aspiration:
                for option in own_columns(signed(starts[j]), signed(starts[j + 1])):
                    if fields[option] - field < aspiration:
                        least = min(least, fields[option])
            tried = signed(least) - field, signed(draw(key, j)), j
            best = tried if least < tabu.barred and precedes(tried, best) else best
            n_conflicts += 1
        base += block_size()
    delta, _, j = warp_min(best)
    if j == _NONE:
        return delta, j, 0, n_conflicts
    first, best = signed(starts[j]), (signed(0), signed(_WORST), signed(0))
    for option in own_columns(first, signed(starts[j + 1])):
        new = fields[option] if delta < aspiration else _allowed_field(tabu, fields, option, clock)
        if new == fields[first + values[j]] + delta:
            tried = signed(0), signed(draw(key, n + option)), option - first
            best = tried if precedes(tried, best) else best
    return delta, j, warp_min(best)[2], n_conflicts


@inline
def _raise_weights(tabu: Tabu, fields: Any) -> None:
    """Add 1 to the weight of each edge within a colour, at both of its ends."""
    choices, walk = tabu.choices, tabu.walks
    for j in own_items(tabu.floors.size):
        option = signed(choices.starts[j]) + walk.values[j]
        if fields[option]:
            for entry in range(choices.indptr[j], choices.indptr[j + 1]):
                is_within = walk.values[choices.neighbours[entry]] == walk.values[j]
                walk.weights[entry] += is_within
                fields[option] += is_within
    sync_threads()
