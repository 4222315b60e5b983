"""A pool of CUDA streams and small allocations, which later fits reuse.

Requesting new ones from the driver would take longer than solving a small graph.
"""

import math
from collections import defaultdict
from typing import Any, Self

import numpy as np
from cuda.bindings.driver import CUresult, cuStreamQuery
from cuda.core import LaunchConfig, Stream, launch
from numba import cuda
from numba.cuda.cudadrv.driver import driver
from numpy.typing import NDArray

from hysysopt.device.cuda_array import DeviceArray

# Larger arrays go back to the driver, for other users of the GPU.
_LARGEST_KEPT = 1 << 22
_idle: defaultdict[int, list[Any]] = defaultdict(list)


class _Loan:
    """Pooled memory, which goes back to its list when no array uses it."""

    __slots__ = "_address", "_spare"

    def __init__(self, address: int, spare: list[int]) -> None:
        self._address, self._spare = address, spare

    def __del__(self) -> None:
        self._spare.append(self._address)


class Queue:
    """A CUDA stream that serves one fit at a time, with a pool of the memory freed on it.

    Freed memory can be reused at once, because the stream does its work in order.
    """

    def __init__(self, index: int) -> None:
        self._index, self.context = index, cuda.current_context()
        self.capability: tuple[int, int] = self.context.device.compute_capability
        self.n_multiprocessors: int = self.context.device.MULTIPROCESSOR_COUNT
        self._streams = cuda.stream(), cuda.stream()
        self._own, self._side = (Stream.from_handle(each.handle) for each in self._streams)
        # Loans hold only addresses. If one held its allocation, the garbage collector could free
        # that along with a cycle of objects, although the loan had put it back into the pool.
        self._allocations: list[Any] = []
        self._spare: defaultdict[int, list[int]] = defaultdict(list)
        self._loaded: dict[Any, Any] = {}

    @classmethod
    def take(cls, index: int) -> Self:
        """Return a queue that no fit is using, on the GPU that is current."""
        try:
            return _idle[index].pop()
        except IndexError:
            return cls(index)

    @property
    def is_busy(self) -> bool:
        return cuStreamQuery(self._own.handle)[0] == CUresult.CUDA_ERROR_NOT_READY

    def release(self) -> None:
        """Return the queue to the pool, for a later fit."""
        _idle[self._index].append(self)

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any], order: str = "C") -> Any:
        """Return an uninitialised `DeviceArray`."""
        shape = tuple(map(int, shape))
        n_bytes = math.prod(shape) * dtype.itemsize
        if not n_bytes:
            return DeviceArray(shape, dtype, order, 0, None)
        if n_bytes > _LARGEST_KEPT:
            own = self.context.memalloc(n_bytes)
            return DeviceArray(shape, dtype, order, own.device_pointer_value, own)
        size = 1 << (n_bytes - 1).bit_length()
        if not (spare := self._spare[size]):
            self._allocations.append(self.context.memalloc(size))
            spare.append(self._allocations[-1].device_pointer_value)
        address = spare.pop()
        return DeviceArray(shape, dtype, order, address, _Loan(address, spare))

    def write(self, array: Any, values: NDArray[Any], *, at_once: bool = False) -> None:
        """Copy values to the GPU, after the work started so far or else ``at_once``."""
        values, stream = np.ascontiguousarray(values), self._side if at_once else self._own
        if values.size:
            driver.cuMemcpyHtoDAsync(array.address, values.ctypes.data, array.nbytes, stream.handle)
        if at_once:
            driver.cuStreamSynchronize(stream.handle)

    def read(self, array: Any) -> NDArray[Any]:
        """Return a copy on the host, once the work started so far is done."""
        copy = np.empty(array.shape, array.dtype, array.order)
        if copy.size:
            driver.cuMemcpyDtoHAsync(copy.ctypes.data, array.address, copy.nbytes, self._own.handle)
        self.wait()
        return copy

    def launch(
        self, compiled: Any, blocks: int, threads: int, arguments: Any, shared_bytes: int
    ) -> None:
        """Start a kernel that numba has compiled for the types of these arguments."""
        if compiled not in self._loaded:
            self._loaded[compiled] = compiled.library.get_cufunc().kernel
        # The last parameter has different names in different releases of cuda.core.
        shape = LaunchConfig(int(blocks), None, int(threads), shared_bytes, compiled.cooperative)
        launch(self._own, shape, self._loaded[compiled], *_parameters(arguments))

    def wait(self) -> None:
        """Return when the work started so far is done."""
        driver.cuStreamSynchronize(self._own.handle)


def _parameters(arguments: tuple[Any, ...]) -> list[Any]:
    """Return the numbers that a kernel takes for these arrays, numbers and tuples of them."""
    numbers: list[Any] = []
    for argument in arguments:
        if isinstance(argument, DeviceArray):
            numbers += argument.words
        elif isinstance(argument, tuple):
            numbers += _parameters(argument)
        else:
            numbers.append(argument)
    return numbers
