"""Instances with known optima, and the exact methods that know them."""

from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hysysopt import MMDP, BinaryProblem, Knapsack, MaxCut, MaxSAT, SubsetSum

CORRELATIONS = "uncorrelated", "weakly correlated", "strongly correlated"


def mmdp(k: int, shuffled: bool = False) -> MMDP:
    order = np.random.default_rng(k).permutation(6 * k) if shuffled else None
    return MMDP(k, permutation=order, name=f"MMDP k={k}" + ", shuffled" * shuffled, best_known=k)


def subset_sum(n: int, seed: int = 0) -> SubsetSum:
    """Khuri's recipe, as in the HySyS paper: a random half of the weights is the capacity."""
    rng = np.random.default_rng([n, seed])
    weights = rng.integers(10_001, size=n)
    capacity = weights[rng.random(n) < 0.5].sum()
    return SubsetSum(weights, capacity, name=f"subset sum n={n}", best_known=capacity)


def invoices(n: int, n_paid: int, seed: int = 0) -> SubsetSum:
    """Amounts of up to 5,000.00, of which some add up to the payment."""
    cents = np.random.default_rng([n, n_paid, seed]).integers(1, 500_001, size=n)
    payment = cents[np.random.default_rng(seed).choice(n, n_paid, replace=False)].sum() / 100
    name = f"{n_paid} of {n} invoices"
    return SubsetSum(cents / 100, payment, decimals=2, name=name, best_known=payment)


def knapsack(correlation: str, n: int, fill: float, seed: int = 0) -> Knapsack:
    """Pisinger's classes, with weights up to 1,000 and room for a share of their total."""
    rng = np.random.default_rng([n, seed])
    weights = rng.integers(1, 1001, size=n)
    values = {
        "uncorrelated": rng.integers(1, 1001, size=n),
        "weakly correlated": np.maximum(weights + rng.integers(-100, 101, size=n), 1),
        "strongly correlated": weights + 100,
    }[correlation]
    capacity = int(fill * weights.sum())
    optimum = by_dynamic_programming(values, weights, capacity)
    name = f"{correlation} knapsack n={n}, {fill:.0%} full"
    return Knapsack(values, weights, capacity, name=name, best_known=optimum)


def by_dynamic_programming(values: NDArray[Any], weights: NDArray[Any], capacity: int) -> Any:
    """Return a knapsack's optimum."""
    best = np.zeros(capacity + 1, values.dtype)
    for value, weight in zip(values, weights, strict=True):
        if weight <= capacity:
            best[weight:] = np.maximum(best[weight:], best[: capacity + 1 - weight] + value)
    return best[-1].item()


def nk_value(x, data):
    """Kauffman's NK landscape: term j looks its variables' bits up in a table of its own."""
    variables, tables, _, _ = data
    total = 0.0
    for j in range(variables.shape[0]):
        row = 0
        for k in range(variables.shape[1]):
            row |= x[variables[j, k]] << k
        total += tables[j, row]
    return total


def nk_delta(x, i, data):
    variables, tables, starts, uses = data
    change = 0.0
    for use in range(starts[i], starts[i + 1]):
        j, row = uses[use, 0], 0
        for k in range(variables.shape[1]):
            row |= x[variables[j, k]] << k
        change += tables[j, row ^ uses[use, 1]] - tables[j, row]
    return change


def nk_data(n: int, k: int, seed: int = 0) -> tuple[NDArray[Any], ...]:
    """Each term reads its own variable and ``k`` others at random."""
    rng = np.random.default_rng(seed)
    others = np.array([rng.choice(n - 1, k, replace=False) + 1 for _ in range(n)])
    variables = (np.arange(n)[:, None] + np.pad(others, ((0, 0), (1, 0)))) % n
    terms, places = np.divmod(np.argsort(variables, axis=None, kind="stable"), k + 1)
    starts = np.append(0, np.bincount(variables.ravel()).cumsum())
    uses = np.column_stack([terms, 1 << places])
    return variables, rng.random((n, 2 ** (k + 1))), starts, uses


def nk(data: tuple[NDArray[Any], ...]) -> BinaryProblem:
    groups = data[0]
    return BinaryProblem(
        nk_value, len(groups), data=data, delta=nk_delta, interactions=groups, sense="max"
    )


def _read_cut(path: Path, optimum: float) -> MaxCut:
    edges = np.loadtxt(path, skiprows=1)
    return MaxCut.from_edges(edges, name=path.name, best_known=optimum)


def _read_knapsack(path: Path, optimum: int) -> Knapsack:
    n, capacity = np.loadtxt(path, int, max_rows=1)
    values, weights = np.loadtxt(path, int, skiprows=1, max_rows=n).T
    return Knapsack(values, weights, capacity, name=path.name, best_known=optimum)


def _read_formula(path: Path, optimum: int) -> MaxSAT:
    """Read SATLIB's CNF, or the WCNF of 2022, from a file known to be sound."""
    lines = [line.split() for line in path.read_text().partition("\n%")[0].splitlines()]
    rows = [line[:-1] for line in lines if line and line[0][0] not in "cp"]
    if path.suffix == ".cnf":
        rows = [["1", *row] for row in rows]
    soft = [[*map(int, row)] for row in rows if row[0] != "h"]
    hard = [[*map(int, row[1:])] for row in rows if row[0] == "h"]
    clauses, weights = [row[1:] for row in soft], [row[0] for row in soft]
    return MaxSAT(clauses, weights, hard=hard, name=path.name, best_known=optimum)


_PUBLIC = {
    "khuri/cut20_01": (_read_cut, 10.119814),
    "khuri/cut20_09": (_read_cut, 56.740066),
    "khuri/cut100": (_read_cut, 1077),
    "knapsack/knapPI_3_100_1000_1": (_read_knapsack, 2397),
    "knapsack/knapPI_1_10000_1000_1": (_read_knapsack, 563_647),
    "satlib/uf250-01.cnf": (_read_formula, 0),
    "wcnf/auctions_wt-cat_sched_60_70_0003.txt.wcnf": (_read_formula, 61_169),
}


def public(folder: Path | None, *patterns: str) -> list[Any]:
    """Return the public instances whose paths match, with their published optima."""
    return [
        read(folder / path, optimum)
        for path, (read, optimum) in _PUBLIC.items()
        if folder and any(fnmatch(path, pattern) for pattern in patterns)
    ]
