"""How soon we reach the best value that any peer finds in 10 s, on the workloads beyond Gset."""

import math
from functools import partial
from statistics import median
from typing import Any

from benchmarks import peers
from benchmarks.report import duration, print_table, times_as
from benchmarks.timing import fit_times, tts_of_fits
from benchmarks.workloads import WORKLOADS

PEER_SECONDS = 10.0
# The 10 s go to one long anneal, or to a few shorter ones.
_N_READS = 1, 4, 16


def main(names: tuple[str, ...], device: str, n_jobs: int) -> None:
    """Print the peers' values, and then our times to the best of them."""
    on_gpu = device != "cpu"
    problems = {name: WORKLOADS[name]() for name in names or WORKLOADS}
    rivals = peers.run_all(_best_value, problems, PEER_SECONDS, on_gpu, n_jobs)
    rows = (
        [name, *(f"{each[0]:,.10g} at {each[1]}" if each else "too large" for each in row.values())]
        for name, row in rivals.items()
    )
    print_table(("workload", *next(iter(rivals.values()))), rows)

    def row(name: str) -> list[Any]:
        problem = problems[name]
        target = _best_of(problem)(each[0] for each in rivals[name].values() if each)
        # The same solution may differ in its last digits when it is evaluated in a stack.
        slack = 1e-12 * abs(target) * (1 if problem.sense == "min" else -1)
        # One core ends few anneals, each twice as long as the last, so its times vary more.
        setup, n_seeds = ("GPU", 10) if on_gpu else ("one core", 20)
        run = partial(fit_times, problem, target + slack, n_seeds, setup)
        times = run(PEER_SECONDS)
        goal = PEER_SECONDS / ((10 if _is_dense(problem) else 30) if on_gpu else 3)
        n_in_time = sum(map(math.isfinite, run(goal)))
        cells = duration(median(times)), times_as(PEER_SECONDS / median(times))
        limited = f"{n_in_time} of {n_seeds} in {duration(goal)}"
        return [name, f"{target:,.10g}", *cells, duration(tts_of_fits(times)), limited]

    header = "workload", "target", "median", "gain", "TTS", "hits under a short limit"
    print_table(header, map(row, problems))


def _is_dense(problem: Any) -> bool:
    return len(problem.couplings.weights) > problem.n_variables**2 / 2


def _best_of(problem: Any) -> Any:
    return min if problem.sense == "min" else max


def _best_value(problem: Any, sample: peers.Sampler, seconds: float) -> tuple[float, str]:
    """Return the best value of a peer that has ``seconds`` for each of its settings."""
    best, n_sweeps, outcomes = _best_of(problem), seconds / peers.seconds_per_sweep(sample, 1), []
    for n_reads in _N_READS:
        reads = peers.reads(problem, sample, max(int(n_sweeps / n_reads), 1), n_reads)
        outcomes.append((best(reads.values.ravel().tolist()), reads.setting))
        # A read with many solutions is its own restarts.
        if reads.values.shape[1] > 1:
            break
    return best(outcomes)
