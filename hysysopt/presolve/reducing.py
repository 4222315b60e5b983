"""Applying the rules in turn, in a time that is linear in the size of the graph."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hysysopt.forms.couplings import Couplings
from hysysopt.presolve.components import solve_components
from hysysopt.presolve.conflicts import Conflicts
from hysysopt.presolve.dominance import merge_dominated
from hysysopt.presolve.exclusions import lower_penalties
from hysysopt.presolve.graphs import NodeWeights
from hysysopt.presolve.independent_sets import reduce_independent_set
from hysysopt.presolve.reduction import Chain, Reduction
from hysysopt.presolve.star_triangle import eliminate_stars

# Each rule that applies builds the whole graph anew. Together they may build this many times the
# entries of the original, and a fixed number more, which lets a small graph shrink to the end.
_MOST_REBUILDS, _SPARE_ENTRIES, _ENTRIES_PER_CALL = 8, 1 << 19, 1 << 12
# A graph with more entries than this is rebuilt only to remove a fair share of its variables. The
# first time asks for more, since a reduced graph also costs a postsolve for each solution.
_SMALL, _FIRST_SHARE, _FAIR_SHARE = 1 << 13, 1 / 10, 1 / 32
# With more entries than this, the star-triangle rule takes longer than a GPU's first good answer.
_MOST_FOR_STARS = 1 << 20
# Enumerating components may take this many evaluations for each variable, and a fixed number more.
_EVALUATIONS_PER_VARIABLE, _SPARE_EVALUATIONS = 64, 1 << 20
# Each doubling of the weights makes it less likely that they fit a narrow type.
_LARGEST_SCALE = 1 << 10


class Outcome(NamedTuple):
    """What the rules have done."""

    reduction: Reduction | None = None
    """None if no rule applies."""
    n_fixed: int = 0
    """The removed variables whose value is known."""
    n_lowered: int = 0
    """The mutual exclusions whose penalty was lowered."""
    n_components: int = 0
    """The connected components that were enumerated."""


def reduce(
    graph: Couplings,
    nodes: NodeWeights,
    most_evaluations: int,
    has_time_for: Callable[[Couplings], bool],
) -> Outcome:
    """Apply rules until none does, or until they have used up their work or their time."""
    work = _MOST_REBUILDS * len(graph.weights) + _SPARE_ENTRIES
    evaluations = _EVALUATIONS_PER_VARIABLE * graph.n_variables + _SPARE_EVALUATIONS
    evaluations, chain = min(evaluations, most_evaluations), Chain(graph.n_variables)
    n_fixed = n_lowered = n_components = 0

    def first_rule(fewest: int) -> Reduction | None:
        """Apply the first rule that lowers a penalty or removes this many variables."""
        nonlocal n_fixed, n_lowered, n_components
        step: Reduction | None
        if not chain and (conflicts := Conflicts.of(graph, nodes)):
            step, n_fixed = reduce_independent_set(graph, conflicts)
            n_lowered = (len(step.graph.weights) - 2 * np.diff(step.graph.indptr[-2:]).item()) // 2
        elif step := merge_dominated(graph, nodes, fewest):
            n_fixed += int(np.count_nonzero(abs(nodes.fields) >= nodes.totals))
        elif not n_lowered and (lowered := lower_penalties(graph, nodes)):
            step, n_lowered = lowered
        elif solved := solve_components(graph, fewest, evaluations):
            step, n_components = solved[0], n_components + solved[1]
            n_fixed += graph.n_variables - len(step.kept)
        elif len(graph.weights) <= _MOST_FOR_STARS and chain.scale < _LARGEST_SCALE:
            step = eliminate_stars(graph, fewest)
        return step

    while graph.n_variables and work >= (n_entries := len(graph.weights)) and has_time_for(graph):
        fewest = int((_FAIR_SHARE if chain else _FIRST_SHARE) * graph.n_variables) + 1
        step = first_rule(fewest)
        if not step and fewest > 1 and n_entries <= _SMALL:
            step = first_rule(1)
        if not step:
            break
        chain.append(step)
        work, evaluations = work - n_entries - _ENTRIES_PER_CALL, evaluations - step.n_evaluations
        graph, nodes = step.graph, NodeWeights(step.graph)
    return Outcome(chain.as_one(graph) if chain else None, n_fixed, n_lowered, n_components)
