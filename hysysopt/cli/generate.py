"""``hysysopt generate``. Each kind is a command that passes its options to a ``make_`` function."""

from pathlib import Path
from typing import Any

import click
from click import Choice

from hysysopt.cli.instances import STREAM, number, save
from hysysopt.core.saving import check_writable


@click.group(subcommand_metavar="KIND SIZE [OPTIONS]")
def generate() -> None:
    """Write a generated instance. A seed always gives the same one."""


def _add(kind: str, size: str, summary: str, *options: click.Option) -> None:
    def run(output: str, format: str | None, **given: Any) -> None:
        from hysysopt import datasets

        if output != STREAM:
            check_writable(Path(output))
        make = getattr(datasets, f"make_{kind.replace('-', '_')}")
        save(
            make(**{key: value for key, value in given.items() if value is not None}),
            output,
            format,
        )

    shared = [
        click.Option(
            ["--seed", "random_state"], type=click.IntRange(0), help="Fixes the instance."
        ),
        click.Option(
            ["--output"], default=STREAM, metavar="FILE", help="[default: standard output]"
        ),
        click.Option(
            ["--to", "--format", "format"], metavar="FORMAT", help="If the suffix does not tell."
        ),
    ]
    parameters = [click.Argument([size], type=number), *options, *shared]
    generate.add_command(click.Command(kind, callback=run, params=parameters, help=summary))


def _option(flag: str, text: str, type: Any = number) -> click.Option:
    return click.Option([flag], type=type, help=text)


def _flag(flag: str, text: str) -> click.Option:
    return click.Option([flag], is_flag=True, help=text)


_add(
    "maxcut",
    "n_nodes",
    "A graph of one of Gset's families, or a regular one.",
    _option(
        "--family",
        "[default: random]",
        Choice(["random", "toroidal", "planar", "complete", "regular"]),
    ),
    _option("--density", "The share of all pairs in a random graph."),
    _option("--degree", "Of a random graph [default: 10] or a regular one [default: 3]."),
    _option("--n-rows", "Of a toroidal grid.  [default: the squarest]"),
    _option("--weights", "[default: one]", Choice(["one", "pm1", "gaussian"])),
)
_add(
    "planted-maxcut",
    "n_nodes",
    "Frustrated loops around a hidden cut, which is optimal.",
    _option("--degree", "The mean degree.  [default: 10]"),
    _option("--loop-length", "[default: 5]"),
)
_add(
    "khuri-maxcut",
    "n_nodes",
    "Khuri's scalable graph, or a random one with real weights.",
    _option("--density", "Make it random, with this share of all pairs."),
    _flag("--shuffle", "Number the nodes at random."),
)
_add(
    "qubo",
    "n_variables",
    "A sparse symmetric matrix of integers.",
    _option("--density", "The share of entries that are not 0.  [default: 0.1]"),
    _option("--max-weight", "[default: 100]"),
)
_add(
    "subset-sum",
    "n_items",
    "Random weights, half of which add up to the capacity.",
    _option("--max-weight", "[default: 10000]"),
)
_add(
    "knapsack",
    "n_items",
    "A knapsack of one of Pisinger's classes.",
    _option(
        "--correlation",
        "Of values and weights.  [default: none]",
        Choice(["none", "weak", "strong"]),
    ),
    _option("--fill", "The capacity's share of the total weight.  [default: 0.5]"),
    _option("--max-weight", "[default: 1000]"),
)
_add(
    "maxsat",
    "n_variables",
    "A formula of random clauses.",
    _option("--n-clauses", "[default: 4.26 a variable]"),
    _option("--clause-length", "[default: 3]"),
    _option("--max-weight", "[default: 1]"),
    _flag("--planted", "Keep the formula satisfiable."),
)
_add(
    "mmdp",
    "k",
    "The deceptive function of K blocks of six bits.",
    _flag("--shuffle", "Scatter each block's bits."),
)
_add(
    "qap",
    "n_facilities",
    "A quadratic assignment of random flows.",
    _option("--family", "Of the distances.  [default: uniform]", Choice(["uniform", "grid"])),
    _option("--max-weight", "[default: 99]"),
)
