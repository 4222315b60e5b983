"""Simulated bifurcation, against its equations in NumPy."""

import numpy as np
import pytest

from hysysopt import QUBO, HySySOptimizer, Ising, MaxCut
from hysysopt.datasets import load_gset, make_tsp_qubo
from hysysopt.device.clock import Clock
from hysysopt.device.opening import open_device
from hysysopt.device.rng import draw
from hysysopt.engines.couplings.bifurcation import as_glass, bifurcation_for
from hysysopt.engines.couplings.engine import BifurcationEngine
from hysysopt.engines.engine import Scoring
from hysysopt.engines.schedule import Anneal
from hysysopt.forms.moves import unpack
from hysysopt.presolve.graphs import NodeWeights
from tests import kinds, naive

N = 1030


def glass_of(problem):
    nodes = NodeWeights(problem.couplings)
    return as_glass(problem.couplings, float(nodes.largest.max()), fields=nodes.fields)


@pytest.mark.parametrize("weights", ["signs", "integers", "reals"])
def test_the_radius_of_a_glass_is_its_largest_eigenvalue(weights):
    problem = kinds.dense_glass(N, weights)
    eigenvalues = np.linalg.eigvalsh(problem.couplings.matrix()[:N, :N].toarray())
    assert glass_of(problem).radius == pytest.approx(abs(eigenvalues).max(), rel=0.02)


def structured():
    rng = np.random.default_rng(0)
    noise, factors = rng.normal(size=(N, N)), rng.normal(size=(N, 3))
    return {
        "positive weights": lambda: MaxCut(np.triu(noise > 0, 1).astype(int)),
        "low rank": lambda: Ising(None, np.triu(noise + 0.15 * factors @ factors.T, 1)),
        "heavy tails": lambda: Ising(None, np.triu(noise**5, 1)),
        "strong fields": lambda: Ising(1000 * noise[-1], np.triu(noise, 1)),
        "a count": lambda: QUBO(noise + 5 - 1000 * np.eye(N)),
        "a tour": lambda: make_tsp_qubo(33, random_state=0),
    }


@pytest.mark.parametrize("name", structured())
def test_a_graph_with_structure_is_no_glass(name):
    assert glass_of(structured()[name]()) is None


def engine_for(problem, gpu):
    sweeper = bifurcation_for(problem.couplings, glass_of(problem), gpu)
    engine = BifurcationEngine(sweeper, problem.n_variables, 64, gpu)
    engine.restart(64, np.uint32(0))
    return engine


def oscillators(engine, gpu):
    """x, y and p, each of shape (64, n_variables)."""
    system = engine._sweeper._system
    saved = gpu.download(system.saved[: 2 * len(system.weights)])
    by_thread = saved.reshape(2, -1, 3, 16, 32, 4).transpose(2, 0, 4, 1, 5, 3)
    return by_thread.reshape(3, 64, -1)[..., :N].astype(float)


@pytest.mark.gpu
@pytest.mark.parametrize("weights", ["signs", "integers", "reals"])
def test_steps_follow_the_equations(weights):
    problem = kinds.dense_glass(N, weights)
    matrix = problem.couplings.matrix().toarray() / glass_of(problem).radius
    with np.errstate(over="ignore"):
        a, b = (np.array([[draw(np.uint32(k), r)] for r in range(64)]) / 2**32 for k in (1, 2))
    with open_device("cuda", 2, Clock()) as gpu:
        engine, anneal = engine_for(problem, gpu), Anneal(64, 32, 100)
        engine.advance(anneal.advance(40, np.uint32(1)), Scoring.NONE)
        x, y, p = oscillators(engine, gpu)
        engine.advance(anneal.advance(3, np.uint32(2)), Scoring.NONE)
        found, bits = oscillators(engine, gpu), unpack(engine.read(np.arange(64)), N)
    for step in range(40, 43):
        p -= (1 - (0.22 + 0.12 * a) * x**2) * p / (100 - step)
        fields = (1 + (b - 0.5) * (1 - step / 100)) * matrix[N, :N]
        y += 1.1 * (x @ matrix[:N, :N] + fields - p * x)
        x += 1.1 * y
        x, y = x.clip(-1, 1), np.where(abs(x) > 1, 0, y)
    # The kernel multiplies in int8. With a wrong sign or a wrong row, the error would be about 1.
    assert np.linalg.norm(found[0] - x) < 0.05 * np.linalg.norm(x)
    assert abs(found[2] - p).mean() < 2e-4
    np.testing.assert_array_equal(bits, found[0] < 0)


@pytest.mark.gpu
@pytest.mark.parametrize("weights", ["signs", "integers", "reals"])
def test_a_run_is_repeatable_and_ends_with_true_costs(weights):
    problem, runs = kinds.dense_glass(N, weights), []
    with open_device("cuda", 2, Clock()) as gpu:
        engine = engine_for(problem, gpu)
        for _ in range(2):
            engine.advance(Anneal(64, 32, 3000).advance(3002, np.uint32(1)), Scoring.EXACT)
            runs.append(unpack(engine.read(np.arange(64)), N).astype(int))
        np.testing.assert_allclose(engine.ranks()[:, 1], naive.cost(problem.couplings, runs[1]))
    np.testing.assert_array_equal(*runs)


@pytest.mark.gpu
def test_a_default_fit_of_k2000_reaches_the_best_known_cut_without_annealing():
    optimizer = HySySOptimizer(device="cuda", target=33337, random_state=0)
    result = optimizer.fit(load_gset("K2000")).result_
    assert (result.best.value, result.temperature_range) == (33337, None)


@pytest.mark.gpu
def test_annealing_takes_up_a_starting_solution_at_once(tmp_path):
    problem, rounds = kinds.dense_glass(N), []
    optimizer = HySySOptimizer(device="cuda", random_state=0, n_best=3)
    optimizer.set_params(callback=lambda result: rounds.append(result) or len(rounds) % 3 == 0)
    first = optimizer.fit(problem, checkpoint=tmp_path / "saved").result_
    for start in {"initial": first.best}, {"checkpoint": tmp_path / "saved"}:
        result = optimizer.fit(problem, **start).result_
        assert result.temperature_range
        assert result.best.value <= first.best.value
        assert len(result.solutions) == 3
