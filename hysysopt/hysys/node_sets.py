"""The search of an independent set, a clique or a vertex cover.

Branch and bound comes first, for a clique of any graph and for the others of a small one. What it
leaves is searched as a QUBO, unless that would need the complement of a large sparse graph.
"""

from collections.abc import Sequence

import numpy as np

from hysysopt.core.result import Solution
from hysysopt.core.search import Proof, Remaining, Step
from hysysopt.core.solution_pool import measured
from hysysopt.exact.cliques import CliqueSearch
from hysysopt.exact.search import FINDER
from hysysopt.forms.moves import Csr
from hysysopt.hysys.nested import Context, NestedSearch
from hysysopt.presolve.conflicts import Conflicts
from hysysopt.presolve.node_sets import as_qubo, complement, has_few_conflicts
from hysysopt.presolve.reformulations import Reformulation
from hysysopt.problems.graphs.greedy import cores_of
from hysysopt.problems.graphs.node_sets import NodeSet

# Beyond this many nodes, branch and bound seldom finishes on the complement of a sparse graph.
_MOST_COMPLEMENTED = 100
# A graph with this many entries first gets a greedy set. The fit ends with that if it has less time
# for each entry than setting up the QUBO takes.
_FEWEST_FOR_GREEDY, _SET_UP_SECONDS = 1 << 20, 1.5e-7
# If branch and bound is the only search, it ends after a few seconds of work without a gain.
_PATIENCE = 1 << 31


class NodeSetSearch(NestedSearch):
    """All its solutions are feasible."""

    _problem: NodeSet

    def __init__(self, problem: NodeSet, context: Context) -> None:
        super().__init__(problem, context)
        self._cliques: CliqueSearch | None = None
        self._nodes, self._is_new = np.flatnonzero(~problem._is_barred), True
        self._reported: set[frozenset[int]] = set()
        self._work_left = self._n_passes_seen = 0
        self._is_rounded = False

    def _step(self, remaining: Remaining, incumbents: Sequence[Solution]) -> Step:
        problem = self._problem
        if self._is_new:
            self._begin(remaining)
            if problem._edges_are_conflicts and problem._adjacency.nnz >= _FEWEST_FOR_GREEDY:
                return self._step_greedily(remaining)
        if self._cliques:
            return Step(self._step_cliques(self._cliques, remaining), [])
        step = self._step_through(self._as_qubo, remaining, incumbents)
        if self._is_rounded:
            self.proof = Proof()
        return step

    def _as_qubo(self) -> Reformulation:
        reformulation = as_qubo(self._problem, self._nodes, keeps_all=self._context.n_best > 1)
        # Integers whose penalties would overflow become floats, in which a proof may not hold.
        self._is_rounded = reformulation.problem.moves.dtype != self._problem._weights.dtype
        return reformulation

    def _begin(self, remaining: Remaining) -> None:
        """Set up branch and bound if it is to be used."""
        problem, nodes, self._is_new = self._problem, self._nodes, False
        graph, self._work_left = problem._adjacency, self._first_work(remaining)
        if problem._edges_are_conflicts:
            if not (self._work_left and 0 < len(nodes) <= _MOST_COMPLEMENTED):
                self._nodes = np.arange(problem.n_variables)
                return
            graph = complement(graph[nodes][:, nodes])
        elif not self._work_left and has_few_conflicts(problem, nodes):
            return
        rows = Csr.of(graph)
        weights, n_best = problem._weights[nodes], self._context.n_best
        self._cliques = CliqueSearch(rows, cores_of(rows), weights, n_best)

    def _step_greedily(self, remaining: Remaining) -> Step:
        """Give a first answer for a large graph, whose QUBO takes long to set up."""
        problem, graph = self._problem, self._problem._adjacency
        x = Conflicts(graph, problem._weights * ~problem._is_barred).greedy()
        self._found = measured(problem, problem.as_stack(x == problem._active), "greedy")
        if remaining.seconds < _SET_UP_SECONDS * graph.nnz:
            self.stop_reason = "time_limit"
        return Step(1, [])

    def _step_cliques(self, cliques: CliqueSearch, remaining: Remaining) -> int:
        problem, had_work = self._problem, self._work_left > 0
        most = min(self._work_left, remaining.evaluations) if had_work else remaining.evaluations
        n_evaluations = self._branch(cliques, most)
        self._work_left -= n_evaluations

        new = [each for each in cliques.best if each not in self._reported]
        stack = np.full((len(new), problem.n_variables), 1 - problem._active)
        for x, clique in zip(stack, new, strict=True):
            x[self._nodes[list(clique)]] = problem._active
        self._found, self._reported = measured(problem, stack, FINDER), {*cliques.best}

        # The QUBO is considered when the first work has just run out, and after each later pass.
        if cliques.is_complete:
            self.proof = Proof(self._context.n_best, is_complete=True)
        elif self._work_left <= 0 and (had_work or cliques.n_passes > self._n_passes_seen):
            left, self._n_passes_seen = self._nodes[cliques.nodes_left()], cliques.n_passes
            if len(left) and has_few_conflicts(problem, left):
                self._nodes, self._cliques = left, None
        if self._work_left <= 0:
            self.patience = _PATIENCE
        return n_evaluations
