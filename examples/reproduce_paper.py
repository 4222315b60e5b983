"""Rerun Tables 4 to 9 and Figures 3 to 10 of the HySyS paper, with our default beside its methods.

P. Vidal, E. Alba and F. Luna, "Solving optimization problems using a hybrid systolic search on GPU
plus CPU", 2016. Needs the plot extra. An interrupted run goes on where it stopped.
CUT20_FOLDER holds the published cut20_01 and cut20_09; without it, similar graphs are generated.
"""

import warnings
from pathlib import Path

import click
import numpy as np
from matplotlib.figure import Figure

from hysysopt import HySySOptimizer, MaxCut, MicroGAOptimizer, RandomSearchOptimizer, SNSOptimizer
from hysysopt.datasets import load_gset, make_khuri_maxcut, make_mmdp, make_subset_sum, read
from hysysopt.study import compare, plot_convergence, plot_hit_rates, plot_timings

GROUPS = {
    "MMDP": ["MMDP_20", "MMDP_30", "MMDP_40"],
    "subset sum": ["SSP_1", "SSP_2", "SSP_3"],
    "MaxCut": ["cut20_01", "cut20_09", "cut100", "G1"],
}
# The paper's mean, hit rate and seconds for RS, uGA, SNS, and HySyS on its GTX 780 Ti.
# Its subset sums are not public, so their means are given as shortfalls from the optimum.
PUBLISHED = {
    "MMDP_20": "13.40 0 3.639, 18.81 23 0.305, 16.35 0 0.078, 19.60 87 0.042",
    "MMDP_30": "18.55 0 5.281, 28.28 13 0.431, 23.92 0 0.272, 29.37 57 0.047",
    "MMDP_40": "23.76 0 6.966, 28.97 0 0.556, 26.14 0 0.783, 36.72 7 0.059",
    "SSP_1": "-299921 27 25.942, -20492 90 1.773, 0 100 0.177, 0 100 0.071",
    "SSP_2": "-475021 7 129.756, -288139 13 7.808, 0 100 3.409, 0 100 2.133",
    "SSP_3": "-9910961 0 262.525, -889995 37 15.336, -59964 60 11.292, 0 100 6.966",
    "cut20_01": "9.12 7 2.781, 10.11 27 0.199, 10.12 100 0.336, 10.12 100 0.115",
    "cut20_09": "55.68 0 2.838, 55.92 0 0.206, 56.50 60 0.336, 56.12 90 0.183",
    "cut100": "571.37 0 51.916, 807.15 0 3.031, 957.27 0 0.857, 1075.10 70 0.524",
    "G1": "13619.73 0 3116.330, 16894.00 0 172.189, 15716.02 0 32.142, 17814.56 0 18.761",
}
PAPERS_METHODS = "RS", "uGA", "SNS", "HySyS"


def instances(cut20_folder):
    problems = [make_mmdp(k) for k in (20, 30, 40)]
    problems += [make_subset_sum(n, random_state=0) for n in (1000, 5000, 10_000)]
    for name, density in ("cut20_01", 0.1), ("cut20_09", 0.9):
        if cut20_folder:
            problems.append(with_its_optimum(read(cut20_folder / name)))
        else:
            problems.append(
                with_its_optimum(make_khuri_maxcut(20, density=density, random_state=0))
            )
    problems += [make_khuri_maxcut(100, shuffle=True, random_state=0), load_gset("G1")]
    return dict(zip(PUBLISHED, problems, strict=True))


def with_its_optimum(graph):
    """Twenty nodes have few enough cuts to try them all."""
    blocks = np.array_split(np.arange(2**19), 64)
    optimum = max(graph.evaluate(block[:, None] >> np.arange(20) & 1).max() for block in blocks)
    return MaxCut(graph.to_networkx(), best_known=optimum)


def published(name, method):
    """Return the paper's mean, hit rate and seconds, as it prints them."""
    return PUBLISHED[name].split(",")[PAPERS_METHODS.index(method)].split()


def cells(row):
    """Return the quality and the time of a row of the summary, each beside the paper's."""
    name, method = row["problem"], row["optimizer"]
    mean = row["mean"] - row["target"] * (name in GROUPS["subset sum"])
    quality, time = f"{mean:.2f}, {row['hit_rate']:.0%}", f"{row['seconds']:.3f}"
    if method not in PAPERS_METHODS:
        return quality, time
    mean, hits, seconds = published(name, method)
    return f"{quality} ({mean}, {hits}%)", f"{time} ({seconds})"


def print_tables(summary, methods):
    for k, title in enumerate(["mean and hit rate", "mean seconds"]):
        for number, (group, names) in enumerate(GROUPS.items(), 4 + 3 * k):
            print(f"\nTable {number}: {title} on {group}\n")
            print("| method |", " | ".join(names), "|\n|" + "---|" * (1 + len(names)))
            for method in methods:
                print(f"| {method} |", " | ".join(cells(summary[method, n])[k] for n in names), "|")


def save_figures(study, summary, methods, problems, folder):
    def panels(count, width=6):
        return np.atleast_1d(Figure((width * count, 4), layout="constrained").subplots(1, count))

    figures = {3: plot_hit_rates(study, panels(1, 12)[0])}
    figures[7] = plot_timings(study, panels(1, 12)[0], optimizer="HySyS")
    for offset, names in enumerate(GROUPS.values()):
        for ax, name in zip(panels(3), names[-3:], strict=True):
            result = methods["HySyS"].fit(problems[name]).result_
            figures[4 + offset] = plot_convergence(result, ax)
            ax.set_title(name)
        ax = figures[8 + offset] = panels(1, 7)[0]
        for method in methods:
            ratios = [summary[method, n]["seconds"] / summary["HySyS", n]["seconds"] for n in names]
            ax.plot(names, ratios, marker="o", label=method)
        ax.set(yscale="log", ylabel="time as a multiple of HySyS's")
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for number, ax in figures.items():
        ax.figure.savefig(folder / f"figure{number}.png")


@click.command(help=__doc__)
@click.argument("cut20_folder", required=False, type=click.Path(exists=True, path_type=Path))
@click.option("--runs", default=30, show_default=True)
@click.option("--evaluations", default=600_000, show_default=True)
@click.option("--device", default="auto", show_default=True)
@click.option("--output", default="paper", show_default=True, type=click.Path(path_type=Path))
def main(cut20_folder, runs, evaluations, device, output):
    # At a small budget the paper's mesh cannot have its full width.
    warnings.filterwarnings("ignore", "The mesh narrows")
    shared = {"max_evaluations": evaluations, "random_state": 0}
    methods = {
        "RS": RandomSearchOptimizer(device=device, **shared),
        "uGA": MicroGAOptimizer(**shared),
        "SNS": SNSOptimizer(device=device, **shared),
        "HySyS": HySySOptimizer.from_paper(device=device, **shared),
        "default": HySySOptimizer(presolve=False, device=device, **shared),
    }
    problems = instances(cut20_folder)
    output.mkdir(parents=True, exist_ok=True)
    study = compare(methods, problems, runs, path=output / "runs.jsonl")
    summary = {(row["optimizer"], row["problem"]): row for row in study.summary()}
    print("The paper's figures are in brackets. Means of subset sums are relative to the optimum.")
    if not cut20_folder:
        print("The two cut20 graphs are generated, so the paper's means do not apply to them.")
    print_tables(summary, methods)
    print()
    for test in study.tests():
        print(f"{test['problem']}: {test['test']}, p = {test['p_value']:.2g}")
    save_figures(study, summary, methods, problems, output)


if __name__ == "__main__":
    main()
