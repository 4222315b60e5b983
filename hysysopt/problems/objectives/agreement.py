"""The check that a user's delta agrees with the objective."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LONGEST_SHOWN = 2000


def check_delta(
    objective: Callable[..., Any],
    delta: Callable[..., Any],
    n_variables: int,
    n_cases: int,
    rounding: float,
) -> None:
    """Raise ValueError with a case in which ``delta(x, i)`` is not the change in ``objective(x)``.

    The cases are flips in a row, from no ones, from random bits and from all ones. Reals may
    differ by the share ``rounding`` of the values.
    """
    rng = np.random.default_rng(0)
    for density in 0, 0.5, 1:
        x = (rng.random(n_variables) < density).astype(np.int8)
        before = objective(x)
        # The ends come first, where an index is most often off by one.
        ends, n_passes = [0, n_variables - 1], -(-n_cases // n_variables)
        flips = np.concatenate([ends, *(rng.permutation(n_variables) for _ in range(n_passes))])
        for i in flips[:n_cases].tolist():
            claimed = delta(x, i)
            x[i] ^= 1
            after = objective(x)
            if not _agrees(claimed, before, after, rounding):
                x[i] ^= 1
                cure = "" if math.isfinite(after) else " For such a flip, return NaN."
                raise ValueError(
                    f"delta must return the new value minus the old. For i = {i} it returns "
                    f"{claimed}, but inverting x[{i}] takes the objective from {before} to "
                    f"{after}, a change of {after - before}.{cure} Here x is {_shown(x)}."
                )
            before = after


def _agrees(claimed: Any, before: Any, after: Any, rounding: float) -> bool:
    # Where either is not finite, the search asks the objective instead.
    if not math.isfinite(before) or not math.isfinite(claimed):
        return True
    if not math.isfinite(after):
        return False
    if isinstance(after, int) and isinstance(claimed, int):
        return claimed == after - before
    return abs(claimed - (after - before)) <= rounding * (abs(before) + abs(after) + rounding)


def _shown(x: NDArray[Any]) -> str:
    return "".join(map(str, x[:_LONGEST_SHOWN])) + ("..." if len(x) > _LONGEST_SHOWN else "")
