"""Faults that similar solvers have had, each with its right answer."""

import multiprocessing
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import LinearConstraint

from hysysopt import (
    QUBO,
    Cardinality,
    HySySOptimizer,
    Ising,
    Linear,
    MaxCut,
    MaxSAT,
    NeighborhoodSearch,
    RandomSearchOptimizer,
)
from hysysopt.datasets import load_gset
from hysysopt.device import compiling
from tests import kinds

PARALLEL = [(0, 1, 1)] * 3 + [(1, 2, 2), (0, 2, 2)]
ANSWERS = {
    "self-loop": (MaxCut.from_edges([(0, 1, 1), (1, 1, 5), (1, 2, 1)]), 2),
    "parallel edges": (MaxCut.from_edges(PARALLEL), 5),
    "multigraph": (MaxCut(nx.MultiGraph([(u, v, {"weight": w}) for u, v, w in PARALLEL])), 5),
    "only a field": (Ising([1], {}), -1),
    "no edges": (MaxCut(nx.empty_graph(3)), 0),
    "one node": (MaxCut([[0]]), 0),
    "two nodes": (MaxCut([[0, 3], [3, 0]]), 3),
    "one bit": (QUBO([[2]]), 0),
    "two bits": (QUBO([[-1, 3], [0, -2]]), -2),
    "two spins": (Ising([1, -1], {(0, 1): -3}), -3),
    "variable only in J": (Ising({}, {(0, 1): -1}), -1),
    "asymmetric Q": (QUBO([[1, 0], [-3, 1]]), -1),
    "its transpose": (QUBO([[1, -3], [0, 1]]), -1),
    "its symmetric form": (QUBO([[1, -1.5], [-1.5, 1]]), -1),
    "offset": (QUBO([[-1]], offset=10), 9),
    "overflow": (MaxCut.from_edges([(0, 1, 2**30), (1, 2, 2**30)]), 2147483648),
    "fractions": (Ising([0.4], {}), -0.4),
    "least weights": (MaxCut.from_edges([(0, 1, 5e-324), (1, 2, 5e-324)]), 1e-323),
    "float32": (MaxCut.from_edges([(0, 1, 2**24 + 1), (1, 2, 2**24), (0, 2, 2**24)]), 33554433),
    "float64": (MaxCut.from_edges([(0, 1, 2**59 + 1), (1, 2, 2**59), (0, 2, 2**59)]), 2**60 + 1),
}


@pytest.fixture(params=["default", "heuristic", "paper"])
def optimizer(request, device):
    if request.param == "paper":
        return HySySOptimizer.from_paper(max_evaluations=2000, device=device, random_state=0)
    return HySySOptimizer(presolve=request.param == "default", device=device, random_state=0)


@pytest.mark.parametrize("fault", ANSWERS)
def test_the_right_answer(fault, optimizer):
    problem, answer = ANSWERS[fault]
    assert optimizer.fit(problem).best_.value == answer


@pytest.mark.parametrize(
    "build", [lambda: MaxCut(nx.Graph()), lambda: QUBO({}), lambda: Ising([], {})]
)
def test_no_variables(build):
    with pytest.raises(ValueError, match=r"needs from 1 to .* variables; got 0"):
        build()


def test_isolated_nodes_keep_their_places(optimizer):
    best = optimizer.fit(MaxCut.from_edges([(0, 1)], n_nodes=4)).best_
    assert (best.value, len(best.x)) == (1, 4)


def test_mixed_labels(optimizer):
    halves = optimizer.fit(MaxCut(nx.path_graph(["a", 1, (2, 3)]))).best_.decoded
    assert sorted(halves, key=len) == [{1}, {"a", (2, 3)}]


def test_target_and_history_include_the_offset(optimizer):
    result = optimizer.set_params(target=9).fit(QUBO([[-1]], offset=10)).result_
    assert (result.stop_reason, result.history["value"][-1]) == ("target", 9)


@pytest.mark.parametrize("weights", ["signs", "integers"])
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_a_scaled_instance_is_solved_in_as_few_evaluations(weights, scale, device):
    rng = np.random.default_rng(0)
    upper = np.triu(kinds.WEIGHTS[weights](rng, (150, 150)) * (rng.random((150, 150)) < 0.1), 1)
    optimizer = HySySOptimizer(device=device, n_threads=2, random_state=0)
    original = optimizer.fit(MaxCut(upper)).result_
    scaled = optimizer.fit(MaxCut(upper * scale)).result_
    assert scaled.best.value == pytest.approx(original.best.value * scale)
    assert scaled.history["n_evaluations"][-1] <= 3 * original.history["n_evaluations"][-1]


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_weights_that_are_not_finite(bad):
    for build in QUBO, lambda m: Ising(m[0], {}), lambda m: MaxCut({(0, 1): m[0][0]}):
        with pytest.raises(ValueError, match="must hold finite numbers"):
            build([[bad]])


def test_a_bad_start():
    with pytest.raises(ValueError, match="initial must hold only 0 and 1; got 10"):
        HySySOptimizer().fit(QUBO(np.eye(2)), initial=[0, 10])


@pytest.mark.filterwarnings("ignore:The mesh narrows")
@pytest.mark.parametrize("budget", [1, 1000, 100_000])
def test_a_warm_start_loses_nothing(budget, optimizer):
    g1 = load_gset("G1")
    start = HySySOptimizer(target=11624, random_state=0).fit(g1).best_
    optimizer.set_params(max_evaluations=budget)
    assert optimizer.fit(g1, initial=start).best_.value == 11624


