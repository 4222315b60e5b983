"""The search for the fewest colours.

It starts from a greedy colouring, and then looks for one with a colour less than the best, again
and again. Only the k-core is searched for k colours, since any other node has a colour to spare. A
clique gives the bound.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.result import Solution
from hysysopt.core.search import Proof, Remaining, Search, SearchState, Step
from hysysopt.core.solution_pool import measured
from hysysopt.exact.cliques import CliqueSearch
from hysysopt.forms.choices import Choices
from hysysopt.hysys.findings import Findings
from hysysopt.hysys.nested import Context, NestedSearch
from hysysopt.presolve.reformulations import Reformulation
from hysysopt.problems.bits import MAX_VARIABLES
from hysysopt.problems.choices import ChoicesProblem
from hysysopt.problems.graphs.fewest_colours import FewestColours
from hysysopt.problems.graphs.greedy import extended


class ColouringSearch(NestedSearch):
    """All its solutions are proper colourings."""

    _problem: FewestColours
    bound: int

    def __init__(self, problem: FewestColours, context: Context) -> None:
        super().__init__(problem, context)
        self._neighbours = Findings(problem.moves, context.n_best)
        self._cliques: CliqueSearch | None = None
        self._is_new, self._work_left, self._k, self.bound = True, 0, 0, 1
        self._exact: Search | None = None
        self._has_proper = False

    def _step(self, remaining: Remaining, incumbents: Sequence[Solution]) -> Step:
        n_best = self._context.n_best
        if self._is_new:
            step = self._begin(remaining)
        elif self._cliques:
            step = self._step_cliques(self._cliques, remaining)
        else:
            step = self._step_colours(remaining, incumbents)
        every: list[Any] = [*(each for each in incumbents if each.feasible), *self._found]
        optima = {self._problem.identity(each.x) for each in every if each.value <= self.bound}
        if len(optima) >= n_best:
            self.proof = Proof(n_best, is_complete=True)
        return step

    def _begin(self, remaining: Remaining) -> Step:
        problem, self._is_new = self._problem, False
        self._found = measured(problem, problem.encoding.bits(problem.greedy[None]), "greedy")
        # A bipartite graph gets two colours, so a graph that got more needs at least three.
        self.bound = min(int(self._found[0].value), 3)
        self._work_left = self._first_work(remaining)
        # An island gets its best solution so far only as one of the restored ones.
        restored = measured(problem, self._starts.population[:1], "initial")
        self._found += [each for each in restored if not each.violation]
        if self._work_left and self.bound < self._found[0].value:
            ones = np.ones(problem.choices.n_variables, np.int64)
            self._cliques = CliqueSearch(problem.graph, problem.cores, ones, n_best=1)
        return Step(1, [])

    def _step_cliques(self, cliques: CliqueSearch, remaining: Remaining) -> Step:
        n_evaluations = self._branch(cliques, min(self._work_left, remaining.evaluations))
        self._work_left -= n_evaluations
        self.bound = max(self.bound, *map(len, cliques.best))
        if cliques.is_complete or self._work_left <= 0:
            self._cliques = None
        return Step(n_evaluations, [])

    def _step_colours(self, remaining: Remaining, incumbents: Sequence[Solution]) -> Step:
        best, started, inner, n_spent = incumbents[0], self._context.clock(), self._inner, 0
        if (k := max(int(best.value) - 1, self.bound)) != self._k or not inner:
            if not (reformulation := self._with_colours(k)):
                self.stop_reason = "patience"
                return Step(0, [])
            inner, presolved = self._replace_inner(reformulation, remaining, started)
            inner.restore(SearchState(np.vstack([best.x, *self._starts.population[1:]])))
            self._exact, self._has_proper = presolved.search, False
            self._k, self._starts, n_spent = k, SearchState(best.x[None]), presolved.n_evaluations

        spare = (remaining.evaluations - n_spent) // 2
        self._neighbours.clear()
        n_spent += self._neighbours.add_neighbours("micro_ga", incumbents, spare, remaining.seconds)
        step = self._step_inner(inner, self._after(remaining, n_spent, started), incumbents)
        self._has_proper |= not all(each.violation for each in self._found)
        is_enumerated = self._exact and self._exact.proof.is_complete
        if is_enumerated and not self._has_proper:
            # An exact method has shown that the core needs more than k colours.
            self.bound = k + 1
        elif is_enumerated and k == self.bound:
            # All the colourings in the fewest colours are listed, and the rest are runners-up.
            self.stop_reason = "patience"
        self._found += self._neighbours.candidates()
        self._found = [each for each in self._found if not each.violation]
        return Step(step.n_evaluations + n_spent, [], step.n_reserved)

    def _with_colours(self, k: int) -> Reformulation | None:
        """Return the problem of the fewest conflicts in k colours, unless that is too large."""
        problem, (order, numbers) = self._problem, self._problem.cores
        graph, n, encoding = problem.graph, len(order), problem.encoding
        core = np.flatnonzero(numbers >= k) if self._context.n_best == 1 else np.arange(n)
        if len(core) * k > MAX_VARIABLES:
            return None
        inner = ChoicesProblem(Choices.potts(problem.choices.matrix()[core][:, core], k))

        def completed(partial: NDArray[Any]) -> NDArray[Any]:
            rows = [extended(graph, each, order[::-1], k) for each in partial]
            return np.array(rows, np.int64).reshape(-1, n)

        def restrict(bits: NDArray[Any]) -> NDArray[np.uint8]:
            """Keep the k largest classes, and give the other nodes the colours that suit best."""
            stack = encoding.values(bits)
            for colours in stack:
                colours[:] = np.argsort(-np.bincount(colours), kind="stable").argsort()[colours]
            return inner.encoding.bits(completed(np.where(stack < k, stack, -1))[:, core])

        def postsolve(bits: NDArray[Any]) -> NDArray[np.uint8]:
            stack = np.full((len(bits), n), -1)
            stack[:, core] = inner.encoding.values(bits)
            return encoding.bits(completed(stack))

        return Reformulation(inner, restrict, postsolve, at_zero=np.nan, scale=1)
