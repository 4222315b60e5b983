"""``hysysopt solve``."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hysysopt.cli import figures, solutions
from hysysopt.cli.instances import STREAM, Source, check_distinct, reads_instance
from hysysopt.cli.printing import aligned, solution_lines
from hysysopt.cli.searching import INTERRUPTED, check_search_options, search_options
from hysysopt.core.saving import write_whole

if TYPE_CHECKING:
    from hysysopt.core.problem import Problem
    from hysysopt.core.result import Result


@click.command()
@reads_instance("--format")
@search_options
@click.option("--output", metavar="FILE", help="Save the solution as JSON.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
@click.option("--plot", metavar="FILE", help="Save plots of the search as PNG, SVG or PDF.")
def solve(
    source: Source, output: str | None, as_json: bool, plot: str | None, **parameters: Any
) -> None:
    """Solve INSTANCE: a name such as G1, a file, or - for standard input.

    Without --time-limit or --max-evaluations, the search ends when it no longer gains.
    """
    from hysysopt.hysys.method import HySyS

    check_search_options(parameters)
    check_distinct([source], {"--output": output, "--plot": plot})
    if plot is not None:
        figures.check_plot(plot)
    problem = source.load()

    def report(result: "Result") -> None:
        _deliver(problem, result, output, as_json=as_json)
        if plot is not None:
            figures.plot_run(problem, result, plot)

    try:
        HySyS(verbose=sys.stderr.isatty(), **parameters)._solve(problem, (), report)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


def _deliver(problem: "Problem", result: "Result", output: str | None, *, as_json: bool) -> None:
    if output == STREAM:
        click.echo(solutions.to_bytes(problem, result), nl=False)
        return
    # Whichever of the two fails, the other still delivers the solution.
    try:
        if as_json:
            click.echo(json.dumps(solutions.record_of(problem, result)))
        else:
            click.echo(_summary(problem, result))
    finally:
        if output is not None:
            write_whole(Path(output), solutions.to_bytes(problem, result))


def _summary(problem: "Problem", result: "Result") -> str:
    search = {
        "time": f"{result.seconds:.3f} s, after {result.compile_seconds:.1f} s to load kernels",
        "device": result.device,
        "stopped": f"{result.stop_reason}, after {result.n_evaluations:,} evaluations",
    }
    return aligned(solution_lines(problem, result.best.x) | search)
