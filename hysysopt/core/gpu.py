"""A CUDA GPU as a device for kernels. Imported only once a GPU is to be used."""

import warnings
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from types import FunctionType
from typing import Any, Self

import numpy as np
from numba import cuda
from numba.cuda.core.errors import NumbaPerformanceWarning
from numpy.typing import DTypeLike, NDArray

from hysysopt.core.clock import Clock
from hysysopt.core.compiling import Kernel, cache_on_disk
from hysysopt.core.cpu import Device

WARP = 32
LARGEST_BLOCK = 1024
SHARED_BYTES = 48 * 1024
"""What a block may take on every GPU without asking the driver for more."""

_ITEMS_PER_BLOCK = 128


class CudaKernel(Kernel):
    """A function that is compiled for the GPU when `Gpu.launch` first runs it."""

    def __init__(self, function: Callable[..., Any], *, largest_block: int = LARGEST_BLOCK) -> None:
        super().__init__(function)
        self.largest_block = largest_block

    def _compile(self, function: FunctionType, arguments: tuple[Any, ...]) -> Any:
        compiled = cuda.jit(function, launch_bounds=self.largest_block)
        cache_on_disk(compiled)
        compiled.compile(tuple(map(compiled.typeof_pyval, arguments))).bind()
        return compiled


class Gpu(Device):
    """One GPU with a stream of its own, and the host's threads beside it."""

    def __init__(self, index: int, n_threads: int, clock: Clock) -> None:
        super().__init__(n_threads, clock)
        self.name = f"cuda:{index}"
        self._context = ExitStack()
        self._context.enter_context(cuda.gpus[index])
        self._stream = cuda.stream()
        self.n_multiprocessors: int = cuda.get_current_device().MULTIPROCESSOR_COUNT

    @property
    def width(self) -> int:
        return self.n_multiprocessors * _ITEMS_PER_BLOCK

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Any:
        return cuda.device_array(shape, dtype, stream=self._stream)

    def private_rows(self, shape: tuple[int, int], dtype: DTypeLike) -> Any:
        # Column by column, so that the threads of a warp touch neighbouring addresses.
        order = "F" if min(shape) > 1 else "C"
        return cuda.device_array(shape, dtype, order=order, stream=self._stream)

    def upload(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(map(self.upload, value))
        if isinstance(value, np.ndarray):
            return cuda.to_device(value, stream=self._stream)
        return value

    def download(self, array: Any) -> NDArray[Any]:
        copy = array.copy_to_host(stream=self._stream)
        self.wait()
        return copy

    def for_each(self, body: Callable[..., None], count: int, *arguments: Any) -> None:
        if count:
            blocks = -(-count // _ITEMS_PER_BLOCK)
            self.launch(_thread_for_each(body), blocks, _ITEMS_PER_BLOCK, (count, arguments))

    def launch(
        self,
        kernel: CudaKernel,
        blocks: int,
        threads: int,
        arguments: tuple[Any, ...],
        shared_bytes: int = 0,
    ) -> None:
        """Start a kernel, after the work started so far."""
        kernel.specialise(arguments)[blocks, threads, self._stream, shared_bytes](*arguments)

    def wait(self) -> None:
        self._stream.synchronize()

    def _free_memory(self) -> int:
        return int(cuda.current_context().get_memory_info().free)

    def __enter__(self) -> Self:
        # Small grids are meant. Filters are shared by all threads, so this one is never undone.
        warnings.filterwarnings("ignore", "(?s).*Grid size", NumbaPerformanceWarning)
        return self

    def __exit__(self, *exception: object) -> None:
        with self._context:
            super().__exit__(*exception)
            self.wait()


@cache
def _thread_for_each(body: Callable[..., None]) -> CudaKernel:
    def each(count: int, arguments: tuple[Any, ...]) -> None:
        item = cuda.grid(1)
        if item < count:
            body(item, arguments)

    return CudaKernel(each, largest_block=_ITEMS_PER_BLOCK)
