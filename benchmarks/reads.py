"""A thousand reads of the dimod sampler, beside those of dwave-samplers' annealer."""

from collections.abc import Iterator
from time import perf_counter
from typing import Any

import numpy as np

from benchmarks.report import duration, print_table
from benchmarks.timing import SETUPS
from hysysopt import HySySOptimizer

N_READS = 1000
# Each model's spins, mean degree and weights.
MODELS = (12, 11, "gaussian"), (1000, 6, "signs"), (1000, 6, "gaussian"), (1000, 50, "gaussian")


def main(device: str) -> None:
    """Print the time and the mean and least energy of each, with default parameters."""
    header = "spins", "degree", "weights", "time", "mean", "least"
    print_table((*header, "dwave-samplers", "its mean", "its least"), _rows(device))


def _rows(device: str) -> Iterator[list[Any]]:
    import dimod
    from dwave.samplers import SimulatedAnnealingSampler

    from hysysopt.dimod import HySySSampler

    ours = HySySSampler(HySySOptimizer(**SETUPS["GPU" if device == "cuda" else "two cores"]))
    for n, degree, weights in MODELS:
        rng = np.random.default_rng(0)
        ends = np.triu(rng.random((n, n)) < degree / (n - 1), 1).nonzero()
        couplings = rng.normal(size=len(ends[0]))
        couplings = np.sign(couplings) if weights == "signs" else couplings
        bqm = dimod.BQM.from_numpy_vectors(np.zeros(n), (*ends, couplings), 0, "SPIN")
        ours.sample(bqm, num_reads=N_READS, seed=1)
        row = [f"{n:,}", degree, weights]
        for sampler in ours, SimulatedAnnealingSampler():
            started = perf_counter()
            energies = sampler.sample(bqm, num_reads=N_READS, seed=0).record.energy
            row += [duration(perf_counter() - started), f"{energies.mean():,.2f}"]
            row.append(f"{energies.min():,.2f}")
        yield row
