"""How soon Ctrl-C ends a fit, and whether many fits or a long one leave anything behind."""

import gc
import math
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np
import psutil
from sklearn.base import clone

from benchmarks.report import duration, print_table
from hysysopt import BinaryProblem, HySySOptimizer, NeighborhoodSearch
from hysysopt.datasets import load_gset, make_maxcut, make_maxsat, make_qap, make_qubo
from hysysopt.islands import IslandOptimizer

N_PRESSES, N_FITS, LONG_SECONDS = 10, 2000, 300


def slow_to_evaluate(x: Any, n_steps: int) -> float:
    total = 0.0
    for step in range(n_steps):
        total = math.sqrt(total + x[step % len(x)])
    return total


def interruptions(only: tuple[str, ...], device: str) -> None:
    """Print the time from a SIGINT, at a random moment of a warm fit, to the KeyboardInterrupt."""
    # A shell's background job inherits a SIGINT that is ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    print_table(("fit", "median", "longest"), _interruption_rows(only, device))


def _interruption_rows(only: tuple[str, ...], device: str) -> Iterator[list[Any]]:
    timed, untimed = {"time_limit": 60.0}, {"max_evaluations": 1e15}
    hysys, g81 = HySySOptimizer(**untimed), partial(load_gset, "G81")
    slow = partial(BinaryProblem, slow_to_evaluate, 100, data=200_000)
    cases = {
        "G81": (HySySOptimizer(**timed), g81),
        "G81, the paper's setting": (HySySOptimizer.from_paper(**untimed), g81),
        "dense QUBO of 3,000": (hysys, partial(make_qubo, 3000, density=1)),
        "1,000,000 nodes": (hysys, partial(make_maxcut, 10**6, "regular", degree=3)),
        "MaxSAT of 10,000": (hysys, partial(make_maxsat, 10_000)),
        "compiled objective of 1 ms": (hysys, slow),
        "tabu search, QAP of 1,000": (NeighborhoodSearch(**untimed), partial(make_qap, 1000)),
        "G81, two islands": (IslandOptimizer(n_islands=2, **timed), g81),
    }
    rng = np.random.default_rng(0)
    for name, (optimizer, make) in cases.items():
        if only and name not in only:
            continue
        problem = make()
        optimizer.set_params(device=device)
        clone(optimizer).set_params(time_limit=3.0).fit(problem)
        times = [_time_to_stop(optimizer, problem, rng.uniform(0.5, 4)) for _ in range(N_PRESSES)]
        yield [name, duration(median(times)), duration(max(times))]


def _time_to_stop(optimizer: Any, problem: Any, delay: float) -> float:
    pressed = perf_counter() + delay
    threading.Timer(delay, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    with suppress(KeyboardInterrupt):
        optimizer.fit(problem)
        raise AssertionError("The fit ended before it was interrupted.")
    return perf_counter() - pressed


def leaks(device: str) -> None:
    """Print what the process holds after each quarter of many fits, and of one long fit."""
    header = "after", "host memory", "device memory", "threads", "open files"
    print_table(header, [*_many_fits(device), *_long_fit(device)])


def _many_fits(device: str) -> Iterator[list[Any]]:
    for k in range(N_FITS + 1):
        problem = make_maxcut(200 + k % 50, density=0.05, random_state=k)
        problem = make_maxsat(50 + k % 50, random_state=k) if k % 4 == 3 else problem
        HySySOptimizer(max_evaluations=1e6 if k % 4 < 3 else 5e4, device=device).fit(problem)
        if k == 100 or (k and k % (N_FITS // 4) == 0):
            yield [f"{k:,} fits", *_held(device)]


def _long_fit(device: str) -> list[list[Any]]:
    marks, rows = [LONG_SECONDS * share for share in (0.1, 0.25, 0.5, 0.75, 0.99)], []

    def watch(result: Any) -> None:
        if marks and result.seconds >= marks[0]:
            rows.append([f"{marks.pop(0):.0f} s of G81", *_held(device)])

    with tempfile.TemporaryDirectory() as folder:
        optimizer = HySySOptimizer(time_limit=LONG_SECONDS, device=device, callback=watch)
        optimizer.fit(load_gset("G81"), checkpoint=Path(folder, "run.json"))
    return rows


def _held(device: str) -> list[Any]:
    gc.collect()
    process, on_device = psutil.Process(), ""
    if device != "cpu":
        from numba import cuda

        free, total = cuda.current_context().get_memory_info()
        on_device = f"{(total - free) / 1e6:,.1f} MB"
    memory = f"{process.memory_info().rss / 1e6:,.1f} MB"
    return [memory, on_device, process.num_threads(), process.num_fds()]
