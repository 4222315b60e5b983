"""The default mesh: annealing cells, in rows that grow longer as the search goes on."""

import math

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.devices import Device
from hysysopt.core.pace import ROUND_SECONDS, Pace
from hysysopt.core.search import UNLIMITED, Allowance
from hysysopt.core.streams import new_key
from hysysopt.hysys.bank import Bank, Batch
from hysysopt.hysys.mesh.base import (
    Harvest,
    Turn,
    harvest_size,
    n_replicas_for,
    n_that_fit,
    with_runners_up,
)
from hysysopt.hysys.mesh.kernels import sweeper_for
from hysysopt.hysys.mesh.lengths import Lengths
from hysysopt.hysys.mesh.packs import Packs
from hysysopt.hysys.mesh.selection import Selection
from hysysopt.hysys.rows import QUENCH, ROW_SHARE, Row
from hysysopt.hysys.settings import Settings
from hysysopt.problems.couplings import Couplings

# The time to start a row and to score and collect it, in sweeps.
_OVERHEAD = 8
_PATIENT_SECONDS = 2.0
_FEW_ROUNDS = 3
# Where fields are nearly continuous the coldest column leaves bits astray, so the quench is longer.
_TAIL_SHARE = 0.02
# No row or round is so short that most of its time would go to the host's work around it.
_ROW_SECONDS, _LOADS_PER_ROW, _LONGEST_ROUND = 1e-3, 2, 0.1
# The least time between two selections, at which all of the CPU's threads must meet.
_SELECTION_SECONDS, _MEETING_SECONDS_PER_THREAD = 4e-3, 2.5e-3


