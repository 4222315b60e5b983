"""Annealing the variables on which two parents differ, while all others stay fixed."""

from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from hysysopt.device.cpu import run_here
from hysysopt.device.rng import new_key
from hysysopt.engines.integer.annealing import n_choices, sweep_seconds
from hysysopt.engines.integer.confined import ConfinedAnnealing
from hysysopt.engines.moves.metropolis import (
    AnnealingReplicas,
    SweepPlan,
    metropolis_kernel,
    penalty_step,
)
from hysysopt.engines.schedule import Anneal
from hysysopt.engines.temperatures import N_COLUMNS, Temperatures, from_deltas
from hysysopt.forms.form import CompiledProgram
from hysysopt.hysys.population import CALL_SECONDS, Population

# How often each of the variables is tried, if the limits allow.
_SWEEPS, _PROGRAM_SWEEPS = 100, 400
# A program's temperature changes only between its sweeps, so an anneal needs this many of those.
_FEWEST_STEPS = 4
_CALLS_PER_PROGRAM_ANNEAL = 20


class Annealer(Protocol):
    """Anneals a subproblem of one of the forms."""

    def anneal(self, child: int, variables: NDArray[np.uint32], most: int, seconds: float) -> None:
        """Replace a row of the population by the best solution tried in ``most`` evaluations."""


class ProgramAnnealer:
    """The `Annealer` of the IntegerProgram form."""

    def __init__(
        self, population: Population, compiled: CompiledProgram, given: Temperatures | None
    ) -> None:
        self._population, self._compiled, self._given = population, compiled, given

    @cached_property
    def _engine(self) -> ConfinedAnnealing:
        """It is built on demand, since a huge program never has the time for it."""
        return ConfinedAnnealing(self._compiled, self._given)

    def anneal(self, child: int, variables: NDArray[np.uint32], most: int, seconds: float) -> None:
        population, layout = self._population, self._compiled.layout
        n, step_seconds = layout.n_variables, sweep_seconds(layout)
        wanted = max(
            _PROGRAM_SWEEPS * n_choices(layout) ** 0.5 * len(variables) // n, _FEWEST_STEPS
        )
        n_steps = int(min(wanted, most // n, seconds / step_seconds))
        if n_steps >= _FEWEST_STEPS:
            parent, key = population.replicas.bits[child], new_key(population.rng)
            population.put(child, self._engine.improved(parent, variables, n_steps, key))
            overhead = _CALLS_PER_PROGRAM_ANNEAL * CALL_SECONDS + population.load_seconds
            population.charge(n * n_steps, overhead + n_steps * step_seconds)


class MovesAnnealer:
    """The `Annealer` of the Moves form."""

    def __init__(self, population: Population, temperatures: Temperatures | None) -> None:
        self._population, self._temperatures = population, temperatures
        self._annealing = AnnealingReplicas.allocate(population.moves, 1)
        self._annealing.penalty_weights[:] = population.moves.first_penalty_weight

    def anneal(self, child: int, variables: NDArray[np.uint32], most: int, seconds: float) -> None:
        """The child's own rank is not counted as the best so far, so the result may be worse."""
        population, annealing = self._population, self._annealing
        moves, size = population.moves, len(variables)
        if not (n_trials := int(min(most, seconds / moves.trial_seconds, _SWEEPS * size))):
            return
        annealing.current.assign(0, population.replicas, child)
        annealing.best_bits[0] = annealing.current.bits[0]
        annealing.best_ranks[0] = (
            np.iinfo(np.int64).max if annealing.best_ranks.dtype.kind == "i" else np.inf
        )
        sweep_plan = SweepPlan.over(variables, moves, N_COLUMNS)
        # A sweep at temperature 0 comes first, since its deltas show which temperatures these
        # variables need.
        descent = min(size, n_trials)
        self._advance(sweep_plan, Anneal(1, N_COLUMNS, 0, descent))
        if n_trials > 3 * size:
            temperatures = self._temperatures or from_deltas(sweep_plan.deltas, moves)
            sweep_plan.temperatures[:-1] = temperatures.spread(N_COLUMNS)
            self._advance(sweep_plan, Anneal(1, N_COLUMNS, n_trials - 2 * size, size))
        population.put(child, annealing.best_bits[0])

    def _advance(self, sweep_plan: SweepPlan, anneal: Anneal) -> None:
        population, n_trials = self._population, anneal.left
        moves, share = population.moves, penalty_step(anneal.length / len(sweep_plan.variables))
        segment = anneal.advance(n_trials, new_key(population.rng))
        run_here(
            metropolis_kernel(moves.functions),
            1,
            moves.data,
            self._annealing,
            sweep_plan,
            segment,
            0,
            share,
        )
        population.charge(n_trials, 3 * CALL_SECONDS + n_trials * moves.trial_seconds)
