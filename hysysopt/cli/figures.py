"""The figures that ``--plot`` saves."""

import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hysysopt.core.saving import write_whole
from hysysopt.core.text import printable

if TYPE_CHECKING:
    from hysysopt.core.problem import Problem
    from hysysopt.core.result import Result
    from hysysopt.study import Study

_SUFFIXES = ".png", ".svg", ".pdf"
# A drawing of a graph with more edges than this is unreadable.
_MOST_EDGES = 2000


def check_plot(path: str) -> None:
    """Check the suffix and that matplotlib is installed, so that errors come before the search."""
    from hysysopt.study.plots import check_matplotlib

    if Path(path).suffix.lower() not in _SUFFIXES:
        raise ValueError(f"--plot must end in {' or '.join(_SUFFIXES)}; got {path!r}.")
    try:
        check_matplotlib()
    except ImportError as error:
        raise click.ClickException(str(error)) from None


def plot_run(problem: "Problem", result: "Result", path: str) -> None:
    """Save the convergence, where the time went, and the solution if the graph is small."""
    from hysysopt.problems.graphs.coloring import Coloring
    from hysysopt.problems.graphs.kinds import Graph
    from hysysopt.problems.graphs.node_sets import NodeSet
    from hysysopt.study import drawings, plots

    is_drawn = (
        isinstance(problem, Graph)
        and problem.n_variables <= drawings.MOST_NODES
        and len(problem._terms().weights) <= _MOST_EDGES
    )
    axes = _panels(2 + is_drawn)
    plots.plot_convergence(result, axes[0]).set_title(
        printable(problem.name or ""), parse_math=False
    )
    plots.plot_timings(result, axes[1])
    if is_drawn:
        draw: Any = (
            drawings.plot_nodes if isinstance(problem, NodeSet | Coloring) else drawings.plot_cut
        )
        draw(problem, result.best, axes[2])
    _save(axes[0].figure, Path(path))


def plot_study(study: "Study", path: str) -> None:
    """Save the hit rates, the times to target, and where the first method's time went."""
    from hysysopt.study import plots

    axes = _panels(3)
    plots.plot_hit_rates(study, axes[0])
    plots.plot_time_to_target(study, axes[1])
    plots.plot_timings(study, axes[2]).set_title(study.rows[0]["optimizer"])
    _save(axes[0].figure, Path(path))


def _panels(count: int) -> Any:
    # pyplot is avoided because it would look for a display.
    from matplotlib.figure import Figure

    return Figure((6 * count, 4.5), layout="constrained").subplots(1, count)


def _save(figure: Any, path: Path) -> None:
    content = io.BytesIO()
    figure.savefig(content, format=path.suffix[1:].lower())
    write_whole(path, content.getvalue())
