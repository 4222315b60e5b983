"""What the kinds over a user's own functions share."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, cast
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from hysysopt.core import checks
from hysysopt.core.cpu import Device
from hysysopt.core.describing import described
from hysysopt.core.problem import Problem, Violation
from hysysopt.problems.moves import Moves
from hysysopt.problems.objectives.agreement import check_delta, where
from hysysopt.problems.objectives.compiled import Compiled, as_data, compile_once
from hysysopt.problems.objectives.domains import Domain
from hysysopt.problems.objectives.interpreted import Bridge, Interpreted
from hysysopt.problems.objectives.rules import Call

_CHECKING_SECONDS = 0.03
_CASES_IN_PYTHON = 8


class UsersProblem(Problem):
    """An objective and perhaps its delta, compiled or in Python, with their data."""

    _domain: ClassVar[Domain]

    def _keep_functions(self, objective: Any, delta: Any, data: Any, compiled: bool) -> None:
        checks.FUNCTION.check("objective", objective)
        (checks.FUNCTION | checks.NONE).check("delta", delta)
        checks.FLAG.check("compiled", compiled)
        _check_arguments(objective, "objective", "x", "data")
        if delta is not None:
            _check_arguments(delta, "delta", "x", *self._domain.indices, "data")
        self._objective, self._delta, self._is_compiled = objective, delta, bool(compiled)
        self._data = as_data(data) if compiled else data
        # Functions cannot be compared, so a problem equals only its own copies.
        self._identity = uuid4().hex

    def _try_functions(self) -> None:
        if self._is_compiled:
            self._try_indices()
        if self._delta is not None:
            self._check_delta()

    @cached_property
    def _functions(self) -> Compiled | Interpreted:
        if self._is_compiled:
            return compile_once(self._objective, self._delta, self._data, self._domain)
        return Interpreted(self._objective, self._delta, self._domain)

    def _calling_moves(self) -> Moves:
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
            is_opaque=True,
            in_python=not self._is_compiled,
        )

    def _bound_to(self, device: Device, moves: Moves) -> Moves:
        """Return the Moves for one fit, or raise an error if they cannot run on the device."""
        functions = self._functions
        call = cast("Call", moves.data)._replace(halt=device.halt)
        if isinstance(functions, Compiled):
            if device.name != "cpu" and functions.gpu_failure:
                raise TypeError(functions.gpu_failure)
            return replace(moves, data=call)
        if device.name != "cpu":
            raise ValueError("With compiled=False, device must be 'cpu' or 'auto'.")
        bridge = Bridge(functions, self._data, self.n_variables)
        call = call._replace(data=bridge.address)
        return replace(moves, data=call, raise_if_failed=bridge.raise_if_failed)

    @property
    def is_thread_safe(self) -> bool:
        return self._is_compiled

    def runs_on_gpu(self) -> bool:
        return isinstance(self._functions, Compiled) and not self._functions.gpu_failure

    def measure(self, stack: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        values = self._evaluate(stack)
        return np.where(np.isfinite(values), 0, self._wall) + super()._violations(stack), values

    @property
    def _wall(self) -> int:
        """The violation of a value that is not finite."""
        return 1

    def _broken(self, x: NDArray[Any]) -> list[Violation]:
        value = self.evaluate(x)
        undefined = (
            [] if np.isfinite(value) else [Violation("the objective", value, -np.inf, np.inf)]
        )
        return undefined + super()._broken(x)

    def _violations(self, stack: NDArray[Any]) -> NDArray[Any]:
        return self.measure(stack)[0]

    def _evaluate(self, stack: NDArray[Any]) -> NDArray[Any]:
        values = [self._value(x) for x in stack.astype(self._domain.dtype, order="C")]
        return np.array(values, self._functions.number)

    def _value(self, x: NDArray[Any]) -> Any:
        return self._functions.objective(x, self._data)

    def _lasting_content(self) -> tuple[Any, ...]:
        return (list(described([self._objective, self._data]).encode()),)

    def _guessed_seconds(self) -> float:
        """An objective reads x, and most often all its data."""
        arrays = _arrays_in(self._data) if self._is_compiled else []
        return 10e-9 + 2e-9 * self.n_variables + 0.5e-9 * sum(each.size for each in arrays)

    def _try_indices(self) -> None:
        """Kernels do not check indices, so let a wrong one show here."""
        n, domain = self.n_variables, self._domain
        try:
            self._evaluate(np.stack(domain.samples(n, np.random.default_rng(0))))
        except IndexError:
            raise IndexError(
                f"objective reads beyond the end of its data, or of x, which has {n} "
                f"{domain.items}."
            ) from None

    def _check_delta(self) -> None:
        functions, n_cases, rounding = self._functions, _CASES_IN_PYTHON, 1e-6
        if isinstance(functions, Compiled):
            affordable = int(_CHECKING_SECONDS / self._guessed_seconds())
            n_cases = max(min(2 * self.n_variables + 200, affordable), _CASES_IN_PYTHON)
            in_float32 = any(each.dtype == np.float32 for each in _arrays_in(self._data))
            rounding = 1e-4 if in_float32 or functions.returns_float32 else 1e-10

        def delta(x: NDArray[Any], *indices: int) -> Any:
            try:
                return functions.delta(x, *indices, self._data)
            except IndexError as error:
                raise IndexError(
                    f"delta reads beyond the end of an array for {where(self._domain, indices)}."
                ) from error

        check_delta(self._value, delta, self._domain, self.n_variables, n_cases, rounding)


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
