"""Penalty encodings and other structured QUBOs, beside dwave-samplers' annealer and tabu search."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

from joblib import Parallel, delayed

from benchmarks import peers
from benchmarks.encodings import PUBLIC, SMALL
from benchmarks.report import duration, print_table
from benchmarks.timing import SETUPS
from hysysopt import HySySOptimizer

SECONDS, N_SEEDS = 5.0, 3
N_SMALL_SEEDS, SMALL_SECONDS = 20, 2.0
# The annealer's time is divided among this many reads, and the better of the two settings counts.
_ANNEALER_READS = 1, 30


def main(data: Path | None, only: tuple[str, ...], device: str, n_jobs: int) -> None:
    """Print the table of public instances, and on the CPU the peers and fits without limits."""
    setup = "GPU" if device == "cuda" else "two cores"
    if data:
        header = ["instance", "variables", "best known", setup, "seeds"]
        header += ["annealer", "tabu search"] * (device == "cpu")
        print_table(header, _public_rows(data, only, setup, n_jobs))
    if device == "cpu" and not only:
        print_table(("problem", "optimal within 2 s", "median", "longest"), _small_rows())


def _public_rows(data: Path, only: tuple[str, ...], setup: str, n_jobs: int) -> Iterator[list[Any]]:
    for path, (build, best_known) in PUBLIC.items():
        name = Path(path).name.split(".")[0].removeprefix("uqo_").partition("_t10")[0]
        if only and name not in only:
            continue
        problem, optimizer = build(data / path), HySySOptimizer(time_limit=SECONDS, **SETUPS[setup])
        values = [
            optimizer.set_params(random_state=seed).fit(problem).best_.value
            for seed in range(N_SEEDS)
        ]
        figures = problem.n_variables, best_known, median(values)
        spread = "all equal" if len(set(values)) == 1 else f"{min(values):,} to {max(values):,}"
        rivals = _peers_values(problem, n_jobs) if setup != "GPU" else ()
        yield [name, *(f"{each:,}" for each in figures), spread, *(f"{each:,}" for each in rivals)]


def _peers_values(problem: Any, n_jobs: int) -> tuple[Any, Any]:
    anneals = [delayed(_annealed)(problem, n_reads) for n_reads in _ANNEALER_READS]
    *annealed, tabu = Parallel(n_jobs)([*anneals, delayed(_tabu)(problem)])
    return _best(problem, annealed), tabu


def _best(problem: Any, values: Any) -> Any:
    return (max if problem.sense == "max" else min)(values)


def _annealed(problem: Any, n_reads: int) -> Any:
    sample = peers.dwave_samplers(problem)
    n_sweeps = max(int(SECONDS / n_reads / peers.seconds_per_sweep(sample)), 1)
    return _best(problem, peers.reads(problem, sample, n_sweeps, n_reads).values.ravel().tolist())


def _tabu(problem: Any) -> Any:
    return problem.evaluate(peers.dwave_tabu_search(problem, SECONDS) > 0)


def _small_rows() -> Iterator[list[Any]]:
    """Each seed has its own instance, and a fit ends by its own patience."""
    for name, make in SMALL.items():
        optimizer, times, n_hits = HySySOptimizer(**SETUPS["two cores"]), [], 0
        optimizer.fit(make(0)[0])
        for seed in range(N_SMALL_SEEDS):
            (problem, optimum), started = make(seed), perf_counter()
            value = optimizer.set_params(random_state=seed).fit(problem).best_.value
            times.append(perf_counter() - started)
            n_hits += value == optimum and times[-1] <= SMALL_SECONDS
        yield [name, f"{n_hits} of {N_SMALL_SEEDS}", duration(median(times)), duration(max(times))]
