"""What holds for every kind of problem."""

import pickle
from functools import cache
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hysysopt import HySySOptimizer, Ising, MaxCut
from hysysopt.device.clock import Clock
from hysysopt.device.compiling import inline
from hysysopt.device.cpu import Device
from hysysopt.device.opening import open_device
from hysysopt.forms.moves import pack, unpack
from hysysopt.forms.replicas import Replicas, state_of
from tests import kinds, naive

every_kind = pytest.mark.parametrize("kind", kinds.KINDS)
everywhere = pytest.mark.parametrize(("kind", "device"), kinds.KINDS_AND_DEVICES)
any_weights = st.sampled_from(list(kinds.WEIGHTS))
any_seed = st.integers(0, 1000)


@every_kind
@given(weights=any_weights, n=st.integers(1, 20), seed=any_seed)
def test_values_and_feasibility_match_plain_python(kind, weights, n, seed):
    problem, value, is_feasible = kinds.random_case(kind, weights, n, seed)
    stack = np.random.default_rng(seed).integers(2, size=(6, problem.n_variables))
    assert problem.evaluate(stack).tolist() == pytest.approx([*map(value, stack)], abs=1e-9)
    assert problem.is_feasible(stack).tolist() == [*map(is_feasible, stack)]


@cache
def follower(functions):
    load, trial, apply = functions.load, functions.trial, functions.apply

    def follow(row, arguments):
        data, replicas, flips, ranks = arguments
        state = state_of(replicas, row)
        ranks[0, 0], ranks[0, 1] = load(data, state)
        for k in range(flips.size):
            ranks[k + 1, 0], ranks[k + 1, 1] = trial(
                data, state, flips[k], ranks[k, 0], ranks[k, 1]
            )
            apply(data, state, flips[k])

    return inline(follow)


@pytest.mark.parametrize(
    ("kind", "device"),
    [*kinds.KINDS_AND_DEVICES, *product(["relevance", *kinds.PARTITIONS], ["cpu", "cuda"])],
)
@given(weights=any_weights, n=st.integers(1, 40), seed=any_seed)
def test_each_move_changes_the_rank_as_recomputation_does(kind, device, weights, n, seed):
    problem, rng = (
        kinds.random_problem(kind, weights, n, seed)._searched,
        np.random.default_rng(seed),
    )
    n = problem.n_variables
    flips = rng.integers(n, size=30)
    first = rng.integers(2, size=n)
    with open_device(device, 1, Clock()) as opened:
        moves = problem._compile(opened).moves
        data, bits, order = opened.upload((moves.data, pack(first[None]), flips))
        replicas = Replicas.allocate(moves, 1, opened.empty)._replace(bits=bits)
        ranks = opened.empty((len(flips) + 1, 2), moves.dtype)
        opened.for_each(follower(moves.functions), 1, data, replicas, order, ranks)
        last, ranks = unpack(opened.download(bits), n), opened.download(ranks)
    # Traced back from the end, since a load may repair the counts that constraints fix.
    visited = np.bitwise_xor.accumulate([*last, *np.eye(n, dtype=int)[flips[::-1]]])[::-1]
    assert set(np.flatnonzero(visited[0] != first)) <= set(
        moves.cardinality_groups[0].indices if moves.cardinality_groups else ()
    )
    violations, values = problem.measure(visited)
    assert ranks[:, 0].tolist() == violations.tolist()
    costs = ranks[:, 1]
    if moves.cardinality_groups and not moves.functions.is_incremental:
        # An objective that is evaluated in full is skipped while a count is broken.
        (indptr, indices), counts = moves.cardinality_groups
        groups = np.split(visited[:, indices], indptr[1:], axis=1)
        holds = np.ones(len(visited), bool)
        for group, count in zip(groups, counts, strict=False):
            holds &= group.sum(axis=1) == count
        costs, values = costs[holds], values[holds]
    assert [*map(moves.value_of, costs.tolist())] == pytest.approx(values, abs=1e-9)


