"""The maximum clique of a graph."""

from hysysopt.problems.graphs.node_sets import NodeSet


class Clique(NodeSet):
    """Choose the most nodes, or the heaviest, of which every two are joined by an edge.

    Self-loops are ignored. `decode` gives the set of nodes.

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
    >>> path = Clique.from_edges([("a", "b"), ("b", "c")], weight={"c": 5})
    >>> path.evaluate({"b", "c"}), path.is_feasible({"a", "c"})
    (6, False)
    """

    _edges_are_conflicts = False
    _conflicts_in_words = "missing edges"
