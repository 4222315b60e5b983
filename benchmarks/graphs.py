"""The graph kinds, beside networkx's heuristics and CP-SAT."""

import heapq
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import networkx as nx
import numpy as np
import psutil
import scipy.sparse as sp

from benchmarks.report import duration, megabytes, print_table
from benchmarks.timing import SETUPS
from hysysopt import Clique, Coloring, HySySOptimizer, IndependentSet, MaxKCut
from hysysopt.datasets import load_gset, read

N_SEEDS = 3
# Each file, with its kind, its best-known value and its time limit.
PUBLIC = {
    "independent_set/frb45-21-3.gph.gz": ("independent-set", 45, 10),
    "independent_set/frb59-26-2.gph.gz": ("independent-set", 59, 10),
    "independent_set/sorrell7.gph.gz": ("independent-set", 198, 10),
    "independent_set/brock800-1.gph.gz": ("independent-set", 23, 10),
    "independent_set/C500-9.gph.gz": ("independent-set", 57, 10),
    "independent_set/socfb-trinity100.gph.gz": ("independent-set", 499, 10),
    "clique/brock400_2.clq.gz": ("clique", 29, 10),
    "clique/keller5.clq.gz": ("clique", 27, 10),
    "clique/p_hat1500-1.clq.gz": ("clique", 12, 10),
    "colouring/DSJC125.5.col.gz": ("coloring", 17, 30),
    "colouring/DSJC250.5.col.gz": ("coloring", 28, 30),
    "colouring/DSJC500.5.col.gz": ("coloring", 47, 30),
    "colouring/le450_15c.col.gz": ("coloring", 15, 30),
    "colouring/r250.5.col.gz": ("coloring", 65, 30),
}
N_LARGE, LARGE_SECONDS = 1_000_000, 9.0


def main(data: Path | None, only: tuple[str, ...], device: str) -> None:
    """Print the table of public instances. ``only`` may name them, "large" or "k-cut"."""
    setup, has_peers = "GPU" if device == "cuda" else "two cores", device == "cpu"
    chosen = [path for path in PUBLIC if not only or _name_of(path) in only]
    if data and chosen:
        header = ["instance", "kind", "nodes", "best known", setup, "seeds", "reached after"]
        rows = (_row(data, path, setup, has_peers) for path in chosen)
        print_table(header + ["networkx", "its time", "CP-SAT"] * has_peers, rows)
    if has_peers and (not only or "large" in only):
        header = ["kind", "value", "greedy", "reached after", "fit", "whole process"]
        print_table(header, map(_large_row, (IndependentSet, Clique, Coloring)))
    if not only or "k-cut" in only:
        print_table(["graph", "k", "1 s", "10 s"], _k_cut_rows(setup))


def _name_of(path: str) -> str:
    return Path(path).name.rsplit(".", 2)[0]


def _row(data: Path, path: str, setup: str, has_peers: bool) -> list[Any]:
    """A fit ends early at the best-known value, which saves time and changes no figure."""
    kind, best_known, seconds = PUBLIC[path]
    problem = read(data / path, kind=kind)
    optimizer = HySySOptimizer(time_limit=seconds, target=best_known, **SETUPS[setup])
    results = [optimizer.set_params(random_state=k).fit(problem).result_ for k in range(N_SEEDS)]
    values = sorted(each.best.value for each in results)
    times = [_time_to(median(values), each.history, problem.sense) for each in results]
    spread = f"{values[0]} to {values[-1]}" if values[0] < values[-1] else "all equal"
    row = [_name_of(path), kind, f"{problem.n_variables:,}", best_known, median(values), spread]
    row.append(duration(median(times)))
    if has_peers:
        graph, started = problem.to_networkx(), perf_counter()
        solution = _networkx(kind, graph)
        row += [_checked(problem, solution), duration(perf_counter() - started)]
        # OR-Tools brings its own HiGHS, which cannot be loaded beside highspy's.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            solution = pool.submit(_cp_sat, kind, graph, solution, seconds).result()
        row.append(_checked(problem, solution))
    return row


def _time_to(value: float, history: Any, sense: str) -> float:
    is_as_good = history["value"] >= value if sense == "max" else history["value"] <= value
    return history["seconds"][is_as_good & history["feasible"]].min(initial=np.inf)


def _checked(problem: Any, solution: Any) -> Any:
    is_feasible = solution is not None and problem.is_feasible(solution)
    return problem.evaluate(solution) if is_feasible else "none"


