"""The Choices form: variables of k values each, with a cost for each value and each pair of them.

An *option* is one value of one variable. Its *field* is what it would add to the cost, given the
values of all the other variables. Solutions pass between the parts of a search as the bits of an
`Encoding`, so every pattern of bits is a solution.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.device.compiling import inline, signed
from hysysopt.forms.moves import Csr, MoveFunctions, Moves, State, bit, direction, invert
from hysysopt.forms.programs.encoding import Encoding
from hysysopt.forms.programs.program import Integers


class Choices(NamedTuple):
    """A symmetric matrix of costs in sorted CSR format, without terms within one variable.

    In general the matrix has a row and a column for each option. If the values are
    *interchangeable*, it has one for each variable instead, and an entry is the cost of two
    variables having the same value. That is the Potts model, and is k times smaller.
    """

    starts: NDArray[np.uint32]
    """(n_variables + 1,): value v of variable j is option ``starts[j] + v``."""
    indptr: NDArray[np.uint32]
    neighbours: NDArray[np.uint32]
    weights: NDArray[np.number]
    linear: NDArray[np.number]
    owners: NDArray[np.uint32]
    """(n_options,), like ``linear``: the variable of each. Both are empty in a Potts model."""

    @classmethod
    def of(cls, sizes: Integers, linear: Integers, pairs: sp.csr_array) -> Self:
        """Return the form of variables with these numbers of values. Sort ``pairs`` in place."""
        pairs.sort_indices()
        starts, owners = np.append(0, sizes.cumsum()), np.arange(len(sizes)).repeat(sizes)
        rows = Csr.of(pairs)
        return cls(starts.astype(np.uint32), *rows, pairs.data, linear, owners.astype(np.uint32))

    @classmethod
    def potts(cls, graph: sp.csr_array, k: int) -> Self:
        """Return the form of a symmetric matrix without a diagonal, for k values. Sort it too."""
        graph.sort_indices()
        starts = np.arange(graph.shape[0] + 1, dtype=np.uint32) * np.uint32(k)
        return cls(starts, *Csr.of(graph), graph.data, graph.data[:0], starts[:0])

    @property
    def n_variables(self) -> int:
        return len(self.starts) - 1

    @property
    def n_options(self) -> int:
        return int(self.starts[-1])

    @property
    def is_potts(self) -> bool:
        return not len(self.owners)

    def matrix(self) -> sp.csr_array:
        """Return the costs of pairs. The matrix shares the weights, so it must not be changed."""
        shape = (len(self.indptr) - 1,) * 2
        return sp.csr_array((self.weights, self.neighbours, self.indptr), shape)

    def encoding(self) -> Encoding:
        """Return the values as bits."""
        sizes = np.diff(self.starts).astype(np.int64)
        return Encoding.between(np.zeros_like(sizes), sizes - 1)


class EncodedChoices(NamedTuple):
    """The data of the move functions. ``state.sums`` starts with the value of each variable."""

    choices: Choices
    encoding: Encoding


def moves_of_choices(choices: Choices, encoding: Encoding, value_of: Callable[[Any], Any]) -> Moves:
    """Return the Moves of the form, over the bits of its encoding."""
    n, degree = choices.n_variables, len(choices.weights) / (len(choices.indptr) - 1)
    return Moves(
        functions=_FUNCTIONS,
        data=EncodedChoices(choices, encoding),
        n_variables=len(encoding.steps),
        value_of=value_of,
        cost_scale=1,
        load_seconds=2e-9 * (len(encoding.steps) + n * degree),
        trial_seconds=1e-8 + 3e-9 * degree,
        dtype=choices.weights.dtype,
        n_sums=n,
        sum_dtype=np.int32,
    )


@inline
def field_of(choices: Choices, values: Any, j: int, value: int, end: int) -> Any:
    """Return the field of one option, counting only its terms with the variables below ``end``."""
    option, is_potts = signed(choices.starts[j]) + value, choices.owners.size == 0
    row, field = (j, 0) if is_potts else (option, choices.linear[option])
    for entry in range(choices.indptr[row], choices.indptr[row + 1]):
        other, wanted = signed(choices.neighbours[entry]), value
        if not is_potts:
            owner = signed(choices.owners[other])
            other, wanted = owner, other - signed(choices.starts[owner])
        field += choices.weights[entry] * ((values[other] == wanted) & (other < end))
    return field


@inline
def change_of(data: EncodedChoices, state: State, i: int) -> tuple[int, int, int]:
    """Return the variable that inverting bit i changes, its old value, and its new one."""
    j = data.encoding.variables[i]
    old = signed(state.sums[j])
    return j, old, old + direction(state.bits, i) * data.encoding.steps[i]


@inline
def load_choices(data: EncodedChoices, state: State) -> tuple[Any, Any]:
    """This and the next two are the move functions; see `MoveFunctions`."""
    (choices, encoding), values = data, state.sums
    for j in range(encoding.lower.size):
        values[j] = 0
    for i in range(encoding.steps.size):
        values[encoding.variables[i]] += encoding.steps[i] * bit(state.bits, i)
    cost = 0
    for j in range(encoding.lower.size):
        cost += field_of(choices, values, j, signed(values[j]), j)
    return 0, cost


@inline
def try_change(
    data: EncodedChoices, state: State, i: int, violation: Any, cost: Any
) -> tuple[Any, Any]:
    (j, old, new), values, n = change_of(data, state, i), state.sums, data.encoding.lower.size
    before = field_of(data.choices, values, j, old, n)
    return 0, cost + (field_of(data.choices, values, j, new, n) - before)


@inline
def apply_change(data: EncodedChoices, state: State, i: int) -> None:
    j, _, new = change_of(data, state, i)
    state.sums[j] = new
    invert(state.bits, i)


_FUNCTIONS = MoveFunctions(load_choices, try_change, apply_change)
