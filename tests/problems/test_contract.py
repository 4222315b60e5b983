"""What holds for every kind of problem."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hysysopt import HySySOptimizer
from hysysopt.problems.moves import State, pack, unpack
from tests import naive

every_kind = pytest.mark.parametrize("kind", naive.KINDS)
any_weights = st.sampled_from(list(naive.WEIGHTS))


@every_kind
@given(weights=any_weights, n=st.integers(1, 40), seed=st.integers(0, 1000))
def test_each_move_changes_the_value_as_recomputation_does(kind, weights, n, seed):
    problem = naive.random_problem(kind, weights, n, seed)
    moves, rng = problem.moves, np.random.default_rng(seed)
    x = rng.integers(2, size=problem.n_variables)
    state = State(pack(x), np.empty(moves.n_sums, moves.dtype))
    rank = np.array(moves.rules.load(moves.data, state))
    for i in rng.integers(len(x), size=12):
        assert moves.value_of(rank[1].item()) == pytest.approx(problem.evaluate(x), abs=1e-9)
        rank = rank + moves.rules.delta(moves.data, state, i)
        moves.rules.apply(moves.data, state, i)
        x[i] ^= 1
    np.testing.assert_array_equal(unpack(state.bits, len(x)), x)


@every_kind
@pytest.mark.parametrize("weights", naive.WEIGHTS)
@pytest.mark.parametrize("setting", ["default", "paper"])
def test_small_instances_reach_the_enumerated_optimum(kind, weights, setting, device):
    # The paper's setting never restarts, so it can miss the optimum of even a dozen variables.
    for seed, n in enumerate([1, 2, 3, 7] if setting == "paper" else [1, 2, 3, 7, 12, 15]):
        problem = naive.random_problem(kind, weights, n, seed)
        optimizer = HySySOptimizer(device=device, random_state=seed)
        if setting == "paper":
            optimizer = HySySOptimizer.from_paper(
                max_evaluations=8000, device=device, random_state=seed
            )
        best = optimizer.fit(problem).best_
        assert best.value == pytest.approx(naive.optimum(problem), abs=1e-12)
        assert best.value == problem.evaluate(best.x)
        assert best.x.dtype == np.int64
        assert best.decoded == problem.decode(best.x)


@every_kind
@given(weights=any_weights, n=st.integers(1, 6), seed=st.integers(0, 1000))
def test_only_an_optimum_is_ever_proved_optimal(kind, weights, n, seed):
    problem = naive.random_problem(kind, weights, n, seed)
    optimum = naive.optimum(problem)
    for x in naive.all_solutions(problem.n_variables):
        if problem.proves_optimal(x, problem.evaluate(x)):
            assert problem.evaluate(x) == pytest.approx(optimum, abs=1e-12)


@every_kind
def test_a_problem_is_an_immutable_picklable_value(kind):
    problem = naive.random_problem(kind, "integers", 8, seed=0)
    size = len(pickle.dumps(problem))
    HySySOptimizer(max_evaluations=1000).fit(problem)
    assert len(pickle.dumps(problem)) == size
    assert pickle.loads(pickle.dumps(problem)) == problem
    assert problem != naive.random_problem(kind, "integers", 8, seed=1)
    with pytest.raises(AttributeError, match="immutable"):
        problem.best_known = 1


@every_kind
def test_one_solution_gives_a_plain_number_and_a_stack_an_array(kind):
    problem = naive.random_problem(kind, "integers", 6, seed=0)
    every = naive.all_solutions(problem.n_variables)
    assert problem.evaluate(every).tolist() == [problem.evaluate(x) for x in every]
    assert problem.is_feasible(every).tolist() == [problem.is_feasible(x) for x in every]
    assert type(problem.evaluate(every[1])) in (int, float)
    with pytest.raises(ValueError, match="x must hold only 0 and 1; got -1"):
        problem.evaluate(2 * every[0] - 1)
    with pytest.raises(ValueError, match=f"x must be {problem.n_variables} bits"):
        problem.evaluate([0])
