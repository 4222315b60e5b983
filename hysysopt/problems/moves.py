"""The Moves form, through which one kernel serves every kind of binary problem.

Inside it cost is minimised, and solutions rank by ``(violation, cost)``.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy import uint32
from numpy.typing import NDArray

from hysysopt.core.compiling import inline

Bits = NDArray[np.uint32]
"""Solutions packed along the last axis: variable i is bit ``i % 32`` of word ``i // 32``.

At least one bit follows the last variable, and all that follow are 0.
"""


class State(NamedTuple):
    """One solution, with whatever running sums its kind keeps to make `Rules.delta` cheap."""

    bits: Bits
    sums: NDArray[Any]


class Rules(NamedTuple):
    """A kind's functions, each written once and marked `inline` for both devices."""

    load: Callable[..., Any]
    """``load(data, state)`` sets the sums from the bits, and returns ``(violation, cost)``."""
    delta: Callable[..., Any]
    """``delta(data, state, i)`` returns the change in both from inverting bit i."""
    apply: Callable[..., None]
    """``apply(data, state, i)`` inverts bit i and updates the sums. Twice is an undo."""


@dataclass(frozen=True)
class Moves:
    """A binary problem as single-bit moves."""

    rules: Rules
    data: tuple[Any, ...]
    """Arrays and numbers that the rules only read."""
    n_variables: int
    n_sums: int
    dtype: np.dtype
    """Of sums, violations and costs: int64 or float64."""
    load_work: int
    """Roughly how many terms a load reads, from which the time of a round is foreseen."""
    value_of: Callable[[Any], Any]
    """Turns a cost into the problem's own units and sense."""


def n_words(n_variables: int) -> int:
    """Return the length of one solution's `Bits`."""
    return n_variables // 32 + 1


def pack(x: NDArray[Any]) -> Bits:
    """Return the `Bits` of one solution or a stack."""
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
