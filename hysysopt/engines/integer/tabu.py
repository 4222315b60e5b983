"""Tabu search of a program whose only rows are one-hot groups, each a variable of k values.

A step makes the best change of value among the groups that are in *conflict*: those whose own cost
is above the least that it can be. The old value is then tabu for a while. For a colouring this is
TabuCol (Hertz and de Werra, 1987), with the tenure of Galinier and Hao (1999).
"""

import math
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy import int64, uint32
from numpy.typing import NDArray

from hysysopt.device.blocks import (
    own_items,
    precedes,
    sync_threads,
    thread_index,
    warp_min,
    warp_sum,
)
from hysysopt.device.compiling import inline, signed
from hysysopt.device.cpu import CallingThread, Device
from hysysopt.device.rng import below, draw
from hysysopt.device.spans import spans_of
from hysysopt.engines.engine import Scoring
from hysysopt.engines.integer.base import PersistentEngine
from hysysopt.engines.integer.replicas import (
    ProgramReplicas,
    change,
    keep_if_best,
    load_best,
    rows_for,
)
from hysysopt.engines.schedule import Anneal, Segment
from hysysopt.forms.form import CompiledProgram
from hysysopt.forms.moves import Bits
from hysysopt.forms.programs.layout import Layout

# The tenure is a random number below the first of these, plus the second for each conflict.
_RANDOM_TENURE, _TENURE_PER_CONFLICT = 10, 0.6
_EVALUATION_SECONDS, _NO_MOVE = 3e-9, -1
_USUAL_CONFLICTS = 10


class Tabu(NamedTuple):
    """The replicas, and the tables that they share. ``changed_at`` says until when a 1 is tabu."""

    layout: Layout
    replicas: ProgramReplicas
    ones: NDArray[uint32]
    """(n_groups,) for each replica: the variable that is 1 in each group."""
    floors: NDArray[int64]
    """(n_groups,): the least field that a variable of each group can have."""


def suits_tabu(layout: Layout) -> bool:
    """Return whether a program has only one-hot groups, and quadratic terms only between them."""
    structure, pairs, groups = layout.structure, layout.pairs, layout.variables["group"][:-1]
    is_one_hot = (groups >= 0).all() and (np.diff(structure.first_ones) == 1).all()
    if layout.rows.n_penalised or not (is_one_hot and len(pairs.weights)):
        return False
    return bool((groups.repeat(np.diff(pairs.indptr[:-1])) != groups[pairs.neighbours]).all())


class ValueTabuEngine(PersistentEngine):
    """An evaluation is the reading or the update of one field."""

    def __init__(self, compiled: CompiledProgram, wanted: int, device: Device) -> None:
        super().__init__(compiled, wanted, device)
        layout, (indptr, indices) = compiled.layout, compiled.layout.structure.groups
        pairs = layout.pairs
        gains = sp.csr_array((np.minimum(pairs.weights, 0), pairs.neighbours, pairs.indptr))
        least = layout.linear + gains.sum(axis=1)
        floors = np.minimum.reduceat(least[indices], indptr[:-1].astype(int))
        ones = rows_for(device, self.n_replicas, len(floors), uint32)
        self._state = Tabu(self._layout, self._replicas, ones, device.upload(floors))
        self.work = self._work(_EVALUATION_SECONDS * self._n)

    def advance(self, segment: Segment, scoring: Scoring) -> None:
        arguments = self._state, segment
        self._device.for_each_block(change_values, self._n_used, self._block_size, *arguments)

    def _start(self, count: int, solutions: Bits | None, key: uint32) -> None:
        arguments = self._state, self._starts(count, solutions), key
        self._device.for_each_block(start_tabu, count, self._block_size, *arguments)


