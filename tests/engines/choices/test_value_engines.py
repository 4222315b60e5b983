"""Tabu search and annealing over values, against recomputation and enumeration."""

import itertools

import networkx as nx
import numpy as np
import pytest

from hysysopt import QUBO, Coloring, MaxKCut, OneHot
from hysysopt.device.clock import Clock
from hysysopt.device.opening import open_device
from hysysopt.engines.choices.annealing import ValueAnnealingEngine
from hysysopt.engines.choices.tabu import ValueTabuEngine
from hysysopt.engines.engine import Scoring
from hysysopt.engines.schedule import Anneal
from hysysopt.engines.temperatures import Temperatures
from hysysopt.forms.moves import pack, unpack
from hysysopt.forms.replicas import Replicas
from hysysopt.presolve.choices import from_groups, is_of_choices
from tests import kinds, programs

SHAPES = "general", "interleaved", "colouring", "integers", "reals", "wide"


def problem_of(shape, n, seed=0):
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.random((n, n)) < 0.3, 1)
    if shape == "general":
        program = programs.random_program("values", 2 * n, seed)
        return from_groups(programs.problem_of(program).layout).problem
    if shape == "interleaved":
        groups = np.arange(2 * n) % (n // 2)
        Q = rng.integers(-9, 10, (2 * n, 2 * n)) * (groups[:, None] < groups)
        qubo = QUBO(Q, constraints=[OneHot(np.flatnonzero(groups == g)) for g in range(n // 2)])
        return from_groups(programs.problem_of(qubo._program()).layout).problem
    if shape == "colouring":
        return Coloring(upper, max(n // 9, 3))._searched
    weights = kinds.WEIGHTS.get(shape, lambda rng, size: rng.integers(2**32, size=size))
    return MaxKCut(upper * weights(rng, (n, n)), 3)._searched


def searched(problem, device, n_steps):
    engine = ValueTabuEngine(problem.choices, 2, device, may_weigh=True)
    engine.restart(2, np.uint32(0))
    for key in range(3):
        engine.advance(Anneal(2, 1, n_steps, 0).advance(n_steps, np.uint32(key)), Scoring.EXACT)
    return engine


def results(engine, problem):
    return unpack(engine.read(np.arange(2)), problem.n_variables)


@pytest.mark.parametrize("n", [6, 70, 150])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_ranks_equal_recomputation(opened, shape, n):
    problem = problem_of(shape, n)
    engine = searched(problem, opened, 300)
    values = problem.moves.value_of(engine.ranks()[:, 1])
    assert values == pytest.approx(problem.evaluate(results(engine, problem)), abs=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
def test_most_small_problems_reach_the_enumerated_optimum(opened, shape):
    n_hits = 0
    for problem in (problem_of(shape, 7, seed) for seed in range(10)):
        every = np.array([*itertools.product(*map(range, np.diff(problem.choices.starts)))])
        optimum = (problem.sign * problem.evaluate(problem.encoding.bits(every))).min()
        found = problem.evaluate(results(searched(problem, opened, 300), problem))
        n_hits += (problem.sign * found).min() == pytest.approx(optimum)
    assert n_hits >= 9


def test_a_program_and_its_choices_have_the_same_costs():
    original = programs.problem_of(programs.random_program("values", 40, seed=0))
    problem, restrict, postsolve, *_ = from_groups(original.layout)
    bits = np.random.default_rng(0).integers(2, size=(20, problem.n_variables))
    violations, costs = original.measure(postsolve(bits))
    assert (violations.max(), costs.tolist()) == (0, problem.evaluate(bits).tolist())
    assert (postsolve(restrict(postsolve(bits))) == postsolve(bits)).all()


def test_only_one_hot_groups_are_choices():
    layouts = {
        shape: programs.problem_of(programs.random_program(shape, 36, seed=0)).layout
        for shape in programs.SHAPES
    }
    assert [shape for shape in layouts if is_of_choices(layouts[shape])] == ["values"]


def test_written_solutions_replace_the_first_replicas(opened):
    problem = problem_of("integers", 70)
    engine, bits = searched(problem, opened, 1), problem.encoding.bits(np.arange(70)[None] % 3)
    other = results(engine, problem)[1]
    engine.write(Replicas.allocate(problem.moves, 1)._replace(bits=pack(bits)), 1)
    assert results(engine, problem).tolist() == [bits[0].tolist(), other.tolist()]
    assert problem.moves.value_of(engine.ranks()[0, 1]) == problem.evaluate(bits[0])


@pytest.mark.parametrize("shape", SHAPES)
def test_tabu_moves_are_made_while_they_beat_the_best_cost(shape):
    problem = problem_of(shape, 70)
    sizes, bits_of = np.diff(problem.choices.starts), problem.encoding.bits
    start = bits_of(np.zeros((1, len(sizes)), int))
    with open_device("cpu", 1, Clock()) as device:
        engine = ValueTabuEngine(problem.choices, 1, device)
        engine.write(Replicas.allocate(problem.moves, 1)._replace(bits=pack(start)), 1)
        device.wait()
        engine._tabu.walks.until[:] = 1 << 29
        engine.advance(Anneal(1, 1, 300, 0).advance(300, np.uint32(0)), Scoring.EXACT)
        best = unpack(engine.read(np.arange(1)), problem.n_variables)
    values, places = problem.encoding.values(best)[0], np.arange(len(sizes))
    near = [np.where(places == j, v, values) for j in places for v in range(sizes[j])]
    costs = problem.sign * problem.evaluate(np.vstack([start, best, bits_of(np.array(near))]))
    assert costs[0] > costs[1] == pytest.approx(costs[2:].min())


def test_weighting_colours_a_geometric_graph_with_as_many_colours_as_its_clique(opened):
    graph = nx.random_geometric_graph(120, 0.5, seed=1)
    problem = Coloring(graph, nx.max_weight_clique(graph, None)[1])._searched
    assert searched(problem, opened, 3000).ranks()[:, 1].tolist() == [0, 0]


@pytest.mark.gpu
@pytest.mark.parametrize("shape", SHAPES)
def test_a_warp_makes_the_same_moves_as_one_thread(shape):
    problem, found = problem_of(shape, 150), []
    for place in "cpu", "cuda":
        with open_device(place, 2, Clock()) as device:
            found.append(results(searched(problem, device, 100), problem).tolist())
    assert found[0] == found[1]


def annealed(problem, device, n_steps, temperatures=None, quench=2):
    engine = ValueAnnealingEngine(problem.choices, temperatures, 8, 2, device)
    engine.restart(2, np.uint32(0))
    anneal = Anneal(2, 8, n_steps, quench)
    for key in range(2):
        engine.advance(anneal.advance(anneal.left // (2 - key), np.uint32(key)), Scoring.EXACT)
    return engine


@pytest.mark.parametrize("shape", SHAPES[2:])
def test_annealing_tracks_its_cost_and_reaches_small_optima(opened, shape):
    for n in 7, 150:
        problem = problem_of(shape, n)
        engine = annealed(problem, opened, 500)
        values = problem.evaluate(results(engine, problem))
        assert problem.moves.value_of(engine.ranks()[:, 1]) == pytest.approx(values, abs=1e-9)
        if n == 7:
            every = problem.encoding.bits(np.array([*itertools.product(range(3), repeat=n)]))
            optimum = (problem.sign * problem.evaluate(every)).min()
            assert (problem.sign * values).min() == pytest.approx(optimum)


def test_at_one_temperature_a_lone_edge_is_in_conflict_as_often_as_boltzmann_says(opened):
    problem = MaxKCut.from_edges(np.arange(8000).reshape(-1, 2), 3)._searched
    engine = annealed(problem, opened, 50, Temperatures(1.0, 1.0), quench=0)
    n_conflicts = opened.download(engine._tabu.walks.progress)["cost"][:, 0]
    assert n_conflicts.mean() / 4000 == pytest.approx(1 / (1 + 2 * np.e), abs=0.015)


@pytest.mark.gpu
def test_a_warp_anneals_as_one_thread_does():
    problem, found = problem_of("integers", 150), []
    for place in "cpu", "cuda":
        with open_device(place, 2, Clock()) as device:
            found.append(results(annealed(problem, device, 100), problem).tolist())
    assert found[0] == found[1]
