"""Whole searches: what they reach, and that each parameter takes part."""

import threading
import time
import tracemalloc

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone

from hysysopt import (
    QUBO,
    BinaryProblem,
    HySySOptimizer,
    MaxCut,
    MicroGAOptimizer,
    OneHot,
    SNSOptimizer,
)
from hysysopt.datasets import load_gset, make_maxsat
from hysysopt.device.cpu import Device
from hysysopt.forms.moves import unpack
from hysysopt.hysys.mesh.annealing import AnnealingMesh
from hysysopt.hysys.micro_ga.blocks import BlockCrossover
from hysysopt.hysys.micro_ga.driver import MicroGA
from hysysopt.hysys.population import Population
from hysysopt.hysys.search import HySySSearch
from tests import kinds

G14 = load_gset("G14")
FORMULA = make_maxsat(200, 2000, max_weight=50, random_state=0)


@pytest.mark.parametrize(("name", "published"), [("G1", 11624), ("G11", 564), ("G43", 6660)])
def test_the_default_ends_by_itself_at_the_best_known_cut(name, published, device):
    result = HySySOptimizer(device=device, random_state=0).fit(load_gset(name)).result_
    assert (result.best.value, result.stop_reason) == (published, "patience")


def test_a_torus_reaches_its_best_known_cut_within_a_budget(device):
    optimizer = HySySOptimizer(max_evaluations=4e9, device=device, n_threads=2, random_state=0)
    result = optimizer.fit(load_gset("G32")).result_
    mesh = result.trace[result.trace["component"] == "mesh"]
    assert result.best.value == 1410 > mesh["mean"].max()


def test_recombination_takes_a_large_torus_beyond_the_mesh(device):
    torus = load_gset("G67")
    options = {"max_evaluations": 4e9, "device": device, "n_threads": 2, "random_state": 0}
    both = HySySOptimizer(**options).fit(torus).result_
    assert both.best.value > SNSOptimizer(cell="anneal", **options).fit(torus).best_.value
    assert "micro_ga" in both.history["finder"]


def test_the_papers_setting_on_g1(device):
    result = HySySOptimizer.from_paper(device=device, random_state=0).fit(load_gset("G1")).result_
    assert result.n_evaluations == 600_000
    assert 11_100 <= result.best.value <= 11_450


def test_from_paper_only_sets_parameters():
    assert (
        HySySOptimizer.from_paper(migration_rate=0.2).get_params()
        == HySySOptimizer(
            presolve=False,
            cell="flip",
            crossover="two_point",
            migration="to_mesh",
            max_evaluations=600_000,
            migration_rate=0.2,
        ).get_params()
    )


@pytest.mark.parametrize("penalty", [2, 100])
def test_penalties_do_not_hide_the_objective(penalty):
    """The largest independent set of a bipartite graph is known from a largest matching."""
    graph = nx.bipartite.gnmk_random_graph(100, 100, 400, seed=0)
    largest = 200 - len(nx.bipartite.maximum_matching(graph, range(100))) // 2
    Q = penalty * sp.triu(nx.to_scipy_sparse_array(graph, range(200))) - sp.eye_array(200)
    assert HySySOptimizer(random_state=0).fit(QUBO(Q)).best_.value == -largest


@pytest.mark.parametrize("weights", ["signs", "reals"])
def test_a_hub_of_a_hundred_thousand_edges(weights, device):
    spokes = kinds.WEIGHTS[weights](np.random.default_rng(0), 100_000)
    star = MaxCut.from_edges([(0, k + 1, weight) for k, weight in enumerate(spokes.tolist())])
    result = HySySOptimizer(max_evaluations=1e8, device=device, random_state=0).fit(star).result_
    assert result.stop_reason == "optimal"
    assert result.best.value == pytest.approx(spokes[spokes > 0].sum())


def test_the_micro_ga_works_on_its_own_thread_while_the_mesh_runs(device, monkeypatch):
    """Each side waits for the other in mid-round, which could not happen if they took turns."""
    barrier, threads = threading.Barrier(2, timeout=120), set()

    def meets(method):
        def wrapped(*arguments):
            threads.add(threading.current_thread())
            barrier.wait()
            return method(*arguments)

        return wrapped

    monkeypatch.setattr(MicroGA, "evolve", meets(MicroGA.evolve))
    monkeypatch.setattr(AnnealingMesh, "wait", meets(AnnealingMesh.wait))
    monkeypatch.setattr(MicroGA, "awaits_mesh", False)
    HySySOptimizer(max_evaluations=1e7, device=device, n_threads=2).fit(G14)
    assert len(threads) > 1


