"""Islands on G81, beside as many runs that exchange nothing."""

from collections.abc import Iterator
from typing import Any

from joblib import Parallel, cpu_count, delayed

from benchmarks.report import print_table
from hysysopt import HySySOptimizer
from hysysopt.datasets import load_gset
from hysysopt.islands import IslandOptimizer

N_SEEDS, SECONDS, MOST_ISLANDS = 8, 20.0, 8


def main(device: str) -> None:
    """Print a row for each seed. Both sides have the same time, processes and threads."""
    n = min(MOST_ISLANDS, cpu_count())
    print_table(("seed", f"{n} islands", "time in exchange", f"best of {n} runs"), _rows(n, device))


def _rows(n: int, device: str) -> Iterator[list[Any]]:
    g81 = load_gset("G81")
    setting = {"time_limit": SECONDS, "device": device, "n_threads": cpu_count() // n}
    for seed in range(N_SEEDS):
        pooled = IslandOptimizer(n_islands=n, random_state=seed, **setting).fit(g81).result_
        alone = HySySOptimizer(random_state=seed, **setting)
        apart = Parallel(n)(delayed(alone.fit)(each) for each in g81.replicates(n))
        share = pooled.timings["exchange"] / pooled.seconds
        yield [seed, pooled.best.value, f"{share:.1%}", max(each.best_.value for each in apart)]
