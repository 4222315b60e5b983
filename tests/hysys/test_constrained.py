"""Searches under constraints, against enumeration and exact solvers."""

import numpy as np
import pytest

from benchmarks import feasible
from hysysopt import (
    QUBO,
    BinaryProblem,
    Cardinality,
    HySySOptimizer,
    Ising,
    Linear,
    MaxCut,
    MicroGAOptimizer,
    OneHot,
    RandomSearchOptimizer,
    SNSOptimizer,
)
from hysysopt.device.clock import Clock
from hysysopt.device.opening import open_device
from hysysopt.forms.moves import pack, unpack
from hysysopt.hysys.population import Population
from tests import kinds, naive

SMALL = feasible.SMALL | {"quadratic knapsack of 30": lambda: feasible.quadratic_knapsack(n=22)}


@pytest.mark.parametrize("name", SMALL)
def test_a_problem_that_penalties_get_wrong_is_solved(name, device):
    problem, optimum = SMALL[name]()
    for seed in range(3):
        best = (
            HySySOptimizer(presolve=False, device=device, random_state=seed, n_threads=2)
            .fit(problem)
            .best_
        )
        assert (best.feasible, best.violations) == (True, [])
        assert best.value == pytest.approx(optimum, rel=1e-12)


@pytest.mark.parametrize("scale", [1e-9, 1.0, 1e12])
def test_penalties_adapt_to_any_scale_of_objective_and_constraint(scale):
    rng = np.random.default_rng(0)
    Q, weights = rng.normal(size=(16, 16)), rng.integers(1, 50, 16)
    exactly = weights[:5].sum() / scale
    constraint = Linear(dict(enumerate(weights / scale)), exactly, exactly)
    problem = QUBO(Q * scale, constraints=[constraint])
    every = naive.all_solutions(16)
    every = every[every @ weights == weights[:5].sum()]
    found = HySySOptimizer(presolve=False, random_state=0).fit(problem).best_.value
    assert found == pytest.approx(scale * ((every @ Q) * every).sum(axis=1).min())


@pytest.mark.parametrize("big", [12, 10**6])
def test_a_big_m_does_not_hide_which_sites_to_open(big):
    rng, sites = np.random.default_rng(0), naive.all_solutions(6)[1:]
    trips, rents = rng.integers(1, 60, (12, 6)), rng.integers(80, 160, 6)
    served = np.arange(72).reshape(12, 6)
    only_if_open = [Linear(dict.fromkeys(served[:, j], 1) | {72 + j: -big}, ub=0) for j in range(6)]
    problem = QUBO(
        np.diag([*trips.flat, *rents]), constraints=[*map(OneHot, served), *only_if_open]
    )
    optimum = min(rents @ y + trips[:, y == 1].min(axis=1).sum() for y in sites)
    assert HySySOptimizer(presolve=False, random_state=0).fit(problem).best_.value == optimum


def undefined_at_the_first_bit(x, tables):
    return np.nan if x[0] else kinds.ring(x, tables)


@pytest.mark.parametrize(
    ("options", "device"),
    [
        ({"objective": kinds.ring, "delta": kinds.ring_delta}, "cpu"),
        ({"objective": kinds.ring, "delta": kinds.ring_delta}, "cuda"),
        ({"objective": kinds.ring}, "cuda"),
        ({"objective": undefined_at_the_first_bit, "compiled": False}, "cpu"),
    ],
)
def test_a_users_objective_takes_them(options, device):
    for seed in range(3):
        tables = np.random.default_rng(seed).normal(size=(10, 2, 2))
        constraints = [Cardinality(2, range(5)), Linear({i: i for i in range(10)}, lb=30)]
        problem = BinaryProblem(n_variables=10, data=tables, constraints=constraints, **options)
        optimizer = HySySOptimizer(
            presolve=False, max_evaluations=20_000, device=device, random_state=0
        )
        assert optimizer.fit(problem).best_.value == naive.optimum(problem)


def test_a_move_of_several_bits_counts_the_violations_of_all():
    problem = BinaryProblem(
        lambda x, data: -x.sum(), 4, compiled=False, constraints=[Linear({0: 1, 1: 1}, ub=0)]
    )
    with open_device("cpu", 1, Clock()) as device:
        population = Population(problem._compile(device).moves, 2, np.random.default_rng(0))
        population.budget = 100
        population.admit(pack(np.zeros(4)))
        kinds.climb_by_windows(population, 50)
    assert (unpack(population.replicas.bits[0], 4).tolist(), population.rank(0)) == (
        [0, 0, 1, 1],
        [0, -2],
    )


