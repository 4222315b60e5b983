import numpy as np
import pytest
from scipy.stats import binom
from sklearn.base import clone

from hysysopt import MMDP, QUBO, MicroGAOptimizer, RandomSearchOptimizer, SNSOptimizer
from tests import kinds, naive

COMPONENTS = {SNSOptimizer: "mesh", MicroGAOptimizer: "micro_ga", RandomSearchOptimizer: "mesh"}


@pytest.mark.parametrize("kind", ["qubo", "knapsack", "maxsat", "python"])
@pytest.mark.parametrize("baseline", COMPONENTS)
def test_each_runs_its_one_part_and_ends_by_itself(baseline, kind):
    problem = kinds.random_problem(kind, "integers", 3, seed=0)
    result = clone(baseline(random_state=0)).fit(problem).result_
    assert result.best.value == naive.optimum(problem)
    assert set(result.trace["component"]) == {COMPONENTS[baseline]}


@pytest.mark.parametrize("budget", [1, 7, 30_000])
@pytest.mark.parametrize("baseline", COMPONENTS)
@pytest.mark.filterwarnings("ignore:The mesh narrows")
def test_a_budget_is_spent_exactly_and_a_seed_repeats(baseline, budget, device):
    device = "auto" if baseline is MicroGAOptimizer else device
    optimizer = baseline(max_evaluations=budget, device=device, random_state=0)
    first, second = (optimizer.fit(MMDP(30)).result_ for _ in range(2))
    assert (first.n_evaluations, first.best.x.tolist()) == (budget, second.best.x.tolist())


def test_random_search_draws_independent_uniform_bits(device):
    """The most ones in 10,000 draws of 100 bits has a known mean, and a spread of about 1.5."""
    expected = (1 - binom.cdf(np.arange(100), 100, 0.5) ** 10_000).sum()
    ones = QUBO(np.eye(100), sense="max").replicates(40)
    optimizer = RandomSearchOptimizer(max_evaluations=10_000, device=device, random_state=0)
    assert optimizer.fit(ones).score(ones) == pytest.approx(expected, abs=0.75)


def test_a_micro_ga_refuses_a_gpu():
    with pytest.raises(ValueError, match="'auto' or 'cpu' for a micro-GA"):
        MicroGAOptimizer(device="cuda").fit(MMDP(1))


@pytest.mark.parametrize("kind", ["maxcut", "maxsat"])
@pytest.mark.parametrize("budget", [1, 7, 300, 30_000])
@pytest.mark.filterwarnings("ignore:No feasible")
def test_the_annealing_mesh_alone_spends_a_budget_exactly(kind, budget):
    problem = kinds.random_problem(kind, "integers", 60, seed=0)
    optimizer = SNSOptimizer(cell="anneal", max_evaluations=budget, random_state=0)
    result = optimizer.fit(problem).result_
    assert result.n_evaluations == budget
    assert budget < 30_000 or set(result.history["finder"]) == {"mesh"}
