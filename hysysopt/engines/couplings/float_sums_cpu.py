"""The float sums kernel for the CPU. Each of a pack's 32 replicas has one SIMD lane."""

from functools import partial

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from hysysopt.device import vectors
from hysysopt.device.compiling import Kernel
from hysysopt.device.cpu import Device
from hysysopt.engines.couplings.base import Sweeper, rests
from hysysopt.engines.couplings.float_sums import Thresholds, in_float32, noisy_sums
from hysysopt.engines.couplings.hubs import ladder_for
from hysysopt.engines.couplings.sweeper_cpu import CpuProgram, CpuSweeper, next_chance, score
from hysysopt.engines.schedule import Segment, sweep_of
from hysysopt.forms.couplings import Couplings


def sweeper(
    graph: Couplings, temperatures: NDArray[np.float64], device: Device, *, by_degree: bool
) -> Sweeper:
    """Return the float sums kernel set up for a graph, which may have any weights."""
    seconds = 8e-9 * graph.n_variables + 1.5e-9 * len(graph.weights)
    ladder = ladder_for(graph, temperatures, by_degree=by_degree)
    tables = *in_float32(graph, ladder.temperatures), ladder.rungs
    return CpuSweeper(CpuProgram(_anneal, tables, partial(score, graph), 32, seconds), device)


@Kernel
def _anneal(
    words: NDArray[np.uint32],
    tables: tuple[Couplings, Thresholds, NDArray[np.uint16]],
    segment: Segment,
    pack: int,
    first: int,
    last: int,
) -> None:
    """Run sweeps ``first`` to ``last - 1`` of a segment on one pack.

    ``words`` is the pack's row of the state, of shape (n_variables + 1,), and is updated in place.
    The tables, of which the last is `Ladder.rungs`, are only read.
    """
    graph, thresholds, rungs = tables
    for number in range(first, last):
        sweep = sweep_of(segment, pack, number)
        stream, highest = uint64(sweep.key), uint64(len(rungs) - 1)
        for node in range(words.size - 1):
            stream, chance = next_chance(stream)
            degree = min(uint64(graph.indptr[node + 1] - graph.indptr[node]), highest)
            half_temperature = thresholds.half_temperatures[rungs[degree, sweep.column]]
            own, sums = words[node], noisy_sums(thresholds, chance, 0, half_temperature)
            for edge in range(graph.indptr[node], graph.indptr[node + 1]):
                differ = own ^ words[graph.neighbours[edge]]
                sums = vectors.add_where(sums, differ, graph.weights[edge])
            if not rests(sweep, chance, 0):
                words[node] = own ^ vectors.at_least(sums, thresholds.half_totals[node])