@pytest.mark.parametrize(
    ("weights", "scattered"), [("signs", False), ("reals", False), ("signs", True)]
)
def test_the_mesh_shrinks_to_the_memory_that_is_free(weights, scattered, monkeypatch):
    rng, n = np.random.default_rng(0), 100_000
    order = rng.permutation(n) if scattered else np.arange(n)
    ends = np.sort([order[1:], order[:-1]], axis=0)
    path = MaxCut(sp.coo_array((kinds.WEIGHTS[weights](rng, n - 1), ends), (n, n)))
    optimizer = HySySOptimizer(device="cpu", n_threads=64, n_columns=1, callback=lambda _: True)
    optimizer.set_params(presolve=False)

    def peak(free):
        monkeypatch.setattr(Device, "_free_memory", lambda self: free)
        tracemalloc.start()
        try:
            assert optimizer.fit(path).result_.n_evaluations > n
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    optimizer.fit(path)
    assert peak(free=1 << 21) < peak(free=1 << 34) - 60 * 4 * n


def test_auxiliary_lineages_find_regions_that_the_members_lack(monkeypatch):
    optimizer = HySySOptimizer(max_evaluations=3e9, device="cpu", n_threads=2, random_state=0)
    graph, archive, hear = load_gset("G57"), [], BlockCrossover._archive_lineages

    def listen(crossover):
        hear(crossover)
        archive[:] = crossover._archive

    monkeypatch.setattr(BlockCrossover, "_archive_lineages", listen)
    trace = optimizer.fit(graph).result_.trace
    values = graph.evaluate(unpack(np.array(archive), graph.n_variables))
    assert values.max() > trace[trace["component"] == "mesh"]["mean"].max() + 20


def test_lineages_on_threads_of_their_own_end_with_the_budget(monkeypatch):
    """The last crossovers are cut short, which must not pass for being quick."""
    cross, drawn, sizes = BlockCrossover.cross, BlockCrossover._drawn, []

    def as_beside_a_gpu(crossover, *arguments):
        crossover._n_helpers = 3
        cross(crossover, *arguments)

    def counted(crossover, solutions, n_groups, n_mates):
        sizes.append(n_groups)
        assert n_groups < 1000
        return drawn(crossover, solutions, n_groups, n_mates)

    monkeypatch.setattr(BlockCrossover, "cross", as_beside_a_gpu)
    monkeypatch.setattr(BlockCrossover, "_drawn", counted)
    optimizer = HySySOptimizer(max_evaluations=2e9, device="cpu", n_threads=4, random_state=0)
    assert optimizer.fit(load_gset("G11")).result_.n_evaluations == 2e9
    assert max(sizes) > 3


@pytest.mark.gpu
def test_under_a_time_limit_the_gpu_does_not_wait_for_the_micro_ga(monkeypatch):
    evolve, rounds, gone_on = MicroGA.evolve, [], threading.Event()

    def slow(*arguments):
        assert len(rounds) < 2 or gone_on.wait(timeout=60)
        return evolve(*arguments)

    def count(result):
        rounds.append(result)
        if len(rounds) == 10:
            gone_on.set()
        return len(rounds) == 20

    monkeypatch.setattr(MicroGA, "evolve", slow)
    optimizer = HySySOptimizer(time_limit=100, device="cuda", callback=count)
    assert optimizer.fit(G14).result_.stop_reason == "callback"


def test_a_micro_ga_that_lags_keeps_its_threads_and_its_error_past_the_last_round(monkeypatch):
    has_begun = threading.Event()

    def fails(micro_ga, *arguments):
        has_begun.set()
        while not micro_ga._device.closing:
            time.sleep(0.01)
        time.sleep(0.05)
        raise micro_ga._device.host.submit(KeyError, "late").result()

    def stop_once_begun(result):
        monkeypatch.setattr(MicroGA, "evolve", fails)
        return has_begun.is_set()

    monkeypatch.setattr(HySySSearch, "_may_lag", lambda *_: True)
    optimizer = HySySOptimizer(time_limit=60, device="cpu", n_threads=3, callback=stop_once_begun)
    with pytest.raises(KeyError, match="late"):
        optimizer.fit(G14)


def story(optimizer, problem=G14):
    trace = optimizer.fit(problem).result_.trace
    return trace[["n_evaluations", "component", "best", "mean"]].tolist()


SHARED_CHANGES = [
    {"population_size": 8},
    {"crossover": lambda a, b, problem, rng: np.where(rng.random(len(a)) < 0.5, a, b)},
    {"crossover_rate": 0.5},
    {"mutation_rate": 0.05},
    {"hill_climb_steps": 5},
    {"migration_rate": 0},
    {"migration_rate": 0.5},
    {"n_columns": 7},
]


