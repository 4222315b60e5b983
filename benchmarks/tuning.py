"""What scikit-learn's search costs beside the solving, and what each half of the default earns."""

from collections.abc import Iterator
from time import perf_counter
from typing import Any

from sklearn.model_selection import GridSearchCV

from benchmarks.report import duration, print_table
from hysysopt import HySySOptimizer, MicroGAOptimizer, SNSOptimizer
from hysysopt.datasets import load_gset, make_mmdp
from hysysopt.model_selection import EachProblem
from hysysopt.study import compare

GRID = {"migration_rate": [0, 0.15], "population_size": [5, 10]}
SECONDS, N_RUNS = 1.0, 10


def main(device: str) -> None:
    """Print the time of a grid search outside its fits, and the ablation."""
    print_table(("fits", "all of the search", "outside the fits, for each"), [_overhead(device)])
    shared: dict[str, Any] = {"time_limit": SECONDS, "random_state": 0}
    parts = {
        "both": HySySOptimizer(device=device, **shared),
        "mesh alone": SNSOptimizer(cell="anneal", device=device, **shared),
        "micro-GA alone": MicroGAOptimizer(crossover="partition", **shared),
    }
    print_table(("problem", "best known", *parts, "better, of the first two"), _ablation(parts))


def _overhead(device: str) -> list[Any]:
    ends: list[float] = []

    def note_end(result: Any) -> None:
        ends.extend([result.seconds + result.compile_seconds] * bool(result.stop_reason))

    optimizer = HySySOptimizer(max_evaluations=10**8, device=device, random_state=0)
    problems = load_gset("G14").replicates(5)
    optimizer.fit(problems[0]).set_params(callback=note_end)
    started = perf_counter()
    GridSearchCV(optimizer, GRID, cv=EachProblem()).fit(problems)
    seconds = perf_counter() - started
    return [len(ends), duration(seconds), f"{1000 * (seconds - sum(ends)) / len(ends):.1f} ms"]


def _ablation(parts: dict[str, Any]) -> Iterator[list[Any]]:
    graphs = [load_gset(name) for name in ("G22", "G55", "G67", "G81")]
    for problem in [*graphs, make_mmdp(200, shuffle=True, random_state=0)]:
        study = compare(parts, problem, N_RUNS, verbose=False)
        means = [
            f"{row['mean']:.1f} \N{PLUS-MINUS SIGN} {row['std']:.1f}" for row in study.summary()
        ]
        yield [problem.name, problem.best_known, *means, study.pairs()[0]["better"] or "neither"]
