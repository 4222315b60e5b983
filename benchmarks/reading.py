"""Time and memory to read a large graph, each in a fresh process."""

import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter
from typing import Any

import networkx as nx

from benchmarks.report import duration, print_table
from hysysopt import MaxCut
from hysysopt.datasets import make_maxcut, read, write

DEGREE = 20
CASES = [
    (2_000_000, "pm1", ["a.rudy", "a.rudy.gz", "a.col", "a.mtx", "a.json", "a.csv"]),
    (2_000_000, "gaussian", ["a.rudy", "a.csv"]),
    (2_000_000, "pm1", ["a.labelled.csv"]),
    (20_000_000, "pm1", ["a.rudy"]),
]


def main() -> None:
    """Print the time, and the most memory allocated at once, which a second reading measures."""
    with tempfile.TemporaryDirectory() as folder:
        print_table(("reader", "file", "edges", "weights", "time", "memory"), _rows(Path(folder)))


def _rows(folder: Path) -> Iterator[list[Any]]:
    for n_edges, weights, names in CASES:
        graph = make_maxcut(2 * n_edges // DEGREE, degree=DEGREE, weights=weights, random_state=0)
        for name in names:
            write(_labelled(graph) if "labelled" in name else graph, folder / name)
            readers = {"`read`": read}
            if (n_edges, weights, name) == (*CASES[0][:2], "a.rudy"):
                readers["networkx"] = _with_networkx
            for label, reader in readers.items():
                with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                    seconds, peak = fresh.submit(_measure, reader, folder / name).result()
                size = f"{n_edges:,}"
                yield [label, name[1:], size, weights, duration(seconds), f"{peak / 1e6:,.0f} MB"]


def _labelled(graph: MaxCut) -> MaxCut:
    return MaxCut(graph._terms()._replace(labels=tuple(f"node {i}" for i in graph.labels)))


def _measure(reader: Callable[[Path], Any], path: Path) -> tuple[float, int]:
    started = perf_counter()
    reader(path)
    seconds = perf_counter() - started
    tracemalloc.start()
    reader(path)
    return seconds, tracemalloc.get_traced_memory()[1]


def _with_networkx(path: Path) -> nx.Graph:
    with path.open("rb") as file:
        next(file)
        return nx.read_weighted_edgelist(file, nodetype=int)
