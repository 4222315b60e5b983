"""Runs the turns of a round: in one kernel with a compiled objective, or around Python calls."""

from collections import deque
from collections.abc import Callable
from functools import cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from hysysopt.device.compiling import inline
from hysysopt.device.cpu import Device, is_halted, run_here
from hysysopt.problems.continuous import ContinuousProblem
from hysysopt.sce.complexes import Work, accept, begin_turn, goes_on, propose
from hysysopt.sce.workers import Workers

# A round shorter than this runs on the calling thread, since waking the pool would gain nothing.
_BRIEF_SECONDS = 2e-3
# For timing a round: the overhead of calling the kernel, and the least time for one evaluation.
_CALL_SECONDS, _STEP_SECONDS = 2e-4, 1e-6


class Evolver(Protocol):
    """A way to run turns. The complexes take the same path with either implementation."""

    @property
    def width(self) -> int:
        """How many complexes it can work on at once."""

    def run(self, work: Work, n_evaluations: int) -> None:
        """Run ``work.turns``, which allow ``n_evaluations`` in all, and wait until they end."""


class CompiledEvolver:
    """Calls the objective inside the kernel, where one thread runs a complex's whole turn."""

    def __init__(self, problem: ContinuousProblem, device: Device) -> None:
        self.width, self._device = device.width, device
        self._body = _evolve_body(problem._functions.for_kernels[0])
        watched = problem._watched_data()
        self._raise_if_failed = problem._watch(watched, device)
        self._arguments = device.upload((watched, device.halt))
        # The time of an evaluation in the last two brief rounds. The lesser one counts, because a
        # pause can lengthen any round. Older ones do not, because the first rounds are too short
        # to time well, and an objective may cost more at later points.
        self._seconds_each: deque[float] = deque(maxlen=2)

    def run(self, work: Work, n_evaluations: int) -> None:
        device, count, guess = self._device, len(work.turns), min(self._seconds_each, default=None)
        is_brief = n_evaluations == 1 if guess is None else guess * n_evaluations < _BRIEF_SECONDS
        if device.name != "cpu" or not is_brief:
            device.for_each(self._body, count, work, *self._arguments)
            device.wait()
            self._raise_if_failed()
            return
        started = device.clock()
        run_here(self._body, count, work, *self._arguments)
        seconds = device.clock() - started - _CALL_SECONDS
        self._seconds_each.append(max(seconds / n_evaluations, _STEP_SECONDS))


class PythonEvolver:
    """Advances the complexes in lockstep, and evaluates one point from each as a batch."""

    def __init__(self, workers: Workers) -> None:
        self._workers = workers

    @property
    def width(self) -> int:
        return self._workers.count

    def run(self, work: Work, n_evaluations: int) -> None:
        (numbers, max_trials), complexes = work.turns.T, work.complexes
        for slot in range(max_trials.max()):
            is_asking = np.empty(len(numbers), np.bool_)
            run_here(_ask, len(numbers), work, slot, is_asking)
            asking = numbers[is_asking]
            values = self._workers.evaluate(complexes.trials[asking, slot])
            run_here(_tell, len(asking), work, asking, values)


@cache
def _evolve_body(objective: Callable[..., Any]) -> Callable[..., None]:
    def evolve(turn: int, arguments: tuple[Work, Any, NDArray[np.uint8]]) -> None:
        """Run one turn, unless ``halt``, which is `Device.halt`, ends it early.

        One thread owns one complex. It writes that complex's row of each array in `Complexes`, and
        the points and costs of its members. ``data`` is passed to the objective.
        """
        work, data, halt = arguments
        k = work.turns[turn, 0]
        begin_turn(work, k)
        while goes_on(work, k, work.turns[turn, 1]) and not is_halted(halt):
            propose(work, k)
            trial = work.complexes.trials[k, work.complexes.states[k].n_trials]
            accept(work, k, np.float64(objective(trial, data)))

    return inline(evolve)


@inline
def _ask(turn: int, arguments: tuple[Work, int, NDArray[np.bool_]]) -> None:
    """Propose trial number ``slot`` of one turn, if that turn is not over.

    Whether it proposed one is written into ``is_asking`` (n_turns,).
    """
    work, slot, is_asking = arguments
    k = work.turns[turn, 0]
    if slot == 0:
        begin_turn(work, k)
    is_asking[turn] = goes_on(work, k, work.turns[turn, 1])
    if is_asking[turn]:
        propose(work, k)


@inline
def _tell(place: int, arguments: tuple[Work, NDArray[np.int64], NDArray[np.float64]]) -> None:
    """Give complex ``numbers[place]`` the value of its trial, ``values[place]``.

    Both arrays have an entry for each complex that proposed a trial, and are only read.
    """
    work, numbers, values = arguments
    accept(work, numbers[place], values[place])
