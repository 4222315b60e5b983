"""The HySyS paper's problems, at its budget of 600,000 evaluations."""

from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

from benchmarks import instances
from benchmarks.report import duration, print_table
from hysysopt import HySySOptimizer, SNSOptimizer
from hysysopt.datasets import load_gset, make_khuri_maxcut, make_mmdp, make_subset_sum

BUDGET, N_SEEDS = 600_000, 30
MMDP_SIZES = 20, 30, 40
# The paper's mean seconds for SNS and for HySyS, on a GTX 780 Ti.
PUBLISHED_SECONDS = {
    "MMDP_20": (0.078, 0.042),
    "MMDP_30": (0.272, 0.047),
    "MMDP_40": (0.783, 0.059),
    "SSP_1": (0.177, 0.071),
    "SSP_2": (3.409, 2.133),
    "SSP_3": (11.292, 6.966),
    "cut20_01": (0.336, 0.115),
    "cut20_09": (0.336, 0.183),
    "cut100": (0.857, 0.524),
    "G1": (32.142, 18.761),
}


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
    cuts = {case[0].name: case[0] for case in instances.public(data, "khuri/cut20*")}
    problems = {f"MMDP_{k}": make_mmdp(k) for k in MMDP_SIZES}
    for number, n in enumerate((1000, 5000, 10_000), 1):
        problems[f"SSP_{number}"] = make_subset_sum(n, random_state=0)
    problems |= cuts | {"cut100": make_khuri_maxcut(100, shuffle=True, random_state=0)}
    problems["G1"] = load_gset("G1")
    methods = SNSOptimizer(max_evaluations=BUDGET), HySySOptimizer.from_paper()

    def row(name: str) -> list[Any]:
        cells = [name]
        for method, published in zip(methods, PUBLISHED_SECONDS[name], strict=True):
            method.set_params(device=device).fit(problems[name])
            started = perf_counter()
            for seed in range(N_SEEDS):
                method.set_params(random_state=seed).fit(problems[name])
            cells += [duration((perf_counter() - started) / N_SEEDS), duration(published)]
        return cells

    print_table(("problem", "SNS", "the paper's", "HySyS", "the paper's"), map(row, problems))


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
