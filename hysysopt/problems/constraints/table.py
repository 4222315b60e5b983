"""A problem's constraints as the rows of a sparse matrix, with a column for each variable."""

import math
import reprlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray

from hysysopt.problems import terms
from hysysopt.problems.constraints.declared import Cardinality, Constraint, Polynomial, WeightedSum

EXACT = 2.0**53
"""Whole numbers add up exactly in float64 below this."""
_LARGEST_TOTAL = 1e300
_KINDS = "Linear, OneHot, Cardinality or scipy.optimize.LinearConstraint"


class Table(NamedTuple):
    """Row r is ``lb[r] <= matrix[r] @ x <= ub[r]``, in float64. Bounds may be infinite."""

    matrix: sp.csr_array
    lb: NDArray[np.float64]
    ub: NDArray[np.float64]
    names: tuple[str, ...]
    weights: NDArray[Any] | None = None
    """The weight of each soft row, and 0 for a hard one. None if all are hard."""
    is_squared: Any = False
    """For all rows or for each: whether its weight multiplies the square of its excess."""

    def content(self) -> tuple[Any, ...]:
        """Return the arrays that define the constraints."""
        matrix, is_squared = self.matrix, np.broadcast_to(self.is_squared, len(self.lb))
        soft = () if self.weights is None else (self.weights, is_squared)
        return matrix.indptr, matrix.indices, matrix.data, self.lb, self.ub, *soft

    @property
    def has_whole_penalties(self) -> bool:
        """Whether the rows are soft, and their penalties always integers."""
        numbers = self.matrix.data, self.lb, self.ub
        is_whole = all((each == np.rint(each)).all() for each in numbers)
        return is_whole and self.weights is not None and self.weights.dtype.kind == "i"

    def select(self, rows: NDArray[np.intp]) -> "Table":
        """Return the rows with these indices."""
        names = tuple(map(self.names.__getitem__, rows.tolist()))
        hard = Table(self.matrix[rows], self.lb[rows], self.ub[rows], names)
        if self.weights is None or not self.weights[rows].any():
            return hard
        is_squared = np.broadcast_to(self.is_squared, len(self.lb))[rows]
        return hard._replace(weights=self.weights[rows], is_squared=is_squared)

    def with_a_zero(self, name: str) -> "Table":
        """Return the table over one more variable, which must be 0."""
        n = self.matrix.shape[1]
        wider = sp.hstack([self.matrix, sp.csr_array((len(self.lb), 1))], format="csr")
        zero = Table(sp.eye_array(1, n + 1, k=n, format="csr"), np.zeros(1), np.zeros(1), (name,))
        return stacked(self._replace(matrix=wider), zero)


def stacked(first: Table, second: Table) -> Table:
    """Return the rows of one table, and then those of another."""
    both = first, second
    lb, ub = np.append(first.lb, second.lb), np.append(first.ub, second.ub)
    hard = Table(sp.vstack([first[0], second[0]], format="csr"), lb, ub, first.names + second.names)
    if first.weights is None and second.weights is None:
        return hard
    weights = [np.zeros(len(t.lb), np.int64) if t.weights is None else t.weights for t in both]
    is_squared = np.concatenate([np.broadcast_to(t.is_squared, len(t.lb)) for t in both])
    return hard._replace(weights=np.concatenate(weights), is_squared=is_squared)


def hard_and_soft(table: Table | None) -> tuple[Table | None, Table | None]:
    """Return the hard rows and the soft rows, or None for either if there are none."""
    if table is None or table.weights is None:
        return table, None
    hard, soft = np.flatnonzero(table.weights == 0), np.flatnonzero(table.weights)
    return table.select(hard) if len(hard) else None, table.select(soft) if len(soft) else None


class _Rows(NamedTuple):
    """The rows that one of the user's constraints adds to the table.

    ``lengths``, ``lb``, ``ub`` and ``names`` have an entry for each row. ``columns`` and
    ``weights`` hold the entries of all these rows, one row after another.
    """

    lengths: ArrayLike
    columns: ArrayLike
    weights: NDArray[np.number]
    lb: ArrayLike
    ub: ArrayLike
    names: list[str]


def listed(constraints: Any) -> list[Any]:
    """Return the user's argument ``constraints`` as a list."""
    if constraints is None:
        return []
    if isinstance(constraints, Constraint) or is_scipys(constraints):
        return [constraints]
    if isinstance(constraints, Mapping | str) or not isinstance(constraints, Iterable):
        raise TypeError(f"constraints must be a list of {_KINDS}; got {reprlib.repr(constraints)}.")
    return list(constraints)


