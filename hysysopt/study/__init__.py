"""Repeated runs of several optimisers, their statistics, and plots."""

from hysysopt.study.drawings import plot_cut, plot_nodes
from hysysopt.study.outcome import Study
from hysysopt.study.plots import (
    plot_convergence,
    plot_hit_rates,
    plot_time_to_target,
    plot_timings,
)
from hysysopt.study.running import compare

__all__ = [
    "Study",
    "compare",
    "plot_convergence",
    "plot_cut",
    "plot_hit_rates",
    "plot_nodes",
    "plot_time_to_target",
    "plot_timings",
]
