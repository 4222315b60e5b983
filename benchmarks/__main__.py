"""``python -m benchmarks`` prints the tables of docs/benchmarks.md."""

import click

from benchmarks import gset, latency
from benchmarks.report import machine

PARTS = "gset", "latency"


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--graph", "graphs", multiple=True, help="Only this graph. May be repeated.")
@click.option("--peer-seconds", default=3.0, help="For each peer, graph and sweep count.")
@click.option("--jobs", default=1, help="Peers' runs side by side; at most half the cores.")
def main(parts: tuple[str, ...], graphs: tuple[str, ...], peer_seconds: float, jobs: int) -> None:
    """Measure these parts, or all of them. A GPU is measured if there is one."""
    print(machine("numba", "dwave-samplers", "openjij"))
    parts = parts or PARTS
    if "gset" in parts:
        gset.main(graphs, peer_seconds, jobs)
    if "latency" in parts:
        latency.main()


if __name__ == "__main__":
    main()
