"""The ground state of an Ising model."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hysysopt.forms.couplings import Couplings, couple
from hysysopt.problems import terms
from hysysopt.problems.quadratic import QuadraticProblem
from hysysopt.problems.terms import Terms


class Ising(QuadraticProblem):
    """Minimise ``h @ s + s @ J @ s + offset`` over spins s of -1 and +1.

    Solutions are bits, and bit 1 is spin +1. Every entry of J counts, as in dimod, so a
    symmetric matrix counts each pair twice. `decode` gives ``{label: spin}``.

    Parameters
    ----------
    h : sequence, dict, Series or None
        The field. A sequence has an entry for each variable, in order, or is empty.
    J : matrix, dict, networkx graph or None
        The couplings, with nothing on the diagonal: a square array, sparse matrix or DataFrame;
        ``{(i, j): weight}``; or a graph with a coupling for each edge.
    offset : int or float, default 0
    constraints : list of Linear, OneHot, Cardinality or scipy.optimize.LinearConstraint, optional
        On the bits.
    name : str, optional
    best_known : int or float, optional

    Examples
    --------
    >>> Ising({"a": 1}, {("a", "b"): -2}).evaluate([0, 0])
    -3
    """

    cost_scale = 1

    def __init__(
        self,
        h: Any,
        J: Any,
        *,
        offset: float = 0,
        constraints: Any = None,
        name: str | None = None,
        best_known: float | None = None,
    ) -> None:
        both = J if isinstance(J, Terms) else _with_field(h, {} if J is None else J)
        super().__init__(both, offset, constraints, sense="min", name=name, best_known=best_known)

    def _objective_values(self, stack: NDArray[np.number]) -> NDArray[np.number]:
        return self._polynomial(2 * stack - 1)

    def _decode(self, x: NDArray[np.number]) -> dict[Hashable, int]:
        return dict(zip(self.labels, (2 * x - 1).tolist(), strict=True))

    def _couple(self) -> Couplings:
        # s[i] s[j] = 1 - 2 (x[i] != x[j]), and s[i] = 2 x[i] - 1.
        return couple(-2 * self._pairs, 2 * self._linear)


def _with_field(h: Any, J: Any) -> Terms:
    """Return the couplings with the field on the diagonal."""
    couplings = terms.from_any(J, "J")
    if couplings.weights[couplings.rows == couplings.columns].any():
        raise ValueError(
            "J must have nothing on its diagonal: a spin times itself is 1, so add such a "
            "term to offset, or to h if it is meant as a field."
        )
    # A matrix or a graph lists every variable, while a dict of pairs omits those without couplings.
    lists_all = not terms.is_pair_mapping(J)
    if isinstance(h, Mapping) or terms.is_instance(h, "pandas", "Series"):
        named, field = list(h.keys()), terms.as_weights([value for _, value in h.items()], "h")
    else:
        field = terms.as_weights([] if h is None else h, "h")
        named = _names_by_position(field.size, couplings, lists_all=lists_all)
    if field.ndim != 1:
        raise ValueError(f"h must have one number for each variable; got shape {field.shape}.")
    first = couplings.labels if lists_all else named
    every = [*named, *couplings.labels]
    merged = terms.from_edges(every, every, [], "h", known=first)
    if lists_all and len(merged.labels) > len(first):
        stray = merged.labels[len(first)]
        raise ValueError(f"h names {stray!r}, which is not among the variables of J.")
    own, moved = np.split(merged.rows, [len(named)])
    return Terms(
        merged.labels,
        np.concatenate([own, moved[couplings.rows]]),
        np.concatenate([own, moved[couplings.columns]]),
        np.concatenate([field, couplings.weights]),
    )


def _names_by_position(size: int, couplings: Terms, *, lists_all: bool) -> list[Hashable]:
    """Return the labels that the entries of ``h`` belong to, if it is a plain sequence."""
    if not size:
        return []
    if lists_all:
        if size != len(couplings.labels):
            raise ValueError(
                f"h must have an entry for each of the {len(couplings.labels)} variables of J; "
                f"got {size}."
            )
        return list(couplings.labels)
    if not all(isinstance(label, int | np.integer) for label in couplings.labels):
        raise ValueError("h must be a dict or a Series, since J names its variables by label.")
    return list(range(size))
