"""Set-up time and memory as graphs grow, each in a process of its own."""

import os
from concurrent.futures import ProcessPoolExecutor, wait
from multiprocessing import get_context
from time import perf_counter
from typing import Any

import psutil

from benchmarks.report import duration, megabytes, print_table
from benchmarks.workloads import cubic, sparse_random
from hysysopt import HySySOptimizer, MaxCut

# The nodes and the edges.
SIZES = (10_000, 100_000), (100_000, 1_000_000), (1_000_000, 10_000_000), (1_000_000, 1_500_000)


def main(device: str) -> None:
    """Print the time until a first fit has annealed solutions, and the process's peak memory."""
    header = "nodes", "edges", "`MaxCut(matrix)`", "set-up", "first anneal done", "whole process"
    print_table(header, (_watched(*size, device) for size in SIZES))


def _watched(n_nodes: int, n_edges: int, device: str) -> list[Any]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        process, peak = psutil.Process(pool.submit(os.getpid).result()), 0
        future = pool.submit(_first_fit, n_nodes, n_edges, device)
        while wait([future], timeout=0.002).not_done:
            peak = max(peak, process.memory_info().rss)
        return [f"{n_nodes:,}", f"{n_edges:,}", *map(duration, future.result()), megabytes(peak)]


def _first_fit(n_nodes: int, n_edges: int, device: str) -> list[float]:
    """The fit's own clock leaves out compilation, and loading what was compiled."""
    matrix = cubic(n_nodes) if 2 * n_edges == 3 * n_nodes else sparse_random(n_nodes, n_edges)
    started = perf_counter()
    graph = MaxCut(matrix)
    built = perf_counter() - started
    optimizer = HySySOptimizer(device=device, callback=lambda result: len(result.trace) > 0)
    result = optimizer.fit(graph).result_
    return [built, result.timings["setup"], result.seconds]
