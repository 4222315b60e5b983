"""The massively multimodal deceptive problem."""

import reprlib
from collections.abc import Hashable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray

from hysysopt.core import checks
from hysysopt.device.compiling import inline, signed
from hysysopt.forms.exact import BinaryProgram, Conjunctions, bit_of, bits_of
from hysysopt.forms.moves import Interactions, MoveFunctions, Moves, State, bit, direction, invert
from hysysopt.problems.bits import MAX_VARIABLES, BitProblem

_BLOCK = 6
# Values are held as integer millionths, so that their sums are exact.
_SCALE = 1_000_000
_GAINS = np.array([_SCALE, 0, 360_384, 640_576, 360_384, 0, _SCALE])


class MMDP(BitProblem):
    """Goldberg, Deb and Horn's deceptive function of ``k`` blocks of six bits, to be maximised.

    A block with 0 to 6 ones is worth 1, 0, 0.360384, 0.640576, 0.360384, 0 or 1. So single flips
    lead to three ones, while the optimum, ``k``, has equal bits in each block. `decode` gives
    ``{variable: bit}``.

    Parameters
    ----------
    k : int
    permutation : sequence of the integers below ``6 * k``, optional
        Each six consecutive entries are the variables of one block. By default they are in order.
    name : str, optional
    best_known : int or float, optional

    Examples
    --------
    >>> MMDP(2).evaluate([1, 1, 1, 1, 1, 1, 0, 1, 0, 1, 0, 1])
    1.640576
    """

    def __init__(
        self,
        k: int,
        *,
        permutation: ArrayLike | None = None,
        name: str | None = None,
        best_known: float | None = None,
    ) -> None:
        checks.whole(1, MAX_VARIABLES // _BLOCK).check("k", k)
        variables = np.arange(_BLOCK * int(k))
        order = variables if permutation is None else np.asarray(permutation)
        if order.shape != variables.shape or not np.array_equal(np.sort(order), variables):
            raise ValueError(
                f"permutation must hold each of 0 to {variables[-1]} once; "
                f"got {reprlib.repr(order.tolist())}."
            )
        self._block_of = (np.argsort(order) // _BLOCK).astype(np.uint32)
        super().__init__(range(len(order)), sense="max", name=name, best_known=best_known)

    @cached_property
    def _incidence(self) -> sp.csr_array:
        n = self.n_variables
        return sp.csr_array((np.ones(n, np.int64), (self._block_of, np.arange(n))))

    @cached_property
    def moves(self) -> Moves:
        n_blocks = self.n_variables // _BLOCK
        is_in_order = np.array_equal(self._block_of, np.arange(self.n_variables) // _BLOCK)
        return Moves(
            functions=_IN_ORDER if is_in_order else _FUNCTIONS,
            data=_Data(self._block_of, _GAINS),
            n_variables=self.n_variables,
            value_of=lambda cost: -cost / _SCALE,
            cost_scale=_SCALE,
            load_seconds=2e-9 * self.n_variables,
            trial_seconds=8e-9,
            n_sums=n_blocks,
            sum_dtype=np.int8,
            interactions=Interactions.of(self._incidence),
        )

    def proves_optimal(self, x: NDArray[np.number], value: float) -> bool:
        return value == self._bound

    @property
    def _bound(self) -> float:
        return self.n_variables / _BLOCK

    def _binary_program(self) -> BinaryProgram:
        """Return one conjunction for each of the 64 assignments of each block."""
        ways = bits_of(np.arange(1 << _BLOCK), _BLOCK)
        codes = bit_of(np.argsort(self._block_of)).reshape(-1, _BLOCK)
        masks, costs = codes.sum(axis=1).repeat(len(ways)), -_GAINS[ways.sum(axis=1)]
        terms = Conjunctions(masks, (codes @ ways.T).ravel(), np.tile(costs, len(codes)))
        return BinaryProgram(self.n_variables, terms)

    def _evaluate(self, stack: NDArray[np.number]) -> NDArray[np.number]:
        return _GAINS[self._incidence @ stack.T].sum(axis=0) / _SCALE

    def _decode(self, x: NDArray[np.number]) -> dict[Hashable, int]:
        return dict(enumerate(x.tolist()))

    def _content(self) -> tuple[Any, ...]:
        return (self._block_of,)


class _Data(NamedTuple):
    """What the move functions read. ``state.sums[b]`` (int8) counts the ones in block b."""

    block_of: NDArray[np.uint32]
    """Shape (n_variables,): the block that each variable is in."""
    gains: NDArray[np.int64]
    """Shape (7,): the value of a block with 0 to 6 ones, in millionths."""


@inline
def _load(data: _Data, state: State) -> tuple[Any, Any]:
    """Write ``state.sums`` from the bits, and return the violation and the cost."""
    n_blocks, cost = data.block_of.size // _BLOCK, 0
    for block in range(n_blocks):
        state.sums[block] = 0
    for i in range(data.block_of.size):
        state.sums[data.block_of[i]] += bit(state.bits, i)
    for block in range(n_blocks):
        cost -= data.gains[state.sums[block]]
    return 0, cost


@inline
def _trial(data: _Data, state: State, i: int, violation: Any, cost: Any) -> tuple[Any, Any]:
    ones = state.sums[data.block_of[i]]
    return 0, cost + data.gains[ones] - data.gains[ones + direction(state.bits, i)]


@inline
def _apply(data: _Data, state: State, i: int) -> None:
    state.sums[data.block_of[i]] += direction(state.bits, i)
    invert(state.bits, i)


@inline
def _window_trial(
    data: _Data, state: State, first: int, width: int, violation: Any, cost: Any
) -> tuple[Any, Any]:
    """A block keeps its value if all its bits are inverted, so only the window's ends count."""
    n, last = data.block_of.size, first + width - 1
    head, tail = data.block_of[first], data.block_of[last if last < n else last - n]
    cost += _loss(data, state, head, first, width)
    return 0, cost if tail == head else cost + _loss(data, state, tail, first, width)


@inline
def _loss(data: _Data, state: State, block: int, first: int, width: int) -> Any:
    """Return the value that a block of consecutive variables loses if a window is inverted."""
    ones = 0
    for k in range(_BLOCK):
        i = _BLOCK * signed(block) + k
        ones += bit(state.bits, i) ^ (i - first + data.block_of.size * (i < first) < width)
    return data.gains[state.sums[block]] - data.gains[ones]


_FUNCTIONS = MoveFunctions(_load, _trial, _apply)
_IN_ORDER = _FUNCTIONS._replace(window_trial=_window_trial)
