"""The two things that a square matrix may be: a graph's adjacency matrix, or that of a QUBO."""

from functools import partial

from hysysopt.core.problem import Problem
from hysysopt.datasets.formats.base import Request, option
from hysysopt.datasets.formats.readings import Reading
from hysysopt.problems.graphs.edges import one_triangle
from hysysopt.problems.qubo import QUBO
from hysysopt.problems.terms import Terms

DOUBT = "a matrix does not say what it stands for"


def readings(entries: Terms, request: Request) -> list[Reading]:
    """Return the readings of a matrix that fit the options.

    Without the option ``kind`` none of them can be built, so the user is always asked. A graph is
    then offered only if the matrix is symmetric or triangular.
    """
    qubo = partial(QUBO, entries, sense=request.sense or "min", name=request.name)
    every = [
        Reading("the matrix of a graph", {"kind": "maxcut"}, partial(as_graph, entries, request)),
        Reading("the matrix of a QUBO", {"kind": "qubo"}, qubo),
    ]
    if request.kind:
        return [each for each in every if each.options["kind"] == request.kind]
    return [each._replace(build=None) for each in every[one_triangle(entries) is None :]]


def as_graph(entries: Terms, request: Request, first_node: int = 0) -> Problem:
    """Return the graph of a symmetric or triangular matrix."""
    if (edges := one_triangle(entries)) is None:
        raise ValueError(
            "expected a symmetric or triangular matrix, since the graph must be undirected. "
            f"For a graph, save A + A.T. For a QUBO, give {option('kind')} as 'qubo'."
        )
    return request.graph(edges, first_node=first_node)


def has_diagonal(entries: Terms) -> bool:
    """Return whether any entry on the diagonal is not 0."""
    return bool(entries.weights[entries.rows == entries.columns].any())