@pytest.mark.parametrize("kind", ["mmdp", "maxsat", "own_delta"])
@given(seed=any_seed)
def test_variables_that_share_no_group_do_not_interact(kind, seed):
    problem, rng = kinds.random_problem(kind, "integers", 18, seed), np.random.default_rng(seed)
    groups, _ = problem.moves.interactions
    lists, flip = np.split(groups.indices, groups.indptr[1:-1]), np.eye(18, dtype=int)
    x, i = rng.integers(2, size=18), rng.integers(18)
    for j in set(range(18)) - {i}.union(*(group.tolist() for group in lists if i in group)):
        square = np.stack([x, x ^ flip[i], x ^ flip[j], x ^ flip[i] ^ flip[j]])
        assert np.stack(problem.measure(square)) @ [1, -1, -1, 1] == pytest.approx([0, 0], abs=1e-9)


@everywhere
@pytest.mark.parametrize("weights", kinds.WEIGHTS)
@pytest.mark.parametrize("setting", ["default", "paper"])
def test_small_instances_reach_the_enumerated_optimum(kind, weights, setting, device):
    # The paper's setting never restarts, so it can miss the optimum of even a dozen variables.
    for seed, n in enumerate([1, 2, 3, 7] if setting == "paper" else [1, 2, 3, 7, 12, 15]):
        problem = kinds.random_problem(kind, weights, n, seed)
        optimizer = HySySOptimizer(presolve=False, device=device, random_state=seed)
        if kind.startswith("python"):
            # Left alone, a search through Python gives up after a few hundred calls.
            optimizer.set_params(max_evaluations=20_000)
        if setting == "paper":
            optimizer = HySySOptimizer.from_paper(
                max_evaluations=8000, n_columns=100, device=device, random_state=seed
            )
        best = optimizer.fit(problem).best_
        assert best.feasible
        assert best.value == pytest.approx(naive.optimum(problem), abs=1e-12)
        assert best.value == problem.evaluate(best.x)
        assert best.x.dtype == np.int64
        assert best.decoded == problem.decode(best.x)


@pytest.mark.parametrize("kind", ["constrained", "maxsat", "knapsacks", "maxcut"])
def test_a_seeded_fit_does_not_depend_on_what_new_memory_holds(kind, monkeypatch):
    problem, empty, traces = kinds.random_problem(kind, "integers", 60, seed=0), Device.empty, []
    for byte in 0, 0x5A:

        def filled(device, shape, dtype, byte=byte):
            array = empty(device, shape, dtype)
            array.view(np.uint8).fill(byte)
            return array

        monkeypatch.setattr(Device, "empty", filled)
        optimizer = HySySOptimizer(
            presolve=False, max_evaluations=1e5, device="cpu", random_state=0
        )
        traces.append(optimizer.fit(problem).result_.trace["mean"])
    np.testing.assert_array_equal(*traces)


@pytest.mark.parametrize(
    ("kind", "device"), [*kinds.KINDS_AND_DEVICES, *product(kinds.PARTITIONS, ["cpu", "cuda"])]
)
def test_a_seed_repeats_within_any_budget_and_a_start_is_never_lost(kind, device):
    problem = kinds.random_problem(kind, "integers", 60, seed=0)
    sign = 1 if problem.sense == "max" else -1
    optimizer = HySySOptimizer(max_evaluations=20_000, device=device, random_state=0)
    first, second = (optimizer.fit(problem).result_ for _ in range(2))
    np.testing.assert_array_equal(first.best.x, second.best.x)
    assert first.n_evaluations == second.n_evaluations <= 20_000
    for budget in 1, 7, 100, 2000:
        optimizer.set_params(max_evaluations=budget).fit(problem, initial=first.best)
        assert optimizer.result_.n_evaluations <= budget
        assert optimizer.best_.feasible
        assert sign * optimizer.best_.value >= sign * first.best.value


@every_kind
@given(weights=any_weights, n=st.integers(1, 6), seed=any_seed)
def test_only_an_optimum_is_ever_proved_optimal(kind, weights, n, seed):
    problem = kinds.random_problem(kind, weights, n, seed)
    optimum, every = naive.optimum(problem), naive.all_solutions(problem.n_variables)
    for x in every[problem.is_feasible(every)]:
        if problem.proves_optimal(x, problem.evaluate(x)):
            assert problem.evaluate(x) == pytest.approx(optimum, abs=1e-12)
    if problem._bound is not None:
        assert (problem._bound - optimum) * (1 if problem.sense == "max" else -1) >= -1e-12


