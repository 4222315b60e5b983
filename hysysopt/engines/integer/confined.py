"""Annealing of only some variables of one solution, for the micro-GA's crossover."""

import numpy as np
from numpy import uint32
from numpy.typing import NDArray

from hysysopt.device.cpu import CallingThread
from hysysopt.engines.engine import Scoring
from hysysopt.engines.integer.annealing import AnnealingEngine
from hysysopt.engines.schedule import Anneal
from hysysopt.engines.temperatures import N_COLUMNS, Temperatures
from hysysopt.forms.form import CompiledProgram
from hysysopt.forms.moves import Bits


class ConfinedAnnealing(AnnealingEngine):
    """One replica whose core is given, and which makes no sweep over all variables."""

    def __init__(self, compiled: CompiledProgram, given: Temperatures | None) -> None:
        super().__init__(compiled, given, N_COLUMNS, 1, CallingThread())

    def improved(self, bits: Bits, free: NDArray[np.integer], n_sweeps: int, key: uint32) -> Bits:
        """Return the best solution of an anneal that changes the variables of the ``free`` bits."""
        self._prepare(key)
        self._confined = np.unique(self._encoding.variables[free])
        self._start(1, bits[None], key)
        self._replicas.changed_at[0, : self._n] = np.iinfo(np.int64).min
        self._replicas.changed_at[0, self._confined] = np.iinfo(np.int64).max
        self.advance(Anneal(1, N_COLUMNS, n_sweeps, quench=0).advance(n_sweeps, key), Scoring.NONE)
        return self.read(np.zeros(1, np.intp))[0]
