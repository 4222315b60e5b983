"""``hysysopt solve``."""

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hysysopt.cli.instances import load_instance
from hysysopt.core.saving import check_writable, write_whole

if TYPE_CHECKING:
    from hysysopt.core.problem import Problem
    from hysysopt.core.result import Result

SOLUTION_FORMAT = {"format": "hysysopt-solution", "version": 1}
_INTERRUPTED = 130


def number(text: str) -> int | float:
    """Read a number, and keep an integer exact."""
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        return float(text)
    raise ValueError(f"expected a number such as 5, 0.5 or 1e8; got {text!a}.")


@click.command()
@click.argument("instance")
@click.option("--time-limit", type=number, metavar="SECONDS", help="Stop after this time.")
@click.option("--max-evaluations", type=number, help="Stop after scoring this many candidates.")
@click.option("--target", type=number, help="Stop at this value or a better one.")
@click.option("--seed", "random_state", type=int, help="Repeat a run that has no time limit.")
@click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda or cuda:N.")
@click.option("--threads", "n_threads", type=int, help="Host threads.  [default: all cores]")
@click.option("--format", metavar="FORMAT", help="The file's format, where it is ambiguous.")
@click.option("--output", type=click.Path(path_type=Path), help="Save the solution as JSON.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
def solve(
    instance: str, format: str | None, output: Path | None, as_json: bool, **parameters: Any
) -> None:
    """Solve INSTANCE: a name such as G1, or a file in the rudy format.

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
        _check_output(output, Path(instance))
    problem = load_instance(instance, format)

    def report(result: "Result") -> None:
        # Whichever of the two fails, the other still delivers the solution.
        try:
            click.echo(json.dumps(_record(result)) if as_json else _summary(problem, result))
        finally:
            if output is not None:
                saved = SOLUTION_FORMAT | {"instance": problem.name} | _record(result)
                write_whole(output, f"{json.dumps(saved)}\n".encode())

    try:
        HySyS(verbose=sys.stderr.isatty(), **parameters)._solve(problem, (), report)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)


def _check_output(output: Path, instance: Path) -> None:
    if output.exists() and instance.exists() and output.samefile(instance):
        raise ValueError(f"--output must not be the instance itself; got {str(output)!r}.")
    check_writable(output)


def _record(result: "Result") -> dict[str, Any]:
    return {
        "value": result.best.value,
        "feasible": result.best.feasible,
        "x": result.best.x.tolist(),
        "stop_reason": result.stop_reason,
        "n_evaluations": result.n_evaluations,
        "seconds": result.seconds,
        "device": result.device,
    }


def _summary(problem: "Problem", result: "Result") -> str:
    value, known = result.best.value, problem.best_known
    lines = {
        "instance": f"{problem.name} ({type(problem).__name__}, {problem.n_variables} variables)",
        "value": f"{value:.15g}" if isinstance(value, float) else value,
    }
    if known is not None:
        gap = known - value if problem.sense == "max" else value - known
        share = f" ({gap / abs(known):.2%})" if known else ""
        lines["gap"] = f"{gap:.15g}{share} to the best known, {known}"
    lines |= {
        "time": f"{result.seconds:.3f} s, after {result.compile_seconds:.1f} s to load kernels",
        "device": result.device,
        "stopped": f"{result.stop_reason}, after {result.n_evaluations:,} evaluations",
    }
    return "\n".join(f"{label:<10}{text}" for label, text in lines.items())
