"""The HySyS paper's problems, at its budget of 600,000 evaluations."""

from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

from benchmarks import instances
from benchmarks.report import duration, print_table
from examples import reproduce_paper
from hysysopt import HySySOptimizer, SNSOptimizer
from hysysopt.datasets import make_mmdp, make_subset_sum

BUDGET, N_SEEDS = 600_000, 30
MMDP_SIZES = 20, 30, 40


def main(data: Path | None, device: str) -> None:
    """Print how often the default search, without presolve, finds each optimum."""
    cases = {f"MMDP k={k}": (make_mmdp(k), k) for k in MMDP_SIZES}
    for k in MMDP_SIZES:
        cases[f"MMDP k={k}, shuffled"] = make_mmdp(k, shuffle=True, random_state=0), k
    for n in 1000, 5000, 10_000:
        problem = make_subset_sum(n, random_state=0)
        cases[f"subset sum n={n}"] = problem, problem.best_known
    cases |= {case[0].name: case for case in instances.public(data, "khuri/*")}
    header = "problem", f"optimal of {N_SEEDS}", "evaluations, median", "most"
    print_table(header, ([name, *_hits(*case, device)] for name, case in cases.items()))


def speed(data: Path | None, device: str) -> None:
    """Print the mean times of the paper's two GPU methods on its instances, beside its own."""
    problems = reproduce_paper.instances(data and data / "khuri")
    methods = {"SNS": SNSOptimizer(max_evaluations=BUDGET), "HySyS": HySySOptimizer.from_paper()}

    def row(name: str) -> list[Any]:
        cells = [name]
        for label, method in methods.items():
            published = float(reproduce_paper.published(name, label)[2])
            method.set_params(device=device).fit(problems[name])
            started = perf_counter()
            for seed in range(N_SEEDS):
                method.set_params(random_state=seed).fit(problems[name])
            cells += [duration((perf_counter() - started) / N_SEEDS), duration(published)]
        return cells

    # Without the data, the example generates graphs in place of the two published ones.
    names = [name for name in problems if data or not name.startswith("cut20")]
    print_table(("problem", "SNS", "the paper's", "HySyS", "the paper's"), map(row, names))


def _hits(problem: Any, optimum: float, device: str) -> list[Any]:
    optimizer = HySySOptimizer(presolve=False, max_evaluations=BUDGET, device=device)
    results = (
        optimizer.set_params(random_state=seed).fit(problem).result_ for seed in range(N_SEEDS)
    )
    # The optima of the cuts with real weights are published to six decimals.
    spent = [
        result.history["n_evaluations"][-1]
        for result in results
        if result.best.feasible and result.best.value > optimum - 1e-5
    ]
    return [len(spent), f"{median(spent or [0]):,.0f}", f"{max(spent or [0]):,}"]
