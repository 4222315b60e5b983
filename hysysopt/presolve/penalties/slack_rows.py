"""Finds the squares that have slack bits, however much they overlap.

A slack bit is in one square and in no other product, so its edges spell out that square's
coefficients. The slack bits of value 1 and 2 give themselves away: the edges of the second weigh
exactly twice as much as those of the first.
"""

import numpy as np
import scipy.sparse as sp
from numpy import int64
from numpy.typing import NDArray

from hysysopt.device.compiling import Kernel, inline
from hysysopt.forms.couplings import Couplings
from hysysopt.presolve.graphs import ROUNDING, NodeWeights
from hysysopt.presolve.penalties.squares import TOLERANCE, Squares, as_weights, implied_sums

# With fewer variables, weights that are in the right ratio may well be so by chance.
_FEWEST_VARIABLES = 5


def find_slack_rows(graph: Couplings, nodes: NodeWeights) -> Squares | None:
    """Return the squares in which two variables with the coefficients 1 and 2 appear alone."""
    totals, degrees = nodes.totals.astype(float), nodes.degrees
    # The second bit's total is twice the first one's, less the edge between the two.
    may_be_first = 2 * totals - nodes.largest <= (1 + TOLERANCE) * totals.max()
    firsts = np.flatnonzero(may_be_first & (degrees >= _FEWEST_VARIABLES - 1))
    if not len(firsts):
        return None
    entries = np.full(len(firsts), -1)
    _find_doubles(graph, totals, degrees, firsts, entries)
    firsts, weights = firsts[entries >= 0], abs(graph.weights[entries[entries >= 0]]) / 2
    if not len(firsts):
        return None
    n = graph.n_variables
    own = graph.matrix()[firsts].multiply(-1 / weights[:, None]).tocsr()
    exact = own[:, :n] + sp.eye_array(n, format="csr")[firsts]
    matrix = exact.rint().astype(np.int64)
    matrix.eliminate_zeros()
    errors = abs(exact - matrix).max(axis=1).toarray().ravel()
    is_new = _are_new(matrix, firsts, errors <= TOLERANCE)
    if not is_new.any():
        return None
    matrix, weights = matrix[is_new], weights[is_new]
    return Squares(matrix, implied_sums(matrix, weights, nodes), as_weights(weights, graph))


def _are_new(
    matrix: sp.csr_array, firsts: NDArray[np.intp], is_whole: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Select one of each set of integer rows that stem from the same square.

    A variable that is in one square alone and has the coefficient 1 gives its row once more.
    """
    is_new, is_seen = is_whole.copy(), np.zeros(matrix.shape[1], bool)
    for row in np.flatnonzero(is_whole):
        is_new[row] = not is_seen[firsts[row]]
        is_seen[matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]] = True
    return is_new


@Kernel
def _find_doubles(
    graph: Couplings,
    totals: NDArray[np.float64],
    degrees: NDArray[np.int32],
    firsts: NDArray[np.intp],
    entries: NDArray[np.int64],
) -> None:
    """Find for each of ``firsts`` a neighbour whose other edges are its own, doubled.

    The CSR entry of the edge to that neighbour is written to ``entries``, which is left as it is if
    there is none. ``totals`` and ``degrees`` are those of `NodeWeights`.
    """
    for k in range(firsts.size):
        first = firsts[k]
        for entry in range(graph.indptr[first], graph.indptr[first] + degrees[first]):
            second, weight = int64(graph.neighbours[entry]), graph.weights[entry]
            gap = abs(totals[second] + abs(weight) - 2 * totals[first])
            if degrees[second] == degrees[first] and gap <= 1e-9 * totals[second]:
                factor = 2.0 if weight < 0 else -2.0
                if _is_multiple(graph, first, second, degrees[first], factor):
                    entries[k] = entry
                    break


@inline
def _is_multiple(graph: Couplings, first: int, second: int, degree: int, factor: float) -> bool:
    """Return whether the second node's edges are ``factor`` times the first's, bar their own."""
    one, other = int64(graph.indptr[first]), int64(graph.indptr[second])
    for _ in range(degree - 1):
        one += graph.neighbours[one] == second
        other += graph.neighbours[other] == first
        expected = factor * graph.weights[one]
        is_off = abs(graph.weights[other] - expected) > ROUNDING * abs(expected)
        if is_off or graph.neighbours[one] != graph.neighbours[other]:
            return False
        one, other = one + 1, other + 1
    return True
