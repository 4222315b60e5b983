"""Problems under constraints, beside annealing with a hand-picked penalty; feature selection."""

import math
from collections.abc import Iterator
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.datasets import make_classification, make_regression

from benchmarks import feasible, peers
from benchmarks.report import duration, print_table
from benchmarks.timing import fit_times, warmed_up
from hysysopt import QUBO, Cardinality
from hysysopt.feature_selection import HySySFeatureSelector

N_SEEDS = 30
N_ASSETS, N_CHOSEN, OWN_SECONDS, PEER_SECONDS = 1000, 50, 2.0, 20.0
PENALTIES, SWEEPS = (1.5, 1.8, 2, 2.2, 3), (300, 3000)


def main() -> None:
    """Print a table for each of the three."""
    print_table(("problem", "optimal within 1 s", "median", "longest"), _small_rows())
    print_table(("solver", "setting", "feasible", "value"), _portfolio_rows())
    print_table(("20 of 1000 features, 5000 rows", "median of 5", "longest"), _selection_rows())


def _small_rows() -> Iterator[list[Any]]:
    for name, make in feasible.SMALL.items():
        times = fit_times(*make(), N_SEEDS, "two cores", limit=1.0)
        hits = f"{sum(each <= 1 for each in times)} of {N_SEEDS}"
        yield [name, hits, duration(median(times)), duration(max(times))]


def _portfolio_rows() -> Iterator[list[Any]]:
    Q = feasible.risk_less_return(N_ASSETS, np.random.default_rng(0))
    problem = QUBO(Q, constraints=[Cardinality(N_CHOSEN)])
    optimizer = warmed_up(problem, "two cores").set_params(time_limit=OWN_SECONDS)
    bests = [optimizer.set_params(random_state=seed).fit(problem).best_ for seed in range(10)]
    values, n_feasible = [each.value for each in bests], sum(each.feasible for each in bests)
    yield [
        "hysysopt",
        "10 seeds, 2 s each",
        f"{n_feasible} of 10",
        f"{min(values):.3f} to {max(values):.3f}",
    ]
    for penalty in PENALTIES:
        sample = peers.dwave_samplers(QUBO(Q + penalty * (1 - 2 * N_CHOSEN * np.eye(N_ASSETS))))
        for n_sweeps in SWEEPS:
            n_reads, (spins, seconds) = 5, sample(n_sweeps, 5)
            while seconds < PEER_SECONDS:
                n_reads = math.ceil(1.1 * n_reads * PEER_SECONDS / seconds)
                spins, seconds = sample(n_sweeps, n_reads)
            reads = spins > 0
            values = problem.evaluate(reads)[problem.is_feasible(reads)]
            setting = f"penalty {penalty}, {n_sweeps:,} sweeps, {seconds:.0f} s"
            best = f"{values.min():.3f}" if len(values) else ""
            yield ["dwave-samplers", setting, f"{len(values)} of {n_reads}", best]


def _selection_rows() -> Iterator[list[Any]]:
    makers = {
        "classification": lambda: make_classification(
            5000, 1000, n_informative=30, n_redundant=100, random_state=0
        ),
        "regression": lambda: make_regression(5000, 1000, n_informative=30, random_state=0),
    }
    for task, make in makers.items():
        (X, y), times = make(), []
        for seed in range(6):
            started = perf_counter()
            HySySFeatureSelector(20, random_state=seed).fit(X, y)
            times.append(perf_counter() - started)
        yield [task, duration(median(times[1:])), duration(max(times[1:]))]
