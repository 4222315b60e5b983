"""Models with constraints as people write them, built from public files or by published recipes."""

import re
from collections.abc import Callable
from functools import partial
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.optimize import LinearConstraint

from benchmarks.encodings import edges_of, one_hot_both_ways, terms_of, text_of, tour_as_assignment
from hysysopt import QUBO
from hysysopt.datasets import read


def model(Q: Any, rows: Any, lb: Any = -np.inf, ub: Any = np.inf, **options: Any) -> QUBO:
    """Return the problem of a matrix, or a vector of linear terms, under ``lb <= rows <= ub``."""
    Q = sp.csr_array(sp.diags_array(Q, dtype=Q.dtype) if Q.ndim == 1 else Q)
    if (Q.data % 1 == 0).all():
        Q = Q.astype(np.int64)
    return QUBO(Q, constraints=[LinearConstraint(sp.csr_array(rows), lb, ub)], **options)


def sums_of(members: NDArray[np.integer], n: int) -> sp.csr_array:
    """Return a row for each line of ``members``, which adds up those of n variables."""
    starts = np.arange(len(members) + 1) * members.shape[1]
    return sp.csr_array((np.ones(members.size, int), members.ravel(), starts), (len(members), n))


def _integers(path: Path) -> NDArray[np.int64]:
    return np.array(re.sub("#.*", "", text_of(path)).split(), np.int64)


def colouring(path: Path, k: int) -> QUBO:
    """The fewest edges within one of k colours."""
    edges = edges_of(path)
    bits = np.arange(len(edges) * k).reshape(-1, k)
    clashes = sp.kron(sp.csr_array(edges, dtype=int), sp.eye_array(k, dtype=int))
    return model(clashes, sums_of(bits, bits.size), 1, 1)


def independent_set(path: Path, *, of_complement: bool = False) -> QUBO:
    edges = edges_of(path, of_complement=of_complement)
    return model(
        np.ones(len(edges), int), sums_of(np.argwhere(edges), len(edges)), ub=1, sense="max"
    )


def generalised_assignment(path: Path) -> QUBO:
    n_agents, n_jobs, *numbers = _integers(path)
    bits = np.arange(n_agents * n_jobs).reshape(n_agents, n_jobs)
    costs, needs, capacities = np.split(np.array(numbers), [bits.size, 2 * bits.size])
    rows = sp.vstack([sums_of(bits.T, bits.size), sums_of(bits, bits.size).multiply(needs)])
    ones = np.ones(n_jobs)
    return model(costs, rows, np.append(ones, np.zeros(n_agents)), np.append(ones, capacities))


def knapsacks(path: Path) -> QUBO:
    """The first instance of one of the OR-Library's files."""
    _, n, n_rows, _, *numbers = _integers(path)
    values, weights, capacities, _ = np.split(numbers, np.cumsum([n, n * n_rows, n_rows]))
    return model(values, weights.reshape(n_rows, n), ub=capacities, sense="max")


def quadratic_knapsack(path: Path) -> QUBO:
    """The file is one of Billionnet and Soutif's."""
    n, *numbers = map(int, text_of(path).partition("Comments")[0].split()[1:])
    Q = np.diag(numbers[:n])
    Q[np.triu_indices(n, 1)] = numbers[n : -n - 2]
    return model(Q, [numbers[-n:]], ub=numbers[-n - 1], sense="max")


def market_split(path: Path) -> QUBO:
    n_rows, n, *numbers = _integers(path)
    table = np.reshape(numbers, (n_rows, n + 1))
    return model(np.zeros(n, int), table[:, :n], table[:, n], table[:, n])


def _permutations(flow: NDArray[Any], distance: NDArray[Any]) -> QUBO:
    products = sp.kron(sp.csr_array(flow), sp.csr_array(distance))
    return model(products, one_hot_both_ways(len(flow)), 1, 1)


def assignment(path: Path) -> QUBO:
    qap = read(path)
    return _permutations(qap.flow, qap.distance)


def tour(path: Path) -> QUBO:
    return _permutations(*tour_as_assignment(path))


def from_opb(path: Path) -> QUBO:
    """The constraints must be linear."""
    text = text_of(path)
    n = int(re.findall(r"#variable= (\d+)", text)[0])
    objective, *constraints, _ = re.sub(r"(?m)^\*.*", "", text).split(";")
    rows = np.array([terms_of(each, n).diagonal() for each in constraints])
    lb = np.array([each.rpartition("=")[2] for each in constraints], int)
    ub = np.where([">=" in each for each in constraints], np.inf, lb)
    return model(terms_of(objective, n), rows, lb, ub)


