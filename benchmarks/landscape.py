"""A user's NK landscape: as a `BinaryProblem`, in a loop written by hand, and in pymoo's GA."""

from collections.abc import Callable
from functools import partial
from statistics import median
from time import perf_counter
from typing import Any, NamedTuple

import numba
import numpy as np

from benchmarks.instances import nk, nk_data, nk_delta, nk_value
from benchmarks.report import has_gpu, print_table
from hysysopt import HySySOptimizer

N, K, SECONDS, N_SEEDS = 1000, 4, 2.0, 5
# For the hand-written loop, which does as well from 1 to 0.02, or from 0.35 to 0.08.
HOT, COLD = 0.5, 0.05

_value, _delta = (numba.njit(each, forceinline=True) for each in (nk_value, nk_delta))


class Outcome(NamedTuple):
    value: float
    speed: float
    """Evaluations a second."""


def main() -> None:
    """Print each solver's median speed and best value in the same time."""
    data = nk_data(N, K)
    solvers: dict[str, Callable[..., Outcome]] = {
        "annealing by hand in numba, one core": _by_hand,
        "`BinaryProblem`, one core": partial(_ours, device="cpu", n_threads=1),
        "`BinaryProblem`, two cores": partial(_ours, device="cpu", n_threads=2),
        "pymoo's GA on the compiled objective": _pymoo,
    }
    if has_gpu():
        solvers["`BinaryProblem`, GPU"] = partial(_ours, device="cuda")
    for solve in solvers.values():
        solve(data, 0.2, seed=0)
    # In turn, so that a slow spell of the machine falls on all.
    turns = [[solve(data, SECONDS, seed) for solve in solvers.values()] for seed in range(N_SEEDS)]
    medians = [Outcome(*map(median, zip(*runs, strict=True))) for runs in zip(*turns, strict=True)]
    print_table(
        ("solver", "evaluations a second", "against the hand loop", f"best in {SECONDS:g} s"),
        (
            [name, f"{speed:,.0f}", f"{speed / medians[0].speed:.3g}", f"{value:.2f}"]
            for name, (value, speed) in zip(solvers, medians, strict=True)
        ),
    )


def _ours(data: Any, seconds: float, seed: int, **setup: Any) -> Outcome:
    result = HySySOptimizer(time_limit=seconds, random_state=seed, **setup).fit(nk(data)).result_
    return Outcome(result.best.value, result.n_evaluations / result.seconds)


@numba.njit
def _anneal(x, data, temperatures, noise, offsets):
    value = best = _value(x, data)
    for sweep in range(len(temperatures)):
        for i in range(len(x)):
            change = _delta(x, i, data)
            if -change <= temperatures[sweep] * noise[offsets[sweep] + i]:
                x[i] ^= 1
                value += change
                best = max(best, value)
    return best


def _by_hand(data: Any, seconds: float, seed: int) -> Outcome:
    """One anneal that fills the time, with its random numbers drawn beforehand."""
    rng = np.random.default_rng(seed)
    noise = rng.exponential(size=4096 + N).astype(np.float32)

    def timed(n_sweeps: int) -> Outcome:
        x, offsets = rng.integers(2, size=N, dtype=np.int8), rng.integers(4096, size=n_sweeps)
        started = perf_counter()
        best = _anneal(x, data, np.geomspace(HOT, COLD, n_sweeps), noise, offsets)
        return Outcome(best, n_sweeps * N / (perf_counter() - started))

    return timed(max(int(seconds * timed(1000).speed / N), 1))


@numba.njit
def _costs(stack, data):
    return np.array([-_value(x, data) for x in stack])


def _pymoo(data: Any, seconds: float, seed: int) -> Outcome:
    """With the operators that pymoo's manual gives for binary problems."""
    from pymoo.algorithms.soo.nonconvex.ga import GA
    from pymoo.core.problem import Problem
    from pymoo.operators.crossover.pntx import TwoPointCrossover
    from pymoo.operators.mutation.bitflip import BitflipMutation
    from pymoo.operators.sampling.rnd import BinaryRandomSampling
    from pymoo.optimize import minimize
    from pymoo.termination.max_time import TimeBasedTermination

    class Landscape(Problem):
        def _evaluate(self, stack: Any, out: dict[str, Any], *_: Any, **__: Any) -> None:
            out["F"] = _costs(stack.astype(np.int8), data)

    algorithm = GA(
        sampling=BinaryRandomSampling(),
        crossover=TwoPointCrossover(),
        mutation=BitflipMutation(),
        eliminate_duplicates=False,
    )
    problem = Landscape(n_var=N, xl=0, xu=1, vtype=bool)
    result = minimize(problem, algorithm, TimeBasedTermination(seconds), seed=seed)
    return Outcome(-result.F.item(), result.algorithm.evaluator.n_eval / result.exec_time)
