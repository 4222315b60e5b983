"""Solutions in the Moves form, and the moves that the mesh and the micro-GA both make on them."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy import uint32
from numpy.typing import NDArray

from hysysopt.core.compiling import inline
from hysysopt.core.streams import draw
from hysysopt.problems.moves import Bits, Moves, Rules, State, n_words


class Batch(NamedTuple):
    """Solutions on their way from one part of the search to another, best first."""

    bits: Bits
    ranks: NDArray[Any]
    """(k, 2): violation and cost."""


class Bank(NamedTuple):
    """A `State` and a rank in each row, on either device."""

    bits: Bits
    sums: NDArray[Any]
    ranks: NDArray[Any]

    @classmethod
    def allocate(cls, moves: Moves, size: int, empty: Callable[..., Any] = np.empty) -> Self:
        """Return ``size`` uninitialised rows, in memory from ``empty(shape, dtype)``."""
        return cls(
            empty((size, n_words(moves.n_variables)), np.uint32),
            empty((size, moves.n_sums), moves.dtype),
            empty((size, 2), moves.dtype),
        )

    @staticmethod
    def row_bytes(moves: Moves) -> int:
        """Return the memory that one solution takes."""
        return 4 * n_words(moves.n_variables) + (moves.n_sums + 2) * moves.dtype.itemsize


def best_first(ranks: NDArray[Any], count: int | None = None) -> NDArray[np.intp]:
    """Return the rows of the ``count`` best ranks, in order. Ties go to the earlier row."""
    violations, costs = ranks.T
    rows = np.arange(len(ranks))
    if count is not None and count < len(ranks) and not violations.any():
        rows = rows[costs <= np.partition(costs, count - 1)[count - 1]]
    return rows[np.lexsort((costs[rows], violations[rows]))[:count]]


def n_window_widths(n_variables: int) -> int:
    """Return how many widths 1, 2, 4, ... SNS^exp uses: the floor of log2(n), and at least one."""
    return max(n_variables.bit_length() - 1, 1)


@inline
def better(violation: Any, cost: Any, other_violation: Any, other_cost: Any) -> bool:
    """Return whether the first rank is strictly better than the second."""
    return violation < other_violation or (violation == other_violation and cost < other_cost)


@inline
def randomise(bits: Bits, n_variables: int, key: uint32) -> None:
    """Fill one solution with random bits."""
    for word in range(bits.size):
        bits[word] = draw(key, word)
    bits[bits.size - 1] &= (1 << (n_variables & 31)) - 1


@cache
def window_move(rules: Rules) -> Callable[..., None]:
    """Return the paper's move for one kind of problem."""
    delta, apply = rules.delta, rules.apply

    def try_window(data: Any, bank: Bank, row: int, n: int, first: int, width: int) -> None:
        """Invert ``width <= n`` bits from ``first`` on, wrapping, and keep them if that is better.

        Only the bits in the window are evaluated.
        """
        state = State(bank.bits[row], bank.sums[row])
        violation, cost = delta(data, state, first)
        i = first
        for _ in range(width - 1):
            apply(data, state, i)
            i = i + 1 if i + 1 < n else 0
            more_violation, more_cost = delta(data, state, i)
            violation += more_violation
            cost += more_cost
        if better(violation, cost, 0, 0):
            apply(data, state, i)
            bank.ranks[row, 0] += violation
            bank.ranks[row, 1] += cost
        else:
            for _ in range(width - 1):
                i = i - 1 if i else n - 1
                apply(data, state, i)

    return inline(try_window)
