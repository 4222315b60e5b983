"""The Moves form: a problem given as functions that evaluate and apply a single bit flip.

Through these *move functions* one kernel serves every kind of binary problem. Cost is minimised.
The *rank* of a solution is the pair ``(violation, cost)``, compared in that order.

Problems over permutations have the same form. Their state is the permutation itself, and where a
move function takes the bit i to invert, theirs takes two positions ``i < j`` to swap.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from numpy import uint32
from numpy.typing import DTypeLike, NDArray

from hysysopt.core.search import Candidate
from hysysopt.device.compiling import inline
from hysysopt.device.rng import draw

Bits = NDArray[np.uint32]
"""Solutions packed along the last axis: variable i is bit ``i % 32`` of word ``i // 32``.

At least one bit follows the last variable, and all that follow are 0. The first of them is the
ghost spin of the Couplings form.
"""


_LOWEST_PENALTY_WEIGHT = 1e-3


class State(NamedTuple):
    """One solution, with the running sums that let a flip be evaluated incrementally."""

    bits: Bits
    """(n_words,)."""
    sums: NDArray[np.number]
    """(n_sums,), of `Moves.sum_dtype`. Each kind of problem decides what they mean."""
    activities: NDArray[np.int64]
    """(n_activities,): the left-hand side of each constraint on the problem."""


@inline
def _delta_in_cost(
    data: Any,
    state: State,
    penalty_weights: NDArray[np.float64],
    i: int,
    violation_delta: Any,
    cost_delta: Any,
) -> Any:
    return cost_delta


@inline
def _keep_penalties(
    data: Any,
    state: State,
    penalty_weights: NDArray[np.float64],
    violation: Any,
    share: float,
    temperature: float,
) -> None:
    pass


class MoveFunctions(NamedTuple):
    """The move functions of one kind of problem, marked `inline` to compile for CPU and GPU.

    Their argument ``data`` is `Moves.data`, which they only read. The arrays of a `State` may be
    longer than the sizes in `Moves`, because rows can be padded.
    """

    load: Callable[..., Any]
    """``load(data, state)`` sets the sums from the bits, and returns ``(violation, cost)``.

    It may first repair the solution, which changes the bits.
    """
    trial: Callable[..., Any]
    """``trial(data, state, i, violation, cost)`` returns the rank if bit i were inverted.

    ``violation`` and ``cost`` are the current rank. The state is left as it was.
    """
    apply: Callable[..., None]
    """``apply(data, state, i)`` inverts bit i and updates the sums. A second call undoes it."""
    penalised_delta: Callable[..., Any] = _delta_in_cost
    """Returns the change in cost plus the change in penalties if bit i is inverted.

    The call is ``penalised_delta(data, state, penalty_weights, i, violation_delta, cost_delta)``,
    where the last two are the changes that ``trial`` found. Annealing accepts or rejects a flip by
    this value. If it compared ranks it could never cross infeasible solutions, and would be
    trapped.

    ``penalty_weights`` (n_penalty_weights,) float64 belong to one replica and are only read. Most
    kinds multiply them by a fixed scale, which is estimated from the problem's coefficients.
    """
    update_penalties: Callable[..., None] = _keep_penalties
    """Adjusts one replica's penalty weights in place after a sweep.

    The call is ``update_penalties(data, state, penalty_weights, violation, share, temperature)``,
    where ``share`` is the suggested relative size of the adjustment.
    """
    is_incremental: bool = True
    """If False, ``trial`` takes as long as ``load``, and ignores the rank that it is given.

    It then leaves the cost as it was for a solution that breaks a cardinality group.
    """
    exchanges: bool = False
    """Whether annealing must swap a 1 with a 0, to keep `Moves.cardinality_groups` satisfied."""
    window_trial: Callable[..., Any] | None = None
    """A ``trial`` of consecutive bits, if that is much quicker than trying them one by one.

    The call is ``window_trial(data, state, first, width, violation, cost)``. The window wraps
    around at the last variable.
    """


class Csr(NamedTuple):
    """Lists of indices in CSR format: list k is ``indices[indptr[k]:indptr[k + 1]]``."""

    indptr: NDArray[np.uint32]
    indices: NDArray[np.uint32]

    @classmethod
    def of(cls, matrix: Any) -> Self:
        """Return the columns that each row of a sparse matrix stores."""
        rows = matrix.tocsr()
        return cls(rows.indptr.astype(np.uint32), rows.indices.astype(np.uint32))


@inline
def list_of(lists: Csr, k: Any) -> slice:
    """Return where list k lies in ``lists.indices``."""
    return slice(np.int64(lists.indptr[np.int64(k)]), np.int64(lists.indptr[np.int64(k) + 1]))


class Interactions(NamedTuple):
    """Which variables interact. The rank is a sum of terms, and each term reads one group."""

    groups: Csr
    """The variables of each group."""
    groups_of: Csr
    """For each variable, the groups that contain it."""

    @classmethod
    def of(cls, incidence: Any) -> Self:
        """Build from a sparse matrix with a row for each group and a column for each variable."""
        return cls(Csr.of(incidence), Csr.of(incidence.T))

    def with_rows(self, matrix: sp.csr_array) -> Self:
        """Return these interactions, and a group for the variables of each row of a matrix."""
        indptr, indices = self.groups
        shape = len(indptr) - 1, matrix.shape[1]
        own = sp.csr_array((np.ones(len(indices), bool), indices, indptr), shape)
        return self.of(sp.vstack([own, matrix != 0]))


def _cannot_fail() -> None:
    pass


@dataclass(frozen=True, kw_only=True)
class Moves:
    """A problem as its move functions, their data, and the sizes of the state that they need."""

    functions: MoveFunctions
    data: tuple[Any, ...]
    """Arrays and numbers that the move functions only read."""
    n_variables: int
    value_of: Callable[[Any], Any]
    """Turns a cost, or an array of them, into the problem's own units and sense."""
    cost_scale: float
    """The units of cost in one unit of the user's objective."""
    load_seconds: float
    trial_seconds: float
    """The time of one ``trial`` on one core, as ``load_seconds`` is that of one ``load``.

    Both are estimates from the size of the problem. They decide how much work a kernel is
    given at a time.
    """
    dtype: DTypeLike = np.int64
    """The type of violations and costs: int64 or float64."""
    n_sums: int = 0
    sum_dtype: DTypeLike = np.int64
    n_activities: int = 0
    n_penalty_weights: int = 0
    first_penalty_weight: float = 1.0
    """The value that every penalty weight starts from."""
    cardinality_groups: tuple[Csr, NDArray[np.int64]] | None = None
    """Disjoint groups of variables, and how many of each group are 1 after ``load``."""
    interactions: Interactions | None = None
    is_opaque: bool = False
    """Whether the move functions call a user's code, so that the time estimates may be far off."""
    in_python: bool = False
    """Whether that code is interpreted. It then runs one call at a time, and only on the host."""
    has_penalties: bool = False
    """Whether the cost includes soft constraints, which the kernels round in their own way."""
    raise_if_failed: Callable[[], None] = _cannot_fail
    """Raises any exception that the user's code raised while a kernel was calling it."""

    def move_seconds(self, n_bits: float) -> float:
        """Return the estimated time to try a move that inverts ``n_bits`` bits at once."""
        return self.trial_seconds * (n_bits if self.functions.is_incremental else 1) + 2e-9 * n_bits

    def candidate(self, x: NDArray[np.integer], rank: NDArray[np.number], finder: str) -> Candidate:
        """Return a solution that a kernel has ranked, in the units of the user's objective."""
        violation, cost = rank.tolist()
        # A Python objective may be slow, so a value that came straight from it is not computed
        # again. That of an infeasible solution is, since a cost of 0 may stand in for NaN.
        is_direct = not (violation or self.functions.is_incremental or self.has_penalties)
        is_exact = self.in_python and is_direct
        return Candidate(x, violation, self.value_of(cost), finder, is_exact)


