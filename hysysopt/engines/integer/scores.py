"""The cached scores of constraint weighting, and the lists that it draws its moves from.

A variable's *score* for a step of 1, up or down, is the change in the weighted violation of the
hard rows. A second score is the change in the cost of the soft rows. Every function here is called
by all the threads of the block that owns a replica.
"""

from typing import NamedTuple

import numpy as np
from numpy import int32, int64, uint32
from numpy.typing import NDArray

from hysysopt.device.bit_operations import lowest_one
from hysysopt.device.blocks import (
    block_size,
    from_lane,
    lanes_where,
    own_items,
    sync_threads,
    thread_index,
)
from hysysopt.device.compiling import inline, signed
from hysysopt.engines.integer.replicas import ProgramReplicas, commit, is_first_of_row, shift_fields
from hysysopt.forms.programs.deltas import excess, level_change, rank_change, single, violation_of
from hysysopt.forms.programs.layout import Layout


class Members(NamedTuple):
    """The variables of each row, sorted by coefficient."""

    indptr: NDArray[uint32]
    variables: NDArray[uint32]
    coefficients: NDArray[int64]
    """All are 0 in a program with products, whose scores are not cached."""
    reaches: NDArray[int64]
    """(n_rows,): the largest magnitude of the row's coefficients."""


class IndexedSet(NamedTuple):
    """A set of integers, to which adding and from which removing take constant time."""

    items: NDArray[int32]
    """The start holds the items, in any order."""
    places: NDArray[int32]
    """Where each item is, or -1."""
    n_items: NDArray[int64]
    """(1,)."""


class Cache(NamedTuple):
    """A replica's scores and lists. The shapes are those of one replica's row."""

    scores: NDArray[np.float64]
    """(n_variables, 2): those of the hard rows, for a step down and a step up."""
    soft_scores: NDArray[np.float64]
    violated: IndexedSet
    """The hard rows that are violated."""
    costly: IndexedSet
    """The variables that may lower the cost."""


@inline
def set_listed(listed: IndexedSet, item: int, is_listed: bool) -> None:
    """Add an item to a list or remove it, if that is needed. Only one thread may call this."""
    place, size = listed.places[item], listed.n_items[0]
    if is_listed and place < 0:
        listed.items[size], listed.places[item] = item, size
        listed.n_items[0] = size + 1
    elif place >= 0 and not is_listed:
        last = listed.items[size - 1]
        listed.items[place], listed.places[last] = last, place
        listed.places[item], listed.n_items[0] = -1, size - 1


@inline
def is_costly(layout: Layout, x: NDArray[int32], j: int) -> bool:
    """Return whether a step of variable j may lower the cost."""
    own, linear = layout.variables[j], layout.linear[j]
    if layout.pairs.weights.size or layout.rows.soft_weights.size:
        return True
    return x[j] > own.lower if linear > 0 else linear < 0 and x[j] < own.upper


@inline
def _measure(layout: Layout, row: int, level: int) -> int:
    """Return what a row's weight multiplies: its excess if it is soft, or else its violation."""
    if row < layout.rows.soft_weights.size:
        return excess(level, layout.rows.widths[row])
    return violation_of(layout.rows, row, level)


@inline
def rescore(
    layout: Layout,
    members: Members,
    cache: Cache,
    row: int,
    old: tuple[int, float],
    new: tuple[int, float],
) -> None:
    """Update the scores of a row's variables, when its level and its weight go from old to new."""
    scores = cache.soft_scores if row < layout.rows.soft_weights.size else cache.scores
    first, last = signed(members.indptr[row]), 0
    at_old, at_new, down, up = (
        _measure(layout, row, old[0]),
        _measure(layout, row, new[0]),
        0.0,
        0.0,
    )
    for k in own_items(members.indptr[row + 1] - first):
        coefficient = members.coefficients[first + k]
        # Most rows have only one or two distinct coefficients, so this is rarely computed.
        if coefficient != last:
            down = new[1] * (_measure(layout, row, new[0] - coefficient) - at_new)
            down -= old[1] * (_measure(layout, row, old[0] - coefficient) - at_old)
            up = new[1] * (_measure(layout, row, new[0] + coefficient) - at_new)
            up -= old[1] * (_measure(layout, row, old[0] + coefficient) - at_old)
            last = coefficient
        j = members.variables[first + k]
        scores[2 * j] += down
        scores[2 * j + 1] += up
    sync_threads()


