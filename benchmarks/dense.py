"""Dense QUBOs: Palubeckis's best-known values, and how soon the first good answer comes."""

from statistics import median
from typing import Any

from benchmarks.report import duration, print_table
from benchmarks.timing import SETUPS, warmed_up
from benchmarks.workloads import dense_integers, palubeckis
from hysysopt import HySySOptimizer

TIME_LIMIT, N_SEEDS, NEAR = 5.0, 5, 0.001
# The nodes, the seed of the generator and the best-known value.
PALUBECKIS = {
    "p3000.1": (3000, 31_000, 3_931_583),
    "p5000.1": (5000, 51_000, 8_559_680),
    "p7000.1": (7000, 71_000, 14_478_676),
}


def main(device: str) -> None:
    """Print the times of fits that stop at the best-known value, if there is one."""
    setup = "two cores" if device == "cpu" else "GPU"
    warmed_up(dense_integers(1100), setup)

    def row(name: str, problem: Any, target: int | None) -> list[Any]:
        # The graph is built beforehand, but the first fit does all the rest of the layout.
        _ = problem.couplings
        limits = {"time_limit": TIME_LIMIT if target else 1.0, "target": target}
        results = [
            HySySOptimizer(**limits, random_state=seed, **SETUPS[setup]).fit(problem).result_
            for seed in range(N_SEEDS)
        ]
        values = sorted({result.best.value for result in results})
        near = [_first_near(result) for result in results]
        found = [result.history["seconds"][-1] for result in results]
        times = map(duration, (near[0], median(near[1:]), median(found), max(found)))
        return [name, target or "", ", ".join(map(str, values)), *times]

    cases = [(name, palubeckis(n, seed), best) for name, (n, seed, best) in PALUBECKIS.items()]
    cases.append(("integers-7000", dense_integers(7000), None))
    near = "within 0.1%, first fit", "later fits"
    header = "problem", "best known", "values", *near, "last gain, median", "longest"
    print_table(header, (row(*case) for case in cases))


def _first_near(result: Any) -> float:
    history, final = result.history, result.best.value
    return history["seconds"][abs(history["value"] - final) <= NEAR * abs(final)][0]
