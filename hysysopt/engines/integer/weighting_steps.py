"""The kernels of constraint weighting.

While the cost is not below that of the best feasible solution, a step lowers it, at the least
weighted violation for each unit gained. Otherwise a step repairs a random violated row. Whenever a
step does not lower the weighted violation, the weights of the violated rows rise, so that the
search cannot stay in a local minimum.

This follows Feasibility Jump (Luteberget and Sartor, 2023) and Local-MIP (Lin, Zou and Cai, 2024).
The bound on the cost is that of row weighting for set covers (Gao and others, 2015).
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import int64, uint32
from numpy.typing import NDArray

from hysysopt.device.blocks import own_items, precedes, sync_threads, thread_index, warp_min
from hysysopt.device.compiling import inline, signed
from hysysopt.device.rng import below, draw
from hysysopt.device.spans import spans_of
from hysysopt.engines.integer.replicas import ProgramReplicas, keep_if_best, load_best
from hysysopt.engines.integer.scores import (
    Cache,
    Members,
    change_with_scores,
    fill_cache,
    length_of,
    rescore,
)
from hysysopt.engines.schedule import Segment
from hysysopt.forms.programs.deltas import Sums, rank_change, summed_over_column
from hysysopt.forms.programs.layout import Layout

_NO_MOVE = -1
# A step chooses among at most this many variables, drawn at random. That also breaks cycles.
_MOST_GAINS, _MOST_REPAIRS = 64, 256
# Each rise of a weight updates the scores of a whole row, so few rows are raised at a time.
_MOST_RAISED = 2
_LONGEST_TENURE = 4
# Every repair counts as costing this many times the usual cost more than it does. Until a feasible
# solution is known, the surcharge is so high that costs only break ties.
_SURCHARGE, _EARLY_SURCHARGE = 0.01, 100.0
# The fixed work of a step, which ensures that a segment ends.
_EVALUATIONS_PER_STEP = 16


class Weighting(NamedTuple):
    """The replicas, and the tables that they share."""

    layout: Layout
    members: Members
    replicas: ProgramReplicas
    caches: Cache
    usual_cost: float
    """The mean magnitude of a variable's linear cost."""


@inline
def _weighted_term(layout: Layout, state: ProgramReplicas, row: uint32, change: int) -> Sums:
    own = state.rows[row]
    violation, cost = rank_change(layout.rows, row, own.level, own.level + change)
    return own.weight * violation, 0, cost


_of_column = summed_over_column(_weighted_term)


@inline
def start_weighting(replica: int, arguments: tuple[Weighting, NDArray[np.int32]]) -> None:
    """Start a replica from one of ``starts`` (k, n_variables), or if k is 0 from the least cost."""
    (layout, members, state, cache, _), starts = spans_of(arguments[0], replica), arguments[1]
    for j in own_items(layout.linear.size - 1):
        own = layout.variables[j]
        cheapest = own.upper if layout.linear[j] < 0 else own.lower
        state.best[j] = starts[replica % len(starts), j] if len(starts) else cheapest
    soft_weights = layout.rows.soft_weights
    for row in own_items(layout.rows.lb.size):
        state.rows[row].weight = soft_weights[row] if row < soft_weights.size else 1
    sync_threads()
    load_best(layout, state, layout.rows.lb.size)
    fill_cache(layout, members, state, cache)


@inline
def weigh_rows(replica: int, arguments: tuple[Weighting, Segment]) -> None:
    """Make steps until the segment's evaluations are used: the scores read, and those updated."""
    weighting, segment = spans_of(arguments, replica)
    layout, members, state, cache, usual_cost = weighting
    progress, n = state.progress[0], layout.linear.size - 1
    stream, n_left = draw(segment.key, replica), n * signed(segment.n_steps)
    while n_left > 0:
        key = draw(stream, progress.clock)
        must_gain = not progress.best_violation and progress.cost >= progress.best_cost
        if must_gain:
            n_tried = min(cache.costly.n_items[0], _MOST_GAINS)
            merit, _, move = _best_gain(weighting, n_tried, key)
        else:
            row = signed(cache.violated.items[below(draw(key, 1), cache.violated.n_items[0])])
            n_tried = min(length_of(members, row), _MOST_REPAIRS)
            surcharge = usual_cost * (_EARLY_SURCHARGE if progress.best_violation else _SURCHARGE)
            merit, _, move = _best_repair(weighting, row, n_tried, surcharge, key)
        sync_threads()
        if thread_index() == 0:
            progress.clock += 1
        n_left -= n_tried + _EVALUATIONS_PER_STEP
        if move != _NO_MOVE:
            j, step = move & 0xFFFFFFFF, (move >> 32) - (1 << 30)
            n_left -= change_with_scores(layout, members, state, cache, j, step)
            keep_if_best(state, n)
        sync_threads()
        has_room = progress.cost < progress.best_cost
        if (has_room and key & 1 == 1) if must_gain else merit >= 0:
            n_left -= _raise_weights(weighting, draw(key, 2))


