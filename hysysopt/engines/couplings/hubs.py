"""Temperatures that grow with a node's degree, for graphs with hubs.

At one temperature for all, the hubs freeze while the other nodes are still mostly noise, and so
they often freeze wrongly. Here each node cools from a hot end of its own to the common cold end,
and all freeze at about the same time. A much shorter anneal then does as well.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hysysopt.engines.temperatures import MOST_FOR_HUBS
from hysysopt.forms.couplings import Couplings
from hysysopt.forms.per_graph import per_graph

# A hub has at least this many times the median degree.
_HUB = 4
# A node's hot end grows with this power of its degree. Its field in a random state grows with the
# power 1/2, and in an ordered state with the power 1.
_POWER = 0.75
# Nodes of a higher degree than this all get the same temperatures.
_HIGHEST_DEGREE = 1023
# Above the hottest column, the temperatures that nodes can have differ by this factor.
_RATIO = 1.12


class Ladder(NamedTuple):
    """The few temperatures that a kernel has tables for, and which of them a node is at."""

    temperatures: NDArray[np.float64]
    rungs: NDArray[np.uint16]
    """(n_degrees, n_columns + 1): an index into `temperatures`, for each degree and column.

    The last row also serves all higher degrees, and the last column is the quench.
    """


@per_graph
def has_hubs(graph: Couplings) -> bool:
    """Return whether a graph has hubs, and no fields, which could outweigh a node's degree."""
    degrees = np.diff(graph.indptr)
    return bool(not degrees[-1] and degrees.max() >= _HUB * _median(degrees))


def _median(degrees: NDArray[np.integer]) -> float:
    return float(np.median(degrees[degrees > 0])) if degrees.any() else 1.0


@per_graph
def heat_by_degree(graph: Couplings) -> NDArray[np.float64]:
    """Return for each degree the factor on the hot end that `temperatures_for` gives a graph."""
    degrees = np.diff(graph.indptr).astype(float)
    degrees, median = degrees[degrees > 0], _median(degrees)
    # The guess is for a node of this degree, if all edges weigh about the same.
    typical = min(np.mean(degrees**2) ** 0.5, MOST_FOR_HUBS**2 * degrees.mean())
    each = np.arange(min(degrees.max(), _HIGHEST_DEGREE) + 1)
    return (median / typical) ** 0.5 * (each / median) ** _POWER


def slopes_for(graph: Couplings, columns: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return for each degree the factor on a column's excess over the coldest temperature."""
    hot, cold = columns[0], columns[-2]
    excess = np.maximum(heat_by_degree(graph) * hot - cold, 0)
    return excess / (hot - cold) if hot > cold else np.ones(len(excess))


def ladder_for(graph: Couplings, columns: NDArray[np.float64], *, by_degree: bool) -> Ladder:
    """Return the ladder for these temperatures, which end with the quench's 0."""
    if not by_degree:
        return Ladder(columns, np.arange(len(columns), dtype=np.uint16)[None])
    hot, cold = columns[0], columns[-2]
    wanted = cold + np.outer(slopes_for(graph, columns), columns[:-1] - cold)
    n_hotter = int(np.log(max(wanted.max() / hot, 1)) / np.log(_RATIO) + 0.5)
    falling = np.append(hot * _RATIO ** np.arange(n_hotter, 0, -1), columns)
    rungs = np.full((len(wanted), len(columns)), len(falling) - 1, np.uint16)
    rungs[:, :-1] = np.searchsorted(-(falling[:-2] + falling[1:-1]) / 2, -wanted)
    return Ladder(falling, rungs)
