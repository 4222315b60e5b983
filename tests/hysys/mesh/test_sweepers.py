"""The four annealing kernels: bit-sliced and with lanes, on each device."""

import numpy as np
import pytest
import scipy.sparse as sp

from hysysopt import Ising
from hysysopt.hysys.mesh import sliced
from hysysopt.hysys.mesh.colouring import colour
from hysysopt.hysys.mesh.kernels import sweeper_for
from hysysopt.hysys.mesh.packs import Packs
from hysysopt.hysys.rows import Row
from hysysopt.problems.moves import pack, unpack
from tests import kinds, naive


class Replicas:
    """A kernel at one temperature, with random replicas to work on."""

    def __init__(self, graph, temperature, n_replicas, device):
        self.graph, self.n_replicas, self.device = graph, n_replicas, device
        self.sweeper = sweeper_for(graph, np.array([float(temperature)]), device)
        words = self.sweeper.words_per_pack
        self.packs = Packs(-(-n_replicas // (32 * words)), graph.n_variables, words, device)
        self.packs.randomise(n_replicas, np.uint32(5))

    def sweep(self, n_sweeps, *, warm, key=0):
        stretch = Row(self.n_replicas, 1, n_sweeps * warm).advance(n_sweeps, np.uint32(key))
        state, costs = self.packs.holding(self.n_replicas)
        self.sweeper.start(state, stretch, costs)
        self.device.wait()

    def x(self):
        bits = self.packs.read(np.arange(self.n_replicas))
        return unpack(bits, self.graph.n_variables).astype(int)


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


def sweep_order(graph, device):
    in_units = sliced.in_units(graph)
    if device != "cpu":
        return colour(in_units[0] if in_units else graph).nodes
    if in_units:
        return np.argsort((np.diff(in_units[0].starts)[:-1] + 3) // 4, kind="stable")
    return range(graph.n_variables)


SHAPES = {
    "one node": (1, []),
    "every degree": (150, range(1, 140, 3)),
    "hubs": (3000, [255, 300, 2040, 2100, 2999]),
    "beyond shared memory": (13_000, [40, 400]),
    "beyond 16 bits": (33_000, [40]),
}


@pytest.mark.parametrize("weights", ["signs", "integers"])
@pytest.mark.parametrize("shape", SHAPES)
def test_cold_sweeps_match_a_plain_loop(shape, weights, device, opened):
    graph = with_hubs(*SHAPES[shape], weights)
    assert shape == "one node" or bool(sliced.in_units(graph)) == (weights == "signs")
    replicas = Replicas(graph, 1, 300, opened)
    expected, order = replicas.x(), sweep_order(graph, device)
    for _ in range(2):
        expected = naive.quench(graph, expected, order)
    replicas.sweep(2, warm=False)
    np.testing.assert_array_equal(replicas.x(), expected)
    np.testing.assert_array_equal(replicas.packs.costs(300), naive.cost(graph, expected))


@pytest.mark.parametrize(
    ("weights", "temperature"), [("signs", 4), ("integers", 300), ("reals", 3)]
)
def test_warm_sweeps_sample_the_enumerated_boltzmann_distribution(weights, temperature, opened):
    graph = kinds.random_problem("ising", weights, 6, seed=1, density=0.9).couplings
    replicas, counts = Replicas(graph, temperature, 2048, opened), np.zeros(64)
    for key in range(20):
        replicas.sweep(40, warm=True, key=key)
        counts += np.bincount(replicas.x() @ (1 << np.arange(6)[::-1]), minlength=64)
    chances = np.exp(-naive.cost(graph, naive.all_solutions(6)) / temperature)
    chances /= chances.sum()
    # Sampling alone gives about 0.013; a temperature that is 10% off gives over 0.03.
    assert np.abs(counts / counts.sum() - chances).sum() / 2 < 0.022
    np.testing.assert_allclose(replicas.packs.costs(2048), naive.cost(graph, replicas.x()))


@pytest.mark.parametrize("field", [2, 4, 5, 16, 17, 64, 65, 300, 2048, 2100])
def test_every_counter_length_accepts_at_the_metropolis_rate(field, opened):
    """A field of k units is a node of degree k. Unit fields beside it keep the kernel sliced."""
    graph = Ising([field] * 4 + [1] * (2 * field), {}).couplings
    assert sliced.in_units(graph)
    rise = 2 * field
    temperature = rise / (1.5 if field <= 2048 else 8)
    replicas, flips = Replicas(graph, temperature, 1024, opened), []
    for key in range(8):
        replicas.packs.write(pack(np.zeros((1, graph.n_variables))), 1024)
        replicas.sweep(1, warm=True, key=key)
        flips.append(replicas.x()[:, :4])
    assert np.mean(flips) == pytest.approx(31 / 32 * np.exp(-rise / temperature), abs=0.012)


@pytest.mark.parametrize("weights", ["signs", "reals"])
def test_replicas_that_start_alike_part_ways(weights, opened):
    graph = kinds.random_problem("maxcut", weights, 200, seed=0, density=0.05).couplings
    replicas = Replicas(graph, 2, 512, opened)
    replicas.packs.write(pack(np.zeros((1, 200))), 512)
    replicas.sweep(50, warm=True)
    assert len(np.unique(replicas.x(), axis=0)) == 512


@pytest.mark.parametrize("sliceable", [True, False])
def test_the_defects_of_a_chain_meet_and_vanish(sliceable, opened):
    links = np.append(np.ones(1999), 1 if sliceable else 1.5)
    graph = Ising(None, sp.diags_array(-links, offsets=1)).couplings
    replicas = Replicas(graph, 0.1, 64, opened)
    replicas.sweep(300, warm=True)
    assert np.mean(np.diff(replicas.x()) != 0) < 0.02


@pytest.mark.parametrize("n", [1, 31, 32, 70])
def test_writing_changes_only_the_first_replicas(n, opened):
    replicas = Replicas(Ising([1] * n, {}).couplings, 1, 600, opened)
    solutions = np.random.default_rng(n).integers(2, size=(5, n))
    expected = replicas.x()
    expected[:290] = solutions[np.arange(290) % 32 % 5]
    replicas.packs.write(pack(solutions), 290)
    np.testing.assert_array_equal(replicas.x(), expected)


def test_no_edge_joins_two_nodes_of_one_colour():
    graph = with_hubs(500, [30, 400], "signs")
    nodes, _, bounds = colour(graph)
    colours = np.full(501, -1)
    colours[nodes] = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    assert sorted(nodes) == list(range(500))
    assert (colours[graph.owners()] != colours[graph.neighbours]).all()
