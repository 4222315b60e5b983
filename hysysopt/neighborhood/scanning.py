"""The scan that suits any problem: each thread tries its share of the moves on its own replica."""

from collections.abc import Callable
from functools import cache
from typing import Any, Protocol

import numpy as np

from hysysopt.device.blocks import block_size, block_size_for, precedes, sync_threads, thread_index
from hysysopt.device.compiling import inline, signed
from hysysopt.device.cpu import Device
from hysysopt.device.rng import draw
from hysysopt.forms.moves import Bits, MoveFunctions, Moves
from hysysopt.forms.ranks import better
from hysysopt.forms.replicas import state_of
from hysysopt.neighborhood.combinations import set_combination
from hysysopt.neighborhood.neighborhoods import MOST_MOVES, Neighborhood
from hysysopt.neighborhood.rounds import Durations
from hysysopt.neighborhood.space import Space
from hysysopt.neighborhood.steering import NO_MOVE, Plan, Scanner, step_key
from hysysopt.neighborhood.traversal import (
    Workspace,
    copy_words,
    link_seconds,
    traversal,
    visit_seconds,
)
from hysysopt.neighborhood.walks import CURRENT, DESCENT_BEST, Walk, rank_of

# The order of a move has the move's index in this many low bits, and random bits above them, so
# that ties are broken at random.
_INDEX_BITS = MOST_MOVES.bit_length()


class Scan(Protocol):
    """A `Scanner`, with what the host must know to run it."""

    scanner: Scanner
    block_size: int
    n_slices: int
    durations: Durations
    """They leave out the work that thread 0 does alone."""
    walk_bytes: int
    """The size of one walk's part of the workspace."""

    def allocate(self, n_walks: int) -> Any:
        """Return the workspace, on the device."""


class ReplicaScan:
    """The `Scan` that uses a problem's move functions.

    Its workspace is the pair of `Moves.data`, which is only read, and a `Workspace` with a row for
    each thread of each walk.
    """

    n_slices = 1

    def __init__(self, moves: Moves, neighborhood: Neighborhood, x: Bits, device: Device) -> None:
        """``x`` is the `Words` of any solution. Only its length and dtype matter."""
        self._moves, self._x, self._k, self._device = moves, x, neighborhood.k, device
        row_bytes = Workspace.row_bytes(moves, x, self._k)
        size = neighborhood.size(moves.n_variables)
        wanted = min(block_size_for(size), device.spare_memory() // row_bytes)
        self.block_size = device.fitting_block_size(wanted)
        self.walk_bytes = self.block_size * row_bytes
        self.scanner = _scanner(neighborhood._space, moves.functions, np.dtype(moves.dtype))
        self.durations = Durations(
            evaluation=device.slowdown * visit_seconds(moves, self._k) / self.block_size,
            step=device.slowdown * self._k * link_seconds(moves),
            slice=device.slowdown * (moves.load_seconds + 1e-9 * moves.n_variables),
        )

    def allocate(self, n_walks: int) -> tuple[Any, Workspace]:
        moves, device = self._moves, self._device
        rows = Workspace.allocate(moves, self._x, self._k, n_walks * self.block_size, device)
        return device.upload(moves.data), rows


@inline
def _own_row(walk: Walk) -> int:
    return walk.number * block_size() + thread_index()


@inline
def _locate(workspace: tuple[Any, Workspace], walk: Walk, plan: Plan, order: int) -> None:
    set_combination(walk.move, order & ((1 << _INDEX_BITS) - 1), plan.n, plan.k)


@cache
def _chooser(space: Space, dtype: np.dtype[Any]) -> Callable[..., Any]:
    tabu_until, number = space.tabu_until, dtype.type

    def choose(best: Any, context: Any, index: int, place: int, violation: Any, cost: Any) -> Any:
        """Return this move's (violation, cost, order) if it is allowed and less than ``best``.

        Otherwise return ``best``. The tabu test comes last, so that most moves skip it.
        """
        if better(best[0], best[1], violation, cost):
            return best
        walk, places, n, k, key = context
        order = signed(draw(key, index) >> (_INDEX_BITS - 31)) << _INDEX_BITS | index
        tried = number(violation), number(cost), order
        if not precedes(tried, best):
            return best
        places[k - 1], descent_best = place, rank_of(walk.slots, DESCENT_BEST)
        is_free = (
            tabu_until(walk.tabu, walk.slots.bits[CURRENT], places, n, k) <= walk.progress.step
        )
        return (
            tried if is_free or better(violation, cost, descent_best[0], descent_best[1]) else best
        )

    return inline(choose)


@cache
def _scanner(space: Space, functions: MoveFunctions, dtype: np.dtype[Any]) -> Scanner:
    load_state, _, apply = space.compound_move(functions)
    traverse = traversal(space, functions, _chooser(space, dtype))
    first_link = space.fewest_places - 1

    def load(
        workspace: tuple[Any, Workspace], walk: Walk, plan: Plan, n_loaded: int
    ) -> tuple[Any, Any]:
        """Load the walk's current solution into this thread's replica, and return its rank."""
        (data, rows), row, x = workspace, _own_row(walk), walk.slots.bits[CURRENT]
        copy_words(x, rows.replicas.bits[row])
        rank = load_state(data, state_of(rows.replicas, row))
        sync_threads()
        if thread_index() == 0:
            # Loading may have repaired the solution to satisfy the constraints.
            copy_words(rows.replicas.bits[row], x)
        return rank

    def scan(workspace: tuple[Any, Workspace], walk: Walk, plan: Plan, first: int, end: int) -> Any:
        """Return the best allowed move in this thread's contiguous share of the range."""
        (data, rows), row, count = workspace, _own_row(walk), end - first
        own = (
            first + count * thread_index() // block_size(),
            first + count * (thread_index() + 1) // block_size(),
        )
        span = plan.n, plan.k, own[0], own[1]
        context = walk, rows.places[row], plan.n, plan.k, step_key(walk)
        rank, none = rank_of(walk.slots, CURRENT), (plan.worst, plan.worst, NO_MOVE)
        return traverse(data, rows, row, rank, span, context, none)

    def follow(workspace: tuple[Any, Workspace], walk: Walk, plan: Plan) -> None:
        """Apply the chosen move to this thread's replica."""
        data, rows = workspace
        state = state_of(rows.replicas, _own_row(walk))
        for slot in range(first_link, plan.k):
            apply(data, state, walk.move[max(slot - 1, 0)], walk.move[slot])

    return Scanner(inline(load), inline(scan), _locate, inline(follow))
