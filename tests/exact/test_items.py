"""Knapsacks and subset sums: meet in the middle, dynamic programming, and short matches."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, milp

from hysysopt import HySySOptimizer, Knapsack, SubsetSum
from hysysopt.datasets import make_knapsack, read
from hysysopt.exact import choice, dynamic_programming, meet_in_the_middle
from tests import naive

METHODS = meet_in_the_middle.MeetInTheMiddle, dynamic_programming.DynamicProgramming
cases = given(st.integers(1, 12), st.sampled_from([1, 1, 2, 7, 50]), st.integers(0, 2**32))
pytestmark = pytest.mark.filterwarnings("ignore:No feasible solution")


def solved(problem, **parameters):
    return HySySOptimizer(random_state=0, **parameters).fit(problem).result_


def solved_by(method, problem, n_best):
    """The chunks are tiny, so that every loop over them takes several turns."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(choice, "_methods_for", lambda items: [method(items)])
        patch.setattr(meet_in_the_middle, "_CHUNK", 8)
        patch.setattr(dynamic_programming, "_CHUNK_BYTES", 16)
        result = solved(problem, n_best=n_best)
    assert result.complete
    assert len({each.x.tobytes() for each in result.solutions}) == len(result.solutions)
    return result


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=200)
@cases
def test_subset_sums_rank_by_sum_and_then_by_few_amounts(method, n, n_best, seed):
    rng = np.random.default_rng(seed)
    amounts = rng.choice([1, 7]) * rng.integers(rng.choice([-30, -3, 0]), rng.choice([4, 60]), n)
    capacity = rng.choice([0, amounts @ rng.integers(2, size=n) + rng.choice([0, 0, 1, -40])])
    result = solved_by(method, SubsetSum(amounts, capacity), n_best)

    def key(x):
        return -(amounts @ x), x.sum() or (99 if capacity == 0 else 0)

    best = sorted(key(x) for x in naive.all_solutions(n) if amounts @ x <= capacity)[:n_best]
    if not best:
        assert (result.stop_reason, result.best.value) == ("infeasible", amounts[amounts < 0].sum())
        return
    found = [key(each.x) for each in result.solutions]
    assert [total for total, _ in found] == [total for total, _ in best]
    assert [each for each in found if -each[0] == capacity] == [
        e for e in best if -e[0] == capacity
    ]


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=200)
@cases
def test_knapsacks_give_their_true_best_solutions(method, n, n_best, seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(rng.choice([-9, 1]), 30, n) * rng.choice([1, 1000, 10**15, 0.1])
    values = values if rng.random() < 0.5 else values.astype(int)
    weights = rng.integers(rng.choice([3, 40]), size=n) / rng.choice([1, 100])
    problem = Knapsack(values, weights, weights @ rng.integers(2, size=n) + rng.choice([0, 0.004]))
    every = naive.all_solutions(n)
    best = sorted(problem.evaluate(every[problem.is_feasible(every)]))[::-1][:n_best]
    assert [e.value for e in solved_by(method, problem, n_best).solutions] == pytest.approx(best)


@pytest.mark.parametrize("seed", range(12))
def test_a_knapsack_of_six_digit_weights(seed):
    weights = np.random.default_rng(seed).integers(10**5, 10**6, 16)
    problem = Knapsack(weights, weights, weights.sum() // 2)
    assert solved(problem).best.value == naive.optimum(problem)


@pytest.mark.parametrize(("n", "digits"), [(24, 7), (35, 7), (44, 17)])
def test_a_lone_match_is_found(n, digits):
    rng = np.random.default_rng(n)
    amounts = rng.integers(10 ** (digits - 1), 10**digits, n)
    payment = int(amounts @ rng.integers(2, size=n))
    result = solved(SubsetSum(amounts, payment))
    assert (result.best.value, result.stop_reason) == (payment, "optimal")


@pytest.mark.parametrize(("n", "largest"), [(40, 10**12), (120, 10**4)])
def test_no_match_is_a_proof(n, largest):
    """Every sum leaves 0 or 1 over when divided by 3, and the payment leaves 2."""
    amounts = 3 * np.random.default_rng(0).integers(1, largest, n)
    below = int(amounts[::2].sum()) + 1
    amounts[0] += 1
    result = solved(SubsetSum(amounts, below + 1))
    assert (result.best.value, result.bound, result.stop_reason) == (below, below, "optimal")


@pytest.mark.parametrize(("n", "largest"), [(40, 10**5), (200, 10**5), (200, 10**10)])
def test_a_payment_of_three_invoices_is_matched_by_at_most_three(n, largest):
    amounts = np.random.default_rng(0).integers(largest // 2, largest, n)
    amounts[n // 2 :] //= 20
    best = solved(SubsetSum(amounts, amounts[:3].sum())).best
    assert (best.value, best.x.sum() <= 3) == (amounts[:3].sum(), True)


@pytest.mark.parametrize(("n", "largest"), [(8, 10**6), (60, 10**5), (90, 10**11)])
def test_a_capacity_of_zero_gets_amounts_that_cancel(n, largest):
    amounts = np.random.default_rng(0).integers(1, largest, n)
    amounts[-3:] = -amounts[:3] - amounts[3]
    result = solved(SubsetSum(amounts, 0))
    assert (result.best.value, result.best.x.any(), result.stop_reason) == (0, True, "optimal")


def test_the_empty_set_is_the_answer_where_nothing_cancels():
    result = solved(SubsetSum([5, 9, -3], 0))
    assert (result.best.decoded, result.stop_reason) == ([], "optimal")


def test_the_empty_set_does_not_end_a_heuristic_search():
    optimizer = HySySOptimizer(presolve=False, random_state=0)
    best = optimizer.fit(SubsetSum([5, 9, -3, 7, -4, 2], 0), initial=[0] * 6).best_
    assert (best.value, best.x.any()) == (0, True)


@pytest.mark.parametrize(("n", "largest", "unit"), [(40, 10**12, 1), (300, 5000, 100)])
def test_a_larger_knapsack_agrees_with_highs(n, largest, unit):
    rng = np.random.default_rng(0)
    values, weights = rng.integers(1, 1000, n), rng.integers(1, largest, n) / unit
    capacity = weights.sum() // 3
    fits = LinearConstraint(weights / capacity, ub=1)
    peer = milp(-values, constraints=fits, integrality=1, bounds=(0, 1), options={"mip_rel_gap": 0})
    result = solved(Knapsack(values, weights, capacity))
    assert (result.best.value, result.complete) == (round(-peer.fun), True)


def test_a_published_optimum(public_data):
    (path,) = public_data.glob("knapsack/knapPI_1_10000_1000_1*")
    result = solved(read(path))
    assert (result.best.value, result.complete) == (563647, True)


def test_a_huge_loss_does_not_hide_the_values_from_the_bound():
    problem = Knapsack([-1e20, 1, 2], [1, 1, 1], 1)
    assert not problem.proves_optimal(np.array([0, 1, 0]), 1)
    assert problem.proves_optimal(np.array([0, 0, 1]), 2)


@pytest.mark.parametrize("n", [30, 80])
def test_the_work_is_counted_and_a_smaller_budget_is_searched(n):
    amounts = np.random.default_rng(0).integers(10**4, 10 ** (9 if n == 30 else 5), n)
    problem = Knapsack(amounts + 10**4, amounts, amounts.sum() // 2)
    needed = solved(problem).n_evaluations
    assert solved(problem, max_evaluations=needed).complete
    assert "exact" not in solved(problem, max_evaluations=needed - 1, callback=bool).timings


@pytest.mark.parametrize("correlation", ["none", "weak", "strong"])
def test_a_knapsack_too_large_for_a_proof_starts_above_the_greedy_value(correlation):
    bag = make_knapsack(200_000, correlation=correlation, random_state=1)
    weights, room, value = bag._weights[:, 0], bag._capacities.item(), 0
    for item in np.argsort(-bag._values / weights, kind="stable"):
        if weights[item] <= room:
            room, value = room - weights[item], value + bag._values[item]
    result = HySySOptimizer(callback=lambda result: True, random_state=0).fit(bag).result_
    first = result.history[0]
    assert (first["finder"], first["feasible"]) == ("exact", True)
    assert first["value"] > value or first["value"] == value == result.bound
