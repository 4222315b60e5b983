"""Putting the parts of a HySyS search together from its settings."""

import numpy as np

from hysysopt.core.devices import Device
from hysysopt.hysys.mesh.anneal import AnnealMesh, n_replicas_for
from hysysopt.hysys.mesh.base import Mesh
from hysysopt.hysys.mesh.flip import FlipMesh
from hysysopt.hysys.micro_ga.driver import Cycle, MicroGA
from hysysopt.hysys.micro_ga.generational import GenerationalCycle, two_point, users_own
from hysysopt.hysys.micro_ga.population import Population
from hysysopt.hysys.micro_ga.recombining import RecombiningCycle
from hysysopt.hysys.search import HySySSearch
from hysysopt.hysys.settings import Settings
from hysysopt.hysys.temperatures import N_COLUMNS, Temperatures, temperatures_for
from hysysopt.problems.quadratic import QuadraticProblem

# Below these, the CPU has finished before the GPU's driver has started.
_GPU_VARIABLES, _GPU_REPLICAS = 256, 1024


def gpu_pays(problem: QuadraticProblem, settings: Settings, budget: int) -> bool:
    """Return whether a search is large enough to be worth a GPU."""
    n = problem.n_variables
    wide = settings.cell == "flip" or n_replicas_for(budget, n) >= _GPU_REPLICAS
    return n >= _GPU_VARIABLES and wide


def assemble(
    problem: QuadraticProblem,
    settings: Settings,
    budget: int,
    device: Device,
    rng: np.random.Generator,
) -> HySySSearch:
    """Return the search of one fit, with a mesh sized for ``budget`` evaluations."""
    graph, moves = problem.couplings, problem.moves
    mesh_rng, breeding_rng = rng.spawn(2)
    if settings.temperature_range:
        hot, cold = (abs(problem.cost_scale) * end for end in settings.temperature_range)
        temperatures = Temperatures(hot, cold)
    elif settings.anneals:
        temperatures = temperatures_for(graph, moves, budget, rng)
    else:
        temperatures = Temperatures(0.0, 0.0)

    mesh: Mesh
    if settings.cell == "anneal":
        columns = temperatures.spread(settings.n_columns or N_COLUMNS)
        mesh = AnnealMesh(graph, columns, settings, budget, device, mesh_rng)
    else:
        mesh = FlipMesh(moves, settings, budget, device, mesh_rng)

    population = Population(moves, settings.population_size, breeding_rng)
    rate = 1 / moves.n_variables if settings.mutation_rate is None else settings.mutation_rate
    cycle: Cycle
    if callable(settings.crossover):
        cross = users_own(settings.crossover, problem, breeding_rng)
        cycle = GenerationalCycle(population, settings, rate, cross)
    elif settings.crossover == "two_point":
        cross = two_point(moves.n_variables, breeding_rng)
        cycle = GenerationalCycle(population, settings, rate, cross)
    else:
        cycle = RecombiningCycle(population, settings, rate, graph, temperatures)
    micro_ga = MicroGA(population, cycle, device.clock)
    return HySySSearch(mesh, micro_ga, settings, device, temperatures.n_evaluations)
