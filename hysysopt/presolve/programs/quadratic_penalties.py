"""Turning a program whose rows are all exclusions into a QUBO, for the engines of Couplings.

One feasible solution serves as the *reference*, and a bit is *active* where it differs from that.
Every conflict has an active literal, so making such bits inactive, one after another, repairs any
solution. A bit's *loss* is the most that this can add to the cost. The penalty of a conflict is the
least loss among its active literals.

If all literals are active, as in an independent set, no repair causes a new conflict, and those
penalties keep the optimum. With implications they are a guess.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.device.compiling import Kernel, signed
from hysysopt.forms.moves import Csr
from hysysopt.forms.programs.program import IntegerProgram, Integers
from hysysopt.presolve.programs.literals import conflicts_of, exclusions_of

# The conflicts may be this many times the entries of the rows, or this many in any case.
_MOST_GROWTH, _FEW_CONFLICTS = 32, 1 << 21
_LARGEST_TOTAL = 2.0**57


class Penalised(NamedTuple):
    """``x @ Q @ x + constant`` is the program's cost plus the penalties."""

    Q: sp.csr_array
    constant: float
    repaired: Callable[[NDArray[Any]], NDArray[np.uint8]]
    """Turns a stack of solutions into feasible ones."""
    n_conflicts: int


def penalised(program: IntegerProgram) -> Penalised | None:
    """Return a normalised program as a QUBO, if it has only bits and exclusions."""
    lengths, n = np.diff(program.matrix.indptr).astype(float), program.n_variables
    is_small = lengths @ lengths <= max(_MOST_GROWTH * lengths.sum(), _FEW_CONFLICTS)
    if not (is_small and program.is_bit.all() and program.has_linear_rows):
        return None
    literals, is_covered = exclusions_of(program, lengths > 0)
    if not is_covered.all() or (reference := _reference(program, literals)) is None:
        return None
    graph, losses = conflicts_of(literals), _losses(program, reference)
    (first, second), is_active = sp.triu(graph).coords, np.arange(2 * n) % 2 != reference.repeat(2)
    by_literal = np.where(is_active, losses.repeat(2), np.iinfo(np.int64).max)
    weights = np.minimum(by_literal[first], by_literal[second])
    # A literal is sign * x + start.
    (i, a), (j, b) = np.divmod(first, 2), np.divmod(second, 2)
    terms = [(2 * a - 1) * (2 * b - 1), (2 * a - 1) * (1 - b), (2 * b - 1) * (1 - a)]
    places = np.concatenate([i, i, j]), np.concatenate([j, i, j])
    totals = (
        np.abs(each, dtype=float).sum() for each in (weights, program.linear, program.pairs.data)
    )
    if sum(totals) > _LARGEST_TOTAL:
        weights = weights.astype(float)
    Q = sp.csr_array(((weights * terms).ravel(), places), (n, n)) + program.pairs
    Q += sp.diags_array(program.linear, dtype=np.int64)
    conflicts = Csr.of(graph)

    def repaired(stack: NDArray[Any]) -> NDArray[np.uint8]:
        stack = np.array(stack, np.uint8, order="C")
        for x in stack:
            _repair(conflicts, reference, losses, x, np.empty(2 * n, np.int64))
        return stack

    constant = program.constant + (weights @ ((1 - a) * (1 - b))).item()
    return Penalised(Q, constant, repaired, len(weights))


def _reference(program: IntegerProgram, literals: sp.csr_array) -> Integers | None:
    """Return a feasible solution, if one of three plain guesses is."""
    uses = np.bincount(literals.indices, minlength=2 * program.n_variables)
    guesses = np.array([uses[0::2] > uses[1::2], program.lower, program.upper], np.int64)
    return next(iter(guesses[program.ranks(guesses)[0] == 0]), None)


def _losses(program: IntegerProgram, reference: Integers) -> Integers:
    """Return for each bit the most that setting it to the reference can add to the cost."""
    pairs = program.pairs + program.pairs.T
    lowest, highest = (
        program.linear + part(0).sum(axis=1) for part in (pairs.minimum, pairs.maximum)
    )
    # A penalty of 0 would let the search ignore the row.
    return np.maximum(np.where(reference, highest, -lowest), 1)


@Kernel
def _repair(
    conflicts: Csr, reference: Integers, losses: Integers, x: NDArray[np.uint8], stack: Integers
) -> None:
    """Make bits of ``x`` inactive until no conflict is left. ``stack`` (2 * n,) is scratch."""
    size = x.size
    for j in range(size):
        stack[j] = j
    while size:
        size -= 1
        i = stack[size]
        own = 2 * i + x[i]
        for k in range(conflicts.indptr[own], conflicts.indptr[own + 1]):
            j = signed(conflicts.indices[k] >> 1)
            if x[j] == conflicts.indices[k] & 1 and x[i] == own & 1:
                keeps_i = x[i] == reference[i] or (x[j] != reference[j] and losses[j] <= losses[i])
                loser = j if keeps_i else i
                x[loser], stack[size], size = reference[loser], loser, size + 1
