"""The cooling schedule of simulated annealing, and its division into segments.

An *anneal* is one pass from hot to cold through a table of temperatures. A position in that table
is called a *column*, as in the paper's mesh. The anneal ends with a *quench* at temperature 0, and
the steps before the quench are called *warm*.

Length is counted in *steps*: sweeps, single trials or moves of tabu search, as each engine says.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import float32, int32, uint32

from hysysopt.device.compiling import inline
from hysysopt.device.rng import draw

QUENCH = 2
"""The number of sweeps at temperature 0 that end each anneal."""

QUENCH_SHARE = 0.02
"""The quench of a graph is longer by this share of the anneal's sweeps.

With real weights, some flips change the cost by far less than the coldest temperature, and those
bits settle only then.
"""

ENTRY = 0.4
"""Migrants enter at this share of an anneal, which is cold enough to keep their structure."""

ANNEAL_SHARE = 0.85
"""The largest share of the remaining limits that one anneal may take.

The rest lets the micro-GA work on the solutions of the last anneal.
"""


class Segment(NamedTuple):
    """Consecutive steps of an anneal, which an engine runs in one call."""

    key: uint32
    """The key of the segment's random stream."""
    n_steps: int32
    n_warm: int32
    """The steps after this many are the quench. They use ``last_column``, at temperature 0."""
    first_column: float32
    columns_per_step: float32
    """Warm step k uses column ``int(first_column + k * columns_per_step)``."""
    last_column: int32


@dataclass
class Anneal:
    """The size and the progress of one anneal. A long anneal carries on over many rounds."""

    n_replicas: int
    n_columns: int
    length: int
    """The number of warm steps, which excludes the quench."""
    quench: int = QUENCH
    done: int = 0
    group_size: int | None = None
    """If set, all replicas are resampled, within groups of this size, and none is a migrant."""
    start: float = 0.0
    """The share of the warm steps that is skipped. If above 0, the anneal is *reheated*: it goes on
    from the replicas of the anneal before it, instead of from random ones."""

    def __post_init__(self) -> None:
        self._first_length = self.length
        self.done += int(self.start * self.length)

    @property
    def is_reheated(self) -> bool:
        return self.start > 0

    @property
    def left(self) -> int:
        """The number of steps that remain, including the quench."""
        return self.length + self.quench - self.done

    @property
    def until_entry(self) -> int:
        """The number of steps until migrants may enter; 0 or less once they may."""
        return math.ceil(ENTRY * self.length) - self.done

    def compress(self, n_steps: int, *, may_relax: bool = False) -> None:
        """Cool faster from the current temperature on, if that is needed to end in ``n_steps``.

        With ``may_relax``, an anneal that was compressed earlier slows down again if ``n_steps``
        allows, but never below its original speed.
        """
        warm = self.length - self.done
        if warm > 0:
            most = warm * self._first_length // self.length if may_relax else warm
            allowed = min(max(n_steps - self.quench, 0), most)
            self.length = allowed * self.length // warm
            self.done = self.length - allowed

    def advance(self, n_steps: int, key: uint32) -> Segment:
        """Return the segment of the next ``n_steps`` steps, and count them as done."""
        slope = self.n_columns / max(self.length, 1)
        segment = Segment(
            key,
            n_steps=int32(n_steps),
            n_warm=int32(min(self.length - self.done, n_steps)),
            first_column=float32((self.done + 0.5) * slope),
            columns_per_step=float32(slope),
            last_column=int32(self.n_columns),
        )
        self.done += n_steps
        return segment


class Sweep(NamedTuple):
    """The random stream and the column of one pass over the variables by one pack of replicas."""

    key: uint32
    column: uint32
    is_warm: bool | np.bool_


@inline
def sweep_of(segment: Segment, pack: int, step: int) -> Sweep:
    """Return the random stream and the column of the sweep that starts at a step."""
    key, is_warm = draw(draw(segment.key, pack), step), step < segment.n_warm
    column = int32(segment.first_column + float32(step) * segment.columns_per_step)
    column = min(column, segment.last_column - 1) if is_warm else segment.last_column
    return Sweep(key, uint32(column), is_warm)
