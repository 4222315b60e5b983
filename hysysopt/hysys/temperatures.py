"""Annealing temperatures, taken from the instance.

A random graph freezes at a temperature in proportion to the typical size of a node's field, so
both ends of an anneal are shares of that. Penalty terms hide a finer scale, since large weights
cancel. A short descent finds it, in the small rises in cost around a local minimum. For a
problem that is no graph, those rises are all there is to go by.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.compiling import Kernel
from hysysopt.hysys.bank import Bank
from hysysopt.hysys.settings import Settings
from hysysopt.problems.couplings import Couplings
from hysysopt.problems.moves import Moves, Rules, State, pack

N_COLUMNS = 32

# Measured on sparse and dense graphs, lattices, and QUBOs with penalties.
_HOT, _COLD, _COLD_PER_RISE = 0.35, 0.13, 0.2
# Measured on clauses, NK landscapes, knapsacks and sums.
_HOT_PER_RISE, _COLD_PER_WEAK_RISE, _N_MARGINAL = 0.25, 0.15, 8
_HOTTEST = 1e299
DESCENT_SWEEPS = 3
# The descent is left out of a budget that is not this many times its cost.
_BUDGET_PER_DESCENT = 10


class Temperatures(NamedTuple):
    """The ends of an anneal in units of cost, and the evaluations that it took to find them."""

    hot: float
    cold: float
    n_evaluations: int = 0

    def spread(self, n_columns: int) -> NDArray[np.float64]:
        """Return a temperature for each column.

        Even steps suit one scale of weights. Over several decades they would skip all but the
        first, so there it is a root of the temperature that falls evenly, and by one decade.
        """
        decades = math.log10(self.hot) - math.log10(self.cold)
        power = max(decades, 1.0)
        return self.hot * np.linspace(1, 0.1 ** (decades / power), n_columns) ** power


def given_temperatures(settings: Settings, moves: Moves) -> Temperatures | None:
    """Return the user's temperatures, if there are any."""
    if settings.temperature_range is None:
        return None
    hot, cold = (min(moves.cost_scale * end, _HOTTEST) for end in settings.temperature_range)
    return Temperatures(hot, cold)


def from_rises(rises: NDArray[np.float64], moves: Moves) -> Temperatures:
    """Return the temperatures that suit the rises around a local minimum; NaN where not seen."""
    sizes = np.abs(rises)
    sizes = sizes[sizes < _HOTTEST]
    sizes = np.sort(sizes[sizes > 1e-12 * sizes.max(initial=0)])
    if not sizes.size:
        return Temperatures(1.0, 1.0)
    # Under a price all hangs on the few variables at the margin, however many there are.
    weak = min(len(sizes) // 10, _N_MARGINAL) if moves.n_prices else len(sizes) // 10
    hot = _HOT_PER_RISE * sizes.mean()
    return Temperatures(hot, min(_COLD_PER_WEAK_RISE * sizes[weak], hot))


def temperatures_for(
    graph: Couplings, moves: Moves, budget: int, rng: np.random.Generator
) -> Temperatures:
    """Return the temperatures that suit a Couplings graph."""
    typical, weak = _field_sizes(graph)
    hot, cold = _HOT * typical, _COLD * weak
    n_evaluations = DESCENT_SWEEPS * moves.n_variables
    if budget < _BUDGET_PER_DESCENT * n_evaluations:
        return Temperatures(hot, cold)
    rises = _rises_at_a_minimum(moves, rng)
    # Real weights that should cancel leave a trace of rounding.
    rises = rises[rises > 1e-9 * typical]
    if rises.size:
        cold = min(cold, _COLD_PER_RISE * _lowest_tenth(rises))
    return Temperatures(hot, cold, n_evaluations)


def _field_sizes(graph: Couplings) -> tuple[float, float]:
    """Return the root mean square of a node's field among random bits: overall, and where weak."""
    sizes = np.abs(graph.weights, dtype=float)
    largest = sizes.max(initial=0.0) or 1.0
    squares = np.bincount(graph.owners(), (sizes / largest) ** 2, graph.n_variables + 1)[:-1]
    squares = squares[squares > 0]
    if not squares.size:
        return largest, largest
    return largest * np.sqrt(squares.mean()), largest * np.sqrt(_lowest_tenth(squares))


def _lowest_tenth(values: NDArray[Any]) -> float:
    return float(np.partition(values, len(values) // 10)[len(values) // 10])


def _rises_at_a_minimum(moves: Moves, rng: np.random.Generator) -> NDArray[Any]:
    bank, rises = Bank.allocate(moves, 1), np.empty(moves.n_variables, moves.dtype)
    bank.bits[0] = pack(rng.integers(2, size=moves.n_variables, dtype=np.uint8))
    _descender(moves.rules)(moves.data, State(bank.bits[0], bank.sums[0]), rises)
    return rises


@cache
def _descender(rules: Rules) -> Kernel:
    trial, apply = rules.trial, rules.apply

    def descend(data: Any, state: State, rises: NDArray[Any]) -> None:
        for _ in range(DESCENT_SWEEPS):
            for i in range(rises.size):
                rises[i] = trial(data, state, i, 0, 0)[1]
                if rises[i] <= 0:
                    apply(data, state, i)

    return Kernel(descend)
