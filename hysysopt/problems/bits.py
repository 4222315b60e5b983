"""What the problems over bits share."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.cpu import Device
from hysysopt.core.problem import Problem
from hysysopt.problems.moves import Moves
from hysysopt.problems.terms import is_instance

MAX_VARIABLES = 10**8


class BitProblem(Problem):
    """A problem whose solutions are vectors of 0 and 1."""

    @property
    @abstractmethod
    def moves(self) -> Moves:
        """The form that the general kernels read."""

    def moves_on(self, device: Device) -> Moves:
        """Return that form for one fit, or raise an error if it cannot run on the device."""
        return self.moves

    def as_stack(self, x: Any, name: str = "x") -> NDArray[np.int64]:
        expected = f"{name} must be {self.n_variables} bits, or a stack of such rows"
        if is_instance(x, "pandas", "Series") and {*x.index} == {*self.labels}:
            x = x.loc[list(self.labels)]
        try:
            array = np.asarray(x)
        except ValueError:
            raise ValueError(f"{expected}; got rows of different lengths.") from None
        if array.ndim not in (1, 2) or array.shape[-1] != self.n_variables:
            got = f"shape {array.shape}" if array.ndim else type(x).__name__
            raise ValueError(f"{expected}; got {got}.")
        ones = array == 1
        wrong = array[~(ones | (array == 0))]
        if wrong.size:
            raise ValueError(f"{name} must hold only 0 and 1; got {wrong[:1].tolist()[0]!r}.")
        return np.atleast_2d(ones).astype(np.int64)

    def identity(self, x: NDArray[Any]) -> bytes:
        return np.packbits(x).tobytes()

    def to_bytes(self, stack: NDArray[Any]) -> bytes:
        return np.packbits(stack, axis=1).tobytes()

    def from_bytes(self, content: bytes) -> NDArray[np.uint8]:
        rows = np.frombuffer(content, np.uint8).reshape(-1, -(-self.n_variables // 8))
        return np.unpackbits(rows, axis=1, count=self.n_variables)
