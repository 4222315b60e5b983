"""Time to the best-known Gset cuts."""

import math
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import numpy as np

from benchmarks import peers
from benchmarks.report import duration, print_table, times_as
from benchmarks.timing import SETUPS, fit_times, tts_of_fits, tts_of_runs
from hysysopt import HySySOptimizer, MaxCut
from hysysopt.datasets import load_gset
from hysysopt.datasets.gset import recipes

TIME_LIMIT, PASS_SECONDS = 30.0, 20.0

# The TTS in seconds of the discrete simulated bifurcation machine (Goto and others, 2021).
DSBM = {
    "G1": 0.0333,
    "G2": 0.239,
    "G14": 71.633,
    "G22": 0.429,
    "G32": 3.622,
    "G39": 56.013,
    "G51": 12.209,
    "K2000": 1.3,
}
DSBM_EASY = {"G11": 0.00349, "G43": 0.00586}
ON_ONE_CORE = {"G1": 100, "G11": 100, "G22": 40, "G43": 100}
LARGE = "G55", "G67", "G70", "G72", "G77", "G81"


def tts(names: tuple[str, ...], device: str, peer_seconds: float, n_jobs: int) -> None:
    """Print our TTS beside the peers', and on a GPU beside dSBM's."""
    on_gpu, published = device != "cpu", DSBM | DSBM_EASY
    seeds = dict.fromkeys(published, 100) if on_gpu else ON_ONE_CORE
    graphs = {name: load_gset(name) for name in names or seeds}
    rivals = peers.run_all(_peer_tts, graphs, peer_seconds, on_gpu, n_jobs)
    ours = {}

    def row(name: str) -> list[Any]:
        graph, theirs = graphs[name], rivals[name].values()
        setup, n_seeds = "GPU" if on_gpu else "one core", seeds.get(name, 20)
        times = fit_times(graph, graph.best_known, n_seeds, setup, TIME_LIMIT)
        ours[name] = tts_of_fits(times)
        rival = published.get(name, math.inf) if on_gpu else min(each[0] for each in theirs)
        cells = duration(median(times)), duration(ours[name]), times_as(rival / ours[name])
        return [name, _hits(times), *cells, *[duration(rival)] * on_gpu, *(t[1] for t in theirs)]

    header = "graph", "hits", "median", "TTS", "gain", *["dSBM"] * on_gpu
    print_table((*header, *next(iter(rivals.values()))), map(row, graphs))
    if on_gpu and DSBM.keys() <= ours.keys():
        gain = geometric_mean(seconds / ours[name] for name, seconds in DSBM.items())
        print(f"\nGeometric mean of the first {len(DSBM)} gains: {times_as(gain)}.")


def large(names: tuple[str, ...], device: str) -> None:
    """Print the median times on the largest graphs."""

    def row(name: str, target: Any, setup: str) -> list[Any]:
        graph = load_gset(name)
        target = target or graph.best_known
        times = fit_times(graph, target, 5, setup, TIME_LIMIT)
        return [name, target, setup, _hits(times), duration(median(times)), duration(max(times))]

    cases = [("G81", 14054, "two cores")] if device == "cpu" else [(n, 0, "GPU") for n in LARGE]
    rows = (row(*case) for case in cases if not names or case[0] in names)
    print_table(("graph", "target", "on", "hits", "median", "longest"), rows)


def one_pass(device: str) -> None:
    """Print the cut of each of the 71 graphs. One that beats the best known is saved."""
    setup, gaps = "two cores" if device == "cpu" else "GPU", []

    def rows() -> Iterator[list[Any]]:
        for name in filter(lambda name: name != "K2000", recipes()):
            graph = load_gset(name)
            limits = {"time_limit": PASS_SECONDS, "target": graph.best_known}
            result = HySySOptimizer(**limits, random_state=0, **SETUPS[setup]).fit(graph).result_
            gaps.append(graph.best_known - result.best.value)
            if gaps[-1] < 0:
                np.savetxt(Path(f"{name}-{result.best.value}.txt"), result.best.x, "%d")
            found = duration(result.history["seconds"][-1])
            yield [name, graph.n_variables, graph.best_known, gaps[-1] or "", found]

    print_table(("graph", "nodes", "best known", "short by", "found after"), rows())
    print(f"\nBest-known cuts: {sum(gap <= 0 for gap in gaps)} of {len(gaps)}.")


def _hits(times: list[float]) -> str:
    return f"{np.isfinite(times).sum()} of {len(times)}"


def _peer_tts(graph: MaxCut, sample: peers.Sampler, seconds: float) -> tuple[float, str]:
    """Return a peer's TTS at the best of its sweep counts, and that in words."""
    outcomes, per_sweep = [], peers.seconds_per_sweep(sample)
    for n_sweeps in 300, 1000, 3000, 10_000, 30_000, 100_000:
        if n_reads := int(seconds / (n_sweeps * per_sweep)) or not outcomes:
            reads = peers.reads(graph, sample, n_sweeps, int(n_reads))
            hit_rate = np.mean(reads.values.max(axis=1) >= graph.best_known)
            gap = graph.best_known - reads.values.max()
            outcomes.append((tts_of_runs(reads.seconds, hit_rate), gap, reads.setting))
    least, gap, setting = min(outcomes)
    return least, f"{gap} short" if math.isinf(least) else f"{duration(least)} at {setting}"
