"""The cached deltas of tabu search, and its engine."""

import numpy as np
import pytest

from hysysopt import QUBO, HySySOptimizer, Ising, Knapsack, SNSOptimizer
from hysysopt.engines.couplings.deltas import NO_FLIP, Criteria, IntegerGraph, best_flip
from hysysopt.engines.couplings.tabu import TabuEngine
from hysysopt.engines.engine import Scoring
from hysysopt.engines.schedule import Anneal
from hysysopt.forms.moves import pack, unpack
from hysysopt.forms.replicas import Replicas
from tests import kinds, naive


def advanced(engine, n_steps, key=1):
    engine.advance(Anneal(1, 1, n_steps).advance(n_steps, np.uint32(key)), Scoring.EXACT)


@pytest.mark.parametrize("n", [1, 37, 700])
@pytest.mark.parametrize("density", [0.03, 1])
@pytest.mark.parametrize("weights", kinds.WEIGHTS)
def test_costs_and_deltas_equal_recomputation(opened, weights, density, n):
    graph = kinds.random_problem("qubo", weights, n, seed=n, density=density).couplings
    engine = TabuEngine(graph, 3, opened)
    engine.restart(engine.n_replicas, np.uint32(0))
    earlier = engine.ranks()[:, 1]
    for key, n_steps in enumerate([1, 10, 3000]):
        advanced(engine, n_steps, key)
        costs, best = engine.ranks()[:, 1], unpack(engine.read(np.arange(engine.n_replicas)), n)
        assert costs == pytest.approx(naive.cost(graph, best), rel=0, abs=1e-7)
        assert (costs <= earlier).all()
        earlier = costs
    bits, deltas = (opened.download(each)[0, 0, :n] for each in engine._walks[:2])
    some = np.eye(n, dtype=np.int8)[:40]
    expected = naive.cost(graph, bits ^ some) - naive.cost(graph, bits)
    assert deltas[:40] * engine._unit == pytest.approx(expected, abs=1e-7)


def test_huge_integers_stay_exact(opened):
    Q = np.random.default_rng(0).integers(-(2**53), 2**53, (12, 12))
    graph = QUBO(Q).couplings
    engine = TabuEngine(graph, 2, opened)
    engine.restart(engine.n_replicas, np.uint32(0))
    advanced(engine, 2000)
    assert engine.ranks()[:, 1].min() == naive.cost(graph, naive.all_solutions(12)).min()


def test_written_solutions_replace_the_first_replicas(opened):
    problem = kinds.random_problem("ising", "integers", 70, seed=0)
    engine, x = TabuEngine(problem.couplings, 4, opened), np.arange(70)[None] % 2
    engine.restart(4, np.uint32(0))
    others = engine.read(np.arange(2, 4))
    engine.write(Replicas.allocate(problem.moves, 1)._replace(bits=pack(x)), 2)
    assert (unpack(engine.read(np.arange(2)), 70) == x).all()
    assert (engine.ranks()[:2, 1] == naive.cost(problem.couplings, x)).all()
    assert (engine.read(np.arange(2, 4)) == others).all()


@pytest.mark.parametrize("seed", range(20))
def test_the_best_flip_is_the_least_that_is_free_or_aspires(seed):
    rng, graph = np.random.default_rng(seed), IntegerGraph.of(Ising(np.ones(50, int), {}).couplings)
    deltas, tabu = rng.integers(-4, 5, (2, 50), np.int32)
    step, aspiration, scramble = np.int32([seed % 6 - 5, seed % 4 - 4, rng.integers(64)])
    allowed = [
        (deltas[i], i ^ scramble) for i in range(3, 44) if tabu[i] <= step or deltas[i] < aspiration
    ]
    chosen = best_flip(graph, deltas, tabu, Criteria(step, aspiration, scramble), (3, 44))
    assert chosen == min(allowed, default=(graph.barred, NO_FLIP))


@pytest.mark.parametrize("method", [HySySOptimizer, SNSOptimizer])
@pytest.mark.parametrize("weights", kinds.WEIGHTS)
def test_tabu_cells_find_the_optimum(method, weights, device):
    problem = kinds.random_problem("qubo", weights, 16, seed=3)
    optimizer = method(cell="tabu", device=device, max_evaluations=300_000, random_state=0)
    optimizer.presolve = False
    result = optimizer.fit(problem).result_
    assert result.best.value == pytest.approx(naive.optimum(problem))
    assert (result.n_evaluations, result.temperature_range) == (300_000, None)


def test_tabu_cells_refuse_other_kinds():
    with pytest.raises(
        ValueError, match="cell='tabu' takes a graph problem, QUBO or Ising problem"
    ):
        HySySOptimizer(cell="tabu").fit(Knapsack([1, 2], [1, 2], 2))


def test_a_descent_that_ends_on_a_plateau_is_kept(opened):
    """Most variables are free, so that no step is ever uphill."""
    graph = Ising(np.append(np.ones(100, int), np.zeros(400, int)), {}).couplings
    engine = TabuEngine(graph, 2, opened)
    engine.restart(engine.n_replicas, np.uint32(0))
    advanced(engine, 1110)
    assert (engine.ranks()[:, 1] == graph.weights.clip(max=0).sum() // 2).all()
