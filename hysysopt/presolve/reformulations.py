"""The results of presolve as problems, so that any search can take them."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.device.cpu import Device
from hysysopt.forms.couplings import Couplings, moves_of
from hysysopt.forms.exact import BinaryProgram
from hysysopt.forms.form import CompiledProgram, Form
from hysysopt.forms.moves import Moves
from hysysopt.forms.programs.encoding import Encoding
from hysysopt.forms.programs.layout import Layout
from hysysopt.forms.programs.moves import moves_of_program
from hysysopt.forms.programs.program import IntegerProgram
from hysysopt.presolve.conflicts import Conflicts
from hysysopt.presolve.graphs import with_ghost
from hysysopt.presolve.penalties.recovery import Recovered
from hysysopt.presolve.programs.presolving import PresolvedProgram
from hysysopt.presolve.programs.quadratic_penalties import Penalised
from hysysopt.presolve.programs.rows import normalised
from hysysopt.presolve.reduction import Reduction
from hysysopt.problems.bits import BitProblem
from hysysopt.problems.constraints.table import Table
from hysysopt.problems.quadratic import QuadraticProblem
from hysysopt.problems.qubo import QUBO


class Reformulation(NamedTuple):
    """A problem to search in place of the user's, which is called the *original*."""

    problem: BitProblem
    restrict: Callable[[NDArray[Any]], NDArray[Any]]
    """Turns a stack of solutions of the original into one of ``problem``."""
    postsolve: Callable[[NDArray[Any]], NDArray[Any]]
    """Turns a stack of solutions of ``problem`` into one of the original."""
    at_zero: float
    scale: float
    """A value v of ``problem`` stands for about ``at_zero + v / scale`` in the original."""

    def followed_by(self, other: "Reformulation") -> "Reformulation":
        """Return a reformulation of this one's problem as one of the original."""
        return Reformulation(
            other.problem,
            restrict=lambda x: other.restrict(self.restrict(x)),
            postsolve=lambda y: self.postsolve(other.postsolve(y)),
            at_zero=self.at_zero + other.at_zero / self.scale,
            scale=self.scale * other.scale,
        )


class GraphProblem(BitProblem):
    """The problem of minimising the cost of a Couplings graph."""

    _has_couplings_form = True

    def __init__(self, graph: Couplings) -> None:
        self.couplings = graph
        super().__init__(range(graph.n_variables), sense="min", name=None, best_known=None)

    @cached_property
    def moves(self) -> Moves:
        return moves_of(self.couplings, lambda cost: cost, cost_scale=1)

    def _compile(self, device: Device) -> Form:
        return Form(self.moves, self.couplings)

    def _binary_program(self) -> BinaryProgram:
        return BinaryProgram(self.n_variables, self.couplings.conjunctions(self.n_variables), None)

    def _evaluate(self, stack: NDArray[Any]) -> NDArray[Any]:
        ones = with_ghost(stack).T
        return (ones * (self._matrix @ (1 - ones))).sum(axis=0)

    def _decode(self, x: NDArray[Any]) -> NDArray[Any]:
        return x

    def _content(self) -> tuple[Any, ...]:
        return self.couplings

    @cached_property
    def _matrix(self) -> sp.csr_array:
        return self.couplings.matrix()


