"""Metropolis steps by multispin coding, for weights of +-1. Both devices share this part.

A *word* holds one node's bit in many replicas. An edge is *costly* if its weight is +1 and its ends
differ, or its weight is -1 and they agree. Flipping a node of degree d with u costly edges changes
the cost by ``d - 2u``. Metropolis accepts the flip if ``2u + m >= d``, where the noise m is the
integer part of the temperature times an exponential variate. A *counter* holds ``2u + m`` for all
the replicas at once, as one word for each binary digit, lowest first.

Every replica gets its own noise, because replicas that share it converge to the same state. That is
cheap because m has a geometric distribution, whose binary digits are independent: each digit is
read from a precomputed row of random bits that are 1 with the right probability.

Edges are read four at a time. A node's edges are padded with edges to itself, which are never
costly.
"""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hysysopt.device.circuits import circuit, majority, rotated
from hysysopt.device.compiling import inline
from hysysopt.forms.couplings import Couplings
from hysysopt.forms.per_graph import per_graph

Word = Any
Counter = tuple[Word, ...]

# A counter of k + 2 digits serves degrees up to 2**k. Short counters are faster, so the code is
# compiled for each of these k. A tier is passed as a tuple of k + 2 zeros, because numba knows the
# length of a tuple at compile time.
_TIERS = 2, 4, 6, 11, 22
_TO_4, _TO_16, _TO_64, _TO_2048, _TO_ANY = ((0,) * (k + 2) for k in _TIERS)
_LARGEST_DEGREE = 1 << _TIERS[-1]
_MOST_ENTRIES = 1 << 30
_MOST_REPEATS = 4

NOISE_PLACES = 1024
"""A word of noise is read at one of this many positions in its row, and then rotated."""
_ROW = NOISE_PLACES + 32
_N_DIGITS = _TIERS[-2]
# What each row of the noise table holds: d >= 0 stands for digit d of m, and -k for whether m is at
# least 2**k. They are ordered so that a short tier needs only the first few rows.
_ROWS = [row for low, k in pairwise((0, *_TIERS[:-1])) for row in (*range(low, k), -k)]


@per_graph
def in_units(graph: Couplings) -> tuple[Couplings, float] | None:
    """Return the graph with weights of +-1 and the size of that unit, or None if unsuitable.

    The unit is the smallest absolute weight. An edge that weighs several units becomes that many
    parallel edges, which also covers small fields, as they are edges to the ghost spin. A graph is
    unsuitable if a weight is no multiple of the unit, or if it would get too many edges.
    """
    sizes = np.abs(graph.weights)
    unit = float(sizes.min()) if sizes.size else 1.0
    if float(sizes.sum(dtype=float)) > min(_MOST_REPEATS * sizes.size, _MOST_ENTRIES) * unit:
        return None
    if sizes.max(initial=0) > unit:
        repeats = np.rint(sizes / unit).astype(np.int64)
        if not np.allclose(repeats * unit, sizes, rtol=1e-9, atol=0):
            return None
        indptr = np.append(0, repeats.cumsum())[graph.indptr].astype(np.uint32)
        graph = Couplings(indptr, graph.neighbours.repeat(repeats), graph.weights.repeat(repeats))
    if np.diff(graph.indptr)[:-1].max() > _LARGEST_DEGREE:
        return None
    return graph._replace(weights=np.sign(graph.weights).astype(np.int8)), unit


def noise_table(temperatures: NDArray[np.float64], top_degree: int) -> NDArray[np.uint32]:
    """Return the rows of random bits for each temperature, which is in units of the weights.

    The result has shape (n_temperatures, n_rows * _ROW). It has only the rows that degrees up to
    ``top_degree`` need.
    """
    k = next((k for k in _TIERS[:-1] if top_degree <= 1 << k), _N_DIGITS)
    return _noise_table(tuple(temperatures.tolist()), k)


