"""The scikit-learn face that every optimiser shares."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from hysysopt.core import checks
from hysysopt.core.clock import Clock
from hysysopt.core.devices import DEVICE_NAME, THREAD_COUNT, Device, open_device
from hysysopt.core.leaders import rank
from hysysopt.core.limits import Limits
from hysysopt.core.problem import Problem
from hysysopt.core.result import Result, Solution
from hysysopt.core.run import Reporting, Run
from hysysopt.core.search import UNLIMITED, Search
from hysysopt.core.streams import RandomState, generator_for


class Optimizer(BaseEstimator, ABC):
    """Base of the optimisers. A subclass stores its parameters and builds a `Search`."""

    time_limit: float | None
    max_evaluations: float | None
    target: float | None
    patience: float | str | None
    n_best: int
    device: str
    n_threads: int | None
    warm_start: bool
    random_state: RandomState
    verbose: int
    callback: Callable[[Result], Any] | None

    _allowed: ClassVar[dict[str, checks.Allowed]] = {
        "time_limit": checks.POSITIVE | checks.NONE,
        "max_evaluations": checks.whole(1) | checks.NONE,
        "target": checks.NUMBER | checks.NONE,
        "patience": checks.whole(1) | checks.AUTO | checks.NONE,
        "n_best": checks.whole(1),
        "device": DEVICE_NAME,
        "n_threads": THREAD_COUNT,
        "warm_start": checks.FLAG,
        "random_state": checks.SEED | checks.NONE,
        "verbose": checks.FLAG | checks.whole(0),
        "callback": checks.FUNCTION | checks.NONE,
    }

    def fit(self, X: Any, y: None = None, *, initial: Any = None) -> Self:
        """Solve a problem, or each of a list. The limits apply to each.

        Parameters
        ----------
        X : problem or list of problems
        y : None
            Ignored.
        initial : array, Solution or a stack of them, optional
            Solutions to start from. The result is never worse than the best of them.

        Returns
        -------
        self
            With ``results_``, ``result_`` and ``best_`` set.
        """
        self._check_parameters()
        problems = _as_problems(X)
        starts = self._starts(problems, initial)
        runs: list[Run] = []
        results: list[Result] = []
        try:
            for problem, start in zip(problems, starts, strict=True):
                results.append(self._solve(problem, start, runs.append))
        except KeyboardInterrupt:
            if len(runs) > len(results) and runs[-1].leaders.solutions:
                runs[-1].stop_reason = "interrupted"
                results.append(runs[-1].result())
            if results:
                self._keep(problems[: len(results)], results)
            raise
        self._keep(problems, results)
        return self

    @property
    def result_(self) -> Result:
        """The result of the one problem that was fitted, or of the best of its replicates."""
        check_is_fitted(self)
        first, *others = self._problems
        if not all(map(first.same_content, others)):
            raise AttributeError(
                "best_ and result_ are not defined after fitting different problems; "
                "results_ has a result for each."
            )
        return min(self.results_, key=lambda result: rank(result.best, first.sense))

    @property
    def best_(self) -> Solution:
        """The best solution of ``result_``."""
        return self.result_.best

    def score(self, X: Any, y: None = None, sample_weight: ArrayLike | None = None) -> float:
        """Return the mean best value, negated when minimising, so that higher is better.

        A problem that `fit` solved with the present parameters is not solved again. One without
        a feasible solution scores minus infinity.
        """
        check_is_fitted(self)
        ranks = [rank(self._result_for(each).best, each.sense) for each in _as_problems(X)]
        scores = [-math.inf if infeasible else -cost for infeasible, cost in ranks]
        return float(np.average(scores, weights=np.asarray(sample_weight).tolist()))

    @abstractmethod
    def _gpu_pays(self, problem: Problem, limits: Limits) -> bool:
        """Return whether the search is large enough for ``device="auto"`` to take a GPU."""

    @abstractmethod
    def _build_search(
        self, problem: Problem, limits: Limits, device: Device, rng: np.random.Generator
    ) -> Search: ...

    def _check_parameters(self) -> None:
        for name, allowed in self._allowed.items():
            allowed.check(name, getattr(self, name))
        ends = self.time_limit, self.max_evaluations, self.target, self.patience, self.callback
        if all(end is None for end in ends):
            raise ValueError(
                "patience=None needs a time_limit, max_evaluations, target or callback, "
                "or the search would never end."
            )

    def _limits(self) -> Limits:
        def count(value: Any) -> int:
            return UNLIMITED if value in (None, "auto") else min(int(value), UNLIMITED)

        return Limits(
            time_limit=math.inf if self.time_limit is None else float(self.time_limit),
            max_evaluations=count(self.max_evaluations),
            patience=count(self.patience),
            target=None if self.target is None else checks.plain_number(self.target),
        )

    def _starts(self, problems: list[Problem], initial: Any) -> list[list[NDArray[Any]]]:
        """Return the checked solutions that each problem starts from."""
        if isinstance(initial, Solution):
            initial = initial.x
        elif isinstance(initial, list | tuple):
            initial = [each.x if isinstance(each, Solution) else each for each in initial]
        starts = [[] if initial is None else [*p.as_stack(initial, "initial")] for p in problems]
        if self.warm_start and hasattr(self, "results_"):
            if [each.labels for each in problems] != [each.labels for each in self._problems]:
                raise ValueError(
                    "warm_start=True needs as many problems as the last fit had, with the same "
                    "variables; set warm_start=False for others."
                )
            for start, result in zip(starts, self.results_, strict=True):
                start += [solution.x for solution in result.solutions]
        return starts

    def _solve(
        self, problem: Problem, start: list[NDArray[Any]], on_start: Callable[[Run], None]
    ) -> Result:
        clock, limits = Clock(), self._limits()
        clock.attach()
        rng = generator_for(self.random_state, problem.replicate)
        gpu_pays = self._gpu_pays(problem, limits)
        with open_device(self.device, self.n_threads, clock, gpu_pays=gpu_pays) as device:
            search = self._build_search(problem, limits, device, rng)
            if self.patience == "auto" and self.time_limit is None and self.max_evaluations is None:
                limits = replace(limits, patience=search.patience)
            reporting = Reporting(int(self.n_best), bool(self.verbose), self.callback)
            run = Run(problem, limits, reporting, clock, device.name)
            on_start(run)
            if start:
                run.start_from(search, np.stack(start))
            run.drive(search)
        return run.result()

    def _keep(self, problems: list[Problem], results: list[Result]) -> None:
        self.results_ = results
        self._problems = problems
        self._fitted_with = self._search_parameters()

    def _search_parameters(self) -> dict[str, Any]:
        parameters = self.get_params()
        return {name: parameters[name] for name in parameters.keys() - {"verbose"}}

    def _result_for(self, problem: Problem) -> Result:
        unchanged = all(
            np.array_equal(value, self._fitted_with[name])
            for name, value in self._search_parameters().items()
        )
        if unchanged and problem in self._problems:
            return self.results_[self._problems.index(problem)]
        return clone(self).fit(problem).result_


def _as_problems(X: Any) -> list[Problem]:
    problems = list(X) if isinstance(X, list | tuple) else [X]
    if not problems:
        raise ValueError("X must be a problem or a list of problems; got an empty list.")
    for each in problems:
        if not isinstance(each, Problem):
            raise TypeError(
                f"X must be a problem or a list of problems; got {type(each).__name__}. Write "
                "fit(MaxCut(graph)), fit(QUBO(Q)), fit(Ising(h, J)) or fit(load_gset('G1'))."
            )
    return problems
