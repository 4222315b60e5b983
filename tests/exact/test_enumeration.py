"""Exact methods, against plain enumeration and against known answers."""

import itertools
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint

from hysysopt import (
    QUBO,
    Cardinality,
    HySySOptimizer,
    Ising,
    Linear,
    MaxCut,
    MaxSAT,
    MicroGAOptimizer,
    OneHot,
    RandomSearchOptimizer,
    SNSOptimizer,
)
from hysysopt.exact import tables
from hysysopt.islands import IslandOptimizer
from tests import kinds, naive

pytestmark = pytest.mark.filterwarnings("ignore:No feasible solution")


def solved(problem, initial=None, checkpoint=None, **parameters):
    optimizer = HySySOptimizer(**{"random_state": 0} | parameters)
    return optimizer.fit(problem, initial=initial, checkpoint=checkpoint).result_


def squared(weight, coefficients, bound, linear=0):
    """Return the QUBO of ``weight * (coefficients @ x - bound)**2 + linear @ x``."""
    a = np.array(coefficients)
    Q = weight * np.outer(a, a) + np.diag(linear - 2 * weight * bound * a)
    return QUBO(Q, offset=weight * bound**2)


def dense(n, constraints=None):
    return QUBO(np.random.default_rng(n).integers(-99, 100, (n, n)), constraints=constraints)


VALUES = np.array([69, 40, 97, 95, 25, 35, 35, 34, 66, 47, 58, 38] + [0] * 8)
LOADS = [38, 29, 29, 11, 13, 36, 18, 35, 33, 8, 23, 25, 1, 2, 4, 8, 16, 32, 64, 22]
NUMBERS = np.random.default_rng(1).integers(100, 10**6, 20)
SIZES = [361, 207, 412, 935, 817, 158, 643, 529, 774, 286, 890, 455]
ANSWERS = {
    "penalty": (
        squared(1000, [1] * 12, 6, -np.array([3, 1, 4, 15, 9, 2, 6, 5, 35, 8, 97, 7])),
        -171,
    ),
    "slack bits": (squared(640, LOADS, 149, -VALUES), -436),
    "partition": (
        Ising(None, np.triu(2 * np.outer(NUMBERS, NUMBERS), 1), offset=int(NUMBERS @ NUMBERS)),
        9,
    ),
    "equation": (QUBO(np.eye(12), constraints=[LinearConstraint(SIZES, 2412, 2412)]), 5),
    "big M": (QUBO(-np.eye(3), constraints=[Linear({0: 1e13, 1: 0.5, 2: 0.55}, ub=1)]), -1),
    "wide range": (QUBO({(0, 0): -1e-40, (0, 1): -1e-40, (0, 2): 1}), -2e-40),
}


@pytest.mark.parametrize("name", ANSWERS)
def test_what_annealing_misses_is_solved_with_every_seed(name):
    problem, answer = ANSWERS[name]
    for seed in range(20):
        result = solved(problem, random_state=seed)
        assert (result.best.value, result.best.feasible) == (answer, True)
        assert (result.stop_reason, result.bound, result.complete) == ("optimal", answer, True)


def check_against_enumeration(problem, n_best, seed):
    every = naive.all_solutions(problem.n_variables)
    feasible = {problem.identity(x): x for x in every[problem.is_feasible(every)]}
    result = solved(problem, n_best=n_best, random_state=seed)
    if not feasible:
        assert (result.stop_reason, result.bound, len(result.solutions)) == ("infeasible", None, 1)
        assert result.best._violation == problem._violations(every).min()
        return
    values = sorted(problem.evaluate([*feasible.values()]), reverse=problem.sense == "max")
    assert [each.value for each in result.solutions] == pytest.approx(values[:n_best], 1e-13, 0)
    assert all(each.feasible for each in result.solutions)
    assert (result.stop_reason, result.bound) == ("optimal", result.best.value)


any_seed, any_n_best = st.integers(0, 2**32), st.sampled_from([1, 1, 2, 5, 40])


