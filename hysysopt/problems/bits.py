"""What the problems over bits share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hysysopt.problems.moving import MovingProblem
from hysysopt.problems.stacks import as_rows

MAX_VARIABLES = 10**8


class BitProblem(MovingProblem):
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
