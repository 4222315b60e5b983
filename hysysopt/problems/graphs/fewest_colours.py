"""The problem over bits that methods search in place of a `Coloring` without ``n_colors``."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.device.compiling import inline, signed
from hysysopt.device.cpu import Device
from hysysopt.forms import choices
from hysysopt.forms.choices import Choices, EncodedChoices
from hysysopt.forms.form import Form
from hysysopt.forms.moves import Csr, MoveFunctions, Moves, State
from hysysopt.forms.programs.program import Integers
from hysysopt.problems.choices import ChoicesProblem
from hysysopt.problems.graphs.greedy import Cores, cores_of, dsatur, extended

# A small graph may use a colour for each node, so that all its colourings can be among `n_best`.
_FEWEST_OFFERED = 16


def n_classes_in(stack: NDArray[Any]) -> Integers:
    """Return how many different values each row has."""
    return 1 + np.count_nonzero(np.diff(np.sort(stack)), axis=1)


class FewestColours(ChoicesProblem):
    """The cost of the Choices form is the violation here, and the value is the colours in use."""

    def __init__(self, graph: sp.csr_array) -> None:
        # No greedy colouring in the order of falling degree needs more (Welsh and Powell, 1967).
        degrees, n = np.sort(np.diff(graph.indptr))[::-1], graph.shape[0]
        self.n_offered = min(max(int(np.sum(degrees >= np.arange(n))), _FEWEST_OFFERED), n)
        super().__init__(Choices.potts(graph, self.n_offered))

    @property
    def graph(self) -> Csr:
        return Csr(self.choices.indptr, self.choices.neighbours)

    @cached_property
    def cores(self) -> Cores:
        return cores_of(self.graph)

    @cached_property
    def greedy(self) -> Integers:
        """The better of two greedy colourings. It has two colours if the graph is bipartite."""
        k, none = self.cores.degeneracy + 1, np.full(self.choices.n_variables, -1)
        smallest_last = extended(self.graph, none, self.cores.order[::-1], k)
        found = dsatur(self.graph, smallest_last.max())
        return smallest_last if found is None else found

    @cached_property
    def moves(self) -> Moves:
        moves = choices.moves_of_choices(self.choices, self.encoding, self._value_of)
        return replace(moves, functions=_FUNCTIONS, n_sums=moves.n_sums + self.n_offered)

    def _compile(self, device: Device) -> Form:
        return Form(self.moves)

    def _violations(self, stack: NDArray[Any]) -> NDArray[Any]:
        return self._costs(self.encoding.values(stack))

    def _evaluate(self, stack: NDArray[Any]) -> NDArray[Any]:
        return n_classes_in(self.encoding.values(stack))


# In these move functions, ``state.sums`` has the size of each class after the nodes' colours.


@inline
def _load(data: EncodedChoices, state: State) -> tuple[Any, Any]:
    violation, n, n_used = choices.load_choices(data, state)[1], data.encoding.lower.size, 0
    for colour in range(data.choices.starts[1]):
        state.sums[n + colour] = 0
    for j in range(n):
        n_used += state.sums[n + state.sums[j]] == 0
        state.sums[n + state.sums[j]] += 1
    return violation, n_used


@inline
def _trial(
    data: EncodedChoices, state: State, i: int, violation: Any, cost: Any
) -> tuple[Any, Any]:
    (_, old, new), n = choices.change_of(data, state, i), data.encoding.lower.size
    change = signed(state.sums[n + new] == 0) - signed(state.sums[n + old] == 1)
    return choices.try_change(data, state, i, 0, violation)[1], cost + change * (old != new)


@inline
def _apply(data: EncodedChoices, state: State, i: int) -> None:
    (_, old, new), n = choices.change_of(data, state, i), data.encoding.lower.size
    state.sums[n + old] -= 1
    state.sums[n + new] += 1
    choices.apply_change(data, state, i)


@inline
def _penalised_delta(
    data: EncodedChoices, state: State, weights: Any, i: int, violation_delta: Any, cost_delta: Any
) -> Any:
    return cost_delta + 2 * violation_delta


_FUNCTIONS = MoveFunctions(_load, _trial, _apply, _penalised_delta)