@pytest.mark.parametrize(
    "change",
    [
        *SHARED_CHANGES,
        {"row_growth": "linear"},
        {"temperature_range": (3, 0.5)},
        {"crossover": "two_point"},
        {"migration": "to_mesh"},
    ],
)
@pytest.mark.parametrize(
    ("problem", "budget"), [(G14, 3e7), (FORMULA, 3e6)], ids=["cut", "formula"]
)
def test_each_parameter_changes_the_default_search(change, problem, budget):
    common = {"max_evaluations": budget, "random_state": 0, "device": "cpu", "n_threads": 4}
    changed, plain = HySySOptimizer(**common, **change), HySySOptimizer(**common)
    assert story(changed, problem) != story(plain, problem)


@pytest.mark.parametrize(
    ("baseline", "change"),
    [
        *((MicroGAOptimizer(), change) for change in SHARED_CHANGES[:5]),
        (SNSOptimizer(n_columns=5), {"cell": "anneal"}),
        (SNSOptimizer(n_columns=5), {"n_columns": 7}),
        (SNSOptimizer(n_columns=5), {"row_growth": "linear"}),
        (SNSOptimizer(cell="anneal"), {"temperature_range": (3, 0.5)}),
    ],
)
def test_each_parameter_changes_a_baseline(baseline, change):
    plain = clone(baseline).set_params(max_evaluations=20_000, random_state=0, device="cpu")
    assert story(clone(plain).set_params(**change)) != story(plain)


@pytest.mark.parametrize(
    "change",
    [*SHARED_CHANGES, {"row_growth": "linear"}, {"crossover": "partition"}, {"migration": "both"}],
)
def test_each_parameter_changes_the_papers_search(change):
    common = {"max_evaluations": 20_000, "n_columns": 5, "random_state": 0, "device": "cpu"}
    changed = HySySOptimizer.from_paper(**common | change)
    assert story(changed) != story(HySySOptimizer.from_paper(**common))


def test_temperatures_are_in_the_objectives_units():
    """Inside, a QUBO's costs are twice those of the cut that has the same values."""
    graph = nx.random_regular_graph(5, 300, seed=0)
    cut, qubo = MaxCut(graph), QUBO(nx.laplacian_matrix(graph, range(300)), sense="max")
    optimizer = HySySOptimizer(temperature_range=(1.5, 1), max_evaluations=1e6, random_state=0)
    assert story(optimizer, cut) == story(optimizer, qubo)


@pytest.mark.parametrize(
    ("setting", "change"),
    [
        ({"cell": "flip", "crossover": "two_point"}, {"temperature_range": (2, 1)}),
        ({"migration_rate": 0}, {"migration": "to_mesh"}),
        ({"crossover_rate": 0, "crossover": "two_point"}, {"crossover": lambda a, *_: a}),
        ({"population_size": 2, "crossover": "two_point"}, {"hill_climb_steps": 5}),
    ],
)
def test_a_parameter_that_has_no_effect_says_so(setting, change):
    common = {"max_evaluations": 50_000, "random_state": 0, "device": "cpu", **setting}
    with pytest.warns(UserWarning, match=f"{next(iter(change))} has no effect"):
        changed = story(HySySOptimizer(**common | change))
    assert changed == story(HySySOptimizer(**common))


def test_a_users_crossover_is_checked():
    optimizer = HySySOptimizer.from_paper(crossover=lambda a, b, problem, rng: a + 2)
    with pytest.raises(ValueError, match="what crossover returns must hold only 0 and 1"):
        optimizer.fit(G14)


def test_a_users_crossover_runs_even_where_ours_would_wait():
    calls = []
    optimizer = HySySOptimizer(crossover=lambda a, *_: calls.append(1) or a, random_state=0)
    optimizer.set_params(device="cpu").fit(kinds.dense_glass(100))
    assert calls


def test_a_round_of_the_papers_setting_is_one_step_with_a_users_objective():
    counts = []
    optimizer = HySySOptimizer.from_paper(max_evaluations=20_000, random_state=0, device="cpu")
    optimizer.set_params(callback=lambda result: counts.append(result.n_evaluations))
    optimizer.fit(BinaryProblem(lambda x, data: x.sum(), 16))
    # The mesh has 4 x 16 cells, and the micro-GA makes 14 generations of 103 evaluations.
    assert np.diff(counts).max() <= 64 + 15 * 103


@pytest.mark.parametrize("constraints", [[], [OneHot(range(10))]], ids=["graph", "program"])
def test_a_short_fit_without_limits_needs_no_kernel_of_the_micro_ga(constraints, monkeypatch):
    weights = np.random.default_rng(0).choice([-1, 1], (100, 100))
    problem = MaxCut(np.triu(weights, 1), constraints=constraints)
    monkeypatch.delattr(Population, "climb")
    result = HySySOptimizer(n_threads=2, device="cpu", random_state=0).fit(problem).result_
    assert result.stop_reason == "patience"
