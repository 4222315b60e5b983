"""What the kinds that take ``constraints`` share."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.problem import Problem, Violation
from hysysopt.problems.bits import BitProblem
from hysysopt.problems.constraints.rules import constrained
from hysysopt.problems.constraints.scaled import Scaled, scaled
from hysysopt.problems.constraints.table import Table
from hysysopt.problems.moves import Moves


class ConstrainableProblem(BitProblem):
    """An objective over bits, with or without linear constraints."""

    _constraints: Table | None = None

    @abstractmethod
    def _objective_moves(self) -> Moves: ...

    @abstractmethod
    def _objective_content(self) -> tuple[Any, ...]: ...

    @cached_property
    def moves(self) -> Moves:
        return self._constrained(self._objective_moves())

    def _constrained(self, moves: Moves) -> Moves:
        return constrained(moves, self._scaled) if self._constraints else moves

    @cached_property
    def _scaled(self) -> Scaled:
        assert self._constraints
        return scaled(self._constraints)

    def _violations(self, stack: NDArray[Any]) -> NDArray[Any]:
        if not self._constraints:
            return super()._violations(stack)
        return self._scaled.violations(stack).sum(axis=1)

    def _broken(self, x: NDArray[Any]) -> list[Violation]:
        if not self._constraints:
            return []
        matrix, lb, ub, names = self._constraints
        rows, sums = np.flatnonzero(self._scaled.violations(x[None])), matrix @ x
        return [Violation(names[r], sums[r].item(), lb[r].item(), ub[r].item()) for r in rows]

    def _content(self) -> tuple[Any, ...]:
        return *self._objective_content(), *self._constraints_content()

    def _constraints_content(self) -> tuple[Any, ...]:
        return self._constraints.content() if self._constraints else ()


def constraints_of(problem: Problem) -> Table | None:
    """Return the constraints that a problem of any kind was given."""
    return problem._constraints if isinstance(problem, ConstrainableProblem) else None
