"""A model's objective and constraints as arrays over the same columns, without its domains."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.forms.programs.program import Integers
from hysysopt.forms.rows import row_of_entries
from hysysopt.problems import terms
from hysysopt.problems.amounts import MOST_DECIMALS
from hysysopt.problems.constraints.declared import Constraint, Polynomial, keys_of_terms
from hysysopt.problems.constraints.soft import LARGEST_TOTAL
from hysysopt.problems.constraints.table import Table, checked, is_scipys, listed, table_of
from hysysopt.problems.models.monomials import Monomials

_MOST_EXPANDED = 10**7


class Statement(NamedTuple):
    """Column k of the objective and of the table is monomial k."""

    labels: Sequence[Hashable]
    monomials: Monomials
    objective: NDArray[Any]
    """Of int64 or float64."""
    table: Table | None

    def normalised(self, is_bit: Any = False, is_spin: Any = False) -> "Statement":
        """Return it in the normal order of `Monomials`, without products that nothing uses."""
        n = len(self.labels)
        check_objective(self.objective, 1)
        monomials, columns = self.monomials.normalised(
            np.broadcast_to(is_bit, n), np.broadcast_to(is_spin, n)
        )
        arrays = np.ones_like(columns), columns, np.arange(len(columns) + 1)
        merged = self._mapped(monomials, sp.csr_array(arrays, (len(columns), len(monomials[0]))))
        is_used = (merged.objective != 0) | (monomials.degrees < 2)
        if table := merged.table:
            is_used[table.matrix.indices] = True
            table = table if is_used.all() else table._replace(matrix=table.matrix[:, is_used])
        return Statement(self.labels, monomials.where(is_used), merged.objective[is_used], table)

    def substituted(self, labels: Sequence[Hashable], forms: sp.csr_array) -> "Statement":
        """Return it in new variables: variable j is ``forms[j] @ (1, *new_variables)``.

        The monomials must be sorted by degree. Those of the result are not.
        """
        sums = np.array([np.diff(forms.indptr), abs(forms).sum(axis=1)], float)
        with np.errstate(over="ignore"):
            counts, sizes = self.monomials.at(sums)
        if counts.sum() > _MOST_EXPANDED + 4 * len(counts):
            raise ValueError(
                f"Multiplying out the products would give {counts.sum():.3g} terms; the limit is "
                f"{_MOST_EXPANDED:,}."
            )
        check_objective(self.objective, sizes)
        monomials, parts = Monomials(*np.empty((2, 0), np.int64)), []
        for block in self.monomials.blocks():
            owners, coefficients, columns = _multiplied_out(block, forms)
            monomials = monomials.followed_by((columns > 0).sum(axis=1), columns[columns > 0] - 1)
            places = owners, np.arange(len(owners))
            parts.append(sp.csr_array((coefficients, places), (len(block), len(owners))))
        mapping = sp.block_diag(parts, format="csr")
        return self._mapped(monomials, mapping)._replace(labels=labels)

    def _mapped(self, monomials: Monomials, mapping: sp.csr_array) -> "Statement":
        """Return it over new monomials, of which each old one is a row of ``mapping``."""
        objective, table = (
            _still_short(self.objective @ mapping, self.objective, mapping),
            self.table,
        )
        if table:
            matrix = table.matrix @ mapping
            matrix.data = _still_short(matrix.data, table.matrix.data, mapping)
            table = checked(table._replace(matrix=matrix))
        return Statement(self.labels, monomials, objective, table)


def _still_short(sums: NDArray[Any], parts: NDArray[Any], mapping: sp.csr_array) -> NDArray[Any]:
    """Undo the rounding in sums of short decimals, such as 0.1 + 0.2, so that they stay exact."""
    if sums.dtype.kind != "f" or mapping.dtype.kind == "f" or abs(parts).max(initial=0) > 1e7:
        return sums
    if (parts.round(MOST_DECIMALS) != parts).any():
        return sums
    return np.where(abs(sums) < 1e8, sums.round(MOST_DECIMALS), sums)


def _multiplied_out(block: Integers, forms: sp.csr_array) -> tuple[Integers, Any, Integers]:
    """Return the terms of products of linear forms, each of which is a row of ``block``.

    For each term, the result has its product, its coefficient and its columns of ``forms``.
    """
    owners, coefficients = np.arange(len(block)), np.ones(len(block), forms.dtype)
    columns = np.empty((len(block), 0), np.int64)
    for factors in block.T:
        chosen = forms[factors[owners]]
        before = row_of_entries(chosen)
        owners, coefficients = owners[before], coefficients[before] * chosen.data
        columns = np.column_stack([columns[before], chosen.indices])
    return owners, coefficients, columns


def check_objective(objective: NDArray[Any], sizes: Any) -> None:
    """Raise ValueError if the objective could overflow, given its monomials' magnitudes."""
    is_whole = objective.dtype.kind == "i"
    with np.errstate(over="ignore", invalid="ignore"):
        total = np.sum(np.abs(objective, dtype=float) * sizes)
    if not total < (LARGEST_TOTAL if is_whole else 1e300):
        limit = "2**58; use floats for more" if is_whole else "1e300"
        raise ValueError(
            "The objective could overflow. At their largest, the magnitudes of its terms must add "
            f"up to less than {limit}."
        )


def statement_of(objective: Any, constraints: Any, declared: Iterable[Hashable]) -> Statement:
    """Return the user's arguments. ``declared`` are variables that may occur nowhere else."""
    keys, constraints = keys_of_terms(objective, "objective"), listed(constraints)
    coefficients = terms.as_weights(list(objective.values()), "objective")
    if coefficients.ndim != 1:
        raise ValueError("objective needs a single number for each term.")
    labels = _labels_of(keys, constraints, dict.fromkeys(declared))
    table, n = table_of(constraints, labels, takes_polynomials=True), len(labels)
    polynomials = (each._keys for each in constraints if isinstance(each, Polynomial))
    keys, places = [*chain.from_iterable(polynomials), *keys], dict(zip(labels, count()))
    monomials = Monomials(np.ones(n, np.int64), np.arange(n)).followed_by(
        np.fromiter(map(len, keys), np.int64),
        np.fromiter(map(places.__getitem__, chain.from_iterable(keys)), np.int64),
    )
    n_columns = len(monomials.degrees)
    if table:
        matrix = table.matrix
        arrays, shape = (matrix.data, matrix.indices, matrix.indptr), (len(table.lb), n_columns)
        table = table._replace(matrix=sp.csr_array(arrays, shape))
    padded = np.pad(coefficients, (n_columns - len(coefficients), 0))
    return Statement(labels, monomials, padded, table)


def _labels_of(
    keys: list[tuple[Hashable, ...]], constraints: list[Any], declared: dict[Hashable, None]
) -> Sequence[Hashable]:
    """Return the variables as they appear, or as ``declared`` has them if it has them all."""
    named = (each._labels or () for each in constraints if isinstance(each, Constraint))
    seen = dict.fromkeys(chain(chain.from_iterable(keys), chain.from_iterable(named), declared))
    # SciPy's constraints name the variables 0 to n - 1 by their position.
    width = max((each.A.shape[-1] for each in constraints if is_scipys(each)), default=0)
    if len(seen) < width and seen.keys() <= {*range(width)}:
        return range(width)
    known = declared if len(declared) == len(seen) else seen
    return terms.from_edges((), (), [], "the model", known=known).labels
