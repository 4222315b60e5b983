"""Plots. Each draws on the matplotlib axes that it is given, or on new ones, and returns them."""

import math
from collections.abc import Collection, Mapping
from importlib.util import find_spec
from statistics import fmean
from typing import Any

import numpy as np

from hysysopt.core import checks
from hysysopt.core.result import Result
from hysysopt.core.text import printable
from hysysopt.study.outcome import Study

Axes = Any
_PARTS = {"micro_ga": "\N{GREEK SMALL LETTER MU}GA"}
BESIDE = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}


def plot_convergence(result: Result, ax: Axes = None, *, x: str = "n_evaluations") -> Axes:
    """Plot the best value so far, and apart from it the best and mean of the mesh and micro-GA.

    Parameters
    ----------
    result : Result
    ax : matplotlib axes, optional
    x : {"n_evaluations", "seconds"}, default "n_evaluations"
    """
    checks.one_of("n_evaluations", "seconds").check("x", x)
    ax, trace, gains = axes_for(ax, result, Result), result.trace, result._gains()
    for k, component in enumerate(sorted({*trace["component"].tolist()})):
        rows, name = trace[trace["component"] == component], _PARTS.get(component, component)
        style = {"color": f"C{k}", "marker": "." if len(rows) < 60 else ""}
        # Each line is narrower than the last, so that all stay visible where they coincide.
        ax.plot(rows[x], rows["best"], label=f"{name}, best", linewidth=3 / (1 + 1.5 * k), **style)
        ax.plot(rows[x], rows["mean"], label=f"{name}, mean", linewidth=0.7, alpha=0.5, **style)
    if gains:
        when = [*(getattr(gain, x) for gain in gains), getattr(result, x)]
        values = [*(gain.value for gain in gains), gains[-1].value]
        ax.step(when, values, where="post", label="best so far", color="0.8", linewidth=7, zorder=1)
        _leave_out_the_start(ax, getattr(result, x) / 50)
    ax.set(xlabel="evaluations" if x == "n_evaluations" else x, ylabel="value")
    ax.ticklabel_format(axis="x", scilimits=(-3, 3))
    if ax.lines:
        ax.legend(**BESIDE)
    return ax


def _leave_out_the_start(ax: Axes, until: float) -> None:
    """Fit the y axis to the values after ``until``. The poor first ones would flatten the rest."""
    points = np.concatenate([line.get_xydata() for line in ax.lines])
    later = points[(points[:, 0] >= until) & np.isfinite(points[:, 1]), 1]
    if later.size and (margin := np.ptp(later) / 20):
        ax.set_ylim(later.min() - margin, later.max() + margin)


def plot_hit_rates(study: Study, ax: Axes = None) -> Axes:
    """Plot the share of runs that reached the target, for each problem and optimiser."""
    ax = axes_for(ax, study, Study)
    rates: dict[str, list[float]] = {}
    for row in study.summary():
        rates.setdefault(row["optimizer"], []).append(100 * row["hit_rate"])
    _grouped_bars(ax, study._problems, rates)
    ax.set(ylabel="runs that reached the target (%)", ylim=(0, 108))
    return ax


def plot_time_to_target(study: Study, ax: Axes = None, *, problem: str | None = None) -> Axes:
    """Plot the share of each optimiser's runs that had reached the target by each time.

    Parameters
    ----------
    study : Study
    ax : matplotlib axes, optional
    problem : str, optional
        The name of one problem. By default the runs on all of them count together.
    """
    ax = axes_for(ax, study, Study)
    (checks.one_of(*study._problems) | checks.NONE).check("problem", problem)
    rows = [row for row in study.rows if problem in (None, row["problem"])]
    names, handles = dict.fromkeys(row["optimizer"] for row in rows), []
    times = [t for row in rows for t in (row["seconds_to_target"], row["seconds"]) if t > 0] or [1]
    first, last = min(times) / 1.5, max(times) * 1.5
    for name in names:
        own = [row["seconds_to_target"] for row in rows if row["optimizer"] == name]
        hits = sorted(max(time, first) for time in own if not math.isnan(time))
        shares = 100 * np.append(np.arange(len(hits) + 1), len(hits)) / len(own)
        handles += ax.step([first, *hits, last], shares, where="post")
    ax.set(
        xscale="log", xlabel="seconds", ylabel="runs that reached the target (%)", ylim=(-3, 103)
    )
    ax.legend(handles, map(literal, names), **BESIDE)
    return ax


def plot_timings(source: Result | Study, ax: Axes = None, *, optimizer: str | None = None) -> Axes:
    """Plot where the time went, as shares of the wall time.

    Parts that run side by side overlap, so the shares may add up to more than all of it.

    Parameters
    ----------
    source : Result or Study
        Of a study, the mean over the runs on each problem is shown.
    ax : matplotlib axes, optional
    optimizer : str, optional
        The name of one of a study's optimisers; by default the first.
    """
    ax = axes_for(ax, source, Result, Study)
    groups: Mapping[str, list[Any]] = {"": [source]}
    if isinstance(source, Study):
        names = list(next(iter(source._runs.values())))
        (checks.one_of(*names) | checks.NONE).check("optimizer", optimizer)
        groups = {name: runs[optimizer or names[0]] for name, runs in source._runs.items()}
    parts = dict.fromkeys(part for runs in groups.values() for run in runs for part in run.timings)
    if not parts:
        raise ValueError("There are no timings to plot: the optimiser recorded none.")
    shares = {
        _PARTS.get(part, part): [
            fmean(100 * run.timings.get(part, 0) / run.seconds for run in runs)
            for runs in groups.values()
        ]
        for part in parts
    }
    _grouped_bars(ax, groups, shares)
    ax.set(ylabel="share of the wall time (%)", ymargin=0.08)
    return ax


def _grouped_bars(ax: Axes, groups: Collection[str], series: dict[str, list[float]]) -> None:
    """Draw a bar for each series in each group, with a legend."""
    places, width, handles = np.arange(len(groups)), 0.8 / len(series), []
    for k, heights in enumerate(series.values()):
        handles.append(ax.bar(places + (k + 0.5) * width - 0.4, heights, width))
        ax.bar_label(handles[-1], fmt="%.0f", fontsize="xx-small")
    ax.set_xticks(places, map(literal, groups), rotation=30, ha="right")
    ax.legend(handles, map(literal, series), **BESIDE)


def check_matplotlib() -> None:
    """Raise an ImportError that says how to install matplotlib, if it is missing."""
    if find_spec("matplotlib") is None:
        raise ImportError(
            "Plots need matplotlib: install hysysopt with its plot extra, as in "
            "pip install '.[plot]'."
        )


def axes_for(ax: Axes, subject: Any, *kinds: type) -> Axes:
    if not isinstance(subject, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        article = "an" if wanted[0] in "AEIOU" else "a"
        raise TypeError(f"This plot takes {article} {wanted}; got {type(subject).__name__}.")
    if ax is not None:
        return ax
    check_matplotlib()
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def literal(text: Any) -> str:
    """Escape dollar signs, which matplotlib reads as mathematics, and control characters."""
    return printable(text).replace("$", r"\$")
