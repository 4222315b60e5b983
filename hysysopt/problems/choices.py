"""A problem in the Choices form, which methods search in place of the user's."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.device.cpu import Device
from hysysopt.forms.choices import Choices, moves_of_choices
from hysysopt.forms.form import Form
from hysysopt.forms.moves import Moves
from hysysopt.forms.programs.program import Integers
from hysysopt.problems.bits import BitProblem


def renumbered(stack: NDArray[Any]) -> Integers:
    """Return a stack of partitions, with the classes of each numbered in order of appearance."""
    result = np.empty(stack.shape, np.int64)
    for values, numbers in zip(stack, result, strict=True):
        firsts = np.full(values.max() + 1, len(values))
        np.minimum.at(firsts, values, np.arange(len(values)))
        numbers[:] = firsts.argsort().argsort()[values]
    return result


class ChoicesProblem(BitProblem):
    """Its bits encode the values. Its value is ``offset`` plus the cost, or for "max" minus it."""

    def __init__(self, choices: Choices, sense: str = "min", offset: Any = 0) -> None:
        self.choices, self.encoding, self.offset = choices, choices.encoding(), offset
        self.sign = 1 if sense == "min" else -1
        super().__init__(range(len(self.encoding.steps)), sense=sense, name=None, best_known=None)

    @cached_property
    def moves(self) -> Moves:
        return moves_of_choices(self.choices, self.encoding, self._value_of)

    def _value_of(self, cost: Any) -> Any:
        return self.offset + self.sign * cost

    def _compile(self, device: Device) -> Form:
        return Form(self.moves, choices=self.choices)

    def identity(self, x: NDArray[Any]) -> bytes:
        values = self.encoding.values(x[None])
        return (renumbered(values) if self.choices.is_potts else values).tobytes()

    @cached_property
    def pairs(self) -> sp.coo_array:
        """The matrix of the form, with each pair only once."""
        return sp.triu(self.choices.matrix())

    def _costs(self, values: Integers) -> NDArray[Any]:
        choices, (rows, columns), weights = self.choices, self.pairs.coords, self.pairs.data
        if choices.is_potts:
            return (values[:, rows] == values[:, columns]) @ weights
        is_chosen = np.zeros((len(values), choices.n_options), bool)
        np.put_along_axis(is_chosen, choices.starts[:-1] + values, True, axis=1)
        return (is_chosen[:, rows] & is_chosen[:, columns]) @ weights + is_chosen @ choices.linear

    def _evaluate(self, stack: NDArray[Any]) -> NDArray[Any]:
        return self._value_of(self._costs(self.encoding.values(stack)))

    def _decode(self, x: NDArray[Any]) -> Integers:
        return self.encoding.values(x[None])[0]

    def _content(self) -> tuple[Any, ...]:
        return *self.choices, self.offset
