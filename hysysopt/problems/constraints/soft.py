"""Soft constraints as rows of integers, whose excess is in the units of the cost."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.forms.rows import Bounds, Rows, extremes, reduced_by_row, row_of_entries, sizes_of
from hysysopt.problems.amounts import MOST_DECIMALS, whole_costs
from hysysopt.problems.constraints.table import EXACT, Table

LARGEST_TOTAL = 2.0**58
"""A whole objective and its penalties must stay below this. A change of variables can multiply the
sum of their magnitudes by 9, which then still fits `IntegerProgram`."""
# A squared excess is searched as a sum of this many linear pieces. The first half are a step long.
_N_PIECES = 32


class Costs(NamedTuple):
    """An objective's coefficients and its soft rows, in integers that each stand for ``unit``."""

    coefficients: NDArray[np.int64]
    rows: Rows
    unit: float
    error: float
    """See `IntegerProgram.cost_error`."""


def check_penalties(soft: Table, bounds: Bounds | None = None) -> None:
    """Raise ValueError if the penalties could overflow."""
    assert soft.weights is not None
    least, most = extremes(soft.matrix, bounds)
    with np.errstate(over="ignore"):
        reaches = np.maximum(most, soft.lb) - np.minimum(least, soft.ub)
        totals = np.cumsum(soft.weights * np.where(soft.is_squared, reaches**2, reaches))
    is_large, limit = totals >= 1e300, "1e300"
    if soft.has_whole_penalties:
        is_large = (totals >= LARGEST_TOTAL) | (reaches >= EXACT)
        limit = "2**58; use a float as its weight for more"
    for row in np.flatnonzero(is_large):
        raise ValueError(
            f"With the soft constraint {soft.names[row]}, the penalties could pass {limit}."
        )


def in_cost_units(
    costs: NDArray[Any], sizes: NDArray[Any], soft: Table | None, bounds: Bounds | None = None
) -> Costs:
    """Scale costs and soft rows alike. ``sizes`` bound the magnitudes that the costs multiply."""
    if soft is None:
        coefficients, unit, error = whole_costs(costs, sizes)
        return Costs(coefficients, Rows.none(len(costs)), unit, error)
    is_approximate = bool(np.any(soft.is_squared))
    soft = _in_pieces(soft, bounds) if is_approximate else soft
    assert soft.weights is not None
    matrix, (least, most), weights = soft.matrix, extremes(soft.matrix, bounds), soft.weights
    can_fail = np.array([soft.lb > least, soft.ub < most])
    numbers = np.append(matrix.data, np.where(can_fail, [soft.lb, soft.ub], 0))
    factors = np.concatenate([weights[row_of_entries(matrix)], weights, weights])
    if soft.has_whole_penalties:
        weighted = numbers.astype(np.int64) * factors
    else:
        weighted = _as_decimals(numbers * factors)
    sizes = np.concatenate([sizes, sizes_of(matrix, bounds), np.ones(can_fail.size)])
    scaled, unit, error = whole_costs(np.append(costs, weighted), sizes)
    coefficients, data, ends = np.split(scaled, np.cumsum([len(costs), matrix.nnz]))
    matrix = sp.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)
    (lb, ub), (least, most) = ends.reshape(2, -1), extremes(matrix, bounds)
    lb = np.where(can_fail[0], lb, np.minimum(least, ub))
    ub = np.where(can_fail[1], ub, np.maximum(most, lb))
    rows = Rows(matrix, lb, ub, np.arange(len(lb)))
    return Costs(coefficients, rows, unit, math.inf if is_approximate else error)


def _as_decimals(products: NDArray[np.float64]) -> NDArray[np.float64]:
    """Undo the rounding of a product of short decimals, such as 3 * 0.1, so that it stays exact."""
    with np.errstate(over="ignore"):
        short = products.round(MOST_DECIMALS)
    return np.where(abs(short - products) <= 4e-16 * abs(products), short, products)


def _in_pieces(soft: Table, bounds: Bounds | None) -> Table:
    """Replace each row whose excess is squared by linear ones, each a little wider than the last.

    Their penalties add up to the square where a row begins, and lie on its chord in between.
    """
    assert soft.weights is not None
    assert soft.is_squared is not None
    rows, (least, most) = np.flatnonzero(soft.is_squared), extremes(soft.matrix, bounds)
    reaches = np.maximum(soft.lb - least, most - soft.ub)[rows, None]
    steps = np.minimum(reduced_by_row(np.minimum, soft.matrix, abs(soft.matrix.data), 1), 1)
    half, steps = _N_PIECES // 2, steps[rows, None]
    growth = np.maximum(reaches / steps / half, 2) ** np.linspace(0, 1, half + 1)
    knots = np.hstack([steps * np.arange(half), steps * np.ceil(half * growth - 1e-9)])
    kinks = np.diff(knots[:, :-1] + knots[:, 1:], prepend=0)
    owners, pieces = np.nonzero((knots[:, :-1] < reaches) & (kinks > 0))
    linear = np.flatnonzero(~soft.is_squared)
    widths = np.pad(knots[owners, pieces], (0, len(linear)))
    factors = np.append(kinks[owners, pieces], np.ones(len(linear)))
    matrix, lb, ub, names, weights, _ = soft.select(np.append(rows[owners], linear))
    return Table(matrix, lb - widths, ub + widths, names, factors * weights)
