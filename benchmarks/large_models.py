"""Set-up time, memory and value on large models, beside a greedy solution."""

import heapq
import os
from concurrent.futures import ProcessPoolExecutor, wait
from multiprocessing import get_context
from typing import Any

import numpy as np
import psutil
import scipy.sparse as sp
from numpy.typing import NDArray

from benchmarks.programs import model, sums_of
from benchmarks.report import duration, megabytes, print_table
from benchmarks.timing import SETUPS
from hysysopt import HySySOptimizer
from hysysopt.datasets import make_knapsack

SIZES = 100_000, 1_000_000
# The time limit of each kind.
KINDS = {"cover": 10.0, "packing": 10.0, "knapsack": 1.0, "correlated knapsack": 1.0}


def main() -> None:
    """Print a row for each kind and size. Each fit has a process of its own."""
    header = "model", "variables", "set-up", "whole process", "greedy", "reached after", "value"
    print_table((*header, "bound"), (_row(kind, n) for kind in KINDS for n in SIZES))


def _row(kind: str, n: int) -> list[str]:
    greedy = _greedy(kind, n)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        process, peak = psutil.Process(pool.submit(os.getpid).result()), 0
        future = pool.submit(_fit, kind, n)
        while wait([future], timeout=0.01).not_done:
            peak = max(peak, process.memory_info().rss)
    setup, history, bound = future.result()
    is_as_good = history["value"] <= greedy if kind == "cover" else history["value"] >= greedy
    reached = history["seconds"][is_as_good & history["feasible"]].min(initial=np.inf)
    cells = f"{greedy:,}", duration(reached), f"{history['value'][-1]:,}", f"{bound:,}"
    return [kind, f"{n:,}", duration(setup), megabytes(peak), *cells]


def _fit(kind: str, n: int) -> tuple[float, NDArray[Any], Any]:
    if "knapsack" in kind:
        problem = _knapsack(kind, n)
    elif kind == "cover":
        problem = model(*_rows_of_three(n), lb=1)
    else:
        problem = model(*_rows_of_three(n), ub=1, sense="max")
    optimizer = HySySOptimizer(time_limit=KINDS[kind], random_state=0, **SETUPS["two cores"])
    result = optimizer.fit(problem).result_
    return result.timings["setup"], result.history, result.bound


def _knapsack(kind: str, n: int) -> Any:
    return make_knapsack(n, correlation="none" if kind == "knapsack" else "strong", random_state=0)


def _rows_of_three(n: int) -> tuple[NDArray[np.int64], sp.csr_array]:
    rng = np.random.default_rng(0)
    members = (rng.integers(n, size=(n, 1)) + rng.integers(1, n // 3, (n, 3)).cumsum(axis=1)) % n
    return rng.integers(1, 101, n), sums_of(members, n)


def _greedy(kind: str, n: int) -> int:
    """Take items by their value per weight or per row. For a cover, follow Chvátal."""
    if "knapsack" in kind:
        bag = _knapsack(kind, n)
        weights, room, total = bag._weights[:, 0], bag._capacities.item(), 0
        for item in np.argsort(-bag._values / weights, kind="stable").tolist():
            if weights[item] <= room:
                room, total = room - weights[item], total + bag._values[item]
        return total
    values, rows = _rows_of_three(n)
    columns, is_met, total = rows.T.tolil().rows, [False] * n, 0
    sign = 1 if kind == "cover" else -1
    queue = sorted((sign * values[j] / max(len(columns[j]), 1e-9), j) for j in range(n))
    while queue:
        key, j = heapq.heappop(queue)
        n_new = sum(not is_met[row] for row in columns[j])
        if kind == "cover" and n_new and values[j] / n_new > key:
            heapq.heappush(queue, (values[j] / n_new, j))
        elif n_new if kind == "cover" else n_new == len(columns[j]):
            total += values[j]
            for row in columns[j]:
                is_met[row] = True
    return total
