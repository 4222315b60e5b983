"""Drawings of a solution on its graph. Like the plots, each returns its matplotlib axes."""

import math
import operator
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.result import Solution
from hysysopt.problems.graphs.clique import Clique
from hysysopt.problems.graphs.coloring import Coloring
from hysysopt.problems.graphs.independent_set import IndependentSet
from hysysopt.problems.graphs.kinds import Graph
from hysysopt.problems.graphs.max_k_cut import MaxKCut
from hysysopt.problems.graphs.node_sets import NodeSet
from hysysopt.problems.graphs.vertex_cover import VertexCover
from hysysopt.problems.maxcut import MaxCut
from hysysopt.study.plots import BESIDE, Axes, axes_for, literal

Positions = Mapping[Hashable, Any] | None
MOST_NODES = 2000
_MOST_LABELLED = 50


def plot_cut(
    problem: MaxCut | MaxKCut, solution: Any, ax: Axes = None, *, pos: Positions = None
) -> Axes:
    """Draw a graph with each side of a cut in its own colour, and the edges between them marked.

    Parameters
    ----------
    problem : MaxCut or MaxKCut
        Of at most 2,000 nodes, unless ``pos`` is given.
    solution : Solution or array
    ax : matplotlib axes, optional
    pos : dict of node: (x, y), optional
        By default, networkx's spring layout.
    """
    ax = _axes_for_graph(ax, problem, pos, MaxCut, MaxKCut)
    x = _array_of(problem, solution)
    _draw(problem, x, ax, pos, ("not cut", "cut"), operator.ne)
    ax.set_title(f"cut of weight {problem.evaluate(x):.15g}")
    return ax


def plot_nodes(
    problem: NodeSet | Coloring, solution: Any, ax: Axes = None, *, pos: Positions = None
) -> Axes:
    """Draw a graph with its chosen nodes in orange, or with each node in its colour.

    The edges within the chosen set, or within a colour, are marked.

    Parameters
    ----------
    problem : IndependentSet, Clique, VertexCover or Coloring
    solution, ax, pos
        As for `plot_cut`.
    """
    ax = _axes_for_graph(ax, problem, pos, IndependentSet, Clique, VertexCover, Coloring)
    x = _array_of(problem, solution)
    if isinstance(problem, Coloring):
        _draw(problem, x, ax, pos, ("between colours", "within a colour"), operator.eq)
    else:
        _draw(problem, x, ax, pos, ("other edges", "within the set"), operator.and_)
    ax.set_title(f"{type(problem).__name__} of value {problem.evaluate(x):.15g}")
    return ax


def _axes_for_graph(ax: Axes, problem: Graph, pos: Positions, *kinds: type) -> Axes:
    if isinstance(problem, kinds) and pos is None and problem.n_variables > MOST_NODES:
        raise ValueError(
            f"A graph of over {MOST_NODES:,} nodes takes too long to lay out; give pos."
        )
    return axes_for(ax, problem, *kinds)


def _array_of(problem: Graph, solution: Any) -> NDArray[Any]:
    x = solution.x if isinstance(solution, Solution) else solution
    # Decoding refuses a stack of several solutions.
    problem.decode(x)
    return problem.as_stack(x)[0]


def _draw(
    problem: Graph,
    x: NDArray[Any],
    ax: Axes,
    pos: Positions,
    legend: tuple[str, str],
    is_marked: Callable[[int, int], Any],
) -> None:
    """Draw the nodes in a colour for each value, and mark edges by the values of their ends."""
    import networkx as nx
    from matplotlib import colormaps

    graph, n, value_of = problem.to_networkx(), len(x), dict(zip(problem.labels, x, strict=True))
    pos = nx.spring_layout(graph, weight=None, seed=0) if pos is None else pos
    width = min(1.5, 15 / math.sqrt(graph.size() or 1))
    for marked, colour, style in (False, "0.7", "dotted"), (True, "C2", "solid"):
        edges = [(u, v) for u, v in graph.edges if is_marked(value_of[u], value_of[v]) == marked]
        nx.draw_networkx_edges(graph, pos, edges, width, colour, style, ax=ax)
        ax.plot([], [], color=colour, linestyle=style, label=legend[marked])
    if x.max() < 2:
        colours = np.where(x, "#ffbb78", "#7fb2e0").tolist()
    else:
        colours = colormaps["rainbow"](x / x.max())
    nx.draw_networkx_nodes(graph, pos, node_color=colours, node_size=min(300, 9000 / n), ax=ax)
    if n <= _MOST_LABELLED:
        nx.draw_networkx_labels(graph, pos, {v: literal(v) for v in graph}, font_size=8, ax=ax)
    ax.set_axis_off()
    ax.legend(**BESIDE)