class ProgramProblem(BitProblem):
    """The problem of minimising the cost of a program, over the bits of its encoding."""

    def __init__(self, program: IntegerProgram) -> None:
        self.program, self.encoding = program, Encoding.between(program.lower, program.upper)
        super().__init__(range(len(self.encoding.steps)), sense="min", name=None, best_known=None)

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.program)

    @cached_property
    def moves(self) -> Moves:
        return moves_of_program(self.program, self.layout, self.encoding)

    def _compile(self, device: Device) -> Form:
        return Form(self.moves, program=CompiledProgram(self.program, self.layout, self.encoding))

    def identity(self, x: NDArray[Any]) -> bytes:
        return self.encoding.identity(x)

    def measure(self, stack: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        return self.program.ranks(self.encoding.values(stack))

    def _violations(self, stack: NDArray[Any]) -> NDArray[Any]:
        return self.measure(stack)[0]

    def _evaluate(self, stack: NDArray[Any]) -> NDArray[Any]:
        return self.measure(stack)[1]

    def _decode(self, x: NDArray[Any]) -> NDArray[Any]:
        return self.encoding.values(x[None])[0]

    def _content(self) -> tuple[Any, ...]:
        return self.layout


def from_reduction(original: QuadraticProblem, reduction: Reduction) -> Reformulation:
    """Return what the rules have left of a problem."""
    graph, kept, n_kept = reduction.graph, reduction.kept, len(reduction.kept)
    if not n_kept:
        # A problem must have a variable, so this gets one that has no edges and no meaning.
        graph, kept = Couplings.of(sp.csr_array((2, 2), dtype=np.int64)), np.zeros(1, np.intp)
    return Reformulation(
        GraphProblem(graph),
        restrict=lambda x: x[:, kept],
        postsolve=lambda y: reduction.postsolve(y[:, :n_kept]),
        at_zero=original._value_at_zero + reduction.constant / original.cost_scale,
        scale=original.cost_scale * reduction.scale,
    )


def from_conflicts(original: BitProblem, conflicts: Conflicts) -> Reformulation:
    """Return a graph that is an independent set as one in which the chosen nodes are 1."""
    inactive = 1 - conflicts.active
    return Reformulation(
        GraphProblem(conflicts.couplings()),
        restrict=lambda x: x ^ inactive,
        postsolve=lambda y: conflicts.repaired(y) ^ inactive,
        at_zero=original.evaluate(np.full(original.n_variables, inactive)),
        scale=1,
    )


def from_recovered(original: QuadraticProblem, recovered: Recovered) -> Reformulation:
    """Return the problem under constraints that was recognised in the original's penalties."""
    edges, n = recovered.objective.matrix()[:-1], recovered.objective.n_variables
    # The ends of an edge differ where x[i] + x[j] - 2 * x[i] * x[j] is 1.
    objective = sp.diags_array(edges.sum(axis=1), dtype=edges.dtype) - edges[:, :n]
    lower, upper = recovered.lower.astype(float), recovered.upper.astype(float)
    names = tuple(f"penalty {row}" for row in range(len(lower)))
    table = Table(recovered.matrix.astype(float), lower, upper, names)
    program = normalised(QUBO(objective, constraints=table)._program())
    return Reformulation(
        ProgramProblem(program),
        recovered.restrict,
        recovered.postsolve,
        at_zero=original._value_at_zero + recovered.constant / original.cost_scale,
        scale=original.cost_scale / program.unit,
    )


def from_program(presolved: PresolvedProgram) -> Reformulation:
    """Return what presolve has left of a problem's program."""
    program, problem = presolved.program, ProgramProblem(presolved.program)

    def restrict(x: NDArray[Any]) -> NDArray[Any]:
        values = presolved.encoding.values(x)[:, presolved.kept]
        return problem.encoding.bits(np.clip(values, program.lower, program.upper))

    def postsolve(bits: NDArray[Any]) -> NDArray[Any]:
        return presolved.encoding.bits(presolved.postsolve(problem.encoding.values(bits)))

    return Reformulation(problem, restrict, postsolve, program.offset, scale=1 / program.unit)


def from_penalised(penalised: Penalised) -> Reformulation:
    """Return the QUBO that stands for a program. The original is that program's problem."""
    qubo = QUBO(penalised.Q)
    return Reformulation(qubo, lambda x: x, penalised.repaired, penalised.constant, scale=1)


def hardened(original: ProgramProblem) -> Reformulation:
    """Return a program's problem with all rows hard. Its cost says nothing of the original's."""
    program = replace(original.program, weights=np.zeros_like(original.program.weights))
    return Reformulation(ProgramProblem(program), lambda x: x, lambda x: x, np.nan, scale=1)
