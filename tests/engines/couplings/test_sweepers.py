"""One suite for the three annealing kernels on both devices."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.stats import binom

from hysysopt import QUBO, Ising, MaxCut
from hysysopt.device.clock import Clock
from hysysopt.device.cpu import CallingThread, Device
from hysysopt.engines.couplings import local_fields, multispin
from hysysopt.engines.couplings.choice import fastest_first, offer_of
from hysysopt.engines.couplings.colouring import colour
from hysysopt.engines.couplings.hubs import has_hubs
from hysysopt.engines.couplings.packed_replicas import PackedReplicas
from hysysopt.engines.schedule import Anneal
from hysysopt.forms.moves import pack, unpack
from tests import kinds, naive

KERNELS = [("multispin", "signs"), ("float_sums", "integers"), ("local_fields", "integers")]


class Replicas:
    """A kernel at one temperature, with random replicas to work on: at most ``n_replicas``."""

    def __init__(self, kernel, graph, temperature, n_replicas, device, by_degree=False):
        columns = np.atleast_1d(temperature).astype(float)
        self.sweeper = sweeper = offer_of(kernel, graph, columns, device, by_degree=by_degree)
        self.n_columns = len(columns)
        if kernel == "local_fields":
            n_replicas = min(n_replicas, sweeper.n_packs * sweeper.width)
        elif device.name != "cpu":
            n_replicas = min(n_replicas, sweeper.width * sweeper.n_packs)
        self.graph, self.n_replicas, self.device = graph, n_replicas, device
        n_packs = -(-n_replicas // sweeper.width)
        self.packs = PackedReplicas(n_packs, graph.n_variables, sweeper.width, device)
        self.packs.randomise(n_replicas, np.uint32(5))

    def sweep(self, n_sweeps, *, warm, key=0, rough=False):
        anneal = Anneal(self.n_replicas, self.n_columns, n_sweeps * warm * self.n_columns)
        segment = anneal.advance(n_sweeps, np.uint32(key))
        state, costs = self.packs.holding(self.n_replicas)
        self.sweeper.start(state, segment, costs, rough=rough)
        self.device.wait()

    def x(self):
        bits = self.packs.read(np.arange(self.n_replicas))
        return unpack(bits, self.graph.n_variables).astype(int)

    def costs(self):
        return self.packs.costs(self.n_replicas)


def with_hubs(n, hub_degrees, weights):
    """A sparse graph with a field, some isolated nodes, and hubs of about these degrees."""
    rng = np.random.default_rng(n)
    heads = np.concatenate(
        [rng.integers(n, size=n), *(np.full(d, k) for k, d in enumerate(hub_degrees))]
    )
    tails = np.concatenate(
        [rng.integers(n, size=n), *(rng.choice(n, d, replace=False) for d in hub_degrees)]
    )
    pattern = sp.triu(sp.coo_array((np.ones(len(heads)), (heads, tails)), (n, n)).tocsr(), 1)
    pattern.data = kinds.WEIGHTS[weights](rng, pattern.nnz)
    return Ising(kinds.WEIGHTS[weights](rng, n) * (rng.random(n) < 0.3), pattern).couplings


def sweep_order(kernel, graph, device):
    nodes = np.arange(graph.n_variables)
    if kernel == "local_fields":
        return nodes if device.name == "cpu" else np.argsort(nodes % 16, kind="stable")
    if kernel == "multispin":
        graph, _ = multispin.in_units(graph)
    if device.name != "cpu":
        return colour(graph).nodes
    return np.argsort(np.diff(graph.indptr)[:-1], kind="stable") if kernel == "multispin" else nodes


def check_cold_sweeps(kernel, graph, device):
    """The second segment starts from other bits than the first left, as after a migration."""
    replicas = Replicas(kernel, graph, 1, 260 if graph.n_variables < 5000 else 40, device)
    order = sweep_order(kernel, graph, device)
    for n_sweeps in 2, 1:
        replicas.packs.write(pack(replicas.x()[::-1] ^ (np.arange(len(order)) % 3 == 0)), 3)
        expected = replicas.x()
        for _ in range(n_sweeps):
            expected = naive.quench(graph, expected, order)
        replicas.sweep(n_sweeps, warm=False)
        np.testing.assert_array_equal(replicas.x(), expected)
        np.testing.assert_array_equal(replicas.costs(), naive.cost(graph, expected))


SHAPES = {
    "one node": (1, []),
    "every degree": (150, range(1, 140, 3)),
    "hubs": (3000, [255, 300, 2040, 2100, 2999]),
    "beyond shared memory": (13_000, [40, 400]),
    "scattered, and beyond 16 bits": (45_000, [40]),
}


@pytest.mark.parametrize(("kernel", "weights"), KERNELS)
@pytest.mark.parametrize("shape", SHAPES)
def test_cold_sweeps_match_a_plain_loop(shape, kernel, weights, opened):
    graph = with_hubs(*SHAPES[shape], weights)
    if kernel == "local_fields" and opened.name != "cpu" and graph.n_variables > 16_384:
        assert offer_of(kernel, graph, np.ones(1), opened) is None
    else:
        check_cold_sweeps(kernel, graph, opened)


@pytest.mark.parametrize(
    ("largest", "dtype"), [(127, np.int8), (32_767, np.int16), (10**6, np.int32)]
)
def test_a_matrix_is_as_narrow_as_its_weights_allow(largest, dtype, opened):
    weights = np.random.default_rng(0).integers(-largest, largest + 1, (530, 530))
    graph = Ising(5 * weights[0], np.triu(weights, 1)).couplings
    in_units = local_fields.rounded(graph, np.array([1.0, 0]), 544, True, CallingThread())
    assert in_units.weights.dtype == dtype
    check_cold_sweeps("local_fields", graph, opened)


def test_rounding_is_refused_where_it_would_hide_the_weak_edges(opened):
    graph = MaxCut({(0, 1): 1e12, (1, 2): 0.3, (2, 3): 0.7}).couplings
    assert offer_of("local_fields", graph, np.array([0.1]), opened) is None


def test_a_matrix_that_does_not_fit_the_memory_is_refused(opened, monkeypatch):
    graph = MaxCut(np.ones((200, 200))).couplings
    assert offer_of("local_fields", graph, np.ones(1), opened)
    monkeypatch.setattr(opened, "_free_memory", lambda: 200 * 200)
    assert offer_of("local_fields", graph, np.ones(1), opened) is None


def test_a_field_beyond_int32_still_holds_its_node(opened):
    check_cold_sweeps(
        "local_fields", Ising([10**13, -(10**13), 1], {(0, 1): 3, (1, 2): 5}).couplings, opened
    )


def test_a_scattered_graph_is_coloured_in_an_order_that_keeps_neighbours_close():
    """A shuffled chain, with a field on every node, and some nodes that have only that."""
    chain = np.random.default_rng(0).permutation(90_000)[:80_000]
    ends = np.sort([chain[1:], chain[:-1]], axis=0)
    graph = Ising(np.ones(90_000), sp.coo_array((ends[0] * 0 + 1, ends), (90_000,) * 2)).couplings
    nodes, _, bounds = colour(graph)
    np.testing.assert_array_equal(np.sort(nodes), np.arange(90_000))
    positions = np.argsort(nodes)[chain]
    assert np.diff(bounds.searchsorted(positions, "right")).all()
    assert np.median(abs(positions[2:] - positions[:-2])) <= 2


def test_each_kernel_is_first_for_some_graph():
    def first(problem):
        graph, device = problem.couplings, Device(1, Clock())
        names = fastest_first(graph, device)
        return next(name for name in names if offer_of(name, graph, np.ones(1), device))

    rng, ring = np.random.default_rng(0), np.arange(80_000)
    assert first(kinds.random_problem("maxcut", "signs", 100, seed=0)) == "multispin"
    assert (
        first(kinds.random_problem("maxcut", "integers", 100, seed=0, density=0.1)) == "float_sums"
    )
    assert first(QUBO(rng.integers(-50, 50, (100, 100)))) == "local_fields"
    for order, kernel in (ring, "multispin"), (rng.permutation(ring), "local_fields"):
        ends = np.sort([order[1:], order[:-1]], axis=0)
        assert first(MaxCut(sp.coo_array((ring[1:] > 0, ends), (80_000, 80_000)))) == kernel


@pytest.mark.parametrize(
    ("kernel", "weights", "temperature"),
    [
        ("multispin", "signs", 4),
        ("float_sums", "reals", 3),
        ("local_fields", "integers", 300),
        ("local_fields", "reals", 3),
    ],
)
def test_warm_sweeps_sample_the_enumerated_boltzmann_distribution(
    kernel, weights, temperature, opened
):
    graph = kinds.random_problem("ising", weights, 6, seed=1, density=0.9).couplings
    replicas, counts = Replicas(kernel, graph, temperature, 2048, opened), np.zeros(64)
    for key in range(40_960 // replicas.n_replicas):
        replicas.sweep(40, warm=True, key=key)
        counts += np.bincount(replicas.x() @ (1 << np.arange(6)[::-1]), minlength=64)
    chances = np.exp(-naive.cost(graph, naive.all_solutions(6)) / temperature)
    chances /= chances.sum()
    # Sampling alone gives about 0.013; a temperature that is 10% off gives over 0.03.
    assert np.abs(counts / counts.sum() - chances).sum() / 2 < 0.022
    np.testing.assert_allclose(replicas.costs(), naive.cost(graph, replicas.x()))


@pytest.mark.parametrize(
    ("field", "n_others"),
    [(field, 2 * field) for field in (2, 4, 5, 16, 17, 64, 65, 300, 2048, 2100)]
    + [(field, 13_000) for field in (4, 16, 64, 300)],
)
def test_every_counter_length_accepts_at_the_metropolis_rate(field, n_others, opened):
    """A field of k units is a node of degree k. Unit fields beside it keep the multispin kernel."""
    graph = Ising([field] * 4 + [1] * n_others, {}).couplings
    penalised_delta = 2 * field
    temperature = penalised_delta / (1.5 if field <= 2048 else 8)
    replicas, flips = Replicas("multispin", graph, temperature, 1024, opened), []
    for key in range(8):
        replicas.packs.write(pack(np.zeros((1, graph.n_variables))), 1024)
        replicas.sweep(1, warm=True, key=key)
        flips.append(replicas.x()[:, :4])
    assert np.mean(flips) == pytest.approx(
        31 / 32 * np.exp(-penalised_delta / temperature), abs=0.012
    )


@pytest.mark.parametrize("kernel", ["multispin", "float_sums", "local_fields"])
def test_a_hub_flips_at_the_temperature_of_its_degree(kernel, opened):
    """Each of 64 hubs has 16 leaves. The median degree is 1, and the root mean square 4."""
    if kernel == "local_fields" and opened.name != "cpu":
        pytest.skip("That kernel is for dense graphs, which have no hubs.")
    edges = {(hub, 64 + 16 * hub + leaf): -1 for hub in range(64) for leaf in range(16)}
    graph, columns = Ising(None, edges).couplings, np.linspace(1.8, 0.1, 32)
    assert has_hubs(graph)
    replicas, flips = Replicas(kernel, graph, columns, 256, opened, by_degree=True), []
    for key in range(8192 // replicas.n_replicas):
        replicas.packs.write(pack(np.zeros((1, graph.n_variables))), replicas.n_replicas)
        replicas.sweep(1, warm=True, key=key)
        flips.append(replicas.x()[:, np.diff(graph.indptr)[:-1] == 16])
    of_leaf, of_hub = 1.8 / 4**0.5 * np.array([1, 16]) ** 0.75
    leaves_go_first, n_flipped = sweep_order(kernel, graph, opened)[0] >= 64, np.arange(17)
    chances = binom.pmf(n_flipped, 16, leaves_go_first * np.exp(-2 / of_leaf))
    expected = chances @ np.exp(np.minimum(4 * n_flipped - 32, 0) / of_hub)
    # The kernels round temperatures. At the same temperature for all, no hub would flip.
    assert np.mean(flips) == pytest.approx(expected, rel=0.3)


@pytest.mark.parametrize(("kernel", "weights"), KERNELS)
def test_replicas_that_start_alike_part_ways(kernel, weights, opened):
    graph = kinds.random_problem("maxcut", weights, 200, seed=0, density=0.05).couplings
    replicas = Replicas(kernel, graph, 2 * abs(graph.weights).max(), 512, opened)
    replicas.packs.write(pack(np.zeros((1, 200))), replicas.n_replicas)
    replicas.sweep(50, warm=True)
    assert len(np.unique(replicas.x(), axis=0)) == replicas.n_replicas > 1


@pytest.mark.parametrize("kernel", ["multispin", "float_sums", "local_fields"])
def test_the_defects_of_a_chain_meet_and_vanish(kernel, opened):
    graph = Ising(None, sp.diags_array(-np.ones(1999, int), offsets=1, dtype=int)).couplings
    replicas = Replicas(kernel, graph, 0.1, 64, opened)
    replicas.sweep(300, warm=True)
    assert np.mean(np.diff(replicas.x()) != 0) < 0.02


@pytest.mark.parametrize(("n", "width"), [(1, 256), (31, 32), (32, 1), (70, 4), (70, 256)])
def test_writing_changes_only_the_first_replicas(n, width, opened):
    packs = PackedReplicas(768 // width, n, width, opened)
    packs.randomise(768, np.uint32(0))
    solutions = np.random.default_rng(n).integers(2, size=(5, n))
    expected = unpack(packs.read(np.arange(768)), n)
    expected[:290] = solutions[np.arange(290) % 32 % 5]
    packs.write(pack(solutions), 290)
    np.testing.assert_array_equal(unpack(packs.read(np.arange(768)), n), expected)


@pytest.mark.parametrize(("n", "width"), [(1, 256), (31, 32), (32, 1), (70, 4), (70, 256)])
@pytest.mark.parametrize("size", [700, 64])
def test_selection_copies_the_best_of_each_group_over_its_worst(n, width, size, opened):
    packs = PackedReplicas(768 // width, n, width, opened)
    packs.randomise(768, np.uint32(0))
    costs = np.random.default_rng(n).integers(50, size=768).astype(float)
    packs._costs = opened.upload(costs.reshape(-1, width))
    expected = unpack(packs.read(np.arange(768)), n)
    for group in np.arange(101), *np.split(np.arange(300, 700), range(size, 400, size)):
        order = group[np.argsort(costs[group], kind="stable")]
        expected[order[::-1][: len(group) // 4]] = expected[order[: len(group) // 4]]
    packs.resample(700, free=range(101, 300), size=size)
    np.testing.assert_array_equal(unpack(packs.read(np.arange(768)), n), expected)


@pytest.mark.parametrize("weights", ["integers", "reals"])
def test_rough_costs_follow_the_exact_ones(weights, opened):
    graph = kinds.random_problem("qubo", weights, 150, seed=0, density=1).couplings
    replicas = Replicas("local_fields", graph, abs(graph.weights).max(), 64, opened)
    replicas.sweep(2, warm=True, rough=True)
    assert np.corrcoef(replicas.costs(), naive.cost(graph, replicas.x()))[0, 1] > 0.9999


def test_no_edge_joins_two_nodes_of_one_colour():
    graph = with_hubs(500, [30, 400], "signs")
    nodes, _, bounds = colour(graph)
    colours = np.full(501, -1)
    colours[nodes] = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    assert sorted(nodes) == list(range(500))
    assert (colours[graph.owners()] != colours[graph.neighbours]).all()
