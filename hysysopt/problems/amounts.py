"""Turning lists, Series and dicts of numbers into labelled vectors, and those into integers."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence, ValuesView
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hysysopt.problems import terms
from hysysopt.problems.bits import MAX_VARIABLES

MOST_DECIMALS = 6
# In fixed point, the smallest real cost should be at least this many units. If it is not, the gaps
# between small and large costs are narrowed, to each of these factors in turn.
_FEWEST_UNITS, _WIDEST_GAPS = 1 << 20, (2.0**30, 2.0**20, 2.0**10)
# A change of variables may make the costs of a program about this many times as large.
_HEADROOM = 8
LARGEST_TOTAL = 2**62
"""If sums stay below this, the difference of any two of them still fits in int64."""


def keys_of(source: Any) -> list[Hashable] | None:
    """Return the labels of a dict or a Series, in its own order, and None for anything else."""
    is_labelled = isinstance(source, Mapping) or terms.is_instance(source, "pandas", "Series")
    return list(source.keys()) if is_labelled else None


def read_amounts(
    source: Any, name: str, keys: Sequence[Hashable] | None = None
) -> NDArray[np.number]:
    """Return a sequence, dict or Series as a new, checked vector of int64 or float64.

    If ``keys`` is given and the source has labels, the numbers are put in the order of ``keys``.
    """
    values = source.values() if isinstance(source, Mapping) else source
    if isinstance(values, ValuesView | Iterator):
        values = list(values)
    if terms.is_instance(source, "pandas", "Series") and source.hasnans:
        label = source.index[source.isna()].tolist()[0]
        raise ValueError(f"{name} must hold finite numbers; that of {label!r} is missing.")
    if getattr(values, "dtype", None) == np.float32:
        # Convert through the printed digits. A plain cast would turn the float32 that is nearest to
        # 1234.56 into 1234.56005859375.
        values = np.asarray(values).astype(str).astype(float)
    numbers = terms.as_weights(values, name).copy()
    if numbers.ndim != 1 or not 1 <= len(numbers) <= MAX_VARIABLES:
        raise ValueError(
            f"{name} must be a list of 1 to {MAX_VARIABLES:,} numbers; got shape {numbers.shape}."
        )
    if (own := keys_of(source)) is None:
        return numbers
    places = {label: place for place, label in enumerate(own)}
    if len(places) < len(own):
        repeated = Counter(own).most_common(1)[0][0]
        raise ValueError(f"{name} must have each label once; got {repeated!r} again.")
    if keys is None:
        return numbers
    if strays := places.keys() ^ set(keys):
        raise ValueError(f"{name} must have the same labels as the rest; {strays.pop()!r} differs.")
    return numbers[[places[key] for key in keys]]


def variables_for(keys: list[Hashable] | None, n: int, name: str) -> tuple[Sequence[Hashable], Any]:
    """Return the variables' labels, and the index that puts amounts in their order."""
    if keys is None:
        return range(n), slice(None)
    placed = terms.from_edges(keys, keys, [], name)
    return placed.labels, np.argsort(placed.rows)


def check_total(numbers: NDArray[np.number], name: str) -> None:
    """Raise ValueError if a sum of these could overflow."""
    largest, in_words = (LARGEST_TOTAL, "2**62") if numbers.dtype.kind == "i" else (1e300, "1e300")
    with np.errstate(over="ignore"):
        if np.abs(numbers, dtype=float).sum() >= largest:
            raise ValueError(f"The magnitudes of {name} must add up to less than {in_words}.")


def fixed_point(numbers: NDArray[Any], n_such: float = 1) -> tuple[NDArray[np.int64], float]:
    """Return the numbers in fixed point: as integers, and the value that the integer 1 stands for.

    Kernels update their sums move by move, and integer sums gather no rounding error. Reals get the
    finest scale at which ``n_such`` vectors of this size can be added up without overflow. A number
    that is not 0 is never rounded to 0.
    """
    if numbers.dtype.kind == "i":
        return numbers, 1
    exponent = max(math.frexp(n_such * np.abs(numbers).sum())[1] - 61, -1000)
    scaled = np.rint(np.ldexp(numbers, -exponent))
    return np.where(scaled, scaled, np.sign(numbers)).astype(np.int64), math.ldexp(1, exponent)


def row_sums(
    stack: NDArray[np.number | np.bool_], numbers: NDArray[np.number]
) -> NDArray[np.number]:
    """Return ``stack @ numbers``, such that a row's rounding does not depend on the other rows."""
    return np.multiply(stack, numbers, order="C").sum(axis=1)


def whole_costs(costs: NDArray[Any], sizes: Any = 1) -> tuple[NDArray[np.int64], float, float]:
    """Like `fixed_point`, but exact and small for reals that have only a few decimals.

    Each cost may be multiplied by up to its entry of ``sizes``. The third result is the most, in
    units, by which rounding has changed any sum of such products.
    """
    if costs.dtype.kind != "f":
        return *fixed_point(costs), 0
    for decimals in range(MOST_DECIMALS + 1):
        is_small = np.abs(costs * sizes).sum() < 1e14 / 10**decimals
        if is_small and (costs.round(decimals) == costs).all():
            return np.rint(costs * 10**decimals).astype(np.int64), 10.0**-decimals, 0

    def scaled(reals: NDArray[np.float64]) -> tuple[NDArray[np.int64], float]:
        return fixed_point(reals, _HEADROOM * np.abs(reals * sizes).sum() / np.abs(reals).sum())

    (numbers, unit), factors = scaled(costs), np.ones(1)
    for gap in _WIDEST_GAPS:
        if np.abs(numbers[costs != 0]).min() < _FEWEST_UNITS:
            factors = _narrowing(np.abs(costs), gap)
            numbers, unit = scaled(factors * costs)
    if (factors == 1).all():
        return numbers, unit, float(np.sum((numbers * unit != costs) * sizes))
    return numbers, unit / np.median(factors[costs != 0]), math.inf


def _narrowing(sizes: NDArray[np.float64], gap: float) -> NDArray[np.float64]:
    """Return factors after which no size is over ``gap`` times the sum of all smaller ones.

    A cost of 1e30 for "forbidden" then still outweighs the others, but does not round them to 0.
    """
    rising, factors = np.sort(sizes[sizes > 0]), np.ones(len(sizes))
    starts = 1 + np.flatnonzero(rising[1:] / gap > rising[:-1].cumsum())
    factor, total = 1.0, 0.0
    for start, before in zip(starts, np.append(0, starts), strict=False):
        total += factor * rising[before:start].sum()
        factor = factors[sizes >= rising[start]] = max(gap * total / rising[start], 1e-300)
    return factors
