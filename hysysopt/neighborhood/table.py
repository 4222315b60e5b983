"""Scans the swaps of a QAP from a table of their deltas, which each move updates in O(n**2).

``shares[i, l]`` is what facility i would cost at location l, with all the others where they are.
The delta of any swap follows from four shares. A move adds an outer product to the shares. The
delta of a swap that involves neither of the moved facilities changes by a product of two
differences (Taillard, 1991), and the other deltas are recomputed from the shares.

Row d of the table holds the swap of each facility i with facility ``(i + d + 1) % n``. So all rows
are equally long and read consecutive facilities, which suits both SIMD and a GPU's warps.

One block owns the tables of one walk. Its threads divide each loop among them with `own_rows`,
`own_columns` and `own_items`.
"""

import warnings
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from hysysopt.device.blocks import (
    add_to,
    block_size_for,
    own_columns,
    own_items,
    own_rows,
    sync_threads,
)
from hysysopt.device.compiling import inline
from hysysopt.device.cpu import Device
from hysysopt.neighborhood.rounds import Durations
from hysysopt.neighborhood.steering import NO_MOVE, Plan, Scanner
from hysysopt.neighborhood.walks import CURRENT, DESCENT_BEST, Walk, worst
from hysysopt.problems.qap import QAP

_SWAP_SECONDS, _ROW_SECONDS, _SWAP_SECONDS_IN_A_THREAD = 0.1e-9, 15e-9, 300e-9
# If the ranges of the flows and of the distances multiply to more than this, rounding errors in the
# large costs hide the differences among the small ones.
_WIDEST_RANGE = 1e13
_FOREVER = np.iinfo(np.int32).max
_FLOW, _DISTANCE, _BY_LOCATION = range(3)


class Terms(NamedTuple):
    """A QAP, rewritten as a sum of terms. Kernels only read these arrays.

    The value is the cost of the two diagonals, plus half of the sum over all terms and pairs of
    facilities of flow times distance. There is one term if either matrix is symmetric, and
    otherwise there are two.

    All but ``likenesses`` have one dtype, which is int32 if the numbers are small enough integers.
    """

    flows: NDArray[np.number]
    """(n_terms, n, n), with zeros on each diagonal."""
    distances: NDArray[np.number]
    """(n_terms, n, n), with zeros on each diagonal."""
    diagonals: NDArray[np.number]
    """(2, n): the diagonals of the problem's flow matrix and distance matrix."""
    likenesses: NDArray[np.int64]
    """(2, n): a label for each facility and each location. Equal labels mean interchangeable."""
    worst: Any
    """A number of that dtype that is larger than any delta."""


class Tables(NamedTuple):
    """The workspace of all walks. Kernels write all but ``terms``. Costs have the terms' dtype."""

    terms: Terms
    shares: NDArray[np.number]
    """(n_walks, n, n): the cost of each facility at each location."""
    differences: NDArray[np.number]
    """(n_walks, n // 2, n): the delta of each swap."""
    tabu: NDArray[np.int32]
    """(n_walks, n // 2, n): the first step at which each swap is not tabu."""
    changes: NDArray[np.number]
    """(n_walks, n_terms, 3, 2 * n): scratch space for the vectors by which a move updates the rest.

    For a swap of r and s, they are the differences between r and s in the flow to each facility, in
    the distance to each facility, and in the distance to each location. The first two are stored
    twice, end to end, so that an index can wrap around without a modulo.
    """


