"""The worker's side of the island model.

An *epoch* is one island's search between two exchanges of solutions.
"""

import copy
import math
import threading
from collections import Counter, OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from joblib import cpu_count

from hysysopt.core.limits import Limits
from hysysopt.core.method import DeviceMethod
from hysysopt.core.problem import Problem
from hysysopt.core.run import Reporting, Run
from hysysopt.core.search import Presolved, SearchState
from hysysopt.device.clock import Clock
from hysysopt.device.host import n_cores
from hysysopt.device.opening import count_gpus, usable_gpus

ON_AN_ISLAND = "This was raised on an island."
"""The note added to an error of the search itself, to tell the driver not to retry the epoch."""

_PROBLEMS_KEPT = 4
_problems: OrderedDict[str, Problem] = OrderedDict()
_islands_on_gpu: Counter[int] = Counter()
_lock = threading.Lock()


class Epoch(NamedTuple):
    """The task for one epoch. It holds the island's whole state, so any worker can run it."""

    island: int
    key: str
    """Identifies the problem in a worker's cache."""
    problem: Problem | None
    """None if the worker probably has the problem in its cache already."""
    method: DeviceMethod
    limits: Limits
    seed: int
    population: bytes
    longest_anneal: int
    n_workers: int


class Report(NamedTuple):
    """The result of one epoch. Solutions are encoded by `Problem.to_bytes`."""

    solutions: bytes
    ranks: list[tuple[float, float]]
    """The violation and the value of each of ``solutions``."""
    population: bytes
    longest_anneal: int
    n_evaluations: int
    patience: int
    seconds: float
    setup_seconds: float
    compile_seconds: float
    device: str
    bound: float | None
    is_optimal: bool


def run_epoch(epoch: Epoch) -> tuple[int, Report | None]:
    """Return the island's number and its report, which is None if the worker lacks the problem."""
    with _lock:
        problem = _problems.pop(epoch.key, epoch.problem)
        if problem is None:
            return epoch.island, None
        _problems[epoch.key] = problem
        if len(_problems) > _PROBLEMS_KEPT:
            _problems.popitem(last=False)
    try:
        return epoch.island, _search(problem, epoch)
    except Exception as error:
        error.add_note(ON_AN_ISLAND)
        raise


def forget(key: str) -> None:
    """Drop a problem from this process's cache."""
    with _lock:
        _problems.pop(key, None)


def _search(problem: Problem, epoch: Epoch) -> Report:
    clock, limits, rng = Clock(), epoch.limits, np.random.default_rng(epoch.seed)
    clock.attach()
    with (
        _placed(problem, epoch) as method,
        method._searching(problem, Presolved(), limits, clock, rng) as search,
    ):
        if limits.time_limit == math.inf:
            # Without a time limit, the search's default patience bounds the length of an epoch,
            # since it stands for a few seconds of work.
            limits = replace(limits, max_evaluations=min(limits.max_evaluations, search.patience))
        search.restore(SearchState(problem.from_bytes(epoch.population), epoch.longest_anneal))
        run = Run(problem, search, limits, Reporting(int(method.n_best)), clock)
        run.drive()
        search.close()
    result, search_state = run.result(), search.search_state
    return Report(
        solutions=problem.to_bytes(np.stack([each.x for each in result.solutions])),
        ranks=[(each._violation, each.value) for each in result.solutions],
        population=problem.to_bytes(search_state.led_by(result.best.x).population),
        longest_anneal=search_state.longest_anneal,
        n_evaluations=result.n_evaluations,
        patience=search.patience,
        seconds=result.seconds,
        setup_seconds=result.timings["setup"],
        compile_seconds=result.compile_seconds,
        device=result.device,
        bound=result.bound,
        is_optimal=result.stop_reason == "optimal",
    )


@contextmanager
def _placed(problem: Problem, epoch: Epoch) -> Iterator[DeviceMethod]:
    """Yield a copy of the method that uses its share of this machine's cores and GPUs."""
    method = copy.copy(epoch.method)
    if method.n_threads is None:
        share = min(cpu_count() // epoch.n_workers, n_cores())
        method.n_threads = max(share, 1)
    asked, method.device = method.device, method._device_for(problem, epoch.limits)
    if method.device == "cpu" or asked not in ("auto", "cuda"):
        yield method
        return
    gpus = list(usable_gpus() if asked == "auto" else range(count_gpus()))
    with _least_busy_gpu(epoch.island, gpus) as index:
        method.device = f"cuda:{index}"
        yield method


@contextmanager
def _least_busy_gpu(island: int, gpus: list[int]) -> Iterator[int]:
    """Yield the GPU on which this process runs the fewest islands.

    Processes cannot see each other's choices, so ties are broken by the island's number.
    """
    in_turn = [gpus[(island + k) % len(gpus)] for k in range(len(gpus))]
    with _lock:
        index = min(in_turn, key=_islands_on_gpu.__getitem__)
        _islands_on_gpu[index] += 1
    try:
        yield index
    finally:
        with _lock:
            _islands_on_gpu[index] -= 1
