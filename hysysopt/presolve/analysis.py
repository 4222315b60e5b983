"""All of presolve for one problem: which rules may be used, and what they have found."""

from typing import NamedTuple

import numpy as np

from hysysopt.core.presolve_report import PresolveReport
from hysysopt.core.search import Remaining
from hysysopt.presolve.exclusions import lower_penalties
from hysysopt.presolve.graphs import NodeWeights
from hysysopt.presolve.penalties.recovery import Recovered, recover
from hysysopt.presolve.reducing import Reduced, reduce
from hysysopt.presolve.reformulations import Reformulation, from_reduction
from hysysopt.problems.quadratic import QuadraticProblem

# Presolve may use this share of a budget of evaluations. The rules, and the recognition of
# penalties, may each take this share of a time limit, at an estimated time for each entry.
_SHARE_OF_BUDGET, _SHARE_OF_TIME, _ENTRY_SECONDS = 0.1, 0.4, 2e-7
# The rules add weights up. Integers must leave room for that, and reals must not be so far apart
# that a sum would lose the smallest term.
_LARGEST_TOTAL, _LARGEST_REAL_TOTAL, _WIDEST_RANGE = 2.0**58, 1e290, 2.0**40


class Analysis(NamedTuple):
    """The ways in which a problem may be searched."""

    report: PresolveReport | None = None
    reduced: Reformulation | None = None
    """A problem that takes the place of the original, since it keeps all that is asked for."""
    lowered: Reformulation | None = None
    """The problem with lowered penalties, where that may lose some of the ``n_best`` solutions."""
    recovered: Recovered | None = None
    n_evaluations: int = 0
    nodes: NodeWeights | None = None
    """Those of the original."""


def analyse(
    problem: QuadraticProblem, remaining: Remaining, *, keeps_all: bool, recognises: bool
) -> Analysis:
    """Presolve a problem without constraints.

    With ``keeps_all``, no solution and no variable may be discarded. With ``recognises``, squared
    penalties are looked for too.
    """
    graph, most = problem.couplings, int(_SHARE_OF_BUDGET * remaining.evaluations)
    nodes, n = NodeWeights(graph), problem.n_variables
    largest = _LARGEST_REAL_TOTAL if graph.weights.dtype.kind == "f" else _LARGEST_TOTAL
    if nodes.total > largest:
        return Analysis(PresolveReport(n), nodes=nodes)
    most_entries = _SHARE_OF_TIME * remaining.seconds / _ENTRY_SECONDS
    recognises = recognises and len(graph.weights) <= most_entries
    reduced = Reduced(None) if keeps_all else reduce(graph, nodes, most, most_entries)
    lowered, n_lowered = None, 0
    if keeps_all or (reduced.reduction and not _sums_are_accurate(problem, nodes)):
        reduced = Reduced(None)
        if recognises and (found := lower_penalties(graph, nodes)):
            lowered, n_lowered = from_reduction(problem, found[0]), found[1]
    reduction, recovered, n_descending = reduced.reduction, None, 0
    n_left, n_enumerated = (len(reduction.kept), reduction.n_evaluations) if reduction else (n, 0)
    if recognises and n_left and not nodes.is_spin_glass:
        recovered, n_descending = recover(graph, nodes, most - n_enumerated)
    report = PresolveReport(
        n,
        n_fixed=reduced.n_fixed,
        n_eliminated=n - n_left - reduced.n_fixed,
        n_components=reduced.n_components,
        n_exclusions=reduced.n_lowered + n_lowered,
        **(_constraints_in(recovered) if recovered else {}),
    )
    smaller = from_reduction(problem, reduction) if reduction else None
    return Analysis(report, smaller, lowered, recovered, n_enumerated + n_descending, nodes)


def _sums_are_accurate(problem: QuadraticProblem, nodes: NodeWeights) -> bool:
    if problem.couplings.weights.dtype.kind != "f":
        return True
    return (nodes.totals + abs(nodes.fields)).max() / _WIDEST_RANGE <= problem._smallest_term()


def _constraints_in(recovered: Recovered) -> dict[str, int]:
    """Return the fields of `PresolveReport` that count the constraints of each kind."""
    matrix, is_equation = recovered.matrix, recovered.lower == recovered.upper
    is_count = is_equation & (abs(matrix).sum(axis=1) == np.diff(matrix.indptr))
    is_one_hot = is_count & (recovered.lower - matrix.minimum(0).sum(axis=1) == 1)
    return {
        "n_one_hot": int(is_one_hot.sum()),
        "n_counts": int((is_count & ~is_one_hot).sum()),
        "n_equations": int((is_equation & ~is_count).sum()),
        "n_inequalities": int((~is_equation).sum()),
        "n_slack_bits": recovered.slack.nnz,
    }
