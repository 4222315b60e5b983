"""The base class of the problems whose solutions are vectors of bits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hysysopt.forms.exact import MOST_ENUMERATED, BinaryProgram, Items
from hysysopt.forms.programs.program import IntegerProgram
from hysysopt.problems.base import MovesProblem, as_rows

MAX_VARIABLES = 10**8


class BitProblem(MovesProblem):
    """A problem whose solutions are vectors of 0 and 1."""

    _optimizer = "HySySOptimizer"

    def as_stack(self, x: Any, name: str = "x") -> NDArray[np.int64]:
        array = as_rows(self, x, name, f"{self.n_variables} bits")
        ones = array == 1
        wrong = array[~(ones | (array == 0))]
        if wrong.size:
            raise ValueError(f"{name} must hold only 0 and 1; got {wrong[:1].tolist()[0]!r}.")
        return ones.astype(np.int64)

    def identity(self, x: NDArray[Any]) -> bytes:
        return np.packbits(x).tobytes()

    def to_bytes(self, stack: NDArray[Any]) -> bytes:
        return np.packbits(stack, axis=1).tobytes()

    def from_bytes(self, content: bytes) -> NDArray[np.uint8]:
        rows = np.frombuffer(content, np.uint8).reshape(-1, -(-self.n_variables // 8))
        return np.unpackbits(rows, axis=1, count=self.n_variables)

    def _trivial_solutions(self) -> NDArray[np.int64]:
        return np.arange(2).repeat(self.n_variables).reshape(2, -1)

    @property
    def _has_program_form(self) -> bool:
        """Whether the engines of the IntegerProgram form suit the problem best."""
        return False

    def _program(self) -> IntegerProgram:
        """Return the problem in that form."""
        raise NotImplementedError

    def _exact_form(self) -> BinaryProgram | Items | None:
        """Return the form that exact methods read, or None if the problem is too large for one."""
        return self._binary_program() if self.n_variables <= MOST_ENUMERATED else None

    def _binary_program(self) -> BinaryProgram | None:
        """Return the form for enumeration, if any. Only called up to `MOST_ENUMERATED` bits."""
        return None
