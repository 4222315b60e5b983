"""How long a user waits who sets nothing."""

import os
import subprocess
import sys
from collections.abc import Iterator
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import networkx as nx

from benchmarks.report import duration, print_table
from hysysopt import HySySOptimizer, MaxCut
from hysysopt.datasets import load_gset

_FIRST_FITS = {
    "the karate club": "import networkx; problem = MaxCut(networkx.karate_club_graph())",
    "a QUBO of 100 with two constraints": (
        "import numpy; rng = numpy.random.default_rng(0); Q = rng.integers(-9, 10, (100, 100));"
        "weights = dict(enumerate(rng.integers(1, 20, 100).tolist()));"
        "problem = QUBO(Q, constraints=[Linear(weights, ub=200), OneHot(range(10))])"
    ),
}


def main() -> None:
    """Print the times of fits without a limit, and of the command."""
    print_table(("what", "runs", "median", "longest", "values"), _rows())


def _rows() -> Iterator[list[object]]:
    small = MaxCut(nx.gnp_random_graph(20, 0.5, seed=0))
    for label, graph in ("G1", load_gset("G1")), ("20 nodes", small):
        optimizer = HySySOptimizer(device="cpu", n_threads=2).fit(graph)
        times, values = [], set()
        for seed in range(20):
            started = perf_counter()
            values.add(optimizer.set_params(random_state=seed).fit(graph).best_.value)
            times.append(perf_counter() - started)
        yield _row(f"`fit` on two cores with no limit, {label}", times, *sorted(values))
    for label, statement in _FIRST_FITS.items():
        script = f"from hysysopt import *; {statement}; HySySOptimizer(random_state=0).fit(problem)"
        yield _row(f"a script that fits {label}, first time", _first_times("-c", script))
    yield _row("`hysysopt solve G1`, first time", _first_times("-m", "hysysopt", "solve", "G1"))
    with TemporaryDirectory() as cache:
        _command(cache, "solve", "G1")
        yield _row(
            "`hysysopt solve G1`, cached", [_command(cache, "solve", "G1") for _ in range(5)]
        )
        yield _row("`hysysopt --help`", [_command(cache, "--help") for _ in range(5)])


def _row(label: str, times: list[float], *values: float) -> list[object]:
    return [
        label,
        len(times),
        duration(median(times)),
        duration(max(times)),
        " ".join(map(str, values)),
    ]


def _first_times(*arguments: str) -> list[float]:
    """Return the times of five runs of Python, each with an empty cache of kernels."""
    with TemporaryDirectory() as caches:
        return [_python(f"{caches}/{run}", *arguments) for run in range(5)]


def _command(cache: str, *arguments: str) -> float:
    return _python(cache, "-m", "hysysopt", *arguments)


def _python(cache: str, *arguments: str) -> float:
    started, environment = perf_counter(), os.environ | {"NUMBA_CACHE_DIR": cache}
    subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)
    return perf_counter() - started
