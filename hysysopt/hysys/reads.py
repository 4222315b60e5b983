"""Many independent anneals of one graph at once, as the reads of a sampler.

Each read is one replica of the annealing kernels. Nothing is resampled, and nothing migrates.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.result import Result
from hysysopt.core.search import UNLIMITED, Remaining
from hysysopt.core.throughput import ROUND_SECONDS, ThroughputEstimate
from hysysopt.device.clock import Clock
from hysysopt.device.cpu import Device
from hysysopt.device.opening import open_device
from hysysopt.device.rng import new_key
from hysysopt.engines.couplings.engine import CouplingsEngine
from hysysopt.engines.engine import Scoring
from hysysopt.engines.schedule import QUENCH, QUENCH_SHARE, Anneal
from hysysopt.engines.temperatures import N_COLUMNS, Temperatures, temperatures_for
from hysysopt.forms.moves import unpack
from hysysopt.presolve.analysis import analyse
from hysysopt.presolve.reformulations import GraphProblem
from hysysopt.problems.quadratic import QuadraticProblem


def annealed_reads(
    problem: QuadraticProblem,
    first: Result,
    n_reads: int,
    limits: tuple[int, float],
    n_threads: int | None,
    rng: np.random.Generator,
) -> NDArray[np.uint8]:
    """Return the end of each of ``n_reads`` anneals, of shape (n_reads, n_variables).

    They use the device and the temperatures of ``first``, which is a fit of the same problem.
    ``limits`` are the most sweeps of one read, and the seconds for all.
    """
    clock = Clock()
    clock.attach()
    remaining = Remaining(UNLIMITED, limits[1])
    reduced = analyse(problem, remaining, clock, keeps_all=False, recognises=False).reduced
    searched = reduced.problem if reduced else problem
    assert isinstance(searched, GraphProblem | QuadraticProblem)
    graph, scale = searched.couplings, abs(reduced.scale if reduced else problem.cost_scale)
    if ends := first.temperature_range:
        temperatures = Temperatures(scale * ends[0], scale * ends[1])
    else:
        temperatures = temperatures_for(graph, UNLIMITED)
    with open_device(first.device, n_threads, clock) as device:
        engine = CouplingsEngine(graph, temperatures.spread(N_COLUMNS), n_reads, device)
        stack = unpack(
            np.vstack([*_batches(engine, n_reads, limits, device, rng)]), graph.n_variables
        )
    return reduced.postsolve(stack) if reduced else stack


def _batches(
    engine: CouplingsEngine,
    n_reads: int,
    limits: tuple[int, float],
    device: Device,
    rng: np.random.Generator,
) -> Iterator[NDArray[np.uint32]]:
    """Yield the solutions of as many reads at a time as the engine holds."""
    (n_sweeps, deadline), clock = limits, device.clock
    throughput = ThroughputEstimate(engine.work.seconds_per_step)
    for n_left in range(n_reads, 0, -engine.n_replicas):
        size, n_batches = min(n_left, engine.n_replicas), math.ceil(n_left / engine.n_replicas)
        end = clock() + (deadline - clock()) / n_batches
        length = int(min(n_sweeps, max(throughput.units_in(end - clock()), 0)))
        anneal = Anneal(size, N_COLUMNS, length, QUENCH + int(QUENCH_SHARE * length))
        engine.restart(size, new_key(rng))
        while anneal.left:
            anneal.compress(int(min(throughput.units_in(end - clock()), UNLIMITED)), may_relax=True)
            n_steps, started = (
                min(int(throughput.units_in(ROUND_SECONDS)) + 1, anneal.left),
                clock(),
            )
            segment = anneal.advance(n_steps, new_key(rng))
            engine.advance(segment, Scoring.NONE if anneal.left else Scoring.EXACT)
            device.wait()
            if deadline < math.inf:
                throughput.record(n_steps, clock() - started)
        yield engine.read(np.arange(size))
