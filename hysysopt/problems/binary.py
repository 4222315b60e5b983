"""A user's own objective over bits."""

import inspect
import reprlib
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, cast
from uuid import uuid4

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.core import checks
from hysysopt.core.cpu import Device
from hysysopt.core.describing import described
from hysysopt.core.problem import Violation
from hysysopt.problems.bits import MAX_VARIABLES
from hysysopt.problems.constraints.holder import ConstrainableProblem
from hysysopt.problems.constraints.table import table_of
from hysysopt.problems.moves import Interactions, Moves
from hysysopt.problems.objectives.agreement import check_delta
from hysysopt.problems.objectives.compiled import Compiled, as_data, compile_once
from hysysopt.problems.objectives.interpreted import Bridge, Interpreted
from hysysopt.problems.objectives.rules import Call

_CHECKING_SECONDS = 0.03
_CASES_IN_PYTHON = 8


class BinaryProblem(ConstrainableProblem):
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
        It is tried against the objective here.
    interactions : iterable of groups of indices, optional
        The objective is a sum of terms, each of which reads only the variables of one group.
        Crossover then takes the better parent's side of each independent part.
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
        checks.FUNCTION.check("objective", objective)
        checks.whole(1, MAX_VARIABLES).check("n_variables", n_variables)
        (checks.FUNCTION | checks.NONE).check("delta", delta)
        checks.FLAG.check("compiled", compiled)
        _check_arguments(objective, "objective", "x", "data")
        if delta is not None:
            _check_arguments(delta, "delta", "x", "i", "data")
        n = int(n_variables)
        self._objective, self._delta, self._is_compiled = objective, delta, bool(compiled)
        self._data = as_data(data) if compiled else data
        self._interactions = None if interactions is None else _checked_groups(interactions, n)
        self._constraints = table_of(constraints, range(n))
        # Functions cannot be compared, so a problem equals only its own copies.
        self._identity = uuid4().hex
        super().__init__(range(n), sense=sense, name=name, best_known=best_known)
        if compiled:
            self._try_indices()
        if delta is not None:
            self._check_delta()

    @cached_property
    def _functions(self) -> Compiled | Interpreted:
        if self._is_compiled:
            return compile_once(self._objective, self._delta, self._data)
        return Interpreted(self._objective, self._delta)

    def _objective_moves(self) -> Moves:
        sign = 1 if self.sense == "min" else -1
        n, seconds = self.n_variables, self._guessed_seconds()
        return Moves(
            rules=self._functions.rules,
            data=Call(n, sign, self._data, np.zeros(1, np.uint8)),
            n_variables=n,
            value_of=lambda cost: sign * cost + 0,
            cost_scale=1,
            load_seconds=seconds,
            trial_seconds=seconds if self._delta is None else 20e-9 + seconds / n,
            dtype=self._functions.number,
            n_sums=n,
            sum_dtype=np.int8,
            interactions=self._interactions,
            is_opaque=True,
            in_python=not self._is_compiled,
        )

    def moves_on(self, device: Device) -> Moves:
        functions, moves = self._functions, self._objective_moves()
        call = cast("Call", moves.data)._replace(halt=device.halt)
        if isinstance(functions, Compiled):
            if device.name != "cpu" and functions.gpu_failure:
                raise TypeError(functions.gpu_failure)
            return self._constrained(replace(moves, data=call))
        if device.name != "cpu":
            raise ValueError("With compiled=False, device must be 'cpu' or 'auto'.")
        bridge = Bridge(functions, self._data, self.n_variables)
        call = call._replace(data=bridge.address)
        return self._constrained(replace(moves, data=call, raise_if_failed=bridge.raise_if_failed))

    @property
    def is_thread_safe(self) -> bool:
        return self._is_compiled

    def runs_on_gpu(self) -> bool:
        return isinstance(self._functions, Compiled) and not self._functions.gpu_failure

    def measure(self, stack: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        values = self._evaluate(stack)
        wall = self._scaled.wall if self._constraints else 1
        return np.where(np.isfinite(values), 0, wall) + super()._violations(stack), values

    def _broken(self, x: NDArray[Any]) -> list[Violation]:
        value = self.evaluate(x)
        undefined = (
            [] if np.isfinite(value) else [Violation("the objective", value, -np.inf, np.inf)]
        )
        return undefined + super()._broken(x)

    def _violations(self, stack: NDArray[Any]) -> NDArray[Any]:
        return self.measure(stack)[0]

    def _evaluate(self, stack: NDArray[Any]) -> NDArray[Any]:
        values = [self._value(x) for x in stack.astype(np.int8, order="C")]
        return np.array(values, self._functions.number)

    def _value(self, x: NDArray[np.int8]) -> Any:
        return self._functions.objective(x, self._data)

    def _guessed_seconds(self) -> float:
        """An objective reads x, and most often all its data."""
        arrays = _arrays_in(self._data) if self._is_compiled else []
        return 10e-9 + 2e-9 * self.n_variables + 0.5e-9 * sum(each.size for each in arrays)

    def _try_indices(self) -> None:
        """Kernels do not check indices, so let a wrong one show here."""
        n = self.n_variables
        try:
            self._evaluate(np.stack([np.zeros(n), np.ones(n), np.arange(n) % 2]))
        except IndexError:
            raise IndexError(
                f"objective reads beyond the end of its data, or of x, which has {n} bits."
            ) from None

    def _check_delta(self) -> None:
        functions, n_cases, rounding = self._functions, _CASES_IN_PYTHON, 1e-6
        if isinstance(functions, Compiled):
            affordable = int(_CHECKING_SECONDS / self._guessed_seconds())
            n_cases = max(min(2 * self.n_variables + 200, affordable), _CASES_IN_PYTHON)
            in_float32 = any(each.dtype == np.float32 for each in _arrays_in(self._data))
            rounding = 1e-4 if in_float32 or functions.returns_float32 else 1e-10

        def delta(x: NDArray[np.int8], i: int) -> Any:
            try:
                return functions.delta(x, i, self._data)
            except IndexError as error:
                raise IndexError(f"delta reads beyond the end of an array for i = {i}.") from error

        check_delta(self._value, delta, self.n_variables, n_cases, rounding)

    def _decode(self, x: NDArray[Any]) -> dict[Hashable, int]:
        return dict(enumerate(x.tolist()))

    def _objective_content(self) -> tuple[Any, ...]:
        return (self._identity,)

    def _lasting_content(self) -> tuple[Any, ...]:
        return (
            list(described([self._objective, self._data]).encode()),
            *self._constraints_content(),
        )


def _check_arguments(function: Callable[..., Any], name: str, *arguments: str) -> None:
    try:
        # Some callables that are written in C have no signature.
        with suppress(ValueError):
            inspect.signature(function).bind(*arguments)
    except TypeError:
        raise TypeError(
            f"{name} must take the arguments ({', '.join(arguments)}), even if it needs no data."
        ) from None


def _arrays_in(data: Any) -> list[Any]:
    return [a for each in data for a in _arrays_in(each)] if isinstance(data, tuple) else [data]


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
