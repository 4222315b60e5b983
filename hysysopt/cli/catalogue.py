"""``hysysopt list``."""

from collections.abc import Sequence

import click


@click.command("list")
def catalogue() -> None:
    """Show the named instances and the file formats."""
    from hysysopt.datasets import gset
    from hysysopt.datasets.formats import FORMATS

    instances = [
        (name, gset.in_words(recipe), f"{gset.n_nodes_of(recipe)}", recipe["best_known"])
        for name, recipe in gset.recipes().items()
    ]
    formats = [
        (
            each.name,
            " ".join(each.suffixes),
            ", ".join(kind.__name__ for kind in each.kinds) if len(each.kinds) < 3 else "any",
            each.description,
        )
        for each in FORMATS.values()
    ]
    _print_table([("instance", "graph", "nodes", "best known"), *instances])
    click.echo()
    _print_table([("format", "suffixes", "kinds", "holds"), *formats])


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())
