"""Moving each soft row over at most two bits into the linear and quadratic cost."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from hysysopt.forms.programs.program import IntegerProgram

# The terms of a row add up to several times its largest cost, and must not overflow.
_LARGEST_TOTAL = 2.0**59


def without_short_soft_rows(program: IntegerProgram) -> IntegerProgram:
    """Return a program with the same costs, in which such rows have become terms."""
    lengths, n = np.diff(program.matrix.indptr), program.n_variables
    is_short = (program.weights > 0) & program.is_over_bits & (lengths <= 2)
    if not is_short.any():
        return program
    short, lengths = program.with_rows(is_short), lengths[is_short]
    # A row with fewer than two entries gets the others from one more entry, whose coefficient is 0.
    places = [np.where(lengths > k, short.matrix.indptr[:-1] + k, -1) for k in range(2)]
    a, b = (np.append(short.matrix.data, 0)[each] for each in places)
    i, j = (np.append(short.matrix.indices, 0)[each] for each in places)
    activities = np.array([0 * a, a, b, a + b])
    costs = short.weights * np.maximum(np.maximum(short.lb - activities, activities - short.ub), 0)
    if costs.sum(dtype=float) > _LARGEST_TOTAL:
        return program
    neither, first, second, both = costs
    linear = program.linear.copy()
    np.add.at(linear, np.append(i, j), np.append(first - neither, second - neither))
    ends = np.minimum(i, j), np.maximum(i, j)
    pairs = program.pairs + sp.csr_array((both - first - second + neither, ends), (n, n))
    constant = program.constant + int(neither.sum())
    return replace(program, linear=linear, pairs=pairs, constant=constant).with_rows(~is_short)
