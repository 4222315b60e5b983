"""A `Model` from files, from PuLP and from dicts, each beside a peer."""

import csv
import json
import math
import re
import subprocess
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np

from benchmarks import encodings, programs
from benchmarks.report import duration, print_table
from benchmarks.timing import SETUPS
from hysysopt import QUBO, HySySOptimizer, Model
from hysysopt.datasets import load_gset, read

SECONDS, N_SEEDS = 5, 3
SPIN = range(-1, 2, 2)
# The time limit of each instance that only a Model can hold.
NEW_FILES = {"autocorr": 5, "QPLIB_2036": 10, "ms_0": 30}


def main(data: Path | None, only: tuple[str, ...], device: str) -> None:
    """Print the tables that ``only`` names, or all of them."""
    setup = "GPU" if device == "cuda" else "two cores"
    tables = {
        "files": (("file", "best known", "solve", "verify", "independent", "arrays"), _file_rows),
        "new": (("file", "best known", setup, "seeds", "median time"), _new_rows),
        "plan": (("seed", "hysysopt, 2 s", "HiGHS, 20 s", "its bound", "behind"), _plan_rows),
        "cubic": (("terms", "seed", "hysysopt, 1 s", "OpenJij, 10 s", "its setting"), _cubic_rows),
        "building": (("model", "built in", "first fit compiles for"), _building_rows),
        "qubo": (("graph", "QUBO", "Model"), _qubo_rows),
    }
    for name, (header, rows) in tables.items():
        if (name in only or not only) and (data or name not in ("files", "new")):
            print_table(header, rows(data, setup))


def _files(data: Path) -> Iterator[tuple[Path, int]]:
    with (data / "structured.csv").open() as file:
        for row in csv.DictReader(file):
            if re.search(r"\.(lp|mps|opb)\.gz$", row["path"]):
                yield data / row["path"], int(row["best_known"])


def _fitted(problem: Any, setup: str, seconds: float, target: Any = None, seed: int = 0) -> Any:
    optimizer = HySySOptimizer(time_limit=seconds, target=target, random_state=seed)
    with warnings.catch_warnings(action="ignore"):
        return optimizer.set_params(**SETUPS[setup]).fit(problem).result_


def _shown(value: Any, is_feasible: bool = True) -> str:
    return f"{value:,.0f}" if is_feasible and value is not None else "none"


def _file_rows(data: Path, setup: str) -> Iterator[list[str]]:
    """Solve each file with the command, and the same instance as a QUBO with constraints."""
    for path, best_known in _files(data):
        with TemporaryDirectory() as folder:
            saved, command = Path(folder, "x.sol"), [sys.executable, "-m", "hysysopt"]
            limits = ["--time-limit", SECONDS, "--target", best_known, "--seed", 0]
            solve = [*command, "solve", path, *limits, "--json", "--output", saved]
            record = json.loads(subprocess.check_output(map(str, solve), stderr=subprocess.DEVNULL))
            verify = subprocess.run([*command, "verify", path, saved], capture_output=True)
            theirs = _by_opb(path, saved) if ".opb" in path.suffixes else _by_highs(path, saved)
        arrays = ""
        if built := (programs.PUBLIC | encodings.PUBLIC).get(path.relative_to(data).as_posix()):
            best = _fitted(built[0](path), setup, SECONDS, best_known).best
            arrays = _shown(best.value, best.feasible)
        ours, verdict = _shown(record["value"], record["feasible"]), ["accepts", "refuses"]
        name = re.sub(r"_(t10|l2)_.*(?=\.lp)", "", path.stem)
        yield [name, _shown(best_known), ours, verdict[verify.returncode], _shown(theirs), arrays]


def _by_highs(path: Path, solution: Path) -> float | None:
    """Return the value of a solution as HiGHS reads both files, or None if it is infeasible."""
    import highspy

    highs, plain = highspy.Highs(), solution.with_name(path.stem)
    plain.write_text(encodings.text_of(path))
    highs.silent()
    highs.readModel(str(plain))
    highs.readSolution(str(solution), 0)
    lp, hessian, found = highs.getLp(), highs.getModel().hessian_, highs.getSolution()
    x, sums = np.array(found.col_value), np.array(found.row_value)
    columns, rows = np.arange(hessian.dim_).repeat(np.diff(hessian.start_)), hessian.index_
    pairs = x[rows] * x[columns] / np.where(rows == columns, 2, 1) @ hessian.value_
    excesses = lp.row_lower_ - sums, sums - lp.row_upper_, lp.col_lower_ - x, x - lp.col_upper_
    return lp.offset_ + x @ lp.col_cost_ + pairs if max(map(max, excesses)) < 1e-9 else None


def _by_opb(path: Path, solution: Path) -> float | None:
    """Like `_by_highs`, for files without negations."""
    x = {name: int(value) for name, value in map(str.split, solution.read_text().splitlines())}
    objective, *constraints, _ = re.sub(r"(?m)^\*.*", "", encodings.text_of(path)).split(";")

    def total(statement: str) -> int:
        terms = re.findall(r"([-+]\d+)((?: x\d+)+)", statement)
        return sum(int(weight) * math.prod(map(x.get, names.split())) for weight, names in terms)

    for each in constraints:
        surplus = total(each) - int(each.rpartition("=")[2])
        if surplus < 0 or (surplus and ">=" not in each):
            return None
    return total(objective)


