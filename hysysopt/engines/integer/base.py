"""What the engines of a program share: their replicas, and the way in and out of them."""

from typing import Any

import numpy as np
from numpy import uint32
from numpy.typing import NDArray

from hysysopt.device.blocks import WARP
from hysysopt.device.cpu import Device
from hysysopt.engines.engine import Work
from hysysopt.engines.integer.replicas import ProgramReplicas
from hysysopt.engines.resampling import Groups
from hysysopt.engines.temperatures import Temperatures
from hysysopt.forms.form import CompiledProgram
from hysysopt.forms.moves import Bits, pack, unpack
from hysysopt.forms.ranks import Ranks
from hysysopt.forms.replicas import Replicas, gathered_rows

# The results of a program with more variables and entries than this are read only at the end of an
# anneal, because the host would take longer over them than the engine takes for a round.
_LARGEST_WATCHED = 1 << 19
# A bound on the bytes that an engine keeps for each variable and each row of a replica.
_VARIABLE_BYTES, _ROW_BYTES = 72, 40
_FEWEST_REPLICAS = 2
WARP_SLOWDOWN = 20
"""About how many times longer a replica takes on a warp of a GPU than on a core."""


class ProgramEngine:
    """The base of an `Engine` of the IntegerProgram form.

    A replica's result is the best solution that it has met. A step is as many evaluations as the
    program has variables.
    """

    _state: Any
    """The first argument of the kernels."""

    def __init__(self, compiled: CompiledProgram, wanted: int, device: Device) -> None:
        """Hold up to ``wanted`` replicas: one for each thread of the CPU, or warp of a GPU."""
        layout, self._encoding, self._device = compiled.layout, compiled.encoding, device
        n = self._n = layout.n_variables
        self._block_size = device.fitting_block_size(WARP)
        self._n_at_once = device.width // self._block_size
        in_memory = device.spare_memory() // (
            _VARIABLE_BYTES * n + _ROW_BYTES * len(layout.rows.lb)
        )
        most = min(max(self._n_at_once, _FEWEST_REPLICAS), wanted, in_memory)
        self.n_replicas = self._n_used = max(most, 1)
        self._layout = device.upload(layout)
        self._replicas = ProgramReplicas.allocate(layout, self.n_replicas, device)
        self._is_large = n + len(layout.entries.rows) > _LARGEST_WATCHED

    def ranks(self) -> Ranks:
        progress = self._device.download(self._replicas.progress)[: self._n_used, 0]
        return np.column_stack([progress["best_violation"], progress["best_cost"]])

    def read(self, replicas: NDArray[np.intp]) -> Bits:
        values = gathered_rows(self._replicas.best, replicas, self._n, self._device)
        return pack(self._encoding.bits(values))

    def _work(self, sweep_seconds: float) -> Work:
        """``sweep_seconds`` is the time of a step on one core."""
        seconds = sweep_seconds * (1 if self._device.name == "cpu" else WARP_SLOWDOWN)
        return Work(1, self._n, 1, int(self._is_large), seconds, self._n_at_once, 1.0)

    def _start(self, count: int, solutions: Bits | None, key: uint32) -> None:
        """Start the first ``count`` replicas from these solutions, or from the engine's own."""
        raise NotImplementedError

    def _starts(self, count: int, solutions: Bits | None) -> NDArray[np.int32]:
        """Return up to ``count`` solutions as values, on the device."""
        starts = np.empty((0, self._n), np.int32)
        if solutions is not None:
            bits = unpack(solutions[:count], len(self._encoding.steps))
            starts = np.ascontiguousarray(self._encoding.values(bits), np.int32)
        return self._device.upload(starts)


class PersistentEngine(ProgramEngine):
    """An engine without temperatures. To it, an anneal is only a number of steps.

    A replica goes on from where it was, with all that it has learnt, unless a migrant replaces it.
    """

    resamples = False
    temperatures: Temperatures | None = None
    _n_started = 0

    def restart(self, n_replicas: int, key: uint32) -> None:
        if n_replicas > self._n_started:
            self._start(n_replicas, None, key)
        self._n_used, self._n_started = n_replicas, max(n_replicas, self._n_started)

    def resample(self, groups: Groups) -> None:
        raise NotImplementedError("This engine is never resampled.")

    def write(self, solutions: Replicas, count: int) -> None:
        self._start(count, solutions.bits, uint32(0))