def from_mps_or_lp(path: Path) -> QUBO:
    """All variables must be bits. Those that are fixed get a row that says so."""
    import highspy

    highs = highspy.Highs()
    highs.silent()
    with TemporaryDirectory() as folder:
        plain = Path(folder, "model.lp" if ".lp" in path.suffixes else "model.mps")
        plain.write_text(text_of(path))
        highs.readModel(str(plain))
    both = highs.getModel()
    lp, hessian, n = both.lp_, both.hessian_, both.lp_.num_col_

    def by_columns(matrix: Any, n_rows: int) -> sp.csc_array:
        return sp.csc_array((matrix.value_, matrix.index_, matrix.start_), (n_rows, n))

    Q = sp.diags_array(np.array(lp.col_cost_))
    if hessian.dim_:
        # HiGHS minimises half of x @ H @ x, and stores one triangle of H.
        triangle = by_columns(hessian, n)
        Q = Q + triangle - sp.diags_array(triangle.diagonal() / 2)
    fixed = np.flatnonzero(np.equal(lp.col_lower_, lp.col_upper_))
    rows = sp.vstack([by_columns(lp.a_matrix_, lp.num_row_), sums_of(fixed[:, None], n)])
    lb, ub = (
        np.append(ends, np.take(lp.col_lower_, fixed)) for ends in (lp.row_lower_, lp.row_upper_)
    )
    sense = "min" if lp.sense_ == highspy.ObjSense.kMinimize else "max"
    return model(Q, rows, lb, ub, sense=sense, offset=int(lp.offset_))


def random_cover(_: Path, n_rows: int = 1000, n: int = 10_000) -> QUBO:
    """Beasley's recipe, with a density of 2% and costs from 1 to 100."""
    rng = np.random.default_rng(2)
    costs = rng.integers(1, 101, n)
    return model(costs, (rng.random((n_rows, n)) < 0.02).astype(int), lb=1)


def cycle_cover(_: Path, dimension: int = 8) -> QUBO:
    """Grossman and Wool's problem: the fewest edges of a hypercube that meet all its squares."""
    corners, axes = np.nonzero(np.arange(1 << dimension)[:, None] >> np.arange(dimension) & 1 == 0)
    edges = np.zeros((1 << dimension, dimension), int)
    edges[corners, axes] = np.arange(len(axes))
    squares = [
        edges[[corner, corner, corner | 1 << i, corner | 1 << j], [i, j, j, i]]
        for corner in range(1 << dimension)
        for i, j in combinations(range(dimension), 2)
        if not corner & (1 << i | 1 << j)
    ]
    return model(np.ones(len(axes), int), sums_of(np.array(squares), len(axes)), lb=1)


def rota(_: Path, n_staff: int = 20, needs: tuple[int, ...] = (5, 5, 3)) -> QUBO:
    """Four weeks of early, late and night shifts, with rules on rest and no lone day on or off."""
    bits = np.arange(n_staff * 28 * 3).reshape(n_staff, 28, 3)
    early, late, night = bits.transpose(2, 0, 1)
    n_days, n_nights = 28 * sum(needs) // n_staff, 28 * needs[2] // n_staff

    def added(*parts: NDArray[np.integer]) -> sp.csr_array:
        return sum(sums_of(part.reshape(-1, 1), bits.size) for part in parts)

    def worked(days: slice) -> sp.csr_array:
        return added(early[:, days], late[:, days], night[:, days])

    neighbours = worked(slice(0, 26)) + worked(slice(2, 28)) - worked(slice(1, 27))
    wanted = np.tile(needs, 28)
    rules = [
        (sums_of(bits.reshape(n_staff, -1).T, bits.size), wanted, wanted),
        (sums_of(bits.reshape(n_staff, -1), bits.size), n_days, n_days + 1),
        (sums_of(night, bits.size), n_nights, n_nights + 1),
        (sums_of(bits[:, np.arange(28) % 7 > 4].reshape(n_staff, -1), bits.size), 0, 6),
        (worked(slice(28)), 0, 1),
        (added(night[:, :-1], early[:, 1:], late[:, 1:]), 0, 1),
        (added(late[:, :-1], early[:, 1:]), 0, 1),
        (sum(worked(slice(k, k + 23)) for k in range(6)), 0, 5),
        (neighbours, 0, 1),
    ]
    lb, ub = (
        np.concatenate([np.broadcast_to(rule[k], rule[0].shape[0]) for rule in rules])
        for k in (1, 2)
    )
    costs = np.random.default_rng(0).integers(0, 10, bits.size)
    return model(costs, sp.vstack([rule[0] for rule in rules]), lb, ub)