@lru_cache(4)
def _noise_table(temperatures: tuple[float, ...], k: int) -> NDArray[np.uint32]:
    rows = np.array(_ROWS[: _ROWS.index(-k) + 1])
    with np.errstate(divide="ignore", over="ignore"):
        reaches = np.exp(-(2.0 ** abs(rows)) / np.array(temperatures)[:, None])
    chances = np.where(rows < 0, reaches, reaches / (1 + reaches))
    counts = np.rint(chances * 32 * _ROW).astype(np.uint16)
    table = np.zeros((len(temperatures), len(rows), _ROW), np.uint32)
    for row, order in enumerate(_shuffled_bits()[: len(rows)]):
        # Most of the higher digits are always 0.
        used = counts[:, row] > 0
        table[used, row] = np.packbits(order < counts[used, row, None], axis=1).view(np.uint32)
    return table.reshape(len(temperatures), -1)


@cache
def _shuffled_bits() -> NDArray[np.uint16]:
    """Return a fixed random permutation of the bit positions of each row of noise."""
    ordered = np.tile(np.arange(32 * _ROW, dtype=np.uint16), (len(_ROWS), 1))
    return np.random.default_rng(0).permuted(ordered, axis=1)


def _full_add(a: Word, b: Word, c: Word) -> tuple[Word, Word]:
    return a ^ b ^ c, majority(a, b, c)


@circuit
def noisy_counter(
    tier: Counter, own: Word, noise: NDArray[np.uint32], place: Any, rotation: Any
) -> Counter:
    """Return a counter that holds the noise m, or at least 2**k if m is that large.

    ``own`` only gives the width of a word. The rows of one temperature are read from
    ``noise[place]`` onwards. Beyond degree 2,048 k stays 11, so large noise is cut short, but that
    matters only at temperatures of hundreds of units.
    """
    k = min(len(tier) - 2, _N_DIGITS)
    rows = map(_ROWS.index, (*range(k), -k))
    digits = [rotated(noise[place + row * _ROW], rotation) for row in rows]
    return *digits, *[0] * (len(tier) - len(digits))


def add_four(counter: Counter, costly: Iterable[Word]) -> Counter:
    """Add 2 to a counter for each of four edges that is costly, by carry-save addition."""
    a, b, c, d = costly
    ones, first_pair = _full_add(counter[1], a, b)
    ones, second_pair = _full_add(ones, c, d)
    twos, carry = _full_add(counter[2], first_pair, second_pair)
    higher = []
    for digit in counter[3:]:
        higher.append(digit ^ carry)
        carry = digit & carry
    return counter[0], ones, twos, *higher


@circuit
def masked(counter: Counter, mask: Word) -> Counter:
    """Return the counter where ``mask`` is 1, and 0 elsewhere."""
    return tuple(digit & mask for digit in counter)


@circuit
def total(first: Counter, second: Counter) -> Counter:
    """Return the sum of two counters, of which at most one holds noise."""
    digits, carry = [first[0] | second[0]], 0
    for a, b in zip(first[1:], second[1:], strict=True):
        digit, carry = _full_add(a, b, carry)
        digits.append(digit)
    return tuple(digits)


@circuit
def after_step(own: Word, counter: Counter, degree: Any) -> Word:
    """Return the word ``own``, flipped in the replicas whose counter is at least ``degree``."""
    reached = 0xFFFFFFFF
    for place, digit in enumerate(counter):
        reached = majority(reached, digit, ((degree >> place) & 1) - 1)
    return own ^ reached


def needs_widest_tier(top_degree: int) -> bool:
    """Return whether a degree is over 2,048. Otherwise kernels need not compile that tier."""
    return bool(top_degree > 1 << _TIERS[-2])


def by_degree(step: Callable[..., Word], *, has_widest: bool) -> Callable[..., Word]:
    """Return a function that calls ``step(tier, arguments)`` with the shortest tier that fits."""
    # Without the widest tier, the last two branches are one.
    last = _TO_ANY if has_widest else _TO_2048

    def dispatch(degree: int, arguments: tuple[Any, ...]) -> Word:
        if degree <= 4:
            return step(_TO_4, arguments)
        if degree <= 16:
            return step(_TO_16, arguments)
        if degree <= 64:
            return step(_TO_64, arguments)
        if has_widest and degree <= 2048:
            return step(_TO_2048, arguments)
        return step(last, arguments)

    return inline(dispatch)
