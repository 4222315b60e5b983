"""Tabu search over variables of k values, as an `Engine`.

A move makes the best change of value among the variables that are in *conflict*: those whose field
is above the least that it can be. The old value is then tabu for a while, unless it gives a new
best cost (the aspiration criterion). For a colouring this is TabuCol (Hertz and de Werra, 1987),
with the tenure of Galinier and Hao (1999).

A colouring may also be searched with *weighting* (Morris, 1993): where no move gains, each edge
within a colour is made heavier. That solves graphs with large cliques, on which TabuCol is stuck.
"""

import math

import numpy as np
from numpy import int16, int32, int64, uint32
from numpy.typing import NDArray

from hysysopt.device.blocks import WARP
from hysysopt.device.cpu import CallingThread, Device
from hysysopt.engines.choices.moves import PROGRESS, Tabu, Walks, change_values, start_walk
from hysysopt.engines.engine import Scoring, Work
from hysysopt.engines.integer.base import WARP_SLOWDOWN
from hysysopt.engines.integer.replicas import rows_for
from hysysopt.engines.resampling import Groups
from hysysopt.engines.schedule import Anneal, Segment
from hysysopt.engines.temperatures import Temperatures
from hysysopt.forms.choices import Choices
from hysysopt.forms.moves import Bits, pack, unpack
from hysysopt.forms.ranks import Ranks
from hysysopt.forms.replicas import Replicas, gathered_rows

_EVALUATION_SECONDS, _USUAL_CONFLICTS = 0.6e-9, 10
_FEWEST_REPLICAS = 2
# A warp mostly waits for memory, so a GPU is only busy with this many times its usual number.
_WARPS_PER_SLOT = 8