@pytest.mark.parametrize("n", [2, 50_000])
def test_the_bound_of_a_chain_is_exact_with_the_largest_weights(n):
    # A chain has no cycle, so all of its couplings can be satisfied at once.
    weight = (2**62 - 2**20) // (n - 1)
    chain = {(i, i + 1): weight * (-1) ** i for i in range(n - 1)}
    assert Ising({}, chain)._bound == -weight * (n - 1)
    assert Ising({}, {pair: -each for pair, each in chain.items()})._bound == -weight * (n - 1)
    assert MaxCut.from_edges((*pair, w) for pair, w in chain.items())._bound == weight * (n // 2)


@pytest.mark.parametrize("kind", kinds.KINDS | kinds.PARTITIONS)
def test_a_problem_is_an_immutable_picklable_value(kind):
    problem = kinds.random_problem(kind, "integers", 12, seed=0)
    size = len(pickle.dumps(problem))
    best = HySySOptimizer(max_evaluations=1000).fit(problem).best_
    assert len(pickle.dumps(problem)) == size
    copy = pickle.loads(pickle.dumps(problem))
    assert (copy, copy.evaluate(best.x)) == (problem, best.value)
    assert problem != kinds.random_problem(kind, "integers", 12, seed=1)
    with pytest.raises(AttributeError, match="immutable"):
        problem.best_known = 1


@every_kind
def test_one_solution_gives_a_plain_number_and_a_stack_an_array(kind):
    problem = kinds.random_problem(kind, "integers", 6, seed=0)
    every = naive.all_solutions(problem.n_variables)
    assert problem.evaluate(every).tolist() == [problem.evaluate(x) for x in every]
    assert problem.is_feasible(every).tolist() == [problem.is_feasible(x) for x in every]
    assert type(problem.evaluate(every[1])) in (int, float)
    with pytest.raises(ValueError, match="x must hold only 0 and 1; got -1"):
        problem.evaluate(2 * every[0] - 1)
    with pytest.raises(ValueError, match=f"x must be {problem.n_variables} bits"):
        problem.evaluate([0])


def best_partitions(case):
    """Return the values of all feasible partitions, best first."""
    problem, value, is_feasible = case
    every = naive.all_partitions(problem.n_variables, problem._n_classes)
    return sorted(map(value, filter(is_feasible, every)), reverse=problem.sense == "max")


@pytest.mark.parametrize("kind", kinds.PARTITIONS)
@given(weights=any_weights, n=st.integers(1, 7), seed=any_seed, n_best=st.integers(1, 6))
def test_a_partition_is_evaluated_bounded_and_enumerated_rightly(kind, weights, n, seed, n_best):
    problem, value, is_feasible = case = kinds.random_case(kind, weights, n, seed)
    stack = np.random.default_rng(seed).integers(problem._n_classes, size=(20, n))
    assert problem.evaluate(stack).tolist() == pytest.approx([*map(value, stack)], abs=1e-9)
    assert problem.is_feasible(stack).tolist() == [*map(is_feasible, stack)]
    assert (problem.from_bytes(problem.to_bytes(stack)) == stack).all()
    values = best_partitions(case)
    assert (problem._bound - values[0]) * (1 if problem.sense == "max" else -1) >= -1e-12
    for x in filter(is_feasible, stack):
        assert value(x) == pytest.approx(values[0]) or not problem.proves_optimal(x, value(x))
    result = HySySOptimizer(n_best=n_best, random_state=seed).fit(problem).result_
    assert result.stop_reason == "optimal"
    assert [each.value for each in result.solutions] == pytest.approx(values[:n_best], abs=1e-9)


@pytest.mark.parametrize("kind", kinds.PARTITIONS)
@pytest.mark.parametrize("weights", kinds.WEIGHTS)
@pytest.mark.parametrize("setting", ["auto", "anneal", "tabu", "paper"])
def test_small_partitions_reach_the_enumerated_optimum(kind, weights, setting, device):
    for seed, n in enumerate([1, 2, 3, 4] if setting == "paper" else [1, 2, 3, 7, 8, 8]):
        case, common = (
            kinds.random_case(kind, weights, n, seed),
            {"device": device, "random_state": 0},
        )
        optimizer = HySySOptimizer(presolve=False, cell=setting, **common)
        if setting == "paper":
            optimizer = HySySOptimizer.from_paper(max_evaluations=8000, **common)
        best = optimizer.fit(case.problem).best_
        assert case.is_feasible(best.x)
        assert best.value == pytest.approx(case.value(best.x), abs=1e-12)
        assert best.value == pytest.approx(best_partitions(case)[0], abs=1e-12)
