"""Choosing the engines and reformulations that apply to a Potts model: a colouring or a k-cut."""

from dataclasses import replace

from hysysopt.core.search import Search
from hysysopt.device.cpu import Device
from hysysopt.hysys.builders import Builders
from hysysopt.hysys.portfolio import Arm
from hysysopt.hysys.side_by_side import search_of
from hysysopt.presolve.choices import as_program
from hysysopt.problems.choices import ChoicesProblem

# Annealing needs a program with k entries for each of the graph's. Up to the first number of them
# it starts at once, and up to the second once tabu search has stalled.
_FEW_ENTRIES, _MOST_ENTRIES = 1 << 19, 1 << 25
# A move of tabu search reads every variable, so with more than this many, annealing goes first.
_MOST_FOR_TABU = 4096
# A kernel on a GPU cannot be stopped, and beyond this many options even a start takes too long.
_MOST_FOR_A_WARP = 1 << 17
# Tabu search wins where few conflicts are left, which it can take long to show.
_LEAST_TABU_SHARE, _TABU_PATIENCE = 1 / 4, 4.0


class ChoiceArms(Builders):
    """Builds the search of one fit."""

    problem: ChoicesProblem

    def search(self) -> Search:
        """Return the only search that applies, or a portfolio of all."""
        uses_gpu = (
            self.device is not self.host and self.problem.choices.n_options <= _MOST_FOR_A_WARP
        )
        devices = [self.device] * uses_gpu + [self.host]
        arms = [arm for device in devices for arm in self._arms_on(device)]
        return search_of(self.problem, arms, self.limits, self.device, self.host)

    def _arms_on(self, device: Device) -> list[Arm]:
        choices, cell, is_on_host = self.problem.choices, self.settings.cell, device is self.host
        n_entries = len(choices.weights) * choices.n_options // choices.n_variables
        build = self.value_tabu(None, device)
        tabu = Arm(
            build,
            is_on_host=is_on_host,
            least_share=_LEAST_TABU_SHARE,
            patience_factor=_TABU_PATIENCE,
        )
        if cell == "tabu" or not 0 < n_entries <= _MOST_ENTRIES:
            return [tabu]

        def anneal(budget: int) -> Search:
            settings = replace(self.settings, cell="anneal")
            return self.builder(as_program(self.problem), settings, device)(budget)

        annealing = Arm(anneal, is_on_host=is_on_host)
        if cell == "anneal":
            return [annealing]
        if choices.n_variables > _MOST_FOR_TABU:
            return [annealing, Arm(build, is_long_shot=True, is_on_host=is_on_host)]
        return [tabu, replace(annealing, is_long_shot=n_entries > _FEW_ENTRIES)]
