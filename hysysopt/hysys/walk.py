"""Annealing through the Moves form: the one body that the mesh and the micro-GA both run."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy import uint32
from numpy.typing import NDArray

from hysysopt.core.compiling import inline, signed
from hysysopt.core.streams import N_EXPONENTIALS, draw, exponentials
from hysysopt.hysys.bank import Bank, state_of
from hysysopt.hysys.exchange import Turn, in_turns, turn_move
from hysysopt.hysys.rows import Stretch, sweep_of
from hysysopt.problems.moves import Bits, Moves, Rules, invert, n_words, randomise
from hysysopt.problems.ranks import better

# Longer sweeps are cut into pieces, each with a temperature and a place in the noise of its own.
_LONGEST_PIECE = 1024


class Walkers(NamedTuple):
    """Solutions that anneal, each with its prices and its *record*: the best that it has tried.

    With constraints, the best feasible solution is often a trial that was refused.
    """

    bank: Bank
    prices: NDArray[np.float64]
    record_bits: Bits
    record_ranks: NDArray[Any]

    @classmethod
    def allocate(cls, moves: Moves, size: int, rows: Callable[..., Any] = np.empty) -> Self:
        """Return uninitialised walkers, in memory from ``rows(shape, dtype)``."""
        bank = Bank.allocate(moves, size, rows)
        return cls(
            bank,
            rows((size, moves.n_prices), np.float64),
            rows((size, n_words(moves.n_variables)), np.uint32),
            rows((size, 2), moves.dtype),
        )


class Route(NamedTuple):
    """Where walkers go."""

    variables: NDArray[np.uint32]
    """A sweep tries each. They are in rising order, but for being gathered into kept groups."""
    turns: NDArray[np.uint32]
    temperatures: NDArray[np.float64]
    """For each column."""
    noise: NDArray[np.float32]
    rises: NDArray[np.float64]
    """Gets the rise that walker 0 saw for each variable, in its latest cold trial."""

    @classmethod
    def over(cls, variables: NDArray[np.uint32], moves: Moves, n_columns: int) -> Self:
        """Return a route through some variables, with no temperatures or rises yet."""
        cold, unknown = np.zeros(n_columns + 1), np.full(len(variables), np.nan)
        return cls(*in_turns(moves, variables), cold, exponentials(), unknown)


def repricing(n_sweeps: float) -> float:
    """Return the share by which prices move in each sweep of a row; finer in a long one."""
    return min(0.05, 0.5 / max(n_sweeps, 1))


@cache
def restart_body(rules: Rules) -> Callable[..., None]:
    """Return the body for `Device.for_each` that gives each walker random bits."""
    load = rules.load

    def restart(row: int, arguments: tuple[Any, Walkers, int, uint32]) -> None:
        """It keeps its prices, which earlier rows have tuned."""
        data, walkers, n, key = arguments
        bank = walkers.bank
        state = state_of(bank, row)
        randomise(state.bits, n, draw(key, row))
        violation, cost = load(data, state)
        bank.ranks[row, 0] = walkers.record_ranks[row, 0] = violation
        bank.ranks[row, 1] = walkers.record_ranks[row, 1] = cost
        for word in range(state.bits.size):
            walkers.record_bits[row, word] = state.bits[word]

    return inline(restart)


@cache
def walk_body(rules: Rules) -> Callable[..., None]:
    """Return the body for `Device.for_each` that takes each walker through a stretch of trials."""
    trial, apply, rise, reprice = rules.trial, rules.apply, rules.rise, rules.reprice
    exchanges, make_turn = rules.exchanges, turn_move(rules)

    def walk(row: int, arguments: tuple[Any, Walkers, Route, Stretch, int, float]) -> None:
        """Go on from place ``cursor`` of the sweep. Cold trials follow the rank, not the prices."""
        data, walkers, route, stretch, cursor, share = arguments
        bank, variables = walkers.bank, route.variables
        state, prices = state_of(bank, row), walkers.prices[row]
        violation, cost = bank.ranks[row, 0], bank.ranks[row, 1]
        least_violation, least_cost = walkers.record_ranks[row, 0], walkers.record_ranks[row, 1]
        step, recorded_step, recorded = 0, -variables.size, uint32(0)
        while step < stretch.n_steps:
            # The walkers of a warp read neighbouring noise.
            sweep = sweep_of(stretch, row >> 5, step)
            last = int(stretch.n_warm if sweep.is_warm else stretch.n_steps)
            end = min(variables.size, cursor + min(last - step, _LONGEST_PIECE))
            temperature, offset = route.temperatures[sweep.column], uint32(sweep.key + (row & 31))
            if exchanges:
                end = min(end, signed(route.turns[cursor, 1]))
                if route.turns[cursor, 2]:
                    end = min(end, cursor + signed(route.turns[cursor, 3]))
                    record = walkers.record_bits[row], walkers.record_ranks[row]
                    record[1][0], record[1][1] = least_violation, least_cost
                    turn = Turn(route, cursor, end - cursor, sweep, row)
                    violation, cost = make_turn(
                        data, state, prices, record, turn, (violation, cost)
                    )
                    least_violation, least_cost = record[1][0], record[1][1]
                    step, cursor = step + end - cursor, end
                    recorded_step = -variables.size
            for k in range(cursor, end):
                i = variables[uint32(k)]
                new_violation, new_cost = trial(data, state, i, violation, cost)
                if better(new_violation, new_cost, least_violation, least_cost):
                    least_violation, least_cost = new_violation, new_cost
                    is_stale = step - recorded_step >= variables.size
                    _record(state.bits, walkers.record_bits[row], recorded, i, is_stale)
                    recorded_step, recorded = step, i
                risen = rise(data, state, prices, i, new_violation - violation, new_cost - cost)
                if sweep.is_warm:
                    # A few free flips are refused, or the defects along a chain would never meet.
                    variate = route.noise[uint32((offset + k) & (N_EXPONENTIALS - 1))] - 1 / 32
                    accepts = risen <= temperature * variate
                else:
                    accepts = not better(violation, cost, new_violation, new_cost)
                    if row == 0:
                        route.rises[uint32(k)] = risen
                if accepts:
                    apply(data, state, i)
                    violation, cost = new_violation, new_cost
                step += 1
            cursor = end % variables.size
            if sweep.is_warm and cursor == 0:
                reprice(data, state, prices, violation, share, temperature)
        bank.ranks[row, 0], bank.ranks[row, 1] = violation, cost
        walkers.record_ranks[row, 0], walkers.record_ranks[row, 1] = least_violation, least_cost

    return inline(walk)


@inline
def _record(bits: Bits, record: Bits, since: uint32, i: uint32, is_stale: bool) -> None:
    """Make the record ``bits`` with i inverted.

    Unless a whole sweep has gone by, they differ only from variable ``since`` on to i. So a
    descent, which sets a record at every other step, still takes linear time.
    """
    first, last = np.int64(since >> 5), np.int64(i >> 5)
    if is_stale:
        first, last = np.int64(0), np.int64(bits.size - 1)
    elif i < since:
        for word in range(first, bits.size):
            record[word] = bits[word]
        first = np.int64(0)
    for word in range(first, last + 1):
        record[word] = bits[word]
    invert(record, i)
