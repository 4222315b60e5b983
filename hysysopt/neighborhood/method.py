"""The parameters of a neighbourhood search, and their checks."""

import warnings
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from hysysopt.core import checks
from hysysopt.core.limits import Limits
from hysysopt.core.method import DeviceMethod
from hysysopt.core.problem import Problem
from hysysopt.core.result import Result
from hysysopt.core.search import Search
from hysysopt.device.cpu import Device
from hysysopt.device.rng import RandomState
from hysysopt.neighborhood.neighborhoods import NEIGHBORHOOD, KFlip, Neighborhood, Swap
from hysysopt.neighborhood.search import Settings, WalkSearch, has_table
from hysysopt.neighborhood.strategies import STRATEGIES, strategy_for
from hysysopt.problems.base import MovesProblem
from hysysopt.problems.bits import BitProblem

# A GPU runs many walks, but each of them slowly. It pays only for QAPs of these sizes, which are
# hard enough to need many walks and small enough for a step to be quick, and for a large budget.
_GPU_FACILITIES, _GPU_EVALUATIONS = range(32, 257), 10**10


class NeighborhoodMethod(DeviceMethod):
    """`NeighborhoodSearch` without scikit-learn's methods. See that class for the parameters."""

    neighborhood: Neighborhood | str
    strategy: str
    n_walks: int | str
    tenure: int | str
    perturbation: int | str

    _solves = MovesProblem
    _allowed: ClassVar[dict[str, checks.Allowed]] = DeviceMethod._allowed | {
        "neighborhood": checks.AUTO | NEIGHBORHOOD,
        "strategy": checks.one_of(*STRATEGIES),
        "n_walks": checks.whole(1, 100_000) | checks.AUTO,
        "tenure": checks.whole(1, 1_000_000) | checks.AUTO,
        "perturbation": checks.whole(1, 1_000_000) | checks.AUTO,
    }

    def __init__(
        self,
        neighborhood: Neighborhood | str = "auto",
        strategy: str = "tabu",
        *,
        time_limit: float | None = None,
        max_evaluations: float | None = None,
        target: float | None = None,
        patience: float | str | None = "auto",
        n_best: int = 1,
        device: str = "auto",
        n_threads: int | None = None,
        warm_start: bool = False,
        random_state: RandomState = None,
        verbose: int = 0,
        callback: Callable[[Result], Any] | None = None,
        n_walks: int | str = "auto",
        tenure: int | str = "auto",
        perturbation: int | str = "auto",
    ) -> None:
        self._store(locals())

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.tenure != "auto" and self.strategy != "tabu":
            warnings.warn("tenure has no effect without strategy='tabu'.", stacklevel=3)
        if self.perturbation != "auto" and self.strategy == "hill_climbing":
            warnings.warn("perturbation has no effect with strategy='hill_climbing'.", stacklevel=3)

    def _check_problem(self, problem: Problem) -> None:
        super()._check_problem(problem)
        problem = problem._searched
        neighborhood = self._neighborhood_for(problem)
        neighborhood._check_suits(problem)
        if neighborhood is self.neighborhood and not neighborhood.size(problem.n_variables):
            raise ValueError(f"{neighborhood!r} has no moves on {problem!r}. Choose a smaller k.")

    def _neighborhood_for(self, problem: Problem) -> Neighborhood:
        if isinstance(self.neighborhood, Neighborhood):
            return self.neighborhood
        return KFlip(1) if isinstance(problem, BitProblem) else Swap()

    def _gpu_pays(self, problem: Any, limits: Limits) -> bool:
        fits = has_table(problem, self._neighborhood_for(problem))
        return fits and problem.n_variables in _GPU_FACILITIES and limits.budget >= _GPU_EVALUATIONS

    def _build_search(
        self, problem: Any, limits: Limits, device: Device, rng: np.random.Generator
    ) -> Search:
        n_walks, tenure, perturbation = (
            None if each == "auto" else int(each)
            for each in (self.n_walks, self.tenure, self.perturbation)
        )
        neighborhood, n = self._neighborhood_for(problem), problem.n_variables
        strategy = strategy_for(self.strategy, neighborhood, n, tenure, perturbation)
        settings = Settings(neighborhood, strategy, n_walks, int(self.n_best))
        return WalkSearch(problem, settings, limits, device, rng)