@pytest.mark.parametrize("kind", [*kinds.ON_BOTH_DEVICES, "relevance"])
@given(st.sampled_from([*kinds.WEIGHTS]), st.integers(1, 11), any_n_best, any_seed)
def test_every_kind_gives_its_true_best_solutions(kind, weights, n, n_best, seed):
    check_against_enumeration(kinds.random_problem(kind, weights, n, seed), n_best, seed)


def awkward_problem(rng, n):
    """Return penalties, equations, slack bits and mixed scales, in any mixture."""
    scales = 10.0 ** rng.integers(-6, 7, (n, n)) if rng.random() < 0.3 else 1
    Q, constraints = scales * rng.integers(-99, 100, (n, n)) * (rng.random((n, n)) < 0.4), []
    for _ in range(rng.integers(1, 4)):
        a = rng.integers(1, rng.choice([2, 10, 1000]), n) * (rng.random(n) < 0.8)
        n_slack = rng.integers(min(n, 4))
        a[n - n_slack :] = 1 << np.arange(n_slack)
        bound = int(a @ rng.integers(2, size=n)) + (rng.random() < 0.2)
        if rng.random() < 0.6:
            Q = Q + 10 ** rng.integers(1, 10) * (np.outer(a, a) - np.diag(2 * bound * a))
        else:
            unit = rng.choice([1, 0.1])
            constraints.append(
                LinearConstraint(unit * a, rng.choice([0, unit * bound]), unit * bound)
            )
    upper = np.triu(Q + Q.T, 1)
    return [
        QUBO(Q, constraints=constraints),
        QUBO(-Q, sense="max", constraints=constraints),
        Ising(Q.diagonal(), upper, constraints=constraints),
        MaxCut(upper, constraints=constraints),
    ][rng.integers(4)]


@settings(max_examples=200)
@given(st.integers(1, 12), any_n_best, any_seed)
def test_default_fits_of_awkward_instances_equal_enumeration(n, n_best, seed):
    check_against_enumeration(awkward_problem(np.random.default_rng(seed), n), n_best, seed)


@given(any_seed)
def test_hard_clauses_are_kept_or_proved_unsatisfiable(seed):
    rng = np.random.default_rng(seed)
    hard = rng.integers(1, 9, (rng.integers(15, 60), 3))
    problem = MaxSAT([[v] for v in range(1, 9)], hard=hard * rng.choice([-1, 1], hard.shape))
    check_against_enumeration(problem, 3, seed)


def test_twenty_six_variables_under_constraints_are_enumerated():
    """Five of 26 are few enough to list, though the method does not make use of that."""
    rng = np.random.default_rng(0)
    rows = LinearConstraint(rng.random((5, 26)), ub=2.4)
    problem, sets = dense(26, [Cardinality(5), rows]), [*itertools.combinations(range(26), 5)]
    every = np.eye(26, dtype=int)[sets].sum(axis=1)
    result = solved(problem, n_best=3)
    best = sorted(problem.evaluate(every[problem.is_feasible(every)]))[:3]
    assert [each.value for each in result.solutions] == best
    assert (result.stop_reason, result.n_evaluations) == ("optimal", 2**26)


def test_an_infeasible_problem_is_proved_so_and_shows_a_near_solution():
    problem = dense(24, [Cardinality(3), Linear(dict.fromkeys(range(24), 2), lb=11, name="many")])
    with pytest.warns(UserWarning, match="24 variables and 2 constraints> exists"):
        result = solved(problem)
    assert (result.stop_reason, result.complete, result.bound) == ("infeasible", True, None)
    assert result.best.violations == [("many", 6, 11, np.inf)]


@pytest.mark.parametrize(
    "limit", [{"max_evaluations": 2**14 - 1}, {"patience": 2**14 - 1}, {"time_limit": 1e-4}]
)
def test_a_method_that_does_not_fit_the_limit_is_not_started(limit):
    # With more than one solution wanted, no rule of presolve can make the problem smaller.
    result = solved(dense(14), n_best=2, **limit)
    assert (result.stop_reason, result.complete) == (*limit, False)
    assert "exact" not in result.timings
    assert result.bound < naive.optimum(dense(14))


