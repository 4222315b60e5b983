"""Solutions in the Moves form, and the moves that the mesh and the micro-GA both make on them."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.compiling import inline
from hysysopt.problems.moves import Bits, Moves, Rules, State, n_words
from hysysopt.problems.ranks import better


class Batch(NamedTuple):
    """Solutions on their way from one part of the search to another, best first."""

    bits: Bits
    ranks: NDArray[Any]
    """(k, 2): violation and cost."""


class Bank(NamedTuple):
    """A `State` and a rank in each row, on either device."""

    bits: NDArray[Any]
    sums: NDArray[Any]
    activities: NDArray[Any]
    ranks: NDArray[Any]

    @classmethod
    def allocate(cls, moves: Moves, size: int, empty: Callable[..., Any] = np.empty) -> Self:
        """Return ``size`` uninitialised rows, in memory from ``empty(shape, dtype)``."""
        return cls(
            empty((size, n_words(moves.n_variables)), np.uint32),
            empty((size, moves.n_sums), moves.sum_dtype),
            empty((size, moves.n_activities), np.int64),
            empty((size, 2), moves.dtype),
        )

    @staticmethod
    def row_bytes(moves: Moves) -> int:
        """Return the memory that one solution takes."""
        sums = moves.n_sums * np.dtype(moves.sum_dtype).itemsize
        return (
            4 * n_words(moves.n_variables) + sums + 8 * (moves.n_activities + moves.n_prices) + 16
        )


def better_batch(*batches: Batch | None) -> Batch | None:
    """Return the first of the batches whose best solution is best."""
    return min(filter(None, batches), key=lambda batch: batch.ranks[0].tolist(), default=None)


def n_window_widths(n_variables: int) -> int:
    """Return how many widths 1, 2, 4, ... SNS^exp uses: the floor of log2(n), and at least one."""
    return max(n_variables.bit_length() - 1, 1)


@inline
def state_of(bank: Bank, row: int) -> State:
    """Return a view of one row."""
    return State(bank.bits[row], bank.sums[row], bank.activities[row])


def window_move(rules: Rules) -> Callable[..., None]:
    """Return the paper's move. Its ``order`` is the number of variables, around which it wraps."""
    return _flip_move(rules, _around_ring)


def list_move(rules: Rules) -> Callable[..., None]:
    """Return the move whose ``order`` is an array of variables."""
    return _flip_move(rules, _from_list)


@inline
def _around_ring(n: int, place: int) -> int:
    return place if place < n else place - n


@inline
def _from_list(variables: NDArray[np.uint32], place: int) -> int:
    return variables[place]


@cache
def _flip_move(rules: Rules, variable_at: Callable[..., int]) -> Callable[..., None]:
    trial, apply, is_incremental = rules.trial, rules.apply, rules.is_incremental

    def try_flips(data: Any, bank: Bank, row: int, order: Any, first: int, width: int) -> None:
        """Invert ``width`` distinct variables from place ``first`` on, and keep that if better.

        Only these are evaluated, or the whole once where there is no other way.
        """
        state, last = state_of(bank, row), first + width - 1
        violation, cost = bank.ranks[row, 0], bank.ranks[row, 1]
        for place in range(first, last + 1):
            i = variable_at(order, place)
            if is_incremental or place == last:
                violation, cost = trial(data, state, i, violation, cost)
            if place < last:
                apply(data, state, i)
        if better(violation, cost, bank.ranks[row, 0], bank.ranks[row, 1]):
            apply(data, state, variable_at(order, last))
            bank.ranks[row, 0], bank.ranks[row, 1] = violation, cost
        else:
            for place in range(first, last):
                apply(data, state, variable_at(order, place))

    return inline(try_flips)
