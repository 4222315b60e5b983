"""Penalty encodings and models with constraints, each beside the free solvers that take them."""

import math
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

from joblib import Parallel, delayed

from benchmarks import encodings, mip_peers, peers, programs
from benchmarks.encodings import SMALL
from benchmarks.report import duration, print_table
from benchmarks.timing import SETUPS
from hysysopt import HySySOptimizer

SECONDS, N_SEEDS = 5.0, 3
N_SMALL_SEEDS, SMALL_SECONDS = 20, 2.0
# The annealer's time is divided among this many reads, and the better of the two settings counts.
_ANNEALER_READS = 1, 30


def main(data: Path | None, only: tuple[str, ...], device: str, n_jobs: int) -> None:
    """Print the tables of public instances, and on the CPU the peers and fits without limits.

    ``only`` may name instances, or the tables "qubo", "constrained" and "no-limit".
    """
    setup, has_peers = "GPU" if device == "cuda" else "two cores", device == "cpu"
    header = ["instance", "variables", "best known", setup, "seeds"]
    if data and (qubos := _chosen(encodings.PUBLIC, "qubo", only)):
        rows = (
            [name, *_own_cells(problem, best_known, setup)]
            + ([*map(_shown, _peers_values(problem, n_jobs))] if has_peers else [])
            for name, problem, best_known in _built(qubos, data)
        )
        print_table(header + ["annealer", "tabu search"] * has_peers, rows)
    if data and (models := _chosen(programs.PUBLIC, "constrained", only)):
        rows = (
            [name, *_own_cells(problem, best_known, setup)]
            + ([*map(_shown, mip_peers.values(problem, SECONDS))] if has_peers else [])
            for name, problem, best_known in _built(models, data)
        )
        print_table(header + [*mip_peers.SOLVERS] * has_peers, rows)
    if has_peers and (not only or "no-limit" in only):
        print_table(("problem", "optimal within 2 s", "median", "longest"), _small_rows())


def _name_of(path: str) -> str:
    name = Path(path).name.removeprefix("uqo_").removeprefix("bqp_")
    return re.sub(r"(_t10|_l2_).*|(\.[a-z]+)+$", "", name)


def _chosen(instances: dict[str, Any], table: str, only: tuple[str, ...]) -> dict[str, Any]:
    is_whole = not only or table in only
    return {path: each for path, each in instances.items() if is_whole or _name_of(path) in only}


def _built(instances: dict[str, Any], data: Path) -> Iterator[tuple[str, Any, Any]]:
    for path, (build, best_known) in instances.items():
        yield _name_of(path), build(data / path), best_known


def _own_cells(problem: Any, best_known: Any, setup: str) -> list[str]:
    """A fit ends early at the best-known value, which saves time and changes no figure."""
    optimizer = HySySOptimizer(time_limit=SECONDS, target=best_known, **SETUPS[setup])
    with warnings.catch_warnings(action="ignore"):
        bests = [optimizer.set_params(random_state=k).fit(problem).best_ for k in range(N_SEEDS)]
    worst = math.inf if problem.sense == "min" else -math.inf
    values = sorted(each.value if each.feasible else worst for each in bests)
    spread = f"{_shown(values[0])} to {_shown(values[-1])}" if len(set(values)) > 1 else "all equal"
    return [*map(_shown, [problem.n_variables, best_known, median(values)]), spread]


def _shown(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return f"{value:,}" if math.isfinite(value) else "none"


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