@inline
def length_of(members: Members, row: int) -> int:
    """Return the number of a row's variables."""
    return signed(members.indptr[row + 1]) - signed(members.indptr[row])


@inline
def change_with_scores(
    layout: Layout, members: Members, state: ProgramReplicas, cache: Cache, j: int, step: int
) -> int:
    """Like `change`, and keep the cache up to date. Return how many scores were updated."""
    first, end = signed(layout.variables[j].first), signed(layout.variables[j].end)
    move, n_soft = single(layout, j, step), layout.rows.soft_weights.size
    violation = cost = n_violated = n_updated = 0
    for start in range(first, end, block_size()):
        entry, row, before, is_near = start + thread_index(), 0, 0, False
        if entry < end and is_first_of_row(layout, first, entry):
            row = signed(layout.entries.rows[entry])
            own, before = state.rows[row], state.rows[row].level
            own.level += level_change(layout, state.x, move, 0, entry, end)[0]
            # A row adds to no score while no single step can violate it.
            least, most, reach = (
                min(before, own.level),
                max(before, own.level),
                members.reaches[row],
            )
            is_near = least < reach or most > own.width - reach
        pending = lanes_where(is_near)
        sync_threads()
        while pending:
            lane, pending = lowest_one(pending), pending & (pending - 1)
            near, level = from_lane(row, lane), from_lane(before, lane)
            own = state.rows[near]
            rescore(layout, members, cache, near, (level, own.weight), (own.level, own.weight))
            n_updated += length_of(members, near)
            if thread_index() == 0:
                changes = rank_change(layout.rows, near, level, own.level)
                violation, cost = violation + changes[0], cost + changes[1]
                if near >= n_soft and changes[0]:
                    n_violated -= cache.violated.n_items[0]
                    set_listed(cache.violated, near, excess(own.level, own.width) > 0)
                    n_violated += cache.violated.n_items[0]
    shift_fields(layout, state, j, step)
    commit(state, j, step, (violation, cost, n_violated))
    if thread_index() == 0:
        set_listed(cache.costly, j, is_costly(layout, state.x, j))
    sync_threads()
    n_neighbours = signed(layout.pairs.indptr[j + 1]) - signed(layout.pairs.indptr[j])
    n_terms = signed(layout.terms.indptr[j + 1]) - signed(layout.terms.indptr[j])
    return n_updated + end - first + n_neighbours + n_terms


@inline
def fill_cache(layout: Layout, members: Members, state: ProgramReplicas, cache: Cache) -> None:
    """Compute the scores and the lists of the current solution, with the weights that it has."""
    n, n_soft = layout.linear.size - 1, layout.rows.soft_weights.size
    for k in own_items(2 * n):
        cache.scores[k] = cache.soft_scores[k] = 0
        cache.costly.places[k >> 1] = -1
    for row in own_items(layout.rows.lb.size):
        cache.violated.places[row] = -1
    sync_threads()
    for row in range(layout.rows.lb.size):
        own = state.rows[row]
        rescore(layout, members, cache, row, (own.level, 0.0), (own.level, own.weight))
    if thread_index() == 0:
        cache.violated.n_items[0] = cache.costly.n_items[0] = 0
        for row in range(n_soft, layout.rows.lb.size):
            set_listed(
                cache.violated, row, excess(state.rows[row].level, state.rows[row].width) > 0
            )
        for j in range(n):
            set_listed(cache.costly, j, is_costly(layout, state.x, j))
    sync_threads()
