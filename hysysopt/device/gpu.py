"""A CUDA GPU as a device for kernels. Imported only once a GPU is to be used."""

import time
from collections.abc import Callable, Hashable
from contextlib import ExitStack
from functools import cache
from types import FunctionType
from typing import Any

import numpy as np
from cuda.bindings.driver import cuDriverGetVersion
from llvmlite import ir
from numba import cuda
from numba.cuda import types
from numba.cuda.cudadrv import nvrtc
from numba.cuda.extending import intrinsic, overload
from numpy.typing import DTypeLike, NDArray

from hysysopt.device import blocks_cuda, failures_cuda  # noqa: F401  They register their functions.
from hysysopt.device.blocks import LARGEST_PORTABLE_BLOCK, WARP
from hysysopt.device.clock import Clock
from hysysopt.device.compiling import Kernel, cache_on_disk
from hysysopt.device.cpu import Device, is_halted
from hysysopt.device.cuda_pool import Queue

LARGEST_BLOCK = 1024
SHARED_BYTES = 48 * 1024
"""The shared memory that a block may use on every GPU without asking the driver for more."""

_ITEMS_PER_BLOCK = 128
_POLL_SECONDS = 5e-5
# The threads of a warp wait for each other in branches, which needs Volta's independent scheduling.
_OLDEST_CAPABILITY = 7, 0


def check_supported(index: int) -> None:
    """Raise a RuntimeError that says what to do if the GPU or its driver is too old."""
    capability, (toolkit, driver, oldest) = cuda.gpus[index].compute_capability, _versions()
    cuda12 = "install hysysopt with its cuda12 extra in place of cuda"
    if capability < oldest:
        has, needs = ("{}.{}".format(*each) for each in (capability, oldest))
        cure = f" For this GPU, {cuda12}." * (capability >= _OLDEST_CAPABILITY)
        raise RuntimeError(
            f"The GPU has compute capability {has}, and the kernels need {needs} under "
            f"CUDA {toolkit}.{cure}"
        )
    if driver < toolkit:
        cure = f", or {cuda12}" * (driver == 12)
        raise RuntimeError(
            f"The kernels are compiled by CUDA {toolkit}, but the NVIDIA driver supports only "
            f"CUDA {driver}. Update the driver{cure}."
        )


@cache
def _versions() -> tuple[int, int, tuple[int, int]]:
    """Return the CUDA versions of compiler and driver, and the oldest usable compute capability."""
    oldest = max(min(nvrtc.get_supported_ccs()), _OLDEST_CAPABILITY)
    return cuda.runtime.get_version()[0], cuDriverGetVersion()[1] // 1000, oldest


class CudaKernel(Kernel):
    """A function that is compiled for the GPU when `Gpu.launch` first runs it."""

    def __init__(self, function: Callable[..., Any], *, largest_block: int = LARGEST_BLOCK) -> None:
        super().__init__(function)
        self.largest_block = largest_block

    def _target(self) -> Hashable:
        return cuda.runtime.get_version(), cuda.get_current_device().compute_capability

    def _compile(self, function: FunctionType, arguments: tuple[Any, ...]) -> Any:
        compiled = cuda.jit(function, launch_bounds=self.largest_block)
        cache_on_disk(compiled)
        kernel = compiled.compile(tuple(map(compiled.typeof_pyval, arguments)))
        kernel.bind()
        return kernel


