"""Putting a HySyS search together: the problem is compiled once, and both halves get its form."""

import numpy as np

from hysysopt.core.limits import Limits
from hysysopt.core.search import Search
from hysysopt.device.cpu import Device
from hysysopt.device.opening import within_memory
from hysysopt.engines.choices.annealing import ValueAnnealingEngine
from hysysopt.engines.choices.tabu import ValueTabuEngine
from hysysopt.engines.couplings.base import Sweeper
from hysysopt.engines.couplings.engine import BifurcationEngine, CouplingsEngine
from hysysopt.engines.couplings.hubs import has_hubs
from hysysopt.engines.couplings.tabu import TabuEngine
from hysysopt.engines.couplings.vertex_penalties import VertexPenaltyEngine
from hysysopt.engines.engine import Engine
from hysysopt.engines.integer.annealing import AnnealingEngine
from hysysopt.engines.integer.parity_annealing import ParityEngine
from hysysopt.engines.integer.weighting import WeightingEngine
from hysysopt.engines.moves.engine import MovesEngine
from hysysopt.engines.temperatures import Temperatures, given_temperatures, temperatures_for
from hysysopt.forms.form import Form
from hysysopt.forms.moves import Moves
from hysysopt.hysys.mesh.annealing import AnnealingMesh
from hysysopt.hysys.mesh.base import IdleMesh, Mesh, n_replicas_for
from hysysopt.hysys.mesh.flip import FlipMesh
from hysysopt.hysys.mesh.policies import (
    BifurcationPolicy,
    CouplingsPolicy,
    MovesPolicy,
    Policy,
    ProgramPolicy,
)
from hysysopt.hysys.mesh.reheating import ReheatingPolicy
from hysysopt.hysys.mesh.sampling import SamplingMesh
from hysysopt.hysys.mesh_search import MeshSearch
from hysysopt.hysys.micro_ga.blocks import BlockCrossover
from hysysopt.hysys.micro_ga.classes import ClassCycle, n_threads_for
from hysysopt.hysys.micro_ga.driver import Cycle, MicroGA
from hysysopt.hysys.micro_ga.generational import GenerationalCycle, users_own
from hysysopt.hysys.micro_ga.parts import PartsCrossover
from hysysopt.hysys.micro_ga.recombining import RecombiningCycle
from hysysopt.hysys.micro_ga.subproblems import MovesAnnealer, ProgramAnnealer
from hysysopt.hysys.population import Population
from hysysopt.hysys.search import HySySSearch
from hysysopt.hysys.settings import Settings
from hysysopt.hysys.speed import learn_speed
from hysysopt.presolve.graphs import NodeWeights
from hysysopt.problems.bits import BitProblem
from hysysopt.problems.choices import ChoicesProblem
from hysysopt.problems.constraints.base import constraints_of

# Below these sizes, the CPU has finished before the GPU's driver has started.
_GPU_VARIABLES, _GPU_REPLICAS = 256, 1024
_GPU_PROGRAM_SECONDS = 1.0
# In the Moves form one thread sweeps a whole replica, which on a GPU takes too long beyond this.
_GPU_MOVES_VARIABLES = 4096
# Breeding one child of a large graph takes long, and would delay a fit that the first anneals could
# already end. So the micro-GA first waits for as long as this many full evaluations take.
_LOADS_BEFORE_BREEDING = 40
# In a spin glass of higher degree, two solutions seldom differ in regions that crossover could
# choose from. The wait then grows with the square of the degree.
_DEGREE_FOR_BREEDING = 8
# A program that the mesh solves sooner than this gains nothing from the micro-GA, whose kernels
# take seconds to compile.
_LEAST_PROGRAM_DELAY = 0.05


def gpu_pays(problem: BitProblem, settings: Settings, limits: Limits) -> bool:
    """Return whether a search is of a size that is worth a GPU."""
    n = problem.n_variables
    if settings.cell is None or n < _GPU_VARIABLES:
        return False
    if settings.has_engine and (problem._has_program_form or isinstance(problem, ChoicesProblem)):
        # The GPU then works beside the CPU's cores. Taking turns with them would not pay.
        return limits.is_only_timed and limits.time_limit >= _GPU_PROGRAM_SECONDS
    if constraints_of(problem):
        return False
    if not settings.has_engine:
        return True
    is_quick = problem._has_couplings_form or n <= _GPU_MOVES_VARIABLES
    return is_quick and n_replicas_for(limits.budget, n) >= _GPU_REPLICAS


def assemble(
    problem: BitProblem,
    settings: Settings,
    limits: Limits,
    device: Device,
    rng: np.random.Generator,
) -> Search:
    """Return the search of one fit, with a mesh that is sized for its budget."""
    mesh_rng, host_rng = rng.spawn(2)
    form = problem._compile(device)
    speed = learn_speed(form.moves, limits, device.clock, host_rng)
    form, n_spent = form._replace(moves=speed.moves), speed.n_evaluations
    temperatures = given_temperatures(settings.temperature_range, form.moves)
    if form.couplings and settings.anneals and not temperatures:
        temperatures = temperatures_for(form.couplings, limits.budget)
        n_spent += temperatures.n_evaluations
    mesh = within_memory(
        lambda: _mesh(form, settings, temperatures, limits.budget, device, mesh_rng), device, "mesh"
    )
    population = Population(form.moves, settings.population_size, host_rng, speed.evaluated)
    if settings.crossover is None:
        return MeshSearch(form.moves, mesh, population, settings, device, n_spent)
    cycle = _cycle(problem, form, population, settings, temperatures, device)
    waits = (
        (form.couplings or form.program) and settings.has_engine and settings.mesh_feeds_micro_ga
    )
    # A crossover that the user has chosen must get its turn, whatever it is likely to gain.
    is_optional = settings.crossover == "partition"
    delay = _delay_of_breeding(form, settings, is_optional=is_optional) if waits else 0.0
    micro_ga = MicroGA(population, cycle, device, delay=delay, is_optional=is_optional)
    return HySySSearch(form.moves, mesh, micro_ga, settings, device, n_spent)


