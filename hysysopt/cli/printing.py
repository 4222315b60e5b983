"""How the commands show problems and values."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from hysysopt.core.text import printable

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from hysysopt import Model
    from hysysopt.core.problem import Problem

UNNAMED = "unnamed"
_N_LABELS_SHOWN = 20


def aligned(lines: dict[str, Any]) -> str:
    """Return a line for each label and its text."""
    width = max(8, *map(len, lines)) + 2
    return "\n".join(f"{label:<{width}}{printable(text)}" for label, text in lines.items())


def table(rows: Sequence[Sequence[str]]) -> str:
    """Return rows in aligned columns."""
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def shown(value: float) -> str:
    """Format an integer in full, and a float to 15 digits, which hides its rounding errors."""
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def columns_line(problem: "Problem") -> dict[str, str]:
    """Return which columns of a table were used, if the problem came from one."""
    return {"columns": problem._columns_used} if problem._columns_used else {}


def eliminated_line(model: "Model") -> dict[str, str]:
    """Return the names of the continuous variables, since a misspelt name in a file becomes one."""
    labels = model._eliminated.continuous if model._eliminated else []
    text = f"{len(labels):,} continuous, as fixed or as slack: {_first_of(labels, str)}"
    return {"eliminated": text} if labels else {}


def solution_lines(problem: "Problem", x: "NDArray[np.number]") -> dict[str, str]:
    """Return the labelled lines that describe one solution."""
    from hysysopt import QAP, Coloring, MaxKCut, Model
    from hysysopt.core.problem import in_brief
    from hysysopt.problems.graphs.node_sets import NodeSet

    value, known, is_feasible = problem.evaluate(x), problem.best_known, problem.is_feasible(x)
    size = f"{type(problem).__name__}, {problem._size_in_words()}"
    lines = {
        "instance": f"{problem.name or UNNAMED} ({size})",
        **columns_line(problem),
        "value": shown(value) + ("" if is_feasible else ", but the solution is infeasible"),
    }
    if known is not None and is_feasible:
        gap = known - value if problem.sense == "max" else value - known
        share = f" ({gap / abs(known):.2%})" if known else ""
        lines["gap"] = f"{shown(gap)}{share} to the best known, {known}"
    if isinstance(decoded := problem.decode(x), list):
        lines["chosen"] = _first_of(decoded)
    elif isinstance(problem, NodeSet):
        nodes = _first_of(problem._nodes_in_words(x.nonzero()[0].tolist()), str)
        lines["chosen"] = nodes + " (counted from 1, as in the file)" * problem._first_node
    elif isinstance(problem, Coloring | MaxKCut):
        lines["colours" if isinstance(problem, Coloring) else "sets"] = _first_of(x.tolist())
    elif isinstance(problem, QAP):
        lines["locations"] = _first_of(list(decoded.values()))
    elif isinstance(problem, Model):
        pairs = [f"{label}={value}" for label, value in decoded.items() if value]
        lines |= {"not 0": _first_of(pairs, str)} | eliminated_line(problem)
    if broken := problem._broken_soft(x):
        lines["soft"] = in_brief(broken)
    return lines


def _first_of(labels: list[Any], show: Callable[[Any], str] = repr) -> str:
    more = f" and {len(labels) - _N_LABELS_SHOWN} more" * (len(labels) > _N_LABELS_SHOWN)
    return (", ".join(map(show, labels[:_N_LABELS_SHOWN])) or "none") + more
