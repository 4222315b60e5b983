"""The kernel that advances walks, by tabu search, iterated local search or hill climbing.

One block runs one walk. Its threads share the scan of the neighbourhood, and thread 0 alone chooses
the move and decides when a descent ends. On the CPU a block is a single thread.

Every stage can stop and resume in the next round, so a round stays short however large the
neighbourhood is. A walk's path does not depend on how its work is divided among rounds or threads.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from numpy import uint32

from hysysopt.device.blocks import (
    block_min,
    block_size,
    own_items,
    precedes,
    sync_threads,
    thread_index,
)
from hysysopt.device.compiling import inline
from hysysopt.device.rng import draw
from hysysopt.neighborhood.rounds import Durations, RoundPlan
from hysysopt.neighborhood.space import Space
from hysysopt.neighborhood.strategies import Strategy, count_from
from hysysopt.neighborhood.traversal import copy_words
from hysysopt.neighborhood.walks import (
    CURRENT,
    DESCENT_BEST,
    INCUMBENT,
    NEXT,
    Walk,
    Walks,
    beats,
    copy_row,
    offer,
    rank_of,
    solutions_of,
)

NO_MOVE = -1
"""Stands for the order of a move (see `Scanner`) while a scan has found none that is allowed."""

# Once this many consecutive descents have failed to improve on the incumbent, the best solution of
# the next one replaces it even if it is worse.
_MOST_FAILURES = 20
# Counters for draws from a descent's random key. They lie above the step numbers, which are used as
# counters too.
_FOR_TENURE, _FOR_PERTURBATION, _FOR_NEXT_DESCENT = range(1 << 31, (1 << 31) + 3)


class Scanner(NamedTuple):
    """The kernel functions of one way to scan a neighbourhood.

    Each takes ``(workspace, walk, plan)`` first, where the workspace holds the scanner's own
    arrays. All the threads of the block call each function, except that only thread 0 calls
    ``locate``.

    The *order* of a move is an integer that identifies it, and that breaks ties between moves of
    equal rank.
    """

    load: Callable[..., Any]
    """``load(..., k)`` does slice k of setting up the workspace for a descent's first solution.

    The last slice returns the rank of that solution.
    """
    scan: Callable[..., Any]
    """``scan(..., first, end)`` evaluates this thread's share of the moves in that range.

    It returns the least ``(violation, cost, order)`` among the moves that are allowed: those that
    are not tabu, and those that beat the best solution of the descent (the aspiration criterion).
    """
    locate: Callable[..., None]
    """``locate(..., order)`` writes the places of a move into ``walk.move``."""
    follow: Callable[..., None]
    """``follow(...)`` updates the workspace after thread 0 has made the move in ``walk.move``."""


class Plan(NamedTuple):
    """The constants that all the walks of a fit share."""

    n: int
    """The number of variables."""
    k: int
    """The number of places that a move changes."""
    size: int
    """The number of moves in the neighbourhood."""
    n_slices: int
    """The number of calls of `Scanner.load` that it takes to start a descent."""
    n_best: int
    worst: Any
    """A number of the ranks' dtype that is larger than any violation or cost."""
    strategy: Strategy
    durations: Durations


@inline
def step_key(walk: Walk) -> uint32:
    """Return the random key of the current step."""
    return draw(walk.progress.key, walk.progress.step)


@cache
def walker(space: Space, scanner: Scanner) -> Callable[..., None]:
    """Return the kernel of a round, for `Device.for_each_block`."""
    (load, scan, locate, follow), shift = scanner, space.shift
    decide = _decider(space)

    def advance(item: int, arguments: tuple[Any, Walks, Plan, RoundPlan]) -> None:
        """Advance one walk until it has used its share of the evaluations or its estimated time.

        Block ``item`` owns one walk, and writes only that walk's part of ``walks`` and of the
        workspace. Each thread evaluates a share of the moves. Only thread 0 writes the walk's
        progress and solutions.
        """
        workspace, walks, plan, round_plan = arguments
        w = (round_plan.first + item) % len(walks.progress)
        seconds, is_thread_0 = round_plan.seconds, thread_index() == 0
        progress, slots = walks.progress[w], solutions_of(walks.slots, w)
        walk = Walk(w, progress, slots, solutions_of(walks.found, w), walks.tabu[w], walks.move[w])
        share = left = (
            round_plan.n_evaluations + round_plan.n_walks - 1 - item
        ) // round_plan.n_walks
        if is_thread_0:
            progress.n_found = 0
        while left > 0 and seconds > 0:
            n_loaded, first = progress.n_loaded, progress.cursor
            if n_loaded < plan.n_slices:
                if n_loaded == 0:
                    for attribute in own_items(walk.tabu.size):
                        walk.tabu[attribute] = 0
                    sync_threads()
                loaded_rank = load(workspace, walk, plan, n_loaded)
                # Loading a solution counts as one evaluation, at its last slice.
                left -= n_loaded + 1 == plan.n_slices
                seconds -= plan.durations.slice
                sync_threads()
                if is_thread_0:
                    slots.ranks[CURRENT, 0], slots.ranks[CURRENT, 1] = loaded_rank
                    _count_slice(walk, plan)
                sync_threads()
                continue
            in_time = int(min(seconds / plan.durations.evaluation, 1e15)) + block_size()
            count = min(plan.size - first, left, in_time)
            own = scan(workspace, walk, plan, first, first + count)
            best = block_min(own[0], own[1], own[2])
            left -= count
            seconds -= count * plan.durations.evaluation + plan.durations.step
            if is_thread_0:
                progress.cursor, progress.has_moved = first + count, False
                is_new = _choose(walk, best)
                is_whole = progress.cursor == plan.size
                if progress.choice != NO_MOVE and (is_new or is_whole):
                    locate(workspace, walk, plan, progress.choice)
                if is_whole:
                    decide(walk, plan)
                elif is_new:
                    # The fit may end before this scan does, so offer its best neighbour now.
                    copy_words(slots.bits[CURRENT], slots.bits[NEXT])
                    shift(slots.bits[NEXT], walk.move, plan.k)
                    offer(walk, NEXT, plan.n_best)
            sync_threads()
            if progress.has_moved:
                follow(workspace, walk, plan)
                sync_threads()
        if is_thread_0:
            progress.n_evaluations, progress.seconds = share - left, round_plan.seconds - seconds

    return inline(advance)


