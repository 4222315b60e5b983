"""Time to the best-known Gset cuts."""

import math
from collections.abc import Iterator
from statistics import median
from time import perf_counter
from typing import Any, NamedTuple

from joblib import Parallel, delayed

from benchmarks.peers import PEERS, Outcome, best_outcome
from benchmarks.report import duration, has_gpu, print_table
from hysysopt import HySySOptimizer, MaxCut
from hysysopt.datasets import load_gset

TIME_LIMIT = 30.0


class Case(NamedTuple):
    name: str
    n_seeds: int
    on_cpu: bool = False
    on_gpu: bool = True
    target: int | None = None
    """The best-known cut unless given."""


CASES = [
    Case("G1", 40, on_cpu=True),
    Case("G11", 40, on_cpu=True),
    Case("G43", 40, on_cpu=True),
    Case("G22", 20),
    Case("G14", 20),
    Case("G55", 5),
    Case("G67", 5),
    Case("G70", 5),
    Case("G81", 5, target=14054),
    Case("G81", 5, on_cpu=True, on_gpu=False, target=14040),
]
CPU_SETUPS = {
    "one core": {"device": "cpu", "n_threads": 1},
    "two cores": {"device": "cpu", "n_threads": 2},
}


def main(names: tuple[str, ...], peer_seconds: float, n_jobs: int) -> None:
    """Print the median times of each setup and each peer, then the speed of the CPU's cores."""
    setups = ({"GPU": {"device": "cuda"}} if has_gpu() else {}) | CPU_SETUPS
    cases = [c for c in CASES if (c.on_cpu or has_gpu()) and (not names or c.name in names)]
    header = "graph", "target", "seeds", *setups, *PEERS
    graphs = {case.name: load_gset(case.name) for case in cases}
    targets = [case.target or graphs[case.name].best_known for case in cases]
    outcomes = iter(
        Parallel(n_jobs)(
            delayed(best_outcome)(peer, graphs[case.name], target, peer_seconds)
            for case, target in zip(cases, targets, strict=True)
            for peer in PEERS
        )
    )

    def rows() -> Iterator[list[Any]]:
        for case, target in zip(cases, targets, strict=True):
            ours = [
                _time_to_target(graphs[case.name], target, case.n_seeds, setup)
                if (case.on_cpu if setup["device"] == "cpu" else case.on_gpu)
                else ""
                for setup in setups.values()
            ]
            yield [case.name, target, case.n_seeds, *ours, *(_cell(next(outcomes)) for _ in PEERS)]

    print_table(header, rows())
    on_cpu = [graphs[case.name] for case in cases if case.on_cpu]
    header = "graph", *(f"evaluations a ns, {label}" for label in CPU_SETUPS), "ratio"
    print_table(header, map(_speeds, on_cpu))


def _time_to_target(graph: MaxCut, target: Any, n_seeds: int, setup: dict[str, Any]) -> str:
    optimizer = HySySOptimizer(target=target, time_limit=0.2, **setup).fit(graph)
    times = []
    for seed in range(n_seeds):
        optimizer.set_params(time_limit=TIME_LIMIT, random_state=seed)
        started = perf_counter()
        reached = optimizer.fit(graph).best_.value >= target
        times.append(perf_counter() - started if reached else math.inf)
    n_missed = times.count(math.inf)
    return duration(median(times)) + (f" ({n_missed} missed)" if n_missed else "")


def _cell(outcome: Outcome) -> str:
    if math.isinf(outcome.seconds):
        return f"best {outcome.best}"
    return f"{duration(outcome.seconds)} at {outcome.n_sweeps} sweeps"


def _speeds(graph: MaxCut) -> list[Any]:
    def speed(setup: dict[str, Any]) -> float:
        result = HySySOptimizer(time_limit=0.5, **setup).fit(graph).result_
        return result.n_evaluations / result.seconds / 1e9

    # In turn, so that a slow spell of the machine falls on both.
    turns = [[speed(setup) for setup in CPU_SETUPS.values()] for _ in range(3)]
    one, two = map(median, zip(*turns, strict=True))
    return [graph.name, f"{one:.2f}", f"{two:.2f}", f"{two / one:.2f}"]
