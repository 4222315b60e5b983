import hashlib
import re
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from scipy.stats import chisquare

from hysysopt import HySySOptimizer, datasets
from hysysopt.datasets import (
    make_khuri_maxcut,
    make_knapsack,
    make_maxcut,
    make_maxsat,
    make_planted_maxcut,
    make_qubo,
    read,
)
from hysysopt.datasets.formats import FORMATS
from hysysopt.datasets.generators import draws
from tests import naive

# What a seed gives must never change. Add lines; change none.
PINNED = [
    ("maxcut", 60, {}, "b29cfc792bf68d8d"),
    ("maxcut", 60, {"density": 0.6, "weights": "pm1"}, "7c35d632f1c12c5c"),
    ("maxcut", 60, {"family": "toroidal", "weights": "gaussian"}, "43ab5aee91e98cee"),
    ("maxcut", 60, {"family": "planar", "weights": "pm1"}, "01b9d8c0333c9007"),
    ("maxcut", 60, {"family": "complete", "weights": "pm1"}, "9451a33f26303df7"),
    ("maxcut", 60, {"family": "regular"}, "ca9081de0b16242b"),
    ("maxcut", 60, {"family": "regular", "degree": 50}, "c2df3e9a72712521"),
    ("planted_maxcut", 60, {}, "40c3097005a7943c"),
    ("khuri_maxcut", 60, {"shuffle": True}, "d9b7c66f9fd7eaf1"),
    ("khuri_maxcut", 20, {"density": 0.9}, "79fe1301ba09e10e"),
    ("qubo", 60, {}, "d457ca5106d90b41"),
    ("tsp_qubo", 6, {}, "8089185a30974de9"),
    ("subset_sum", 60, {}, "659aae57463bd771"),
    ("knapsack", 60, {}, "79c9e6646daed1d4"),
    ("knapsack", 60, {"correlation": "weak"}, "fbdd4656aa714ebb"),
    ("knapsack", 60, {"correlation": "strong", "fill": 0.1}, "c9fd6ba7cbaaf837"),
    ("maxsat", 60, {}, "675f58e7e8d26305"),
    ("maxsat", 60, {"planted": True, "max_weight": 9, "clause_length": 2}, "32ee22619e0ff9d8"),
    ("mmdp", 10, {"shuffle": True}, "f23957144a9e6e40"),
    ("qap", 20, {}, "e1fc5d04cb190133"),
    ("qap", 20, {"family": "grid"}, "a931f56707903ab1"),
]


def make(kind, size, **options):
    return getattr(datasets, f"make_{kind}")(size, **options)


def checksum(problem):
    """Of the instance, whatever version of the format holds it."""
    text = re.sub(r'"version": \d+', '"version": 1', FORMATS["json"].render(problem))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@pytest.mark.parametrize(("kind", "size", "options", "pinned"), PINNED)
def test_a_seed_gives_the_pinned_instance(kind, size, options, pinned):
    first, other = (make(kind, size, **options, random_state=seed) for seed in (1, 2))
    assert checksum(first) == pinned != checksum(other)


@pytest.mark.parametrize("stream", [np.random.default_rng, np.random.RandomState])
def test_a_generator_as_the_seed_moves_on(stream):
    rng = stream(0)
    first, second = make_qubo(20, random_state=rng), make_qubo(20, random_state=rng)
    assert make_qubo(20, random_state=stream(0)) == first != second


@pytest.mark.parametrize(
    ("kind", "size", "options"),
    [
        *(("maxcut", n, {"family": "toroidal"}) for n in (9, 12, 15, 16)),
        ("maxcut", 12, {"family": "toroidal", "n_rows": 4}),
        *(("maxcut", n, {"family": "complete"}) for n in (1, 6, 7)),
        *(("khuri_maxcut", n, {"shuffle": True}) for n in (4, 6, 12)),
        *(
            ("planted_maxcut", 12, {"loop_length": k, "degree": d})
            for k in (3, 4, 12)
            for d in (1, 20)
        ),
        ("subset_sum", 12, {}),
        ("maxsat", 8, {"planted": True, "n_clauses": 200}),
        ("mmdp", 2, {"shuffle": True}),
    ],
)
def test_best_known_is_the_optimum_by_enumeration(kind, size, options):
    for seed in range(3):
        problem = make(kind, size, **options, random_state=seed)
        assert problem.best_known == naive.optimum(problem)


def test_a_planted_cut_is_frustrated_and_found_but_not_passed():
    problem = make_planted_maxcut(300, random_state=0)
    weights = [weight for *_, weight in problem.to_networkx().edges(data="weight")]
    assert problem.best_known < 0.9 * sum(weight for weight in weights if weight > 0)
    assert HySySOptimizer(random_state=0).fit(problem).best_.value == problem.best_known


