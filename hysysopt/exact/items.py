"""What the methods for knapsacks and subset sums share: the reduction, and a greedy start."""

import copy
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.problem import Problem
from hysysopt.core.search import Candidate
from hysysopt.core.solution_pool import measured
from hysysopt.exact.search import FINDER
from hysysopt.forms.exact import Items


class ReducedItems:
    """The items that can be in one of the best solutions, with weights divided by their gcd.

    Attributes
    ----------
    weights : int64 array
    costs : array
        The cost of taking each item: minus its value. In a subset sum it is 1, so that among
        equal sums the set with the fewest items wins.
    capacity : int
        In the same unit as the weights. It is raised to the smallest possible sum if it is below
        that, so that the methods find a solution even for an infeasible problem.
    n_wanted : int
        How many solutions to find.
    """

    def __init__(self, problem: Problem, items: Items, n_best: int) -> None:
        self._problem = problem
        weights, values, capacity = items
        self.is_subset_sum = values is None
        least = int(np.minimum(weights, 0).sum())
        capacity = max(capacity, least)
        is_kept = weights <= capacity - least
        if values is not None and n_best == 1:
            is_kept &= values > 0
        self._variables, weights = np.flatnonzero(is_kept), weights[is_kept]
        self._always_taken = self._variables[:0]
        unit = int(np.gcd.reduce(weights)) or 1
        self.weights: NDArray[np.int64] = weights // unit
        self.costs = np.ones(len(weights), np.int64) if values is None else -values[is_kept]
        self.capacity = min(capacity, int(np.maximum(weights, 0).sum())) // unit
        # With a capacity of 0 the empty set is the shortest match, but the user wants any other
        # first. So one more solution is needed.
        self.n_wanted = n_best + (self.is_subset_sum and capacity == 0)

    def candidates(self, sets: Iterable[Sequence[int]], finder: str = FINDER) -> list[Candidate]:
        """Return sets of these items as solutions of the problem. Ties keep their order."""
        chosen = [self._variables[np.array(each, np.intp)] for each in sets]
        stack = np.zeros((len(chosen), self._problem.n_variables), np.int64)
        stack[:, self._always_taken] = 1
        for x, variables in zip(stack, chosen, strict=True):
            x[variables] = 1
        return measured(self._problem, stack, finder)

    def part(self, free: NDArray[np.intp], is_taken: NDArray[np.bool_]) -> Self:
        """Return only the ``free`` items of a knapsack. ``is_taken`` decides all the others."""
        part, is_fixed = copy.copy(self), is_taken.copy()
        is_fixed[free] = False
        part._variables, part._always_taken = self._variables[free], self._variables[is_fixed]
        part.weights, part.costs, part.n_wanted = self.weights[free], self.costs[free], 1
        room = self.capacity - int(self.weights @ is_fixed)
        part.capacity = min(room, int(part.weights.sum()))
        return part

    def greedy(self) -> list[Candidate]:
        """Return a greedy solution, so that a fit that is interrupted early has a result."""
        return self.candidates([np.flatnonzero(self.greedy_choice()[1]).tolist()], "greedy")

    def greedy_choice(self) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """Return the order in which the greedy solution tries items, and which ones it takes.

        In a subset sum it stays strictly below the capacity. An exact match would end the fit
        before the match with the fewest amounts is found.
        """
        weights, is_taken = self.weights, self.weights < 0
        if self.is_subset_sum:
            order = np.flatnonzero(weights > 0)[np.argsort(-weights[weights > 0], kind="stable")]
        else:
            order = np.flatnonzero(self.costs < 0)
            order = order[np.argsort(weights[order] / -self.costs[order], kind="stable")]
        room = self.capacity - int(weights @ is_taken) - self.is_subset_sum
        first, others = np.split(order, [weights[order].cumsum().searchsorted(room, "right")])
        is_taken[first], room = True, room - int(weights[first].sum())
        others = others[weights[others] <= room]
        for item, weight in zip(others.tolist(), weights[others].tolist(), strict=True):
            if weight <= room:
                is_taken[item], room = True, room - weight
        return order, is_taken
