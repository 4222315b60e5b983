"""``hysysopt compile``, which fills the cache of kernels by solving small problems."""

import warnings
from collections.abc import Callable
from time import perf_counter
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from hysysopt.core.problem import Problem

# Each fit is long enough for the micro-GA and for every search that applies to have a turn.
_SECONDS = 0.25


def _qubos() -> list["Problem"]:
    """Return graphs and matrices of each density and type of weight that has kernels of its own."""
    import numpy as np

    from hysysopt import QUBO, MaxCut
    from hysysopt.datasets import load_gset, make_maxcut, make_tsp_qubo

    # Their degrees, sizes and presolve lead these graphs to different kernels.
    problems = [*map(load_gset, ("G1", "G11", "G14", "G22", "G70", "G77"))]
    # A graph that is too large for the processor's cache has a kernel of its own.
    problems.append(make_maxcut(50_000, density=2e-4, random_state=0))
    # A hub of over 2,048 edges needs a kernel of its own. Presolve would solve a mere star.
    with_hub = np.tri(2100, k=3, dtype=np.int8) - np.tri(2100, dtype=np.int8)
    with_hub[0, 1:] = 1
    others: list[Problem] = [make_tsp_qubo(10, random_state=0), MaxCut(with_hub)]
    rng = np.random.default_rng(0)
    for n, density in (20, 0.5), (34, 0.1), (300, 0.03), (300, 1):
        for weights in (
            rng.integers(-9, 10, (n, n)),
            rng.integers(-999, 999, (n, n)),
            rng.normal(size=(n, n)),
        ):
            matrix = np.triu(weights * (rng.random((n, n)) < density))
            others += [QUBO(matrix), MaxCut(matrix)]
    return [*problems, *others]


def _models() -> list["Problem"]:
    from hysysopt import Linear, Model, OneHot
    from hysysopt.datasets import make_knapsack, make_maxsat, make_subset_sum

    n, domains = 60, dict.fromkeys(range(60), range(9))
    pairs: dict[Any, int] = {(i, (7 * i + 3) % n): i % 5 - 2 for i in range(n)}
    rows = [Linear({i: 1 + i * step % 7 for i in range(n)}, ub=50) for step in (1, 2, 3)]
    groups = [OneHot(range(first, first + 3)) for first in range(0, n, 3)]
    return [
        Model(pairs, constraints=rows),
        Model(pairs, constraints=groups),
        Model(pairs, domains=domains, constraints=rows),
        Model({(i, (i + 1) % n, (i + 5) % n): i % 5 - 2 for i in range(n)}),
        make_maxsat(100, random_state=0),
        *(make_knapsack(size, random_state=0) for size in (30, 20_000)),
        *(make_subset_sum(size, max_weight=10**12, random_state=0) for size in (30, 200)),
    ]


def _graphs() -> list["Problem"]:
    from hysysopt import Clique, Coloring, MaxKCut
    from hysysopt.datasets import make_maxcut, make_rb_graph

    graph = make_maxcut(150, density=0.3, random_state=0)._terms()
    return [make_rb_graph(35, random_state=0), Clique(graph), Coloring(graph), MaxKCut(graph, 3)]


def _assignments() -> list["Problem"]:
    from hysysopt.datasets import make_qap

    return [make_qap(20, random_state=0)]


_GROUPS: dict[str, Callable[[], list["Problem"]]] = {
    "qubo": _qubos,
    "model": _models,
    "graph": _graphs,
    "qap": _assignments,
}


@click.command("compile")
@click.argument("groups", nargs=-1, type=click.Choice(list(_GROUPS)))
@click.option(
    "--device", default="cpu", help="cpu, or cuda for the GPU's kernels.", show_default=True
)
def compile_kernels(groups: tuple[str, ...], device: str) -> None:
    """Fill the cache of kernels, as for a Docker image, so that first fits start at once.

    All groups take a minute or two. The cache serves only this type of processor or GPU.
    """
    from hysysopt.cli import methods

    for group in groups or _GROUPS:
        started = perf_counter()
        for problem in _GROUPS[group]():
            options = {"time_limit": _SECONDS, "device": device, "random_state": 0}
            method = methods.build("default", [problem], bare=True, **options)
            method._check_parameters()
            with warnings.catch_warnings(action="ignore"):
                method._solve(problem, (), lambda result: None)
        click.echo(f"{group}: ready after {perf_counter() - started:.0f} s")
