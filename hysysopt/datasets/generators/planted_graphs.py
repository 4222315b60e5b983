"""Graphs with a hidden independent set or colouring, which is provably optimal."""

import math
from typing import Any

import numpy as np

from hysysopt.core import checks
from hysysopt.datasets.generators import draws
from hysysopt.device.rng import RandomState
from hysysopt.problems.graphs.coloring import Coloring
from hysysopt.problems.graphs.independent_set import IndependentSet
from hysysopt.problems.terms import Terms

# The parameters of the frb graphs: the exponent of a clique's size, and the share of the pairs
# between two cliques that a constraint forbids.
_ALPHA, _TIGHTNESS = 0.8, 0.25
_MOST_CLIQUES = 10_000


def make_rb_graph(
    n_cliques: int, *, clique_size: int | None = None, random_state: RandomState = None
) -> IndependentSet:
    """Return a graph of Model RB (Xu and Li, 2000), as in the frb family, at its hardest.

    The nodes form disjoint cliques. Random edges join pairs of cliques, but never two nodes of a
    hidden set that has one in each. So ``best_known`` is ``n_cliques``, and is the optimum. The
    nodes are numbered at random.

    Parameters
    ----------
    n_cliques : int
    clique_size : int, optional
        By default ``n_cliques ** 0.8``, rounded.
    random_state : int, Generator or RandomState, optional
    """
    n = draws.size("n_cliques", n_cliques, least=2, most=_MOST_CLIQUES)
    size = draws.size("clique_size", round(n**_ALPHA) if clique_size is None else clique_size, 2)
    # With this many constraints, one such set is expected to exist by chance.
    n_constraints = round(n * math.log(size) / -math.log(1 - _TIGHTNESS))
    n_forbidden = round(_TIGHTNESS * size * size)
    draws.check_terms(n * size * size / 2 + n_constraints * n_forbidden)
    stream = draws.stream_for(random_state)
    members = stream.permutation(n * size).reshape(n, size)
    edges = [members[:, np.column_stack(np.triu_indices(size, 1))].reshape(-1, 2)]
    for one, other in members[draws.distinct_rows(stream, n, n_constraints, 2)]:
        # Pair 0 is that of the two hidden nodes.
        first, second = np.divmod(1 + stream.permutation(size * size - 1)[:n_forbidden], size)
        edges.append(np.column_stack([one[first], other[second]]))
    return IndependentSet(_graph(n * size, edges), name=f"rb{n}-{size}", best_known=n)


def make_planted_coloring(
    n_nodes: int, *, n_colors: int = 5, degree: float = 15, random_state: RandomState = None
) -> Coloring:
    """Return a random graph around a hidden colouring, with ``best_known`` the optimum.

    The hidden colours are used about equally often, and only nodes of different ones are joined. A
    clique with one node of each shows that no fewer are enough.

    Parameters
    ----------
    n_nodes : int
    n_colors : int, default 5
    degree : float, default 15
        The mean degree, about. If the colouring allows fewer edges, the graph has them all.
    random_state : int, Generator or RandomState, optional
    """
    k = draws.size("n_colors", n_colors, least=2)
    n = draws.size("n_nodes", n_nodes, least=k)
    checks.POSITIVE.check("degree", degree)
    # One pair in k has one colour, and is dropped.
    n_pairs = min(degree * n / 2 * k / (k - 1), n * (n - 1) // 2)
    draws.check_terms(n_pairs + k * k / 2)
    stream = draws.stream_for(random_state)
    nodes, pairs = stream.permutation(n), draws.pairs(stream, n, round(n_pairs))
    # ``nodes[i]`` has the colour ``i % k``.
    edges = [pairs[pairs[:, 0] % k != pairs[:, 1] % k], np.column_stack(np.triu_indices(k, 1))]
    return Coloring(_graph(n, [nodes[each] for each in edges]), name=f"coloring{n}", best_known=k)


def _graph(n: int, edges: list[Any]) -> Terms:
    heads, tails = np.concatenate(edges).T
    return Terms(range(n), heads, tails, np.ones_like(heads))
