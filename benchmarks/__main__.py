"""``python -m benchmarks`` prints the tables of docs/benchmarks.md."""

from pathlib import Path

import click

from benchmarks import constrained, gset, landscape, latency, paper, reading, tuning
from benchmarks.report import machine

# Each part, and the packages of its peers.
PARTS = {
    "gset": ("dwave-samplers", "openjij"),
    "latency": (),
    "paper": (),
    "constrained": (),
    "landscape": ("pymoo",),
    "reading": ("networkx",),
    "tuning": ("scikit-learn",),
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--graph", "graphs", multiple=True, help="Only this graph. May be repeated.")
@click.option("--peer-seconds", default=3.0, help="For each peer, graph and sweep count.")
@click.option("--jobs", default=1, help="Peers' runs side by side; at most half the cores.")
@click.option(
    "--device", default="cpu", help="For the default on the paper's problems, and for tuning."
)
@click.option(
    "--data",
    envvar="HYSYSOPT_DATA",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder of public instances, which are left out without it.",
)
def main(
    parts: tuple[str, ...],
    graphs: tuple[str, ...],
    peer_seconds: float,
    jobs: int,
    device: str,
    data: Path | None,
) -> None:
    """Measure these parts, or all of them. A GPU is measured if there is one."""
    parts = parts or tuple(PARTS)
    print(machine("numba", *(peer for part in parts for peer in PARTS[part])))
    if "gset" in parts:
        gset.main(graphs, peer_seconds, jobs)
    if "latency" in parts:
        latency.main()
    if "paper" in parts:
        paper.main(data, device)
    if "constrained" in parts:
        constrained.main(data)
    if "landscape" in parts:
        landscape.main()
    if "reading" in parts:
        reading.main()
    if "tuning" in parts:
        tuning.main(device)


if __name__ == "__main__":
    main()
