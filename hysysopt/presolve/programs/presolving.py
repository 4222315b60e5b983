"""All of presolve for a program: the order of the rules, and the way back to its variables."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.presolve_report import PresolveReport
from hysysopt.core.problem import Problem
from hysysopt.core.search import Presolved, Remaining
from hysysopt.core.solution_pool import measured
from hysysopt.forms.programs.encoding import Encoding
from hysysopt.forms.programs.program import IntegerProgram, Integers
from hysysopt.presolve.programs import greedy
from hysysopt.presolve.programs.bounds import propagated
from hysysopt.presolve.programs.cliques import with_cliques
from hysysopt.presolve.programs.quadratic_penalties import Penalised, penalised
from hysysopt.presolve.programs.rows import normalised, without_duplicates
from hysysopt.presolve.programs.slack import without_slack
from hysysopt.presolve.programs.soft_rows import without_short_soft_rows

# Presolve may use this share of a time limit. These are its estimated seconds for each entry,
# without and with the rules that build a graph of the conflicts between bits.
_SHARE_OF_TIME, _ENTRY_SECONDS, _CONFLICT_SECONDS = 0.5, 2e-7, 1e-6
# Beyond this many variables that graph outgrows the cache, and takes longer than it can ever save.
_MOST_FOR_CONFLICTS = 1 << 16
# With fewer variables than this, the first anneal is as good as a greedy start, and as quick.
_FEWEST_FOR_GREEDY = 4096


class PresolvedProgram(NamedTuple):
    """What is left of a program."""

    program: IntegerProgram
    kept: NDArray[np.intp]
    """Which of the original's variables it has."""
    postsolve: Callable[[NDArray[Any]], NDArray[Any]]
    """Turns a stack of its solutions into the original's, of the same cost and feasibility."""
    encoding: Encoding
    """That of the original's variables. Its bits are those of the problem that is solved."""
    report: PresolveReport | None = None
    penalised: Penalised | None = None
    is_infeasible: bool = False

    @classmethod
    def unchanged(cls, program: IntegerProgram) -> Self:
        """Return a program with all its variables, and with rows that the engines can take."""
        encoding = Encoding.between(program.lower, program.upper)
        return cls(normalised(program), np.arange(program.n_variables), lambda x: x, encoding)


def presolve_program(
    original: IntegerProgram, *, keeps_all: bool, seconds: float = math.inf
) -> PresolvedProgram:
    """Apply the rules that fit a time limit. With ``keeps_all``, no solution may be discarded."""
    affordable = _SHARE_OF_TIME * seconds / max(original.matrix.nnz, 1)
    if affordable < _ENTRY_SECONDS:
        return PresolvedProgram.unchanged(original)
    n, kept, steps = original.n_variables, np.arange(original.n_variables), []
    program = propagated(original)
    if program:
        program, is_free, restore = _without_fixed(program)
        program, kept, steps = without_duplicates(normalised(program)), kept[is_free], [restore]
    if program is None or (program.lb > program.ub)[program.weights == 0].any():
        return PresolvedProgram.unchanged(original)._replace(is_infeasible=True)
    program, n_fixed, n_slack = without_short_soft_rows(program), n - len(kept), 0
    if not keeps_all and (found := without_slack(program)):
        widened, complete, n_slack = found
        program, is_free, restore = _without_fixed(widened)
        program, kept, steps = normalised(program), kept[is_free], [restore, complete, *steps]
    as_qubo, n_cliques = None, 0
    if affordable >= _CONFLICT_SECONDS and program.n_variables <= _MOST_FOR_CONFLICTS:
        as_qubo, (program, n_cliques) = penalised(program), with_cliques(program)
    counts = program.counts()
    report = PresolveReport(
        n,
        n_fixed=n_fixed,
        n_exclusions=as_qubo.n_conflicts if as_qubo else 0,
        n_one_hot=int(np.sum(counts == 1)),
        n_counts=int(np.sum(counts > 1)),
        n_slack_bits=n_slack,
        n_rows_removed=len(original.lb) - len(program.lb),
        n_cliques=n_cliques,
    )

    def postsolve(x: Integers) -> Integers:
        for step in steps:
            x = step(x)
        return x

    encoding = Encoding.between(original.lower, original.upper)
    return PresolvedProgram(program, kept, postsolve, encoding, report, as_qubo)


def greedy_start(
    problem: Problem, presolved: PresolvedProgram, remaining: Remaining, n_spent: int
) -> Presolved:
    """Return a greedy solution of the original problem, if that pays and fits the limits.

    ``n_spent`` evaluations of what remains are used up already, and count in the result.
    """
    program = presolved.program
    n_evaluations = n_spent + greedy.EVALUATIONS_PER_VARIABLE * program.n_variables
    fits = greedy.ENTRY_SECONDS * program.matrix.nnz <= _SHARE_OF_TIME * remaining.seconds
    if (
        program.n_variables < _FEWEST_FOR_GREEDY
        or not fits
        or n_evaluations >= remaining.evaluations
        or (x := greedy.solution(program)) is None
    ):
        return Presolved(n_spent)
    stack = problem.as_stack(presolved.encoding.bits(presolved.postsolve(x[None])))
    return Presolved(n_evaluations, measured(problem, stack, "greedy"))


def _without_fixed(
    program: IntegerProgram,
) -> tuple[IntegerProgram, NDArray[np.bool_], Callable[[Integers], Integers]]:
    """Return the program without its fixed variables, which ones it has, and the way back."""
    is_free = program.lower < program.upper
    is_free[program.products.indices] = True
    # A problem must have a variable.
    is_free[0] |= not is_free.any()
    if is_free.all():
        return program, is_free, lambda x: x

    def restore(x: Integers) -> Integers:
        whole = np.tile(program.lower, (len(x), 1))
        whole[:, is_free] = x
        return whole

    return program.restricted(is_free, program.lower), is_free, restore
