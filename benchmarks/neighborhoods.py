"""Moves evaluated a second by tabu search, as the neighbourhood grows."""

from collections.abc import Iterator
from typing import Any

from joblib import cpu_count

from benchmarks.report import has_gpu, print_table, times_as
from hysysopt import NeighborhoodSearch
from hysysopt.datasets import make_qap, make_qubo
from hysysopt.neighborhood import KFlip, Swap

SECONDS = 0.5


def main() -> None:
    """Print millions of moves a second on one core, on all, and on the GPU if there is one."""
    on_gpu = ("GPU", "GPU / 1 core") if has_gpu() else ()
    print_table(("problem", "moves", "size", "1 core", f"{cpu_count()} cores", *on_gpu), _rows())


def _rows() -> Iterator[list[Any]]:
    cases = [(f"QAP of {n:,}", make_qap(n, random_state=0), Swap()) for n in (30, 100, 300)]
    for n in 100, 1000:
        qubo = make_qubo(n, random_state=0)
        cases += [(f"QUBO of {n:,}", qubo, KFlip(k)) for k in (1, 2, 3)]
    places = [("cpu", 1), ("cpu", None)] + [("cuda", None)] * has_gpu()
    for name, problem, moves in cases:
        rates = [_rate(problem, moves, *place) for place in places]
        cells = [name, f"`{moves}`", f"{moves.size(problem.n_variables):,}"]
        ratios = [times_as(rate / rates[0]) for rate in rates[2:]]
        yield [*cells, *(f"{rate / 1e6:,.0f}" for rate in rates), *ratios]


def _rate(problem: Any, moves: Any, device: str, n_threads: int | None) -> float:
    optimizer = NeighborhoodSearch(moves, time_limit=SECONDS, device=device, n_threads=n_threads)
    result = optimizer.fit(problem).result_
    return result.n_evaluations / result.seconds
