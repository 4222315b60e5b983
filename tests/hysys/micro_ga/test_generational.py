import numpy as np
import pytest

from hysysopt import HySySOptimizer
from hysysopt.forms.moves import pack, unpack
from hysysopt.hysys.micro_ga.generational import GenerationalCycle, swap_between
from hysysopt.hysys.population import Population
from tests import kinds, naive

PROBLEM = kinds.random_problem("qubo", "integers", 50, seed=0)


def breeding(size, mutation_rate=0.1, cross=None, budget=10**6, **parameters):
    population = Population(PROBLEM.moves, size, np.random.default_rng(0))
    for _ in range(size):
        population.admit(population.random_bits())
    population.budget = budget
    settings = HySySOptimizer.from_paper(population_size=size, **parameters)._settings()
    halt = np.zeros(1, np.uint8)
    return population, GenerationalCycle(population, settings, mutation_rate, halt, cross), settings


@pytest.mark.parametrize(("first", "last"), [(0, 0), (0, 70), (3, 9), (31, 33), (32, 64), (5, 69)])
def test_two_point_crossover_swaps_one_stretch(first, last):
    parents = np.random.default_rng(0).integers(2, size=(2, 70))
    children = pack(parents).astype(np.int64)
    swap_between(*children, first, last)
    parents[:, first:last] = parents[::-1, first:last].copy()
    np.testing.assert_array_equal(children, pack(parents))


@pytest.mark.parametrize("size", [2, 5, 8])
def test_generations_keep_the_elite_and_true_ranks(size):
    (population, cycle, settings), bests = breeding(size), []
    for _ in range(30):
        cycle.breed(1, np.inf, np.inf)
        bits, *_, ranks = population.members()
        np.testing.assert_array_equal(ranks[:, 1], naive.cost(PROBLEM.couplings, unpack(bits, 50)))
        bests.append(ranks[:, 1].min())
    assert bests == sorted(bests, reverse=True)
    assert bests[-1] < bests[0]
    assert 10**6 - population.budget == 30 * settings.evaluations_per_generation


@pytest.mark.parametrize("budget", [1, 50, 101, 103, 104, 500])
def test_generations_use_up_a_budget_exactly(budget):
    population, cycle, _ = breeding(5, budget=budget)
    assert cycle.breed(100, np.inf, np.inf) == -(-budget // 103)
    assert population.budget == 0


def test_the_history_has_the_members_after_each_step_of_the_mesh():
    def after(n_cycles):
        population, cycle, _ = breeding(5)
        cycle.breed(n_cycles, np.inf, np.inf)
        return population.members().bits, cycle.take_history()

    expected = np.vstack([after(n_cycles)[0] for n_cycles in (14, 28, 42)])
    np.testing.assert_array_equal(after(45)[1].bits, expected)


@pytest.mark.parametrize("rate", [0.0, 0.02, 0.5, 1.0])
def test_each_bit_mutates_at_the_given_rate(rate):
    population, cycle, _ = breeding(5, rate, crossover_rate=0, hill_climb_steps=0)
    mutants = []
    for _ in range(2000):
        for row in range(5):
            population.put(row, pack(np.zeros(50)))
        cycle.breed(1, np.inf, np.inf)
        mutants.append(unpack(population.members().bits, 50).sum(axis=0))
    np.testing.assert_allclose(np.mean(mutants, axis=0), rate, atol=0.04 * (0 < rate < 1))
