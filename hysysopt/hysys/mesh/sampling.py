"""The mesh of random search, whose cells only draw fresh solutions."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy import uint32

from hysysopt.core.compiling import inline
from hysysopt.core.devices import Device
from hysysopt.core.pace import ROUND_SECONDS, Pace
from hysysopt.core.search import Allowance
from hysysopt.core.streams import draw, new_key
from hysysopt.hysys.bank import Bank, state_of
from hysysopt.hysys.mesh.banks import harvest_from, n_in_memory
from hysysopt.hysys.mesh.base import Harvest, Turn
from hysysopt.hysys.settings import Settings
from hysysopt.problems.moves import Moves, Rules, randomise

_MOST_SOLUTIONS = 1 << 16


class SamplingMesh:
    """Evaluates a batch of uniformly random solutions in each round."""

    patience, longest_row = 100_000, 0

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
        self._bank = Bank.allocate(moves, self._size, device.empty)
        self._data = device.upload(moves.data)
        self._pace = Pace(moves.load_seconds / device.width)
        self._n_planned, self._timed = 0, False
        self._started = self.transfer_seconds = 0.0

    def inject(self, members: Bank) -> None:
        """Do nothing: no solution depends on another."""

    def plan(self, allowance: Allowance) -> Turn:
        self._timed = allowance.seconds < math.inf
        in_time = int(self._pace.units_in(min(ROUND_SECONDS, allowance.seconds)))
        count = min(self._size, allowance.evaluations, max(in_time, self._device.width))
        self._n_planned = count
        return Turn(count, count, count * self._pace.seconds)

    def start(self) -> None:
        self._started, moves = self._device.clock(), self._moves
        arguments = self._data, self._bank, moves.n_variables, new_key(self._rng)
        self._device.for_each(_sample_body(moves.rules), self._n_planned, *arguments)

    def wait(self) -> Harvest | None:
        if not self._n_planned:
            return None
        device, bank = self._device, self._bank
        device.wait()
        finished = device.clock()
        if self._timed:
            self._pace.record(self._n_planned, finished - self._started)
        ranks = device.download(bank.ranks[: self._n_planned])
        counts = 0, self._settings.n_best, self._moves.n_variables
        harvest = harvest_from(bank.bits, ranks, *counts, device)
        self.transfer_seconds += device.clock() - finished
        return harvest


@cache
def _sample_body(rules: Rules) -> Callable[..., None]:
    load = rules.load

    def sample(row: int, arguments: tuple[Any, Bank, int, uint32]) -> None:
        data, bank, n, key = arguments
        state = state_of(bank, row)
        randomise(state.bits, n, draw(key, row))
        bank.ranks[row, 0], bank.ranks[row, 1] = load(data, state)

    return inline(sample)
