"""The HySyS paper's move: invert several bits at once, and keep the result if it is better."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy import uint32
from numpy.typing import NDArray

from hysysopt.device.compiling import inline
from hysysopt.device.rng import below, draw
from hysysopt.forms.moves import MoveFunctions
from hysysopt.forms.ranks import better
from hysysopt.forms.replicas import Replicas, state_of


def n_window_widths(n_variables: int) -> int:
    """Return how many widths 1, 2, 4, ... SNS^exp uses: the floor of log2(n), and at least one."""
    return max(n_variables.bit_length() - 1, 1)


def window_move(functions: MoveFunctions) -> Callable[..., None]:
    """Return the paper's move, which inverts consecutive variables and wraps around at the end.

    Its argument ``order`` is the number of variables.
    """
    return (
        _whole_window(functions) if functions.window_trial else _flip_move(functions, _around_ring)
    )


def list_move(functions: MoveFunctions) -> Callable[..., None]:
    """Return the move that inverts variables from a list. Its ``order`` is that uint32 array."""
    return _flip_move(functions, _from_list)


@cache
def hill_climb(functions: MoveFunctions) -> Callable[..., None]:
    """Return the paper's hill climber, which keeps each random window that improves a solution."""
    try_window = window_move(functions)

    def climb(
        data: Any, replicas: Replicas, row: int, n: int, n_steps: int, n_widths: int, key: uint32
    ) -> None:
        """Try ``n_steps`` windows of 1 to ``2**(n_widths - 1)`` of the n variables on one row."""
        for step in range(n_steps):
            first, level = below(draw(key, 2 * step), n), below(draw(key, 2 * step + 1), n_widths)
            try_window(data, replicas, row, n, first, 1 << level)

    return inline(climb)


@inline
def _around_ring(n: int, place: int) -> int:
    return place if place < n else place - n


@inline
def _from_list(variables: NDArray[np.uint32], place: int) -> int:
    return variables[place]


@cache
def _whole_window(functions: MoveFunctions) -> Callable[..., None]:
    trial: Any = functions.window_trial
    apply = functions.apply

    def try_window(data: Any, replicas: Replicas, row: int, n: int, first: int, width: int) -> None:
        """Do the work of ``try_flips`` with a single trial."""
        state, ranks = state_of(replicas, row), replicas.ranks[row]
        violation, cost = trial(data, state, first, width, ranks[0], ranks[1])
        if better(violation, cost, ranks[0], ranks[1]):
            ranks[0], ranks[1] = violation, cost
            for place in range(first, first + width):
                apply(data, state, _around_ring(n, place))

    return inline(try_window)


@cache
def _flip_move(functions: MoveFunctions, variable_at: Callable[..., int]) -> Callable[..., None]:
    trial, apply, is_incremental = functions.trial, functions.apply, functions.is_incremental

    def try_flips(
        data: Any, replicas: Replicas, row: int, order: Any, first: int, width: int
    ) -> None:
        """Invert ``width`` distinct variables of one replica, and undo that unless it is better.

        The variables are those from position ``first`` of ``order`` on. Only row ``row`` of
        ``replicas`` is written. Incremental move functions make one trial for each variable, and
        others make a single full evaluation.
        """
        state, last = state_of(replicas, row), first + width - 1
        violation, cost = replicas.ranks[row, 0], replicas.ranks[row, 1]
        for place in range(first, last + 1):
            i = variable_at(order, place)
            if is_incremental or place == last:
                violation, cost = trial(data, state, i, violation, cost)
            if place < last:
                apply(data, state, i)
        if better(violation, cost, replicas.ranks[row, 0], replicas.ranks[row, 1]):
            apply(data, state, variable_at(order, last))
            replicas.ranks[row, 0], replicas.ranks[row, 1] = violation, cost
        else:
            for place in range(first, last):
                apply(data, state, variable_at(order, place))

    return inline(try_flips)
