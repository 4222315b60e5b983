"""The problems over bits that methods search in place of a `Model`."""

from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.core.problem import StandIn
from hysysopt.forms.exact import BinaryProgram, Conjunctions, bit_of
from hysysopt.forms.moves import Moves
from hysysopt.forms.programs.encoding import Encoding
from hysysopt.forms.programs.layout import Layout
from hysysopt.forms.programs.moves import moves_of_program
from hysysopt.forms.programs.program import IntegerProgram, Integers
from hysysopt.forms.rows import Rows
from hysysopt.problems.bits import BitProblem
from hysysopt.problems.constraints.rounding import is_real
from hysysopt.problems.ising import Ising
from hysysopt.problems.models.domains import Domains
from hysysopt.problems.models.program import program_of
from hysysopt.problems.models.statement import Statement
from hysysopt.problems.quadratic import QuadraticProblem
from hysysopt.problems.qubo import QUBO
from hysysopt.problems.terms import Terms

if TYPE_CHECKING:
    from hysysopt.problems.models.model import Model


def stand_in_for(model: "Model") -> StandIn:
    """Return a QUBO or an Ising problem if the model is one, and otherwise its `EncodedModel`."""
    domains, encoding = model._domains, model._domains.encoding()
    problem = _quadratic(model) or EncodedModel(model)
    return StandIn(problem, partial(_bits, domains, encoding), partial(_values, domains, encoding))


def _bits(domains: Domains, encoding: Encoding, values: NDArray[Any]) -> NDArray[np.uint8]:
    return encoding.bits(domains.indices(values))


def _values(domains: Domains, encoding: Encoding, bits: NDArray[Any]) -> Integers:
    return domains.values(encoding.values(bits))


def in_bits(statement: Statement, domains: Domains) -> Statement:
    """Return a normalised statement over the bits of its variables' encoding."""
    _, variables, steps = domains.encoding()
    places, shape = (variables, np.arange(len(steps))), (len(domains.sizes), len(steps))
    bits = sp.csr_array((steps * domains.strides[variables], places), shape)
    forms = sp.hstack([sp.csr_array(domains.starts[:, None]), bits], format="csr")
    forms.eliminate_zeros()
    return statement.substituted(range(len(steps)), forms).normalised(is_bit=True)


def _quadratic(model: "Model") -> QuadraticProblem | None:
    domains, n = model._domains, model.n_variables
    is_plain = not (model._constraints or model._soft) and (domains.sizes == 2).all()
    if not is_plain or model._monomials.degrees[-1] > 2:
        return None
    statement, is_ising = model._statement, domains.is_spin.all() and model.sense == "min"
    if not (is_ising or domains.is_bit.all()):
        statement = in_bits(statement, domains)
    factors, offset = statement.monomials.factors, statement.objective[0].item()
    ends = (np.append(factors[:n], factors[n + side :: 2]) for side in range(2))
    terms = Terms(range(n), next(ends), next(ends), statement.objective[1:])
    if is_ising:
        return Ising(None, terms, offset=offset)
    return QUBO(terms, offset=offset, sense=model.sense)


class EncodedModel(BitProblem):
    """A model over the bits of its `Encoding`. The engines of its program search the integers."""

    _has_program_form = True

    def __init__(self, model: "Model") -> None:
        self._model, self._encoding = model, model._domains.encoding()
        bits = range(len(self._encoding.steps))
        super().__init__(bits, sense=model.sense, name=model.name, best_known=None)

    @cached_property
    def _whole_program(self) -> IntegerProgram:
        return program_of(self._model)

    def _program(self) -> IntegerProgram:
        return self._whole_program

    @cached_property
    def moves(self) -> Moves:
        program = self._program()
        moves = moves_of_program(program, Layout.of(program), self._encoding)
        return replace(moves, value_of=program.value_of, cost_scale=1 / abs(program.unit))

    def _binary_program(self) -> BinaryProgram | None:
        """Only a model of bits under hard, linear and whole constraints has this form."""
        model, hard = self._model, self._model._constraints
        if model._soft or not (model._domains.is_bit & (model._domains.sizes == 2)).all():
            return None
        n, rows = model.n_variables, None
        if hard:
            if is_real(hard.matrix).any() or hard.matrix.indices.max(initial=0) > n:
                return None
            program = self._program()
            own = program.with_rows(program.weights == 0)
            rows = Rows(own.matrix[:, :n], own.lb, own.ub, np.arange(len(own.lb)))
        masks = model._monomials.exponents(n) @ bit_of(range(n))
        costs = model._objective if model.sense == "min" else -model._objective
        return BinaryProgram(n, Conjunctions(masks, masks, costs).where(masks > 0), rows)

    def _solutions(self, stack: NDArray[Any]) -> Integers:
        return _values(self._model._domains, self._encoding, stack)

    def identity(self, x: NDArray[Any]) -> bytes:
        return self._encoding.identity(x)

    def measure(self, stack: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        return self._model.measure(self._solutions(stack))

    def _violations(self, stack: NDArray[Any]) -> NDArray[Any]:
        return self.measure(stack)[0]

    def _evaluate(self, stack: NDArray[Any]) -> NDArray[Any]:
        return self.measure(stack)[1]

    def _decode(self, x: NDArray[Any]) -> Any:
        return self._model._decode(self._solutions(x[None])[0])

    def _content(self) -> tuple[Any, ...]:
        return self._model._content()

    def __repr__(self) -> str:
        return repr(self._model)
