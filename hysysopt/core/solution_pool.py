"""The best distinct solutions of a run."""

import math
from bisect import insort
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.problem import Problem
from hysysopt.core.result import Solution
from hysysopt.core.search import Candidate


def rank(solution: Solution | Candidate | None, sense: str) -> tuple[float, float]:
    """Return a key that sorts better solutions first: by violation, then by value."""
    if solution is None:
        return math.inf, math.inf
    violation = solution._violation if isinstance(solution, Solution) else solution.violation
    if not math.isfinite(solution.value):
        return violation, math.inf
    return violation, -solution.value if sense == "max" else solution.value


def tightest(bounds: Iterable[float | None], sense: str) -> float | None:
    """Return the bound that says most, or None if there is none."""
    choose = min if sense == "max" else max
    return choose((bound for bound in bounds if bound is not None), default=None)


def measured(problem: Problem, stack: NDArray[np.number], finder: str) -> list[Candidate]:
    """Evaluate a stack of well-formed solutions, and return them as candidates, best first."""
    if not len(stack):
        return []
    violations, values = (each.tolist() for each in problem.measure(stack))
    ranked = zip(stack, violations, values, strict=True)
    candidates = [Candidate(*each, finder, is_exact=True) for each in ranked]
    return sorted(candidates, key=lambda candidate: rank(candidate, problem.sense))


class SolutionPool:
    """Keeps the ``size`` best distinct solutions offered.

    The problem itself evaluates each one, so that no error in a kernel's arithmetic can reach a
    result. That is skipped only for a candidate whose value came from the problem already.
    """

    def __init__(self, problem: Problem, size: int) -> None:
        self.solutions: list[Solution] = []
        self._problem = problem
        self._size = size
        self._identities: set[bytes] = set()

    @property
    def best(self) -> Any:
        """A Solution, or None while the constraint solver has found none."""
        return self.solutions[0] if self.solutions else None

    def offer(self, candidate: Candidate) -> bool:
        """Keep a candidate if it belongs here, and return whether it is a new best."""
        problem, solutions = self._problem, self.solutions
        if not self._has_room_for(candidate):
            return False
        identity = problem.identity(candidate.x)
        if identity in self._identities:
            return False
        stack = problem.as_stack(candidate.x)
        violation, value = candidate.violation, candidate.value
        if not candidate.is_exact:
            violation, value = (each.item() for each in problem.measure(stack))
        solution = Solution._of(problem, stack[0], violation, value)
        if not self._has_room_for(solution):
            return False
        insort(solutions, solution, key=self._key)
        self._identities.add(identity)
        self.drop_surplus()
        return solutions[0] is solution

    def drop_surplus(self) -> None:
        """Drop the worst solution, if there is one too many."""
        if len(self.solutions) > self._size:
            self._identities.discard(self._problem.identity(self.solutions.pop().x))

    def drop_infeasible(self) -> None:
        """Keep only the feasible solutions, or the best one if none is."""
        del self.solutions[max(sum(each.feasible for each in self.solutions), 1) :]
        self._identities = {self._problem.identity(each.x) for each in self.solutions}

    def all_optimal(self) -> bool:
        """Return whether the pool is full, and all its solutions are provably optimal."""
        best, last = self.solutions[0], self.solutions[-1]
        if len(self.solutions) < self._size or self._problem._is_last_resort(best.x):
            return False
        return last.feasible and self._problem.proves_optimal(last.x, last.value)

    def _has_room_for(self, solution: Solution | Candidate) -> bool:
        is_full = len(self.solutions) == self._size
        return not is_full or self._key(solution) < self._key(self.solutions[-1])

    def _key(self, solution: Solution | Candidate) -> tuple[float, float, bool]:
        # A last resort, such as the empty set of a subset sum, loses every tie.
        return *rank(solution, self._problem.sense), self._problem._is_last_resort(solution.x)
