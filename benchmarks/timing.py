"""Times to a target, and their TTS: the time that reaches the target with 99% confidence."""

import math
from time import perf_counter
from typing import Any

from hysysopt import HySySOptimizer
from hysysopt.forms.exact import MOST_ENUMERATED

SETUPS: dict[str, dict[str, Any]] = {
    "GPU": {"device": "cuda"},
    "one core": {"device": "cpu", "n_threads": 1},
    "two cores": {"device": "cpu", "n_threads": 2},
}


def warmed_up(problem: Any, setup: str) -> HySySOptimizer:
    """Return an optimiser whose kernels for a problem are compiled, and that is never exact."""
    is_large_graph = problem._has_couplings_form and problem.n_variables > MOST_ENUMERATED
    return HySySOptimizer(presolve=is_large_graph, time_limit=0.5, **SETUPS[setup]).fit(problem)


def fit_times(problem: Any, target: Any, n_seeds: int, setup: str, limit: float) -> list[float]:
    """Return the wall time of a whole warm fit for each seed; infinite if it missed."""
    optimizer, times = warmed_up(problem, setup).set_params(target=target, time_limit=limit), []
    for seed in range(n_seeds):
        optimizer.set_params(random_state=seed)
        started = perf_counter()
        result = optimizer.fit(problem).result_
        seconds = perf_counter() - started
        times.append(seconds if result.stop_reason == "target" else math.inf)
    return times


def tts_of_runs(seconds: float, hit_rate: float) -> float:
    """Return the TTS of independent runs that each take ``seconds``."""
    if hit_rate == 0:
        return math.inf
    return seconds * math.log(0.01) / math.log(max(1 - hit_rate, 0.01))


def tts_of_fits(times: list[float]) -> float:
    """Return the TTS of fits that start again after the best cut-off, from the median up.

    The k-th of N times is credited with k / (N + 1) hits, so a small sample gets no benefit.
    """
    ranked = list(enumerate(sorted(times), 1))[len(times) // 2 :]
    return min(tts_of_runs(seconds, k / (len(times) + 1)) for k, seconds in ranked)
