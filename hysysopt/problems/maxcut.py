"""The maximum cut of a weighted graph."""

from collections.abc import Hashable
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hysysopt.forms.couplings import Couplings, couple
from hysysopt.forms.exact import BinaryProgram
from hysysopt.problems.graphs.edges import edges_of, edges_of_rows, networkx_of
from hysysopt.problems.quadratic import QuadraticProblem


class MaxCut(QuadraticProblem):
    """Split a graph's nodes in two, so that the edges between the halves weigh the most.

    An edge counts once. Repeated and reversed edges add up, and self-loops are ignored.
    `decode` gives the two sets of nodes: those whose bit is 0, then those whose bit is 1.

    Parameters
    ----------
    graph : networkx graph, matrix or dict
        An undirected graph; a symmetric or triangular array, sparse matrix or DataFrame; or
        ``{(u, v): weight}``.
    weight : hashable or None, default "weight"
        The edge attribute of a networkx graph that holds the weight. An edge without it weighs
        1. With None every edge weighs 1.
    constraints : list of Linear, OneHot, Cardinality or scipy.optimize.LinearConstraint, optional
        On the bits.
    name : str, optional
    best_known : int or float, optional

    Examples
    --------
    >>> MaxCut({("a", "b"): 2, ("b", "c"): 3}).evaluate([0, 1, 0])
    5
    """

    cost_scale = -1

    def __init__(
        self,
        graph: Any,
        *,
        weight: Hashable | None = "weight",
        constraints: Any = None,
        name: str | None = None,
        best_known: float | None = None,
    ) -> None:
        edges = edges_of(graph, weight)
        edges = edges.where(edges.rows != edges.columns)
        super().__init__(edges, 0, constraints, sense="max", name=name, best_known=best_known)

    @classmethod
    def from_edges(
        cls,
        edges: Any,
        *,
        n_nodes: int | None = None,
        constraints: Any = None,
        name: str | None = None,
        best_known: float | None = None,
    ) -> Self:
        """Build from rows ``(u, v)`` or ``(u, v, weight)``.

        Parameters
        ----------
        edges : iterable of rows, array or DataFrame
            Nodes are any hashable labels. A DataFrame's weights are in its column "weight",
            or else in its third.
        n_nodes : int, optional
            Makes the nodes 0 to ``n_nodes - 1``, whether or not they have an edge.
        constraints : list, optional
        name : str, optional
        best_known : int or float, optional
        """
        found = edges_of_rows(edges, n_nodes)
        return cls(found, constraints=constraints, name=name, best_known=best_known)

    def to_networkx(self) -> Any:
        """Return a ``networkx.Graph`` of the nodes, in order, and the edges that do not weigh 0."""
        return networkx_of(self._terms())

    def identity(self, x: NDArray[np.number]) -> bytes:
        """A cut and its complement count as one solution, unless either breaks a constraint."""
        is_broken = self._constraints and self._violations(np.stack([x, 1 - x])).any()
        if is_broken or self._broken_soft(x) or self._broken_soft(1 - x):
            return super().identity(x) + b"!"
        return super().identity(x ^ x[0])

    def _binary_program(self) -> BinaryProgram:
        if self._constraints:
            return super()._binary_program()
        # A cut and its complement have the same value, so the last node can be fixed at 0.
        return BinaryProgram(
            self.n_variables - 1, self.couplings.conjunctions(self.n_variables - 1)
        )

    def _objective_values(self, stack: NDArray[np.number]) -> NDArray[np.number]:
        if self._pairs.dtype.kind == "f":
            return self._paired(stack, 1 - stack) + self._paired(1 - stack, stack)
        # Integers lose no digits in a subtraction, so one pass over the edges is enough.
        return stack @ self._weighted_degrees - 2 * self._paired(stack, stack)

    @cached_property
    def _value_at_zero(self) -> Any:
        """The empty cut: 0, as a real if the weights are real."""
        return self._pairs.dtype.type(0).item()

    @cached_property
    def _weighted_degrees(self) -> NDArray[np.number]:
        return self._pairs.sum(axis=0) + self._pairs.sum(axis=1)

    def _decode(self, x: NDArray[np.number]) -> tuple[set[Hashable], set[Hashable]]:
        return set(compress(self.labels, x == 0)), set(compress(self.labels, x == 1))

    def _couple(self) -> Couplings:
        return couple(-self._pairs, self._linear)