def _new_rows(data: Path, setup: str) -> Iterator[list[str]]:
    for path, best_known in _files(data):
        for seconds in (NEW_FILES[start] for start in NEW_FILES if path.name.startswith(start)):
            results = [_fitted(read(path), setup, seconds, best_known, k) for k in range(N_SEEDS)]
            values = sorted(r.best.value if r.best.feasible else math.inf for r in results)
            spread = f"{values[0]:,} to {values[-1]:,}" if len({*values}) > 1 else "all equal"
            time = duration(median(result.seconds for result in results))
            yield [path.stem, f"{best_known:,}", f"{median(values):,}", spread, time]


def production_plan(seed: int) -> Any:
    """100 products, of 0 to 20 units each, whose profits follow their use of 10 resources."""
    import pulp

    rng, plan = np.random.default_rng(seed), pulp.LpProblem("plan", pulp.LpMaximize)
    uses = rng.integers(1, 101, (10, 100))
    profits = uses.sum(axis=0) // 10 + rng.integers(1, 51, 100)
    units = [plan.add_variable(f"x{j}", 0, 20, "Integer") for j in range(100)]
    plan += pulp.lpDot(profits.tolist(), units)
    for row in uses.tolist():
        plan += pulp.lpDot(row, units) <= 5 * sum(row)
    return plan


def _plan_rows(_: Any, setup: str) -> Iterator[list[Any]]:
    import pulp

    for seed in range(N_SEEDS):
        plan = production_plan(seed)
        ours = _fitted(Model.from_pulp(plan), setup, 2, seed=seed).best.value
        plan.solve(pulp.HiGHS(msg=False, timeLimit=20, gapRel=0, threads=2))
        theirs, bound = pulp.value(plan.objective), abs(plan.solverModel.getInfo().mip_dual_bound)
        yield [seed, f"{ours:,}", _shown(theirs), _shown(bound), f"{1 - ours / theirs:.4%}"]


def cubic_spin_glass(n: int, n_terms: int, seed: int) -> dict[tuple[int, ...], int]:
    """Random triples of spins, with weights of -1 and 1."""
    rng = np.random.default_rng(seed)
    steps = rng.integers(1, n // 2, (n_terms, 3)) + rng.integers(n, size=(n_terms, 1)) * [1, 0, 0]
    triples = np.sort(steps.cumsum(axis=1) % n).tolist()
    return dict(zip(map(tuple, triples), rng.choice([-1, 1], n_terms).tolist(), strict=True))


def _cubic_rows(_: Any, setup: str) -> Iterator[list[Any]]:
    """OpenJij has one core, and the better of one long read and of ten short ones."""
    import openjij

    sample = openjij.SASampler().sample_hubo
    for n_terms, seed in ((n_terms, seed) for n_terms in (3000, 10_000) for seed in range(N_SEEDS)):
        terms = cubic_spin_glass(1000, n_terms, seed)
        model = Model(terms, domains=dict.fromkeys(range(1000), SPIN))
        ours, started = _fitted(model, setup, 1, seed=seed).best.value, perf_counter()
        sample(terms, "SPIN", num_sweeps=20_000, seed=seed + 1)
        n_sweeps = int(20_000 * 10 / (perf_counter() - started))
        theirs, n_reads = min(
            (sample(terms, "SPIN", num_sweeps=n_sweeps // k, num_reads=k).first.energy, k)
            for k in (1, 10)
        )
        setting = f"{n_reads} of {n_sweeps // n_reads:,} sweeps"
        yield [f"{n_terms:,}", seed, f"{ours:,}", _shown(theirs), setting]


def _building_rows(_: Any, setup: str) -> Iterator[list[str]]:
    """A small model of bits has been fitted before."""
    _fitted(Model(cubic_spin_glass(100, 300, 0)), setup, 1)
    terms = cubic_spin_glass(100_000, 1_000_000, 0)
    named = {tuple(f"x{j}" for j in key): weight / 3 for key, weight in terms.items()}
    cases = {
        "a million whole terms of three spins": (terms, dict.fromkeys(range(100_000), SPIN)),
        "a million real terms of three named integers": (
            named,
            {f"x{j}": range(10) for j in range(100_000)},
        ),
    }
    for name, (objective, domains) in cases.items():
        started = perf_counter()
        model = Model(objective, domains=domains)
        built = perf_counter() - started
        yield [name, duration(built), duration(_fitted(model, setup, 3).compile_seconds)]


def _qubo_rows(_: Any, setup: str) -> Iterator[list[str]]:
    """The median time of 21 whole fits to the best-known cut."""
    for graph in map(load_gset, ["G1", "G11", "G43"]):
        terms: dict[tuple[int, ...], int] = dict.fromkeys(((j,) for j in graph.labels), 0)
        for u, v, weight in graph.to_networkx().edges(data="weight"):
            terms[u, v], terms[u,], terms[v,] = -2 * weight, terms[u,] + weight, terms[v,] + weight
        qubo = QUBO({(key[0], key[-1]): weight for key, weight in terms.items()}, sense="max")
        times = (
            median(_fitted(problem, setup, 5, graph.best_known, k).seconds for k in range(21))
            for problem in (qubo, Model(terms, sense="max"))
        )
        yield [graph.name, *map(duration, times)]