def test_a_budget_that_just_fits_is_enough():
    result = solved(dense(14), max_evaluations=2**14)
    assert (result.stop_reason, result.n_evaluations) == ("optimal", 2**14)


def test_a_callback_and_a_target_end_an_enumeration_early():
    stopped = solved(dense(26), callback=lambda result: True)
    assert (stopped.stop_reason, stopped.complete) == ("callback", False)
    assert stopped.bound < stopped.best.value
    assert solved(dense(26), target=0).n_evaluations == stopped.n_evaluations < 2**26


def test_ctrl_c_keeps_the_best_so_far(monkeypatch):
    calls, weigh = itertools.count(), tables.CostTable.group_weights

    def interrupt_later(table, highs):
        if next(calls) == 40:
            raise KeyboardInterrupt
        return weigh(table, highs)

    monkeypatch.setattr(tables.CostTable, "group_weights", interrupt_later)
    optimizer = HySySOptimizer()
    with pytest.raises(KeyboardInterrupt):
        optimizer.fit(dense(26))
    assert (optimizer.result_.stop_reason, optimizer.best_.value < 0) == ("interrupted", True)


def test_a_seed_repeats_and_seeds_pick_different_ties():
    problem = QUBO(np.eye(12), constraints=[OneHot(range(12))])
    picks = [solved(problem, random_state=seed // 2).best.x.argmax() for seed in range(80)]
    assert picks[::2] == picks[1::2]
    assert len({*picks}) >= 9


@pytest.mark.filterwarnings("ignore:The mesh narrows")
def test_the_paper_and_the_baselines_search():
    others = [each(max_evaluations=5000) for each in (SNSOptimizer, MicroGAOptimizer)]
    others += [RandomSearchOptimizer(max_evaluations=5000), HySySOptimizer.from_paper()]
    others.append(HySySOptimizer(presolve=False, max_evaluations=5000))
    assert {each.fit(dense(8)).result_.stop_reason for each in others} == {"max_evaluations"}


def test_islands_solve_a_small_problem_once():
    result = IslandOptimizer(n_islands=8).fit(dense(12)).result_
    assert (result.best.value, result.n_evaluations) == (naive.optimum(dense(12)), 2**12)


def test_a_checkpoint_keeps_a_proof_for_as_many_solutions_as_it_holds(tmp_path):
    def fit(n_best, **limits):
        return solved(dense(12), checkpoint=tmp_path / "run.json", n_best=n_best, **limits)

    first = fit(2)
    for again in fit(2), fit(1), fit(2, max_evaluations=5000):
        assert (again.stop_reason, again.n_evaluations) == ("optimal", 2**12)
        assert (again.bound, again.complete) == (first.best.value, True)
    best = sorted(dense(12).evaluate(naive.all_solutions(12)))[:6]
    assert [each.value for each in fit(6).solutions] == best


COMPILES = """
import numpy as np
from numba.core import event
from hysysopt import *
from hysysopt.device import compiling

compiling.Kernel.specialise = None
rng = np.random.default_rng(0)
Q, amounts = rng.normal(size=(20, 20)), rng.integers(10**9, size=(3, 20))
with event.install_recorder("numba:compile") as recorder:
    results = HySySOptimizer().fit([
        QUBO(Q, constraints=[Cardinality(4)]), MaxCut(Q + Q.T), Ising(Q[0], np.triu(Q, 1)), MMDP(3),
        MaxSAT([[1], [-1, 20]], hard=[[-20]]), SubsetSum(amounts[0], 10**9),
        Knapsack(Q[0], amounts[0], 10**9), Knapsack(Q[0], amounts, [10**9] * 3),
    ]).results_
print({each.stop_reason for each in results}, len(recorder.buffer))
"""


def test_twenty_variables_compile_nothing():
    assert subprocess.check_output([sys.executable, "-c", COMPILES], text=True) == "{'optimal'} 0\n"