@inline
def _packed(j: int, step: int) -> int:
    return (step + (1 << 30) << 32) + j


@inline
def _changes(weighting: Weighting, j: int, step: int) -> Any:
    """Return the changes in the weighted violation and in the cost from a step of one variable."""
    layout, _, state, cache, _ = weighting
    cost = step * state.fields[j]
    if abs(step) == 1 and not layout.entries.products.size:
        side = 2 * j + (step > 0)
        soft = cache.soft_scores[side] if layout.rows.soft_weights.size else 0.0
        return cache.scores[side], cost + soft
    end = signed(layout.variables[j].end)
    score, _, whole = _of_column(layout, state, state.x, j, step, end)
    return score, float(cost + whole)


@inline
def _is_tabu(state: ProgramReplicas, j: int, tenure: int) -> bool:
    changed_at = state.changed_at[j]
    return changed_at > 0 and changed_at + tenure > state.progress[0].clock


@inline
def _best_gain(weighting: Weighting, n_tried: int, key: uint32) -> tuple[float, float, int]:
    """Of some variables, return the step with the least score for each unit of cost that it gains.

    The result is that ratio, the variable's last change, and the step. A tie goes to the older.
    """
    _, _, state, cache, _ = weighting
    size, best = cache.costly.n_items[0], (np.inf, np.inf, int64(_NO_MOVE))
    for k in own_items(n_tried):
        chance = draw(key, 8 + k)
        j = signed(cache.costly.items[k if n_tried == size else below(chance, size)])
        own, value = weighting.layout.variables[j], state.x[j]
        falls = value == own.upper or (
            value > own.lower and (state.fields[j] > 0) != (chance & 7 == 0)
        )
        if own.lower < own.upper and not _is_tabu(state, j, 1):
            score, cost = _changes(weighting, j, 1 - 2 * falls)
            if cost < 0:
                tried = score / -cost, float(state.changed_at[j]), _packed(j, 1 - 2 * falls)
                best = tried if precedes(tried, best) else best
    return warp_min(best)


@inline
def _best_repair(
    weighting: Weighting,
    row: int,
    n_tried: int,
    surcharge: float,
    key: uint32,
) -> tuple[float, float, int]:
    """Like `_best_gain`, for the steps that bring a violated row nearer to its bounds.

    Those that lower the weighted violation are compared by how much, for each unit of their cost
    plus the ``surcharge``.
    """
    _, members, state, _, _ = weighting
    own_row, size = state.rows[row], length_of(members, row)
    lack = -own_row.level if own_row.level < 0 else own_row.width - own_row.level
    best, first = (np.inf, np.inf, int64(_NO_MOVE)), signed(members.indptr[row])
    tenure = 1 + below(draw(key, 3), _LONGEST_TENURE)
    for k in own_items(n_tried):
        entry = first + (k if n_tried == size else below(draw(key, 8 + k), size))
        j, coefficient = signed(members.variables[entry]), members.coefficients[entry]
        own, value = weighting.layout.variables[j], state.x[j]
        step = 1 if (lack > 0) == (coefficient > 0) else -1
        if not coefficient:
            step = 1 if value == own.lower or (value < own.upper and draw(key, j) & 1) else -1
        elif own.upper - own.lower > 1:
            # An integer jumps as far as it takes to satisfy the row.
            step *= min((abs(lack) - 1) // abs(coefficient) + 1, (1 << 30) - 1)
        step = min(max(step, own.lower - value), own.upper - value)
        if step and not _is_tabu(state, j, tenure):
            score, cost = _changes(weighting, j, step)
            divisor = max(cost, 0.0) + surcharge
            tried = (
                score / divisor if score < 0 else score,
                float(state.changed_at[j]),
                _packed(j, step),
            )
            best = tried if precedes(tried, best) else best
    return warp_min(best)


@inline
def _raise_weights(weighting: Weighting, key: uint32) -> int:
    """Add 1 to the weights of the violated rows, or of some. Return the scores updated."""
    _, _, state, cache, _ = weighting
    size, n_updated = cache.violated.n_items[0], 0
    first = below(key, size)
    for k in range(min(size, _MOST_RAISED)):
        row = signed(cache.violated.items[first + k - size * (first + k >= size)])
        own = state.rows[row]
        rescore(weighting.layout, weighting.members, cache, row, (own.level, 0.0), (own.level, 1.0))
        n_updated += length_of(weighting.members, row)
        if thread_index() == 0:
            own.weight += 1
    sync_threads()
    return n_updated
