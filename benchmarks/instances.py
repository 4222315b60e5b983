"""Instances, each in a pair with its optimum, and the exact methods that know them."""

from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hysysopt import BinaryProblem, Knapsack, SubsetSum
from hysysopt.datasets import make_knapsack, read

CORRELATIONS = {
    "none": "uncorrelated",
    "weak": "weakly correlated",
    "strong": "strongly correlated",
}


def invoices(n: int, n_paid: int, seed: int = 0) -> tuple[SubsetSum, float]:
    """Amounts of up to 5,000.00, of which some add up to the payment."""
    cents = np.random.default_rng([n, n_paid, seed]).integers(1, 500_001, size=n)
    payment = cents[np.random.default_rng(seed).choice(n, n_paid, replace=False)].sum() / 100
    return SubsetSum(cents / 100, payment, decimals=2), payment


def knapsack(correlation: str, n: int, fill: float, seed: int = 0) -> tuple[Knapsack, int]:
    """Return a generated knapsack and its optimum."""
    bag = make_knapsack(n, correlation=correlation, fill=fill, random_state=seed)
    return bag, by_dynamic_programming(bag._values, bag._weights[:, 0], bag._capacities.item())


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


_PUBLIC = {
    "khuri/cut20_01": 10.119814,
    "khuri/cut20_09": 56.740066,
    "khuri/cut100": 1077,
    "knapsack/knapPI_1_10000_1000_1": 563_647,
    "satlib/uf250-01.cnf": 0,
    "wcnf/auctions_wt-cat_sched_60_70_0003.txt.wcnf": 61_169,
}


def public(folder: Path | None, *patterns: str) -> list[tuple[Any, float]]:
    """Return the public instances whose paths match, with their published optima."""
    return [
        (read(folder / path), optimum)
        for path, optimum in _PUBLIC.items()
        if folder and any(fnmatch(path, pattern) for pattern in patterns)
    ]
