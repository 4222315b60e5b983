"""Population annealing (Hukushima and Iba, 2003), with resampling by rank instead of by weight.

From time to time during an anneal, the worst replicas become copies of the best. That finds the
optimum of a hard problem many times sooner, but it leaves all the replicas near one local optimum.
Crossover needs parents that differ, so some replicas are left out of the resampling, unless an
anneal has a `group_size`. Such an anneal looks for one good solution, and returns only a few.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hysysopt.engines.schedule import Anneal
from hysysopt.forms.ranks import Ranks, best_first

FEWEST_SWEEPS = 24
"""The least number of sweeps between two resamplings, which keeps their share of the time small."""
_MOST_RESAMPLINGS = 64
_FREE_SHARE, _SMALLEST_GROUP = 0.25, 8
# Resampled replicas are good but similar to each other, so a group of them supplies only about this
# share of the solutions that an anneal returns.
_ALIKE_SHARE = 0.05


class Groups(NamedTuple):
    """A division of the replicas of one anneal. Resampling copies only within a group."""

    migrants: range
    """The replicas that receive solutions from the micro-GA.

    They are resampled apart from the rest, or they would displace every new solution that is not
    yet as good as they are.
    """
    free: range
    """The replicas that are never resampled, and so stay diverse."""
    resampled: range
    """All the others."""
    size: int | None = None
    """If set, those others form several groups of this size. Only `PackedEngine` supports that."""


def copies_for(groups: Groups, ranks: Ranks) -> NDArray[np.intp]:
    """Return the pairs (k, 2) of a replica in the best quarter of a group and one in the worst."""
    pairs = []
    for group in groups.migrants, groups.resampled:
        order = group.start + best_first(ranks[group.start : group.stop])
        count = len(order) // 4
        pairs.append(np.column_stack([order[:count], order[::-1][:count]]))
    return np.vstack(pairs)


class Resampling:
    """Decides when the replicas of one anneal are resampled, and which ones are returned."""

    def __init__(self, anneal: Anneal, n_migrants: int, fewest_steps: int, *, is_on: bool) -> None:
        """``fewest_steps`` is the least number of steps between two resamplings."""
        self._anneal, n = anneal, anneal.n_replicas
        end = n_migrants + (0 if anneal.group_size else int(_FREE_SHARE * n))
        end = end if is_on and n - end >= _SMALLEST_GROUP else n
        migrants, free = range(n_migrants), range(n_migrants, end)
        self.groups = Groups(migrants, free, range(end, n), anneal.group_size)
        self._interval = max(anneal.length // _MOST_RESAMPLINGS, fewest_steps)

    def stops(self, n_steps: int) -> range:
        """Return the step counts, from now and up to ``n_steps``, after which to resample."""
        warm = self._anneal.length - self._anneal.done if self.groups.resampled else 0
        return range((warm - 1) % self._interval + 1, min(n_steps + 1, warm), self._interval)

    def output(self, ranks: Ranks, size: int) -> NDArray[np.intp]:
        """Return the indices of the best ``size`` free replicas and a few of each other group."""
        if size >= len(ranks):
            return np.arange(len(ranks))
        migrants, free, resampled, _ = self.groups
        few = int(_ALIKE_SHARE * size) + 1
        counts = (free, size), (resampled, few), (migrants, few)
        return np.concatenate([g.start + best_first(ranks[g.start : g.stop], k) for g, k in counts])
