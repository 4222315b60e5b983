"""A user's own objective over bits."""

import reprlib
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.core import checks
from hysysopt.device.cpu import Device
from hysysopt.forms.form import Form
from hysysopt.forms.moves import Interactions, Moves
from hysysopt.problems.bits import MAX_VARIABLES
from hysysopt.problems.constraints.base import ConstrainableProblem
from hysysopt.problems.objectives.domains import BITS
from hysysopt.problems.objectives.with_moves import UsersMovesProblem


class BinaryProblem(UsersMovesProblem, ConstrainableProblem):
    """Minimise, or maximise, your own function of bits, compiled for the CPU and the GPU.

    A solution whose value is NaN or infinite is infeasible. `decode` gives ``{index: bit}``.

    Parameters
    ----------
    objective : callable
        ``objective(x, data)`` returns one number, and changes neither argument.
    n_variables : int
    data : number, array, or a tuple of those, optional
        With ``compiled=False`` it is any object, and is not copied.
    delta : callable, optional
        ``delta(x, i, data)`` returns the value with ``x[i]`` inverted, minus the value of x.
        It is checked against the objective when the problem is built.
    interactions : iterable of groups of indices, optional
        The objective is a sum of terms, each of which reads only the variables of one group.
        Crossover can then split the variables on which the parents differ into independent
        parts, and copy each part from the parent that is better on it.
    compiled : bool, default True
        True compiles the functions with numba, and x is int8. False runs any callable on the CPU,
        one call at a time, and x is int64.
    sense : {"min", "max"}, default "min"
    constraints : list of Linear, OneHot, Cardinality or scipy.optimize.LinearConstraint, optional
        On the bits.
    name : str, optional
    best_known : int or float, optional

    Examples
    --------
    >>> def distance(x, goal):
    ...     return abs(4 * x[0] + 2 * x[1] + x[2] - goal)
    >>> BinaryProblem(distance, 3, data=6).evaluate([1, 0, 1])
    1
    """

    _domain, _arguments = BITS, BITS.arguments

    def __init__(
        self,
        objective: Callable[..., Any],
        n_variables: int,
        *,
        data: Any = (),
        delta: Callable[..., Any] | None = None,
        interactions: Iterable[Iterable[int]] | None = None,
        compiled: bool = True,
        sense: str = "min",
        constraints: Any = None,
        name: str | None = None,
        best_known: float | None = None,
    ) -> None:
        self._keep_functions(objective, delta, data, compiled)
        checks.whole(1, MAX_VARIABLES).check("n_variables", n_variables)
        n = int(n_variables)
        self._interactions = None if interactions is None else _checked_groups(interactions, n)
        self._keep_constraints(constraints, range(n))
        super().__init__(range(n), sense=sense, name=name, best_known=best_known)
        self._try_functions()

    def _objective_moves(self) -> Moves:
        moves, n = self._calling_moves(), self.n_variables
        return replace(moves, n_sums=n, sum_dtype=np.int8, interactions=self._interactions)

    def _compile(self, device: Device) -> Form:
        return Form(self._constrained(self._bound_to(device, self._objective_moves())))

    def _evaluate(self, stack: NDArray[np.number]) -> NDArray[np.number]:
        return self._with_penalties(super()._evaluate(stack), stack)

    @property
    def _big_m(self) -> int:
        return self._scaled.big_m if self._constraints else 1

    def _trivial_solutions(self) -> NDArray[np.int64]:
        """Leave out those that violate a constraint, which the objective may assume to hold."""
        stack = super()._trivial_solutions()
        return stack[self._constraint_violations(stack) == 0]

    def _probe_points(self) -> NDArray[np.int64]:
        """Return two random solutions and their complements, adjusted to the cardinality groups."""
        keys = np.random.default_rng(0).random((2, self.n_variables))
        keys = np.vstack([keys, 1 - keys])
        stack = (keys < np.median(keys, axis=1, keepdims=True)).astype(np.int64)
        if self._constraints:
            (indptr, members), counts = self._scaled.cardinality_groups, self._scaled.counts
            for start, end, count in zip(indptr[:-1], indptr[1:], counts, strict=True):
                group = members[start:end]
                stack[:, group] = keys[:, group].argsort(axis=1).argsort(axis=1) < count
        return stack

    def _decode(self, x: NDArray[np.number]) -> dict[Hashable, int]:
        return dict(enumerate(x.tolist()))

    def _objective_content(self) -> tuple[Any, ...]:
        return (self._identity,)

    def _lasting_content(self) -> tuple[Any, ...]:
        return *super()._lasting_content(), *self._constraints_content()


def _checked_groups(interactions: Any, n_variables: int) -> Interactions:
    expected = f"interactions must be groups of indices from 0 to {n_variables - 1}"
    try:
        groups = [list(group) for group in interactions]
        members = np.array([member for group in groups for member in group] or np.empty(0, int))
    except (TypeError, ValueError):
        raise TypeError(f"{expected}; got {reprlib.repr(interactions)}.") from None
    if members.ndim != 1 or members.dtype.kind not in "iu":
        raise TypeError(f"{expected}; got {reprlib.repr(interactions)}.")
    if (wrong := members[(members < 0) | (members >= n_variables)]).size:
        raise ValueError(f"{expected}; got {wrong[0]}.")
    places = np.arange(len(groups)).repeat(list(map(len, groups))), members
    shape = len(groups), n_variables
    return Interactions.of(sp.csr_array((np.ones(len(members), bool), places), shape))
