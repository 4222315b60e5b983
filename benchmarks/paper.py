"""The HySyS paper's problems, at its budget of 600,000 evaluations."""

from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median
from typing import Any

from benchmarks import instances
from benchmarks.report import print_table
from hysysopt import HySySOptimizer, MicroGAOptimizer, RandomSearchOptimizer, SNSOptimizer
from hysysopt.datasets import make_mmdp, make_subset_sum

BUDGET, N_SEEDS = 600_000, 30
MMDP_SIZES = 20, 30, 40
# Each method, and the means that the paper reports for it.
PUBLISHED = {
    "`from_paper()`": (HySySOptimizer.from_paper(), (19.62, 29.37, 36.80)),
    "`SNSOptimizer`": (SNSOptimizer(), (16.35, 23.92, 26.14)),
    "`MicroGAOptimizer`": (MicroGAOptimizer(), (18.81, 28.28, 28.97)),
    "`RandomSearchOptimizer`": (RandomSearchOptimizer(), (13.40, 18.55, 23.76)),
}


def main(data: Path | None, device: str) -> None:
    """Print how often the default finds each optimum, and the paper's methods beside its means."""
    cases = {f"MMDP k={k}": (make_mmdp(k), k) for k in MMDP_SIZES}
    for k in MMDP_SIZES:
        cases[f"MMDP k={k}, shuffled"] = make_mmdp(k, shuffle=True, random_state=0), k
    for n in 1000, 5000, 10_000:
        problem = make_subset_sum(n, random_state=0)
        cases[f"subset sum n={n}"] = problem, problem.best_known
    cases |= {case[0].name: case for case in instances.public(data, "khuri/*")}
    header = "problem", f"optimal of {N_SEEDS}", "evaluations, median", "most"
    print_table(header, ([name, *_hits(*case, device)] for name, case in cases.items()))
    header = "method", *(f"MMDP k={k}" for k in MMDP_SIZES)
    print_table(header, ([name, *_means(*method)] for name, method in PUBLISHED.items()))


def _results(optimizer: Any, problem: Any) -> Iterator[Any]:
    for seed in range(N_SEEDS):
        yield optimizer.set_params(max_evaluations=BUDGET, random_state=seed).fit(problem).result_


def _hits(problem: Any, optimum: float, device: str) -> list[Any]:
    # The optima of the cuts with real weights are published to six decimals.
    spent = [
        result.history["n_evaluations"][-1]
        for result in _results(HySySOptimizer(device=device), problem)
        if result.best.feasible and result.best.value > optimum - 1e-5
    ]
    return [len(spent), f"{median(spent or [0]):,.0f}", f"{max(spent or [0]):,}"]


def _means(optimizer: Any, published: tuple[float, ...]) -> Iterator[str]:
    for k, theirs in zip(MMDP_SIZES, published, strict=True):
        values = [result.best.value for result in _results(optimizer, make_mmdp(k))]
        ours = mean(values)
        yield f"{ours:.2f} ({ours / theirs - 1:+.1%} on {theirs:.2f}), {values.count(k)} optimal"
