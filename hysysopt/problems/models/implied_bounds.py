"""Bounds for the integers that another tool's model leaves without any."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.forms.programs.program import Integers
from hysysopt.forms.rows import reduced_by_row
from hysysopt.problems.models.domains import LARGEST_VALUE, MOST_VALUES
from hysysopt.problems.models.statement import Statement

Reals = NDArray[np.float64]
_ROUNDING = 1e-9


def whole_bounds(
    statement: Statement, lower: Reals, upper: Reals, sense: str
) -> tuple[Integers, Integers]:
    """Return bounds within the limits of `Domains`. Those that already are stay as they are.

    The others follow from the hard linear rows. Failing that, a variable ends at the value beyond
    which it can help neither a row nor the objective. The statement must be normalised.
    """
    labels, ends = statement.labels, np.array([np.ceil(lower - _ROUNDING), upper + _ROUNDING])
    ends[1] = np.floor(ends[1])
    for j in np.flatnonzero(ends[0] > ends[1]).tolist():
        raise ValueError(
            f"The integer {labels[j]!r:.200} has no value from {lower[j]:g} to {upper[j]:g}."
        )
    if _is_missing(ends).any():
        entries, sides, is_linear = _inequalities(statement)
        costs = statement.objective[1 : 1 + len(labels)] * (1 if sense == "min" else -1)
        while _tighten(ends, _implied(entries, sides, ends)) or _tighten(
            ends, np.where(is_linear, _useful(entries, sides, ends, costs), [[-np.inf], [np.inf]])
        ):
            pass
    is_missing = _is_missing(ends) | (abs(ends) >= LARGEST_VALUE)
    for j, side in np.argwhere(is_missing.T):
        raise ValueError(
            f"The integer {labels[j]!r:.200} needs {('a lower', 'an upper')[side]} bound that "
            "leaves it at most 2**30 values, and the constraints imply none. Give it one."
        )
    return ends[0].astype(np.int64), ends[1].astype(np.int64)


def _is_missing(ends: Reals) -> NDArray[np.bool_]:
    """Return which of the bounds (2, n_variables) are too far out."""
    return (ends[1] - ends[0] >= MOST_VALUES) & (abs(ends) >= MOST_VALUES // 2)


def _tighten(ends: Reals, found: Reals) -> bool:
    """Replace missing bounds by tighter ones, and return whether fewer are missing or infinite."""
    before = _is_missing(ends).sum() + np.isinf(ends).sum()
    is_missing = _is_missing(ends) & np.isfinite(found)
    # Where the bounds would cross, no value is feasible, and the rows will show that.
    for side in range(2):
        ends[side] = np.where(is_missing[side], np.clip(found[side], *ends), ends[side])
    return bool(_is_missing(ends).sum() + np.isinf(ends).sum() < before)


def _inequalities(statement: Statement) -> tuple[sp.coo_array, Reals, NDArray[np.bool_]]:
    """Return the hard linear rows as ``entries @ x <= sides``, and who is in nothing but those."""
    n, table = len(statement.labels), statement.table
    is_linear = np.ones(n, bool)
    is_linear[statement.monomials.factors[n:]] = False
    if table is None:
        return sp.coo_array((0, n)), np.empty(0), is_linear
    matrix, constants = table.matrix[:, 1 : 1 + n], table.matrix[:, [0]].toarray().ravel()
    is_plain = reduced_by_row(np.maximum, table.matrix, table.matrix.indices, 0) <= n
    is_plain &= True if table.weights is None else table.weights == 0
    is_linear[matrix[~is_plain].indices] = False
    sides = np.append(table.ub - constants, constants - table.lb)
    is_kept = np.tile(is_plain, 2) & np.isfinite(sides)
    return sp.vstack([matrix, -matrix], format="csr")[is_kept].tocoo(), sides[is_kept], is_linear


def _limits(entries: sp.coo_array, sides: Reals, ends: Reals, pick: Any) -> tuple[Reals, Reals]:
    """Return for each entry the value of its variable that meets its side, and a rounding error.

    The row's other terms are at their least or at their most, as ``pick`` chooses. If one of them
    is infinite, the value is NaN.
    """
    rows, terms = entries.row, pick(*(entries.data * ends[:, entries.col]))
    is_infinite = ~(abs(terms) < LARGEST_VALUE / 4)
    terms[is_infinite] = 0
    sums, sizes, counts = (np.bincount(rows, t)[rows] for t in (terms, abs(terms), is_infinite))
    limits = np.where(counts > is_infinite, np.nan, (sides[rows] - sums + terms) / entries.data)
    return limits, _ROUNDING + 1e-14 * (sizes + abs(sides[rows])) / abs(entries.data)


def _implied(entries: sp.coo_array, sides: Reals, ends: Reals) -> Reals:
    """Return the bounds that every feasible solution keeps."""
    (limits, errors), rises = _limits(entries, sides, ends, np.minimum), entries.data > 0
    found = np.full_like(ends, [[-np.inf], [np.inf]])
    np.fmax.at(found[0], entries.col[~rises], np.ceil(limits - errors)[~rises])
    np.fmin.at(found[1], entries.col[rises], np.floor(limits + errors)[rises])
    return found


def _useful(entries: sp.coo_array, sides: Reals, ends: Reals, costs: Reals) -> Reals:
    """Return the bounds at which a variable satisfies all the rows that it can help to satisfy."""
    (limits, errors), rises = _limits(entries, sides, ends, np.maximum), entries.data > 0
    found = np.where([costs <= 0, costs >= 0], np.clip(0, *ends), np.nan)
    with np.errstate(invalid="ignore"):
        np.minimum.at(found[0], entries.col[rises], np.floor(limits - errors)[rises])
        np.maximum.at(found[1], entries.col[~rises], np.ceil(limits + errors)[~rises])
    return found
