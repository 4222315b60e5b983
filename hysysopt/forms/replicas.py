"""The two containers of solutions: `Replicas` are being searched, and `Solutions` are results."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hysysopt.device.compiling import inline
from hysysopt.device.cpu import Device
from hysysopt.forms.moves import Bits, Moves, State, n_words
from hysysopt.forms.ranks import Ranks

Allocator = Callable[[tuple[int, int], DTypeLike], Any]
"""Returns an uninitialised array of a shape and a dtype, as `np.empty` and `Device.empty` do."""


class Solutions(NamedTuple):
    """Solutions with their ranks. The parts of a search pass them on sorted, best first."""

    bits: Bits
    """(k, n_words)."""
    ranks: Ranks
    """(k, 2)."""


class Replicas(NamedTuple):
    """Solutions with all that the move functions need, one in each row, on either device."""

    bits: Bits
    """(k, n_words). For a problem over permutations, a row is the permutation itself, as int32."""
    sums: NDArray[np.number]
    """(k, n_sums): the running sums that make a trial cheap."""
    activities: NDArray[np.int64]
    """(k, n_activities): the left-hand side of each constraint."""
    ranks: Ranks
    """(k, 2)."""

    @classmethod
    def allocate(
        cls, moves: Moves, size: int, empty: Allocator = np.empty, like: Bits | None = None
    ) -> Self:
        """Return ``size`` uninitialised replicas.

        A solution is packed bits, unless ``like`` gives an example with another length and dtype.
        """
        return cls(*(empty((size, width), dtype) for width, dtype in _columns(moves, like)))

    def first(self, count: int) -> Self:
        """Return a view of the first rows."""
        return type(self)(*(array[:count] for array in self._arrays))

    def copy(self) -> Self:
        """Return a copy on the host."""
        return type(self)(*(array.copy() for array in self._arrays))

    def assign(self, rows: int | slice, source: "Replicas", source_rows: int | slice) -> None:
        """Overwrite some rows on the host with rows of ``source``."""
        for own, given in zip(self._arrays, source._arrays, strict=True):
            own[rows] = given[source_rows]

    @property
    def _arrays(self) -> tuple[NDArray[Any], ...]:
        return self

    @staticmethod
    def row_bytes(moves: Moves, like: Bits | None = None) -> int:
        """Return the memory that one replica takes, with the penalty weights that it may have."""
        own = sum(width * np.dtype(dtype).itemsize for width, dtype in _columns(moves, like))
        return own + 8 * moves.n_penalty_weights


def _columns(moves: Moves, like: Bits | None) -> list[tuple[int, DTypeLike]]:
    return [
        (n_words(moves.n_variables), np.uint32) if like is None else (len(like), like.dtype),
        (moves.n_sums, moves.sum_dtype),
        (moves.n_activities, np.int64),
        (2, moves.dtype),
    ]


def better_solutions(*candidates: Solutions | None) -> Solutions | None:
    """Return the first of the candidates whose best solution is best."""
    return min(filter(None, candidates), key=lambda each: each.ranks[0].tolist(), default=None)


def download_rows(bits: Bits, rows: NDArray[np.intp], n_variables: int, device: Device) -> Bits:
    """Return some of the solutions on the device."""
    return gathered_rows(bits, rows, n_words(n_variables), device)


def gathered_rows(array: Any, rows: NDArray[np.intp], length: int, device: Device) -> NDArray[Any]:
    """Return the start of some rows of an array on the device, without moving the others."""
    gathered = device.empty((len(rows), length), array.dtype)
    device.for_each(_gather, gathered.size, array, device.upload(rows), gathered)
    return device.download(gathered)


@inline
def _gather(item: int, arguments: tuple[NDArray[Any], NDArray[np.intp], NDArray[Any]]) -> None:
    """Write one entry of ``gathered`` (k, length), whose row j is row ``rows[j]`` of ``array``."""
    array, rows, gathered = arguments
    k, place = divmod(item, gathered.shape[1])
    gathered[k, place] = array[rows[k], place]


@inline
def state_of(replicas: Replicas, row: int) -> State:
    """Return a view of one replica, as the move functions take it."""
    return State(replicas.bits[row], replicas.sums[row], replicas.activities[row])


@inline
def copy_replica(source: Replicas, source_row: int, target: Replicas, row: int) -> None:
    """Overwrite a row of ``target``, whose rows are at least as long as those of ``source``."""
    for k in range(2):
        target.ranks[row, k] = source.ranks[source_row, k]
    for word in range(source.bits.shape[1]):
        target.bits[row, word] = source.bits[source_row, word]
    for k in range(source.sums.shape[1]):
        target.sums[row, k] = source.sums[source_row, k]
    for k in range(source.activities.shape[1]):
        target.activities[row, k] = source.activities[source_row, k]
