"""The maximum independent set of a graph."""

from hysysopt.problems.graphs.node_sets import NodeSet


class IndependentSet(NodeSet):
    """Choose the most nodes, or the heaviest, of which no two are joined by an edge.

    A node with a self-loop cannot be chosen. `decode` gives the set of nodes.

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
    >>> path = IndependentSet.from_edges([("a", "b"), ("b", "c")])
    >>> path.evaluate({"a", "c"}), path.is_feasible({"a", "b"})
    (2, False)
    """

    _conflicts_in_words = "edges within the set"
