"""Penalty encodings as people write them, built from public files or at random."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from xopen import xopen

from benchmarks.instances import by_dynamic_programming
from hysysopt import QUBO
from hysysopt.datasets import make_tsp_qubo, read


def with_squares(Q: Any, rows: Any, sums: Any, penalty: int) -> QUBO:
    """Return the QUBO of ``x @ Q @ x + penalty * sum((rows @ x - sums)**2)``."""
    rows = sp.csr_array(rows)
    squares = rows.T @ rows - sp.diags_array(2 * sums @ rows, dtype=rows.dtype)
    return QUBO(sp.csr_array(Q) + penalty * squares, offset=int(penalty * (sums @ sums)))


def independent_set(path: Path, *, of_complement: bool = False) -> QUBO:
    """Each node gains 1, and each edge within the set loses 2."""
    edges = edges_of(path, of_complement=of_complement)
    return QUBO(np.eye(len(edges), dtype=int) - 2 * edges, sense="max")


def edges_of(path: Path, *, of_complement: bool = False) -> NDArray[np.bool_]:
    """Return the upper triangle of the adjacency matrix of a graph in DIMACS format."""
    text = text_of(path)
    n = int(re.findall(r"(?m)^p \w+\s+(\d+)", text)[0])
    heads, tails = np.array(re.findall(r"(?m)^e (\d+) (\d+)", text), int).T - 1
    joined = np.zeros((n, n), bool)
    joined[heads, tails] = joined[tails, heads] = True
    return np.triu(joined != of_complement, 1)


def clique(path: Path) -> QUBO:
    return independent_set(path, of_complement=True)


def assignment(path: Path) -> QUBO:
    """The penalty is the most that one facility's flows can cost."""
    qap = read(path)
    return _permutations(qap.flow, qap.distance, qap.flow.sum(axis=1).max() * qap.distance.max())


def tour(path: Path) -> QUBO:
    """The penalty is the longest distance."""
    successors, distances = tour_as_assignment(path)
    return _permutations(successors, distances, distances.max())


def tour_as_assignment(path: Path) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return flows and distances. The file is TSPLIB's, of points or of a lower triangle."""
    head, body = re.split(r"(?:NODE_COORD|EDGE_WEIGHT)_SECTION", text_of(path))
    n = int(re.findall(r"DIMENSION\s*:\s*(\d+)", head)[0])
    numbers, distances = np.array(body.replace("EOF", "").split(), float), np.zeros((n, n), int)
    if "EUC_2D" in head:
        points = numbers.reshape(n, 3)[:, 1:]
        distances[:] = np.linalg.norm(points[:, None] - points, axis=2) + 0.5
    else:
        distances[np.tril_indices(n)] = numbers
        distances += distances.T
    return np.roll(np.eye(n, dtype=int), 1, axis=1), distances


def portfolio(path: Path) -> QUBO:
    """QOBLIB's file lists one triangle of a symmetric matrix, and has the offset in a comment."""
    text = text_of(path)
    n, _, *entries = np.array(re.sub("#.*", "", text).split(), float)
    rows, columns, weights = np.reshape(entries, (-1, 3)).T
    weights = (weights * (2 - (rows == columns))).astype(int)
    Q = sp.coo_array((weights, (rows.astype(int) - 1, columns.astype(int) - 1)), (int(n), int(n)))
    return QUBO(Q, offset=int(float(re.findall(r"ObjectiveOffset\s+(\S+)", text)[0])))


def objective_of(path: Path) -> QUBO:
    """The file is in the OPB format, and has no constraints."""
    return QUBO(terms_of(text_of(path)))


def terms_of(statement: str, n: int | None = None) -> sp.coo_array:
    """Return the matrix of the linear and quadratic terms in a statement of the OPB format."""
    terms = re.findall(r"([-+]\d+) x(\d+)(?: x(\d+))?", statement)
    weights, rows, columns = np.array([(w, i, j or i) for w, i, j in terms], int).T
    n = n or max(rows.max(), columns.max())
    return sp.coo_array((weights, (rows - 1, columns - 1)), (n, n))


def text_of(path: Path) -> str:
    with xopen(path) as file:
        return file.read()


def _permutations(flow: NDArray[Any], distance: NDArray[Any], penalty: int) -> QUBO:
    rows, products = (
        one_hot_both_ways(len(flow)),
        sp.kron(sp.csr_array(flow), sp.csr_array(distance)),
    )
    return with_squares(products, rows, np.ones(len(rows), int), penalty)


