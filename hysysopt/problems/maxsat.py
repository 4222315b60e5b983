"""Weighted MaxSAT with hard clauses."""

import reprlib
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy import uint32
from numpy.typing import NDArray

from hysysopt.core import checks
from hysysopt.core.problem import Violation
from hysysopt.device.compiling import inline
from hysysopt.forms.exact import BinaryProgram, Conjunctions, bit_of
from hysysopt.forms.moves import (
    Csr,
    Interactions,
    MoveFunctions,
    Moves,
    State,
    bit,
    invert,
)
from hysysopt.forms.programs.program import IntegerProgram
from hysysopt.forms.rows import Rows
from hysysopt.problems.amounts import (
    check_total,
    fixed_point,
    keys_of,
    read_amounts,
    row_sums,
    whole_costs,
)
from hysysopt.problems.bits import MAX_VARIABLES, BitProblem
from hysysopt.problems.terms import as_weights


class MaxSAT(BitProblem):
    """Minimise the weight of the clauses left unsatisfied, while satisfying all the hard ones.

    As in DIMACS files, variables count from 1, and a clause is a list of literals: v for variable
    v, and -v for its negation. So ``x[v - 1]`` is variable v, and `decode` gives ``{v: bool}``.

    Parameters
    ----------
    clauses : iterable of clauses
    weights : sequence, dict or Series, optional
        One for each of ``clauses``, by label if both have labels. No weight may be negative. By
        default each is 1.
    hard : iterable of clauses, optional
        A solution is feasible only if it satisfies all of these.
    n_variables : int, optional
        By default, the largest variable in any clause.
    name : str, optional
    best_known : int or float, optional

    Examples
    --------
    >>> formula = MaxSAT([[1], [2]], weights=[3, 5], hard=[[-1, -2]])
    >>> formula.evaluate([0, 1]), formula.is_feasible([1, 1])
    (3, False)
    """

    _has_program_form = True

    def __init__(
        self,
        clauses: Iterable[Iterable[int]],
        weights: Any = None,
        *,
        hard: Iterable[Iterable[int]] = (),
        n_variables: int | None = None,
        name: str | None = None,
        best_known: float | None = None,
    ) -> None:
        (checks.whole(1, MAX_VARIABLES) | checks.NONE).check("n_variables", n_variables)
        largest = int(n_variables or MAX_VARIABLES)
        if keys_of(weights):
            weights = read_amounts(weights, "weights", keys_of(clauses))
        soft_lengths, soft = _literals_of(clauses, "clauses", largest)
        hard_lengths, strict = _literals_of(hard, "hard", largest)
        lengths, literals = np.append(soft_lengths, hard_lengths), np.append(soft, strict)
        n = int(n_variables or np.abs(literals).max(initial=0))
        if not n:
            raise ValueError(f"MaxSAT needs from 1 to {MAX_VARIABLES:,} variables; got 0.")
        self._weights = _checked_weights(weights, len(soft_lengths))
        # The matrix has a row for each clause, soft ones first. Column 2i is the literal that is
        # true if x[i] = 0, and column 2i + 1 the one that is true if x[i] = 1.
        places = np.arange(len(lengths)).repeat(lengths), 2 * abs(literals) - 2 + (literals > 0)
        self._clauses = sp.csr_array((np.ones(len(literals), bool), places), (len(lengths), 2 * n))
        super().__init__(range(1, n + 1), sense="min", name=name, best_known=best_known)

    @cached_property
    def moves(self) -> Moves:
        costs, unit = fixed_point(self._weights)
        padded = np.pad(costs, (0, self._clauses.shape[0] - len(costs)))
        negative, positive = self._clauses[:, 0::2], self._clauses[:, 1::2]
        # Drop the clauses that hold both literals of a variable. They are always satisfied, but
        # `_trial` would count one as broken when its only true literal is flipped.
        can_fail = negative.multiply(positive).sum(axis=1) == 0
        clauses, n_soft = self._clauses[can_fail], int(can_fail[: len(costs)].sum())
        return Moves(
            functions=_FUNCTIONS,
            data=_Data(Csr.of(clauses.T), padded[can_fail], n_soft),
            n_variables=self.n_variables,
            value_of=lambda cost: cost * unit,
            cost_scale=1 / unit,
            load_seconds=2e-9 * (clauses.nnz + sum(clauses.shape)),
            trial_seconds=10e-9 + 3e-9 * clauses.nnz / self.n_variables,
            n_sums=clauses.shape[0],
            sum_dtype=np.uint8 if np.diff(clauses.indptr).max(initial=0) < 256 else np.uint32,
            interactions=Interactions.of((negative + positive)[can_fail]),
        )

    def proves_optimal(self, x: NDArray[np.number], value: float) -> bool:
        """Return whether every unsatisfied soft clause is empty or has a weight of 0."""
        n_soft = len(self._weights)
        matters = (np.diff(self._clauses.indptr)[:n_soft] > 0) & (self._weights > 0)
        return not (self._unsatisfied(x[None])[0, :n_soft] & matters).any()

    @cached_property
    def _bound(self) -> float:
        is_empty = np.diff(self._clauses.indptr)[: len(self._weights)] == 0
        return self._weights[is_empty].sum().item()

    def _binary_program(self) -> BinaryProgram:
        """A soft clause costs its weight where the conjunction of its negated literals holds."""
        n, n_soft = self.n_variables, len(self._weights)
        negative, positive = (self._clauses[:, sign::2].astype(np.int64) for sign in (0, 1))
        ones, zeros = (each[:n_soft] @ bit_of(range(n)) for each in (negative, positive))
        cost = Conjunctions(ones | zeros, ones, self._weights).where(ones & zeros == 0)
        rows = self._rows().select(np.arange(n_soft, negative.shape[0]))
        return BinaryProgram(n, cost, rows if len(rows.lb) else None)

    def _program(self) -> IntegerProgram:
        rows, (costs, unit, error) = self._rows(), whole_costs(self._weights)
        weights = np.pad(costs, (0, len(rows.lb) - len(costs)))
        matters = np.pad(costs > 0, (0, len(rows.lb) - len(costs)), constant_values=True)
        linear = np.zeros(self.n_variables, np.int64)
        program = IntegerProgram.over_bits(
            linear, rows, weights=weights, unit=unit, cost_error=error
        )
        return program.with_rows(matters)

    def _rows(self) -> Rows:
        """Each clause needs at least one true literal, and a negated one counts 1 - x."""
        negative, positive = (self._clauses[:, sign::2].astype(np.int64) for sign in (0, 1))
        lb, ub = 1 - negative.sum(axis=1), positive.sum(axis=1) + 1
        return Rows(positive - negative, lb, ub, np.arange(len(lb)))

    def _soft_and_hard(self) -> tuple[list[list[int]], list[list[int]]]:
        """Return the clauses as lists of literals."""
        variables, is_positive = np.divmod(self._clauses.indices, 2)
        literals = ((variables + 1) * (2 * is_positive - 1)).tolist()
        clauses = [literals[start:end] for start, end in pairwise(self._clauses.indptr.tolist())]
        return clauses[: len(self._weights)], clauses[len(self._weights) :]

    def _unsatisfied(self, stack: NDArray[np.number]) -> NDArray[np.bool_]:
        holds = np.stack([stack == 0, stack == 1], axis=-1).reshape(len(stack), -1)
        return ~(self._clauses @ holds.T).T

    def _evaluate(self, stack: NDArray[np.number]) -> NDArray[np.number]:
        return row_sums(self._unsatisfied(stack)[:, : len(self._weights)], self._weights)

    def _violations(self, stack: NDArray[np.number]) -> NDArray[np.number]:
        return self._unsatisfied(stack)[:, len(self._weights) :].sum(axis=1)

    def _broken(self, x: NDArray[np.number]) -> list[Violation]:
        clauses = np.flatnonzero(self._unsatisfied(x[None])[0, len(self._weights) :])
        return [Violation(f"hard[{k}]", 0, 1, np.inf) for k in clauses]

    def _decode(self, x: NDArray[np.number]) -> dict[Hashable, bool]:
        return dict(zip(self.labels, (x == 1).tolist(), strict=True))

    def _content(self) -> tuple[Any, ...]:
        return self._clauses.indptr, self._clauses.indices, self._weights