@pytest.mark.parametrize("writeable", [True, False])
def test_inputs_are_untouched_and_copied(writeable, optimizer):
    Q, start = np.array([[1.0, 0], [-3, 1]]), np.array([1, 0])
    sparse = sp.coo_array(([1, 2, 0], ([1, 1, 0], [0, 0, 1])), shape=(2, 2))
    for array in Q, start, sparse.data:
        array.flags.writeable = writeable
    problems = [QUBO(Q), MaxCut(sparse), Ising(Q[0], sparse)]
    optimizer.fit(problems, initial=start)
    assert (Q.tolist(), start.tolist()) == ([[1, 0], [-3, 1]], [1, 0])
    assert (sparse.data.tolist(), sparse.row.tolist()) == ([1, 2, 0], [1, 1, 0])
    if writeable:
        Q[:], sparse.data[:] = 0, 0
    assert [result.best.value for result in optimizer.fit(problems).results_] == [-1, 3, -4]


def test_the_global_random_state_is_left_alone(optimizer):
    before = np.random.get_state()  # noqa: NPY002
    optimizer.set_params(random_state=None).fit(MaxCut(nx.petersen_graph()))
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002


def test_ties_break_the_same_way_each_time(optimizer):
    first, second = (optimizer.fit(MaxCut(nx.complete_graph(6))).result_ for _ in range(2))
    np.testing.assert_array_equal(first.best.x, second.best.x)
    np.testing.assert_array_equal(first.history["value"], second.history["value"])


def test_a_path_of_a_million_nodes_takes_linear_memory(device):
    optimizer = HySySOptimizer(max_evaluations=5e7, device=device, n_threads=2, random_state=0)
    optimizer.fit(MaxCut(sp.eye_array(10**6, k=1)))  # Compiling is not to be traced.
    tracemalloc.start()
    try:
        best = optimizer.fit(MaxCut(sp.eye_array(10**6, k=1))).best_
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert best.value > 0.85 * 10**6
    assert peak < 500 * 10**6


def test_a_time_limit_alone_is_used_up_unless_a_bound_is_met(optimizer):
    optimizer.set_params(time_limit=1, max_evaluations=None)
    result = optimizer.fit(MaxCut(nx.complete_graph(41))).result_
    assert (result.stop_reason, result.seconds >= 1) == ("time_limit", True)
    assert optimizer.fit(MaxCut(nx.cycle_graph(6))).result_.stop_reason == "optimal"


def test_every_kernel_of_a_fit_releases_the_gil(monkeypatch):
    call, held = compiling.Kernel.__call__, set()

    def watched(kernel, *arguments):
        held.add(not kernel.specialise(arguments).targetoptions["nogil"])
        return call(kernel, *arguments)

    monkeypatch.setattr(compiling.Kernel, "__call__", watched)
    HySySOptimizer(max_evaluations=1e7, device="cpu", n_threads=1).fit(load_gset("G11"))
    assert held == {False}


def test_eight_fits_run_side_by_side_without_disturbing_each_other(device):
    problems = [load_gset("G11"), kinds.random_problem("mmdp", "integers", 300, seed=0)] * 4
    all_running = threading.Barrier(8, timeout=120)

    def fit(problem, barriers=()):
        def meet_once(result):
            if barriers:
                barriers.pop().wait()

        optimizer = HySySOptimizer(max_evaluations=2e6, device=device, n_threads=2, random_state=0)
        return optimizer.set_params(callback=meet_once).fit(problem).best_.x.tolist()

    alone = [*map(fit, problems[:2])]
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(fit, problems, [[all_running] for _ in problems])) == alone * 4


def _exclusions(n, n_rows):
    ends = np.random.default_rng(0).integers(n // 2, size=(n_rows, 2)) + np.array([0, n // 2])
    return sp.csr_array((np.ones(ends.size), ends.ravel(), 2 * np.arange(n_rows + 1)), (n_rows, n))


@pytest.mark.parametrize("kind", [HySySOptimizer, NeighborhoodSearch, RandomSearchOptimizer])
def test_a_fit_is_feasible_at_once_where_all_zeros_or_all_ones_is(kind):
    rows, Q = _exclusions(2000, 100_000), sp.eye_array(2000)
    problems = [
        QUBO(Q, sense="max", constraints=[LinearConstraint(rows, ub=1)]),
        QUBO(Q, constraints=[LinearConstraint(rows, lb=1)]),
        MaxSAT([], hard=[[v] for v in range(1, 200)]),
    ]
    results = kind(max_evaluations=3, random_state=0).fit(problems).results_
    assert all(each.best.feasible and each.n_evaluations == 3 for each in results)


def test_an_infeasible_value_is_never_shown_as_the_best(capsys):
    clash = [Cardinality(3), Linear(dict.fromkeys(range(40), 2), lb=11)]
    optimizer = HySySOptimizer(max_evaluations=10_000, verbose=1, random_state=0, presolve=False)
    with pytest.warns(UserWarning, match="of <QUBO of 40 variables and 2 constraints> was found"):
        result = optimizer.fit(QUBO(np.eye(40), constraints=clash)).result_
    shown = capsys.readouterr().err
    assert ("nearest 3, infeasible," in shown, "best" in shown) == (True, False)
    assert result.history["feasible"].tolist() == [False]
    assert np.isnan(result.trace["best"]).tolist() == [True] * len(result.trace) != []


FORK = """
import multiprocessing, networkx, sys
from hysysopt import HySySOptimizer, MaxCut

def fit(device):
    optimizer = HySySOptimizer(device=device, presolve=False)
    return optimizer.fit(MaxCut(networkx.petersen_graph())).best_.value

fit("cpu")
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(fit, [sys.argv[1]]).get(200))
"""


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="cannot fork")
def test_a_forked_child_can_fit(device):
    command = [sys.executable, "-c", FORK, device]
    assert subprocess.check_output(command, text=True).strip() == "12"
