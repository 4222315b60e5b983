"""An array in a GPU's memory.

numba's own device array takes about 30 µs to create, and as long again each time that it is passed
to a kernel. For a small graph that adds up to more than the search itself takes.
"""

import math
from typing import Any, Self

import numpy as np
from numba.cuda import types
from numba.cuda.np.numpy_support import from_dtype


class DeviceArray:
    """A contiguous array that kernels take as an argument. The host cannot read its entries.

    ``owner`` keeps the memory at ``address`` allocated for as long as an array refers to it.
    """

    __slots__ = "address", "dtype", "flags", "ndim", "order", "owner", "shape", "size", "words"

    def __init__(
        self, shape: tuple[int, ...], dtype: np.dtype[Any], order: str, address: int, owner: object
    ) -> None:
        self.shape, self.dtype, self.order = shape, dtype, order
        self.address, self.owner = address, owner
        self.ndim, self.size = len(shape), math.prod(shape)
        self.flags = {"C_CONTIGUOUS": order == "C"}
        faster = (shape[k + 1 :] if order == "C" else shape[:k] for k in range(len(shape)))
        strides = [dtype.itemsize * math.prod(axes) for axes in faster]
        self.words = 0, 0, self.size, dtype.itemsize, address, *shape, *strides
        """The parameters that a kernel has for an array, in numba's calling convention."""

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def _numba_type_(self) -> types.Array:
        return types.Array(from_dtype(self.dtype), self.ndim, self.order)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: int | slice) -> Self:
        """Return a view of one row, or of consecutive rows, of an array in row-major order."""
        if not isinstance(rows, slice):
            row = self[range(len(self))[rows] :]
            return type(self)(self.shape[1:], self.dtype, "C", row.address, self.owner)
        chosen, shape = range(len(self))[rows], self.shape[1:]
        if self.order != "C" or chosen.step != 1:
            raise IndexError("A view of an array on the GPU must be contiguous.")
        address = self.address + chosen.start * self.dtype.itemsize * math.prod(shape)
        return type(self)((len(chosen), *shape), self.dtype, "C", address, self.owner)

    def ravel(self) -> Self:
        """Return a view of all entries, in the order in which they are stored."""
        return type(self)((self.size,), self.dtype, "C", self.address, self.owner)
