"""Simulated annealing of a program, with adaptive penalties and moves that keep its groups."""

from typing import Any

import numpy as np
from numpy import uint32
from numpy.typing import NDArray

from hysysopt.device.compiling import inline
from hysysopt.device.cpu import Device
from hysysopt.device.rng import exponentials
from hysysopt.engines.engine import Scoring
from hysysopt.engines.integer.base import WARP_SLOWDOWN, ProgramEngine
from hysysopt.engines.integer.metropolis import Annealing, Plan, anneal_program, start_annealing
from hysysopt.engines.integer.penalties import speed_for
from hysysopt.engines.integer.proposals import Candidates
from hysysopt.engines.integer.replicas import rows_for
from hysysopt.engines.integer.temperatures import guessed_temperatures, measured_temperatures
from hysysopt.engines.resampling import Groups, copies_for
from hysysopt.engines.schedule import Segment
from hysysopt.engines.temperatures import Temperatures
from hysysopt.forms.form import CompiledProgram
from hysysopt.forms.moves import Bits
from hysysopt.forms.programs.layout import Layout
from hysysopt.forms.ranks import best_first
from hysysopt.forms.replicas import Replicas, gathered_rows

# A variable stays in the core for this share of an anneal after a change, or for this many sweeps.
_MEMORY_SHARE, _SHORTEST_MEMORY = 0.1, 8
# The time of a trial, and what it adds for each entry, each pair and each term of a variable.
_TRIAL_SECONDS, _ENTRY_SECONDS, _PAIR_SECONDS, _TERM_SECONDS = 20e-9, 9e-9, 0.05e-9, 0.6e-9
# A kernel makes whole sweeps and cannot be stopped, so on a GPU one may take only this long.
_LONGEST_GPU_SWEEP = 0.1


def _n_penalised_entries(layout: Layout) -> int:
    return len(layout.entries.rows) - len(layout.structure.groups.indices)


def sweep_seconds(layout: Layout) -> float:
    """Return the estimated time of a sweep on one core."""
    seconds = _TRIAL_SECONDS * layout.n_variables + _ENTRY_SECONDS * _n_penalised_entries(layout)
    seconds += _TERM_SECONDS * len(layout.terms.entries)
    return seconds + _PAIR_SECONDS * len(layout.pairs.weights)


def n_choices(layout: Layout) -> float:
    """Return the mean number of a variable's moves: in a group, one for each of its ones."""
    sizes, counts = np.diff(layout.structure.groups.indptr), np.diff(layout.structure.first_ones)
    return max(sizes.astype(float) @ counts / layout.n_variables, 1.0)


def suits_a_warp(layout: Layout) -> bool:
    """Return whether a program is small enough for the engines to run on a GPU."""
    return WARP_SLOWDOWN * sweep_seconds(layout) <= _LONGEST_GPU_SWEEP


class AnnealingEngine(ProgramEngine):
    """A step is a sweep: as many trials of a move as there are variables."""

    def __init__(
        self,
        compiled: CompiledProgram,
        given: Temperatures | None,
        n_columns: int,
        wanted: int,
        device: Device,
    ) -> None:
        """``given`` are the user's temperatures. Without them, each anneal sets the next one's."""
        super().__init__(compiled, wanted, device)
        layout, n, size = compiled.layout, self._n, self.n_replicas
        self._program, self._n_columns, self._is_given = compiled.program, n_columns, bool(given)
        self.temperatures: Temperatures | None = given or guessed_temperatures(layout)
        self._n_choices = n_choices(layout)
        self._hottest = 2 * self.temperatures.hot
        self._columns, self._key = np.empty(0), uint32(0)
        self._confined: NDArray[np.integer] | None = None
        candidates = Candidates(*(rows_for(device, size, n + 1, uint32) for _ in range(3)))
        uphill = rows_for(device, size, 2 * (n_columns + 1), np.int64)
        noise = device.upload(exponentials())
        self._state = Annealing(self._layout, self._replicas, candidates, uphill, noise)
        # Updating the penalties should take less time than the trials between two updates.
        self._interval = layout.rows.n_penalised * n // max(_n_penalised_entries(layout), 1)
        self.work = self._work(sweep_seconds(layout))
        # The few replicas of the CPU gain nothing from resampling, but a GPU's hundreds do.
        self.resamples = device.name != "cpu"

    def restart(self, n_replicas: int, key: uint32) -> None:
        self._prepare(key)
        self._n_used = n_replicas
        self._start(n_replicas, None, key)

    def _prepare(self, key: uint32) -> None:
        """Set the temperatures of the next anneal."""
        if self._columns.size and not self._is_given:
            self.temperatures = self._measured()
        assert self.temperatures
        hot, cold = (max(end, 1e-200) for end in self.temperatures[:2])
        self._columns = np.geomspace(hot, cold, self._n_columns)
        # The extra column at temperature 0 is for the quench.
        self._table = self._device.upload(np.append(self._columns, 0.0))
        self._key = key

    def advance(self, segment: Segment, scoring: Scoring) -> None:
        n_sweeps = self._n_columns / float(segment.columns_per_step)
        n_tried = self._n if self._confined is None else len(self._confined)
        memory = max(int(_MEMORY_SHARE * n_sweeps), _SHORTEST_MEMORY)
        speed = speed_for(n_sweeps * self._n / n_tried)
        plan = Plan(self._table, memory, self._interval, self._confined is not None, speed)
        arguments = self._state, plan, segment
        self._device.for_each_block(anneal_program, self._n_used, self._block_size, *arguments)

    def resample(self, groups: Groups) -> None:
        device, copies = self._device, self._device.upload(copies_for(groups, self.ranks()))
        arrays: list[NDArray[Any]] = [*self._replicas, *self._state.candidates]
        for array in arrays:
            device.for_each(_copy_entry, len(copies) * array.shape[1], array, copies)

    def write(self, solutions: Replicas, count: int) -> None:
        self._start(count, solutions.bits, self._key)

    def _start(self, count: int, solutions: Bits | None, key: uint32) -> None:
        arguments = self._state, self._starts(count, solutions), key
        self._device.for_each_block(start_annealing, count, self._block_size, *arguments)

    def _measured(self) -> Temperatures:
        """Return the temperatures that the anneal which has just ended suggests."""
        device, n_columns = self._device, self._n_columns
        uphill = device.download(self._state.uphill)[: self._n_used, : 2 * n_columns]
        progress = device.download(self._replicas.progress)[: self._n_used, 0]
        best = gathered_rows(self._replicas.best, best_first(self.ranks(), 1), self._n, device)[0]
        among = slice(None) if self._confined is None else self._confined
        bounds = self._program.lower, self._program.upper
        n_active = min(np.sum((best != each)[among]) for each in bounds)
        gains = progress["gain_column"][progress["gain_column"] >= 0]
        last_gain = self._columns[int(np.quantile(gains, 0.8))] if gains.size else None
        counts = uphill.sum(axis=0).reshape(-1, 2)
        return measured_temperatures(
            self._columns, counts, n_active, self._n_choices, last_gain, self._hottest
        )


@inline
def _copy_entry(item: int, arguments: tuple[NDArray[Any], NDArray[np.intp]]) -> None:
    """Copy one entry between two rows of an array. ``copies`` (k, 2) has sources and targets."""
    array, copies = arguments
    k, place = divmod(item, array.shape[1])
    array[copies[k, 1], place] = array[copies[k, 0], place]
