"""Turning another tool's model, with its continuous and unbounded variables, into a `Model`."""

from collections.abc import Hashable, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.forms.programs.program import Integers
from hysysopt.forms.rows import extremes
from hysysopt.problems.constraints.table import EXACT, Table, hard_and_soft
from hysysopt.problems.models.domains import Domains
from hysysopt.problems.models.implied_bounds import whole_bounds
from hysysopt.problems.models.monomials import Monomials
from hysysopt.problems.models.statement import Statement

Reals = NDArray[np.float64]


class Variables(NamedTuple):
    """What another tool says of each variable. Bounds may be infinite."""

    lower: Reals
    upper: Reals
    is_integer: NDArray[np.bool_]
    is_spin: Any = False


class Eliminated(NamedTuple):
    """How to give values to the continuous variables, which the `Model` does not have."""

    labels: Sequence[Hashable]
    """Those of all variables."""
    variables: Variables
    monomials: Monomials
    rows: Table | None
    """The rows that have slack variables."""

    @property
    def continuous(self) -> list[Hashable]:
        """The labels of the continuous variables."""
        return list(compress(self.labels, ~self.variables.is_integer))

    def broken(self, values: Reals, tolerance: float) -> list[str]:
        """Return the bounds and the rows with slack that these values of all variables break."""
        excess = abs(np.clip(values, *self.variables[:2]) - values)
        labels = compress(self.labels, ~(excess <= tolerance) & ~self.variables.is_integer)
        broken = [f"the bounds of {label!r}" for label in labels]
        if rows := hard_and_soft(self.rows)[0]:
            sums = rows.matrix @ self.monomials.at(values[None])[0]
            excess = abs(np.clip(sums, rows.lb, rows.ub) - sums)
            broken += compress(rows.names, excess > tolerance * np.maximum(abs(sums), 1))
        return broken

    def completed(self, x: Integers) -> Reals:
        """Return the values of all variables, given those of the model's."""
        lower, upper, is_integer, _ = self.variables
        values = np.clip(0, lower, upper)
        values[is_integer] = x
        if self.rows:
            matrix, lb, ub, *_ = self.rows
            sums, slack = matrix @ self.monomials.at(values[None])[0], np.flatnonzero(~is_integer)
            entries = matrix[:, 1 + slack].tocoo()
            for row, j, size in zip(entries.row, slack[entries.col], entries.data, strict=True):
                wanted = values[j] + (np.clip(sums[row], lb[row], ub[row]) - sums[row]) / size
                value = np.clip(wanted, lower[j], upper[j])
                sums[row], values[j] = sums[row] + size * (value - values[j]), value
        return values


class Imported(NamedTuple):
    """All that a `Model` is made of."""

    statement: Statement
    domains: Domains
    eliminated: Eliminated | None = None


def imported(statement: Statement, variables: Variables, sense: str) -> Imported:
    """Eliminate the continuous variables, and bound the others. Refuse by name what cannot be."""
    statement, eliminated = statement.normalised(), None
    lower, upper, is_integer, is_spin = variables
    for j in np.flatnonzero(~(lower <= upper) | (lower == np.inf) | (upper == -np.inf)).tolist():
        label, ends = statement.labels[j], f"{lower[j]:g} to {upper[j]:g}"
        raise ValueError(f"The variable {label!r:.200} has no value from {ends}.")
    if not is_integer.all():
        variables = _fixed_by_equations(statement, variables)
        statement, eliminated = _without_continuous(statement, variables)
    least, most = whole_bounds(statement, lower[is_integer], upper[is_integer], sense)
    strides = 1 + np.broadcast_to(is_spin, len(is_integer))[is_integer]
    domains = Domains(least, strides, (most - least) // strides + 1)
    objective, sizes = statement.objective, np.maximum(-least, most).astype(float)
    with np.errstate(over="ignore", invalid="ignore"):
        total = abs(objective) @ statement.monomials.at(np.maximum(sizes, 1)[None])[0]
    if total < EXACT and (objective == np.rint(objective)).all():
        statement = statement._replace(objective=objective.astype(np.int64))
    return Imported(statement, domains, eliminated)


def _fixed_by_equations(statement: Statement, variables: Variables) -> Variables:
    """Fix each continuous variable that is alone in a hard equation, as Pyomo's constant is."""
    lower, upper = variables.lower.copy(), variables.upper.copy()
    if table := hard_and_soft(statement.table)[0]:
        terms, constants = table.matrix[:, 1:], table.matrix[:, [0]].toarray().ravel()
        for row in np.flatnonzero((np.diff(terms.indptr) == 1) & (table.lb == table.ub)):
            j, size = terms.indices[terms.indptr[row]], terms.data[terms.indptr[row]]
            if j < len(lower) and not variables.is_integer[j]:
                # If the bounds exclude the value, the row stays violated, as it should.
                value = (table.lb[row] - constants[row]) / size
                lower[j] = upper[j] = np.clip(value, lower[j], upper[j])
    return variables._replace(lower=lower, upper=upper)


def _without_continuous(statement: Statement, variables: Variables) -> tuple[Statement, Eliminated]:
    """Put in the values of the fixed ones, and widen each row by what its slack could add."""
    (labels, monomials, _, _), (lower, upper, is_integer, _) = statement, variables
    is_slack, rows = ~is_integer & (lower < upper), None
    for j in np.flatnonzero(is_slack & (_n_uses(statement) > 1)).tolist():
        raise ValueError(
            f"The variable {labels[j]!r:.200} is continuous. hysysopt takes such a variable only "
            "if it is fixed, or is the slack of one constraint and costs nothing. Make it an "
            "integer, or use a MIP solver such as HiGHS or SCIP."
        )
    if table := statement.table:
        slack = table.matrix[:, 1 + np.flatnonzero(is_slack)]
        least, most = extremes(slack, (lower[is_slack], upper[is_slack]))
        rows = table.select(np.flatnonzero(np.diff(slack.indptr)))
        statement = statement._replace(
            table=table._replace(lb=table.lb - most, ub=table.ub - least)
        )
    constants = np.where(is_integer | is_slack, 0, lower)[:, None]
    kept = sp.eye_array(len(labels), format="csr")[:, is_integer]
    forms = sp.hstack([sp.csr_array(constants), kept], format="csr")
    left = statement.substituted(tuple(compress(labels, is_integer)), forms).normalised()
    return left, Eliminated(labels, variables, monomials, rows)


def _n_uses(statement: Statement) -> Integers:
    """Return how many rows have each variable. A cost or a product counts as two."""
    labels, monomials, objective, table = statement
    own = slice(1, 1 + len(labels))
    n_uses = 2 * (objective[own] != 0)
    n_uses[monomials.factors[len(labels) :]] = 2
    if table:
        n_uses += np.bincount(table.matrix.indices, minlength=len(objective))[own]
    return n_uses
