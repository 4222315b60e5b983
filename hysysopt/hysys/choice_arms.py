"""Choosing the engines and reformulations that apply to a Potts model: a colouring or a k-cut."""

import math
from dataclasses import replace

import numpy as np

from hysysopt.core.search import Search
from hysysopt.device.cpu import Device
from hysysopt.hysys.builders import Builders
from hysysopt.hysys.portfolio import Arm
from hysysopt.hysys.side_by_side import search_of
from hysysopt.problems.choices import ChoicesProblem

# A move of tabu search reads every variable, so with more than this many, annealing goes first.
_MOST_FOR_TABU = 4096
# A kernel on a GPU cannot be stopped, and beyond this many options even a start takes too long.
_MOST_FOR_A_WARP = 1 << 17
# A random graph has a colouring up to a mean degree of about 2 k ln k. Up to this multiple of
# k ln k, few conflicts are left, and tabu search wins in the end even if it starts behind.
_COLOURABLE_DEGREE, _LEAST_TABU_SHARE = 2.2, 4.0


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
        choices, is_on_host = self.problem.choices, device is self.host
        tabu = Arm(self.value_tabu(None, device), is_on_host=is_on_host)
        settings = replace(self.settings, cell="value_annealing", crossover=None)
        annealing = Arm(self.builder(None, settings, device), is_on_host=is_on_host)
        if self.settings.cell != "auto":
            return [tabu if self.settings.cell == "tabu" else annealing]
        n, k = choices.n_variables, int(choices.starts[1])
        degrees = np.diff(choices.indptr).astype(float)
        # This is the mean degree at the end of an edge, in which hubs count for more.
        is_sparse = degrees @ degrees <= _COLOURABLE_DEGREE * k * math.log(k) * degrees.sum()
        if is_sparse and n <= _MOST_FOR_TABU and (choices.weights > 0).all():
            return [replace(tabu, least_share=_LEAST_TABU_SHARE), annealing]
        return [annealing, replace(tabu, is_long_shot=True)]
