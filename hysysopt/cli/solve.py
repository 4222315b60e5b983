"""``hysysopt solve``."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hysysopt.cli import solutions
from hysysopt.cli.instances import STREAM, Source, number, reads_instance
from hysysopt.cli.printing import aligned, solution_lines
from hysysopt.core.saving import write_whole

if TYPE_CHECKING:
    from hysysopt.core.problem import Problem
    from hysysopt.core.result import Result

_INTERRUPTED = 130


@click.command()
@reads_instance("--format")
@click.option("--time-limit", type=number, metavar="SECONDS", help="Stop after this time.")
@click.option("--max-evaluations", type=number, help="Stop after scoring this many candidates.")
@click.option("--target", type=number, help="Stop at this value or a better one.")
@click.option("--seed", "random_state", type=int, help="Repeat a run that has no time limit.")
@click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda or cuda:N.")
@click.option("--threads", "n_threads", type=int, help="Host threads.  [default: all cores]")
@click.option("--output", metavar="FILE", help="Save the solution as JSON.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
def solve(source: Source, output: str | None, as_json: bool, **parameters: Any) -> None:
    """Solve INSTANCE: a name such as G1, a file, or - for standard input.

    Without --time-limit or --max-evaluations, the search ends when it no longer gains.
    """
    from hysysopt.hysys.method import HySyS

    for option in solve.params:
        if option.name in parameters:
            try:
                HySyS._allowed[option.name].check(option.name, parameters[option.name])
            except ValueError as error:
                raise click.ClickException(f"{option.opts[0]}: {error}") from None
    if output is not None:
        source.check_output(output, "--output")
    problem = source.load()

    def report(result: "Result") -> None:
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

    try:
        HySyS(verbose=sys.stderr.isatty(), **parameters)._solve(problem, (), report)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)


def _summary(problem: "Problem", result: "Result") -> str:
    search = {
        "time": f"{result.seconds:.3f} s, after {result.compile_seconds:.1f} s to load kernels",
        "device": result.device,
        "stopped": f"{result.stop_reason}, after {result.n_evaluations:,} evaluations",
    }
    return aligned(solution_lines(problem, result.best.x) | search)
