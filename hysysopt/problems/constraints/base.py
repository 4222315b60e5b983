"""The base classes of the problems that take ``constraints``."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.problem import Problem, Violation
from hysysopt.forms.constrained_moves import constrained
from hysysopt.forms.constraints import Scaled, scaled
from hysysopt.forms.exact import BinaryProgram, Conjunctions
from hysysopt.forms.moves import Moves
from hysysopt.forms.rows import Rows
from hysysopt.forms.softened_moves import softened
from hysysopt.problems.bits import BitProblem
from hysysopt.problems.constraints.evaluation import Evaluator
from hysysopt.problems.constraints.rounding import in_integers
from hysysopt.problems.constraints.soft import check_penalties, in_cost_units
from hysysopt.problems.constraints.table import Table, hard_and_soft, stacked, table_of


class HasConstraints(Problem):
    """A problem that keeps tables of hard and of soft constraints."""

    _constraints: Table | None = None
    _soft: Table | None = None

    def _columns(self, stack: NDArray[Any]) -> NDArray[Any]:
        """Return the value of each of the tables' columns in each solution."""
        return stack

    @cached_property
    def _soft_evaluator(self) -> Evaluator:
        assert self._soft
        return Evaluator(self._soft)

    def _with_penalties(self, values: NDArray[Any], columns: NDArray[Any]) -> NDArray[Any]:
        """Return the values of solutions, given those of their objective alone."""
        if not self._soft:
            return values
        penalties = self._soft_evaluator.penalties(columns)
        return values + penalties if self.sense == "min" else values - penalties

    def _broken_soft(self, x: NDArray[Any]) -> list[Violation]:
        return self._soft_evaluator.broken(self._columns(x[None])) if self._soft else []

    def _size_in_words(self) -> str:
        count = sum(len(table.names) for table in (self._constraints, self._soft) if table)
        suffix = f" and {count} constraint{'s' * (count > 1)}" * bool(count)
        return super()._size_in_words() + suffix

    def _constraints_content(self) -> tuple[Any, ...]:
        tables = filter(None, (self._constraints, self._soft))
        return tuple(part for table in tables for part in table.content())


class ConstrainableProblem(HasConstraints, BitProblem):
    """An objective over bits, with or without linear constraints."""

    def _keep_constraints(self, constraints: Any, labels: Sequence[Hashable]) -> None:
        self._constraints, self._soft = hard_and_soft(table_of(constraints, labels))
        if self._soft:
            check_penalties(self._soft)

    @abstractmethod
    def _objective_moves(self) -> Moves: ...

    @abstractmethod
    def _objective_content(self) -> tuple[Any, ...]: ...

    @cached_property
    def moves(self) -> Moves:
        return self._constrained(self._objective_moves())

    def _constrained(self, moves: Moves) -> Moves:
        if self._soft:
            costs = in_cost_units(np.empty(0, np.int64), np.empty(0), self._soft)
            n_hard = len(self._scaled.lb) if self._constraints else 0
            moves = softened(moves, costs.rows, costs.unit, n_hard)
        return constrained(moves, self._scaled) if self._constraints else moves

    @cached_property
    def _integer_constraints(self) -> Rows:
        assert self._constraints
        return in_integers(self._constraints)

    @cached_property
    def _scaled(self) -> Scaled:
        return scaled(self._integer_constraints)

    def _under_constraints(self, cost: Conjunctions) -> BinaryProgram:
        rows = self._integer_constraints if self._constraints else None
        return BinaryProgram(self.n_variables, cost, rows)

    def _violations(self, stack: NDArray[np.number]) -> NDArray[np.number]:
        return self._constraint_violations(stack)

    def _constraint_violations(self, stack: NDArray[Any]) -> NDArray[np.number]:
        if not self._constraints:
            return super()._violations(stack)
        return self._scaled.violations(stack).sum(axis=1)

    def _broken(self, x: NDArray[Any]) -> list[Violation]:
        if not self._constraints:
            return []
        matrix, lb, ub, names, *_ = self._constraints
        is_broken, sums = self._scaled.violations(x[None])[0] > 0, matrix @ x
        rows = np.unique(self._scaled.sources[is_broken])
        return [Violation(names[r], sums[r].item(), lb[r].item(), ub[r].item()) for r in rows]

    def _content(self) -> tuple[Any, ...]:
        return *self._objective_content(), *self._constraints_content()


def constraints_of(problem: Problem) -> Table | None:
    """Return the constraints that a problem of any kind was given: the hard ones, then the soft."""
    if not isinstance(problem, HasConstraints):
        return None
    hard, soft = problem._constraints, problem._soft
    return stacked(hard, soft) if hard and soft else hard or soft
