"""The maximum k-cut of a weighted graph."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hysysopt.core import checks
from hysysopt.forms.choices import Choices
from hysysopt.problems.choices import ChoicesProblem
from hysysopt.problems.graphs.base import check_total
from hysysopt.problems.graphs.edges import edges_of
from hysysopt.problems.graphs.partitions import MOST_CLASSES, Partition


class MaxKCut(Partition):
    """Split a graph's nodes into k sets, so that the edges between the sets weigh the most.

    Repeated and reversed edges add up, and self-loops are ignored. A solution has the number of
    each node's set, from 0. `decode` gives a tuple of the k sets, of which some may be empty.

    Parameters
    ----------
    graph : networkx graph, matrix or dict
        As for `MaxCut`.
    k : int
    weight : hashable or None, default "weight"
        As for `MaxCut`.
    name : str, optional
    best_known : int or float, optional

    Examples
    --------
    >>> triangle = MaxKCut({("a", "b"): 2, ("b", "c"): 3, ("a", "c"): -1}, 3)
    >>> triangle.evaluate([0, 1, 0]), triangle.evaluate([0, 1, 2])
    (5, 4)
    """

    def __init__(
        self,
        graph: Any,
        k: int,
        *,
        weight: Hashable | None = "weight",
        name: str | None = None,
        best_known: float | None = None,
    ) -> None:
        checks.whole(1, MOST_CLASSES).check("k", k)
        edges = edges_of(graph, weight)
        edges = edges.where(edges.rows != edges.columns)
        check_total(edges.weights)
        self._keep_edges(edges, is_weighted=True)
        self._keep_k(k, "k", len(edges.labels))
        super().__init__(edges.labels, sense="max", name=name, best_known=best_known)

    @property
    def k(self) -> int:
        """The number of sets."""
        return self._n_classes

    def _over_bits(self) -> ChoicesProblem:
        choices = Choices.potts(self._adjacency, min(self.k, self.n_variables))
        return ChoicesProblem(choices, "max", self._edges.data.sum().item())

    @property
    def _bound(self) -> float:
        return np.maximum(self._edges.data, 0).sum().item()

    def proves_optimal(self, x: NDArray[np.number], value: float) -> bool:
        return self.k == 1 or np.array_equal(self._are_within(x[None])[0], self._edges.data < 0)

    def _evaluate(self, stack: NDArray[np.number]) -> NDArray[np.number]:
        return (~self._are_within(stack) * self._edges.data).sum(axis=1)

    def _decode(self, x: NDArray[np.number]) -> tuple[set[Hashable], ...]:
        sets: tuple[set[Hashable], ...] = tuple(set() for _ in range(self.k))
        for label, number in zip(self.labels, x.tolist(), strict=True):
            sets[number].add(label)
        return sets
