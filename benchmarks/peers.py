"""The simulated annealers of dwave-samplers and OpenJij, on one core.

Both get every benefit of the doubt. Only the time inside their annealing loops counts, and each
is judged at the best of several sweep counts, picked after the fact.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import dimod
import numpy as np
import openjij
from dwave.samplers import SimulatedAnnealingSampler
from numpy.typing import NDArray

from hysysopt import MaxCut

SWEEP_COUNTS = 100, 300, 1000, 3000, 10_000


class Outcome(NamedTuple):
    """The median time to the target by restarts, or infinity; and the best cut seen."""

    seconds: float
    best: int
    n_sweeps: int


def _dwave(model: Any, **options: int) -> tuple[NDArray[Any], float]:
    samples = SimulatedAnnealingSampler().sample(model, **options)
    return samples.record.energy, samples.info["timing"]["sampling_ns"] / 1e9


def _openjij(model: Any, **options: int) -> tuple[NDArray[Any], float]:
    samples = openjij.SASampler().sample(model, **options)
    return samples.record.energy, samples.info["list_exec_times"].sum() / 1e6


PEERS: dict[str, Callable[..., tuple[NDArray[Any], float]]] = {
    "dwave-samplers": _dwave,
    "OpenJij": _openjij,
}


def best_outcome(peer: str, graph: MaxCut, target: int, seconds: float) -> Outcome:
    """Restart a peer for about ``seconds`` at each sweep count, and return its best showing."""
    edges = graph._pairs.tocoo()
    couplings = edges.row, edges.col, edges.data
    model = dimod.BQM.from_numpy_vectors(np.zeros(graph.n_variables), couplings, 0, "SPIN")
    outcomes = []
    for n_sweeps in SWEEP_COUNTS:
        energies, busy = PEERS[peer](model, num_sweeps=n_sweeps, num_reads=1, seed=1)
        if (n_reads := int(seconds / busy)) > 1:
            energies, busy = PEERS[peer](model, num_sweeps=n_sweeps, num_reads=n_reads, seed=2)
        cuts = np.rint((edges.data.sum() - energies) / 2)
        median = _median_restarts(np.mean(cuts >= target)) * busy / len(cuts)
        outcomes.append(Outcome(median, int(cuts.max()), n_sweeps))
    return min(outcomes, key=lambda outcome: (outcome.seconds, -outcome.best))


def _median_restarts(chance: float) -> float:
    if chance >= 0.5:
        return 1
    return math.ceil(math.log(0.5) / math.log1p(-chance)) if chance else math.inf
