"""Reheating, for a graph with hubs on which longer anneals have stopped gaining.

The hubs of a replica decide early which *valley* of similar solutions it ends in. Long anneals of a
large population all end in the same few wide valleys. A deeper but narrow one is entered only by
fast cooling, and resampling removes its few replicas while they are still too warm to stand out.

So *pairs* of short anneals are run between the ordinary ones. The first of a pair resamples only
within small groups, each of which ends in a valley of its own. The second reheats those replicas,
too little to leave their valleys, and cools them as one population, so that the deepest one wins.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from hysysopt.device.cpu import Device
from hysysopt.engines.engine import Engine
from hysysopt.engines.schedule import Anneal
from hysysopt.forms.moves import Moves
from hysysopt.hysys.mesh.policies import CouplingsPolicy
from hysysopt.hysys.settings import Settings

_GROUP_SIZE = 64
# A smaller population ends in different valleys anyway, and gains more from repeated anneals.
_FEWEST_REPLICAS = 1024
# The first anneal of a pair has at least this many sweeps, and at most this share of those of the
# ordinary anneals that brought no gain.
_SHORTEST, _LONGEST_SHARE = 512, 1 / 16
# The second anneal cools this many times more slowly, and skips this share of the schedule.
_SLOWDOWN, _SKIPPED = 2, 0.45
# All the pairs after one length of ordinary anneals take as long as this many of those anneals.
_ANNEALS_OF_PAIRS = 3


class ReheatingPolicy(CouplingsPolicy):
    """The `Policy` of simulated annealing over a graph with hubs.

    If two long anneals in a row bring no gain, pairs follow instead of further repeats. Then the
    ordinary anneals go on, at the next length.
    """

    def __init__(self, engine: Engine, moves: Moves, settings: Settings, device: Device) -> None:
        super().__init__(engine, moves, settings, device)
        self._waiting: deque[Anneal] = deque()
        self._is_in_pair = False

    def next(self, evaluations: int, steps_in_time: float, longest: int) -> Anneal | None:
        ordinary, waiting = super().next(evaluations, steps_in_time, longest), self._waiting
        # The ordinary anneal fits the limits, and so does any that is no larger.
        if not (ordinary and waiting and _is_within(waiting[0], ordinary)):
            waiting.clear()
        self._is_in_pair = bool(waiting)
        return waiting.popleft() if waiting else ordinary

    def record(self, best_rank: list[Any]) -> int:
        # A pair says nothing about the ordinary lengths, so it counts as the lowest level.
        if self._is_in_pair:
            return 0
        if self._n_repeats and self._is_whole and best_rank >= self._best_rank:
            self._waiting.extend(self._pairs(self._length(self._level)))
        if self._waiting:
            # With no repeats left, the next ordinary anneal is a longer one.
            self._n_repeats = self._MOST_REPEATS
        return super().record(best_rank)

    def _pairs(self, length: int) -> Iterator[Anneal]:
        """Yield the anneals of the pairs that follow ordinary anneals of this length, if any.

        Their lengths double from the shortest to the longest that is allowed. Which of them reaches
        the deepest valley differs from graph to graph, so all get equal time.
        """
        width, n_lengths = self._n_replicas, int(_LONGEST_SHARE * length / _SHORTEST).bit_length()
        for k in range(n_lengths if width >= _FEWEST_REPLICAS else 0):
            sweeps = _SHORTEST << k
            # The second anneal skips its hot part, and so takes about as long as the first.
            for _ in range(_ANNEALS_OF_PAIRS * length // (2 * sweeps * n_lengths)):
                yield replace(self._anneal(width, sweeps), group_size=_GROUP_SIZE)
                second = self._anneal(width, _SLOWDOWN * sweeps)
                # A group as large as the width is one population of all the replicas.
                yield replace(second, group_size=width, start=_SKIPPED)


def _is_within(anneal: Anneal, other: Anneal) -> bool:
    return anneal.n_replicas <= other.n_replicas and anneal.left <= other.left
