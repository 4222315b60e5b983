"""Quadratic unconstrained binary optimisation."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.forms.couplings import Couplings, couple
from hysysopt.forms.exact import BinaryProgram, Conjunctions
from hysysopt.problems import terms
from hysysopt.problems.bits import BitProblem
from hysysopt.problems.quadratic import QuadraticProblem


class QUBO(QuadraticProblem):
    """Minimise, or maximise, ``x @ Q @ x + offset`` over bits.

    Every entry of Q counts once, so Q need not be symmetric. `decode` gives ``{label: bit}``.

    Parameters
    ----------
    Q : matrix, dict or networkx graph
        A square array, sparse matrix or DataFrame; ``{(i, j): weight}``; or a graph whose edges
        are the entries, with self-loops for the diagonal.
    offset : int or float, default 0
    sense : {"min", "max"}, default "min"
    constraints : list of Linear, OneHot, Cardinality or scipy.optimize.LinearConstraint, optional
        On the bits.
    name : str, optional
    best_known : int or float, optional

    Examples
    --------
    >>> QUBO([[1, 0], [-3, 1]], offset=10).evaluate([1, 1])
    9
    """

    _posed_for: BitProblem | None = None
    """If set, the problem that this was converted from. It decodes the bits that it has too."""

    def __init__(
        self,
        Q: Any,
        *,
        offset: float = 0,
        sense: str = "min",
        constraints: Any = None,
        name: str | None = None,
        best_known: float | None = None,
    ) -> None:
        super().__init__(
            terms.from_any(Q, "Q"),
            offset,
            constraints,
            sense=sense,
            name=name,
            best_known=best_known,
        )

    @property
    def cost_scale(self) -> int:
        return 2 if self.sense == "min" else -2

    def _objective_values(self, stack: NDArray[np.number]) -> NDArray[np.number]:
        return self._polynomial(stack)

    @cached_property
    def _value_at_zero(self) -> Any:
        """The offset, as a real if the weights are real."""
        return self._linear.dtype.type(0).item() + self._offset

    def identity(self, x: NDArray[np.number]) -> bytes:
        if self._posed_for and self._posed_for.n_variables == len(x):
            return self._posed_for.identity(x)
        return super().identity(x)

    def _decode(self, x: NDArray[np.number]) -> Any:
        if self._posed_for:
            return self._posed_for._decode(x[: self._posed_for.n_variables])
        return dict(zip(self.labels, x.tolist(), strict=True))

    def _binary_program(self) -> BinaryProgram:
        # Use the QUBO's own terms. The couplings add weights together, and in that sum a large real
        # weight can round away a tiny one.
        _, rows, columns, weights = self._terms()
        costs = weights if self.sense == "min" else -weights
        return self._under_constraints(Conjunctions.of_products(rows, columns, costs))

    def _terms_over_bits(self) -> tuple[NDArray[Any], sp.csr_array]:
        return self._linear, self._pairs

    def _couple(self) -> Couplings:
        # 2 x[i] x[j] = x[i] + x[j] - (x[i] != x[j]). The cost is twice the value, so that integer
        # weights stay integers.
        pairs, sign = self._pairs, self.cost_scale // 2
        field = 2 * self._linear + pairs.sum(axis=0) + pairs.sum(axis=1)
        return couple(-sign * pairs, sign * field)
