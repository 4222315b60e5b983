"""The base class of MaxCut, QUBO and Ising, whose terms have one or two variables."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.core import checks
from hysysopt.device.cpu import Device
from hysysopt.forms.cached_fields import with_fields
from hysysopt.forms.couplings import Couplings, moves_of
from hysysopt.forms.exact import BinaryProgram, Items
from hysysopt.forms.form import Form
from hysysopt.forms.moves import Moves
from hysysopt.forms.programs.program import IntegerProgram
from hysysopt.forms.rows import Rows
from hysysopt.problems.bits import MAX_VARIABLES
from hysysopt.problems.constraints.base import ConstrainableProblem
from hysysopt.problems.constraints.rounding import in_small_integers
from hysysopt.problems.constraints.soft import in_cost_units
from hysysopt.problems.terms import Terms

MAX_TERMS = 10**9
# Costs are up to twice the sum of the magnitudes, and must fit their type.
_LARGEST_TOTAL = {"i": (2.0**62, "2**62; use floats for more"), "f": (1e300, "1e300")}


class QuadraticProblem(ConstrainableProblem):
    """A problem with linear terms, terms in pairs of variables, and an offset."""

    def __init__(self, terms: Terms, offset: float, constraints: Any, **description: Any) -> None:
        """Check and keep the terms. Those on the diagonal are linear; the others add up by pair."""
        checks.NUMBER.check("offset", offset)
        self._offset = checks.plain_number(offset)
        _check_size(terms, self._offset, type(self).__name__)
        n, is_linear = len(terms.labels), terms.rows == terms.columns
        linear, (_, rows, columns, weights) = terms.where(is_linear), terms.where(~is_linear)
        self._linear = np.zeros(n, weights.dtype)
        np.add.at(self._linear, linear.rows, linear.weights)
        ends = np.minimum(rows, columns), np.maximum(rows, columns)
        pairs = self._pairs = sp.csr_array((weights, ends), shape=(n, n))
        pairs.eliminate_zeros()
        # SciPy adds up a symmetric matrix's two halves in place, and would keep the memory of both.
        if pairs.nnz < len(weights):
            pairs.data, pairs.indices = pairs.data.copy(), pairs.indices.copy()
        self._keep_constraints(constraints, terms.labels)
        super().__init__(terms.labels, **description)

    @property
    @abstractmethod
    def cost_scale(self) -> int:
        """How much the cost that kernels minimise changes when the value increases by 1."""

    @abstractmethod
    def _couple(self) -> Couplings: ...

    @abstractmethod
    def _objective_values(self, stack: NDArray[np.number]) -> NDArray[np.number]: ...

    @cached_property
    def couplings(self) -> Couplings:
        """The objective as a weighted graph, which the specialised kernels read."""
        return self._couple()

    @property
    def _has_couplings_form(self) -> bool:
        return not self._has_program_form

    def _compile(self, device: Device) -> Form:
        return Form(self.moves, self.couplings if self._has_couplings_form else None)

    def _objective_moves(self) -> Moves:
        graph, scale, at_no_cost = self.couplings, self.cost_scale, self._value_at_zero

        def value_of(cost: Any) -> Any:
            is_whole = np.asarray(cost).dtype.kind == "i"
            return at_no_cost + (cost // scale if is_whole else cost / scale)

        moves = moves_of(graph, value_of, abs(scale))
        return with_fields(moves, graph) if self._has_program_form else moves

    @property
    def _has_program_form(self) -> bool:
        return bool(self._constraints or self._soft)

    def _program(self) -> IntegerProgram:
        (linear, pairs), n = self._terms_over_bits(), self.n_variables
        signed = np.append(linear, pairs.data) * (sign := 1 if self.sense == "min" else -1)
        costs, soft, unit, error = in_cost_units(signed, np.ones(len(signed)), self._soft)
        hard = Rows.none(n)
        if self._constraints:
            hard = in_small_integers(self._constraints) or self._integer_constraints
        program = IntegerProgram.over_bits(
            costs[:n],
            hard,
            sp.csr_array((costs[n:], pairs.indices, pairs.indptr), (n, n)),
            unit=sign * unit,
            offset=self._value_at_zero,
            cost_error=error,
        )
        return program.with_more_rows(*soft[:3], weight=1) if self._soft else program

    def _terms_over_bits(self) -> tuple[NDArray[Any], sp.csr_array]:
        """Return the linear terms and those above the diagonal of the value as a QUBO."""
        edges = self.couplings.matrix()[:-1]
        if 2 * np.abs(edges.data, dtype=float).sum() >= _LARGEST_TOTAL["i"][0]:
            edges = edges.astype(float)
        # The ends of an edge differ where x[i] + x[j] - 2 * x[i] * x[j] is 1.
        sign = self.cost_scale
        return sign * edges.sum(axis=1), -2 * sign * sp.triu(edges[:, :-1], format="csr")

    @cached_property
    def _bound(self) -> float:
        """The value if every edge of the couplings were satisfied, up to rounding.

        An edge is satisfied if its ends differ where its weight is negative, and agree otherwise.
        """
        graph, scale = self.couplings, self.cost_scale
        total = sum(np.minimum(run, 0).sum().item() for run in graph.runs_of_weights())
        if graph.weights.dtype.kind == "f":
            return self._value_at_zero + total / 2 / scale
        # Each edge is listed twice, so the sum of a run may wrap around in int64. The true total is
        # above -2**64 and at most 0, so the remainder restores it.
        total %= -(2**64)
        return self._value_at_zero + total // 2 // scale

    @cached_property
    def _value_at_zero(self) -> Any:
        """The objective alone, without any penalties, where all bits are 0."""
        return self._objective_values(np.zeros((1, self.n_variables), np.int64)).item()

    def _evaluate(self, stack: NDArray[np.number]) -> NDArray[np.number]:
        return self._with_penalties(self._objective_values(stack), stack)

    def proves_optimal(self, x: NDArray[np.number], value: float) -> bool:
        if abs(value - self._bound) > 1e-9 * (abs(self._bound) + abs(self._value_at_zero)):
            return False
        graph, with_ghost = self.couplings, np.append(x, 0).astype(bool)
        differ = with_ghost[graph.owners()] != with_ghost[graph.neighbours]
        return np.array_equal(differ, graph.weights < 0) and not self._broken_soft(x)

    def _exact_form(self) -> BinaryProgram | Items | None:
        return None if self._soft else super()._exact_form()

    def _binary_program(self) -> BinaryProgram:
        return self._under_constraints(self.couplings.conjunctions(self.n_variables))

    def _terms(self) -> Terms:
        """Return the terms that are not 0: the linear ones, then each pair once, in order."""
        own, pairs = np.flatnonzero(self._linear), self._pairs.tocoo()
        rows, columns = np.append(own, pairs.row), np.append(own, pairs.col)
        return Terms(self._labels, rows, columns, np.append(self._linear[own], pairs.data))

    def _small_terms(self, shares: Sequence[float]) -> NDArray[np.float64]:
        """Return these quantiles of the magnitudes of the linear terms or the products, if less."""
        sizes = abs(self._linear[self._linear != 0]), abs(self._pairs.data)
        quantiles = [np.quantile(each, shares) for each in sizes if each.size]
        return np.min([*quantiles, np.full(len(shares), np.inf)], axis=0)

    def _paired(self, left: NDArray[np.number], right: NDArray[np.number]) -> NDArray[np.number]:
        """Return ``sum(pairs[i, j] * left[i] * right[j])`` for each row of two stacks."""
        return np.multiply(left, (self._pairs @ right.T).T, order="C").sum(axis=1)

    def _polynomial(self, stack: NDArray[np.number]) -> NDArray[np.number]:
        return self._paired(stack, stack) + (stack * self._linear).sum(axis=1) + self._offset

    def _objective_content(self) -> tuple[Any, ...]:
        pairs = self._pairs
        return pairs.indptr, pairs.indices, pairs.data, self._linear, self._offset


def _check_size(terms: Terms, offset: float, kind: str) -> None:
    if not 1 <= len(terms.labels) <= MAX_VARIABLES:
        raise ValueError(
            f"{kind} needs from 1 to {MAX_VARIABLES:,} variables; got {len(terms.labels):,}."
        )
    if len(terms.weights) > MAX_TERMS:
        raise ValueError(f"{kind} takes at most {MAX_TERMS:,} terms; got {len(terms.weights):,}.")
    largest, in_words = _LARGEST_TOTAL[terms.weights.dtype.kind]
    with np.errstate(over="ignore"):
        total = float(np.abs(terms.weights, dtype=float).sum())
    # A real offset makes the value real, so it cannot overflow an integer.
    if total >= largest or (isinstance(offset, int) and abs(offset) >= largest - total):
        raise ValueError(
            f"The magnitudes of a {kind}'s weights and offset must add up to less than {in_words}."
        )
