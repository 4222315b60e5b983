"""A few local minima of a graph, which show what its penalties demand.

The linear terms alone do not tell: a square's are mixed with the objective's, and with those of any
square that crosses it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hysysopt.device.compiling import Kernel
from hysysopt.forms.couplings import Couplings
from hysysopt.presolve.graphs import NodeWeights, with_ghost

N_DESCENTS, _N_SWEEPS = 9, 4


def descent_evaluations(n_variables: int) -> int:
    """Return the evaluations of one call of `local_minima`."""
    return N_DESCENTS * _N_SWEEPS * n_variables


def local_minima(graph: Couplings, nodes: NodeWeights) -> NDArray[np.int64]:
    """Return the ends (N_DESCENTS, n_variables) of descents that try the flips in random orders.

    Each starts from the values that the fields favour, from which a penalty needs few flips.
    """
    n, rng = graph.n_variables, np.random.default_rng(0)
    start = 1 - 2 * with_ghost(nodes.fields < 0).astype(np.int64)
    fields, spins = graph.matrix() @ start, np.tile(start, (N_DESCENTS, 1))
    for own in spins:
        _descend(graph, rng.permutation(n), own, fields.copy())
    return (spins[:, :n] < 0).astype(np.int64)


@Kernel
def _descend(
    graph: Couplings, order: NDArray[np.int64], spins: NDArray[np.int64], fields: NDArray[Any]
) -> None:
    """Make every flip that lowers the cost, in a few sweeps over the variables in ``order``.

    ``spins`` is 1 for bit 0 and -1 for bit 1, and ``fields`` is the weight matrix times ``spins``.
    Both are (n_variables + 1,), and are updated.
    """
    for _ in range(_N_SWEEPS):
        for node in order:
            if spins[node] * fields[node] < 0:
                spins[node] = spin = -spins[node]
                for edge in range(graph.indptr[node], graph.indptr[node + 1]):
                    fields[graph.neighbours[edge]] += 2 * spin * graph.weights[edge]
