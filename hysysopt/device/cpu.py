"""The CPU as a device: it allocates arrays, and runs kernels on a pool of threads."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from itertools import chain, starmap
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hysysopt.device.clock import Clock, attached_clock
from hysysopt.device.compiling import Kernel, inline
from hysysopt.device.host import free_memory

# The most memory that a search may take, however much is free.
_MOST_BYTES = 1 << 30
_FINISHED = object()
_CACHE_LINE = 64
# Work is split into more parts than there are threads, so that a thread that is still busy with
# something else can leave its share to the others.
_PARTS_PER_THREAD = 4
# A thread is worth starting only if it has this many entries of a graph to read.
_ENTRIES_PER_THREAD = 1 << 19


class Device:
    """Runs kernels on a pool of threads. `Gpu` offers the same calls for a GPU.

    The pool lasts for one fit: a shared one would hang after a fork, and numba's own parallel
    loops survive neither a fork nor two fits at once.
    """

    name = "cpu"
    slowdown = 1
    """Roughly how many times longer one of this device's threads takes than a CPU core."""

    def __init__(self, n_threads: int, clock: Clock) -> None:
        self.n_threads = n_threads
        self.clock = clock
        self.host = ThreadPoolExecutor(n_threads, "hysysopt", initializer=clock.attach)
        self.halt = np.zeros(1, np.uint8)
        """A flag that is set when the fit ends. Long-running kernels poll it with `is_halted`."""
        self.memory_ceiling = _MOST_BYTES
        self.n_reserved = 0
        """How many of the threads kernels leave idle, because other processes need those cores."""
        self.on_exit = ExitStack()
        """What must be freed when the fit ends, however it ends."""
        self._workers: list[Future[None]] = []

    @property
    def closing(self) -> bool:
        return bool(self.halt[0])

    def close(self) -> None:
        """Ask the work under way to end soon."""
        self.halt[0] = 1

    @property
    def width(self) -> int:
        """How many items of `for_each` it takes to keep the device busy."""
        return self.n_threads

    def spare_memory(self) -> int:
        """Return the bytes that a search may take: at most half of what is free.

        It is rounded down to a power of two, so that small changes in the free memory do not
        change a result.
        """
        return min(1 << max(self._free_memory().bit_length() - 2, 0), self.memory_ceiling)

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        """Return an uninitialised array on the device."""
        # The array is aligned to a cache line, so that no SIMD vector straddles two lines.
        n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
        memory = np.empty(n_bytes + _CACHE_LINE, np.uint8)
        return memory[-memory.ctypes.data % _CACHE_LINE :][:n_bytes].view(dtype).reshape(shape)

    def private_rows(self, shape: tuple[int, int], dtype: DTypeLike) -> NDArray[Any]:
        """Return an uninitialised array in which each item of `for_each` writes to its own row.

        The rows may be longer than requested. The CPU pads them to whole pairs of cache lines, to
        avoid false sharing between threads.
        """
        per_pair = 2 * _CACHE_LINE // np.dtype(dtype).itemsize
        return self.empty((shape[0], -(-shape[1] // per_pair) * per_pair), dtype)

    def upload(self, value: Any) -> Any:
        """Return an array, or a tuple with arrays in it, as kernels can read it."""
        return value

    def share(self, array: NDArray[Any]) -> None:
        """Make every `upload` of this array return the same copy, for all kernels to write to."""

    def download(self, array: Any) -> NDArray[Any]:
        """Return a copy on the host, once the work started so far is done."""
        self.wait()
        return array.copy()

    def for_each(self, body: Callable[..., None], count: int, *arguments: Any) -> None:
        """Start ``body(item, arguments)`` for each item below ``count``, in any order."""
        parts = min(_PARTS_PER_THREAD * self.n_threads if self.n_threads > 1 else 1, count)
        calls = [(count * k // parts, count * (k + 1) // parts, arguments) for k in range(parts)]
        self.interleave(starmap(_loop_over(body), [call]) for call in calls)

    def fitting_block_size(self, wanted: int) -> int:
        """Return a number of threads per block that the device supports, near to ``wanted``."""
        return 1

    def for_each_block(
        self, body: Callable[..., None], count: int, block_size: int, *arguments: Any
    ) -> None:
        """Like `for_each`, but all the threads of one block run each item; see `blocks`."""
        self.for_each(body, count, *arguments)

    def interleave(self, jobs: Iterable[Iterator[Any]]) -> None:
        """Start jobs, each an iterator that does a slice of its work whenever it is advanced.

        The threads take slices from the jobs in rotation. So a thread that was busy with something
        else can still join in, and all the jobs end at about the same time.
        """
        self.wait()
        waiting = deque(jobs)

        def work() -> None:
            while not self.closing:
                try:
                    job = waiting.popleft()
                except IndexError:
                    return
                if next(job, _FINISHED) is not _FINISHED:
                    waiting.append(job)

        n_threads = min(max(self.n_threads - self.n_reserved, 1), len(waiting))
        self._workers = [self.host.submit(work) for _ in range(n_threads)]

    def wait(self) -> None:
        """Return when the work started so far is done."""
        while self._workers:
            self._workers.pop().result()

    def _free_memory(self) -> int:
        return free_memory()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self.on_exit.close()
        finally:
            self.close()
            self.host.shutdown(cancel_futures=True)


class CallingThread(Device):
    """A device that runs each kernel at once, on the thread that starts it."""

    def __init__(self) -> None:
        super().__init__(1, Clock())

    def for_each(self, body: Callable[..., None], count: int, *arguments: Any) -> None:
        run_here(body, count, *arguments)

    def interleave(self, jobs: Iterable[Iterator[Any]]) -> None:
        # Advancing a job is what does its work.
        for _ in chain.from_iterable(jobs):
            pass


def threads_for(n_entries: int, most: int) -> Device:
    """Return a device to open for a pass over this many entries, with at most ``most`` threads."""
    n_threads = min(n_entries // _ENTRIES_PER_THREAD, most)
    return Device(n_threads, attached_clock()) if n_threads > 1 else CallingThread()


@inline
def is_halted(halt: NDArray[np.uint8]) -> Any:
    """Return whether `Device.halt` is set."""
    return halt[0]


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether an error means that an allocation failed.

    The CUDA libraries raise different exceptions, which share only the name of the error code.
    """
    return isinstance(error, MemoryError) or "CUDA_ERROR_OUT_OF_MEMORY" in str(error)


def run_here(body: Callable[..., None], count: int, *arguments: Any) -> None:
    """Do the work of `Device.for_each` on the calling thread, with the same compiled code."""
    _loop_over(body)(0, count, arguments)


@cache
def _loop_over(body: Callable[..., None]) -> Kernel:
    def loop(first: int, last: int, arguments: tuple[Any, ...]) -> None:
        for item in range(first, last):
            body(item, arguments)

    return Kernel(loop)
