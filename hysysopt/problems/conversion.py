"""Posing a MaxCut, a QUBO, an Ising problem or a Model as another of these."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray

from hysysopt.core import checks
from hysysopt.core.problem import Problem
from hysysopt.problems.constraints.base import constraints_of
from hysysopt.problems.ising import Ising
from hysysopt.problems.maxcut import MaxCut
from hysysopt.problems.models.domains import Domains
from hysysopt.problems.models.importing import Imported
from hysysopt.problems.models.model import Model
from hysysopt.problems.models.monomials import Monomials
from hysysopt.problems.models.penalty_qubo import PenaltyQUBO
from hysysopt.problems.models.statement import Statement
from hysysopt.problems.quadratic import QuadraticProblem
from hysysopt.problems.qubo import QUBO
from hysysopt.problems.terms import Terms

# A conversion can divide weights by 4. Below this, sums of such quarters are exact in float64.
_LARGEST_WITH_FRACTIONS = 2**49


@dataclass(frozen=True)
class Conversion:
    """A converted problem, and the mapping back to its source. `convert` makes one.

    For every x, ``source.evaluate(to_source(x))`` is ``sign * problem.evaluate(x) + offset``. If
    the source is a `Model`, that holds for ``from_source`` of each feasible solution, and so for
    the optima. No other x is better than the solution that it stands for, if that is feasible.

    Attributes
    ----------
    problem, source : MaxCut, QUBO, Ising or Model
    sign : {1, -1}
        -1 where the two differ in sense: a cut is always maximised, and an energy minimised.
    offset : int or float
        0 unless ``problem`` is a MaxCut, which has no offset of its own.
    """

    problem: Problem
    source: Problem
    sign: int = 1
    offset: float = 0

    def to_source(self, x: ArrayLike) -> NDArray[np.int64]:
        """Return the source's solution for one of ``problem``, or a stack for a stack."""
        stack, n = self.problem.as_stack(x).astype(np.int64), self.source.n_variables
        if self.problem.n_variables > n:
            stack = stack[:, :n] ^ stack[:, n:]
        return stack if np.ndim(x) == 2 else stack[0]

    def from_source(self, x: ArrayLike) -> NDArray[np.int64]:
        """Return the solution of ``problem`` for one of the source, or a stack for a stack."""
        n_added = self.problem.n_variables - self.source.n_variables
        stack = np.pad(self.source.as_stack(x), ((0, 0), (0, n_added)))
        return stack if np.ndim(x) == 2 else stack[0]

    def source_value(self, value: Any) -> Any:
        """Return what a value of ``problem`` is in the source's terms."""
        return self.sign * value + self.offset


@dataclass(frozen=True, kw_only=True, repr=False)
class _ModelConversion(Conversion):
    """The conversion of a model to its penalty QUBO, followed by a conversion of that."""

    first: PenaltyQUBO
    second: Conversion

    def to_source(self, x: ArrayLike) -> NDArray[np.int64]:
        stack = self.first.to_model(np.atleast_2d(self.second.to_source(x)))
        return stack if np.ndim(x) == 2 else stack[0]

    def from_source(self, x: ArrayLike) -> NDArray[np.int64]:
        stack = self.second.from_source(self.first.from_model(self.source.as_stack(x)))
        return stack if np.ndim(x) == 2 else stack[0]


def convert(problem: Problem, kind: str) -> Conversion:
    """Pose a MaxCut, QUBO or Ising problem as another, with its labels, name and constraints.

    A QUBO keeps the value of every solution. So does an Ising model, but negated if the source is
    maximised. A MaxCut also leaves out the offset, and gains a last node if there is a field.
    Under constraints that node must be 0. A Model, which LP, MPS and OPB can hold, is the QUBO over
    bits.

    A `Model` becomes a problem without constraints, with more bits and with penalties that are
    large enough. If that is impossible, a ValueError says why.

    Parameters
    ----------
    problem : MaxCut, QUBO, Ising or Model
    kind : {"maxcut", "qubo", "ising", "model"}

    Examples
    --------
    >>> as_cut = convert(QUBO([[1, 0], [-4, 1]], offset=10), "maxcut")
    >>> value = as_cut.problem.evaluate([0, 0, 1])
    >>> as_cut.to_source([0, 0, 1]).tolist(), as_cut.source_value(value)
    ([1, 1], 8)
    """
    checks.one_of(*_KINDS).check("kind", kind.lower() if isinstance(kind, str) else kind)
    if not isinstance(problem, QuadraticProblem | Model):
        raise TypeError(
            f"Only MaxCut, QUBO, Ising and Model can be converted; got {type(problem).__name__}."
        )
    target, build = _KINDS[kind.lower()]
    if isinstance(problem, target):
        return Conversion(problem, problem)
    if isinstance(problem, Model):
        return _of_model(problem, kind)
    graph = problem.couplings
    owners, n = graph.owners(), problem.n_variables
    edges = Terms(range(n + 1), owners, graph.neighbours, graph.weights)
    return build(problem, edges.where(owners < graph.neighbours), problem._value_at_zero)


