"""An integer program as sparse matrices, which presolve, HiGHS and the host read."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.forms.rows import Rows, extremes, reduced_by_row, row_of_entries

Integers = NDArray[np.int64]

VIOLATION_UNIT = 512
"""A violated row counts this much, plus as much again for each of its largest coefficient by which
it is exceeded. So rows of different scale have the same influence, and violation is an integer."""
# A row over wide integers is measured in larger steps, so that no sum of violations can overflow.
_LONGEST_EXCESS_BITS = 30


@dataclass(frozen=True, eq=False)
class IntegerProgram:
    """Minimise the cost of integers x within their bounds, such that the hard rows hold.

    The *columns* are the variables, followed by products of them. A row's *activity* is
    ``matrix[row] @ columns``, and its *excess* is how far that lies outside its bounds. The cost is

    ``constant + linear @ x + x @ pairs @ x + weights @ excess``.

    A row of weight 0 is *hard*, and any other is *soft*. A term of the cost that is neither linear
    nor a pair goes into a soft row; see `with_cost_terms`. All numbers are int64. A variable's
    bounds must fit int32 and be less than 2**30 apart, and the magnitudes in the cost and in each
    row must stay below 2**62.
    """

    lower: Integers
    upper: Integers
    linear: Integers
    pairs: sp.csr_array
    """(n_variables, n_variables), with entries only above the diagonal."""
    products: sp.csr_array
    """(n_products, n_variables): the exponent of each variable in each product."""
    matrix: sp.csr_array
    """(n_rows, n_variables + n_products), without stored zeros."""
    lb: Integers
    ub: Integers
    weights: Integers
    """(n_rows,), like ``lb`` and ``ub``."""
    constant: int = 0
    unit: float = 1
    offset: float = 0
    """The value of the user's objective is ``offset + unit * cost``."""
    cost_error: float = 0
    """The most by which a cost differs from that of the user's numbers, which were rounded."""
    starts: Integers | int = 0
    strides: Integers | int = 1
    """In a product, variable j stands for ``starts[j] + strides[j] * x[j]``. So a spin can be a
    bit, and a product of spins still be one column. Strides are positive."""

    @classmethod
    def over_bits(
        cls, linear: Integers, rows: Rows, pairs: sp.csr_array | None = None, **others: Any
    ) -> Self:
        """Return a program over bits, without products. Its rows are hard unless given weights."""
        n, none = len(linear), sp.csr_array((len(linear),) * 2, dtype=np.int64)
        pairs = none if pairs is None else pairs
        bounds = np.zeros(n, np.int64), np.ones(n, np.int64)
        others = {"weights": np.zeros_like(rows.lb)} | others
        return cls(*bounds, linear, pairs, none[:0], rows.matrix, rows.lb, rows.ub, **others)

    @property
    def n_variables(self) -> int:
        return len(self.linear)

    @property
    def has_linear_rows(self) -> bool:
        return not self.products.shape[0]

    @property
    def has_linear_cost(self) -> bool:
        return not (self.pairs.nnz or self.weights.any())

    @property
    def is_bit(self) -> NDArray[np.bool_]:
        return (self.lower == 0) & (self.upper == 1)

    def value_of(self, cost: Any) -> Any:
        """Return a cost in the units and the sense of the user's objective."""
        return self.offset + self.unit * cost

    def activities(self, stack: NDArray[Any]) -> Integers:
        """Return the activities (k, n_rows) of the solutions in ``stack`` (k, n_variables)."""
        columns = stack.astype(np.int64, copy=False)
        if not self.has_linear_rows:
            factors = self.starts + self.strides * columns
            powers = factors[:, self.products.indices] ** self.products.data
            products = np.multiply.reduceat(powers, self.products.indptr[:-1], axis=1)
            columns = np.hstack([columns, products])
        return (self.matrix @ columns.T).T

    def ranks(self, stack: NDArray[Any]) -> tuple[Integers, Integers]:
        """Return the violation and the cost of each solution in ``stack`` (k, n_variables)."""
        x, activities = stack.astype(np.int64, copy=False), self.activities(stack)
        excess = np.maximum(np.maximum(self.lb - activities, activities - self.ub), 0)
        hard = excess * (self.weights == 0)
        violations = VIOLATION_UNIT * (hard > 0) + np.ceil(hard * self.slopes).astype(np.int64)
        costs = x @ self.linear + (x * (self.pairs @ x.T).T).sum(axis=1) + excess @ self.weights
        return violations.sum(axis=1), costs + self.constant

    @cached_property
    def slopes(self) -> NDArray[np.float64]:
        """(n_rows,): the violation for each unit of excess."""
        scales = reduced_by_row(np.maximum, self.matrix, abs(self.matrix.data), 1)
        if not (self.has_linear_rows and self.is_bit.all()):
            least, most = self.activity_bounds
            scales = np.maximum(scales, (most - least) >> _LONGEST_EXCESS_BITS)
        return VIOLATION_UNIT / scales

    @cached_property
    def column_bounds(self) -> tuple[Integers, Integers]:
        """Bounds on each column. Those of a product that may be negative are not the tightest."""
        if self.has_linear_rows:
            return self.lower, self.upper

        def product_of(factors: Integers) -> Integers:
            powers = factors[self.products.indices] ** self.products.data
            return np.multiply.reduceat(powers, self.products.indptr[:-1])

        low, high = (self.starts + self.strides * each for each in (self.lower, self.upper))
        most = product_of(np.maximum(-low, high))
        least = np.where(self.products @ (low < 0) > 0, -most, product_of(np.maximum(low, 0)))
        return np.append(self.lower, least), np.append(self.upper, most)

    @cached_property
    def activity_bounds(self) -> tuple[Integers, Integers]:
        """The least and the most that each row's activity can be."""
        return extremes(self.matrix, self.column_bounds)

    def least_cost(self) -> int:
        """Return the cost if every term were at its best, whatever the rows."""
        ends, pairs = (self.lower, self.upper), self.pairs.tocoo()
        linear = np.minimum(*(self.linear * each for each in ends)).sum()
        corners = (pairs.data * one[pairs.row] * other[pairs.col] for one in ends for other in ends)
        return self.constant + int(linear + reduce(np.minimum, corners).sum())

    @cached_property
    def is_over_bits(self) -> NDArray[np.bool_]:
        """(n_rows,): whether a row has only bits, and no products."""
        is_bit = np.pad(self.is_bit, (0, self.products.shape[0]))
        return reduced_by_row(np.logical_and, self.matrix, is_bit[self.matrix.indices], True)

    def with_rows(self, rows: NDArray[np.integer | np.bool_]) -> Self:
        """Return the program with only the rows that a mask or an array of indices selects."""
        selected = {name: getattr(self, name)[rows] for name in ("matrix", "lb", "ub", "weights")}
        return replace(self, **selected)

    def with_more_rows(
        self, matrix: sp.csr_array, lb: Integers, ub: Integers, weight: int = 0
    ) -> Self:
        """Return the program with these rows after its own."""
        return replace(
            self,
            matrix=sp.vstack([self.matrix, matrix], format="csr"),
            lb=np.append(self.lb, lb),
            ub=np.append(self.ub, ub),
            weights=np.append(self.weights, np.full_like(lb, weight)),
        )

    def with_cost_terms(self, coefficients: Integers) -> Self:
        """Return the program with ``coefficients @ columns`` added to its cost.

        The terms become a soft row whose bounds are both its least activity. Its excess then is its
        activity less a constant, so the kernels need no separate code for such terms.
        """
        least = np.minimum(*(coefficients * each for each in self.column_bounds)).sum(keepdims=True)
        longer = self.with_more_rows(sp.csr_array(coefficients[None]), least, least, weight=1)
        return replace(longer, constant=self.constant + least.item())

    def restricted(self, is_free: NDArray[np.bool_], x: NDArray[Any]) -> Self:
        """Return the program over the free variables, with all others at their values in ``x``.

        The variables of products must be free.
        """
        fixed, kept = np.where(is_free, 0, x).astype(np.int64), np.flatnonzero(is_free)
        n_products, pulls = self.products.shape[0], self.pairs @ fixed
        columns = np.append(kept, self.n_variables + np.arange(n_products))
        activities = self.matrix @ np.pad(fixed, (0, n_products))
        return replace(
            self,
            lower=self.lower[kept],
            upper=self.upper[kept],
            linear=(self.linear + pulls + fixed @ self.pairs)[kept],
            pairs=self.pairs[kept][:, kept],
            products=self.products[:, kept],
            matrix=self.matrix[:, columns],
            lb=self.lb - activities,
            ub=self.ub - activities,
            constant=self.constant + int(fixed @ (self.linear + pulls)),
            starts=np.broadcast_to(self.starts, self.n_variables)[kept],
            strides=np.broadcast_to(self.strides, self.n_variables)[kept],
        )

    def counts(self) -> Integers:
        """Return for each row the number of its bits that it requires to be 1, or else -1.

        A hard row requires a count if its coefficients are equal and its bounds allow only one.
        """
        matrix, lengths = self.matrix, np.diff(self.matrix.indptr)
        steps = reduced_by_row(np.maximum, matrix, matrix.data, 1)
        are_equal = matrix.data == steps[row_of_entries(matrix)]
        low, high = np.where(steps > 0, [self.lb, self.ub], [-self.ub, -self.lb])
        fewest, most = np.maximum(-(-low // abs(steps)), 0), np.minimum(high // abs(steps), lengths)
        is_count = reduced_by_row(np.logical_and, matrix, are_equal, False) & (fewest == most)
        return np.where(is_count & self.is_over_bits & (self.weights == 0), most, -1)