@pytest.mark.parametrize("kind", [MicroGAOptimizer, RandomSearchOptimizer, SNSOptimizer])
def test_the_baselines_rank_what_is_feasible_first(kind):
    problem = QUBO(-np.eye(9, dtype=int), constraints=[OneHot(range(6)), Linear({7: 1}, ub=0)])
    best = kind(max_evaluations=2000, random_state=0).fit(problem).best_
    assert (best.feasible, best.value) == (True, -3)


def test_a_target_counts_only_feasible_solutions(device):
    problem = QUBO(-np.eye(8, dtype=int), constraints=[Linear(dict.fromkeys(range(8), 1), ub=3)])
    optimizer = HySySOptimizer(
        presolve=False, target=-5, max_evaluations=20_000, device=device, random_state=0
    )
    result = optimizer.fit(problem, initial=np.ones(8)).result_
    assert (result.stop_reason, result.best.value) == ("max_evaluations", -3)


def test_without_a_feasible_solution_the_least_broken_is_reported(device):
    clash = [Cardinality(1), Linear({"a": 5, "b": 3}, lb=6, name="demand")]
    problem = Ising({"a": 1, "b": -1, "c": -9}, {}, constraints=clash)
    optimizer = HySySOptimizer(presolve=False, device=device, random_state=0)
    with pytest.warns(UserWarning, match="No feasible solution.* demand is 5, below 6"):
        best = optimizer.fit(problem).best_
    assert (best.feasible, best.value, best.violations) == (False, 11, [("demand", 5, 6, np.inf)])
    assert optimizer.score(problem) == -np.inf


def test_the_runners_up_are_the_next_best_feasible_solutions():
    Q = np.random.default_rng(0).normal(size=(12, 12))
    problem = QUBO(Q, constraints=[Cardinality(3, range(9)), Linear({9: 1, 10: 1}, ub=1)])
    every = naive.all_solutions(12)
    expected = np.sort(problem.evaluate(every[problem.is_feasible(every)]))[:5]
    solutions = (
        HySySOptimizer(presolve=False, n_best=5, random_state=0).fit(problem).result_.solutions
    )
    assert [each.value for each in solutions] == pytest.approx(expected)


def test_a_cut_is_not_mistaken_for_its_infeasible_mirror_image():
    star = MaxCut.from_edges([(0, 1), (0, 2), (0, 3)], constraints=[Cardinality(3)])
    best = HySySOptimizer(presolve=False, random_state=0).fit(star, initial=[1, 0, 0, 0]).best_
    assert (best.x.tolist(), best.feasible) == ([0, 1, 1, 1], True)


def test_a_planted_colouring_is_found(device):
    rng, n, k = np.random.default_rng(0), 90, 9
    joined = np.triu(rng.random((n, n)) < 0.4, 1) & (np.arange(n) % k != np.arange(n)[:, None] % k)
    groups = [OneHot(colours) for colours in np.arange(n * k).reshape(n, k)]
    problem = QUBO(np.kron(joined, np.eye(k, dtype=int)), constraints=groups)
    result = HySySOptimizer(device=device, time_limit=120, random_state=0).fit(problem).result_
    assert (result.best.value, result.stop_reason) == (0, "optimal")


def test_an_independent_set_under_constraints_is_the_planted_one(device):
    """Each of 15 cliques has one node of the set, as in Model RB."""
    rng, n, size = np.random.default_rng(0), 120, 8
    joined = (rng.random((n, n)) < 0.2) | (np.arange(n) // size == np.arange(n)[:, None] // size)
    joined[::size, ::size] = False
    pairs = [Linear({i: 1, j: 1}, ub=1) for i, j in np.argwhere(np.triu(joined, 1))]
    problem = QUBO(np.eye(n, dtype=int), sense="max", constraints=pairs)
    result = HySySOptimizer(device=device, random_state=0).fit(problem).result_
    assert (result.best.value, result.presolve.n_exclusions) == (15, len(pairs))
    assert "cliques" in str(result.presolve)
