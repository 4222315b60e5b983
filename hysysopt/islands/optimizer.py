"""The estimator of the island model."""

import copy
import inspect
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone

from hysysopt.core import checks
from hysysopt.core.estimator import Optimizer
from hysysopt.core.limits import Limits
from hysysopt.core.method import DeviceMethod, Method
from hysysopt.core.problem import Problem
from hysysopt.core.result import Result
from hysysopt.core.search import Presolved, Search
from hysysopt.device.clock import Clock
from hysysopt.device.rng import RandomState
from hysysopt.hysys.optimizer import HySySOptimizer
from hysysopt.islands.search import IslandSearch


class IslandOptimizer(Optimizer):
    """Independent searches that pool and recombine their best solutions between epochs.

    They run on joblib: in local processes, or on a Dask cluster under
    ``joblib.parallel_config(backend="dask")``. An epoch whose worker is lost is run again.

    The other parameters, and the attributes, are those of `HySySOptimizer`. One that is left at its
    default here is taken from ``optimizer``. Limits are for all the islands together, and
    ``device`` and ``n_threads`` for each: "cuda" spreads them over the GPUs that a worker sees.

    Parameters
    ----------
    optimizer : optimiser, optional
        The search of each island. By default ``HySySOptimizer()``.
    n_islands : int, default 4
    n_jobs : int, optional
        How many local processes. By default one for each island, or each core if these are fewer.

    Examples
    --------
    >>> IslandOptimizer(n_islands=2, n_jobs=1, random_state=0).fit(MMDP(10)).best_.value
    10.0
    """

    _allowed: ClassVar[dict[str, checks.Allowed]] = Method._allowed | {
        "optimizer": checks.NONE
        | checks.Allowed(
            "an optimiser of bits or permutations, such as HySySOptimizer()",
            lambda each: isinstance(each, DeviceMethod) and each._suits_islands,
        ),
        "n_islands": checks.whole(1, 10_000),
        "n_jobs": checks.whole(1) | checks.ALL_CORES,
    }

    def __init__(
        self,
        optimizer: Any = None,
        n_islands: int = 4,
        *,
        n_jobs: int | None = None,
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
    ) -> None:
        self.optimizer, self.n_islands, self.n_jobs = optimizer, n_islands, n_jobs
        self._store(locals())

    def _in_effect(self) -> Self:
        self._allowed["optimizer"].check("optimizer", self.optimizer)
        merged, parameters = copy.copy(self), inspect.signature(IslandOptimizer).parameters
        for name in Method._allowed if self.optimizer else ():
            if np.array_equal(getattr(self, name), parameters[name].default):
                setattr(merged, name, getattr(self.optimizer, name))
        return merged

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._island()._check_parameters()

    def _check_problem(self, problem: Problem) -> None:
        self._island()._check_problem(problem)

    def _island(self) -> DeviceMethod:
        """Return the optimiser for the workers. Stopping and reporting are left to the driver."""
        island = copy.copy(self.optimizer or HySySOptimizer())
        own = {"n_best": self.n_best, "device": self.device, "n_threads": self.n_threads}
        return clone(island.set_params(**own, patience="auto", callback=None, random_state=None))

    def _presolving(self, *arguments: Any) -> AbstractContextManager[Presolved]:
        """Presolve once, in this process. A problem that is solved exactly needs no islands."""
        island = self._island()
        # The requested GPU may exist only on the workers.
        island.device = "cpu"
        return island._presolving(*arguments)

    @contextmanager
    def _searching(
        self,
        problem: Problem,
        presolved: Presolved,
        limits: Limits,
        clock: Clock,
        rng: np.random.Generator,
    ) -> Iterator[Search]:
        counts = int(self.n_islands), self.n_jobs and int(self.n_jobs)
        with closing(IslandSearch(problem, self._island(), *counts, limits, clock, rng)) as search:
            yield search
