"""Rows that allow at most one of some literals. Literal ``2 * j + b`` is true if bit j is b."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.forms.programs.program import IntegerProgram
from hysysopt.forms.rows import reduced_by_row


class Exclusions(NamedTuple):
    """The sets of literals of which at most one may be true."""

    literals: sp.csr_array
    """(n_sets, 2 * n_variables), of booleans."""
    is_covered: NDArray[np.bool_]
    """(n_rows,): whether a row says no more than the sets that stem from it, and so has some."""


def exclusions_of(program: IntegerProgram, may_use: NDArray[np.bool_]) -> Exclusions:
    """Return the exclusions among some of the rows of a normalised program."""
    matrix, (least, most) = program.matrix, program.activity_bounds
    is_unit = reduced_by_row(np.logical_and, matrix, abs(matrix.data) == 1, False)
    is_covered = may_use & is_unit & program.is_over_bits & (program.weights == 0)
    # The upper bound speaks of the literals that raise the activity, and the lower of the others.
    sides = (program.ub - least, program.ub < most), (most - program.lb, program.lb > least)
    for n_allowed, can_fail in sides:
        is_covered &= (n_allowed == 1) | ~can_fail
    sets = []
    for sign, (_, can_fail) in zip((1, -1), sides, strict=True):
        rows = matrix[is_covered & can_fail]
        arrays = np.ones(rows.nnz, bool), 2 * rows.indices + (rows.data == sign), rows.indptr
        sets.append(sp.csr_array(arrays, (rows.shape[0], 2 * program.n_variables)))
    return Exclusions(sp.vstack(sets, format="csr"), is_covered)


def conflicts_of(literals: sp.csr_array) -> sp.csr_array:
    """Return the symmetric graph of the pairs of literals that must not both be true."""
    graph = (literals.T @ literals).tocsr()
    graph.setdiag(False)
    graph.eliminate_zeros()
    graph.sort_indices()
    return graph
