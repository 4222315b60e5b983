"""A `Model` as a QUBO with penalties, for machines that take nothing else.

The first bits are those of the variables' `Encoding`. Then comes a bit for each product that a
QUBO cannot hold, with Rosenberg's penalty (1975). Then come the bits of each constraint's slack
and, if it is soft, of its excess on either side. Every penalty is 0 or at least 1, and is weighted
by more than the objective can ever gain.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.forms.programs.encoding import Encoding
from hysysopt.forms.programs.program import Integers
from hysysopt.forms.rows import extremes, reduced_by_row, row_of_entries
from hysysopt.problems.amounts import MOST_DECIMALS
from hysysopt.problems.constraints.rounding import ROUNDING, whole_tolerances
from hysysopt.problems.constraints.table import EXACT, Table
from hysysopt.problems.models.model import Model
from hysysopt.problems.models.stand_ins import in_bits
from hysysopt.problems.models.statement import Statement
from hysysopt.problems.qubo import QUBO
from hysysopt.problems.terms import Terms

_MOST_TERMS = 10**8
# The sums of a QUBO of reals must round by less than this share of a typical term of the objective.
_LARGEST_ROUNDING = 1e-3


class PenaltyQUBO:
    """Builds the QUBO, which is ``problem``, and maps solutions to it and back.

    In the matrices here, column 0 is the constant 1 and column ``1 + i`` is bit i.
    """

    def __init__(self, model: Model) -> None:
        self._model, statement = model, model._statement
        table, scales = _in_whole_numbers(statement.table or _no_rows(statement))
        statement = in_bits(statement._replace(table=table), model._domains)
        assert statement.table
        self._n_bits = len(statement.labels)
        self._products: dict[tuple[int, ...], tuple[int, int, int]] = {}
        left, right = self._as_pairs(statement)
        self._n_columns = 1 + self._n_bits + len(self._products)
        rows = statement.table.matrix
        arrays = rows.data, left[rows.indices], rows.indptr
        self._keep_rows(statement.table, sp.csr_array(arrays, (len(scales), self._n_columns)))
        self.problem = self._qubo(statement.objective, left, right, scales)

    def to_model(self, stack: NDArray[Any]) -> Integers:
        """Return the model's solutions for a stack of the QUBO's."""
        return self._model._stand_in.decode(stack[:, : self._n_bits])

    def from_model(self, stack: NDArray[Any]) -> Integers:
        """Return the QUBO's solutions of least penalty for a stack of the model's."""
        columns = np.ones((len(stack), self._n_columns), np.int64)
        columns[:, 1 : 1 + self._n_bits] = self._model._stand_in.encode(stack)
        for own, left, right in self._products.values():
            columns[:, own] = columns[:, left] * columns[:, right]
        levels = (self._levels @ columns.T).T
        wanted = np.hstack([levels, levels - self._widths, -levels])
        bits = self._extras.bits(np.clip(wanted, 0, self._ranges))
        return np.hstack([columns[:, 1:], bits[:, self._extras.steps > 0]])

    def _column_of(self, factors: tuple[int, ...]) -> int:
        """Return the column of the bit that stands for a product, and add it if it is new."""
        if len(factors) == 1:
            return 1 + factors[0]
        if factors not in self._products:
            halves = self._halves(factors)
            self._products[factors] = 1 + self._n_bits + len(self._products), *halves
        return self._products[factors][0]

    def _halves(self, factors: tuple[int, ...]) -> tuple[int, int]:
        middle = len(factors) // 2
        return self._column_of(factors[:middle]), self._column_of(factors[middle:])

    def _as_pairs(self, statement: Statement) -> tuple[Integers, Integers]:
        """Return two columns for each monomial, whose product it is. In a row the second is 0."""
        (degrees, factors), n = statement.monomials, self._n_bits
        assert statement.table
        is_in_row = np.isin(np.arange(len(degrees)), statement.table.matrix.indices)
        pairs, starts = np.zeros((len(degrees), 2), np.int64), degrees.cumsum() - degrees
        pairs[: 1 + n, 0] = np.arange(1 + n)
        pairs[degrees == 2] = 1 + factors[starts[degrees == 2, None] + np.arange(2)]
        for k in np.flatnonzero(degrees + is_in_row > 2):
            own = tuple(factors[starts[k] : starts[k] + degrees[k]].tolist())
            pairs[k] = (self._column_of(own), 0) if is_in_row[k] else self._halves(own)
        return pairs[:, 0], pairs[:, 1]

    def _keep_rows(self, table: Table, rows: sp.csr_array) -> None:
        """Keep the *level* of each row, which holds from 0 to its width, and its extra integers."""
        constants, is_soft = rows[:, [0]].toarray().ravel(), _weights_of(table) > 0
        least, most = (constants + each for each in extremes(rows[:, 1:]))
        for row in np.flatnonzero(np.maximum(-least, most) >= EXACT / 2):
            raise ValueError(f"the numbers of the constraint {table.names[row]} are too large.")
        for row in np.flatnonzero(np.maximum(table.lb, least) > np.minimum(table.ub, most)):
            if not is_soft[row]:
                raise ValueError(f"the constraint {table.names[row]} can never hold.")
        lb, ub = (np.clip(each, table.lb, table.ub) for each in (least, most))
        can_fail = (lb > least) | (ub < most)
        levels = rows - sp.csr_array(lb[:, None]) @ sp.eye_array(1, self._n_columns)
        self._levels = sp.csr_array(sp.diags_array(1.0 * can_fail) @ levels).astype(np.int64)
        self._table, self._widths = table, ((ub - lb) * can_fail).astype(np.int64)
        # The penalty of an inequality allows a rest of 0 or 1, so its slack is 1 short.
        ranges = [self._widths - 1, (most - ub) * is_soft, (lb - least) * is_soft]
        self._ranges = np.maximum(np.concatenate(ranges), 0).astype(np.int64)
        self._extras = Encoding.between(0 * self._ranges, self._ranges)

    def _extra_forms(self) -> tuple[sp.csr_array, sp.csr_array, sp.csr_array]:
        """Return the slack of each row, and its excess above and below, over all columns."""
        _, variables, steps = self._extras
        variables, steps, n_rows = variables[steps > 0], steps[steps > 0], len(self._widths)
        places = variables, self._n_columns + np.arange(len(steps))
        forms = sp.csr_array((steps, places), (3 * n_rows, self._n_columns + len(steps)))
        return forms[:n_rows], forms[n_rows : 2 * n_rows], forms[2 * n_rows :]

    def _qubo(self, objective: Any, left: Integers, right: Integers, scales: Any) -> QUBO:
        (slack, over, under), sign = self._extra_forms(), 1 if self._model.sense == "min" else -1
        n, is_squared = slack.shape[1], np.broadcast_to(self._table.is_squared, len(scales))
        columns = sp.eye_array(n, dtype=np.int64, format="csr")
        ones = columns[np.zeros(len(scales), np.intp)]
        weights = _weights_of(self._table)
        if weights.any() and (scales[weights > 0] != 1).any():
            weights = weights / scales ** (1 + is_squared)
        costs = [(columns[left], sign * objective, columns[right])]
        for excess in over, under:
            costs += [(excess, weights * is_squared, excess), (excess, weights * ~is_squared, ones)]
        rests = self._levels @ columns[: self._n_columns] - slack - over + under
        own, a, b = np.array([*self._products.values()], np.int64).reshape(-1, 3).T
        penalties = [
            (rests, 1, rests - sp.diags_array(np.minimum(self._widths, 1), dtype=np.int64) @ ones),
            (columns[a], 1, columns[b]),
            (columns[own], 1, 3 * columns[own] - 2 * columns[a] - 2 * columns[b]),
        ]
        if (n_terms := (np.diff(rests.indptr) ** 2.0).sum()) > _MOST_TERMS:
            raise ValueError(f"its penalties have {n_terms:.3g} terms; the limit is 1e8.")
        weight = int(_magnitude(costs) - abs(objective[0]) + 1e-12 * _magnitude(costs)) + 1
        cost = _summed(costs)
        _check_precision(cost, _magnitude(costs) + weight * _magnitude(penalties), objective[1:])
        factor = cost.dtype.type(weight)
        Q = (sign * (cost + factor * _summed(penalties))).tocoo()
        rows, others = np.where(Q.row, Q.row, Q.col), np.where(Q.col, Q.col, Q.row)
        terms = Terms(self._labels(), rows - 1, others - 1, Q.data).where(rows > 0)
        offset, model = Q.data[rows == 0].sum().item(), self._model
        return QUBO(
            terms, offset=offset, sense=model.sense, name=model.name, best_known=model.best_known
        )

    def _labels(self) -> tuple[Hashable, ...]:
        """A variable of two values keeps its label. Any other bit gets a tuple that is new."""
        model, (_, variables, steps) = self._model, self._model._domains.encoding()
        names, (_, extras, extra_steps) = self._table.names, self._extras
        steps, is_own = steps * model._domains.strides[variables], model._domains.sizes <= 2
        labels: list[Hashable] = [
            model._labels[j] if is_own[j] else (model._labels[j], step)
            for j, step in zip(variables.tolist(), steps.tolist(), strict=True)
        ]
        labels += [("product", k) for k in range(len(self._products))]
        for extra, step in zip(extras.tolist(), extra_steps.tolist(), strict=True):
            part, row = divmod(extra, len(names))
            labels += [(names[row], ("slack", "above", "below")[part], step)] * (step > 0)
        taken = {model._labels[j] for j in np.flatnonzero(is_own).tolist()}
        for k in np.flatnonzero(~np.pad(is_own, (0, len(labels) - len(is_own)))):
            while labels[k] in taken:
                labels[k] = (*labels[k], "again")  # type: ignore[misc]
            taken.add(labels[k])
        return tuple(labels)


_Products = list[tuple[sp.csr_array, Any, sp.csr_array]]
"""The sum of ``weights[k] * left[k] * right[k]`` over entries (left, weights, right)."""


def _summed(products: _Products) -> sp.csr_array:
    scaled = ((left, right.multiply(np.reshape(w, (-1, 1)))) for left, w, right in products)
    return sum(left.T @ right for left, right in scaled)


def _magnitude(products: _Products) -> float:
    def sizes(forms: sp.csr_array) -> NDArray[np.float64]:
        return abs(forms).sum(axis=1, dtype=float)

    return sum(np.sum(sizes(left) * np.abs(w) * sizes(right)) for left, w, right in products)


def _check_precision(cost: sp.csr_array, total: float, objective: NDArray[Any]) -> None:
    if cost.dtype.kind == "i" and total >= 2.0**61:
        raise ValueError("penalties that are large enough would overflow 64-bit integers.")
    typical = np.median(abs(objective[objective != 0])) if objective.any() else 1
    if cost.dtype.kind == "f" and total / EXACT > _LARGEST_ROUNDING * typical:
        raise ValueError("penalties that are large enough would round the objective away.")


def _weights_of(table: Table) -> NDArray[Any]:
    return np.zeros(len(table.lb), np.int64) if table.weights is None else table.weights


def _no_rows(statement: Statement) -> Table:
    return Table(sp.csr_array((0, len(statement.objective))), np.empty(0), np.empty(0), ())


def _in_whole_numbers(table: Table) -> tuple[Table, NDArray[np.float64]]:
    """Return the rows with whole coefficients and bounds, and the factor of each."""
    matrix, is_soft = table.matrix.copy(), _weights_of(table) > 0
    scales = np.zeros(len(is_soft))
    with np.errstate(over="ignore"):
        for decimals in range(MOST_DECIMALS, -1, -1):
            are_short = np.isclose(matrix.data.round(decimals), matrix.data, 1e-15, 0)
            fits = reduced_by_row(np.logical_and, matrix, are_short, True)
            for bound in table.lb, table.ub:
                fits &= ~is_soft | np.isclose(bound.round(decimals), bound, ROUNDING, ROUNDING)
            scales[fits] = 10**decimals
    for row in np.flatnonzero(scales == 0):
        raise ValueError(
            f"the constraint {table.names[row]} has a number with more than {MOST_DECIMALS} "
            "decimals, which no slack bits can match. Round it."
        )
    whole = np.rint(matrix.data * scales[row_of_entries(matrix)])
    if (is_large := abs(whole) >= EXACT).any():
        name = table.names[row_of_entries(matrix)[is_large][0]]
        raise ValueError(f"the numbers of the constraint {name} are too large.")
    divisors = np.where(is_soft, 1, abs(reduced_by_row(np.gcd, matrix, whole.astype(np.int64), 1)))
    matrix.data, scales = whole / divisors[row_of_entries(matrix)], scales / divisors
    lb, ub = (np.where(is_soft, np.rint(scales * b), scales * b) for b in (table.lb, table.ub))
    lb, ub = np.ceil(lb - whole_tolerances(lb)), np.floor(ub + whole_tolerances(ub))
    for row in np.flatnonzero(lb > ub):
        raise ValueError(f"the constraint {table.names[row]} can never hold.")
    return table._replace(matrix=matrix, lb=lb, ub=ub), scales
