"""A polynomial of bits, spins and integers, under constraints."""

import reprlib
from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.problem import StandIn, Violation
from hysysopt.forms.rows import Bounds, extremes
from hysysopt.problems.amounts import row_sums
from hysysopt.problems.base import as_rows
from hysysopt.problems.bits import MAX_VARIABLES
from hysysopt.problems.constraints.base import HasConstraints, constraints_of
from hysysopt.problems.constraints.declared import Cardinality
from hysysopt.problems.constraints.evaluation import Evaluator
from hysysopt.problems.constraints.rounding import is_real
from hysysopt.problems.constraints.soft import LARGEST_TOTAL, check_penalties
from hysysopt.problems.constraints.table import EXACT, hard_and_soft, listed
from hysysopt.problems.models import libraries
from hysysopt.problems.models.domains import Domains
from hysysopt.problems.models.importing import Eliminated, Imported
from hysysopt.problems.models.monomials import Monomials
from hysysopt.problems.models.stand_ins import stand_in_for
from hysysopt.problems.models.statement import Statement, check_objective, statement_of


class Model(HasConstraints):
    """Minimise, or maximise, a polynomial of bits, spins and bounded integers.

    A solution holds the variables' values, in the order of ``labels``. `decode` gives
    ``{label: value}``.

    Parameters
    ----------
    objective : dict
        ``{(label, ...): coefficient}``. A key is always a tuple of labels: ``()`` is the constant,
        ``("a",)`` is a, and ``("a", "a", "b")`` is a squared times b.
    domains : dict, optional
        ``{label: range}``. The default is ``range(2)``, and a spin is ``range(-1, 2, 2)``. If it
        lists every variable, it gives their order. Otherwise they are in the order of appearance.
    constraints : list of Linear, Polynomial, OneHot, Cardinality or LinearConstraint, optional
        On the variables' values. A variable may appear in constraints alone.
    sense : {"min", "max"}, default "min"
    name : str, optional
    best_known : int or float, optional

    Examples
    --------
    >>> model = Model({(): 4, ("a",): 2, ("a", "b", "b"): -1}, domains={"b": range(10)})
    >>> model.evaluate([1, 3]), model.decode([1, 3])
    (-3, {'a': 1, 'b': 3})
    """

    _optimizer = "HySySOptimizer"
    _domains: Domains
    _monomials: Monomials
    _objective: NDArray[Any]
    _eliminated: Eliminated | None

    def __init__(
        self,
        objective: Any,
        *,
        domains: Mapping[Any, range] | None = None,
        constraints: Any = (),
        sense: str = "min",
        name: str | None = None,
        best_known: float | None = None,
    ) -> None:
        is_read = isinstance(objective, Imported)
        parts = objective if is_read else _parts_of(objective, domains, listed(constraints))
        statement, self._domains, self._eliminated = parts
        if not 1 <= (n := len(statement.labels)) <= MAX_VARIABLES:
            raise ValueError(f"A Model needs from 1 to {MAX_VARIABLES:,} variables; got {n:,}.")
        statement = statement.normalised(self._domains.is_bit, self._domains.is_spin)
        labels, self._monomials, self._objective, table = statement
        self._constraints, self._soft = hard_and_soft(table)
        self._check_overflow(statement)
        super().__init__(labels, sense=sense, name=name, best_known=best_known)

    @classmethod
    def from_dimod(
        cls, model: Any, *, name: str | None = None, best_known: float | None = None
    ) -> Self:
        """Return a model of dimod, with its labels and the names of its constraints.

        Parameters
        ----------
        model : BQM, QM, CQM, DQM or BinaryPolynomial
            A DQM gets a bit ``(variable, case)`` for each case, and a `OneHot` for each variable.
        name : str, optional
        best_known : int or float, optional
        """
        return cls(libraries.of_dimod(model), name=name, best_known=best_known)

    @classmethod
    def from_pulp(cls, problem: Any, *, best_known: float | None = None) -> Self:
        """Return a problem of PuLP, with its sense and all its names.

        Parameters
        ----------
        problem : pulp.LpProblem
            The labels are the names of its variables.
        best_known : int or float, optional
        """
        parts, sense = libraries.of_pulp(problem)
        return cls(parts, sense=sense, name=problem.name, best_known=best_known)

    @property
    def domains(self) -> dict[Hashable, range]:
        """The values that each variable may take."""
        return {label: self._domains.range_of(j) for j, label in enumerate(self._labels)}

    def as_stack(self, x: Any, name: str = "x") -> NDArray[np.int64]:
        array, domains = as_rows(self, x, name, f"{self.n_variables} integers"), self._domains
        if array.dtype.kind not in "biuf":
            raise ValueError(f"{name} must hold integers; got {reprlib.repr(array.tolist()[0])}.")
        stack = domains.values(domains.indices(np.nan_to_num(array)))
        for row, j in np.argwhere(stack != array):
            raise ValueError(
                f"{name} must have a value of {domains.range_of(j)} for {self._labels[j]!r}; "
                f"got {array[row, j]}."
            )
        return stack

    def to_bytes(self, stack: NDArray[Any]) -> bytes:
        return self._domains.indices(stack).astype(self._index_type).tobytes()

    def from_bytes(self, content: bytes) -> NDArray[np.int64]:
        indices = np.frombuffer(content, self._index_type).reshape(-1, self.n_variables)
        return self._domains.values(indices)

    def identity(self, x: NDArray[Any]) -> bytes:
        return self.to_bytes(x)

    @cached_property
    def _index_type(self) -> np.dtype:
        return np.min_scalar_type(self._domains.sizes.max() - 1).newbyteorder("<")

    @property
    def _statement(self) -> Statement:
        return Statement(self._labels, self._monomials, self._objective, constraints_of(self))

    @cached_property
    def _column_bounds(self) -> Bounds:
        return self._monomials.bounds(self._domains.starts, self._domains.ends)

    @cached_property
    def _stand_in(self) -> StandIn:
        return stand_in_for(self)

    @property
    def _bound(self) -> float | None:
        return self._searched._bound

    def proves_optimal(self, x: NDArray[np.number], value: float) -> bool:
        return self._searched.proves_optimal(self._stand_in.encode(x[None])[0], value)

    @cached_property
    def _evaluator(self) -> Evaluator | None:
        return Evaluator(self._constraints) if self._constraints else None

    def _columns(self, stack: NDArray[Any]) -> NDArray[Any]:
        return self._monomials.at(stack)

    def measure(self, stack: NDArray[np.number]) -> tuple[NDArray[Any], NDArray[Any]]:
        columns, hard = self._columns(stack), self._evaluator
        violations = hard.violations(columns) if hard else np.zeros(len(stack))
        return violations, self._with_penalties(row_sums(columns, self._objective), columns)

    def _evaluate(self, stack: NDArray[np.number]) -> NDArray[np.number]:
        return self.measure(stack)[1]

    def _violations(self, stack: NDArray[np.number]) -> NDArray[np.number]:
        return self.measure(stack)[0]

    def _broken(self, x: NDArray[np.number]) -> list[Violation]:
        return self._evaluator.broken(self._columns(x[None])) if self._evaluator else []

    def _trivial_solutions(self) -> NDArray[np.int64]:
        domains = self._domains
        return np.array(
            [domains.values(domains.indices(np.array(0))), domains.starts, domains.ends]
        )

    def _decode(self, x: NDArray[np.number]) -> dict[Hashable, int]:
        return dict(zip(self.labels, x.tolist(), strict=True))

    def _content(self) -> tuple[Any, ...]:
        return *self._domains, *self._monomials, self._objective, *self._constraints_content()

    def _check_overflow(self, statement: Statement) -> None:
        (labels, monomials, objective, table), domains = statement, self._domains
        with np.errstate(over="ignore", invalid="ignore"):
            # A variable that is always 0 counts as 1, since kernels also multiply the others.
            sizes = monomials.at(np.maximum(np.maximum(-domains.starts, domains.ends), 1.0)[None])[
                0
            ]
        for column in np.flatnonzero(~(sizes < LARGEST_TOTAL)):
            term = monomials.where(np.arange(len(sizes)) == column).factors
            raise ValueError(
                f"The product {reprlib.repr(tuple(labels[j] for j in term))} could overflow: it "
                "must stay below 2**58. Narrow the domains."
            )
        check_objective(objective, sizes)
        if table:
            with np.errstate(over="ignore"):
                reaches = extremes(abs(table.matrix), (0 * sizes, sizes))[1]
            for row in np.flatnonzero(reaches >= np.where(is_real(table.matrix), 1e299, EXACT)):
                raise ValueError(
                    f"The constraint {table.names[row]} could overflow. At their largest, the "
                    "magnitudes of whole terms must add up to less than 2**53. Narrow the domains."
                )
        if self._soft:
            check_penalties(self._soft, self._column_bounds)


def _parts_of(objective: Any, ranges: Any, constraints: list[Any]) -> Imported:
    if not isinstance(ranges, Mapping | None):
        raise TypeError(f"domains must be a dict of ranges by label; got {reprlib.repr(ranges)}.")
    statement = statement_of(objective, constraints, ranges or ())
    domains = Domains.of(ranges or {}, statement.labels)
    others = {statement.labels[j]: True for j in np.flatnonzero(~domains.is_bit).tolist()}
    for each in constraints if others else ():
        if isinstance(each, Cardinality):
            for label in others if each._labels is None else filter(others.get, each._labels):
                raise ValueError(f"{each._called} counts bits, but {label!r} is none. Use Linear.")
    return Imported(statement, domains)
