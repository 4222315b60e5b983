"""The kernels of simulated annealing over a program.

The threads of a warp try consecutive moves at once, all on the same solution. The first that is
accepted is then applied by the whole warp, and the trials after it are made again. So a GPU
follows the same chain as one thread does on the CPU.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint32
from numpy.typing import NDArray

from hysysopt.device.bit_operations import count_ones, lowest_one
from hysysopt.device.blocks import (
    block_size,
    from_lane,
    lanes_where,
    own_items,
    sync_threads,
    thread_index,
)
from hysysopt.device.compiling import inline, signed
from hysysopt.device.rng import N_EXPONENTIALS, below, draw
from hysysopt.device.spans import spans_of
from hysysopt.engines.integer.penalties import penalty_term, update_penalties
from hysysopt.engines.integer.proposals import Candidates, proposal
from hysysopt.engines.integer.replicas import (
    ProgramReplicas,
    change,
    keep_if_best,
    load_best,
)
from hysysopt.engines.schedule import Segment, sweep_of
from hysysopt.forms.programs.deltas import (
    Move,
    interplay,
    single,
    summed_over_column,
    summed_over_move,
)
from hysysopt.forms.programs.layout import Layout

# One sweep in this many tries all variables. The others try only the core, unless that is tiny.
_FULL_SWEEP_INTERVAL, _SMALLEST_CORE = 4, 16
# This share of the passes tries paired moves, if the program has labels.
_PAIRED_SHARE = 0.6

_of_column, _of_move = summed_over_column(penalty_term), summed_over_move(penalty_term)


class Annealing(NamedTuple):
    """The replicas, and the tables that they share."""

    layout: Layout
    replicas: ProgramReplicas
    candidates: Candidates
    uphill: NDArray[np.int64]
    """(n_columns + 1, 2) each: the full sweeps at each temperature, and their uphill moves."""
    noise: NDArray[np.float32]
    """The table from `exponentials`."""


class Plan(NamedTuple):
    """How one anneal goes."""

    temperatures: NDArray[np.float64]
    """(n_columns + 1,): the temperature of each column, and then 0 for the quench."""
    memory: int
    """A variable stays in the core for this many sweeps after it has changed."""
    interval: int
    """The least number of trials between two updates of the penalties."""
    is_confined: bool
    """Whether to try only the core, and never all variables."""
    speed: float
    """How fast the penalties adapt."""


class Pass(NamedTuple):
    """One pass over the core, or over all variables."""

    variables: NDArray[uint32]
    size: int
    key: uint32
    temperature: float
    is_paired: bool


@inline
def start_annealing(replica: int, arguments: tuple[Annealing, NDArray[np.int32], uint32]) -> None:
    """Start a replica from one of ``starts`` (k, n_variables), or at random if k is 0."""
    layout, state, candidates, uphill, _ = spans_of(arguments[0], replica)
    _, starts, key = arguments
    (indptr, indices), first_ones = layout.structure.groups, layout.structure.first_ones
    n, key = layout.linear.size - 1, draw(key, replica)
    for j in own_items(n):
        own = layout.variables[j]
        at_random = own.lower + below(draw(key, j), own.upper - own.lower + 1) * (own.group < 0)
        state.best[j] = starts[replica % len(starts), j] if len(starts) else at_random
    sync_threads()
    for group in own_items(indptr.size - 1):
        # The members are read twice, from a random place on: first for ones, and then for any.
        first, size = signed(indptr[group]), signed(indptr[group + 1]) - signed(indptr[group])
        place, offset = signed(first_ones[group]), below(draw(key, n + group), size)
        for k in range(2 * size):
            j = indices[first + (offset + k) % size]
            if state.best[j] == (k < size):
                state.best[j] = place < first_ones[group + 1]
                if state.best[j]:
                    candidates.ones[place], place = j, place + 1
    for row in own_items(layout.rows.n_penalised):
        state.rows[row].weight = state.rows[row].multiplier = 0.0
    for k in own_items(uphill.size):
        uphill[k] = 0
    if thread_index() == 0:
        state.progress[0].gain_column, state.progress[0].n_infeasible = -1, 0
    sync_threads()
    load_best(layout, state, layout.rows.n_penalised)


@inline
def anneal_program(replica: int, arguments: tuple[Annealing, Plan, Segment]) -> None:
    """Take one replica through a segment. A sweep has as many trials as there are variables."""
    annealing, plan, segment = spans_of(arguments, replica)
    layout, state, candidates, uphill, _ = annealing
    n = layout.linear.size - 1
    progress, has_labels = state.progress[0], layout.structure.label_starts.size > 1
    n_infeasible = progress.n_infeasible
    for step in range(segment.n_steps):
        sweep, clock = sweep_of(segment, replica, step), progress.clock
        temperature, n_left, n_since, n_uphill = plan.temperatures[sweep.column], n, 0, 0
        is_full = clock % _FULL_SWEEP_INTERVAL == 0 or not sweep.is_warm
        best_before = progress.best_violation, progress.best_cost
        if is_full:
            _gather_core(layout, state, candidates, clock - plan.memory)
        if not sweep.is_warm:
            for row in own_items(layout.rows.n_penalised):
                own, scale = state.rows[row], layout.rows.scales[row]
                own.weight, own.multiplier = 1e30 / (scale * scale), 0.0
            sync_threads()
        variables, size = candidates.core, signed(candidates.n_before[n])
        if not plan.is_confined and (is_full or size < _SMALLEST_CORE):
            variables, size = layout.structure.order, n
        while n_left > 0:
            key = draw(sweep.key, n_left)
            is_paired = has_labels and sweep.is_warm and key < _PAIRED_SHARE * 2.0**32
            own_pass = Pass(variables, min(size, n_left), key, temperature, is_paired)
            n_uphill += _run_pass(annealing, own_pass)
            n_left, n_since = n_left - size, n_since + size
            if sweep.is_warm and (n_since >= plan.interval or n_left <= 0):
                n_infeasible = (n_infeasible + 1) * (progress.n_violated > 0)
                update_penalties(layout, state, temperature, plan.speed, n_infeasible)
                n_since = 0
        sync_threads()
        if thread_index() == 0:
            progress.clock, progress.n_infeasible = clock + 1, n_infeasible
            has_gained = (progress.best_violation, progress.best_cost) != best_before
            if has_gained and sweep.is_warm and not progress.best_violation:
                progress.gain_column = sweep.column
            if is_full or plan.is_confined:
                uphill[2 * sweep.column] += (n - 1) // size + 1
                uphill[2 * sweep.column + 1] += n_uphill
        sync_threads()


@inline
def _gather_core(
    layout: Layout, state: ProgramReplicas, candidates: Candidates, since: int
) -> None:
    """List the variables that have changed after sweep ``since``, and the ones of the groups."""
    order, size, lane = layout.structure.order, 0, thread_index()
    for first in range(0, order.size + 1, block_size()):
        j = order[min(first + lane, order.size - 1)]
        is_active = state.changed_at[j] > since or (
            layout.variables[j].group >= 0 and state.x[j] > 0
        )
        lanes = lanes_where(is_active and first + lane < order.size)
        if first + lane <= order.size:
            place = size + count_ones(lanes & ((1 << lane) - 1))
            candidates.n_before[first + lane] = place
            if lanes >> lane & 1:
                candidates.core[place] = j
        size += count_ones(lanes)
    sync_threads()


@inline
def _run_pass(annealing: Annealing, own_pass: Pass) -> int:
    """Try a move of each variable of a pass. Return how many were accepted though uphill."""
    layout, state, candidates, _, _ = annealing
    place = n_uphill = 0
    while True:
        place, move, is_uphill = _next_accepted(annealing, own_pass, place)
        if not move.steps[0]:
            return n_uphill
        n_uphill += is_uphill
        for k in range(4):
            j, step = move.variables[k], move.steps[k]
            if step:
                own = layout.variables[j]
                change(layout, state, j, step, signed(own.first_of_group))
                if own.group >= 0 and step < 0:
                    successor = move.variables[0] if k == 1 else move.variables[3]
                    _replace_one(layout, candidates, signed(own.group), j, successor)
        keep_if_best(state, layout.linear.size - 1)


@inline
def _next_accepted(annealing: Annealing, own_pass: Pass, first: int) -> tuple[int, Move, bool]:
    """Make the trials of a pass from place ``first`` on, until one is accepted. Write nothing.

    Return the next place, the move, and whether it is uphill. If none is accepted, its step is 0.
    """
    layout, state, candidates, _, noise = annealing
    while first < own_pass.size:
        place = min(first + thread_index(), own_pass.size - 1)
        j, key = signed(own_pass.variables[place]), draw(own_pass.key, place)
        move = proposal(layout, state.x, candidates, j, key, own_pass.is_paired)
        # Subtracting 1 / 32 rejects about 3% of the moves whose delta is 0. If all were accepted,
        # the domain walls along a chain would move in step and never meet.
        variate = noise[(own_pass.key + place) & (N_EXPONENTIALS - 1)] - 1 / 32
        threshold = own_pass.temperature * variate
        delta = _delta(layout, state, move, threshold) if move.steps[0] else np.inf
        lanes = lanes_where(delta <= threshold)
        if lanes:
            lane = lowest_one(lanes)
            move = Move(_all_from_lane(move.variables, lane), _all_from_lane(move.steps, lane))
            return first + lane + 1, move, from_lane(delta, lane) > 0
        first += block_size()
    return first, single(layout, 0, 0), False


@inline
def _all_from_lane(values: tuple[int, int, int, int], lane: int) -> tuple[int, int, int, int]:
    a, b, c, d = values
    return from_lane(a, lane), from_lane(b, lane), from_lane(c, lane), from_lane(d, lane)


@inline
def _replace_one(layout: Layout, candidates: Candidates, group: int, old: int, new: int) -> None:
    first_ones = layout.structure.first_ones
    first = signed(first_ones[group])
    for k in own_items(first_ones[group + 1] - first):
        if candidates.ones[first + k] == old:
            candidates.ones[first + k] = new
    sync_threads()


@inline
def _delta(layout: Layout, state: ProgramReplicas, move: Move, threshold: float) -> float:
    """Return a move's change in cost plus that in the penalties.

    It is minus infinity for a move to the best feasible solution so far, which is always accepted.
    It may be plus infinity if it would be above the threshold anyway.
    """
    (a, b, c, d), steps, pairs = move.variables, move.steps, layout.pairs
    cost, floor = steps[0] * state.fields[a], 0.0
    is_single = not (steps[1] or steps[2])
    if is_single:
        end = signed(layout.variables[a].first_of_group)
        penalty, n_violated, soft = _of_column(layout, state, state.x, a, steps[0], end)
    else:
        cost += steps[1] * state.fields[b] + steps[2] * state.fields[c]
        cost += steps[3] * state.fields[d]
        penalty, n_violated, soft = 0.0, 0, 0
        if layout.rows.n_penalised:
            penalty, n_violated, soft = _of_move(layout, state, state.x, move)
        if not steps[1]:
            floor = abs(steps[0] * steps[2]) * min(pairs.lowest, -pairs.highest_in_label)
        elif not steps[2]:
            floor = -pairs.highest_in_group
        else:
            floor = 2 * (pairs.lowest - pairs.highest_in_group - pairs.highest_in_label)
    progress, cost = state.progress[0], cost + soft
    is_feasible = progress.n_violated + n_violated == 0
    room = progress.best_cost - progress.cost
    if not is_single and pairs.weights.size:
        # Looking up the terms between the variables takes longest, so it is put off until here.
        if cost + floor + penalty > threshold and not (is_feasible and cost + floor < room):
            return np.inf
        cost += interplay(pairs, move)
    return -np.inf if is_feasible and (cost < room or progress.best_violation) else cost + penalty
