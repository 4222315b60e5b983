"""``hysysopt convert``, which writes an instance in another format or as another kind."""

from typing import TYPE_CHECKING

import click

from hysysopt.cli.instances import Source, reads_instance, save
from hysysopt.cli.printing import shown

if TYPE_CHECKING:
    from hysysopt.problems.conversion import Conversion


@click.command()
@reads_instance("--from", "--format", metavar="IN")
@click.argument("output", metavar="OUT")
@click.option("--to", metavar="FORMAT", help="The format of OUT, if its suffix does not tell.")
@click.option(
    "--as",
    "posed_as",
    type=click.Choice(["maxcut", "qubo", "ising", "model"], case_sensitive=False),
    help="Pose a MaxCut, a QUBO, an Ising problem or a model as another of these.",
)
def convert(source: Source, output: str, to: str | None, posed_as: str | None) -> None:
    """Write IN, a name or a file, to OUT in another format. Either may be -.

    Whatever the new format loses is named on standard error.
    """
    from hysysopt import datasets

    source.check_output(output, "OUT")
    problem = source.load()
    if posed_as is None:
        save(problem, output, to)
        return
    try:
        conversion = datasets.convert(problem, posed_as)
    except TypeError as error:
        raise click.ClickException(f"--as: {error}") from None
    save(conversion.problem, output, to)
    for note in _way_back(conversion):
        click.echo(f"Note: {note}", err=True)


def _way_back(conversion: "Conversion") -> list[str]:
    """Return notes on how to map a solution of the converted problem back to the original."""
    from hysysopt import Model

    notes, sign, offset = [], conversion.sign, conversion.offset
    if offset or sign < 0:
        formula = f"{shown(offset)} {'+' if sign > 0 else '-'} v" if offset else "-v"
        notes.append(f"a solution of value v in the output has the value {formula} in the input.")
    source, n_unchanged = conversion.source, conversion.source.n_variables
    if isinstance(source, Model) and conversion.problem is not source:
        notes.append(
            f"the first {source._searched.n_variables:,} bits stand for the variables. Each is its "
            "least value plus the steps of its bits that are 1, whose labels are (variable, step)."
        )
        n_unchanged = conversion.first.problem.n_variables  # type: ignore[attr-defined]
    if conversion.problem.n_variables > n_unchanged:
        notes.append(
            "the last node is new. A bit of the input is 1 if its node is across the cut from it."
        )
    return notes
