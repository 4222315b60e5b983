"""Chooses the hottest and the coldest temperature of an anneal from the problem instance.

A random graph freezes at a temperature proportional to the typical size of a node's local field, so
both ends of an anneal are set to fractions of that size. Where a problem has penalty terms, large
weights cancel and hide a finer scale of costs. A short greedy descent reveals that scale in the
small *deltas* (changes in cost from one flip) around a local minimum. For a problem that is not a
graph, the temperatures come from those deltas alone.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hysysopt.device.compiling import Kernel, signed
from hysysopt.device.spans import spans_of
from hysysopt.forms.couplings import Couplings
from hysysopt.forms.moves import Moves
from hysysopt.forms.per_graph import per_graph

N_COLUMNS = 32

# The factors for graphs, tuned on sparse and dense graphs, lattices, and QUBOs with penalties.
_HOT, _COLD, _COLD_PER_DELTA = 0.35, 0.13, 0.2
_LEAST_BIAS_FACTOR, MOST_FOR_HUBS = 0.25, 1.5
# Small clusters of nodes freeze later than single nodes, and a quench cannot flip them. So the cold
# end is lowered to this share of the smallest delta, but not below this share of the hot end.
_COLD_PER_LEAST_DELTA, _COLD_PER_HOT = 0.15, 0.1
# On a larger graph other errors outweigh those clusters, so sweeps are better spent while hotter.
_MOST_FOR_CLUSTERS = 1 << 15
# The factors for other problems, tuned on clauses, NK landscapes, knapsacks and subset sums.
_HOT_PER_DELTA, _COLD_PER_WEAK_DELTA, _N_MARGINAL = 0.25, 0.15, 8
_HOTTEST, _COLDEST = 1e299, math.ulp(0)
DESCENT_SWEEPS = 3
_RUN_LENGTH, _SAMPLE = 1024, 1 << 17
# The descent is skipped unless the budget is at least this many times its evaluations.
_BUDGET_PER_DESCENT = 10


class Temperatures(NamedTuple):
    """The ends of an anneal in units of cost, and the evaluations that it took to find them."""

    hot: float
    cold: float
    n_evaluations: int = 0

    def spread(self, n_columns: int) -> NDArray[np.float64]:
        """Return a temperature for each column, from hot to cold.

        If the ends are within a factor of 10, the temperature falls linearly. Over d > 1 decades,
        linear steps would spend nearly all columns in the hottest decade. There the d-th root of
        the temperature, which spans one decade, falls linearly instead.
        """
        decades = math.log10(max(self.hot, _COLDEST)) - math.log10(max(self.cold, _COLDEST))
        power = max(decades, 1.0)
        return self.hot * np.linspace(1, 0.1 ** (decades / power), n_columns) ** power


def given_temperatures(given: tuple[float, float] | None, moves: Moves) -> Temperatures | None:
    """Return the user's temperatures in units of cost, or None if there are none."""
    if given is None:
        return None
    hot, cold = (min(moves.cost_scale * end, _HOTTEST) for end in given)
    return Temperatures(hot, cold)