@pytest.mark.parametrize("seed", range(3))
def test_a_tour_qubo_is_its_length_plus_the_squared_penalties(seed):
    points = np.random.RandomState(np.random.MT19937(seed)).randint(0, 1001, (4, 2), np.int64)
    distances = np.linalg.norm(points[:, None] - points, axis=2).round()
    problem, every = make("tsp_qubo", 4, random_state=seed), naive.all_solutions(16)
    visits = every.reshape(-1, 4, 4)
    lengths = np.einsum("kat,ab,kbt->k", visits, distances, np.roll(visits, -1, axis=2))
    misses = sum(((visits.sum(axis=axis) - 1) ** 2).sum(axis=1) for axis in (1, 2))
    values = problem.evaluate(every)
    assert (values == lengths + (distances.max() + 1) * misses).all()
    assert not misses[values == values.min()].any()
    assert problem.labels[:2] == ((0, 0), (0, 1))
    weak = make("tsp_qubo", 4, penalty=2.5, random_state=seed)
    assert (weak.evaluate(every) == lengths + 2.5 * misses).all()


def test_each_family_has_its_shape():
    def graph(family, **options):
        return make_maxcut(30, family, **options, random_state=0).to_networkx()

    assert graph("random", density=0.2).size() == 87
    assert graph("random", degree=3).size() == 45
    assert graph("random", density=1).size() == graph("complete").size() == 435
    assert nx.is_isomorphic(graph("toroidal"), nx.grid_2d_graph(5, 6, periodic=True))
    assert 3 * 28 < graph("planar").size() <= 2 * 3 * 28
    for degree in 0, 3, 28:
        assert {d for _, d in graph("regular", degree=degree).degree} == {degree}


def test_weights_follow_their_distributions():
    def weights(name):
        return make_maxcut(200, "complete", weights=name, random_state=0)._terms().weights

    assert ({*weights("one")}, {*weights("pm1")}) == ({1}, {-1, 1})
    for each in weights("pm1"), weights("gaussian"):
        assert (each.mean(), each.std()) == pytest.approx((0, 1), abs=0.03)


@pytest.mark.parametrize("count", [2, 9])
def test_every_pair_is_equally_likely(count):
    stream = draws.stream_for(0)
    seen = Counter(tuple(pair) for _ in range(2000) for pair in draws.pairs(stream, 6, count))
    assert sorted(seen) == [(u, v) for u in range(6) for v in range(u + 1, 6)]
    assert chisquare([*seen.values()]).pvalue > 0.01


def test_every_clause_is_equally_likely():
    clauses, _ = make_maxsat(5, 8000, random_state=0)._soft_and_hard()
    seen = Counter(map(tuple, clauses))
    assert len(seen) == 10 * 2**3
    assert chisquare([*seen.values()]).pvalue > 0.01


def test_knapsacks_are_of_pisingers_classes():
    for correlation, gaps in ("weak", range(-100, 101)), ("strong", [100]):
        bag = make_knapsack(3000, correlation=correlation, fill=0.25, random_state=0)
        assert {*(bag._values - bag._weights[:, 0])} == {*gaps}
        assert bag._capacities == [bag._weights.sum() // 4]


def test_the_scalable_graph_is_the_published_cut100(public_data):
    ours, theirs = make_khuri_maxcut(100), read(public_data / "khuri" / "cut100")
    assert nx.is_isomorphic(ours.to_networkx(), theirs.to_networkx(), edge_match=dict.__eq__)


@pytest.mark.parametrize(
    ("kind", "size", "options", "message"),
    [
        ("maxcut", 10**12, {}, "n_nodes must be a whole number from 1 to 100,000,000"),
        ("maxcut", 10**6, {"family": "complete"}, "at most 1,000,000,000"),
        ("maxcut", 10**6, {"density": 0.5}, "at most 1,000,000,000"),
        ("maxcut", 9, {"density": 0.5, "degree": 2}, "not both"),
        ("maxcut", 9, {"degree": 9}, "from 0 to 8"),
        ("maxcut", 9, {"family": "planar", "density": 0.5}, "does not apply"),
        ("maxcut", 9, {"family": "regular"}, "even degree"),
        ("maxcut", 14, {"family": "toroidal"}, "3 or more of each"),
        ("maxcut", 9, {"random_state": -1}, "random_state must be"),
        ("khuri_maxcut", 9, {}, "even and at least 4"),
        ("planted_maxcut", 4, {}, "n_nodes must be a whole number from 5"),
        ("maxsat", 2, {}, "n_variables must be a whole number from 3"),
        ("qubo", 9, {"density": 2}, "density must be"),
    ],
)
def test_impossible_instances_are_refused(kind, size, options, message):
    with pytest.raises(ValueError, match=message):
        make(kind, size, **options)
