"""A `Model` as an `IntegerProgram`, whose variables are the indices of their values."""

from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from hysysopt.forms.programs.program import IntegerProgram
from hysysopt.forms.rows import Rows
from hysysopt.problems.constraints.rounding import in_integers, in_small_integers
from hysysopt.problems.constraints.soft import in_cost_units

if TYPE_CHECKING:
    from hysysopt.problems.models.model import Model


def program_of(model: "Model") -> IntegerProgram:
    """Round the model's numbers to integers, and then change its variables, which is exact."""
    n, (starts, strides, sizes) = model.n_variables, model._domains
    (least, most), sign = model._column_bounds, 1 if model.sense == "min" else -1
    bounds = None if least.min() >= 0 and most.max() <= 1 else (least, most)
    magnitudes = np.maximum(np.maximum(-least, most), 1.0)
    costs, soft, unit, error = in_cost_units(
        sign * model._objective[1:], magnitudes[1:], model._soft, bounds
    )
    hard = Rows.none(len(least))
    if table := model._constraints:
        hard = in_small_integers(table, bounds) or in_integers(table, bounds)
    matrix = sp.vstack([hard.matrix, soft.matrix], "csr") if model._soft else hard.matrix
    matrix.eliminate_zeros()

    products = model._monomials.exponents(n)[1 + n :]
    is_pair = (np.diff(products.indptr) == 2) & (model._monomials.degrees[1 + n :] == 2)
    first, second = products[is_pair].indices.reshape(-1, 2).T
    pairs, linear = sp.csr_array((costs[n:][is_pair], (first, second)), (n, n)), costs[:n]
    pulls, scaling = pairs @ starts, sp.diags_array(strides, dtype=np.int64)
    others = np.where(is_pair, 0, costs[n:])
    is_used = others != 0
    is_used[matrix.indices[matrix.indices > n] - 1 - n] = True
    at_starts = matrix[:, : 1 + n] @ np.append(1, starts)
    columns = [matrix[:, 1 : 1 + n] @ scaling, matrix[:, 1 + n + np.flatnonzero(is_used)]]
    program = IntegerProgram(
        lower=np.zeros_like(sizes),
        upper=sizes - 1,
        linear=strides * (linear + pulls + starts @ pairs),
        pairs=sp.csr_array(scaling @ pairs @ scaling),
        products=products[is_used],
        matrix=sp.hstack(columns, format="csr").sorted_indices(),
        lb=np.append(hard.lb, soft.lb) - at_starts,
        ub=np.append(hard.ub, soft.ub) - at_starts,
        weights=np.repeat([0, 1], [len(hard.lb), len(soft.lb)]),
        constant=int(starts @ (linear + pulls)),
        unit=sign * unit,
        offset=model._objective[0].item(),
        cost_error=error,
        starts=starts,
        strides=strides,
    )
    return program.with_cost_terms(np.pad(others[is_used], (n, 0))) if others.any() else program