def from_deltas(deltas: NDArray[np.float64], moves: Moves) -> Temperatures:
    """Return temperatures that suit the deltas of single flips around a local minimum.

    ``deltas`` is NaN for a variable that was not tried.
    """
    sizes = np.abs(deltas)
    sizes = sizes[sizes < _HOTTEST]
    sizes = np.sort(sizes[sizes > 1e-12 * sizes.max(initial=0)])
    if not sizes.size:
        return Temperatures(1.0, 1.0)
    # With penalty weights, the result is decided by the few variables whose gain nearly equals
    # their penalty, however large the problem is. The cold end must tell those apart.
    weak = min(len(sizes) // 10, _N_MARGINAL) if moves.n_penalty_weights else len(sizes) // 10
    hot = _HOT_PER_DELTA * sizes.mean()
    return Temperatures(hot, min(_COLD_PER_WEAK_DELTA * sizes[weak], hot))


def temperatures_for(graph: Couplings, budget: int) -> Temperatures:
    """Return the temperatures that suit a Couplings graph."""
    can_descend = budget >= _BUDGET_PER_DESCENT * DESCENT_SWEEPS * graph.n_variables
    return _guessed(graph, DESCENT_SWEEPS * can_descend)


@per_graph
def _guessed(graph: Couplings, n_sweeps: int) -> Temperatures:
    n = graph.n_variables
    # A large graph is sampled, in evenly spaced runs of consecutive nodes.
    nodes = (
        np.arange(0, n, _RUN_LENGTH * (n // _SAMPLE + 1))[:, None] + np.arange(_RUN_LENGTH)
    ).ravel()
    nodes = nodes[nodes < n]
    sizes, biases, deltas = np.zeros(n), np.empty(n), np.zeros(n + 1)
    _descend(n_sweeps, (graph, nodes, np.ones(n + 1, np.int8), sizes, biases, deltas))
    n_evaluations, coupled = n_sweeps * len(nodes), nodes[sizes[nodes] > 0]
    if not coupled.size:
        scale = float(np.abs(graph.weights).max(initial=0)) or 1.0
        return Temperatures(_HOT * scale, _COLD * scale, n_evaluations)
    sizes, deltas = sizes[coupled], deltas[coupled]
    # A node's bias (its edge to the ghost spin) holds it in place, as far as its other edges do not
    # cancel the bias. Such a node counts with a smaller size.
    biases = np.minimum(abs(biases[coupled]), abs(deltas))
    sizes *= np.maximum((sizes / np.hypot(sizes, biases)) ** 2, _LEAST_BIAS_FACTOR)
    largest = sizes.max()
    squares = (sizes / largest) ** 2
    # Nodes with large fields freeze first and fix their neighbours too, so the mean is of fourth
    # powers, which favours them.
    typical = largest * min(np.mean(squares**2) ** 0.25, MOST_FOR_HUBS * np.mean(squares) ** 0.5)
    cold = _COLD * _lowest_tenth(sizes)
    # Floating-point weights that should cancel leave rounding errors, which are not real deltas.
    deltas = deltas[deltas > 1e-9 * typical]
    if n_sweeps and deltas.size:
        cold = min(cold, _COLD_PER_DELTA * _lowest_tenth(deltas))
    hot = max(_HOT * typical, cold)
    if n_sweeps and deltas.size and n <= _MOST_FOR_CLUSTERS:
        cold = min(cold, max(_COLD_PER_LEAST_DELTA * deltas.min(), _COLD_PER_HOT * hot))
    return Temperatures(hot, cold, n_evaluations)


def _lowest_tenth(values: NDArray[np.float64]) -> float:
    return float(np.partition(values, len(values) // 10)[len(values) // 10])


@Kernel
def _descend(n_sweeps: int, arrays: tuple[Any, ...]) -> None:
    """Run a greedy descent from all zeros over ``nodes``, and measure each of these nodes.

    ``arrays`` holds the graph, ``nodes``, and four arrays that are indexed by node and written:

    - ``spins`` (n + 1,): all 1 on entry, which stands for bit 0. Ends as the solution reached.
    - ``sizes`` (n,): the Euclidean norm of the node's weights, without that to the ghost spin.
    - ``biases`` (n,): the weight of its edge to the ghost spin.
    - ``deltas`` (n + 1,): the change in cost from flipping the node after the descent.
    """
    (indptr, neighbours, weights), nodes, spins, sizes, biases, deltas = spans_of(arrays, 0)
    for k in range(nodes.size):
        node = nodes[k]
        first, last = signed(indptr[node]), signed(indptr[node + 1])
        has_bias = first < last and neighbours[last - 1] == sizes.size
        total = biases[node] = weights[last - 1] if has_bias else 0
        # The weights are divided by the largest, so that their squares cannot overflow.
        largest, squares = total - total, 0.0
        for edge in range(first, last - has_bias):
            largest = abs(weights[edge]) if abs(weights[edge]) > largest else largest
        shrink = 1 / (largest + 1e-300)
        for edge in range(first, last - has_bias):
            shrunk = shrink * weights[edge]
            total, squares = total + weights[edge], squares + shrunk * shrunk
        sizes[node], deltas[node] = math.sqrt(squares) / shrink, total
    for _ in range(n_sweeps):
        for k in range(nodes.size):
            node = nodes[k]
            if spins[node] * deltas[node] <= 0:
                spins[node] = spin = -spins[node]
                for edge in range(indptr[node], indptr[node + 1]):
                    deltas[neighbours[edge]] += 2 * spin * weights[edge]
    for k in range(nodes.size):
        deltas[nodes[k]] *= spins[nodes[k]]
