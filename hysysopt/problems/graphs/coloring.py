"""The colouring of a graph's nodes."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hysysopt.core import checks
from hysysopt.core.problem import Violation
from hysysopt.forms.choices import Choices
from hysysopt.problems.choices import ChoicesProblem
from hysysopt.problems.graphs.edges import edges_of
from hysysopt.problems.graphs.fewest_colours import FewestColours, n_classes_in
from hysysopt.problems.graphs.partitions import MOST_CLASSES, Partition


class Coloring(Partition):
    """Colour a graph's nodes with the fewest colours, so that the ends of each edge differ.

    A solution has the colour of each node, from 0. `decode` gives ``{node: colour}``.

    Parameters
    ----------
    graph : networkx graph, matrix or dict
        As for `MaxCut`. The weights of its edges do not count.
    n_colors : int, optional
        Use at most this many colours, and minimise the edges within a colour instead. A self-loop
        is always such an edge. Without ``n_colors`` it is refused, since no colouring is proper.
    name : str, optional
    best_known : int or float, optional

    Examples
    --------
    >>> triangle = [("a", "b"), ("b", "c"), ("a", "c")]
    >>> Coloring.from_edges(triangle).evaluate({"a": 0, "b": 1, "c": 2})
    3
    >>> Coloring.from_edges(triangle, n_colors=2).evaluate([0, 1, 0])
    1
    """

    def __init__(
        self,
        graph: Any,
        n_colors: int | None = None,
        *,
        name: str | None = None,
        best_known: float | None = None,
    ) -> None:
        (checks.whole(1, MOST_CLASSES) | checks.NONE).check("n_colors", n_colors)
        edges = edges_of(graph, None)
        self._keep_edges(edges, is_weighted=False)
        self._keep_k(n_colors, "n_colors", len(edges.labels))
        if n_colors is None and (loops := np.flatnonzero(self._edges.diagonal())).size:
            raise ValueError(
                f"The node {edges.labels[loops[0]]!r} has a self-loop, so no colouring is proper. "
                "Remove the loops, which in a matrix are the diagonal."
            )
        super().__init__(edges.labels, sense="min", name=name, best_known=best_known)

    @property
    def n_colors(self) -> int | None:
        """The number of colours that was given, if any."""
        return self._k

    def _over_bits(self) -> ChoicesProblem:
        graph = self._adjacency.astype(np.int64)
        if self._k is None:
            return FewestColours(graph)
        return ChoicesProblem(
            Choices.potts(graph, min(self._k, self.n_variables)), "min", self._bound
        )

    @property
    def _bound(self) -> int:
        return int(self._edges.diagonal().sum()) if self._k else 1 + bool(self._edges.nnz)

    def proves_optimal(self, x: NDArray[np.number], value: float) -> bool:
        return self._k == 1 or value <= self._bound

    def _trivial_solutions(self) -> NDArray[np.number]:
        return super()._trivial_solutions() if self._k else self._searched.greedy[None]

    def _evaluate(self, stack: NDArray[np.number]) -> NDArray[np.number]:
        return self._are_within(stack).sum(axis=1) if self._k else n_classes_in(stack)

    def _violations(self, stack: NDArray[np.number]) -> NDArray[np.number]:
        return super()._violations(stack) if self._k else self._are_within(stack).sum(axis=1)

    def _broken(self, x: NDArray[np.number]) -> list[Violation]:
        if self._k or not (within := np.flatnonzero(self._are_within(x[None]))).size:
            return []
        example = self._edge_in_words(*(ends[within[0]] for ends in self._ends))
        return [Violation(f"the number of edges within a colour ({example})", len(within), 0, 0)]

    def _decode(self, x: NDArray[np.number]) -> dict[Hashable, int]:
        return dict(zip(self.labels, x.tolist(), strict=True))
