"""Products of variables, which are the columns of a model's objective and constraints."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray

from hysysopt.forms.programs.program import Integers
from hysysopt.forms.rows import Bounds


class Monomials(NamedTuple):
    """Monomial k is the product of the next ``degrees[k]`` variables of ``factors``.

    In the *normal order* each occurs once: first the constant 1, then every variable, and then the
    products by degree. Variable j then is column ``1 + j``.
    """

    degrees: Integers
    factors: Integers

    @classmethod
    def linear(cls, n_variables: int) -> Self:
        """Return the constant and the variables."""
        return cls(np.minimum(np.arange(n_variables + 1), 1), np.arange(n_variables))

    def followed_by(self, degrees: ArrayLike, factors: ArrayLike) -> "Monomials":
        """Return these monomials and some more."""
        more = np.asarray(degrees, np.int64), np.asarray(factors, np.int64)
        return Monomials(*map(np.append, self, more))

    def where(self, keep: NDArray[np.bool_]) -> "Monomials":
        """Return some of the monomials."""
        return Monomials(self.degrees[keep], self.factors[keep.repeat(self.degrees)])

    def exponents(self, n_variables: int) -> sp.csr_array:
        """Return the exponent of each variable in each monomial."""
        arrays = (
            np.ones_like(self.factors),
            self.factors.copy(),
            np.append(0, self.degrees.cumsum()),
        )
        exponents = sp.csr_array(arrays, (len(self.degrees), n_variables))
        exponents.sum_duplicates()
        return exponents

    def blocks(self) -> Iterator[Integers]:
        """Yield each run of monomials of one degree as an array with a row of factors for each."""
        ends, place = np.flatnonzero(np.diff(self.degrees, prepend=-1, append=-1)).tolist(), 0
        for first, end in pairwise(ends):
            shape = end - first, int(self.degrees[first])
            yield self.factors[place : (place := place + shape[0] * shape[1])].reshape(shape)

    def at(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return the monomials (k, n_monomials) at the variables' values (k, n_variables)."""
        products, first = np.ones((len(values), len(self.degrees)), values.dtype), 0
        for block in self.blocks():
            for factors in block.T:
                products[:, first : first + len(block)] *= np.take(values, factors, axis=1)
            first += len(block)
        return products

    def bounds(self, lower: NDArray[Any], upper: NDArray[Any]) -> Bounds:
        """Return a range for each monomial that includes 0, given the ranges of the variables."""
        sizes, signs = np.maximum(-lower, upper), (lower >= 0).astype(lower.dtype)
        most, is_never_negative = self.at(np.array([sizes, signs]))
        least, variables = (is_never_negative - 1) * most, slice(1, 1 + len(lower))
        least[variables], most[variables] = np.minimum(lower, 0), np.maximum(upper, 0)
        return least, most

    def normalised(
        self, is_bit: NDArray[np.bool_], is_spin: NDArray[np.bool_]
    ) -> tuple["Monomials", Integers]:
        """Return the distinct monomials in the normal order, and the column of each of these.

        A power of a bit is that bit, and the square of a spin is 1.
        """
        n, exponents = len(is_bit), self.exponents(len(is_bit))
        exponents.data[is_bit[exponents.indices]] = 1
        exponents.data[is_spin[exponents.indices]] %= 2
        factors, degrees = exponents.indices.repeat(exponents.data), exponents.sum(axis=1)
        starts, columns = degrees.cumsum() - degrees, np.zeros(len(degrees), np.int64)
        columns[degrees == 1] = 1 + factors[starts[degrees == 1]]
        distinct = self.linear(n)
        for degree in np.flatnonzero(np.bincount(degrees)[2:]) + 2:
            own = np.flatnonzero(degrees == degree)
            block = factors[starts[own] + np.arange(degree)[:, None]]
            order = _lexical_order(block, n)
            is_new = np.diff(block[:, order], prepend=-1).any(axis=0)
            columns[own[order]] = len(distinct.degrees) - 1 + is_new.cumsum()
            new = block[:, order[is_new]].T
            distinct = distinct.followed_by(np.full(len(new), degree), new.ravel())
        return distinct, columns


def _lexical_order(block: Integers, n: int) -> NDArray[np.intp]:
    """Return the order of columns of numbers below n. Sorting one key is much the fastest."""
    if n ** len(block) >= 2**63:
        return np.lexsort(block[::-1])
    return (n ** np.arange(len(block))[::-1] @ block).argsort()
