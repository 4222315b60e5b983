"""Removing the slack variables of hard rows, whose bounds widen by what those could add."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from hysysopt.forms.programs.program import IntegerProgram, Integers
from hysysopt.presolve.slack import fill, without_gaps


def without_slack(
    program: IntegerProgram,
) -> tuple[IntegerProgram, Callable[[Integers], Integers], int] | None:
    """Return the program with its slack fixed at 0, a way back, and how many variables that is.

    The way back sets their values in a stack of solutions. Without any slack, return None.
    """
    n, matrix = program.n_variables, program.matrix
    n_uses = np.bincount(matrix.indices, minlength=n)[:n] + 2 * (program.linear != 0)
    for others in program.pairs.indices, program.products.indices:
        n_uses[others] = 2
    n_uses[np.diff(program.pairs.indptr) > 0] = 2
    if not (n_uses == 1).any():
        return None
    # A row that requires a count keeps its slack, since moves can keep such a row satisfied.
    may_widen = (program.weights == 0) & (program.counts() < 0)
    candidates = matrix[:, :n].multiply(n_uses == 1).multiply(may_widen[:, None]).tocsr()
    candidates.eliminate_zeros()
    slack = without_gaps(candidates, program.upper - program.lower)
    if not slack.nnz:
        return None
    is_kept = np.ones(n, bool)
    is_kept[slack.indices] = False
    padded = sp.csr_array((slack.data, slack.indices, slack.indptr), matrix.shape)
    least, most = replace(program, matrix=padded).activity_bounds
    widened = replace(
        program,
        lower=program.lower * is_kept,
        upper=program.upper * is_kept,
        matrix=matrix - padded,
        lb=program.lb - most,
        ub=program.ub - least,
    )

    def complete(x: Integers) -> Integers:
        fill(x, slack, program.lb - least - widened.activities(x), program.lower, program.upper)
        return x

    return widened, complete, slack.nnz