def n_words(n_variables: int) -> int:
    """Return the length of one solution's `Bits`."""
    return n_variables // 32 + 1


def pack(x: NDArray[np.number | np.bool_]) -> Bits:
    """Return the `Bits` of an array of zeros and ones whose last axis runs over the variables."""
    n = x.shape[-1]
    padded = np.zeros((*x.shape[:-1], 32 * n_words(n)), np.uint8)
    padded[..., :n] = x
    return np.packbits(padded, axis=-1, bitorder="little").view(np.uint32)


def unpack(bits: Bits, n_variables: int) -> NDArray[np.uint8]:
    """Undo `pack`."""
    return np.unpackbits(bits.view(np.uint8), axis=-1, count=n_variables, bitorder="little")


@inline
def bit(bits: Bits, i: int) -> uint32:
    """Return variable i, as 0 or 1."""
    return uint32((bits[uint32(i >> 5)] >> uint32(i & 31)) & uint32(1))


@inline
def invert(bits: Bits, i: int) -> None:
    """Invert variable i."""
    bits[uint32(i >> 5)] ^= uint32(1) << uint32(i & 31)


@inline
def randomise(bits: Bits, n_variables: int, key: uint32) -> None:
    """Fill one solution with random bits."""
    last = n_variables >> 5
    for word in range(last + 1):
        bits[word] = draw(key, word)
    bits[last] &= (1 << (n_variables & 31)) - 1


@inline
def updated_weight(penalty_weight: float, is_violated: Any, share: float, highest: float) -> float:
    """Return a penalty weight raised by ``share`` if its constraint is violated, else lowered."""
    moved = penalty_weight * (1 + share) if is_violated else penalty_weight / (1 + share)
    return min(max(moved, _LOWEST_PENALTY_WEIGHT), highest)


@inline
def direction(bits: Bits, i: int) -> np.int64:
    """Return the change in variable i from inverting it: 1 or -1."""
    return 1 - 2 * np.int64(bit(bits, i))


@inline
def invert_only(data: Any, state: State, i: int) -> None:
    """The ``apply`` of a kind of problem that keeps no sums."""
    invert(state.bits, i)


@inline
def swap_only(data: Any, x: NDArray[np.int32], i: int, j: int) -> None:
    """The ``apply`` of a problem over permutations."""
    x[i], x[j] = x[j], x[i]