def _delay_of_breeding(form: Form, settings: Settings, *, is_optional: bool) -> float:
    graph, seconds = form.couplings, _LOADS_BEFORE_BREEDING * form.moves.load_seconds
    # The micro-GA's members are good runners-up, so it starts sooner if those are wanted.
    if is_optional and form.program and settings.n_best == 1:
        return max(seconds, _LEAST_PROGRAM_DELAY)
    if is_optional and graph and NodeWeights(graph).is_spin_glass:
        degree = len(graph.weights) / graph.n_variables
        return seconds * max(degree / _DEGREE_FOR_BREEDING, 1) ** 2
    return seconds


def bifurcation_search(
    moves: Moves,
    sweeper: Sweeper,
    settings: Settings,
    device: Device,
    rng: np.random.Generator,
    budget: int,
) -> Search:
    """Return a search by simulated bifurcation, without a micro-GA."""
    n, (mesh_rng, host_rng) = moves.n_variables, rng.spawn(2)
    engine = BifurcationEngine(sweeper, n, n_replicas_for(budget, n), device)
    policy = BifurcationPolicy(engine, moves, settings, device)
    mesh = AnnealingMesh(engine, policy, n, settings, device, mesh_rng)
    # Oscillators cannot start from a solution, so there is no room for any.
    return MeshSearch(moves, mesh, Population(moves, 0, host_rng), settings, device, 0)


def _mesh(
    form: Form,
    settings: Settings,
    temperatures: Temperatures | None,
    budget: int,
    device: Device,
    rng: np.random.Generator,
) -> Mesh:
    moves, n = form.moves, form.moves.n_variables
    match settings.cell:
        case None:
            return IdleMesh(n)
        case "flip":
            return FlipMesh(moves, settings, budget, device, rng)
        case "sample":
            return SamplingMesh(moves, settings, budget, device, rng)
    engine: Engine
    policy: Policy
    wanted = n_replicas_for(budget, n)
    if form.program and settings.cell == "parities":
        engine = ParityEngine(form.program, temperatures, settings.n_temperatures, wanted, device)
        policy = CouplingsPolicy(engine, moves, settings, device)
    elif form.program:
        if settings.cell == "weighting":
            engine = WeightingEngine(form.program, wanted, device)
        else:
            n_columns = settings.n_temperatures
            engine = AnnealingEngine(form.program, temperatures, n_columns, wanted, device)
        policy = ProgramPolicy(engine, moves, settings, device)
    elif form.choices and settings.cell == "tabu":
        if device.name == "cpu" and form.choices.is_potts and settings.crossover:
            wanted = min(wanted, max(device.n_threads - n_threads_for(form.choices, device), 2))
        # A replica needs its own copy of the weights for weighting, which thousands cannot have.
        engine = ValueTabuEngine(form.choices, wanted, device, may_weigh=device.name == "cpu")
        policy = ProgramPolicy(engine, moves, settings, device)
    elif form.choices and settings.cell == "value_annealing":
        n_columns = settings.n_temperatures
        engine = ValueAnnealingEngine(form.choices, temperatures, n_columns, wanted, device)
        policy = ProgramPolicy(engine, moves, settings, device)
    elif form.couplings:
        if settings.cell == "vertex_penalties":
            engine = VertexPenaltyEngine(form.couplings, wanted, device)
        elif settings.cell != "tabu" and temperatures:
            columns = temperatures.spread(settings.n_temperatures)
            is_auto = not settings.temperature_range
            engine = CouplingsEngine(form.couplings, columns, wanted, device, heats_hubs=is_auto)
        else:
            engine = TabuEngine(form.couplings, wanted, device)
        reheats = isinstance(engine, CouplingsEngine) and has_hubs(form.couplings)
        policy = (ReheatingPolicy if reheats else CouplingsPolicy)(engine, moves, settings, device)
    else:
        widest = MovesPolicy.widest(n, budget, device)
        engine = MovesEngine(moves, temperatures, settings.n_temperatures, widest, device)
        policy = MovesPolicy(engine, moves, settings, budget, device)
    return AnnealingMesh(engine, policy, n, settings, device, rng)


def _cycle(
    problem: BitProblem,
    form: Form,
    population: Population,
    settings: Settings,
    temperatures: Temperatures | None,
    device: Device,
) -> Cycle:
    n, rng = problem.n_variables, population.rng
    rate = 1 / n if settings.mutation_rate is None else settings.mutation_rate
    if callable(settings.crossover) and settings.crossover_rate:
        cross = users_own(settings.crossover, problem, rng)
        return GenerationalCycle(population, settings, rate, device.halt, cross)
    if settings.crossover != "partition":
        return GenerationalCycle(population, settings, rate, device.halt)
    if form.couplings and temperatures:
        blocks = BlockCrossover(population, form.couplings, temperatures, device)
        return RecombiningCycle(population, settings, rate, blocks)
    if form.choices and form.choices.is_potts and settings.crossover_rate:
        return ClassCycle(population, form.choices, device)
    annealer = (
        ProgramAnnealer(population, form.program, temperatures)
        if form.program
        else MovesAnnealer(population, temperatures)
    )
    return RecombiningCycle(population, settings, rate, PartsCrossover(population, annealer))
