"""Restart strategies, which choose the length and the width of each anneal.

The *width* of an anneal is its number of replicas. Its *level* is 0, 1, 2 and so on, and by default
each level is twice as long as the one before; see `Settings.row_size`. Short anneals come first and
give an early answer, and longer ones follow, so the user has no number of sweeps to tune. Every
anneal ends with a *quench*: a few sweeps at temperature 0.
"""

import math
from itertools import count
from typing import Any, Protocol

from hysysopt.core.patience import patience_of_moves
from hysysopt.core.search import UNLIMITED
from hysysopt.core.throughput import ROUND_SECONDS
from hysysopt.device.cpu import Device
from hysysopt.engines.engine import Engine
from hysysopt.engines.schedule import ANNEAL_SHARE, QUENCH, QUENCH_SHARE, Anneal
from hysysopt.engines.temperatures import DESCENT_SWEEPS
from hysysopt.forms.moves import Moves
from hysysopt.hysys.mesh.base import n_replicas_for
from hysysopt.hysys.settings import Settings

# The least time between two resamplings. On the CPU all threads must synchronise for a resampling,
# so there the interval also grows with the number of threads.
_RESAMPLING_SECONDS, _BARRIER_SECONDS_PER_THREAD = 4e-3, 2.5e-3


class Policy(Protocol):
    """Chooses the length and the width of each anneal in turn."""

    patience: int
    """The evaluations without a gain after which a fit with no limit ends."""
    round_seconds: float
    """The time that one round should take."""
    resampling_seconds: float
    """The least time between two resamplings."""
    overhead_steps: int
    """The time to start an anneal and to collect its results, in the engine's steps."""

    def next(self, evaluations: int, steps_in_time: float, longest: int) -> Anneal | None:
        """Return an anneal that fits the remaining limits, or None if not even a quench does.

        ``steps_in_time`` is how many steps the remaining time allows. ``longest`` is the level of
        the longest anneal that was finished, perhaps by an earlier search.
        """

    def record(self, best_rank: list[Any]) -> int:
        """Take note of the best rank of the anneal that has just ended, and return its level.

        If the limits cut the anneal short, it does not count as one of its level, and a lower one
        is returned.
        """

    def n_emigrants(self, n_replicas: int) -> int:
        """Return how many of an anneal's results go to the micro-GA."""


def _barrier_seconds(device: Device) -> float:
    return _BARRIER_SECONDS_PER_THREAD * device.n_threads if device.name == "cpu" else 0.0


