"""Problems that differ from Gset in their weights, density, degrees or size."""

from collections.abc import Callable
from functools import partial

import networkx as nx
import numba
import numpy as np
import scipy.sparse as sp

from hysysopt import QUBO, Ising, MaxCut
from hysysopt.problems.quadratic import QuadraticProblem


def lattice(side: int, seed: int = 0) -> Ising:
    """Return a spin glass on a periodic cubic lattice, with Gaussian couplings."""
    sites = np.arange(side**3).reshape(side, side, side)
    ends = np.tile(sites.ravel(), 3), np.ravel([np.roll(sites, 1, axis) for axis in range(3)])
    weights = np.random.default_rng(seed).normal(size=3 * sites.size)
    return Ising(None, sp.coo_array((weights, ends)))


def dense_integers(n: int, seed: int = 0) -> QUBO:
    """Return a QUBO whose symmetric matrix is uniform from -100 to 100."""
    return QUBO(_symmetric(np.random.default_rng(seed).integers(-100, 101, (n, n), np.int8)))


def dense_reals(n: int, seed: int = 0) -> QUBO:
    """Return a QUBO whose symmetric matrix is Gaussian."""
    return QUBO(_symmetric(np.random.default_rng(seed).normal(size=(n, n))))


def palubeckis(n: int, seed: int, density: int = 50) -> QUBO:
    """Return one of G. Palubeckis's QUBOs, by his rule; ``density`` is in percent."""
    upper = _palubeckis_upper(n, seed, density)
    return QUBO(upper + np.triu(upper, 1).T, sense="max")


@numba.njit
def _palubeckis_upper(n: int, state: int, density: int) -> np.ndarray:
    upper = np.zeros((n, n), np.int8)
    for i in range(n):
        for j in range(i, n):
            state = 16807 * state % (2**31 - 1)
            if j > i:
                if 100 * state / 2**31 > density:
                    continue
                state = 16807 * state % (2**31 - 1)
            upper[i, j] = int(201 * state / 2**31) - 100
    return upper


def power_law(n: int, seed: int = 0) -> MaxCut:
    """Return a Barabasi-Albert graph in which each new node brings four edges."""
    return MaxCut(nx.barabasi_albert_graph(n, 4, seed))


def cubic(n: int, seed: int = 0) -> sp.csr_array:
    """Return the edges of a random 3-regular graph: ends are paired until the graph is simple."""
    rng = np.random.default_rng(seed)
    while True:
        heads, tails = np.sort(rng.permutation(3 * n).reshape(2, -1) // 3, axis=0)
        edges = sp.csr_array((np.ones(len(heads), int), (heads, tails)), (n, n))
        if edges.nnz == len(heads) and (heads != tails).all():
            return edges


def sparse_random(n: int, n_edges: int, seed: int = 0) -> sp.csr_array:
    """Return random edges, of which a few are loops or repeats."""
    ends = np.sort(np.random.default_rng(seed).integers(n, size=(2, n_edges), dtype=np.int32), 0)
    return sp.csr_array((np.ones(n_edges, np.int8), ends), (n, n))


def _symmetric(matrix: np.ndarray) -> np.ndarray:
    return np.triu(matrix) + np.triu(matrix, 1).T


WORKLOADS: dict[str, Callable[[], QuadraticProblem]] = {
    "lattice-32": partial(lattice, 32),
    "integers-2500": partial(dense_integers, 2500),
    "integers-7000": partial(dense_integers, 7000),
    "reals-2500": partial(dense_reals, 2500),
    "power-law-100k": partial(power_law, 100_000),
    "cubic-1M": lambda: MaxCut(cubic(1_000_000)),
}
