"""What a rule returns, and how several such results are chained."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hysysopt.forms.couplings import Couplings

Stack = NDArray[np.uint8]
"""Solutions of a graph, one in each row, with a last column of zeros for the ghost spin."""


class Reduction(NamedTuple):
    """A graph that has the optimum of another, the *original*.

    For each solution y of ``graph``, the original cost of ``postsolve(y)`` is at most ``constant +
    cost(y) / scale``. At an optimum of ``graph``, that expression is the original's optimum.
    """

    graph: Couplings
    kept: NDArray[np.intp]
    """The original's index of each variable of ``graph``, in rising order."""
    n_original: int
    complete: Callable[[Stack], None]
    """Turns a `Stack` of the original in which only ``kept`` is set into solutions, in place."""
    constant: Any
    scale: int = 1
    """A power of two, by which integer weights were multiplied to keep them integers."""
    n_evaluations: int = 0

    def postsolve(self, y: NDArray[Any]) -> NDArray[np.uint8]:
        """Return the solutions (k, n_original) that solutions (k, len(kept)) stand for."""
        x = np.zeros((len(y), self.n_original + 1), np.uint8)
        x[:, self.kept] = y
        self.complete(x)
        return x[:, :-1]


class Chain:
    """Reductions that were applied one after another. It keeps none of the graphs between them."""

    def __init__(self, n_variables: int) -> None:
        self._n_original, self._kept = n_variables, np.arange(0)
        self._steps: list[tuple[NDArray[np.intp], Callable[[Stack], None]]] = []
        self._constant, self._n_evaluations, self.scale = 0, 0, 1

    def __bool__(self) -> bool:
        return bool(self._steps)

    def append(self, step: Reduction) -> None:
        """Add a reduction of the last one's graph."""
        kept = self._kept if self._steps else np.arange(self._n_original)
        self._steps.append((np.append(kept, self._n_original), step.complete))
        self._constant += step.constant if self.scale == 1 else step.constant / self.scale
        self._kept, self.scale = kept[step.kept], self.scale * step.scale
        self._n_evaluations += step.n_evaluations

    def as_one(self, graph: Couplings) -> Reduction:
        """Return all as a single reduction, given the last one's graph."""

        def complete(x: Stack) -> None:
            for columns, complete_one in reversed(self._steps):
                between = x[:, columns]
                complete_one(between)
                x[:, columns] = between

        return Reduction(
            graph,
            self._kept,
            self._n_original,
            complete,
            self._constant,
            self.scale,
            self._n_evaluations,
        )