def one_hot_both_ways(n: int) -> NDArray[Any]:
    """Return the sums of the rows and of the columns of an n by n table of bits."""
    same, ones = np.eye(n, dtype=int), np.ones((1, n), int)
    return np.vstack([np.kron(same, ones), np.kron(ones, same)])


def random_tour(seed: int, n: int = 14) -> tuple[QUBO, int]:
    """Return a tour QUBO, and its optimum by Held and Karp's dynamic programming."""
    problem = make_tsp_qubo(n, random_state=seed)
    # The distance between two cities is what it costs to visit one right after the other.
    single = np.eye(n * n, dtype=int)
    first, second = single[::n], single[1::n]
    pairs = problem.evaluate((first[:, None] + second).reshape(-1, n * n)).reshape(n, n)
    distances = pairs - problem.evaluate(first)[:, None] - problem.evaluate(second)
    distances += problem.evaluate(0 * single[0])
    shortest = np.full((1 << n, n), 1 << 40)
    shortest[1, 0] = 0
    for visited in range(3, 1 << n, 2):
        last = np.flatnonzero(visited >> np.arange(n) & 1)[1:]
        shortest[visited, last] = (shortest[visited ^ 1 << last] + distances[last]).min(axis=1)
    return problem, int((shortest[-1] + distances[0])[1:].min())


def best_items(seed: int, n: int = 60, count: int = 20) -> tuple[QUBO, int]:
    """Return the choice of the most valuable items under a count penalty, and its optimum."""
    values = np.random.default_rng(seed).integers(1, 1001, n)
    problem = with_squares(np.diag(-values), np.ones((1, n), int), np.array([count]), 2000)
    return problem, -int(np.sort(values)[-count:].sum())


def knapsack(seed: int, n: int = 50) -> tuple[QUBO, int]:
    """Return a knapsack whose slack bits have the values 1, 2, 4 and so on, and its optimum."""
    values, weights = np.random.default_rng(seed).integers(1, 101, (2, n))
    capacity = int(weights.sum()) // 2
    slack = 1 << np.arange(capacity.bit_length())
    Q, row = np.diag(np.append(-values, 0 * slack)), np.append(weights, slack)[None]
    problem = with_squares(Q, row, np.array([capacity]), int(values.max()) + 1)
    return problem, -by_dynamic_programming(values, weights, capacity)


SMALL = {
    "a tour of 14 cities": random_tour,
    "20 of 60 items": best_items,
    "a knapsack of 50": knapsack,
}
# The builder and the best-known value of each public file.
PUBLIC: dict[str, tuple[Callable[[Path], Any], int]] = {
    "maxcut_real/imgseg_138032.mc.gz": (read, 2_338_744_733_670_468),
    "maxcut_real/mannino_k487b.mc.gz": (read, 3_655_475),
    "independent_set/C500-9.gph.gz": (independent_set, 57),
    "clique/brock400_2.clq.gz": (clique, 29),
    "independent_set/brock800-1.gph.gz": (independent_set, 23),
    "independent_set/frb45-21-3.gph.gz": (independent_set, 45),
    "independent_set/frb59-26-2.gph.gz": (independent_set, 59),
    "clique/keller5.clq.gz": (clique, 27),
    "clique/p_hat1500-1.clq.gz": (clique, 12),
    "independent_set/socfb-trinity100.gph.gz": (independent_set, 499),
    "independent_set/sorrell7.gph.gz": (independent_set, 198),
    "portfolio/uqo_a010_t10_orig_b004_l0.001.qs.gz": (portfolio, -8397),
    "portfolio/uqo_a050_t10_orig_b020_l0.001.qs.gz": (portfolio, -206_239),
    "qaplib/nug12.dat": (assignment, 578),
    "qaplib/nug30.dat": (assignment, 6124),
    "qplib_qubo/QPLIB_3693.opb.gz": (objective_of, -1154),
    "qplib_qubo/QPLIB_5721.opb.gz": (objective_of, -8_579_363),
    "qplib_qubo/QPLIB_5755.opb.gz": (objective_of, -24_838_942),
    "tsplib/berlin52.tsp.gz": (tour, 7542),
    "tsplib/gr17.tsp.gz": (tour, 2085),
}