class SingleTabu(ValueTabuEngine):
    """One replica on the calling thread, with which the micro-GA improves a child."""

    def __init__(self, compiled: CompiledProgram) -> None:
        super().__init__(compiled, 1, CallingThread())
        n_groups, n = len(self._state.floors), self._n
        # A move reads each group and the values of a few, and updates the neighbours of two bits.
        n_read = n_groups + _USUAL_CONFLICTS * n / n_groups
        self._steps_per_move = (n_read + 2 * len(compiled.layout.pairs.weights) / n) / n

    def steps_for(self, n_moves: int) -> int:
        """Return about how many steps it takes to make these moves."""
        return math.ceil(n_moves * self._steps_per_move)

    def improved(self, bits: Bits, n_steps: int, key: uint32) -> Bits:
        """Return the best solution of a search that starts from this one."""
        self._start(1, bits[None], key)
        self.advance(Anneal(1, 1, n_steps, quench=0).advance(n_steps, key), Scoring.NONE)
        return self.read(np.zeros(1, np.intp))[0]


@inline
def start_tabu(replica: int, arguments: tuple[Tabu, NDArray[np.int32], uint32]) -> None:
    """Start a replica from one of ``starts`` (k, n_variables), or at random if k is 0."""
    (layout, state, ones, floors), (_, starts, key) = spans_of(arguments[0], replica), arguments
    indptr, indices = layout.structure.groups
    for group in own_items(floors.size):
        first, end = signed(indptr[group]), signed(indptr[group + 1])
        ones[group] = indices[first + below(draw(draw(key, replica), group), end - first)]
        for place in range(first, end):
            state.best[indices[place]] = 0
            if len(starts) and starts[replica % len(starts), indices[place]]:
                ones[group] = indices[place]
        state.best[ones[group]] = 1
    sync_threads()
    load_best(layout, state, 0)


@inline
def change_values(replica: int, arguments: tuple[Tabu, Segment]) -> None:
    """Make steps until the segment's evaluations are used."""
    tabu, segment = spans_of(arguments, replica)
    layout, state, ones, floors = tabu
    progress, n, starts = state.progress[0], layout.linear.size - 1, layout.pairs.indptr
    stream, n_left = draw(segment.key, replica), n * signed(segment.n_steps)
    while n_left > 0:
        key, clock = draw(stream, progress.clock), progress.clock
        new, n_conflicts = _best_change(tabu, key)
        n_left -= floors.size + n_conflicts * n // floors.size
        sync_threads()
        if new != _NO_MOVE:
            group = layout.variables[new].group
            old = signed(ones[group])
            for j, step in (old, -1), (new, 1):
                change(layout, state, j, signed(step), signed(layout.variables[j].first))
                n_left -= signed(starts[j + 1]) - signed(starts[j])
            if thread_index() == 0:
                tenure = below(key, _RANDOM_TENURE) + signed(_TENURE_PER_CONFLICT * n_conflicts)
                ones[group], state.changed_at[old] = new, clock + 1 + tenure
            keep_if_best(state, n)
        if thread_index() == 0:
            progress.clock = clock + 1
        sync_threads()


@inline
def _best_change(tabu: Tabu, key: uint32) -> tuple[int, int]:
    """Return the variable to set, or `_NO_MOVE`, and the number of groups in conflict.

    A tabu variable may be set if that gives a new best cost. Ties are broken at random.
    """
    layout, state, ones, floors = tabu
    (indptr, indices), progress = layout.structure.groups, state.progress[0]
    clock, room = progress.clock, progress.best_cost - progress.cost
    best, n_conflicts = (signed((1 << 63) - 1), signed(0), signed(_NO_MOVE)), 0
    for group in own_items(floors.size):
        old = ones[group]
        field = state.fields[old]
        if field > floors[group]:
            n_conflicts += 1
            for place in range(indptr[group], indptr[group + 1]):
                j = indices[place]
                delta = state.fields[j] - field
                if delta <= best[0] and j != old and (state.changed_at[j] <= clock or delta < room):
                    tried = delta, signed(draw(key, j)), signed(j)
                    best = tried if precedes(tried, best) else best
    return warp_min(best)[2], warp_sum(n_conflicts)
