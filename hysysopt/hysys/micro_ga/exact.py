"""Exact crossover: HiGHS finds the best child among all that agree with the parents on the rest.

This module decides what HiGHS should solve next, and checks what it reports. There are three jobs:

- The LP relaxation, once, if the cost is linear. It gives a first bound, and guides the crossovers.
- A crossover, if the cost is linear. Its size grows when HiGHS finishes it, and shrinks otherwise.
- The whole model, while no feasible solution is known, or once a crossover would be as large.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hysysopt.exact.highs import Message, Task
from hysysopt.exact.linear_model import LinearModel
from hysysopt.forms.programs.program import IntegerProgram, Integers
from hysysopt.hysys.micro_ga.free_variables import FreeVariables, Relaxation

# A model with at most this many entries is first tried whole.
_SMALL = 2500
# The first crossover is that small too, and frees at most this many variables, or this share.
_FIRST_SIZE, _FIRST_SHARE = 300, 1 / 3
# A crossover that HiGHS does not finish shrinks the next by this factor, down to this size. One
# that it finishes lets the next grow by a factor between these two.
_SHRINKAGE, _FEWEST_FREE, _GROWTH = 1.5, 16, (1.1, 2.0)
# A crossover may take this long at first. Each that fails allows the next this many times as long.
_FIRST_SECONDS, _LONGER = 0.4, 1.15
# The merit of a way to choose the free variables is a moving average of its successes. The latest
# has this weight, and a way is chosen in proportion to its merit plus this floor.
_LATEST_WEIGHT, _LEAST_MERIT = 0.3, 0.1
# The relaxation and the whole model may take these shares of the time left.
_RELAXATION_SHARE, _WHOLE_SHARE = 0.25, 0.9
# Without a time limit, a job may take this many times as long as a crossover, or the second
# factor while no feasible solution is known.
_UNTIMED_FACTOR, _UNSOLVED_FACTOR = 10, 40
# A crossover needs a good solution soon and no proof, so HiGHS spends less on cuts and branching.
_CROSSOVER_OPTIONS = {
    "mip_allow_cut_separation_at_nodes": False,
    "mip_allow_restart": False,
    "mip_detect_symmetry": False,
    "mip_find_analytic_centre": False,
    "mip_heuristic_run_feasibility_jump": False,
    "mip_pool_soft_limit": 1,
    "mip_pscost_minreliable": 0,
}


@dataclass
class _Choice:
    """A way to choose the free variables, and how it has done."""

    choose: Callable[..., NDArray[np.bool_]]
    merit: float
    size: float


class Job(NamedTuple):
    """A task for HiGHS, and what is needed to read its messages."""

    task: Task
    model: LinearModel
    parent: Integers | None = None
    """For a crossover: the solution whose values the other variables have."""
    is_free: NDArray[np.bool_] | None = None
    choice: _Choice | None = None


class ExactCrossover:
    """A small population of a program's feasible solutions, and all that is proved about it.

    Attributes
    ----------
    bound : float
        No feasible solution has a lower cost. It is infinite if there is none.
    n_failures : int
        How many jobs in a row have ended without a new best solution.
    """

    def __init__(self, program: IntegerProgram, size: int, rng: np.random.Generator) -> None:
        self._program, self._size, self._rng = program, size, rng
        self._model = LinearModel(program)
        self._members: list[tuple[int, Integers]] = []
        self._relaxation: Relaxation | None = None
        self._choices: list[_Choice] = []
        self._has_tried_relaxation = self._has_tried_whole = self._is_exhausted = False
        self._seconds, self._n_whole, self._has_gained = _FIRST_SECONDS, 0, False
        self.bound, self.n_failures = -math.inf, 0

    @property
    def best_cost(self) -> float:
        return self._members[0][0] if self._members else math.inf

    @property
    def has_work(self) -> bool:
        """Whether HiGHS may still find out anything."""
        return not self._is_exhausted and (self._program.has_linear_cost or not self._members)

    def admit(self, x: Integers, cost: int) -> None:
        """Offer a feasible solution. It replaces the member of the same cost, or the worst."""
        others = [each for each in self._members if each[0] != cost]
        self._members = sorted([*others, (cost, x)], key=lambda each: each[0])[: self._size]
        if cost < self.bound:
            # HiGHS has made a mistake, so nothing that it says is a proof any more.
            self.bound, self._model.is_trusted = -math.inf, False

    def next_job(self, seconds_left: float, *, wants_whole: bool = False) -> Job:
        """Return the job that is most useful now. ``seconds_left`` is infinite without a limit."""
        is_timed = seconds_left < math.inf
        factor = _UNTIMED_FACTOR if self._members else _UNSOLVED_FACTOR
        room = seconds_left if is_timed else factor * self._seconds
        seconds, is_small = min(self._seconds, room), self._model.matrix.nnz <= _SMALL
        if wants_whole or not self._members or (is_small and not self._has_tried_whole):
            most = _WHOLE_SHARE * room
            return self._whole(most if wants_whole and is_timed else 2 * seconds, most, is_timed)
        if not self._has_tried_relaxation:
            self._has_tried_relaxation, seconds = True, _RELAXATION_SHARE * room
            limits = {"seconds": seconds, "most_seconds": seconds, "is_timed": is_timed}
            return Job(self._model.task(None, is_integer=False, options={}, **limits), self._model)
        return self._crossover(seconds, is_timed)

    def read(self, job: Job, message: Message) -> Integers | None:
        """Take in a message of a job, and return the solution in it, if that is a new best."""
        model, is_whole, found = job.model, job.parent is None, None
        if message.duals is not None and message.x is not None:
            self._relaxation = Relaxation(message.x, model.reduced_costs(message.duals))
            self._raise_bound(model.bound_from_duals(message.duals))
        if message.x is not None:
            found = self._checked(job, message.x)
        if is_whole and message.bound is not None:
            self._raise_bound(model.bound_from_search(message.bound))
        if is_whole and message.is_infeasible and model.is_trusted:
            self._raise_bound(math.inf)
        if message.is_last:
            self._conclude(job, message)
        return found

    def _raise_bound(self, bound: float) -> None:
        if bound <= self.best_cost:
            self.bound = max(self.bound, bound)

    def _checked(self, job: Job, values: NDArray[np.float64]) -> Integers | None:
        x = job.model.solution(values)
        if job.parent is not None:
            x, free_part = job.parent.copy(), x
            x[job.is_free] = free_part
        violation, cost = (each.item() for each in self._program.ranks(x[None]))
        is_new_best = not violation and cost < self.best_cost
        if not violation:
            self.admit(x, cost)
        self._has_gained |= is_new_best
        return x if is_new_best else None

    def _conclude(self, job: Job, message: Message) -> None:
        is_finished, choice = message.is_optimal or message.is_infeasible, job.choice
        self.n_failures = 0 if self._has_gained else self.n_failures + job.task.is_integer
        self._has_gained = False
        if choice:
            choice.merit += _LATEST_WEIGHT * ((self.n_failures == 0) - choice.merit)
            if not is_finished:
                choice.size = max(choice.size / _SHRINKAGE, _FEWEST_FREE)
            else:
                spare = job.task.seconds / max(message.seconds, 1e-3)
                choice.size *= np.clip(spare**0.25, *_GROWTH)
            self._seconds *= _LONGER if self.n_failures else 1
        self._is_exhausted |= job.parent is None and job.task.is_integer and is_finished

    def _whole(self, seconds: float, most_seconds: float, is_timed: bool) -> Job:
        self._has_tried_whole, self._n_whole = True, self._n_whole + 1
        # HiGHS starts afresh each time, so each try is longer, and has other random choices.
        seconds = min(seconds * 2 ** (self._n_whole - 1), most_seconds)
        start = self._members[0][1] if self._members else None
        limits = {"seconds": seconds, "most_seconds": most_seconds, "is_timed": is_timed}
        options = {"random_seed": self._n_whole - 1}
        return Job(self._model.task(start, options=options, **limits), self._model)

    def _crossover(self, seconds: float, is_timed: bool) -> Job:
        rng, program = self._rng, self._program
        if not self._choices:
            ways = FreeVariables(program, rng)
            share = min(_FIRST_SHARE, _SMALL / max(program.matrix.nnz, 1))
            size = np.clip(share * program.n_variables, _FEWEST_FREE, _FIRST_SIZE)
            self._choices = [
                _Choice(ways.doubtful, 1.0, size),
                _Choice(ways.connected, _LATEST_WEIGHT, size),
            ]
        merits = np.array([each.merit + _LEAST_MERIT for each in self._choices])
        choice = self._choices[rng.choice(len(merits), p=merits / merits.sum())]
        if choice.size >= program.n_variables:
            choice.size = program.n_variables / _SHRINKAGE
            return self._whole(2 * seconds, 2 ** (self._n_whole + 1) * seconds, is_timed)
        best, mate = self._members[0][1], self._members[rng.integers(len(self._members))][1]
        is_free = choice.choose(best, mate, self._relaxation, max(int(choice.size), 1))
        model = LinearModel(program.restricted(is_free, best))
        limits = {"seconds": seconds, "most_seconds": seconds, "is_timed": is_timed}
        task = model.task(best[is_free], options=_CROSSOVER_OPTIONS, **limits)
        return Job(task, model, best, is_free, choice)