class CouplingsPolicy:
    """The `Policy` of the Couplings form. An anneal uses all replicas if the budget allows.

    The length grows after each anneal that improves on the best rank. Otherwise the same length is
    first repeated a few times.
    """

    overhead_steps = 8
    # Beyond some length an anneal ends in the same few optima, so more tries beat longer ones.
    _MOST_REPEATS = 3
    # A resumed search has no results yet, so it skips ahead only to a length of which this many
    # anneals fit the limits.
    _RESUMED_ANNEALS = 4
    _TAIL_SHARE = QUENCH_SHARE
    # These estimate the host's work around an anneal. Anneals and rounds are made long enough that
    # this work does not take most of their time.
    _HOST_SECONDS, _LOADS_PER_ANNEAL, _LONGEST_ROUND = 1e-3, 2.0, 0.1
    # On the CPU a shorter anneal than this ends before its first resampling, and is seldom of use.
    _RESAMPLED_SECONDS = 3e-3
    # Patience grows with the size of the problem, between about these times of sweeping.
    _LEAST_PATIENCE, _MOST_PATIENCE = 0.0, 2.0

    def __init__(self, engine: Engine, moves: Moves, settings: Settings, device: Device) -> None:
        self._settings, self._n_replicas = settings, engine.n_replicas
        self._n = engine.work.evaluations_per_step
        sweep_seconds, barrier = engine.work.seconds_per_step, _barrier_seconds(device)
        is_resampled_on_cpu = device.name == "cpu" and engine.resamples
        overhead = self._RESAMPLED_SECONDS if is_resampled_on_cpu else self._HOST_SECONDS
        overhead += self._LOADS_PER_ANNEAL * moves.load_seconds
        overhead = min(overhead, self._LONGEST_ROUND)
        self.round_seconds = min(max(ROUND_SECONDS, 2 * overhead, barrier), self._LONGEST_ROUND)
        self.resampling_seconds = max(_RESAMPLING_SECONDS, barrier)
        self._level = next(k for k in count() if self._length(k) >= overhead / sweep_seconds)
        self._best_rank, self._n_repeats, self._is_whole = [math.inf], 0, True
        # Larger problems need longer anneals, so they are given more sweeps to find a gain.
        n_steps = (256 + 4 * self._n) * engine.work.steps_per_sweep
        n_steps = max(n_steps, int(self._LEAST_PATIENCE / sweep_seconds))
        n_steps = min(n_steps, max(int(self._MOST_PATIENCE / sweep_seconds), 512))
        self.patience = min(self._n_replicas * self._n * n_steps, UNLIMITED)

    def next(self, evaluations: int, steps_in_time: float, longest: int) -> Anneal | None:
        n, n_columns = self._n, self._settings.n_temperatures
        evaluations = int(ANNEAL_SHARE * evaluations)
        shortest = n * (n_columns + QUENCH) + 1
        width = min(max(evaluations // shortest, 1), self._n_replicas)
        room = int(min((evaluations // width - 1) // n, ANNEAL_SHARE * steps_in_time)) - QUENCH
        if room < 0:
            return None
        return self._anneal(width, self._next_length(room, longest))

    def record(self, best_rank: list[Any]) -> int:
        level = self._level if self._is_whole else 0
        if best_rank < self._best_rank or self._n_repeats == self._MOST_REPEATS:
            self._level, self._n_repeats = self._level + 1, 0
        else:
            self._n_repeats += 1
        self._best_rank = min(self._best_rank, best_rank)
        return level

    def n_emigrants(self, n_replicas: int) -> int:
        return self._settings.n_migrants(n_replicas)

    def _anneal(self, width: int, length: int) -> Anneal:
        tail = int(self._TAIL_SHARE * length)
        return Anneal(width, self._settings.n_temperatures, length - tail, QUENCH + tail)

    def _next_length(self, room: int, longest: int) -> int:
        """Return the sweeps of the next anneal, given that the limits leave ``room`` sweeps.

        It takes all of ``room`` if the next longer anneal could not follow it.
        """
        while (
            self._level < longest and self._RESUMED_ANNEALS * self._length(self._level + 1) <= room
        ):
            self._level += 1
        length = self._length(self._level)
        self._is_whole = length <= room
        return room if length + self._length(self._level + 1) > room else length

    def _length(self, level: int) -> int:
        return self._settings.n_temperatures * self._settings.row_size(level)


class ProgramPolicy(CouplingsPolicy):
    """The `Policy` of the IntegerProgram form, which has far fewer replicas.

    They gain more from length than from more tries, and need more sweeps on a small problem.
    """

    _MOST_REPEATS, _LEAST_PATIENCE = 0, 0.01


class BifurcationPolicy(CouplingsPolicy):
    """The `Policy` of simulated bifurcation, which goes round a fixed cycle of lengths.

    A longer run is not always better: it forgets its random start, so its replicas end in the same
    few optima. Which length reaches the best one differs from graph to graph.
    """

    _LENGTHS = 512, 2048, 8192, 1024, 4096, 16_384
    _TAIL_SHARE, _LOADS_PER_ANNEAL = 0.0, 0.25

    def __init__(self, engine: Engine, moves: Moves, settings: Settings, device: Device) -> None:
        super().__init__(engine, moves, settings, device)
        self._level = 0
        self.patience = self._n_replicas * self._n * sum(self._LENGTHS[:3])

    def record(self, best_rank: list[Any]) -> int:
        self._level += 1
        return 0

    def _next_length(self, room: int, longest: int) -> int:
        return min(self._LENGTHS[self._level % len(self._LENGTHS)], room)


class MovesPolicy:
    """The `Policy` of the Moves form.

    A plain descent comes first. After it the anneals grow longer, and on the CPU narrower.
    """

    round_seconds, overhead_steps = ROUND_SECONDS, 0
    # The first anneal after the descent spends this share of a sweep at each temperature. Many
    # short anneals give crossover more to work with than a few long ones.
    _FIRST_CELL = 1 / 16
    # Anneals on the CPU start this wide, and narrow to a few replicas for each thread.
    _FIRST_WIDTH, _PER_THREAD = 64, 4
    # The width falls so that the work of all replicas together stays within the larger of these
    # two.
    _SWEEPS_PER_ANNEAL, _TRIALS_PER_ANNEAL = 512, 1 << 18
    # An anneal is narrowed until it takes at most this share of the remaining limits, but not below
    # one replica for each thread.
    _LARGEST_SHARE = 1 / 3

    def __init__(
        self, engine: Engine, moves: Moves, settings: Settings, budget: int, device: Device
    ) -> None:
        self._settings, self._n, self._work = settings, moves.n_variables, engine.work
        self._max_width, self._usual_width = engine.n_replicas, self._usual_width_on(device)
        self._min_width = min(n_replicas_for(budget, self._n), device.width, self._max_width)
        self._level = 0
        self.resampling_seconds = max(_RESAMPLING_SECONDS, _barrier_seconds(device))
        self.patience = patience_of_moves(self._n, engine.work.seconds_per_step, self._min_width)

    @classmethod
    def widest(cls, n_variables: int, budget: int, device: Device) -> int:
        """Return the most replicas that an anneal will have."""
        return min(max(cls._FIRST_WIDTH, cls._usual_width_on(device)), budget // n_variables)

    def next(self, evaluations: int, steps_in_time: float, longest: int) -> Anneal | None:
        level = self._level = max(self._level, longest) if self._level else 0
        length, quench = self._length(level), self._n * (QUENCH if level else DESCENT_SWEEPS)
        width = self._width(length + quench + 1, quench, evaluations, int(steps_in_time))
        in_time = int(steps_in_time) // self._work.n_waves(width)
        room = int(ANNEAL_SHARE * min(evaluations // width - 1, in_time))
        if not level:
            quench = min(quench, room)
        if room < max(quench, 1):
            return None
        # The last anneal takes all the room that is left.
        if level and width <= self._min_width and length + self._length(level + 1) + quench > room:
            length = room - quench
        else:
            self._level += 1
        return Anneal(width, self._settings.n_temperatures, length, quench)

    def record(self, best_rank: list[Any]) -> int:
        return self._level - 1

    def n_emigrants(self, n_replicas: int) -> int:
        """Send all results, since even a poor one may have the best values for some variables."""
        return n_replicas

    @classmethod
    def _usual_width_on(cls, device: Device) -> int:
        return device.width * (cls._PER_THREAD if device.name == "cpu" else 1)

    def _width(self, n_trials: int, quench: int, evaluations: int, steps_in_time: int) -> int:
        left = min(evaluations, steps_in_time * self._work.n_at_once)
        in_all = max(self._SWEEPS_PER_ANNEAL * self._n, self._TRIALS_PER_ANNEAL)
        wanted = max(in_all // n_trials, self._usual_width)
        width = min(wanted, int(self._LARGEST_SHARE * left) // n_trials, self._max_width)
        return max(width, min(self._min_width, evaluations // (2 * quench)), 1)

    def _length(self, level: int) -> int:
        """Return the trials of an anneal before its quench. Level 0 is the descent."""
        cell = self._n * self._FIRST_CELL * self._settings.row_size(level - 1) if level else 0
        return math.ceil(cell * self._settings.n_temperatures)
