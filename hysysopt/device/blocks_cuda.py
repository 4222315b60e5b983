"""The GPU's versions of the functions in `blocks` and `bit_operations`.

Importing this module registers them with numba. A block must consist of whole warps.
"""

from collections.abc import Callable
from typing import Any

from numba import cuda
from numba.cuda.extending import overload
from numpy import int32, int64, uint32

from hysysopt.device import bit_operations, blocks
from hysysopt.device.blocks import LARGEST_PORTABLE_BLOCK, WARP, precedes
from hysysopt.device.compiling import signed
from hysysopt.device.spans import Span, add_atomically, spans_of

_ALL_LANES = 0xFFFFFFFF
_MOST_WARPS = LARGEST_PORTABLE_BLOCK // WARP
# With no more shared memory than this for each, a multiprocessor still holds all its blocks.
_SHARED_BYTES = 4096
_Function = Callable[..., Any]


@overload(blocks.thread_index, target="cuda")
def _thread_index() -> _Function:
    return lambda: int64(cuda.threadIdx.x)


@overload(blocks.block_size, target="cuda")
def _block_size() -> _Function:
    return lambda: int64(cuda.blockDim.x)


@overload(blocks.sync_threads, target="cuda")
def _sync_threads() -> _Function:
    return lambda: cuda.syncthreads()


@overload(blocks.own_items, target="cuda")
def _own_items(count):  # type: ignore[no-untyped-def]
    return lambda count: range(int64(cuda.threadIdx.x), signed(count), int64(cuda.blockDim.x))


@overload(blocks.own_rows, target="cuda")
def _own_rows(first, end):  # type: ignore[no-untyped-def]
    return lambda first, end: range(first + (cuda.threadIdx.x >> 5), end, cuda.blockDim.x >> 5)


@overload(blocks.own_columns, target="cuda")
def _own_columns(first, end):  # type: ignore[no-untyped-def]
    return lambda first, end: range(first + (cuda.threadIdx.x & 31), end, WARP)


@overload(blocks.in_shared_memory, target="cuda")
def _in_shared_memory(span: Any) -> _Function:
    number, size = span.dtype, 8 * _SHARED_BYTES // span.dtype.bitwidth

    def if_it_fits(span: Any) -> Any:
        return spans_of(cuda.shared.array(size, number), 0) if span.size <= size else span

    return if_it_fits


@overload(blocks.add_to, target="cuda")
def _add_to(vector: Any, index: Any, amount: Any) -> _Function:
    number = vector.dtype

    def without_waiting(vector: Any, index: Any, amount: Any) -> None:
        """Use an atomic, since ``+=`` would wait for the old value to arrive from the cache."""
        cuda.atomic.add(vector, index, number(amount))

    def to_span(vector: Any, index: Any, amount: Any) -> None:
        add_atomically(vector, index, amount)

    return to_span if isinstance(vector, Span) else without_waiting


@overload(blocks.fetch_add, target="cuda")
def _fetch_add(array, index, amount):  # type: ignore[no-untyped-def]
    return lambda array, index, amount: cuda.atomic.add(array, index, int32(amount))


@overload(blocks.fetch_or, target="cuda")
def _fetch_or(array, index, bits):  # type: ignore[no-untyped-def]
    return lambda array, index, bits: cuda.atomic.or_(array, index, int32(bits))


@overload(blocks.and_into, target="cuda")
def _and_into(array, index, bits):  # type: ignore[no-untyped-def]
    return lambda array, index, bits: cuda.atomic.and_(array, index, int32(bits))


@overload(blocks.max_into, target="cuda")
def _max_into(array, index, value):  # type: ignore[no-untyped-def]
    return lambda array, index, value: cuda.atomic.max(array, index, int32(value))


@overload(bit_operations.lowest_one, target="cuda")
def _lowest_one(word):  # type: ignore[no-untyped-def]
    return lambda word: int64(cuda.ffs(uint32(word))) - 1


@overload(bit_operations.highest_one, target="cuda")
def _highest_one(word):  # type: ignore[no-untyped-def]
    return lambda word: 31 - int64(cuda.clz(uint32(word)))


@overload(bit_operations.count_ones, target="cuda")
def _count_ones(word):  # type: ignore[no-untyped-def]
    return lambda word: int64(cuda.popc(uint32(word)))


@overload(blocks.lanes_where, target="cuda")
def _lanes_where(flag):  # type: ignore[no-untyped-def]
    return lambda flag: int64(uint32(cuda.ballot_sync(_ALL_LANES, flag)))


@overload(blocks.from_lane, target="cuda")
def _from_lane(value, lane):  # type: ignore[no-untyped-def]
    return lambda value, lane: cuda.shfl_sync(_ALL_LANES, value, int32(lane))


@overload(blocks.warp_sum, target="cuda")
def _warp_sum(value: Any) -> _Function:
    def by_halves(value: Any) -> Any:
        total = int64(value)
        for stage in range(5):
            total += cuda.shfl_xor_sync(_ALL_LANES, total, 1 << stage)
        return total

    return by_halves


@overload(blocks.warp_min, target="cuda")
def _warp_min(triple: Any) -> _Function:
    def by_shuffles(triple: Any) -> Any:
        least = triple
        for stage in range(5):
            other = (
                cuda.shfl_xor_sync(_ALL_LANES, least[0], 1 << stage),
                cuda.shfl_xor_sync(_ALL_LANES, least[1], 1 << stage),
                cuda.shfl_xor_sync(_ALL_LANES, least[2], 1 << stage),
            )
            least = other if precedes(other, least) else least
        return least

    return by_shuffles


@overload(blocks.block_min, target="cuda")
def _block_min(first: Any, second: Any, third: Any) -> _Function:
    number = second

    def by_warps(first: Any, second: Any, third: Any) -> tuple[Any, Any, int]:
        """Reduce within each warp by shuffles, and then across the warps."""
        pairs = cuda.shared.array((_MOST_WARPS, 2), number)
        thirds = cuda.shared.array(_MOST_WARPS, int64)
        least, thread = blocks.warp_min((first, second, third)), cuda.threadIdx.x
        if thread % WARP == 0:
            pairs[thread >> 5, 0], pairs[thread >> 5, 1], thirds[thread >> 5] = least
        cuda.syncthreads()
        for warp in range(cuda.blockDim.x >> 5):
            other = pairs[warp, 0], pairs[warp, 1], thirds[warp]
            least = other if precedes(other, least) else least
        return least

    return by_warps
