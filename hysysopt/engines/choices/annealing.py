"""Simulated annealing of a Potts model, on the cached fields that tabu search uses too.

A trial draws one threshold, and so finds all the values of a variable that the Metropolis rule
would accept. The variable takes the next of those in cyclic order, up or down. That keeps the
Boltzmann distribution, as slice sampling does, and is faster than proposing one value at a time.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from hysysopt.device.bit_operations import lowest_one
from hysysopt.device.blocks import (
    block_size,
    in_shared_memory,
    lanes_where,
    own_columns,
    own_items,
    sync_threads,
    thread_index,
)
from hysysopt.device.compiling import inline, signed
from hysysopt.device.cpu import Device
from hysysopt.device.rng import N_EXPONENTIALS, draw, exponentials
from hysysopt.device.spans import spans_of
from hysysopt.engines.choices.moves import Tabu
from hysysopt.engines.choices.tabu import ValueTabuEngine
from hysysopt.engines.engine import Scoring
from hysysopt.engines.schedule import Segment, sweep_of
from hysysopt.engines.temperatures import Temperatures
from hysysopt.forms.choices import Choices

# A Potts glass freezes near the norm of a node's weights over k. An anneal starts at this share of
# that, but at no less than the second share of a usual weight. It ends lower by the third number.
_HOT, _LEAST_HOT, _RANGE = 0.8, 0.45, 5.5
# The time for each option in a sweep, over that of an evaluation in tabu search.
_SLOWDOWN = 4


class _Plan(NamedTuple):
    temperatures: NDArray[float32]
    """(n_columns + 1,): that of each column in the fields' units, and then 0 for the quench."""
    noise: NDArray[float32]
    """The table from `exponentials`."""


def temperatures_of_potts(choices: Choices) -> Temperatures:
    """Return the ends of an anneal, from the sizes of the weights."""
    sizes, n_coupled = (
        np.abs(choices.weights, dtype=float),
        np.count_nonzero(np.diff(choices.indptr)),
    )
    if not n_coupled:
        return Temperatures(1.0, 1.0)
    norm = sizes.max() * np.linalg.norm(sizes / sizes.max()) / n_coupled**0.5
    usual = np.median(sizes[:: len(sizes) // 1000 + 1])
    hot = float(max(_HOT * norm / choices.starts[1], _LEAST_HOT * usual))
    # A few heavy edges must not keep the anneal too hot for all the others.
    n_usual = len(sizes) / n_coupled
    cold = usual * max(_HOT * n_usual**0.5 / choices.starts[1], _LEAST_HOT)
    return Temperatures(hot, float(min(hot, cold) / _RANGE))


class ValueAnnealingEngine(ValueTabuEngine):
    """A step tries each variable once. Results are kept after whole steps."""

    def __init__(
        self,
        choices: Choices,
        given: Temperatures | None,
        n_columns: int,
        wanted: int,
        device: Device,
    ) -> None:
        super().__init__(choices, wanted, device)
        self.temperatures = given or temperatures_of_potts(choices)
        columns = np.append(self.temperatures.spread(n_columns) / self._unit, 0.0)
        self._plan = device.upload(
            _Plan(np.minimum(columns, 2.0**57).astype(float32), exponentials())
        )
        self.work = self.work._replace(seconds_per_step=_SLOWDOWN * self.work.seconds_per_step)

    def advance(self, segment: Segment, scoring: Scoring) -> None:
        arguments = self._tabu, self._plan, segment
        self._device.for_each_block(anneal_values, self._n_used, self._block_size, *arguments)


@inline
def _ceiling(field: Any, temperature: float32, plan: _Plan, place: int) -> int:
    """Return the highest field that the Metropolis rule accepts, with one noise for all values."""
    return signed(field) + signed(temperature * plan.noise[place & (N_EXPONENTIALS - 1)])


@inline
def anneal_values(replica: int, arguments: tuple[Tabu, _Plan, Segment]) -> None:
    """Take one replica through a segment.

    The threads of a warp try consecutive variables. The first move that is accepted is made, and
    the trials go on after it, so the result is that of trying them one by one.
    """
    tabu, plan, segment = spans_of(arguments, replica)
    walk, n, k = tabu.walks, tabu.floors.size, signed(tabu.choices.starts[1])
    fields, values, progress = in_shared_memory(walk.fields), walk.values, walk.progress[0]
    for option in own_items(n * k):
        fields[option] = walk.fields[option]
    _, indptr, neighbours, weights, _, _ = tabu.choices
    cost, best_cost = progress.cost, progress.best_cost
    sync_threads()
    for step in range(segment.n_steps):
        sweep = sweep_of(segment, replica, step)
        temperature, chance, base = plan.temperatures[sweep.column], signed(sweep.key), 0
        while base < n:
            j, n_within = base + thread_index(), 0
            if j < n:
                ceiling = _ceiling(fields[j * k + values[j]], temperature, plan, chance + j)
                for value in range(k):
                    n_within += fields[j * k + value] <= ceiling
            moving = lanes_where(n_within > 1)
            if not moving:
                base += block_size()
                continue
            j = base + lowest_one(moving)
            old = new = signed(values[j])
            ceiling = _ceiling(fields[j * k + old], temperature, plan, chance + j)
            # With only one direction, two neighbours could chase each other for ever.
            stride = 1 if draw(sweep.key, j) & 1 else k - 1
            while True:
                new += stride - k * (new + stride >= k)
                if fields[j * k + new] <= ceiling:
                    break
            cost, base = cost + fields[j * k + new] - fields[j * k + old], j + 1
            sync_threads()
            first = signed(indptr[j])
            for entry in own_columns(first, signed(indptr[j + 1])):
                other, weight = k * signed(neighbours[entry]), weights[entry]
                fields[other + old] -= weight
                fields[other + new] += weight
            if thread_index() == 0:
                values[j] = new
            sync_threads()
        if cost < best_cost:
            best_cost = cost
            for each in own_items(n):
                walk.best[each] = values[each]
    for option in own_items(n * k):
        walk.fields[option] = fields[option]
    if thread_index() == 0:
        progress.cost, progress.best_cost = cost, best_cost
