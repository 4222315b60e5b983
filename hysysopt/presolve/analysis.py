"""All of presolve for one problem: which rules may be used, and what they have found."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hysysopt.core.presolve_report import PresolveReport
from hysysopt.core.search import Remaining
from hysysopt.forms.couplings import Couplings
from hysysopt.presolve.exclusions import lower_penalties
from hysysopt.presolve.graphs import NodeWeights
from hysysopt.presolve.penalties.recovery import Recovered, recover
from hysysopt.presolve.penalties.squares import are_counts
from hysysopt.presolve.reducing import Outcome, reduce
from hysysopt.presolve.reformulations import Reformulation, from_reduction
from hysysopt.problems.quadratic import QuadraticProblem

# Presolve may use these shares of a budget of evaluations and of a time limit. Whether a step still
# fits is judged by an estimated time for each entry of its graph.
_SHARE_OF_BUDGET, _SHARE_OF_TIME, _ENTRY_SECONDS = 0.1, 0.5, 1.5e-7
# The rules add weights up, and must have room for that.
_LARGEST_TOTAL, _LARGEST_REAL_TOTAL = 2.0**58, 1e290
# A sum of reals must keep some digits of the smallest term, and most digits of all but the smallest
# hundredth. These are the quantiles, and by what factor a variable's weights may exceed each.
_QUANTILES, _WIDEST_RANGES = (0.0, 0.01), (2.0**40, 2.0**24)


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
    problem: QuadraticProblem,
    remaining: Remaining,
    clock: Callable[[], float],
    *,
    keeps_all: bool,
    recognises: bool,
    n_threads: int = 1,
) -> Analysis:
    """Presolve a problem without constraints.

    With ``keeps_all``, no solution and no variable may be discarded. With ``recognises``, squared
    penalties are looked for too.
    """
    graph, most = problem.couplings, int(_SHARE_OF_BUDGET * remaining.evaluations)
    nodes, n = NodeWeights(graph, n_threads), problem.n_variables
    largest = _LARGEST_REAL_TOTAL if graph.weights.dtype.kind == "f" else _LARGEST_TOTAL
    if nodes.total > largest:
        return Analysis(PresolveReport(n), nodes=nodes)
    deadline = clock() + _SHARE_OF_TIME * remaining.seconds

    def has_time_for(graph: Couplings) -> bool:
        return clock() + _ENTRY_SECONDS * len(graph.weights) <= deadline

    outcome = Outcome() if keeps_all else reduce(graph, nodes, most, has_time_for)
    n_enumerated = outcome.reduction.n_evaluations if outcome.reduction else 0
    lowered, n_lowered = None, 0
    # The accuracy is checked last, because that takes longer than finding that no rule applies.
    if keeps_all or (outcome.reduction and not _sums_are_accurate(problem, nodes)):
        outcome = Outcome()
        if recognises and has_time_for(graph) and (found := lower_penalties(graph, nodes)):
            lowered, n_lowered = from_reduction(problem, found[0]), found[1]
    reduction, recovered, n_descending = outcome.reduction, None, 0
    n_left = len(reduction.kept) if reduction else n
    if recognises and n_left and not nodes.is_spin_glass and has_time_for(graph):
        recovered, n_descending = recover(graph, nodes, most - n_enumerated)
    report = PresolveReport(
        n,
        n_fixed=outcome.n_fixed,
        n_eliminated=n - n_left - outcome.n_fixed,
        n_components=outcome.n_components,
        n_exclusions=outcome.n_lowered + n_lowered,
        **(_constraints_in(recovered) if recovered else {}),
    )
    smaller = from_reduction(problem, reduction) if reduction else None
    return Analysis(report, smaller, lowered, recovered, n_enumerated + n_descending, nodes)


def _sums_are_accurate(problem: QuadraticProblem, nodes: NodeWeights) -> bool:
    if problem.couplings.weights.dtype.kind != "f":
        return True
    largest = (nodes.totals + abs(nodes.fields)).max()
    finest = largest / np.array(_WIDEST_RANGES)
    # An objective can also hide in the last digits of linear terms that are mostly penalties. It
    # then shows in what is left when a variable's edges and its field cancel.
    left = abs(nodes.totals - abs(nodes.fields))
    is_hidden = left.any() and np.median(left[left > 0]) < finest[0]
    return not is_hidden and bool((finest <= problem._small_terms(_QUANTILES)).all())


def _constraints_in(recovered: Recovered) -> dict[str, int]:
    """Return the fields of `PresolveReport` that count the constraints of each kind."""
    matrix, is_equation = recovered.matrix, recovered.lower == recovered.upper
    is_count = is_equation & are_counts(matrix)
    is_one_hot = is_count & (recovered.lower - matrix.minimum(0).sum(axis=1) == 1)
    return {
        "n_one_hot": int(is_one_hot.sum()),
        "n_counts": int((is_count & ~is_one_hot).sum()),
        "n_equations": int((is_equation & ~is_count).sum()),
        "n_inequalities": int((~is_equation).sum()),
        "n_slack_bits": recovered.slack.nnz,
    }