def _networkx(kind: str, graph: nx.Graph) -> Any:
    """Return the best solution of its heuristics."""
    if kind == "coloring":
        strategies = "largest_first", "smallest_last", "DSATUR"
        return min((nx.greedy_color(graph, each) for each in strategies), key=_n_colours)
    conflicts = nx.complement(graph) if kind == "clique" else graph
    found = [{*nx.maximal_independent_set(conflicts, seed=seed)} for seed in range(100)]
    found.append({*conflicts} - nx.approximation.min_weighted_vertex_cover(conflicts))
    with suppress(RecursionError):
        found.append(nx.approximation.ramsey_R2(conflicts)[1])
    return max(found, key=len)


def _n_colours(colours: dict[Any, int]) -> int:
    return len({*colours.values()})


def _cp_sat(kind: str, graph: nx.Graph, start: Any, seconds: float) -> Any:
    """Solve the textbook model with two workers, with networkx's solution as a hint."""
    from ortools.sat.python import cp_model

    model, solver = cp_model.CpModel(), cp_model.CpSolver()
    if kind == "coloring":
        k = _n_colours(start)
        x = {node: model.new_int_var(0, k - 1, "") for node in graph}
        for u, v in graph.edges:
            model.add(x[u] != x[v])
        model.add_max_equality(highest := model.new_int_var(0, k - 1, ""), x.values())
        model.minimize(highest)
    else:
        x = {node: model.new_bool_var("") for node in graph}
        for u, v in nx.non_edges(graph) if kind == "clique" else graph.edges:
            model.add_at_most_one(x[u], x[v])
        model.maximize(sum(x.values()))
    for node in graph:
        model.add_hint(x[node], start[node] if kind == "coloring" else node in start)
    solver.parameters.max_time_in_seconds, solver.parameters.num_workers = seconds, 2
    is_solved = solver.solve(model) in (cp_model.OPTIMAL, cp_model.FEASIBLE)
    return [solver.value(x[node]) for node in graph] if is_solved else None


def _large_graph() -> sp.csr_array:
    ends = np.sort(np.random.default_rng(0).integers(N_LARGE, size=(2, 5 * N_LARGE)), axis=0)
    ends = ends[:, ends[0] < ends[1]]
    return sp.csr_array((np.ones(ends.shape[1], bool), ends), (N_LARGE, N_LARGE))


def _large_row(kind: Callable[..., Any]) -> list[Any]:
    """The fit has a process of its own, after one that fills the cache of kernels."""
    for _ in range(2):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            process, peak = psutil.Process(pool.submit(os.getpid).result()), 0
            future = pool.submit(_fit_large, kind)
            while wait([future], timeout=0.01).not_done:
                peak = max(peak, process.memory_info().rss)
    (history, seconds, reason), cells = future.result(), ["", ""]
    if kind is IndependentSet:
        greedy = _minimum_degree_greedy(_large_graph())
        cells = [f"{greedy:,}", duration(_time_to(greedy + 1, history, "max"))]
    value = f"{history['value'][-1]:,}" + ", optimal" * (reason == "optimal")
    return [kind.__name__, value, *cells, duration(seconds), megabytes(peak)]


def _fit_large(kind: Callable[..., Any]) -> tuple[Any, float, str]:
    optimizer = HySySOptimizer(time_limit=LARGE_SECONDS, random_state=0, **SETUPS["two cores"])
    result = optimizer.fit(kind(_large_graph())).result_
    return result.history, result.seconds, result.stop_reason


def _minimum_degree_greedy(upper: sp.csr_array) -> int:
    """Take a node of the least degree and remove its neighbours, until no node is left."""
    graph = upper + upper.T
    lists = [each.tolist() for each in np.split(graph.indices, graph.indptr[1:-1])]
    degrees, size = [*map(len, lists)], 0
    heap = sorted(zip(degrees, range(len(lists)), strict=True))
    while heap:
        degree, node = heapq.heappop(heap)
        if degree == degrees[node]:
            gone, size = [node, *(each for each in lists[node] if degrees[each] >= 0)], size + 1
            for each in gone:
                degrees[each] = -1
            for other in (other for each in gone for other in lists[each] if degrees[other] >= 0):
                degrees[other] -= 1
                heapq.heappush(heap, (degrees[other], other))
    return size


def _k_cut_rows(setup: str) -> Iterator[list[Any]]:
    for name in "G22", "G27", "G35":
        problem, row = MaxKCut(load_gset(name).to_networkx(), 4), [name, 4]
        for seconds in 1, 10:
            optimizer = HySySOptimizer(time_limit=seconds, **SETUPS[setup])
            fits = (optimizer.set_params(random_state=k).fit(problem) for k in range(N_SEEDS))
            row.append(f"{median(each.best_.value for each in fits):,}")
        yield row