_clique = partial(independent_set, of_complement=True)
# The builder and the best-known value of each instance. Those without a folder have no file.
PUBLIC: dict[str, tuple[Callable[[Path], QUBO], int | None]] = {
    "gap/c20400.txt.gz": (generalised_assignment, 4782),
    "gap/d10200.txt.gz": (generalised_assignment, 12_430),
    "gap/e20200.txt.gz": (generalised_assignment, 22_379),
    "gap/e40400.txt.gz": (generalised_assignment, 44_561),
    "market_split/ms_04_100_003.dat.gz": (market_split, 0),
    "miplib/air05.mps.gz": (from_mps_or_lp, 26_374),
    "miplib/fast0507.mps.gz": (from_mps_or_lp, 174),
    "miplib/harp2.mps.gz": (from_mps_or_lp, -73_899_798),
    "miplib/l152lav.mps.gz": (from_mps_or_lp, 4722),
    "miplib/mitre.mps.gz": (from_mps_or_lp, 115_155),
    "miplib/p0548.mps.gz": (from_mps_or_lp, 8691),
    "miplib/seymour.mps.gz": (from_mps_or_lp, 423),
    "mkp/cb30.500-00.txt.gz": (knapsacks, 115_868),
    "mkp/cb5.250-00.txt.gz": (knapsacks, 59_312),
    "rota": (rota, None),
    "cyc08": (cycle_cover, 342),
    "r1000x10000": (random_cover, None),
    "steiner_packing/stp_s020_l2_t4_h3_rs37235.lp.gz": (from_mps_or_lp, 189),
    "colouring/DSJC125.5.col.gz": (partial(colouring, k=17), 0),
    "colouring/DSJC250.5.col.gz": (partial(colouring, k=28), 0),
    "colouring/le450_15c.col.gz": (partial(colouring, k=15), 0),
    "colouring/r250.5.col.gz": (partial(colouring, k=65), 0),
    "independent_set/C500-9.gph.gz": (independent_set, 57),
    "clique/brock400_2.clq.gz": (_clique, 29),
    "independent_set/brock800-1.gph.gz": (independent_set, 23),
    "independent_set/frb45-21-3.gph.gz": (independent_set, 45),
    "independent_set/frb59-26-2.gph.gz": (independent_set, 59),
    "clique/keller5.clq.gz": (_clique, 27),
    "clique/p_hat1500-1.clq.gz": (_clique, 12),
    "independent_set/socfb-trinity100.gph.gz": (independent_set, 499),
    "independent_set/sorrell7.gph.gz": (independent_set, 198),
    "portfolio/bqp_a010_t10_orig_b004_l0.001.lp.gz": (from_mps_or_lp, -8397),
    "portfolio/bqp_a050_t10_orig_b020_l0.001.lp.gz": (from_mps_or_lp, -206_239),
    "qaplib/nug12.dat": (assignment, 578),
    "qaplib/nug30.dat": (assignment, 6124),
    "qkp/jeu_200_100_1.txt.gz": (quadratic_knapsack, 937_149),
    "qplib_assignment/QPLIB_2957.opb.gz": (from_opb, 3596),
    "qplib_assignment/QPLIB_3413.opb.gz": (from_opb, 2192),
    "qplib_assignment/QPLIB_3587.opb.gz": (from_opb, 15_595),
    "qplib_assignment/QPLIB_3709.opb.gz": (from_opb, 5_710_645),
    "qplib_assignment/QPLIB_6941.opb.gz": (from_opb, 9),
    "qplib_constrained/QPLIB_0067.opb.gz": (from_opb, -110_942),
    "qplib_constrained/QPLIB_2315.opb.gz": (from_opb, -29_432),
    "qplib_constrained/QPLIB_5962.opb.gz": (from_opb, -6962),
    "qplib_constrained/QPLIB_5980.opb.gz": (from_opb, -895),
    "qplib_constrained/QPLIB_7164.opb.gz": (from_opb, 1551),
    "tsplib/berlin52.tsp.gz": (tour, 7542),
    "tsplib/gr17.tsp.gz": (tour, 2085),
}
