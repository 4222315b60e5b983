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

_N_DESCENTS, _FEWEST_SWEEPS, _MOST_SWEEPS = 9, 2, 16


def local_minima(
    graph: Couplings, nodes: NodeWeights, most_evaluations: int
) -> tuple[NDArray[np.int64], int] | None:
    """Return a stack of the ends of descents in random orders, and the evaluations used.

    Each starts from the values that the fields favour, from which a penalty needs few flips. The
    result is None if the evaluations are too few.
    """
    n, rng = graph.n_variables, np.random.default_rng(0)
    if (most := min(most_evaluations // (_N_DESCENTS * n), _MOST_SWEEPS)) < _FEWEST_SWEEPS:
        return None
    start = 1 - 2 * with_ghost(nodes.fields < 0).astype(np.int64)
    fields, spins = graph.matrix() @ start, np.tile(start, (_N_DESCENTS, 1))
    n_sweeps = sum(_descend(graph, rng.permutation(n), own, fields.copy(), most) for own in spins)
    return (spins[:, :n] < 0).astype(np.int64), n_sweeps * n


@Kernel
def _descend(
    graph: Couplings,
    order: NDArray[np.int64],
    spins: NDArray[np.int64],
    fields: NDArray[Any],
    most_sweeps: int,
) -> int:
    """Make each flip that lowers the cost, in sweeps over ``order``. Return the number of sweeps.

    ``spins`` is 1 for bit 0 and -1 for bit 1, and ``fields`` is the weight matrix times ``spins``.
    Both are (n_variables + 1,), and are updated.
    """
    n_sweeps, has_flipped = 0, True
    while has_flipped and n_sweeps < most_sweeps:
        n_sweeps, has_flipped = n_sweeps + 1, False
        for node in order:
            if spins[node] * fields[node] < 0:
                spins[node] = spin = -spins[node]
                has_flipped = True
                for edge in range(graph.indptr[node], graph.indptr[node + 1]):
                    fields[graph.neighbours[edge]] += 2 * spin * graph.weights[edge]
    return n_sweeps
