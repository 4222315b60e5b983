"""What the arms of every form are built from: the search of a problem or of a reformulation."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from hysysopt.core.limits import Limits
from hysysopt.core.search import Search
from hysysopt.device.cpu import Device
from hysysopt.hysys.assembly import assemble
from hysysopt.hysys.reformulated import ReformulatedSearch, in_units_of
from hysysopt.hysys.settings import Settings
from hysysopt.presolve.reformulations import Reformulation
from hysysopt.problems.bits import BitProblem
from hysysopt.problems.choices import ChoicesProblem


@dataclass(frozen=True)
class Builders:
    """The circumstances of one fit. Its methods return an `Arm.build`."""

    problem: BitProblem
    settings: Settings
    limits: Limits
    device: Device
    host: Device
    rng: np.random.Generator

    def builder(
        self,
        reformulation: Reformulation | None,
        settings: Settings,
        device: Device,
        least_cost: float = -math.inf,
    ) -> Callable[[int], Search]:
        """Return the builder for a reformulation, or with None for the problem itself.

        A solution of the reformulation that has ``least_cost`` must be optimal in the problem.
        """

        def build(budget: int) -> Search:
            limits = replace(self.limits, max_evaluations=budget)
            if reformulation is None:
                return assemble(self.problem, settings, limits, device, self.rng)
            scaled, n_best = in_units_of(reformulation, settings), settings.n_best
            search = assemble(reformulation.problem, scaled, limits, device, self.rng)
            return ReformulatedSearch(self.problem, reformulation, search, n_best, least_cost)

        return build

    def value_tabu(
        self, reformulation: Reformulation | None, device: Device, least_cost: float = -math.inf
    ) -> Callable[[int], Search]:
        """Return the builder of a tabu search in the Choices form."""
        problem = reformulation.problem if reformulation else self.problem
        assert isinstance(problem, ChoicesProblem)
        # Only the crossover of classes pays in this form, and it has the host's arm to itself.
        breeds = problem.choices.is_potts and device is self.host
        crossover = self.settings.crossover if breeds else None
        settings = replace(self.settings, cell="tabu", crossover=crossover)
        return self.builder(reformulation, settings, device, least_cost)
