"""One row of the annealing mesh: a pass through the columns, from hot to cold."""

import math
from dataclasses import dataclass

from numpy import float32, int32, uint32

from hysysopt.hysys.mesh.sweeps import Stretch

QUENCH = 2
"""Sweeps at temperature 0 that end each row."""


@dataclass
class Row:
    """How far some replicas have come. A long row carries on over many rounds."""

    n_replicas: int
    n_columns: int
    length: int
    """In sweeps, without the quench."""
    done: int = 0

    @property
    def left(self) -> int:
        """Sweeps to go, with the quench."""
        return self.length + QUENCH - self.done

    def sweeps_until(self, share: float) -> int:
        """Return the sweeps to go until this share of the columns lies behind."""
        return math.ceil(share * self.length) - self.done

    def hurry(self, n_sweeps: int) -> None:
        """Go through the remaining columns faster, if that is needed to end in ``n_sweeps``."""
        warm, allowed = self.length - self.done, max(n_sweeps - QUENCH, 0)
        if allowed < warm:
            self.length = allowed * self.length // warm
            self.done = self.length - allowed

    def advance(self, n_sweeps: int, key: uint32) -> Stretch:
        """Return the next sweeps, and count them as done."""
        slope = self.n_columns / max(self.length, 1)
        stretch = Stretch(
            key,
            n_sweeps=int32(n_sweeps),
            n_warm=int32(min(self.length - self.done, n_sweeps)),
            first_column=float32((self.done + 0.5) * slope),
            columns_per_sweep=float32(slope),
            last_column=int32(self.n_columns),
        )
        self.done += n_sweeps
        return stretch
