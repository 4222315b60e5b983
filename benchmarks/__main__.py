"""``python -m benchmarks`` prints the tables of the manual."""

from collections.abc import Callable
from pathlib import Path

import click

from benchmarks import (
    assignments,
    calibration,
    constrained,
    dense,
    endurance,
    exact,
    gecode,
    graphs,
    gset,
    islands,
    landscape,
    large_models,
    latency,
    models,
    neighborhoods,
    paper,
    parsing,
    penalties,
    race,
    reading,
    reads,
    scale,
    structured,
    throughput,
    tuning,
)
from benchmarks.report import machine

_ANNEALERS = "dwave-samplers", "openjij", "simulated-bifurcation"
# Each part, and the packages of its peers.
PARTS = {
    "gset": _ANNEALERS,
    "large": (),
    "pass": (),
    "race": _ANNEALERS,
    "dense": (),
    "kernels": (),
    "busy": (),
    "cores": (),
    "scale": (),
    "latency": (),
    "reads": ("dwave-samplers",),
    "exact": (),
    "paper": (),
    "paper-speed": (),
    "constrained": (),
    "penalties": ("dwave-samplers", "scikit-learn"),
    "structured": ("dwave-samplers", "highspy", "ortools", "localmip"),
    "large-models": (),
    "models": ("highspy", "openjij", "pulp"),
    "graphs": ("networkx", "ortools"),
    "landscape": ("pymoo",),
    "interruptions": (),
    "leaks": (),
    "islands": ("joblib",),
    "qap": ("scipy",),
    "neighborhoods": (),
    "spotpy": ("spotpy",),
    "complexes": (),
    "gecode": (),
    "counting": (),
    "lns": (),
    "examples": (),
    "parsing": ("lark",),
    "reading": ("networkx",),
    "tuning": ("scikit-learn",),
}


@click.command()
@click.argument("parts", nargs=-1, required=True, type=click.Choice(PARTS))
@click.option("--device", default="cpu", type=click.Choice(["cpu", "cuda"]))
@click.option("--only", multiple=True, help="Only this instance or table. May be repeated.")
@click.option("--peer-seconds", default=3.0, help="For each peer, Gset graph and sweep count.")
@click.option("--jobs", default=1, help="Peers' runs side by side; at most half the cores.")
@click.option(
    "--data",
    envvar="HYSYSOPT_DATA",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder of public instances, which are left out without it.",
)
def main(
    parts: tuple[str, ...],
    device: str,
    only: tuple[str, ...],
    peer_seconds: float,
    jobs: int,
    data: Path | None,
) -> None:
    """Measure these parts."""
    packages = dict.fromkeys(peer for part in parts for peer in PARTS[part])
    if device == "cpu":
        packages.pop("simulated-bifurcation", None)
    else:
        only_on_cpu = {"ortools", "localmip"} | (
            {"openjij", "pulp"} if "models" in parts else set()
        )
        packages = {name: None for name in packages if name not in only_on_cpu}
    print(machine("numba", *packages))
    measure: dict[str, Callable[[], None]] = {
        "gset": lambda: gset.tts(only, device, peer_seconds, jobs),
        "large": lambda: gset.large(only, device),
        "pass": lambda: gset.one_pass(device),
        "race": lambda: race.main(only, device, jobs),
        "dense": lambda: dense.main(device),
        "kernels": lambda: throughput.kernels(only, device),
        "busy": lambda: throughput.busy_share(only),
        "cores": lambda: throughput.scaling(only),
        "scale": lambda: scale.main(device),
        "latency": latency.main,
        "reads": lambda: reads.main(device),
        "exact": lambda: exact.main(data),
        "paper": lambda: paper.main(data, device),
        "paper-speed": lambda: paper.speed(data, device),
        "constrained": lambda: constrained.main(data),
        "penalties": penalties.main,
        "structured": lambda: structured.main(data, only, device, jobs),
        "large-models": large_models.main,
        "models": lambda: models.main(data, only, device),
        "graphs": lambda: graphs.main(data, only, device),
        "landscape": landscape.main,
        "interruptions": lambda: endurance.interruptions(only, device),
        "leaks": lambda: endurance.leaks(device),
        "islands": lambda: islands.main(device),
        "qap": lambda: assignments.main(data, only, device),
        "neighborhoods": neighborhoods.main,
        "spotpy": lambda: calibration.beside_spotpy(data),
        "complexes": calibration.complexes,
        "gecode": gecode.one_core,
        "counting": gecode.counting,
        "lns": lambda: gecode.lns(device),
        "examples": lambda: gecode.examples(data),
        "parsing": parsing.main,
        "reading": reading.main,
        "tuning": lambda: tuning.main(device),
    }
    for part in parts:
        measure[part]()


if __name__ == "__main__":
    main()
