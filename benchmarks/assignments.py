"""QAPLIB, beside scipy's quadratic_assignment restarted for the same time."""

import csv
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from statistics import fmean
from time import perf_counter
from typing import Any

import numpy as np
from joblib import Parallel, cpu_count, delayed
from scipy.optimize import quadratic_assignment

from benchmarks.report import print_table
from hysysopt import NeighborhoodSearch
from hysysopt.datasets import read

N_SEEDS, SECONDS = 10, {"cpu": 5.0, "cuda": 10.0}


def main(data: Path | None, only: tuple[str, ...], device: str) -> None:
    """Print the mean gap to the best known. A run of ours ends early if it meets that."""
    if data is None:
        raise SystemExit("This part needs --data.")
    peer = ("scipy", "its hits") if device == "cpu" else ()
    print_table(("instance", "gap", "worst", "hits", *peer), _rows(data, only, device))


def _rows(data: Path, only: tuple[str, ...], device: str) -> Iterator[list[Any]]:
    with (data / "index.csv").open() as index:
        listed = [row for row in csv.DictReader(index) if row["format"] == "qaplib"]
    for row in listed:
        name, known = Path(row["path"]).stem, int(row["best_known"])
        if only and name not in only:
            continue
        problem, seconds = read(data / row["path"]), SECONDS[device]
        optimizer = NeighborhoodSearch(time_limit=seconds, target=known, device=device)
        fits = [optimizer.set_params(random_state=s).fit(problem).best_ for s in range(N_SEEDS)]
        gaps = [best.value / known - 1 for best in fits]
        cells = [name, f"{fmean(gaps):.3%}", f"{max(gaps):.3%}", gaps.count(0)]
        if device == "cpu":
            gaps = [_scipy(problem, seconds, known, seed) / known - 1 for seed in range(N_SEEDS)]
            cells += [f"{fmean(gaps):.3%}", gaps.count(0)]
        yield cells


def _scipy(problem: Any, seconds: float, known: int, seed: int) -> int:
    """Return the best of a process on every core."""
    streams = np.random.default_rng(seed).spawn(cpu_count())
    return min(Parallel(-1)(delayed(_restarted)(problem, seconds, known, rng) for rng in streams))


def _restarted(problem: Any, seconds: float, known: int, rng: np.random.Generator) -> int:
    """Its default method, from random starts. Its other, 2opt, evaluates each swap in full."""
    best, end = np.inf, perf_counter() + seconds
    for k in count():
        options = {"rng": rng, "P0": "randomized" if k else "barycenter"}
        found = quadratic_assignment(problem.flow, problem.distance, options=options)
        best = min(best, problem.evaluate(found.col_ind))
        if best <= known or perf_counter() > end:
            break
    return best