class TableScan:
    """The `Scan` of a QAP under `Swap`."""

    def __init__(self, problem: QAP, device: Device) -> None:
        self._terms, self._device = _terms_of(problem.flow, problem.distance), device
        n, number = problem.n_variables, self._terms.flows.dtype
        size, self.n_slices = n * (n - 1) // 2, n
        self.block_size = device.fitting_block_size(block_size_for(size))
        self.walk_bytes = 2 * n * (n + 6) * number.itemsize
        self.scanner = _scanner(number)
        on_a_core = _SWAP_SECONDS * number.itemsize / 4 + _ROW_SECONDS / n
        entry = on_a_core if device.name == "cpu" else _SWAP_SECONDS_IN_A_THREAD / self.block_size
        products = len(self._terms.flows) * size * entry
        self.durations = Durations(entry, step=2 * products, slice=1.5 * products)

    def allocate(self, n_walks: int) -> Tables:
        (n_terms, n, _), number = self._terms.flows.shape, self._terms.flows.dtype
        # For even n, half of the last row stands for no swap but is updated all the same. It starts
        # as zeros, because arbitrary bits can be floats on which arithmetic is slow.
        differences = np.zeros((n_walks, n // 2, n), number)
        return Tables(
            self._device.upload(self._terms),
            self._device.empty((n_walks, n, n), number),
            self._device.upload(differences),
            self._device.empty(differences.shape, np.int32),
            self._device.empty((n_walks, n_terms, 3, 2 * n), number),
        )


def _terms_of(flow: NDArray[np.number], distance: NDArray[np.number]) -> Terms:
    """Return a QAP's terms, as int32 if every share and delta fits, which is twice as fast."""
    magnitudes = np.abs(flow, dtype=float)
    largest_share = (magnitudes.sum(axis=0) + magnitudes.sum(axis=1) + 1).max()
    largest_share *= np.abs(distance, dtype=float).max() + 1
    number = np.int32 if flow.dtype.kind == "i" and 8 * largest_share < 2**31 else flow.dtype
    if flow.dtype.kind == "f" and _range_of(flow) * _range_of(distance) > _WIDEST_RANGE:
        warnings.warn(
            "The largest flows and distances are so far above the usual ones that the search "
            "loses the differences among those in rounding. Use a smaller penalty, or integers.",
            stacklevel=2,
        )
    likenesses = np.array([_likenesses(flow), _likenesses(distance)])
    diagonals = np.array([flow.diagonal(), distance.diagonal()], number)
    flow, distance = (np.array(each, number) for each in (flow, distance))
    np.fill_diagonal(flow, 0)
    np.fill_diagonal(distance, 0)
    if np.array_equal(distance, distance.T):
        flows, distances = [flow + flow.T], [distance]
    elif np.array_equal(flow, flow.T):
        flows, distances = [flow], [distance + distance.T]
    else:
        flows, distances = [flow, flow.T], [distance, distance.T]
    return Terms(np.array(flows), np.array(distances), diagonals, likenesses, worst(number))


def _range_of(matrix: NDArray[np.number]) -> float:
    """Return the ratio of the largest magnitude to the lower quartile of those that are not 0."""
    magnitudes = abs(matrix[matrix != 0])
    return magnitudes.max() / np.quantile(magnitudes, 0.25) if magnitudes.size else 1.0


def _likenesses(matrix: NDArray[np.number]) -> list[int]:
    """Return for each index the first index that has the same row and the same column."""
    firsts: dict[bytes, int] = {}
    lines = enumerate(zip(matrix, matrix.T, strict=True))
    return [firsts.setdefault(row.tobytes() + column.tobytes(), i) for i, (row, column) in lines]


@inline
def _add_product(
    shares: NDArray[np.number],
    by_facility: NDArray[np.number],
    by_location: NDArray[np.number],
    n: int,
) -> None:
    """Add the outer product of the first n entries of two vectors to ``shares`` (n, n)."""
    for i in own_rows(0, n):
        factor, row = by_facility[uint64(i)], shares[uint64(i)]
        if factor:
            for location in own_columns(0, n):
                add_to(row, uint64(location), factor * by_location[uint64(location)])


@inline
def _refresh(tables: Tables, walk: Walk, n: int, one: int, other: int) -> None:
    """Recompute one swap's delta from the shares, and its tabu step from ``walk.tabu``."""
    low, high = min(one, other), max(one, other)
    wraps = 2 * (high - low) > n
    row, column = (n - high + low - 1, high) if wraps else (high - low - 1, low)
    (flows, distances), w, x = tables.terms[:2], uint64(walk.number), walk.slots.bits[CURRENT]
    i, j, shares = uint64(low), uint64(high), tables.shares[w]
    a, b = uint64(x[i]), uint64(x[j])
    # Correct for the cost between the two facilities. The shares leave it out after the swap, and
    # count it twice before the swap.
    mutual, between = flows[0, i, j], distances[0, a, b]
    if len(flows) == 2:
        mutual, between = mutual + flows[1, i, j], between + distances[1, a, b]
    else:
        mutual *= 2
    change = (shares[i, b] - shares[i, a]) + (shares[j, a] - shares[j, b]) + mutual * between
    tables.differences[w, uint64(row), uint64(column)] = change
    until = min(walk.tabu[i * uint64(n) + b], walk.tabu[j * uint64(n) + a])
    # Swapping interchangeable facilities or locations changes nothing. It is tabu for ever, or the
    # search would always prefer it to a worsening move and never leave a local optimum.
    like = tables.terms.likenesses
    is_idle = like[0, i] == like[0, j] or like[1, a] == like[1, b]
    tables.tabu[w, uint64(row), uint64(column)] = _FOREVER if is_idle else until


@inline
def _load(tables: Tables, walk: Walk, plan: Plan, k: int) -> tuple[Any, Any]:
    """Add facility k to the shares, and return the rank of facilities 0 to k alone.

    The call for the last facility also fills the table of deltas.
    """
    terms, shares, n = tables.terms, tables.shares[walk.number], plan.n
    location = walk.slots.bits[CURRENT, k]
    if k == 0:
        for i in own_rows(0, n):
            for place in own_columns(0, n):
                shares[i, place] = terms.diagonals[0, i] * terms.diagonals[1, place]
    for term in range(len(terms.flows)):
        _add_product(shares, terms.flows[term, k], terms.distances[term, location], n)
    sync_threads()
    if k == n - 1:
        for i in own_rows(0, n):
            for j in own_columns(i + 1, n):
                _refresh(tables, walk, n, i, j)
    return 0, shares[k, location] + (walk.slots.ranks[CURRENT, 1] if k else 0)


@inline
def _locate(tables: Tables, walk: Walk, plan: Plan, order: int) -> None:
    row, i = divmod(order, plan.n)
    walk.move[0], walk.move[1] = i, (i + row + 1) % plan.n


@cache
def _scanner(dtype: np.dtype[Any]) -> Scanner:
    number = dtype.type

    @inline
    def allowed(difference: Any, until: np.int32, criteria: tuple[Any, Any, Any]) -> Any:
        """Return the delta of a swap that is allowed, and otherwise ``barred``, the worst delta."""
        step, aspiration, barred = criteria
        return difference if (until <= step) | (difference < aspiration) else barred

    def scan(tables: Tables, walk: Walk, plan: Plan, first: int, end: int) -> Any:
        """Return the best allowed swap in this thread's share of the range.

        The order of a swap is its flat index in the table. The least delta of each row is found
        first, which needs no branch. Only the best row is then searched for the position.
        """
        differences, tabu = tables.differences[walk.number], tables.tabu[walk.number]
        n, cost, barred = plan.n, walk.slots.ranks[CURRENT, 1], tables.terms.worst
        aspiration = number(max(walk.slots.ranks[DESCENT_BEST, 1] - cost, -barred))
        criteria = np.int32(walk.progress.step), aspiration, barred
        least, best_row = barred, 0
        for row in own_rows(first // n, (end + n - 1) // n):
            in_row, d = barred, uint64(row)
            for i in own_columns(max(first - row * n, 0), min(end - row * n, n)):
                in_row = min(
                    in_row, allowed(differences[d, uint64(i)], tabu[d, uint64(i)], criteria)
                )
            if in_row < least:
                least, best_row = in_row, row
        if least < barred:
            for i in own_columns(max(first - best_row * n, 0), n):
                if allowed(differences[best_row, i], tabu[best_row, i], criteria) == least:
                    return walk.slots.ranks[CURRENT, 0], cost + least, best_row * n + i
        return plan.worst, plan.worst, NO_MOVE

    def follow(tables: Tables, walk: Walk, plan: Plan) -> None:
        """Update the shares and the deltas for the swap of facilities r and s, just made."""
        (flows, distances), n, x = tables.terms[:2], plan.n, walk.slots.bits[CURRENT]
        changes, r, s = tables.changes[walk.number], walk.move[0], walk.move[1]
        for term in range(len(flows)):
            here, there, change = distances[term, x[r]], distances[term, x[s]], changes[term]
            of_r, of_s = flows[term, r], flows[term, s]
            for item in own_items(n):
                i, again, at = uint64(item), uint64(item + n), uint64(x[uint64(item)])
                change[_FLOW, i] = change[_FLOW, again] = of_r[i] - of_s[i]
                change[_DISTANCE, i] = change[_DISTANCE, again] = here[at] - there[at]
                change[_BY_LOCATION, i] = here[i] - there[i]
        sync_threads()
        for term in range(len(flows)):
            a, b = changes[term, _FLOW], changes[term, _DISTANCE]
            _add_product(tables.shares[walk.number], a, changes[term, _BY_LOCATION], n)
            for d in own_rows(0, n >> 1):
                row = tables.differences[walk.number, d]
                for column in own_columns(0, n):
                    i, j = uint64(column), uint64(column + d + 1)
                    add_to(row, i, number(a[j] - a[i]) * number(b[i] - b[j]))
        sync_threads()
        for item in own_items(2 * n):
            moved, other = (r, item) if item < n else (s, item - n)
            if other != moved:
                _refresh(tables, walk, n, moved, other)

    return Scanner(_load, inline(scan), _locate, inline(follow))