def table_of(
    constraints: Any, labels: Sequence[Hashable], *, takes_polynomials: bool = False
) -> Table | None:
    """Return a checked copy of the user's constraints, or None if there are none.

    Each term of a `Polynomial` gets a column of its own, after those of the variables.
    """
    if isinstance(constraints, Table):
        return checked(constraints)
    every, n, parts = listed(constraints), len(labels), []
    by_label = any(getattr(each, "_labels", None) for each in every)
    places = {label: place for place, label in enumerate(labels)} if by_label else {}
    for k, each in enumerate(every):
        if not isinstance(each, Polynomial):
            parts.append(_rows(each, f"constraints[{k}]", places, len(labels)))
        elif takes_polynomials:
            first, n = n, n + len(each._keys)
            parts.append(_row(each, each._name or f"constraints[{k}]", np.arange(first, n)))
        else:
            raise TypeError(f"constraints[{k}] is a Polynomial, which only a Model takes.")
    names = tuple(name for part in parts for name in part.names)
    if not names:
        return None
    lengths, columns, weights, lb, ub = (np.concatenate([p[k] for p in parts]) for k in range(5))
    arrays = weights.astype(float), columns.astype(np.int64), np.append(0, lengths.cumsum())
    table = Table(sp.csr_array(arrays, (len(names), n)), lb.astype(float), ub.astype(float), names)
    if any(soft := [getattr(each, "_weight", None) or 0 for each in every]):
        counts = [len(part.names) for part in parts]
        table = table._replace(
            weights=terms.as_weights(soft, "The weight of a constraint").repeat(counts),
            is_squared=np.repeat([getattr(each, "_is_squared", False) for each in every], counts),
        )
    return checked(table)


def is_scipys(constraint: Any) -> bool:
    """Return whether a constraint is SciPy's, which names variables by position."""
    return terms.is_instance(constraint, "scipy.optimize", "LinearConstraint")


def _rows(constraint: Any, place: str, places: dict[Hashable, int], n: int) -> _Rows:
    if is_scipys(constraint):
        return _by_position(constraint, place, n)
    if not isinstance(constraint, Constraint):
        raise TypeError(f"{place} must be a {_KINDS}; got {reprlib.repr(constraint)}.")
    name, named = constraint._name or place, constraint._labels
    try:
        columns = np.arange(n) if named is None else [places[label] for label in named]
    except KeyError as error:
        raise ValueError(
            f"The constraint {name} names {error.args[0]!r}, which is no variable of the problem. "
            f"Its labels are {reprlib.repr(list(places))}. A term of weight 0 adds one."
        ) from None
    return _row(constraint, name, columns)


def _row(constraint: Constraint, name: str, columns: Any) -> _Rows:
    if isinstance(constraint, WeightedSum):
        weights, (lb, ub) = _exact(constraint._weights, name), constraint._bounds
    else:
        assert isinstance(constraint, Cardinality)
        weights, lb, ub = np.ones(len(columns)), constraint._k, constraint._k
        if lb > len(columns) and not constraint._weight:
            raise ValueError(
                f"The constraint {name} asks for {lb} of only {len(columns)} variables."
            )
    lb, ub = -math.inf if lb is None else lb, math.inf if ub is None else ub
    return _Rows([len(columns)], columns, weights, [lb], [ub], [name])


def _by_position(constraint: Any, place: str, n: int) -> _Rows:
    matrix = sp.csr_array(constraint.A.reshape(-1, constraint.A.shape[-1]))
    n_rows, n_columns = matrix.shape
    if n_columns != n:
        raise ValueError(
            f"{place} needs a column for each of the {n} variables; got shape {matrix.shape}."
        )
    weights = _exact(terms.as_weights(matrix.data, place), place)
    lb, ub = (np.broadcast_to(bound, n_rows) for bound in (constraint.lb, constraint.ub))
    names = [place] if n_rows == 1 else [f"{place}, row {row}" for row in range(n_rows)]
    return _Rows(np.diff(matrix.indptr), matrix.indices, weights, lb, ub, names)


def _exact(weights: NDArray[np.number], name: str) -> NDArray[np.number]:
    if weights.dtype.kind == "i" and np.abs(weights, dtype=float).sum() >= EXACT:
        raise ValueError(
            f"The magnitudes of the whole numbers in the constraint {name} must add up to less "
            "than 2**53; use floats for more."
        )
    return weights


def checked(table: Table) -> Table:
    """Return the table with each entry once, or raise ValueError if a row makes no sense."""
    matrix, lb, ub, names, *_ = table
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    with np.errstate(over="ignore"):
        totals = abs(matrix).sum(axis=1)
    faults = {
        "has a bound that is NaN": np.isnan(lb) | np.isnan(ub),
        "has bounds that cross: lb={lb:g} is above ub={ub:g}": lb > ub,
        "has a bound that no sum reaches: lb={lb:g}, ub={ub:g}": (lb == np.inf) | (ub == -np.inf),
        "needs coefficients whose magnitudes add up to less than 1e300": totals >= _LARGEST_TOTAL,
    }
    for fault, is_wrong in faults.items():
        for row in np.flatnonzero(is_wrong):
            raise ValueError(f"The constraint {names[row]} {fault.format(lb=lb[row], ub=ub[row])}.")
    return table
