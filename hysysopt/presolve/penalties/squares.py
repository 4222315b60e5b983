"""Squared linear terms, and their subtraction from a graph."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.forms.couplings import Couplings
from hysysopt.presolve.graphs import ROUNDING, NodeWeights

TOLERANCE = 1e-4
"""How far a number may be from an integer. It covers weights that were printed with few digits."""


class Squares(NamedTuple):
    """The cost ``sum(weights[r] * (matrix[r] @ x - sums[r])**2)``."""

    matrix: sp.csr_array
    """(n_rows, n_variables), int64."""
    sums: NDArray[np.int64]
    weights: NDArray[Any]
    """(n_rows,), like ``sums``: positive, and of the type of the graph's weights."""

    def where(self, keep: NDArray[Any]) -> "Squares":
        """Return the rows that a mask or an array of indices selects."""
        return Squares(self.matrix[keep], self.sums[keep], self.weights[keep])

    def joined(self, *others: "Squares") -> "Squares":
        matrices, sums, weights = zip(self, *others, strict=True)
        return Squares(sp.vstack(matrices, "csr"), np.concatenate(sums), np.concatenate(weights))


class Blocks(NamedTuple):
    """`Squares` without their right-hand sides, which the edges among variables do not show."""

    matrix: sp.csr_array
    weights: NDArray[Any]


def are_counts(matrix: sp.csr_array) -> NDArray[np.bool_]:
    """Return for each row whether all its coefficients are 1 or -1."""
    return abs(matrix).sum(axis=1) == np.diff(matrix.indptr)


def subtracted(graph: Couplings, squares: Squares) -> Couplings:
    """Return the graph whose cost is less by the squares, up to a constant.

    A square adds ``-P * a[i] * a[j]`` to the edge between i and j. That also holds for the ghost
    spin, if its coefficient is taken to be ``2 * b - sum(a)``.
    """
    n, of_ghost = graph.n_variables, 2 * squares.sums - squares.matrix.sum(axis=1)
    rows = sp.hstack([squares.matrix, sp.csr_array(of_ghost[:, None])], format="csr")
    blocks = sp.triu(rows.T @ rows.multiply(squares.weights[:, None]), 1, format="csr")
    rest = sp.triu(graph.matrix(), 1, format="csr") + blocks
    if rest.dtype.kind == "f":
        # A field may be tiny beside its penalty and still be the whole objective, so it stays.
        noise = ROUNDING * abs(blocks).multiply(np.arange(n + 1) < n)
        rest = rest.multiply(abs(rest) > noise).tocsr()
    return Couplings.of(rest + rest.T)


def implied_sums(
    matrix: sp.csr_array, weights: NDArray[Any], nodes: NodeWeights
) -> NDArray[np.int64]:
    """Return for each row the right-hand side that most of its variables' fields imply.

    Only those vote that are in no other product. A field also holds its variable's cost, and so
    implies it only roughly. Slack bits cost nothing, so two or more variables that imply the same
    integer exactly outvote all others.
    """
    sums = np.empty(len(weights), np.int64)
    for row, (first, end) in enumerate(pairwise(matrix.indptr)):
        coefficients, fields = matrix.data[first:end], nodes.fields[matrix.indices[first:end]]
        sizes, totals = abs(coefficients), nodes.totals[matrix.indices[first:end]]
        errors = abs(totals / (float(weights[row]) * sizes * (sizes.sum() - sizes)) - 1)
        implied = (coefficients.sum() - fields / (float(weights[row]) * coefficients)) / 2
        implied = implied[errors <= max(TOLERANCE, errors.min())]
        values, choices = np.unique(np.rint(implied), return_inverse=True)
        exact = np.bincount(choices, abs(implied - values[choices]) <= TOLERANCE)
        votes = exact if exact.max() > 1 else np.bincount(choices)
        sums[row] = np.clip(values[votes.argmax()], -(2**62), 2**62)
    return sums


def as_weights(estimates: NDArray[np.float64], graph: Couplings) -> NDArray[Any]:
    """Return estimated weights of squares in the type of the graph's weights."""
    is_real = graph.weights.dtype.kind == "f"
    return estimates if is_real else np.rint(estimates).astype(np.int64)
