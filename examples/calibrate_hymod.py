"""Calibrate HYMOD, a rainfall-runoff model of five parameters, and plot the hydrograph.

    python examples/calibrate_hymod.py                          # a synthetic series
    python examples/calibrate_hymod.py days.csv --area 1.783    # your own catchment

The file has a line for each day: the date as 2012-01-31 or 31.01.2012, rainfall in mm, potential
evaporation in mm, and discharge in l/s, which may be empty, nan or NA.
"""

import csv
import math
from datetime import datetime
from pathlib import Path
from typing import Any

import click
import numba
import numpy as np
from matplotlib.figure import Figure

from hysysopt import ContinuousProblem, SCEOptimizer

BOUNDS = {
    "cmax": (1, 500),
    "b": (0.1, 2),
    "alpha": (0.1, 0.99),
    "Ks": (0.001, 0.1),
    "Kq": (0.1, 0.99),
}
KNOWN = {"cmax": 200, "b": 0.5, "alpha": 0.6, "Ks": 0.03, "Kq": 0.5}
EMPTY = (0.0,) * 5


@numba.njit
def one_day(x: Any, stores: Any, rain: float, evaporation: float) -> tuple[Any, float]:
    """Return the stores after a day, and its discharge in mm. No arrays: a GPU can run it."""
    cmax, b, alpha, ks, kq = x[0], x[1], x[2], x[3], x[4]
    soil, slow, first, second, third = stores
    capacity = cmax / (b + 1)
    level = cmax * (1 - abs(1 - soil / capacity) ** (1 / (b + 1)))
    overflow = max(rain - cmax + level, 0.0)
    rain -= overflow
    wetted = capacity * (1 - abs(1 - min((level + rain) / cmax, 1.0)) ** (b + 1))
    runoff = overflow + max(rain - (wetted - soil), 0.0)
    soil = max(wetted - evaporation * wetted / capacity, 0.0)
    slow += (1 - alpha) * runoff
    first += alpha * runoff
    second += kq * first
    third += kq * second
    stores = soil, (1 - ks) * slow, (1 - kq) * first, (1 - kq) * second, (1 - kq) * third
    return stores, ks * slow + kq * third


def rmse(x: Any, data: Any) -> float:
    days, litres_per_mm, warm_up = data
    stores, total, count = EMPTY, 0.0, 0
    for day in range(len(days)):
        stores, discharge = one_day(x, stores, days[day, 0], days[day, 1])
        if day >= warm_up and not math.isnan(days[day, 2]):
            total += (litres_per_mm * discharge - days[day, 2]) ** 2
            count += 1
    return math.sqrt(total / count)


def hymod_problem(days: Any, area: float, warm_up: int) -> ContinuousProblem:
    return ContinuousProblem(rmse, BOUNDS, data=(days, area * 1e6 / 86400, warm_up), name="HYMOD")


def simulate(x: Any, days: Any, area: float) -> Any:
    stores, discharges = EMPTY, np.empty(len(days))
    for day, (rain, evaporation, _) in enumerate(days):
        stores, discharges[day] = one_day(x, stores, rain, evaporation)
    return discharges * area * 1e6 / 86400


def synthetic_days(area: float) -> Any:
    rng, season = np.random.default_rng(0), np.arange(4 * 365) * 2 * np.pi / 365
    rain = rng.exponential(6, len(season)) * (rng.random(len(season)) < 0.4)
    days = np.column_stack([rain, 1.8 - 1.5 * np.cos(season), np.zeros(len(season))])
    days[:, 2] = simulate(np.array([*KNOWN.values()], float), days, area)
    return days


def read_days(path: Path) -> Any:
    lines = path.read_text("utf-8-sig", errors="replace").splitlines()
    separator = max("\t;,", key="".join(lines[1:2]).__contains__)
    dates, days = [], []
    for number, row in enumerate(csv.reader(lines, delimiter=separator), start=1):
        is_header = number == 1 and not "".join(row).strip()[:1].isdigit()
        if is_header or not "".join(row).strip():
            continue
        try:
            date, rain, evaporation, discharge = map(str.strip, row)
            dates.append(datetime.strptime(date, "%d.%m.%Y" if "." in date else "%Y-%m-%d"))
            discharge = math.nan if discharge in ("", "NA") else float(discharge)
            days.append([float(rain), float(evaporation), discharge])
            if not all(0 <= each < math.inf for each in days[-1][: 3 - math.isnan(discharge)]):
                raise ValueError("an amount is negative or unknown")
            if (dates[-1] - dates[0]).days != len(dates) - 1:
                raise ValueError("this is not the day after the last")
        except ValueError as error:
            raise click.ClickException(
                f"{path}, line {number}: expected a date, rainfall, evaporation and discharge, "
                f"in UTF-8 with decimal points; got {lines[number - 1]!a:.80}: {error!s:.80}."
            ) from None
    return np.array(days).reshape(-1, 3)


def plot(days: Any, simulated: Any, warm_up: int, output: Path) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="day", ylabel="discharge (l/s)")
    axes.axvspan(0, warm_up, color="0.9", label="warm-up")
    axes.plot(days[:, 2], color="black", linewidth=0.8, label="observed")
    axes.plot(simulated, color="tab:orange", linewidth=0.8, label="HYMOD")
    axes.legend()
    figure.savefig(output, dpi=150)


@click.command(help=__doc__.replace("\n\n    ", "\n\n\b\n    "))
@click.argument("file", required=False, type=click.Path(True, dir_okay=False, path_type=Path))
@click.option("--area", default=1.783, type=click.FloatRange(0, min_open=True), help="In km2.")
@click.option("--warm-up", default=366, type=click.IntRange(0), help="Days left out of the RMSE.")
@click.option("--output", default="hydrograph.png", type=click.Path(path_type=Path))
def main(file: Path | None, area: float, warm_up: int, output: Path) -> None:
    if not output.parent.is_dir():
        raise click.ClickException(f"--output: there is no folder {output.parent}.")
    days = read_days(file) if file else synthetic_days(area)
    if np.isnan(days[warm_up:, 2]).all():
        raise click.ClickException(f"No discharge is left after {warm_up} days; lower --warm-up.")
    result = SCEOptimizer(random_state=0).fit(hymod_problem(days, area, warm_up)).result_
    print(f"RMSE {result.best.value:.4f} l/s for {area} km2, after {result.n_evaluations} runs")
    for name, value in result.best.decoded.items():
        print(f"{name:6}{value:10.4f}" + f"  (known: {KNOWN[name]})" * (not file))
    plot(days, simulate(result.best.x, days, area), warm_up, output)
    print(f"The hydrograph is in {output}.")


if __name__ == "__main__":
    main()
