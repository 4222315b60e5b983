"""Primitives that let one function run as a block of threads on either device.

On a GPU a block is a CUDA thread block. On the CPU it is a single thread, so there is nothing to
share out or to synchronise. These are the CPU's versions; `blocks_cuda` has the GPU's.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hysysopt.device.compiling import inline, signed

WARP = 32
LARGEST_PORTABLE_BLOCK = 512
_MOVES_PER_THREAD, _MOST_THREADS = 8, 256


def block_size_for(size: int) -> int:
    """Return how many threads a scan of ``size`` moves can keep busy."""
    return min(size // _MOVES_PER_THREAD, _MOST_THREADS)


@inline
def thread_index() -> int:
    """Return the index of the calling thread within its block."""
    return 0


@inline
def block_size() -> int:
    """Return the number of threads in the block."""
    return 1


@inline
def sync_threads() -> None:
    """Wait for all threads of the block. What they have written is then visible to each."""


@inline
def own_items(count: int) -> range:
    """Return the calling thread's share of ``range(count)``."""
    return range(count)


@inline
def own_rows(first: int, end: int) -> range:
    """Return the calling thread's share of an outer loop whose inner loop is over `own_columns`.

    On a GPU the rows are shared among the warps of the block.
    """
    return range(first, end)


@inline
def own_columns(first: int, end: int) -> range:
    """Return the calling thread's share of an inner loop whose outer loop is over `own_rows`.

    On a GPU the columns are shared among the lanes of a warp. On the CPU they form one contiguous
    range, which the compiler can vectorise.
    """
    return range(first, end)


@inline
def in_shared_memory(span: Any) -> Any:
    """Return room for a copy of a span in the block's fast memory, or else the span itself.

    A kernel may call this only once. It copies the content there and back itself.
    """
    return span


@inline
def add_to(vector: NDArray[np.number], index: Any, amount: Any) -> None:
    """Add to an entry. Until the next `sync_threads`, other threads may only add to it too."""
    vector[index] += amount


@inline
def fetch_add(array: NDArray[np.int32], index: Any, amount: int) -> int:
    """Atomically add to ``array[index]``, and return its old value."""
    old = array[index]
    array[index] = old + amount
    return old


@inline
def fetch_or(array: NDArray[np.int32], index: Any, bits: int) -> int:
    """Atomically set these bits of ``array[index]``, and return its old value."""
    old = array[index]
    array[index] = old | bits
    return old


@inline
def and_into(array: NDArray[np.int32], index: Any, bits: int) -> None:
    """Atomically clear all but these bits of ``array[index]``."""
    array[index] &= bits


@inline
def max_into(array: NDArray[np.int32], index: Any, value: int) -> None:
    """Atomically replace ``array[index]`` by ``value`` if that is larger."""
    array[index] = max(array[index], value)


@inline
def block_min(first: Any, second: Any, third: int) -> tuple[Any, Any, int]:
    """Return the lexicographically smallest of the triples that the threads pass.

    All threads of the block must call it, and it synchronises them. The threads must synchronise
    again before the next call, which reuses the same shared memory.
    """
    return first, second, third


@inline
def lanes_where(flag: Any) -> int:
    """Return a mask with bit k set if thread k passes a true flag.

    This and the next three functions work within one warp. All its threads must call them.
    """
    return signed(flag)


@inline
def from_lane(value: Any, lane: int) -> Any:
    """Return the value that thread ``lane`` passes."""
    return value


@inline
def warp_sum(value: int) -> int:
    """Return the sum of the integers that the threads pass."""
    return value


@inline
def warp_min(triple: tuple[Any, Any, int]) -> tuple[Any, Any, int]:
    """Return the least of the triples that the threads pass; see `precedes`."""
    return triple


@inline
def precedes(one: tuple[Any, Any, int], other: tuple[Any, Any, int]) -> bool:
    """Return whether one triple is lexicographically less than another."""
    if one[0] != other[0]:
        return one[0] < other[0]
    return one[1] < other[1] or (one[1] == other[1] and one[2] < other[2])