class AnnealMesh:
    """Replicas of a Couplings graph, which flow through one row after another.

    A cell is some Metropolis sweeps at its column's temperature. All replicas start a row from
    random bits, and those that end it best are its output.
    """

    def __init__(
        self,
        graph: Couplings,
        temperatures: NDArray[np.float64],
        settings: Settings,
        budget: int,
        load_seconds: float,
        device: Device,
        rng: np.random.Generator,
    ) -> None:
        """``load_seconds`` is what the host takes to evaluate one solution."""
        self._settings, self._device, self._rng = settings, device, rng
        self._n = n = graph.n_variables
        self._n_columns = len(temperatures)
        self._sweeper = sweeper = sweeper_for(graph, temperatures, device)
        width, pack_bytes = sweeper.width, max(sweeper.width, 32) // 8 * (n + 1)
        in_memory = max(n_that_fit(pack_bytes, device), 1)
        self.n_replicas = min(n_replicas_for(budget, n), width * min(sweeper.n_packs, in_memory))
        self._packs = Packs(-(-self.n_replicas // width), n, width, device)
        self._pace = Pace(sweeper.seconds_per_sweep)
        around = min(_ROW_SECONDS + _LOADS_PER_ROW * load_seconds, _LONGEST_ROUND)
        meeting = _MEETING_SECONDS_PER_THREAD * device.n_threads * (device.name == "cpu")
        self._round_seconds = min(max(ROUND_SECONDS, 2 * around, meeting), _LONGEST_ROUND)
        self._selection_seconds = max(_SELECTION_SECONDS, meeting)
        self._lengths = Lengths(settings, self._n_columns, self._pace.units_in(around))
        self._row: Row | None = None
        self._has_members = self._awaits_members = False
        self._n_planned, self._timed, self._started = 0, False, 0.0
        self._readings: list[tuple[int, float]] = []
        # Larger problems need longer rows, up to what takes seconds.
        sweeps = min(256 + 4 * n, max(int(self._pace.units_in(_PATIENT_SECONDS)), 512))
        self.patience = min(self.n_replicas * n * sweeps, UNLIMITED)
        self.longest_row, self.transfer_seconds = 0, 0.0

    def inject(self, members: Bank) -> None:
        """Put the members into a share of the replicas, if a row has reached their column."""
        self._has_members = True
        if self._row and self._awaits_members and self._row.until_entry <= 0:
            self._awaits_members = False
            self._packs.write(members.bits, len(self._selection.migrants))

    def plan(self, allowance: Allowance) -> Turn:
        self._timed = allowance.seconds < math.inf
        in_time = min(self._pace.units_in(allowance.seconds) - _OVERHEAD, UNLIMITED)
        row = self._row = self._row or self._next_row(allowance.evaluations, in_time)
        if row is None:
            self._n_planned = 0
            return Turn(0, 0, ROUND_SECONDS)
        # Cold sweeps may be much quicker than hot ones. Evaluations given up are gone, though.
        row.hurry(int(in_time), may_relax=not allowance.has_budget)
        # A round that ended just after the time limit would lose all of an unfinished row.
        n_rounds = 2 if allowance.seconds < 2 * self._round_seconds else 1
        sweeps = min(row.left, max(int(self._pace.units_in(n_rounds * self._round_seconds)), 1))
        if self._has_members and self._awaits_members and row.until_entry > 0:
            sweeps = min(sweeps, row.until_entry)
        self._n_planned = sweeps

        def evaluations(n_sweeps: int) -> int:
            n_scores = len(self._selection.stops(n_sweeps)) + (n_sweeps == row.left)
            return row.n_replicas * (self._n * n_sweeps + n_scores)

        return Turn(evaluations(sweeps), evaluations(row.left), sweeps * self._pace.seconds)

    def start(self) -> None:
        if not (row := self._row):
            return
        self._started, done = self._device.clock(), 0
        state, costs = self._packs.holding(row.n_replicas)
        for stop in self._selection.stops(self._n_planned):
            stretch, done = row.advance(stop - done, new_key(self._rng)), stop
            self._sweeper.start(state, stretch, costs, rough=True)
            self._packs.select(row.n_replicas, self._selection.free)
        if done < self._n_planned:
            stretch = row.advance(self._n_planned - done, new_key(self._rng))
            self._sweeper.start(state, stretch, None if row.left else costs)

    def wait(self) -> Harvest | None:
        if not (row := self._row):
            return None
        self._device.wait()
        finished = self._device.clock()
        if row.left:
            if self._timed:
                self._readings.append((self._n_planned, finished - self._started))
                self._pace.record(*self._readings[-1])
            return None
        if len(self._readings) > _FEW_ROUNDS:
            # The next row is fitted to the time by this one's mean pace, not that of its cold end.
            n_sweeps, seconds = map(sum, zip(*self._readings, strict=True))
            self._pace = Pace(seconds / n_sweeps)
        self._readings.clear()
        self._row, harvest = None, self._harvest(row.n_replicas)
        self.transfer_seconds += self._device.clock() - finished
        return harvest

    def _next_row(self, evaluations: int, sweeps_in_time: float) -> Row | None:
        """Start the next row, fitted to what is left, unless not even a quench fits."""
        n, evaluations = self._n, int(ROW_SHARE * evaluations)
        shortest = n * (self._n_columns + QUENCH) + 1
        n_replicas = min(max(evaluations // shortest, 1), self.n_replicas)
        room = int(min((evaluations // n_replicas - 1) // n, ROW_SHARE * sweeps_in_time)) - QUENCH
        if room < 0:
            return None
        length = self._lengths.next(room, self.longest_row)
        tail = int(_TAIL_SHARE * length)
        row = Row(n_replicas, self._n_columns, length - tail, QUENCH + tail)
        n_migrants = min(self._settings.n_migrants(n_replicas), n_replicas - 1)
        apart = int(self._pace.units_in(self._selection_seconds))
        self._selection: Selection = Selection(row, n_migrants, apart)
        self._awaits_members = n_migrants > 0
        self._packs.randomise(n_replicas, new_key(self._rng))
        return row

    def _harvest(self, n_replicas: int) -> Harvest:
        settings, costs = self._settings, self._packs.costs(n_replicas)
        self.longest_row = max(self.longest_row, self._lengths.record(costs.min()))
        ranks = np.column_stack([np.zeros_like(costs), costs])
        n_emigrants = settings.n_migrants(n_replicas) if settings.mesh_feeds_micro_ga else 0
        size = harvest_size(n_replicas, n_emigrants, settings.n_best, self._n)
        chosen = with_runners_up(self._selection.output(ranks, size), ranks, settings.n_best)
        return Harvest(Batch(self._packs.read(chosen), ranks[chosen]), costs.mean())
