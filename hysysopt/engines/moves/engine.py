"""Simulated annealing of any problem through its move functions, one thread to a replica."""

import numpy as np
from numpy import uint32
from numpy.typing import NDArray

from hysysopt.device.compiling import inline
from hysysopt.device.cpu import Device
from hysysopt.engines.engine import Scoring, Work
from hysysopt.engines.moves.metropolis import (
    AnnealingReplicas,
    SweepPlan,
    metropolis_kernel,
    penalty_step,
    restart_kernel,
)
from hysysopt.engines.resampling import Groups, copies_for
from hysysopt.engines.schedule import Segment
from hysysopt.engines.temperatures import Temperatures, from_deltas
from hysysopt.forms.moves import Bits, Moves
from hysysopt.forms.ranks import Ranks
from hysysopt.forms.replicas import Replicas, copy_replica, download_rows


class MovesEngine:
    """The `Engine` of the Moves form. A step is the trial of one flip.

    A replica's result is the best solution that it has tried since its restart. The first anneal
    must be a plain descent: the changes in cost around its minimum give the temperatures of all
    later ones, unless the user has given them.
    """

    def __init__(
        self, moves: Moves, given: Temperatures | None, n_columns: int, wanted: int, device: Device
    ) -> None:
        """Hold ``wanted`` replicas, or as many as fit the device's memory.

        ``given`` is the user's hottest and coldest temperature, if any. The schedule has
        ``n_columns`` temperatures between the two.
        """
        self._moves, self._n_columns, self._device = moves, n_columns, device
        self.temperatures = given
        in_memory = device.spare_memory() // Replicas.row_bytes(moves)
        self.n_replicas = self._n_active = max(min(wanted, in_memory), 1)
        self._replicas = AnnealingReplicas.allocate(moves, self.n_replicas, device.private_rows)
        if moves.n_penalty_weights:
            weights = self._replicas.penalty_weights
            device.for_each(_fill_row, self.n_replicas, weights, moves.first_penalty_weight)
        plan = SweepPlan.over(np.arange(moves.n_variables, dtype=np.uint32), moves, n_columns)
        self._data, self._plan = device.upload((moves.data, plan))
        self._n_restarts = self._next_variable = 0
        # The few replicas of the CPU gain nothing from resampling, but a GPU's thousands do.
        self.resamples = device.name != "cpu"
        self.work = Work(
            steps_per_sweep=moves.n_variables,
            evaluations_per_step=1,
            evaluations_per_restart=1,
            evaluations_per_scoring=0,
            seconds_per_step=moves.trial_seconds * device.slowdown,
            n_at_once=device.width,
            steps_per_restart=moves.load_seconds / moves.trial_seconds,
        )

    def restart(self, n_replicas: int, key: uint32) -> None:
        if self._n_restarts == 1:
            self._set_temperatures()
        self._n_active, self._next_variable, self._n_restarts = n_replicas, 0, self._n_restarts + 1
        arguments = self._data, self._replicas, self._moves.n_variables, key
        self._device.for_each(restart_kernel(self._moves.functions), n_replicas, *arguments)

    def advance(self, segment: Segment, scoring: Scoring) -> None:
        n = self._moves.n_variables
        n_sweeps = self._n_columns / float(segment.columns_per_step) / n
        arguments = self._replicas, self._plan, segment, self._next_variable, penalty_step(n_sweeps)
        kernel = metropolis_kernel(self._moves.functions)
        self._device.for_each(kernel, self._n_active, self._data, *arguments)
        self._next_variable = (self._next_variable + int(segment.n_steps)) % n

    def resample(self, groups: Groups) -> None:
        copies = copies_for(groups, self._device.download(self._replicas.current.ranks)[:, :2])
        self._device.for_each(_copy, len(copies), self._replicas, self._device.upload(copies))

    def write(self, solutions: Replicas, count: int) -> None:
        device = self._device
        device.for_each(_overwrite, count, self._replicas.current, device.upload(solutions))
        device.wait()

    def ranks(self) -> Ranks:
        return self._device.download(self._replicas.best_ranks)[: self._n_active, :2]

    def read(self, replicas: NDArray[np.intp]) -> Bits:
        bits = self._replicas.best_bits
        return download_rows(bits, replicas, self._moves.n_variables, self._device)

    def _set_temperatures(self) -> None:
        """Replace the zero temperatures of the first anneal by those of all later anneals."""
        device = self._device
        if not self.temperatures:
            self.temperatures = from_deltas(device.download(self._plan.deltas), self._moves)
        # The extra column at temperature 0 is for the quench.
        columns = np.append(self.temperatures.spread(self._n_columns), 0.0)
        self._plan = self._plan._replace(temperatures=device.upload(columns))


@inline
def _fill_row(row: int, arguments: tuple[NDArray[np.float64], float]) -> None:
    """Set all penalty weights of one replica to ``value``.

    Each item, or GPU thread, writes one row of ``weights`` (n_replicas, n_penalty_weights).
    """
    weights, value = arguments
    for k in range(weights.shape[1]):
        weights[row, k] = value


@inline
def _overwrite(row: int, arguments: tuple[Replicas, Replicas]) -> None:
    """Overwrite one replica with one of ``solutions``, which are repeated as needed.

    Each item, or GPU thread, writes one row of ``replicas``.
    """
    replicas, solutions = arguments
    copy_replica(solutions, row % len(solutions.ranks), replicas, row)


@inline
def _copy(item: int, arguments: tuple[AnnealingReplicas, NDArray[np.intp]]) -> None:
    """Copy one replica's current solution and penalty weights over those of another.

    Each item, or GPU thread, handles one row of ``copies`` (k, 2), which holds the index of the
    source and that of the target. The target keeps its own best solution.
    """
    replicas, copies = arguments
    source, target = copies[item, 0], copies[item, 1]
    copy_replica(replicas.current, source, replicas.current, target)
    for k in range(replicas.penalty_weights.shape[1]):
        replicas.penalty_weights[target, k] = replicas.penalty_weights[source, k]
