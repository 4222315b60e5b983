"""The mesh of random search, whose cells only draw fresh solutions."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy import uint32

from hysysopt.core.search import Remaining
from hysysopt.core.throughput import ROUND_SECONDS, ThroughputEstimate
from hysysopt.device.compiling import inline
from hysysopt.device.cpu import Device
from hysysopt.device.rng import draw, new_key
from hysysopt.forms.moves import MoveFunctions, Moves, randomise
from hysysopt.forms.replicas import Replicas, state_of
from hysysopt.hysys.mesh.base import Mesh, MeshResult, RoundPlan, n_in_memory, result_from
from hysysopt.hysys.settings import Settings

_MOST_SOLUTIONS = 1 << 16


class SamplingMesh(Mesh):
    """Evaluates a new set of uniformly random solutions in each round."""

    patience, longest_anneal = 100_000, 0

    def __init__(
        self,
        moves: Moves,
        settings: Settings,
        budget: int,
        device: Device,
        rng: np.random.Generator,
    ) -> None:
        self._moves, self._settings, self._device, self._rng = moves, settings, device, rng
        self._size = max(min(_MOST_SOLUTIONS, n_in_memory(moves, device), budget), 1)
        self._replicas = Replicas.allocate(moves, self._size, device.empty)
        self._data = device.upload(moves.data)
        self._throughput = ThroughputEstimate(moves.load_seconds / device.width)
        self._n_planned, self._timed = 0, False
        self._started = self.transfer_seconds = 0.0

    def inject(self, members: Replicas) -> None:
        """Do nothing: no solution depends on another."""

    def plan(self, remaining: Remaining) -> RoundPlan:
        self._timed = remaining.seconds < math.inf
        in_time = int(self._throughput.units_in(min(ROUND_SECONDS, remaining.seconds)))
        count = min(self._size, remaining.evaluations, max(in_time, self._device.width))
        self._n_planned = count
        return RoundPlan(count, count, count * self._throughput.seconds)

    def start(self) -> None:
        self._started, moves = self._device.clock(), self._moves
        arguments = self._data, self._replicas, moves.n_variables, new_key(self._rng)
        self._device.for_each(_sample_body(moves.functions), self._n_planned, *arguments)

    def wait(self) -> MeshResult | None:
        if not self._n_planned:
            return None
        device, replicas = self._device, self._replicas
        device.wait()
        finished = device.clock()
        if self._timed:
            self._throughput.record(self._n_planned, finished - self._started)
        ranks = device.download(replicas.ranks[: self._n_planned])
        counts = 0, self._settings.n_best, self._moves.n_variables
        result = result_from(replicas.bits, ranks, *counts, device)
        self.transfer_seconds += device.clock() - finished
        return result


@cache
def _sample_body(functions: MoveFunctions) -> Callable[..., None]:
    load = functions.load

    def sample(row: int, arguments: tuple[Any, Replicas, int, uint32]) -> None:
        """Draw and evaluate one solution. Each item, or GPU thread, writes its row of replicas."""
        data, replicas, n, key = arguments
        state = state_of(replicas, row)
        randomise(state.bits, n, draw(key, row))
        replicas.ranks[row, 0], replicas.ranks[row, 1] = load(data, state)

    return inline(sample)