@inline
def _count_slice(walk: Walk, plan: Plan) -> None:
    """Count one slice of loading as done, and begin the descent if it was the last."""
    progress = walk.progress
    progress.n_loaded += 1
    if progress.n_loaded == plan.n_slices:
        copy_row(walk.slots, CURRENT, walk.slots, DESCENT_BEST)
        offer(walk, CURRENT, plan.n_best)
        progress.step = progress.last_gain = 0
        _start_scan(walk, plan)


@inline
def _start_scan(walk: Walk, plan: Plan) -> None:
    walk.progress.cursor, walk.progress.choice = 0, NO_MOVE
    walk.slots.ranks[NEXT, 0] = walk.slots.ranks[NEXT, 1] = plan.worst


@inline
def _choose(walk: Walk, outcome: tuple[Any, Any, int]) -> bool:
    """Keep the outcome of part of a scan if it is the best so far, and return whether it is."""
    ranks = walk.slots.ranks
    is_new = precedes(outcome, (ranks[NEXT, 0], ranks[NEXT, 1], walk.progress.choice))
    if is_new:
        ranks[NEXT, 0], ranks[NEXT, 1], walk.progress.choice = outcome
    return is_new


@cache
def _decider(space: Space) -> Callable[..., None]:
    shift, forbid = space.shift, space.forbid
    perturb, randomise = space.perturb, space.randomise

    @inline
    def end_descent(walk: Walk, plan: Plan) -> None:
        """Update the incumbent, and write the start of the next descent into CURRENT."""
        progress, slots, strategy = walk.progress, walk.slots, plan.strategy
        has_gained = beats(slots, DESCENT_BEST, slots, INCUMBENT)
        gives_up = progress.n_failures >= _MOST_FAILURES
        if gives_up or not beats(slots, INCUMBENT, slots, DESCENT_BEST):
            copy_row(slots, DESCENT_BEST, slots, INCUMBENT)
        progress.n_failures = 0 if has_gained or gives_up else progress.n_failures + 1
        x, key = slots.bits[CURRENT], draw(progress.key, _FOR_PERTURBATION)
        copy_words(slots.bits[INCUMBENT], x)
        if strategy.perturbation.most:
            for link in range(count_from(strategy.perturbation, key, draw(key, 1))):
                perturb(x, plan.n, draw(key, 2 + link))
        else:
            randomise(x, plan.n, key)
        progress.key = draw(progress.key, _FOR_NEXT_DESCENT)
        progress.n_loaded, progress.has_moved = 0, False

    def decide(walk: Walk, plan: Plan) -> None:
        """Finish a step on thread 0: make the move that the scan chose, if the strategy allows."""
        progress, slots, strategy = walk.progress, walk.slots, plan.strategy
        is_allowed = strategy.stall > 0 or beats(slots, NEXT, slots, CURRENT)
        if progress.choice != NO_MOVE and is_allowed:
            x = slots.bits[CURRENT]
            if strategy.stall:
                tenure = count_from(
                    strategy.tenure, draw(progress.key, _FOR_TENURE), step_key(walk)
                )
                forbid(walk.tabu, x, walk.move, plan.n, plan.k, progress.step + 1 + tenure)
            shift(x, walk.move, plan.k)
            slots.ranks[CURRENT, 0], slots.ranks[CURRENT, 1] = rank_of(slots, NEXT)
            progress.has_moved = True
            offer(walk, CURRENT, plan.n_best)
        progress.step += 1
        if beats(slots, CURRENT, slots, DESCENT_BEST):
            copy_row(slots, CURRENT, slots, DESCENT_BEST)
            progress.last_gain = progress.step
        _start_scan(walk, plan)
        is_stalled = progress.step - progress.last_gain > strategy.stall
        if is_stalled or progress.step >= strategy.longest_descent:
            end_descent(walk, plan)

    return inline(decide)
