"""``hysysopt verify``, which checks a solution against its instance."""

import math
from typing import TYPE_CHECKING, Any

import click

from hysysopt.cli import solutions
from hysysopt.cli.instances import STREAM, Source, reads_instance
from hysysopt.cli.printing import aligned, shown, solution_lines

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from hysysopt.core.problem import Problem


@click.command()
@reads_instance("--format")
@click.argument("solution")
def verify(source: Source, solution: str) -> None:
    """Recompute the value of SOLUTION: JSON from solve, a .sol file, or a list of values.

    The exit status is 1 if it is infeasible, or states another value.
    """
    from hysysopt import QAP
    from hysysopt.core.problem import in_brief

    if solution == source.instance == STREAM:
        raise ValueError("Only one of INSTANCE and SOLUTION can be standard input.")
    problem = source.load()
    with click.open_file(solution, "rb") as file:
        content = file.read()
    try:
        record = solutions.from_bytes(content, problem)
        x = _in_order_of(problem, record)
    except ValueError as error:
        raise ValueError(f"{solution}: {error}") from None
    click.echo(aligned(solution_lines(problem, x)))
    value = problem.evaluate(x)
    if not problem.is_feasible(x):
        raise click.ClickException(
            f"The solution breaks a constraint: {in_brief(problem._broken(x))}."
        )
    if broken := record.get("broken"):
        raise click.ClickException(f"The solution's continuous variables break {broken[0]}.")
    if not _agrees(stated := record.get("value", value), value):
        is_inverse = isinstance(problem, QAP) and _agrees(stated, problem.evaluate(x.argsort()))
        hint = " Its inverse has that value: it lists the facility at each location." * is_inverse
        raise click.ClickException(
            f"The solution states the value {stated!r}, not {shown(value)}.{hint}"
        )
    click.echo(
        aligned({"verified": "feasible" + ", and of the value stated" * ("value" in record)})
    )


def _in_order_of(problem: "Problem", record: dict[str, Any]) -> "NDArray[np.number]":
    """Return x in the instance's order. A solution with the same labels may use any order."""
    from hysysopt.datasets.formats.native import label_to_json

    x, labels = record["x"], record.get("labels")
    if len(x) != problem.n_variables:
        raise ValueError(f"expected {problem.n_variables} numbers, one a variable; got {len(x)}.")
    if isinstance(labels, list) and len(labels) == len(x):
        entry_of = dict(zip(map(repr, labels), x, strict=True))
        own = [repr(label_to_json(label)) for label in problem.labels]
        if entry_of.keys() == {*own}:
            x = [entry_of[label] for label in own]
    return problem.as_stack([x])[0]


def _agrees(stated: Any, value: float) -> bool:
    if isinstance(value, float) and isinstance(stated, float):
        # Another program may have summed in another order.
        return math.isclose(stated, value, rel_tol=1e-13)
    return bool(stated == value)
