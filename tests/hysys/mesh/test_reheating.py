"""The pairs of anneals that follow when long anneals of a graph with hubs gain nothing."""

from collections import Counter
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest

from hysysopt import HySySOptimizer, MaxCut
from hysysopt.core.search import UNLIMITED, Remaining
from hysysopt.datasets import load_gset
from hysysopt.engines.couplings.engine import CouplingsEngine
from hysysopt.engines.schedule import Anneal
from hysysopt.engines.temperatures import temperatures_for
from hysysopt.forms.moves import unpack
from hysysopt.hysys.mesh.annealing import AnnealingMesh
from hysysopt.hysys.mesh.reheating import ReheatingPolicy

SETTINGS = HySySOptimizer()._settings()


def policy_of(n_replicas):
    """Its shortest anneal has 4,096 sweeps."""
    work = SimpleNamespace(seconds_per_step=1e-3 / 4000, steps_per_sweep=1, evaluations_per_step=1)
    engine = SimpleNamespace(n_replicas=n_replicas, work=work)
    moves = SimpleNamespace(n_variables=1, load_seconds=0)
    return ReheatingPolicy(engine, moves, SETTINGS, SimpleNamespace(name="cuda:0"))


def anneals(policy, costs, steps_in_time=UNLIMITED):
    made = []
    for cost in costs:
        made.append(policy.next(UNLIMITED, steps_in_time, longest=0))
        policy.record([0, cost])
    return made


def sweeps(anneal):
    return anneal.length + anneal.quench - 2


def test_pairs_follow_two_long_anneals_without_a_gain():
    made = anneals(policy_of(1024), [5] + [7] * 200)
    ordinary = [(k, sweeps(each)) for k, each in enumerate(made) if not each.group_size]
    assert ordinary[:5] == [(0, 4096), (1, 8192), (2, 8192), (51, 16_384), (52, 16_384)]
    pairs = [(sweeps(each), each.group_size, each.is_reheated) for each in made[3:51]]
    assert pairs == [(512, 64, False), (1024, 1024, True)] * 24


def test_each_length_of_pairs_gets_equal_time():
    made = anneals(policy_of(1024), [5, 4, 3] + [7] * 114)
    assert [sweeps(each) for each in made[3:5]] == [32_768] * 2
    firsts = Counter(sweeps(each) for each in made[5:] if not each.is_reheated)
    assert firsts == {512: 32, 1024: 16, 2048: 8}


@pytest.mark.parametrize(
    ("n_replicas", "costs"), [(1023, [5] + [7] * 12), (1024, [9, 9, 8, 8, 7, 7, 6, 6, 5])]
)
def test_few_replicas_or_regular_gains_need_no_pairs(n_replicas, costs):
    assert not any(each.group_size for each in anneals(policy_of(n_replicas), costs))


def test_a_pair_that_would_pass_the_limits_is_dropped_with_its_second_anneal():
    policy = policy_of(1024)
    anneals(policy, [5, 7, 7])
    assert anneals(policy, [7], steps_in_time=400)[0].left <= 400
    assert not anneals(policy, [7])[0].is_reheated


def test_anneals_that_the_limits_cut_short_are_no_reason_for_pairs():
    policy = policy_of(1024)
    anneals(policy, [5])
    assert not any(each.group_size for each in anneals(policy, [7] * 6, steps_in_time=4000))


def test_each_group_finds_a_valley_and_the_reheated_anneal_descends_in_those(opened):
    problem = load_gset("G39")
    graph, n = problem.couplings, problem.n_variables
    columns = temperatures_for(graph, UNLIMITED).spread(32)
    engine = CouplingsEngine(graph, columns, 256, opened, heats_hubs=True)
    pair = Anneal(256, 32, 512, group_size=64), Anneal(256, 32, 1024, group_size=256, start=0.45)
    policy, planned = ReheatingPolicy(engine, problem.moves, SETTINGS, opened), iter(pair)
    policy.next, policy.resampling_seconds = lambda *limits: next(planned), 0
    mesh = AnnealingMesh(engine, policy, n, SETTINGS, opened, np.random.default_rng(0))
    hubs = np.argsort(np.diff(graph.indptr))[-50:]

    def anneal():
        result = None
        while not result:
            mesh.plan(Remaining(UNLIMITED, np.inf))
            mesh.start()
            result = mesh.wait()
        return result.mean_cost, 2.0 * unpack(engine.read(np.arange(256)), n)[:, hubs] - 1

    (first_cost, first), (second_cost, second) = anneal(), anneal()
    # Inverting all spins keeps the cut, so unrelated replicas have a mean overlap near 0.
    overlaps = (first @ first.T).reshape(4, 64, 4, 64).mean(axis=(1, 3)) / len(hubs)
    assert overlaps.diagonal().mean() > 0.3
    assert overlaps.min() < 0.5
    assert (second @ first.T).max(axis=1).min() / len(hubs) > 0.7
    assert second_cost < first_cost


def test_a_fit_with_reheating_keeps_to_its_budget_and_is_repeatable(device, monkeypatch):
    in_pairs, record = [], ReheatingPolicy.record

    def spy(policy, best_rank):
        in_pairs.append(policy._is_in_pair)
        return record(policy, best_rank)

    monkeypatch.setattr(ReheatingPolicy, "record", spy)
    # A GPU has many times the replicas, which must all get to the long anneals.
    budget = 10**10 if device == "cpu" else 3 * 10**11
    problem = MaxCut(nx.barabasi_albert_graph(64, 2, seed=1))
    optimizer = HySySOptimizer(
        max_evaluations=budget, presolve=False, n_threads=4, device=device, random_state=0
    )
    first, second = (optimizer.fit(problem).result_ for _ in range(2))
    assert any(in_pairs)
    assert 0.8 * budget < first.n_evaluations == second.n_evaluations <= budget
    assert first.trace[["best", "mean"]].tolist() == second.trace[["best", "mean"]].tolist()
