"""The INSTANCE argument and its options, and where an instance is saved."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from hysysopt.core.saving import check_writable, write_whole

if TYPE_CHECKING:
    from hysysopt.core.problem import Problem

STREAM = "-"
Command = Callable[..., None]


def number(text: str) -> int | float:
    """Read a number, and keep an integer exact."""
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        return float(text)
    raise ValueError(f"expected a number such as 5, 0.5 or 1e8; got {text!r}.")


_KINDS = "maxcut", "qubo", "ising", "subset-sum", "knapsack", "maxsat", "qap", "mmdp", "model"
_GRAPH_KINDS = "independent-set", "clique", "vertex-cover", "coloring", "max-k-cut"
_READING: dict[str, dict[str, Any]] = {
    "index": {"type": int, "help": "Which instance of a file of several, from 0."},
    "sense": {"type": click.Choice(["min", "max"]), "help": "For a QUBO, if not its format's."},
    "column": {"metavar": "NAME", "help": "A table's column of amounts or weights, or 'none'."},
    "label_column": {"metavar": "NAME", "help": "A table's column of labels for the items."},
    "capacity": {
        "metavar": "[NAME=]NUMBER",
        "multiple": True,
        "help": "Make a table a subset sum or a knapsack. Repeat it for several capacities.",
    },
    "decimal": {"type": click.Choice([".", ","]), "help": "A table's decimal mark, if unclear."},
    "kind": {
        "type": click.Choice(_KINDS + _GRAPH_KINDS, case_sensitive=False),
        "metavar": "KIND",
        "help": f"What the file states, if unclear: {', '.join(_KINDS[:5])}. "
        f"Or what to find in a graph: {', '.join(_GRAPH_KINDS)}.",
    },
    "k": {"type": int, "metavar": "K", "help": "The sets of a max-k-cut, or the colours allowed."},
    "value_column": {"metavar": "NAME", "help": "A knapsack's column of values."},
    "layout": {"type": click.Choice(["list", "matrix"]), "help": "Of a small square table."},
    "header": {"default": None, "help": "Whether a table's first row names its columns."},
    "sheet": {"metavar": "NAME", "help": "Which sheet of a workbook."},
}


class Source(NamedTuple):
    """A catalogue name, a file or standard input, with the options for reading it."""

    instance: str
    format: str | None
    options: dict[str, Any]

    def load(self) -> "Problem":
        """Return the problem."""
        from hysysopt.datasets import reading

        instance, format, options = self
        options = options | {"capacity": _capacities(options["capacity"], options["decimal"])}
        if instance == STREAM:
            return reading.from_bytes(sys.stdin.buffer.read(), Path("stdin"), format, **options)
        return reading.load(instance, format, **options)

    def check_output(self, output: str, called: str) -> None:
        """Refuse an output that is the input, or that cannot be written."""
        if output == STREAM:
            return
        with suppress(OSError):
            own = (
                os.fstat(sys.stdin.fileno())
                if self.instance == STREAM
                else Path(self.instance).stat()
            )
            if Path(output).is_file() and os.path.samestat(own, Path(output).stat()):
                raise ValueError(f"{called} must not be the instance itself; got {output!r}.")
        check_writable(Path(output))


def check_distinct(sources: list[Source], outputs: dict[str, str | None]) -> None:
    """Refuse outputs that are an input or one another, or that cannot be written."""
    seen: dict[Path, str] = {}
    for flag, output in outputs.items():
        if output is not None:
            for source in sources:
                source.check_output(output, flag)
            if (other := seen.setdefault(Path(output).resolve(), flag)) != flag:
                raise ValueError(f"{other} and {flag} must be different files; got {output!r}.")


def _capacities(texts: tuple[str, ...], decimal: str | None) -> Any:
    """Return the repeated --capacity as a list, or as a dict if each names its column."""
    parts = [text.rpartition("=") for text in texts]
    numbers = [_amount(amount, decimal) for _, _, amount in parts]
    columns = [column for column, _, _ in parts]
    if not any(columns):
        return numbers or None
    if len({*columns} - {""}) < len(columns):
        raise ValueError("Each --capacity must name a column of its own, or none may name one.")
    return dict(zip(columns, numbers, strict=True))


def _flags(key: str) -> str:
    return "--header/--no-header" if key == "header" else f"--{key.replace('_', '-')}"


def _amount(text: str, decimal: str | None) -> int | float:
    """Read --capacity as the table's own numbers are read."""
    from hysysopt.datasets.formats.tables import numerals

    marks = [decimal] if decimal else ["."] if "," not in text else numerals.MARKS
    readings = {number(found) for mark in marks if (found := numerals.spelled_plainly(text, mark))}
    if len(readings) != 1:
        raise ValueError(
            "--capacity must be a number like 1234.56, or like 1234,56 with --decimal ,; "
            f"got {text!r}."
        )
    return readings.pop()


def reads_instance(
    *format_flags: str, metavar: str = "INSTANCE", many: bool = False
) -> Callable[[Command], Command]:
    """Give a command the instance and the options for reading it, as its first argument."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_source(instance: Any, format: str | None, **given: Any) -> None:
            options = {key: given.pop(key) for key in _READING}
            sources = [Source(each, format, options) for each in (instance if many else [instance])]
            command(sources if many else sources[0], **given)

        decorators = [
            click.argument("instance", metavar=metavar, nargs=-1 if many else 1, required=True),
            click.option(
                *format_flags, "format", metavar="FORMAT", help="The file's format, if ambiguous."
            ),
            *(click.option(_flags(key), **how) for key, how in _READING.items()),
        ]
        decorated: Command = with_source
        for decorator in reversed(decorators):
            decorated = decorator(decorated)
        return decorated

    return decorate


def save(problem: "Problem", output: str, format: str | None) -> None:
    """Write to a file or standard output. Print the best-known value if the format drops it."""
    from hysysopt.datasets.writing import draft_for

    draft = draft_for(problem, Path(output), format)
    if output == STREAM:
        click.echo(draft.content, nl=False)
    else:
        write_whole(Path(output), draft.content)
    if problem.best_known is not None and draft.format != "json":
        click.echo(
            f"Note: the best-known value is {problem.best_known}. Only the format 'json' keeps it.",
            err=True,
        )
