"""Lowering the penalty of each mutual exclusion to the least that is provably enough.

Call a variable *active* if it has the value that its field opposes. In a QUBO with penalties that
is nearly always 1. Its *gain* is the most that being active can lower the cost, whatever the other
variables are. Two variables *exclude* each other if the penalty for both being active is at least
the smaller gain: that variable can then give way at no loss.

A penalty of exactly that gain still keeps the optimum. It also makes it free to exchange one of the
two for the other by single flips, where a larger penalty is a barrier. Postsolve repairs ties.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.forms.couplings import Couplings
from hysysopt.presolve.graphs import EQUAL, ROUNDING, Edges, NodeWeights, with_ghost
from hysysopt.presolve.reduction import Reduction, Stack


def lower_penalties(graph: Couplings, nodes: NodeWeights) -> tuple[Reduction, int] | None:
    """Return the graph with lowered penalties and their number, or None if there are none."""
    if not nodes.has_fields:
        return None
    n, gains = graph.n_variables, np.maximum(nodes.totals - abs(nodes.fields), 0)
    is_real = gains.dtype.kind == "f"
    error = ROUNDING * nodes.totals.max() if is_real else 0
    # An edge of weight -w is a penalty of 2 w for both ends being active.
    if not (2 * nodes.largest > gains + (error if is_real else gains & 1))[nodes.fields != 0].any():
        return None
    if is_real and np.ptp(gains) <= min(error, EQUAL * gains.max()):
        # Equal gains give equal weights, for which the fastest kernel needs them exactly equal.
        gains[:] = np.median(gains)
    inactive = with_ghost(nodes.fields < 0)
    original = Edges.of(graph)
    pairs = original.where(original.tails < n).switched(inactive)
    head_yields = gains[pairs.heads] <= gains[pairs.tails]
    yielding = np.where(head_yields, pairs.heads, pairs.tails)
    enough = gains[yielding] / 2 if is_real else (gains[yielding] + 1) >> 1
    is_lowered = -pairs.weights > enough + error
    if not is_lowered.any():
        return None
    lowered = pairs._replace(weights=np.where(is_lowered, -enough, pairs.weights))
    fields = _fields(lowered, gains, nodes, pairs.where(is_lowered))
    easier = lowered.joined(Edges(np.arange(n), np.full(n, n), fields)).switched(inactive)
    ends = yielding[is_lowered], np.where(head_yields, pairs.tails, pairs.heads)[is_lowered]
    yields_to = sp.csr_array((np.ones(len(ends[0]), bool), ends), (n + 1, n + 1))

    def complete(x: Stack) -> None:
        # This is the same as repairing one variable at a time, in the order of rising gain.
        active = x != inactive
        x ^= active & (yields_to @ active.T).T

    constant = original.cost(inactive) - easier.cost(inactive)
    return Reduction(easier.graph(n), np.arange(n), n, complete, constant), len(ends[0])


def _fields(pairs: Edges, gains: NDArray[Any], nodes: NodeWeights, changed: Edges) -> NDArray[Any]:
    """Return the fields that leave each variable's gain as it was, under the new ``pairs``."""
    totals, is_changed = np.zeros_like(gains), np.zeros(len(gains), bool)
    for ends in pairs.heads, pairs.tails:
        np.add.at(totals, ends, abs(pairs.weights))
    is_changed[changed.heads] = is_changed[changed.tails] = True
    # A variable with a gain of 0 may have a field that is stronger than all its edges.
    surplus = np.maximum(abs(nodes.fields) - nodes.totals, 0)
    return np.where(is_changed, totals - gains + surplus, abs(nodes.fields))
