"""Choosing the engines and reformulations that apply to a problem in the Couplings form."""

from collections.abc import Generator
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from hysysopt.core.search import Proof, Remaining, Search
from hysysopt.device.cpu import Device
from hysysopt.device.opening import within_memory
from hysysopt.engines.couplings import vertex_penalties
from hysysopt.engines.couplings.base import Sweeper
from hysysopt.engines.couplings.bifurcation import as_glass, bifurcation_for, could_be_glass
from hysysopt.engines.couplings.probing import probe, probe_evaluations
from hysysopt.engines.temperatures import temperatures_for
from hysysopt.exact import choice
from hysysopt.hysys.assembly import bifurcation_search
from hysysopt.hysys.builders import Builders
from hysysopt.hysys.portfolio import Arm
from hysysopt.hysys.reformulated import ReformulatedSearch
from hysysopt.hysys.side_by_side import search_of
from hysysopt.presolve.analysis import Analysis
from hysysopt.presolve.choices import from_cover
from hysysopt.presolve.clique_cover import tight_cover
from hysysopt.presolve.conflicts import Conflicts
from hysysopt.presolve.graphs import NodeWeights
from hysysopt.presolve.reformulations import (
    GraphProblem,
    Reformulation,
    from_conflicts,
    from_recovered,
)
from hysysopt.problems.quadratic import QuadraticProblem

# A step of tabu search reads all variables to flip one, which does not pay beyond this many.
_MOST_FOR_TABU = 8192
# The search under constraints starts slowly, and usually wins in the end.
_LEAST_RECOVERED_SHARE = 1 / 2
# If the nodes split into few cliques, the search over those is by far the likeliest to reach the
# optimum, even while it is behind. So it gets twice as much as a leader does.
_LEAST_COVER_SHARE = 2.0
# In a sparser graph the sets are too large for vertex penalties, which build each one anew.
_LEAST_DENSITY = 0.05
# Penalties make a problem harder than it looks, so that search's patience is multiplied by this.
_RECOVERED_PATIENCE = 4.0
# Simulated bifurcation's own patience is its first three runs, after which annealing starts. A fit
# with no limit multiplies that by this, to allow for the steps of all six lengths.
_BIFURCATION_PATIENCE = 3.0
# On a dense spin glass, the one of those two searches that is behind keeps this share.
_LEAST_GLASS_SHARE = 1 / 2
# Fields that are this share of the other weights are a sign of penalties. Without such a sign,
# annealing at the guessed temperatures is usually the best choice.
_BIAS = 1 / 4
# Temperatures are measured only with a budget of this many probes, and used only if they are this
# many times lower than the guess.
_BUDGET_PER_PROBE, _LEAST_COOLING = 4, 2.0


