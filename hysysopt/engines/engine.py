"""The interface between the scheduler and an *engine*: a local search of many replicas at once."""

from enum import Enum, auto
from typing import NamedTuple, Protocol

import numpy as np
from numpy import uint32
from numpy.typing import NDArray

from hysysopt.engines.resampling import Groups
from hysysopt.engines.schedule import Segment
from hysysopt.engines.temperatures import Temperatures
from hysysopt.forms.moves import Bits
from hysysopt.forms.ranks import Ranks
from hysysopt.forms.replicas import Replicas


class Work(NamedTuple):
    """How an engine counts its work. Its unit is the *step*.

    That is a whole sweep, a single trial, or one scan and move of tabu search. All counts of
    evaluations are for one replica.
    """

    steps_per_sweep: int
    evaluations_per_step: int
    evaluations_per_restart: int
    evaluations_per_scoring: int
    """The evaluations to compute a replica's rank; 0 if the engine tracks ranks as it goes."""
    seconds_per_step: float
    """The time of one step of ``n_at_once`` replicas, estimated from the size of the problem."""
    n_at_once: int
    """How many replicas the device advances in parallel."""
    steps_per_restart: float = 0.0
    """The time that a restart takes, in steps."""

    def n_waves(self, n_replicas: int) -> int:
        """Return how many sets of ``n_at_once`` replicas must run one after another for a step."""
        return -(-n_replicas // self.n_at_once)


class Scoring(Enum):
    """How accurately the replicas' ranks must be known after a segment."""

    NONE = auto()
    ROUGH = auto()
    """The ranks need only sort the replicas in about the right order, as for resampling."""
    EXACT = auto()


class Engine(Protocol):
    """Replicas of one problem on one device.

    A replica's *result* is the solution that it offers: either its current one or the best that it
    has met, as each engine says.
    """

    n_replicas: int
    """The most replicas that the engine can hold."""
    work: Work
    resamples: bool
    """Whether resampling pays for this engine."""
    temperatures: Temperatures | None
    """The ends of an anneal. None for tabu search, and while they are not yet known."""

    def restart(self, n_replicas: int, key: uint32) -> None:
        """Give replicas 0 to ``n_replicas - 1`` random solutions. Later calls use only these."""

    def advance(self, segment: Segment, scoring: Scoring) -> None:
        """Start to take each replica through a segment of an anneal, and return at once."""

    def resample(self, groups: Groups) -> None:
        """Replace the worst quarter of a group of replicas with copies of its best quarter.

        This is done within ``groups.migrants`` and within ``groups.resampled``, which are ranges of
        replica indices. The replicas of ``groups.free`` are left as they are.
        """

    def write(self, solutions: Replicas, count: int) -> None:
        """Overwrite the first ``count`` replicas with these solutions, repeated as needed."""

    def ranks(self) -> Ranks:
        """Wait until the device is done, and return the rank of each replica's result so far."""

    def read(self, replicas: NDArray[np.intp]) -> Bits:
        """Return the result of each replica whose index is given."""
