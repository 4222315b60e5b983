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
    cost(y) / scale``. For each x of the original, that expression at ``x[kept]`` is at most the
    cost of x. So both are equalities at an optimum.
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

    def followed_by(self, later: "Reduction") -> "Reduction":
        """Return this reduction and one of its ``graph`` as a single one."""
        kept, n, complete_earlier = self.kept, self.n_original, self.complete
        # The graph between the two is not needed again, and must not be kept alive by the closure.
        later_kept, complete_later = later.kept, later.complete

        def complete(x: Stack) -> None:
            between = x[:, np.append(kept, n)]
            complete_later(between)
            x[:, kept] = between[:, :-1]
            complete_earlier(x)

        return Reduction(
            later.graph,
            kept[later_kept],
            n,
            complete,
            self.constant + (later.constant if self.scale == 1 else later.constant / self.scale),
            self.scale * later.scale,
            self.n_evaluations + later.n_evaluations,
        )
