"""Every neighbour's value, against recomputation."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hysysopt import QUBO, BinaryProblem, PermutationProblem, Solution
from hysysopt.datasets import make_qap, make_qubo
from hysysopt.neighborhood import KFlip, KSwap, Swap, evaluate_neighborhood, evaluation
from tests import kinds, naive

any_case = given(k=st.integers(0, 3), n=st.integers(1, 9), seed=st.integers(0, 1000))
# Each type of number is compiled for, and these kinds have a path of their own for reals.
IN_REALS = "qubo", "maxsat", "subset_sum", "qap", "python_order_delta"


def weights_for(kind, seed):
    return "reals" if kind in IN_REALS and seed % 2 else "integers"


@pytest.mark.parametrize(("kind", "device"), kinds.KINDS_AND_DEVICES)
@settings(max_examples=15)
@any_case
def test_flips_match_recomputation(kind, device, k, n, seed):
    problem, value, _ = kinds.random_case(kind, weights_for(kind, seed), n, seed)
    x = np.random.default_rng(seed).integers(2, size=problem.n_variables)
    expected = [value(np.array(naive.flipped(x, m))) for m in combinations(range(len(x)), k + 1)]
    values = evaluate_neighborhood(problem, x, KFlip(k + 1), device=device)
    assert values.tolist() == pytest.approx(expected, rel=0, abs=1e-9)


@pytest.mark.parametrize(("kind", "device"), kinds.ORDERS_AND_DEVICES)
@settings(max_examples=15)
@any_case
def test_swaps_match_recomputation(kind, device, k, n, seed):
    problem, value, _ = kinds.random_case(kind, weights_for(kind, seed), n, seed)
    x = np.random.default_rng(seed).permutation(n)
    expected = [value(naive.rotated(x, move)) for move in combinations(range(n), k + 2)]
    values = evaluate_neighborhood(problem, x, KSwap(k + 2), device=device)
    assert values.tolist() == pytest.approx(expected, rel=0, abs=1e-9)


def test_many_batches_on_many_threads_are_exact_in_64_bits(device, monkeypatch):
    monkeypatch.setattr(evaluation, "_LARGEST_BATCH", 1001)
    rng = np.random.default_rng(0)
    problem, x = QUBO(rng.integers(-(2**50), 2**50, (40, 40))), rng.integers(2, size=40)
    values = evaluate_neighborhood(problem, Solution(x, 0), KFlip(3), device=device, n_threads=3)
    neighbours = [naive.flipped(x, move) for move in combinations(range(40), 3)]
    assert values.tolist() == problem.evaluate(neighbours).tolist()


def test_a_value_that_is_not_finite_is_nan_and_spoils_no_other():
    def ratio(x, data):
        return np.inf if x[0] == 1 else x[1] / 4

    def delta(x, i, j, data):
        return ratio(np.array(naive.rotated(x, (i, j))), data) - ratio(x, data)

    problem = PermutationProblem(ratio, 3, delta=delta, compiled=False)
    np.testing.assert_array_equal(
        evaluate_neighborhood(problem, [1, 0, 2], Swap()), [0.25, 0, np.nan]
    )


def test_an_error_in_a_users_function_reaches_the_caller():
    problem = BinaryProblem(lambda x, data: 1 // int(1 - x[2]), 3, compiled=False)
    with pytest.raises(ZeroDivisionError):
        evaluate_neighborhood(problem, [0, 0, 0], KFlip(1))


@pytest.mark.parametrize(
    ("problem", "x", "neighborhood", "error", "message"),
    [
        (make_qubo(1000), [0] * 1000, KFlip(5), ValueError, "8,250,291,250,200 moves"),
        (make_qubo(3), [0] * 3, Swap(), TypeError, r"use KFlip\(k\)"),
        (make_qap(3), range(3), KFlip(1), TypeError, r"use Swap\(\)"),
        (make_qap(3), range(3), Swap, ValueError, "neighborhood must be"),
        (make_qap(2), [[0, 1]] * 2, Swap(), ValueError, "one solution"),
        (np.eye(2), [0, 1], Swap(), TypeError, "problem must be"),
    ],
)
def test_what_cannot_be_evaluated_is_refused(problem, x, neighborhood, error, message):
    with pytest.raises(error, match=message):
        evaluate_neighborhood(problem, x, neighborhood)


def test_values_that_would_not_fit_in_memory_are_refused(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"available": 10**9}))
    with pytest.raises(ValueError, match=r"166,167,000 moves .* 1\.3 GB"):
        evaluate_neighborhood(make_qubo(1000), [0] * 1000, KFlip(3))
