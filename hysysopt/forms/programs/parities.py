"""A polynomial of bits as a weighted sum of parities, which is its expansion in Walsh functions.

A parity is 1 if an odd number of its bits are 1. With two bits it is an edge of a cut, so this
extends the Couplings form to terms in up to four variables.
"""

from itertools import product
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hysysopt.forms.programs.layout import Layout
from hysysopt.forms.programs.program import IntegerProgram, Integers


class Products(NamedTuple):
    """A cost over bits, but for a constant: the sum of weights times products of four factors."""

    weights: Integers
    """(n_products,)."""
    bits: NDArray[np.uint32]
    """(n_products, 4). An unused place has the number of variables, and is never anything but 0."""
    starts: Integers
    strides: Integers
    """(n_products, 4), like ``starts``: a factor is its start plus its stride times its bit."""

    @classmethod
    def of(cls, program: IntegerProgram, layout: Layout) -> Self:
        """Return the cost of a program of bits, whose layout must have no entries of rows."""
        n, pairs = program.n_variables, program.pairs.tocoo()
        indptr, entries, factors = layout.terms
        owners = np.arange(n + 1).repeat(np.diff(indptr))
        # The layout lists a term at each of its variables, and the others in rising order.
        is_first = owners < entries["a"]
        entries, owners = entries[is_first], owners[is_first]
        terms = np.column_stack([owners, *(entries[name] for name in "abc")])
        plain = np.full((n + pairs.nnz, 4), n)
        plain[:, 0], plain[n:, 1] = np.append(np.arange(n), pairs.row), pairs.col
        weights = program.linear, pairs.data, entries["weight"] // factors["stride"][owners]
        return cls(
            np.concatenate(weights).astype(np.int64),
            np.vstack([plain, terms]).astype(np.uint32),
            np.vstack([plain == n, factors["start"][terms]]),
            np.vstack([plain < n, factors["stride"][terms]]),
        )


class Parities(NamedTuple):
    """The same cost, but for a constant and rounding. Each parity is listed at each of its bits."""

    indptr: NDArray[np.uint32]
    weights: NDArray[np.floating]
    others: NDArray[np.uint32]
    """(n_entries, 3): the parity's other bits, padded as in `Products`."""

    @classmethod
    def of(cls, products: Products, n_variables: int) -> Self:
        """Return the parities of some products."""
        bits, weights = _merged(*_in_spins(products, n_variables))
        parities, places = np.nonzero(bits < n_variables)
        order = np.argsort(bits[parities, places], kind="stable")
        parities, places = parities[order], places[order, None]
        others = bits[parities[:, None], np.arange(3) + (np.arange(3) >= places)]
        counts = np.bincount(bits.ravel(), minlength=n_variables)[:n_variables]
        # A product of spins is 1 less twice the parity of their bits.
        return cls(np.append(0, counts.cumsum()).astype(np.uint32), -2 * weights[parities], others)


def n_parities_at_most(layout: Layout) -> int:
    """Return how many parities the terms of a layout have before equal ones are merged."""
    indptr, entries, factors = layout.terms
    # A factor that is no multiple of a spin doubles their number.
    growth = 1 + (factors["stride"] != 0) * (2 * factors["start"] + factors["stride"] != 0)
    each = growth[entries["a"]] * growth[entries["b"]] * growth[entries["c"]]
    return int(growth.repeat(np.diff(indptr)) @ each // 3 + 2 * len(layout.pairs.weights))


def _in_spins(products: Products, none: int) -> tuple[NDArray[np.uint32], NDArray[np.float64]]:
    """Put (1 - spin) / 2 in place of each bit. Return the sorted spins and weight of each term."""
    halves = products.strides / 2
    centres, all_bits, all_weights = products.starts + halves, [], []
    for is_spin in map(np.array, product([False, True], repeat=4)):
        weights = products.weights * np.where(is_spin, -halves, centres).prod(axis=1)
        all_bits.append(np.sort(np.where(is_spin, products.bits[weights != 0], none), axis=1))
        all_weights.append(weights[weights != 0])
    return np.vstack(all_bits).astype(np.uint32), np.concatenate(all_weights)


def _merged(
    bits: NDArray[np.uint32], weights: NDArray[np.float64]
) -> tuple[NDArray[np.uint32], NDArray[np.float64]]:
    order = np.lexsort(bits.view(np.uint64).T)
    bits, is_new = bits[order], np.ones(len(order), bool)
    is_new[1:] = (bits[1:] != bits[:-1]).any(axis=1)
    sums = np.bincount(is_new.cumsum() - 1, weights[order])
    return bits[is_new][sums != 0], sums[sums != 0]