class Arms(Builders):
    """Builds the searches of one fit."""

    problem: QuadraticProblem

    def search(self, analysis: Analysis) -> Search:
        """Return the only search that applies, or a portfolio of all."""
        arms = self._arms(analysis)
        if sweeper := self._bifurcation(analysis):
            arms = self._glass_arms(sweeper) + [replace(a, is_long_shot=True) for a in arms[1:]]
        return search_of(self.problem, arms, self.limits, self.device, self.host)

    def _bifurcation(self, analysis: Analysis) -> Sweeper | None:
        """Return the kernel of simulated bifurcation, if the problem is a dense spin glass."""
        graph, settings, device = self.problem.couplings, self.settings, self.device
        is_own = settings.temperature_range or settings.crossover not in ("partition", None)
        has_structure = analysis.reduced or analysis.lowered or analysis.recovered
        if settings.cell != "auto" or is_own or has_structure or not could_be_glass(graph, device):
            return None
        nodes = analysis.nodes or NodeWeights(graph, device.n_threads)
        if not (glass := as_glass(graph, float(nodes.largest.max()), fields=nodes.fields)):
            return None
        return within_memory(lambda: bifurcation_for(graph, glass, device), device, "mesh")

    def _glass_arms(self, sweeper: Sweeper) -> list[Arm]:
        """Return simulated bifurcation and annealing, of which either may be far ahead.

        Neither has a micro-GA, since one crossover of a dense graph takes as long as an anneal.
        """
        settings, device = replace(self.settings, cell="anneal", crossover=None), self.device
        build = partial(bifurcation_search, self.problem.moves, sweeper, settings, device, self.rng)
        arm = partial(Arm, least_share=_LEAST_GLASS_SHARE, n_loads=1)
        annealing = arm(self.builder(None, settings, device), waits=True)
        return [arm(build, patience_factor=_BIFURCATION_PATIENCE), annealing]

    def _arms(self, analysis: Analysis) -> list[Arm]:
        problem, settings, reduced = self.problem, self.settings, analysis.reduced
        if settings.cell not in ("auto", "anneal"):
            return [Arm(self.builder(reduced, settings, self.device))]
        annealing, arms = replace(settings, cell="anneal"), []
        if recovered := analysis.recovered:
            # The search under constraints gains most from long anneals, so it runs on the host.
            build = self.builder(from_recovered(problem, recovered), annealing, self.host)
            arms.append(
                Arm(
                    build,
                    is_on_host=True,
                    least_share=_LEAST_RECOVERED_SHARE,
                    patience_factor=_RECOVERED_PATIENCE,
                )
            )
        if analysis.lowered:
            arms.append(Arm(self.builder(analysis.lowered, annealing, self.device)))
        arms.append(Arm(self.builder(reduced, annealing, self.device)))
        nodes = analysis.nodes or NodeWeights(problem.couplings)
        if nodes.is_spin_glass:
            return arms
        easiest = reduced or analysis.lowered
        n = (easiest.problem if easiest else problem).n_variables
        is_biased = abs(nodes.fields).sum(dtype=float) >= _BIAS * nodes.totals.sum(dtype=float)
        is_long_shot = not (is_biased or recovered)
        can_probe = _BUDGET_PER_PROBE * probe_evaluations(n) <= self.limits.budget
        if can_probe and not settings.temperature_range:
            arms.append(self._probing_arm(easiest, is_long_shot))
        if settings.cell == "auto" and n <= _MOST_FOR_TABU:
            if easiest and (own := self._conflict_arms(easiest, is_exact=bool(reduced))):
                return arms + own
            build = self.builder(easiest, replace(settings, cell="tabu"), self.device)
            arms.append(Arm(build, is_long_shot))
        return arms

    def _probing_arm(self, reformulation: Reformulation | None, is_long_shot: bool) -> Arm:
        """Return an arm that anneals at measured temperatures, if those are much lower."""
        settings = replace(self.settings, cell="anneal")

        def measure() -> Generator[int, None, bool]:
            nonlocal settings
            searched = reformulation.problem if reformulation else self.problem
            graph = cast("GraphProblem | QuadraticProblem", searched).couplings
            guess = temperatures_for(graph, self.limits.budget)
            yield guess.n_evaluations
            hot, cold, _ = yield from probe(graph, guess, self.device, self.rng)
            scale = abs(reformulation.scale if reformulation else self.problem.cost_scale)
            settings = replace(settings, temperature_range=(hot / scale, cold / scale))
            return _LEAST_COOLING * hot <= guess.hot

        def build(budget: int) -> Search:
            return self.builder(reformulation, settings, self.device)(budget)

        return Arm(build, is_long_shot, preparation=measure())

    def _conflict_arms(self, easiest: Reformulation, *, is_exact: bool) -> list[Arm]:
        """Return the arms for an independent set, or none if the problem is something else.

        ``is_exact`` says whether an optimum of ``easiest`` is sure to be one of the problem.
        """
        graph, arms = cast("GraphProblem", easiest.problem).couplings, []
        if (n := graph.n_variables) > vertex_penalties.MOST_NODES:
            return []
        conflicts = Conflicts.of(graph, NodeWeights(graph))
        if not conflicts or conflicts.gains.min() <= 0:
            return []
        sets = easiest.followed_by(from_conflicts(easiest.problem, conflicts))
        if conflicts.graph.nnz >= _LEAST_DENSITY * n * n:
            settings = replace(self.settings, cell="vertex_penalties", crossover=None)
            arms.append(Arm(self.builder(sets, settings, self.host), is_on_host=True))
        if cliques := tight_cover(conflicts):
            choices = sets.followed_by(from_cover(conflicts, cliques))
            build = self.value_tabu(choices, self.device, least_cost=0)
            arms.append(Arm(build, least_share=_LEAST_COVER_SHARE, is_exact=is_exact))
        return arms


def exact_search(
    problem: QuadraticProblem,
    analysis: Analysis,
    remaining: Remaining,
    host: Device,
    rng: np.random.Generator,
) -> Search | None:
    """Return an exact search of what presolve has left, if that is small enough for one."""
    if not (reduced := analysis.reduced):
        return None
    left = Remaining(remaining.evaluations - analysis.n_evaluations, remaining.seconds)
    search = choice.presolve(reduced.problem, 1, left, Proof(), host, rng).search
    return ReformulatedSearch(problem, reduced, search, n_best=1) if search else None