class ValueTabuEngine:
    """A replica's result is the best solution that it has met.

    An evaluation is the reading or the update of one field, and a step is one for each option. The
    engine has no temperatures. To it, an anneal is a greedy start followed by a number of steps.
    """

    resamples = False
    temperatures: Temperatures | None = None

    def __init__(
        self, choices: Choices, wanted: int, device: Device, *, may_weigh: bool = False
    ) -> None:
        """With ``may_weigh``, weighting is used if the problem is a colouring."""
        self._device, self._encoding, self._n = device, choices.encoding(), choices.n_variables
        whole, self._unit = _in_integers(choices)
        weighs = bool(may_weigh and whole.is_potts and (whole.weights == 1).all())
        floors, reach = _floors_and_reach(whole)
        number = int64 if reach >= 2**30 else int32 if weighs or reach >= 2**14 else int16
        n_options, n_weights = choices.n_options, len(whole.weights) * weighs

        self._block_size = device.fitting_block_size(WARP)
        is_gpu, n_bytes = device.name != "cpu", 16 * n_options + 8 * self._n + 4 * n_weights
        n_at_once = device.width // self._block_size * (_WARPS_PER_SLOT if is_gpu else 1)
        most = min(max(n_at_once, _FEWEST_REPLICAS), wanted, device.spare_memory() // n_bytes)
        self.n_replicas = self._n_used = size = max(most, 1)
        walks = Walks(
            values=rows_for(device, size, self._n, int32),
            best=rows_for(device, size, self._n, int32),
            fields=rows_for(device, size, n_options, number),
            until=rows_for(device, size, n_options, int32),
            weights=rows_for(device, size, n_weights, number),
            progress=rows_for(device, size, 1, PROGRESS),
        )
        narrow = whole._replace(
            weights=whole.weights.astype(number), linear=whole.linear.astype(number)
        )
        raises_until = weighs * 2**30 // max(reach, 1)
        floors, barred = device.upload(floors.astype(number)), number(np.iinfo(number).max)
        self._tabu = Tabu(device.upload(narrow), floors, barred, walks, raises_until)

        self._degree = len(whole.weights) / (len(whole.indptr) - 1)
        seconds = _EVALUATION_SECONDS * n_options * (WARP_SLOWDOWN if is_gpu else 1)
        per_restart = 2 + self._n * self._degree / n_options
        self.work = Work(1, n_options, 1, 0, seconds, n_at_once, per_restart)

    def restart(self, n_replicas: int, key: uint32) -> None:
        self._n_used = n_replicas
        self._start(n_replicas, np.empty((0, self._n), int32), key)

    def advance(self, segment: Segment, scoring: Scoring) -> None:
        arguments = self._tabu, segment
        self._device.for_each_block(change_values, self._n_used, self._block_size, *arguments)

    def resample(self, groups: Groups) -> None:
        raise NotImplementedError("Tabu search is never resampled.")

    def write(self, solutions: Replicas, count: int) -> None:
        bits = unpack(solutions.bits[:count], len(self._encoding.steps))
        self._start(count, self._encoding.values(bits), uint32(0))

    def ranks(self) -> Ranks:
        progress = gathered_rows(
            self._tabu.walks.progress, np.arange(self._n_used), 1, self._device
        )
        costs = progress["best_cost"][:, 0] * self._unit
        return np.column_stack([np.zeros_like(costs), costs])

    def read(self, replicas: NDArray[np.intp]) -> Bits:
        values = gathered_rows(self._tabu.walks.best, replicas, self._n, self._device)
        return pack(self._encoding.bits(values))

    def _start(self, count: int, starts: NDArray[np.integer], key: uint32) -> None:
        arguments = self._tabu, self._device.upload(np.ascontiguousarray(starts, int32)), key
        self._device.for_each_block(start_walk, count, self._block_size, *arguments)


class SingleTabu(ValueTabuEngine):
    """One replica on the calling thread, with which the micro-GA improves a child."""

    def __init__(self, choices: Choices) -> None:
        super().__init__(choices, 1, CallingThread())

    def steps_for(self, n_moves: int) -> int:
        """Return about how many steps it takes to make these moves."""
        n, n_options = self._n, self.work.evaluations_per_step
        # A move reads each variable and the options of a few, and updates those of its neighbours.
        per_move = n + _USUAL_CONFLICTS * n_options / n + 2 * self._degree
        return math.ceil(n_moves * per_move / n_options)

    def improved(
        self, values: NDArray[int32], n_steps: int, key: uint32
    ) -> tuple[int, NDArray[int32]]:
        """Return the cost, in the engine's units, and the values of the best solution from here."""
        self._start(1, values[None], key)
        self.advance(Anneal(1, 1, n_steps, quench=0).advance(n_steps, key), Scoring.NONE)
        walks = self._tabu.walks
        return int(walks.progress["best_cost"][0, 0]), walks.best[0, : self._n].copy()


def _in_integers(choices: Choices) -> tuple[Choices, np.number]:
    """Return the form in small integers, which never drift, and the cost that 1 stands for."""
    numbers = np.append(choices.weights, choices.linear)
    if numbers.dtype.kind == "f":
        # Real weights are rounded so that a float still holds every cost exactly.
        unit = np.ldexp(1.0, max(math.frexp(np.abs(numbers).sum())[1] - 53, -1074))
        numbers = np.rint(numbers / unit).astype(int64)
    else:
        unit = int64(1)
    divisor = max(np.gcd.reduce(numbers), 1)
    weights, linear = np.split(numbers // divisor, [len(choices.weights)])
    return choices._replace(weights=weights, linear=linear), unit * divisor


def _floors_and_reach(choices: Choices) -> tuple[NDArray[int64], int]:
    """Return the least field of each variable, and the largest magnitude of any field."""
    matrix = choices.matrix()
    least, most = matrix.minimum(0).sum(axis=1), abs(matrix).sum(axis=1)
    if choices.is_potts:
        return least, int(most.max())
    floors = np.minimum.reduceat(least + choices.linear, choices.starts[:-1].astype(int))
    return floors, int((most + np.abs(choices.linear)).max())