def _literals_of(
    clauses: Any, name: str, largest: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the length of each clause, and the literals of all clauses in one flat array."""
    expected = f"{name} must be lists of literals, such as [[1, -2], [2, 3]]"
    listed = clauses.values() if isinstance(clauses, Mapping) else clauses
    try:
        lists = [list(clause) for clause in listed]
    except TypeError:
        raise TypeError(f"{expected}; got {reprlib.repr(clauses)}.") from None
    literals = as_weights(list(chain.from_iterable(lists)), name)
    if literals.ndim != 1:
        raise ValueError(f"{expected}; got lists within a clause.")
    wrong = literals[
        (literals == 0) | (literals > largest) | (literals < -largest) | (literals % 1 > 0)
    ]
    if wrong.size:
        raise ValueError(
            f"A literal in {name} must be v or -v, for a variable v from 1 to {largest:,}; "
            f"got {wrong[0]}."
        )
    return np.array([len(each) for each in lists], np.int64), literals.astype(np.int64)


def _checked_weights(weights: Any, n_clauses: int) -> NDArray[np.number]:
    try:
        checked = as_weights([1] * n_clauses if weights is None else weights, "weights").copy()
    except (TypeError, ValueError) as error:
        raise type(error)(f"{error} Clauses that must hold go in hard=.") from None
    if checked.shape != (n_clauses,):
        raise ValueError(
            f"weights must have a number for each of the {n_clauses} clauses; "
            f"got shape {checked.shape}."
        )
    if checked.min(initial=0) < 0:
        raise ValueError(f"weights must not be negative; got {checked.min()}.")
    check_total(checked, "weights")
    return checked


class _Data(NamedTuple):
    """What the move functions read. They never write it.

    ``state.sums[c]`` (uint8, or uint32 if a clause is long) counts the true literals of clause c.
    """

    clauses_of: Csr
    """The clauses that contain each literal. Literal ``2 * i + b`` is true if ``x[i] == b``."""
    costs: NDArray[np.int64]
    """Shape (n_clauses,): the weights in fixed point."""
    n_soft: int
    """The first ``n_soft`` clauses are soft. The others are hard, and have a cost of 0."""


@inline
def _load(data: _Data, state: State) -> tuple[Any, Any]:
    """Write ``state.sums`` from the bits, and return the violation and the cost."""
    indptr, indices = data.clauses_of
    violation = cost = 0
    for clause in range(data.costs.size):
        state.sums[clause] = 0
    for i in range(indptr.size // 2):
        true = 2 * i + bit(state.bits, i)
        for k in range(indptr[true], indptr[true + 1]):
            state.sums[indices[k]] += 1
    for clause in range(data.costs.size):
        violation += (state.sums[clause] == 0) & (clause >= data.n_soft)
        cost += (state.sums[clause] == 0) * data.costs[clause]
    return violation, cost


@inline
def _with_count(data: _Data, state: State, literal: uint32, count: int) -> tuple[Any, Any]:
    """Look at the clauses that contain ``literal`` and have exactly ``count`` true literals.

    Return how many of them are hard, and the total cost of the soft ones.
    """
    indptr, indices = data.clauses_of
    n_hard = cost = 0
    for k in range(indptr[literal], indptr[uint32(literal + 1)]):
        clause = indices[uint32(k)]
        matches = state.sums[clause] == count
        n_hard += matches & (clause >= data.n_soft)
        cost += matches * data.costs[clause]
    return n_hard, cost


@inline
def _trial(data: _Data, state: State, i: int, violation: Any, cost: Any) -> tuple[Any, Any]:
    true = uint32(2 * i + bit(state.bits, i))
    n_broken, lost = _with_count(data, state, true, 1)
    n_repaired, won = _with_count(data, state, uint32(true ^ 1), 0)
    return violation + n_broken - n_repaired, cost + lost - won


@inline
def _apply(data: _Data, state: State, i: int) -> None:
    indptr, indices = data.clauses_of
    true = uint32(2 * i + bit(state.bits, i))
    for k in range(indptr[true], indptr[uint32(true + 1)]):
        state.sums[indices[uint32(k)]] -= 1
    false = uint32(true ^ 1)
    for k in range(indptr[false], indptr[uint32(false + 1)]):
        state.sums[indices[uint32(k)]] += 1
    invert(state.bits, i)


_FUNCTIONS = MoveFunctions(_load, _trial, _apply)
