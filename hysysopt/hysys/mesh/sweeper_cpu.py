"""Running an annealing kernel on the CPU's threads, a pack for each."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from hysysopt.core.compiling import Kernel
from hysysopt.core.devices import Device
from hysysopt.hysys.rows import Stretch

# Short enough that the threads end a round together, long enough that the GIL is seldom taken.
_SLICE_SECONDS = 0.002


class CpuProgram(NamedTuple):
    """How a thread anneals and scores one pack."""

    kernel: Kernel
    """``kernel(state, tables, stretch, pack, first_sweep, last_sweep)``."""
    tables: Any
    score: Callable[..., None]
    """``score(state, costs)`` writes the cost of each replica."""
    words_per_pack: int
    seconds_per_sweep: float


class CpuSweeper:
    """The `Sweeper` of the CPU."""

    def __init__(self, program: CpuProgram, device: Device) -> None:
        self._program, self._device = program, device
        self.words_per_pack = program.words_per_pack
        self.n_packs = device.n_threads
        self.seconds_per_sweep = program.seconds_per_sweep

    def start(self, state: Any, stretch: Stretch, costs: Any = None) -> None:
        self._device.interleave(
            self._job(state[pack], pack, stretch, None if costs is None else costs[pack])
            for pack in range(len(state))
        )

    def _job(self, state: Any, pack: int, stretch: Stretch, costs: Any) -> Iterator[None]:
        kernel, tables = self._program.kernel, self._program.tables
        n_sweeps, stride = int(stretch.n_steps), int(_SLICE_SECONDS / self.seconds_per_sweep) + 1
        for first in range(0, n_sweeps, stride):
            kernel(state, tables, stretch, pack, first, min(first + stride, n_sweeps))
            yield
        if costs is not None:
            self._program.score(state, costs)
