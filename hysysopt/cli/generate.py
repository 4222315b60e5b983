"""``hysysopt generate``. Each kind is a command that passes its options to a ``make_`` function."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click import Choice

from hysysopt.cli.instances import STREAM, number, save
from hysysopt.core.saving import check_writable, write_whole
from hysysopt.core.text import printable

if TYPE_CHECKING:
    from hysysopt.core.problem import Problem

_MOST_FILES = 1_000_000


@click.group(subcommand_metavar="KIND SIZE [OPTIONS]")
def generate() -> None:
    """Write a generated instance. A seed always gives the same one."""


def _add(kind: str, size: str, summary: str, *options: click.Option) -> None:
    """Add the subcommand for a kind. ``size`` names a parameter of its ``make_`` function."""

    def run(output: str, format: str | None, count: int | None, **given: Any) -> None:
        from hysysopt import datasets

        make = getattr(datasets, f"make_{kind.replace('-', '_')}")
        options = {key: value for key, value in given.items() if value is not None}
        if count is not None:
            first = options.pop("random_state", 0)
            _save_many(partial(make, **options), range(first, first + count), output, format)
            return
        if output != STREAM:
            check_writable(Path(output))
        save(make(**options), output, format)

    shared = [
        click.Option(
            ["--seed", "random_state"], type=click.IntRange(0), help="Fixes the instance."
        ),
        click.Option(
            ["--output"],
            default=STREAM,
            metavar="PATH",
            help="A file, or with --count a folder.  [default: standard output]",
        ),
        click.Option(
            ["--to", "--format", "format"], metavar="FORMAT", help="If the suffix does not tell."
        ),
        click.Option(
            ["--count"],
            type=click.IntRange(1, _MOST_FILES),
            metavar="N",
            help="Write N instances, with the seeds from --seed or 0 on. They are JSON by default.",
        ),
    ]
    parameters = [click.Argument([size], type=number), *options, *shared]
    generate.add_command(click.Command(kind, callback=run, params=parameters, help=summary))


def _save_many(
    make: Callable[..., "Problem"], seeds: range, output: str, format: str | None
) -> None:
    """Write an instance for each seed, and print its path. The names sort by the seed."""
    from hysysopt.datasets.formats import FORMATS, NAME
    from hysysopt.datasets.writing import draft_for

    if output == STREAM:
        raise ValueError("--count needs --output, the folder for the instances.")
    NAME.check("format", format)
    chosen, earlier = FORMATS[format or "json"], None
    for seed in seeds:
        problem = make(random_state=seed)
        if earlier is not None and seed == seeds[1] and problem == earlier:
            warnings.warn("The first two seeds give the same instance.", stacklevel=1)
        name = f"{problem.name}-seed{seed:0{len(str(seeds[-1]))}}"
        path = Path(output, name + [*chosen.suffixes, ".json"][0])
        draft = draft_for(problem._with(name=name), path, chosen.name)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, draft.content)
        click.echo(printable(path))
        earlier = problem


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
    "rb-graph",
    "n_cliques",
    "A graph of the frb family, with a hidden maximum independent set.",
    _option("--clique-size", "[default: N_CLIQUES to the power 0.8]"),
)
_add(
    "planted-coloring",
    "n_nodes",
    "A random graph around a hidden colouring, which is optimal.",
    _option("--n-colors", "[default: 5]"),
    _option("--degree", "The mean degree.  [default: 15]"),
)
_add(
    "qubo",
    "n_variables",
    "A sparse symmetric matrix of integers.",
    _option("--density", "The share of entries that are not 0.  [default: 0.1]"),
    _option("--max-weight", "[default: 100]"),
)
_add(
    "tsp-qubo",
    "n_cities",
    "A tour of random points, as a QUBO with one-hot penalties.",
    _option("--penalty", "[default: the longest distance + 1]"),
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