def _of_model(model: Model, kind: str) -> Conversion:
    try:
        first = PenaltyQUBO(model)
    except ValueError as error:
        reason = f"{str(error)[0].lower()}{str(error)[1:]}"
        raise ValueError(f"This Model cannot become a QUBO: {reason}") from None
    second = convert(first.problem, kind)
    parts = second.problem, model, second.sign, second.offset
    return _ModelConversion(*parts, first=first, second=second)


# The four functions below get the source as a graph. Its value is ``at_zero`` plus the weights of
# the edges whose ends differ, divided by ``source.cost_scale``. The last node is the ghost spin,
# whose bit is always 0 and whose edges hold the field.


def _as_maxcut(source: QuadraticProblem, edges: Terms, at_zero: float) -> Conversion:
    sign = 1 if source.sense == "max" else -1
    has_field = (edges.columns == source.n_variables).any()
    graph = edges._replace(
        labels=_with_ghost(source._labels) if has_field else source._labels,
        weights=_divided(edges.weights, sign * source.cost_scale),
    )
    description = _description(source, sign, at_zero)
    if has_field and (table := description["constraints"]):
        description["constraints"] = table.with_a_zero("the anchor")
    cut = MaxCut(graph, **description)
    return Conversion(cut, source, sign, at_zero)


def _as_qubo(source: QuadraticProblem, edges: Terms, at_zero: float) -> Conversion:
    # (x[i] != x[j]) = x[i] + x[j] - 2 x[i] x[j]
    edges = edges._replace(weights=_divided(edges.weights, source.cost_scale))
    _, rows, columns, weights = edges.where(edges.columns < source.n_variables)
    Q = Terms(
        source._labels,
        np.concatenate([edges.rows, columns, rows]),
        np.concatenate([edges.rows, columns, columns]),
        np.concatenate([edges.weights, weights, -2 * weights]),
    )
    qubo = QUBO(Q, offset=at_zero, sense=source.sense, **_description(source, 1, 0))
    return Conversion(qubo, source)


def _as_ising(source: QuadraticProblem, edges: Terms, at_zero: float) -> Conversion:
    # (x[i] != x[j]) = (1 - s[i] s[j]) / 2, and the ghost spin is -1.
    sign = 1 if source.sense == "min" else -1
    halves = _divided(edges.weights, 2 * sign * source.cost_scale, at_zero)
    is_field = edges.columns == source.n_variables
    columns = np.where(is_field, edges.rows, edges.columns)
    both = Terms(source._labels, edges.rows, columns, np.where(is_field, halves, -halves))
    offset = sign * at_zero + halves.sum().item()
    ising = Ising(None, both, offset=offset, **_description(source, sign, 0))
    return Conversion(ising, source, sign)


def _as_model(source: QuadraticProblem, edges: Terms, at_zero: float) -> Conversion:
    qubo = source if isinstance(source, QUBO) else _as_qubo(source, edges, at_zero).problem
    assert isinstance(qubo, QUBO)
    (labels, rows, columns, weights), n = qubo._terms(), source.n_variables
    factors, description = np.column_stack([rows, columns]).ravel(), _description(source, 1, 0)
    monomials = Monomials.linear(n).followed_by(np.full(len(rows), 2), factors)
    objective = np.concatenate([[qubo._offset], np.zeros(n, np.int64), weights])
    if table := description.pop("constraints"):
        table = table._replace(matrix=table.matrix @ sp.eye_array(n, len(objective), k=1))
    parts = Imported(Statement(labels, monomials, objective, table), Domains.of({}, labels))
    return Conversion(Model(parts, sense=source.sense, **description), source)


def _divided(weights: NDArray[np.number], divisor: int, offset: float = 0) -> NDArray[np.number]:
    """Divide by a power of two. Integers stay integers if they can, and are never rounded."""
    if weights.dtype.kind == "i":
        if not (weights % divisor).any():
            return weights // divisor
        if np.abs(weights / divisor).sum() + abs(offset) >= _LARGEST_WITH_FRACTIONS:
            raise ValueError(
                "This conversion gives fractions, which are not exact for integers that add up to "
                "2**49 or more. Multiply the weights by 4 first."
            )
    return weights / divisor


def _with_ghost(labels: Sequence[Hashable]) -> Sequence[Hashable]:
    """Return the labels with one more, not yet in use, for the ghost spin."""
    if isinstance(labels, range):
        return range(len(labels) + 1)
    ghost = "anchor"
    while ghost in labels:
        ghost += "_"
    return (*labels, ghost)


def _description(source: QuadraticProblem, sign: int, offset: float) -> dict[str, Any]:
    """Return the keyword arguments that a converted problem takes over from its source."""
    known = source.best_known
    best_known = None if known is None else sign * (known - offset)
    return {"name": source.name, "best_known": best_known, "constraints": constraints_of(source)}


_KINDS = {
    "maxcut": (MaxCut, _as_maxcut),
    "qubo": (QUBO, _as_qubo),
    "ising": (Ising, _as_ising),
    "model": (Model, _as_model),
}