class Gpu(Device):
    """One GPU with a CUDA stream of its own. The host's thread pool remains available."""

    slowdown = 40
    _halt: NDArray[np.uint8] | None = None
    """The GPU's copy of `halt`, or None if it has not been uploaded for any kernel."""

    def __init__(self, index: int, n_threads: int, clock: Clock) -> None:
        super().__init__(n_threads, clock)
        self._shared: list[tuple[NDArray[Any], NDArray[Any]]] = []
        self.name = f"cuda:{index}"
        self._context = ExitStack()
        self._context.enter_context(cuda.gpus[index])
        self._queue = Queue.take(index)
        self.n_multiprocessors = self._queue.n_multiprocessors
        self.capability = self._queue.capability

    def close(self) -> None:
        super().close()
        if self._halt is not None:
            # If it were queued, the copy would wait for the very kernel that it should stop.
            self._queue.write(self._halt, self.halt, at_once=True)

    @property
    def width(self) -> int:
        return self.n_multiprocessors * _ITEMS_PER_BLOCK

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        return self._queue.empty(shape, np.dtype(dtype))

    def private_rows(self, shape: tuple[int, int], dtype: DTypeLike) -> NDArray[Any]:
        # In column-major order the threads of a warp touch neighbouring addresses.
        return self._queue.empty(shape, np.dtype(dtype), "F" if min(shape) > 1 else "C")

    def upload(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(map(self.upload, value))
        if value is self.halt:
            self._halt = self._copy_of(value) if self._halt is None else self._halt
            return self._halt
        for array, copy in self._shared:
            if value is array:
                return copy
        return self._copy_of(value) if isinstance(value, np.ndarray) else value

    def share(self, array: NDArray[Any]) -> None:
        self._shared.append((array, self._copy_of(array)))

    def _copy_of(self, value: NDArray[Any]) -> NDArray[Any]:
        array = self.empty(value.shape, value.dtype)
        self._queue.write(array, value)
        return array

    def download(self, array: Any) -> NDArray[Any]:
        self._wait_for_slow_work()
        return self._queue.read(array)

    def for_each(self, body: Callable[..., None], count: int, *arguments: Any) -> None:
        if count:
            blocks = -(-count // _ITEMS_PER_BLOCK)
            self.launch(_thread_for_each(body), blocks, _ITEMS_PER_BLOCK, (count, arguments))

    def fitting_block_size(self, wanted: int) -> int:
        return min(max(1 << wanted.bit_length() >> 1, WARP), LARGEST_PORTABLE_BLOCK)

    def for_each_block(
        self, body: Callable[..., None], count: int, block_size: int, *arguments: Any
    ) -> None:
        self.launch(_block_for_each(body), count, block_size, (arguments,))

    def launch(
        self,
        kernel: CudaKernel,
        blocks: int,
        threads: int,
        arguments: tuple[Any, ...],
        shared_bytes: int = 0,
    ) -> None:
        """Start a kernel, after the work started so far."""
        # This bypasses numba's dispatcher, which would work out the arguments' types again.
        self._queue.launch(kernel.specialise(arguments), blocks, threads, arguments, shared_bytes)

    def wait(self) -> None:
        self._wait_for_slow_work()
        self._queue.wait()

    def _wait_for_slow_work(self) -> None:
        """Poll the stream from Python, because Ctrl-C cannot interrupt a wait in the driver.

        Only fits that have uploaded `halt`, as long-running kernels need, wait in this way.
        """
        if self._halt is not None:
            # Freeing memory would also wait inside the driver, so it is put off.
            with cuda.defer_cleanup():
                while self._queue.is_busy:
                    time.sleep(_POLL_SECONDS)

    def _free_memory(self) -> int:
        return int(self._queue.context.get_memory_info().free)

    def __str__(self) -> str:
        card, (free, total) = cuda.get_current_device(), cuda.current_context().get_memory_info()
        capability = "{}.{}".format(*card.compute_capability)
        memory = f"{free / 2**30:.1f} of {total / 2**30:.1f} GiB free"
        return f"{card.name}, capability {capability}, {memory}"

    def __exit__(self, *exception: object) -> None:
        with self._context:
            super().__exit__(*exception)
            self.wait()
            self._queue.release()


@overload(is_halted, target="cuda")
def _is_halted_on_a_gpu(halt: Any) -> Callable[[Any], Any]:
    """Use a volatile load: a plain one would keep finding the old value in the cache."""

    def read_afresh(halt: Any) -> Any:
        return _volatile_byte(halt)

    return read_afresh


@intrinsic
def _volatile_byte(_: Any, array: Any) -> tuple[Any, Callable[..., Any]]:
    """Return ``array[0]`` by a volatile load.

    ``cuda.ldcv`` does not work here: the compiler treats it as pure and moves it out of loops.
    """

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        address = context.make_array(array)(context, builder, values[0]).data
        load = ir.FunctionType(ir.IntType(32), [address.type])
        return builder.asm(load, "ld.volatile.u8 $0, [$1];", "=r,l", [address], side_effect=True)

    return types.uint32(array), emit


@cache
def _thread_for_each(body: Callable[..., None]) -> CudaKernel:
    """Return a kernel in which each thread runs ``body`` on one item."""

    def each(count: int, arguments: tuple[Any, ...]) -> None:
        item = cuda.grid(1)
        if item < count:
            body(item, arguments)

    return CudaKernel(each, largest_block=_ITEMS_PER_BLOCK)


@cache
def _block_for_each(body: Callable[..., None]) -> CudaKernel:
    """Return a kernel in which all the threads of a block run ``body`` on one item."""

    def each_block(arguments: tuple[Any, ...]) -> None:
        body(np.int64(cuda.blockIdx.x), arguments)

    return CudaKernel(each_block, largest_block=LARGEST_PORTABLE_BLOCK)
