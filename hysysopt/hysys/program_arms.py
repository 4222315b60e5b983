"""Choosing the engines and reformulations that apply to a problem in the IntegerProgram form."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from hysysopt.core.limits import Counters, Limits
from hysysopt.core.search import Search
from hysysopt.device.cpu import Device
from hysysopt.engines.integer.annealing import suits_a_warp, sweep_seconds
from hysysopt.engines.integer.parity_annealing import suits_parities
from hysysopt.exact.highs import can_start_workers
from hysysopt.hysys.arms import Arms
from hysysopt.hysys.builders import Builders
from hysysopt.hysys.choice_arms import ChoiceArms
from hysysopt.hysys.micro_ga.exact import ExactCrossover
from hysysopt.hysys.portfolio import LEAST_SHARE, Arm
from hysysopt.hysys.reformulated import ReformulatedSearch, in_units_of
from hysysopt.hysys.settings import Settings
from hysysopt.hysys.side_by_side import search_of
from hysysopt.hysys.with_highs import SearchWithHighs, suits_highs
from hysysopt.presolve.analysis import analyse
from hysysopt.presolve.choices import from_groups, is_of_choices
from hysysopt.presolve.programs.presolving import PresolvedProgram
from hysysopt.presolve.programs.quadratic_penalties import Penalised
from hysysopt.presolve.reformulations import (
    ProgramProblem,
    Reformulation,
    from_penalised,
    from_program,
    hardened,
)
from hysysopt.problems.bits import BitProblem
from hysysopt.problems.qubo import QUBO

# Annealing starts slowly and often wins in the end, so it keeps a larger share while it is behind.
_LEAST_ANNEALING_SHARE = 1 / 2
# If a sweep takes longer than this, even one anneal takes seconds, so weighting goes first.
_SLOW_SWEEP = 0.02


@dataclass(frozen=True)
class ProgramArms:
    """Builds the search of one fit."""

    original: BitProblem
    settings: Settings
    limits: Limits
    device: Device
    host: Device
    rng: np.random.Generator

    def search(self, presolved: PresolvedProgram, *, uses_highs: bool) -> Search:
        """Return a search of what presolve has left, which speaks in the original's variables."""
        reformulation = from_program(presolved)
        problem, settings = reformulation.problem, in_units_of(reformulation, self.settings)
        assert isinstance(problem, ProgramProblem)
        if callable(own := settings.crossover):

            def with_original(a: Any, b: Any, _: Any, rng: Any) -> Any:
                return own(a, b, self.original, rng)

            settings = replace(settings, crossover=with_original)
        arms, limits = self._arms(problem, presolved.penalised, settings), self.limits
        search = search_of(problem, arms, limits, self.device, self.host)
        if uses_highs and can_start_workers() and suits_highs(problem, limits):
            crossover = ExactCrossover(
                problem.program, settings.population_size, *self.rng.spawn(1)
            )
            search = SearchWithHighs(problem, search, crossover, limits, self.host, settings.n_best)
        least = problem.program.least_cost() - problem.program.cost_error
        least = math.inf if presolved.is_infeasible else least
        return ReformulatedSearch(self.original, reformulation, search, settings.n_best, least)

    def _arms(
        self, problem: ProgramProblem, penalised: Penalised | None, settings: Settings
    ) -> list[Arm]:
        rows, is_auto = problem.layout.rows, settings.cell == "auto"
        # Weighting trades rows off against each other, so it needs at least two.
        weighs = is_auto and rows.n_penalised > len(rows.soft_weights) + 1
        # A user's crossover is written for the user's own variables.
        has_choices = is_auto and not callable(settings.crossover) and is_of_choices(problem.layout)
        choices = from_groups(problem.layout) if has_choices else None
        # A Potts model counts solutions that differ only in the names of the values as one.
        if choices and settings.n_best == 1 and cast("Any", choices.problem).choices.is_potts:
            return [self._potts_arm(problem, choices, settings)]
        others = ["weighting"] * weighs + ["tabu"] * has_choices
        builders = Builders(problem, settings, self.limits, self.device, self.host, self.rng)

        def build(device: Device, cell: str, budget: int) -> Search:
            if cell == "tabu":
                return builders.value_tabu(choices, device)(budget)
            return builders.builder(None, replace(settings, cell=cell), device)(budget)

        def engines_on(device: Device, annealing_share: float) -> list[Arm]:
            shares = {"anneal": annealing_share} | dict.fromkeys(others, LEAST_SHARE)
            return [
                Arm(partial(build, device, cell), is_on_host=device is self.host, least_share=share)
                for cell, share in shares.items()
            ]

        if is_auto and penalised and len(rows.lb):
            couplings = self._couplings_arm(problem, penalised, settings)
            return [couplings, *engines_on(self.host, LEAST_SHARE)]
        arms = engines_on(self.host, _LEAST_ANNEALING_SHARE)
        if is_auto and suits_parities(problem.layout, self.limits.time_limit):
            parities = Arm(partial(build, self.host, "parities"), is_on_host=True)
            arms = [parities, *engines_on(self.host, LEAST_SHARE)]
        if (
            is_auto
            and len(rows.soft_weights) == len(rows.lb) > 1
            and not problem.layout.linear.any()
        ):
            arms.insert(0, self._hardened_arm(builders, problem))
        if weighs and sweep_seconds(problem.layout) > _SLOW_SWEEP:
            return [arms[1], replace(arms[0], is_long_shot=True)]
        if self.device is not self.host and suits_a_warp(problem.layout):
            return [*engines_on(self.device, _LEAST_ANNEALING_SHARE), *arms]
        return arms

    def _couplings_arm(
        self, problem: ProgramProblem, penalised: Penalised, settings: Settings
    ) -> Arm:
        def build(budget: int) -> Search:
            reformulation, limits = (
                from_penalised(penalised),
                replace(self.limits, max_evaluations=budget),
            )
            qubo, remaining = reformulation.problem, limits.remaining(Counters())
            assert isinstance(qubo, QUBO)
            keeps_all = settings.n_best > 1
            analysis = analyse(
                qubo, remaining, self.host.clock, keeps_all=keeps_all, recognises=False
            )
            host = self.host
            if self.device is not host:
                # The program's own arms may be using the host's threads at the same time.
                host = host.on_exit.enter_context(Device(max(host.n_threads // 2, 1), host.clock))
            arms = Arms(qubo, settings, limits, self.device, host, self.rng)
            return ReformulatedSearch(
                problem, reformulation, arms.search(analysis), settings.n_best
            )

        return Arm(build)

    def _potts_arm(
        self, problem: ProgramProblem, choices: Reformulation, settings: Settings
    ) -> Arm:
        def build(budget: int) -> Search:
            limits = replace(self.limits, max_evaluations=budget)
            arms = ChoiceArms(choices.problem, settings, limits, self.device, self.host, self.rng)
            return ReformulatedSearch(problem, choices, arms.search(), settings.n_best)

        return Arm(build)

    def _hardened_arm(self, builders: Builders, problem: ProgramProblem) -> Arm:
        """Return an arm that tries to satisfy all soft rows, by weighting them as if hard."""

        def build(budget: int) -> Search:
            weighting = replace(builders.settings, cell="weighting")
            return builders.builder(hardened(problem), weighting, self.host)(budget)

        return Arm(build, is_on_host=True)
