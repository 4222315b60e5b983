"""The minimum vertex cover of a graph."""

from hysysopt.problems.graphs.node_sets import NodeSet


class VertexCover(NodeSet):
    """Choose the fewest nodes, or the lightest, that touch every edge.

    A node with a self-loop must be chosen, and the best cover has every node of negative weight.
    `decode` gives the set of nodes.

    Parameters
    ----------
    graph : networkx graph, matrix or dict
        As for `MaxCut`. The weights of its edges do not count.
    weight : hashable, dict or array, optional
        The nodes' weights: an attribute of a networkx graph, ``{node: weight}``, or a number for
        each node. A node without one weighs 1.
    name : str, optional
    best_known : int or float, optional

    Examples
    --------
    >>> path = VertexCover.from_edges([("a", "b"), ("b", "c")])
    >>> path.evaluate({"b"}), path.is_feasible({"a"})
    (1, False)
    """

    _active = 0
    _conflicts_in_words = "uncovered edges"
