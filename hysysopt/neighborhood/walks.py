"""The state of many walks, on either device. Between rounds nothing else is kept.

A walk is a series of *legs*. Each starts from a solution, and takes steps until it gains no more.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hysysopt.core.compiling import inline
from hysysopt.core.devices import Device
from hysysopt.neighborhood.replicas import copy_words
from hysysopt.problems.ranks import better

CURRENT, NEXT, LEG_BEST, HOME = range(4)
"""The rows of `Walk.kept`. NEXT has the rank of the best move so far of the scan under way."""

_N_KEPT = 4
# Two threads of the CPU that wrote to one pair of cache lines would slow each other.
_APART_BYTES = 128
_COUNTERS = (
    "n_loaded",  # Slices of the work that starts a leg.
    "cursor",  # The next move of the scan.
    "choice",  # The order of the move in NEXT.
    "has_moved",
    "step",
    "last_gain",
    "n_failures",  # Legs in a row that did not improve on HOME.
    "n_found",
    "worst_found",
    "n_evaluations",
)
_FIELDS = {
    "names": [*_COUNTERS, "seconds", "key"],
    "formats": ["i8"] * len(_COUNTERS) + ["f8", "u4"],
}
PROGRESS = np.dtype((np.record, _FIELDS | {"itemsize": 2 * _APART_BYTES, "aligned": True}))


class Shelf(NamedTuple):
    """Solutions as words, each with its violation and cost."""

    words: NDArray[Any]
    ranks: NDArray[Any]


class Walk(NamedTuple):
    """Views of one walk's part of `Walks`."""

    number: int
    progress: Any
    kept: Shelf
    found: Shelf
    """The best distinct solutions of this round."""
    tabu: NDArray[np.int32]
    move: NDArray[np.int64]


class Sizes(NamedTuple):
    """The lengths of a walk's ``found``, ``tabu`` and ``move``."""

    n_found: int
    n_attributes: int
    k: int


class Walks(NamedTuple):
    """The fields of `Walk`, with one more axis in front."""

    progress: NDArray[Any]
    kept: Shelf
    found: Shelf
    tabu: NDArray[np.int32]
    move: NDArray[np.int64]

    @classmethod
    def starting(
        cls,
        starts: NDArray[Any],
        keys: NDArray[np.int64],
        sizes: Sizes,
        number: DTypeLike,
        device: Device,
    ) -> Self:
        """Return a walk from each row of words."""
        (count, n_words), (n_found, n_attributes, k) = starts.shape, sizes

        def zeros(n_rows: int, dtype: DTypeLike, *width: int) -> NDArray[Any]:
            row_bytes = np.dtype(dtype).itemsize * (width[0] if width else 1)
            padding = -(-_APART_BYTES // row_bytes) * (device.name == "cpu")
            return np.zeros((count, n_rows + padding, *width), dtype)

        def shelf(n_rows: int) -> Shelf:
            return Shelf(zeros(n_rows, starts.dtype, n_words), zeros(n_rows, number, 2))

        progress, kept = np.zeros(count, PROGRESS), shelf(_N_KEPT)
        progress["key"], kept.words[:, CURRENT], kept.ranks[:, HOME] = keys, starts, worst(number)
        tabu, move = zeros(n_attributes, np.int32), zeros(k, np.int64)
        return device.upload(cls(progress, kept, shelf(n_found), tabu, move))

    @staticmethod
    def walk_bytes(x: NDArray[Any], sizes: Sizes) -> int:
        n_found, n_attributes, k = sizes
        return (_N_KEPT + n_found) * (x.nbytes + 16) + 4 * n_attributes + 8 * k + 8 * _APART_BYTES


def worst(number: DTypeLike) -> Any:
    """Return a number of this type that no violation, cost or difference reaches."""
    dtype: Any = np.dtype(number)
    return dtype.type(np.inf if dtype.kind == "f" else np.iinfo(dtype).max)


@inline
def shelf_of(shelves: Shelf, w: int) -> Shelf:
    """Return one walk's shelf."""
    return Shelf(shelves.words[w], shelves.ranks[w])


@inline
def rank_of(shelf: Shelf, row: int) -> tuple[Any, Any]:
    """Return the violation and the cost of a row."""
    return shelf.ranks[row, 0], shelf.ranks[row, 1]


@inline
def beats(shelf: Shelf, row: int, other: Shelf, other_row: int) -> bool:
    """Return whether the first row is strictly better than the second."""
    violation, cost = rank_of(other, other_row)
    return better(shelf.ranks[row, 0], shelf.ranks[row, 1], violation, cost)


@inline
def copy_row(shelf: Shelf, row: int, target: Shelf, target_row: int) -> None:
    """Copy a solution with its rank."""
    copy_words(shelf.words[row], target.words[target_row])
    target.ranks[target_row, 0], target.ranks[target_row, 1] = rank_of(shelf, row)


@inline
def offer(walk: Walk, row: int, n_best: int) -> None:
    """Put a kept solution among those found, if it is new and one of the best."""
    progress, kept, found = walk.progress, walk.kept, walk.found
    is_full = progress.n_found == n_best
    if is_full and not beats(kept, row, found, progress.worst_found):
        return
    for slot in range(progress.n_found):
        if _are_equal(kept.words[row], found.words[slot]):
            return
    copy_row(kept, row, found, progress.worst_found if is_full else progress.n_found)
    progress.n_found += not is_full
    progress.worst_found = 0
    for slot in range(1, progress.n_found):
        if beats(found, progress.worst_found, found, slot):
            progress.worst_found = slot


@inline
def _are_equal(x: NDArray[Any], other: NDArray[Any]) -> bool:
    word = 0
    while word < x.size and x[word] == other[word]:
        word += 1
    return word == x.size
