"""``hysysopt solve``, which solves one instance."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from hysysopt.cli import figures, methods, solutions
from hysysopt.cli.cluster import on_cluster
from hysysopt.cli.flatzinc import solve_flatzinc
from hysysopt.cli.instances import STREAM, Source, check_distinct, reads_instance
from hysysopt.cli.printing import aligned, shown, solution_lines
from hysysopt.cli.searching import check_search_options, interruptible, search_options
from hysysopt.core.saving import write_whole

if TYPE_CHECKING:
    from hysysopt.core.method import Method
    from hysysopt.core.problem import Problem
    from hysysopt.core.result import Result


@click.command()
@reads_instance("--format")
@click.option(
    "--method",
    "name",
    default="default",
    type=click.Choice(methods.NAMES),
    help="The default is tabu for a QAP, and else hysys.",
)
@search_options
@click.option("--output", metavar="FILE", help="Save the solution as JSON, or a model's as .sol.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
@click.option("--plot", metavar="FILE", help="Save plots of the search as PNG, SVG or PDF.")
@click.option("--checkpoint", metavar="FILE", help="Save the search as it goes, and resume it.")
@click.option(
    "--islands",
    "n_islands",
    type=click.IntRange(1),
    metavar="N",
    help="Run N searches that pool their best.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run the islands on this Dask cluster.")
def solve(
    source: Source,
    name: str,
    output: str | None,
    as_json: bool,
    plot: str | None,
    checkpoint: str | None,
    n_islands: int | None,
    scheduler: str | None,
    **parameters: Any,
) -> None:
    """Solve INSTANCE: a name such as G1, a file, or - for standard input.

    Without --time-limit or --max-evaluations, the search ends when it stops improving.
    A FlatZinc file (.fzn) is searched completely; fzn-hysysopt has more options for it.
    """
    check_search_options(parameters)
    if scheduler is not None and n_islands is None:
        raise ValueError("--scheduler needs --islands.")
    if checkpoint == STREAM:
        raise ValueError("--checkpoint must be a file.")
    if Path(source.instance).suffix.lower() in (".fzn", ".mzn") or source.format == "flatzinc":
        _solve_model(source, parameters)
        return
    check_distinct([source], {"--output": output, "--plot": plot, "--checkpoint": checkpoint})
    if plot is not None:
        figures.check_plot(plot)
    problem = source.load()
    if problem._columns_used and (as_json or output == STREAM):
        click.echo(f"Note: {problem._columns_used}.", err=True)
    method = _method(name, problem, n_islands, verbose=sys.stderr.isatty(), **parameters)

    def report(result: "Result") -> None:
        _deliver(problem, result, output, as_json=as_json)
        if plot is not None:
            figures.plot_run(problem, result, plot)

    with interruptible(), on_cluster(scheduler):
        method._solve(problem, (), report, None if checkpoint is None else Path(checkpoint))


def _solve_model(source: Source, parameters: dict[str, Any]) -> None:
    from hysysopt.csp.problem import from_bytes

    context = click.get_current_context()
    for option in context.command.params:
        is_given = context.get_parameter_source(str(option.name)) != ParameterSource.DEFAULT
        if is_given and option.name not in (*parameters, "instance", "format"):
            raise ValueError(f"{option.opts[0]} does not apply to FlatZinc.")
    with click.open_file(source.instance, "rb") as stream:
        problem = from_bytes(stream.read(), Path(source.instance))
    solve_flatzinc(problem, verbose=sys.stderr.isatty(), **parameters)


def _method(name: str, problem: "Problem", n_islands: int | None, **parameters: Any) -> "Method":
    if n_islands is None:
        method = methods.build(name, [problem], bare=True, **parameters)
    else:
        from hysysopt.islands import IslandOptimizer

        method = IslandOptimizer(methods.build(name, [problem], **parameters), n_islands)
        method = method._in_effect()
    method._check_parameters()
    method._check_problem(problem)
    return method


def _deliver(problem: "Problem", result: "Result", output: str | None, *, as_json: bool) -> None:
    if output == STREAM:
        click.echo(solutions.to_bytes(problem, result, output), nl=False)
        return
    # If either printing or saving fails, the other still delivers the solution.
    try:
        if as_json:
            click.echo(json.dumps(solutions.record_of(problem, result)))
        else:
            click.echo(_summary(problem, result))
    finally:
        if output is not None:
            write_whole(Path(output), solutions.to_bytes(problem, result, output))


def _summary(problem: "Problem", result: "Result") -> str:
    report = result.presolve
    found = (
        {"presolve": "; ".join(str(report).splitlines())} if report and report.has_findings else {}
    )
    search = {
        "time": f"{result.seconds:.3f} s, after {result.compile_seconds:.1f} s to load kernels",
        "device": result.device,
        "stopped": f"{result.stop_reason}, after {result.n_evaluations:,} evaluations",
    }
    bound = _bound_line(problem, result)
    return aligned(solution_lines(problem, result.best.x) | bound | found | search)


def _bound_line(problem: "Problem", result: "Result") -> dict[str, str]:
    """Return the proved bound and the gap to it, unless it is too loose to say anything.

    That of a graph is if it takes every edge or node to be at its best.
    """
    from hysysopt.problems.graphs.base import GraphKind
    from hysysopt.problems.quadratic import QuadraticProblem

    best, bound, searched = result.best, result.bound, problem._searched
    is_plain = isinstance(searched, QuadraticProblem) and not searched._has_program_form
    is_loose = is_plain or (isinstance(problem, GraphKind) and bound == problem._bound)
    if bound is None or not best.feasible or is_loose:
        return {}
    gap, size = abs(best.value - bound), abs(best.value)
    return {"bound": f"{shown(bound)}, a gap of {gap / size:.2%}"} if 0 < gap < size else {}
