"""The cost's terms in three or four variables, whose effect the variables' fields can hold.

A program has such terms in a soft row; see `IntegerProgram.with_cost_terms`. There every trial
would multiply them out again. In the fields they are only read when a variable does change.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.device.compiling import inline, signed
from hysysopt.forms.programs.program import IntegerProgram, Integers
from hysysopt.forms.rows import reduced_by_row, row_of_entries

_HIGHEST_DEGREE = 4
FACTOR = np.dtype([("start", np.int64), ("stride", np.int64)], align=True)
TERM = np.dtype([("weight", np.int64), *((name, np.uint32) for name in "abc")], align=True)
"""A term as one of its variables lists it: its weight times that variable's stride, and its other
variables. An unused place holds "none"."""


class Terms(NamedTuple):
    """The terms of each variable."""

    indptr: NDArray[np.uint32]
    entries: NDArray[np.void]
    """Of `TERM`."""
    factors: NDArray[np.void]
    """(n_variables + 1,) of `FACTOR`: what each variable stands for in a product. "None" is 1."""


def with_terms_apart(
    program: IntegerProgram, moves_jointly: NDArray[np.bool_]
) -> tuple[IntegerProgram, Terms]:
    """Move all terms out of a program's soft rows that the fields can hold.

    The linear cost that is returned is the field, and the constant the cost, where x is 0.
    ``moves_jointly`` marks the variables that a move may change together with another.
    """
    n, products = program.n_variables, program.products
    factors = np.zeros(n + 1, FACTOR)
    factors["start"][:n], factors["stride"][:n] = program.starts, program.strides
    factors["start"][n] = 1
    weights, members = np.empty(0, np.int64), np.empty((0, _HIGHEST_DEGREE), np.int64)
    if products.shape[0]:
        # A field gives the change in cost only if that is linear in the variable, and only if
        # no other variable of its terms changes in the same move.
        fits = reduced_by_row(np.maximum, products, products.data, 1) == 1
        fits &= (np.diff(products.indptr) <= _HIGHEST_DEGREE) & (products @ moves_jointly <= 1)
        program, costs = _without_cost_terms(program, np.pad(fits, (n, 0)))
        weights, moved = costs[n:][costs[n:] != 0], products[costs[n:] != 0]
        members, owners = np.full((len(weights), _HIGHEST_DEGREE), n), row_of_entries(moved)
        members[owners, np.arange(moved.nnz) - moved.indptr[owners]] = moved.indices
    terms, starts = _listed(weights, members, factors), factors["start"]
    entries, fields = terms.entries, program.linear.copy()
    pulls = entries["weight"] * starts[entries["a"]] * starts[entries["b"]] * starts[entries["c"]]
    np.add.at(fields, np.arange(n + 1).repeat(np.diff(terms.indptr)), pulls)
    constant = program.constant + int(weights @ starts[members].prod(axis=1))
    return replace(program, linear=fields, constant=constant), terms


def _without_cost_terms(
    program: IntegerProgram, is_moved: NDArray[np.bool_]
) -> tuple[IntegerProgram, Integers]:
    """Take some columns out of the soft rows whose excess is linear, and return their costs too."""
    matrix, weights = program.matrix, program.weights
    is_sum = (weights > 0) & (program.ub <= program.activity_bounds[0])
    moved = matrix.copy()
    moved.data *= is_sum[row_of_entries(matrix)] & is_moved[matrix.indices]
    rest = replace(program, matrix=sp.csr_array(matrix - moved))
    least = rest.activity_bounds[0]
    lb, ub = (np.where(is_sum, least, each) for each in (program.lb, program.ub))
    constant = program.constant + int(weights @ (ub - program.ub))
    return replace(rest, lb=lb, ub=ub, constant=constant), weights @ moved


def _listed(weights: Integers, members: Integers, factors: NDArray[np.void]) -> Terms:
    """List each term, whose variables are a row of ``members``, at each of those."""
    n = len(factors) - 1
    terms, places = np.nonzero(members < n)
    order = np.argsort(members[terms, places], kind="stable")
    terms, places = terms[order], places[order]
    owners, entries = members[terms, places], np.zeros(len(terms), TERM)
    entries["weight"] = weights[terms] * factors["stride"][owners]
    for k, name in enumerate("abc"):
        entries[name] = members[terms, k + (k >= places)]
    indptr = np.append(0, np.bincount(owners, minlength=n + 1).cumsum())
    return Terms(indptr.astype(np.uint32), entries, factors)


@inline
def factor_at(terms: Terms, j: int, value: int) -> int:
    """Return what variable j stands for in a product, if it has this value."""
    return terms.factors[j].start + terms.factors[j].stride * signed(value)


@inline
def field_changes(terms: Terms, x: Any, entry: int, step: int) -> tuple[int, int, int]:
    """Return how a step of an entry's variable changes the fields of the term's other three."""
    term, factors = terms.entries[entry], terms.factors
    a, b = factor_at(terms, term.a, x[term.a]), factor_at(terms, term.b, x[term.b])
    c, weight = factor_at(terms, term.c, x[term.c]), step * term.weight
    return (
        weight * factors[term.a].stride * b * c,
        weight * factors[term.b].stride * a * c,
        weight * factors[term.c].stride * a * b,
    )
