"""The kinds of problem that one graph can pose, by the names that files and commands use."""

from typing import Any

from hysysopt.core.problem import Problem
from hysysopt.problems.graphs.base import GraphKind
from hysysopt.problems.graphs.clique import Clique
from hysysopt.problems.graphs.coloring import Coloring
from hysysopt.problems.graphs.independent_set import IndependentSet
from hysysopt.problems.graphs.max_k_cut import MaxKCut
from hysysopt.problems.graphs.node_sets import NodeSet
from hysysopt.problems.graphs.vertex_cover import VertexCover
from hysysopt.problems.maxcut import MaxCut

GRAPH_KINDS: dict[str, Any] = {
    "maxcut": MaxCut,
    "independent-set": IndependentSet,
    "clique": Clique,
    "vertex-cover": VertexCover,
    "coloring": Coloring,
    "max-k-cut": MaxKCut,
}
Graph = MaxCut | GraphKind


def name_of_kind(problem: Graph) -> str:
    """Return the key of a problem's kind in `GRAPH_KINDS`."""
    return next(name for name, kind in GRAPH_KINDS.items() if isinstance(problem, kind))


def check_k(kind: str | None, k: Any, called: str = "k") -> None:
    """Raise ValueError if a kind needs k and has none, or the other way round."""
    if k is None and kind == "max-k-cut":
        raise ValueError(f"The kind 'max-k-cut' needs {called}, the number of sets.")
    if k is not None and kind not in ("coloring", "max-k-cut"):
        raise ValueError(
            f"{called} applies only if the kind is given as 'coloring' or 'max-k-cut'."
        )


def posed(graph: Any, kind: str, k: int | None = None, **options: Any) -> Problem:
    """Return the problem of a kind on a graph. ``options`` are those of its class."""
    return GRAPH_KINDS[kind](graph, *[k] * (k is not None), **options)


def posed_anew(problem: Graph, kind: str, k: int | None = None) -> Problem:
    """Return the problem of a kind on another problem's graph, with the weights that it takes."""
    if name_of_kind(problem) == kind and getattr(problem, "_k", None) == k:
        return problem
    if isinstance(problem, MaxCut) and problem._has_program_form:
        raise ValueError(f"A MaxCut with constraints cannot become the kind {kind!r}.")
    options: dict[str, Any] = {"name": problem.name}
    if isinstance(problem, NodeSet) and issubclass(GRAPH_KINDS[kind], NodeSet):
        options["weight"] = problem._weights
    return posed(problem._terms(), kind, k, **options)._with(replicate=problem.replicate)
