"""The scikit-learn interface that every optimiser shares."""

import math
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from hysysopt.core.method import Method
from hysysopt.core.problem import Problem
from hysysopt.core.result import Result, Solution
from hysysopt.core.solution_pool import rank

# What to write in place of an object that is no problem.
_USUAL_LINES = (
    "fit(MaxCut(graph)), fit(QUBO(Q)), fit(Model(terms)), fit(BinaryProblem(objective, n)), "
    "fit(read_flatzinc(path)) or the like"
)
_LINES_BY_LIBRARY = {
    "dimod": "fit(Model.from_dimod(model))",
    "pulp": "fit(Model.from_pulp(problem))",
    "pyomo": 'model.write("model.lp"), and then fit(read("model.lp"))',
}


class Optimizer(Method, BaseEstimator):
    """The base class that turns a `Method` into a scikit-learn estimator."""

    def fit(
        self,
        X: Any,
        y: None = None,
        *,
        initial: Any = None,
        checkpoint: str | PathLike[str] | None = None,
    ) -> Self:
        """Solve a problem, or each of a list. The limits apply to each.

        Parameters
        ----------
        X : problem or list of problems
        y : None
            Ignored.
        initial : array, Solution or a stack of them, optional
            Solutions to start from. The result is never worse than the best of them.
        checkpoint : str or path, optional
            For one problem. The search is saved here every two seconds and when it ends, and goes
            on from the file if it exists. The limits then count the earlier work too.

        Returns
        -------
        self
            With ``results_``, ``result_`` and ``best_`` set.
        """
        method = self._in_effect()
        method._check_parameters()
        problems = _as_problems(X)
        for problem in problems:
            method._check_problem(problem)
        starts, path = method._starts(problems, initial), _as_path(checkpoint, len(problems))
        results: list[Result] = []
        try:
            for problem, start in zip(problems, starts, strict=True):
                method._solve(problem, start, results.append, path)
            self._keep(problems, results)
        except self._interruptions:
            if results:
                self._keep(problems[: len(results)], results)
            raise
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
        ranks = [rank(result.best, problem.sense) for problem, result in self._solved(X)]
        scores = [-math.inf if violation else -cost for violation, cost in ranks]
        return float(np.average(scores, weights=np.asarray(sample_weight).tolist()))

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        """scikit-learn would inspect the signature in each fit, which a small fit would notice."""
        return super()._get_param_names()

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Unpickle, and fill in the parameters that were added after the pickle was written."""
        super().__setstate__(state)
        self.__dict__.update(self._added_parameters() | state)

    def _added_parameters(self) -> dict[str, Any]:
        """Return the parameters that release 0.1 lacked, with the values that its pickles get."""
        return {}

    def _in_effect(self) -> Self:
        """Return the optimiser whose parameters a fit uses. A wrapper may return a merged copy."""
        return self

    def _starts(self, problems: list[Problem], initial: Any) -> list[list[NDArray[np.number]]]:
        """Return the checked solutions that each problem starts from."""
        if isinstance(initial, Solution):
            initial = self._point_of(initial)
        elif isinstance(initial, list | tuple):
            initial = [
                self._point_of(each) if isinstance(each, Solution) else each for each in initial
            ]
        starts = [[] if initial is None else [*p.as_stack(initial, "initial")] for p in problems]
        if self.warm_start and hasattr(self, "results_"):
            if [each.labels for each in problems] != [each.labels for each in self._problems]:
                raise ValueError(
                    "warm_start=True needs as many problems as the last fit had, with the same "
                    "variables; set warm_start=False for others."
                )
            for problem, start, result in zip(problems, starts, self.results_, strict=True):
                start += [each.x for each in result.solutions if self._may_start(problem, each.x)]
        return starts

    def _point_of(self, solution: Solution) -> Any:
        return solution.x

    def _may_start(self, problem: Any, x: NDArray[Any]) -> bool:
        """Return whether a solution of the last fit can be used for this problem."""
        return True

    def _keep(self, problems: list[Problem], results: list[Result]) -> None:
        self.results_ = results
        self._problems = problems
        self._known = [(self._search_parameters(), problems, results)]

    def _search_parameters(self) -> dict[str, Any]:
        parameters = self.get_params()
        return {name: parameters[name] for name in parameters.keys() - {"verbose"}}

    def _solved(self, X: Any) -> list[tuple[Problem, Result]]:
        """Return each problem with its result, solving it only if no result is cached.

        ``_known`` caches the results of `fit` and those of the last call of this method, so that
        several scorers can share one search.
        """
        check_is_fitted(self)
        problems, parameters = _as_problems(X), self._search_parameters()
        results = [self._result_for(problem, parameters) for problem in problems]
        self._known[1:] = [(parameters, problems, results)]
        return list(zip(problems, results, strict=True))

    def _result_for(self, problem: Problem, parameters: dict[str, Any]) -> Result:
        for solved_with, problems, results in self._known:
            # A fit that an earlier release pickled lacks the parameters that were added since.
            if problem in problems and all(
                np.array_equal(value, solved_with.get(name, value))
                for name, value in parameters.items()
            ):
                return results[problems.index(problem)]
        return clone(self).fit(problem).result_


def is_many(X: Any) -> bool:
    """Return whether X is a list, or a Series or array of objects, as opposed to one sample."""
    holds_objects = getattr(X, "ndim", 0) == 1 and X.dtype.kind in "OU"
    return isinstance(X, list | tuple) or holds_objects


def last_step(estimator: Any, X: Any) -> tuple[Any, Any]:
    """Return the optimiser inside a fitted pipeline or search, and X as transformed for it."""
    if hasattr(estimator, "best_estimator_"):
        return last_step(estimator.best_estimator_, X)
    if hasattr(estimator, "named_steps"):
        return last_step(estimator[-1], estimator[:-1].transform(X) if len(estimator) > 1 else X)
    return estimator, X


def _as_path(checkpoint: Any, n_problems: int) -> Path | None:
    if checkpoint is None:
        return None
    if not isinstance(checkpoint, str | PathLike):
        raise TypeError(f"checkpoint must be a path; got {checkpoint!r}.")
    if n_problems > 1:
        raise ValueError(f"A checkpoint holds one problem; got {n_problems}. Fit each on its own.")
    return Path(checkpoint)


def _as_problems(X: Any) -> list[Problem]:
    problems = list(X) if is_many(X) else [X]
    if not problems:
        raise ValueError("X must be a problem or a list of problems; got an empty list.")
    for each in problems:
        if not isinstance(each, Problem):
            libraries = (kind.__module__.partition(".")[0] for kind in type(each).__mro__)
            line = next(filter(None, map(_LINES_BY_LIBRARY.get, libraries)), _USUAL_LINES)
            raise TypeError(
                f"X must be a problem or a list of problems; got {type(each).__name__}. "
                f"Write {line}."
            )
    return problems
