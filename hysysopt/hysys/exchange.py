"""The move that keeps a count of ones: a 1 is lifted, and set down where it does best.

Both choices are short Metropolis chains of plain trials, so a whole *turn* applies only two flips.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy import uint32
from numpy.typing import NDArray

from hysysopt.core.compiling import inline, signed
from hysysopt.core.streams import N_EXPONENTIALS, draw
from hysysopt.hysys.rows import Sweep
from hysysopt.problems.moves import Bits, Moves, Rules, State, bit, invert
from hysysopt.problems.ranks import better

# A turn tries at most this share of the ones, lest the loosest of all be lifted every time.
_SHARE_LIFTED = 1 / 2
_MOST_LIFTS, _MOST_PLACES = 24, 24
# Where a trial is a whole evaluation, applying costs nothing beside it.
_PLACES_IN_FULL = 4

Rank = tuple[Any, Any]
Record = tuple[Bits, NDArray[Any]]


def in_turns(moves: Moves, variables: NDArray[np.uint32]) -> tuple[NDArray[np.uint32], Any]:
    """Return the variables with each kept group together, and a row about each one's turn.

    A row has where the group starts and ends, the ones that a turn tries, and all its trials.
    The free variables come first, and try no ones.
    """
    if moves.kept is None:
        return variables, np.empty((0, 4), np.uint32)
    (starts, members), counts = moves.kept
    sizes, group_of = np.diff(starts).astype(int), np.zeros(moves.n_variables, int)
    group_of[members] = np.arange(1, len(counts) + 1).repeat(sizes)
    variables = variables[np.argsort(group_of[variables], kind="stable")]
    lifts = np.clip(_SHARE_LIFTED * counts, 1, _MOST_LIFTS).astype(int)
    # It takes a scan of size / count bits to find a 1, which as many trials should repay.
    places = np.maximum(_MOST_PLACES, sizes // np.maximum(counts, 1))
    if not moves.rules.is_incremental:
        lifts[:], places[:] = 1, _PLACES_IN_FULL
    trials = lifts + np.clip(sizes - counts, 1, places)
    groups = group_of[variables]
    spans = (groups.searchsorted(groups, side) for side in ("left", "right"))
    turns = np.column_stack([*spans, np.append(0, lifts)[groups], np.append(0, trials)[groups]])
    return variables, turns.astype(np.uint32)


class Turn(NamedTuple):
    """Where and how one walker makes a turn."""

    route: Any
    cursor: int
    n_trials: int
    sweep: Sweep
    row: int


@cache
def turn_move(rules: Rules) -> Callable[..., Rank]:
    """Return the function that makes one turn from a rank, and returns the rank that it reaches."""
    trial, apply, rise = rules.trial, rules.apply, rules.rise

    @inline
    def lift(data: Any, state: State, prices: Any, turn: Turn, n_ones: int, rank: Rank) -> Any:
        """Return the 1 to lift, or -1 if there is none; and the rank without it."""
        route, lifted, least, without = turn.route, -1, np.inf, rank
        first, end, place = _scan_of(turn, 0)
        for _ in range(end - first):
            place = place + 1 if place + 1 < end else first
            i = route.variables[uint32(place)]
            if bit(state.bits, i):
                tried = trial(data, state, i, rank[0], rank[1])
                risen = rise(data, state, prices, i, 0, tried[1] - rank[1])
                if risen - least <= _allowed_rise(turn, place):
                    lifted, least, without = signed(i), risen, tried
                n_ones -= 1
                if not n_ones:
                    break
        return lifted, without

    @inline
    def make_turn(
        data: Any, state: State, prices: Any, record: Record, turn: Turn, rank: Rank
    ) -> Rank:
        route = turn.route
        n_ones = min(signed(route.turns[turn.cursor, 2]), turn.n_trials // 2)
        if not n_ones:
            return rank
        lifted, without = lift(data, state, prices, turn, n_ones, rank)
        if lifted < 0:
            return rank
        chosen, reached, n_zeros = uint32(lifted), rank, turn.n_trials - n_ones
        apply(data, state, chosen)
        least = back = rise(data, state, prices, chosen, 0, 0)
        first, end, place = _scan_of(turn, 1)
        for _ in range(end - first):
            place = place + 1 if place + 1 < end else first
            j = route.variables[uint32(place)]
            if bit(state.bits, j) or j == lifted:
                continue
            tried = trial(data, state, j, without[0], without[1])
            _keep_if_better(record, state.bits, j, tried)
            risen = rise(data, state, prices, j, tried[0] - rank[0], tried[1] - rank[1])
            if turn.sweep.is_warm:
                accepts = risen - least <= _allowed_rise(turn, place)
            else:
                accepts = not better(reached[0], reached[1], tried[0], tried[1])
                if turn.row == 0:
                    route.rises[uint32(place)] = risen - back
            if accepts:
                chosen, least, reached = j, risen, tried
            n_zeros -= 1
            if not n_zeros:
                break
        apply(data, state, chosen)
        return reached

    return make_turn


@inline
def _scan_of(turn: Turn, number: int) -> tuple[int, int, int]:
    """Return where the group starts and ends in the route, and a random place in it."""
    first, end = signed(turn.route.turns[turn.cursor, 0]), signed(turn.route.turns[turn.cursor, 1])
    chance = signed(draw(turn.sweep.key, 2 * (turn.row & 31) + number))
    return first, end, first + (chance * (end - first) >> 32)


@inline
def _allowed_rise(turn: Turn, place: int) -> Any:
    route, offset = turn.route, draw(turn.sweep.key, 64 + (turn.row & 31))
    variate = route.noise[uint32((offset + place) & (N_EXPONENTIALS - 1))]
    return route.temperatures[turn.sweep.column] * variate


@inline
def _keep_if_better(record: Record, bits: Bits, j: uint32, tried: Rank) -> None:
    own, rank = record
    if better(tried[0], tried[1], rank[0], rank[1]):
        for word in range(bits.size):
            own[word] = bits[word]
        invert(own, j)
        rank[0], rank[1] = tried
