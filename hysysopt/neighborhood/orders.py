"""The space of permutations.

A move is tabu only if every one of its places would get back an entry that it has lately had
(Taillard, 1991). Entry e at place i has the attribute ``i * n + e``.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy import uint32
from numpy.typing import NDArray

from hysysopt.core.compiling import inline
from hysysopt.core.streams import below, draw
from hysysopt.neighborhood.space import Links, Space
from hysysopt.problems.moves import Rules, State, swap_only
from hysysopt.problems.orders import OrderProblem

Order = NDArray[np.int32]


@cache
def _links(rules: Rules) -> Links:
    load_order, try_swap, swap = rules.load, rules.trial, rules.apply

    def load(data: Any, state: State) -> Any:
        return load_order(data, state.bits)

    def trial(data: Any, state: State, i: int, j: int, violation: Any, cost: Any) -> Any:
        return try_swap(data, state.bits, i, j, violation, cost)

    def apply(data: Any, state: State, i: int, j: int) -> None:
        swap(data, state.bits, i, j)

    return Links(inline(load), inline(trial), inline(apply))


@inline
def _shift(x: Order, places: Any, k: int) -> None:
    for slot in range(1, k):
        swap_only((), x, places[slot - 1], places[slot])


@inline
def _kick(x: Order, n: int, key: uint32) -> None:
    i = below(key, n)
    swap_only((), x, i, (i + 1 + below(draw(key, 0), n - 1)) % n)


@inline
def _randomise(x: Order, n: int, key: uint32) -> None:
    for i in range(1, n):
        swap_only((), x, i, below(draw(key, i), i + 1))


@inline
def _forbid(tabu: Any, x: Order, places: Any, n: int, k: int, until: int) -> None:
    for slot in range(k):
        tabu[places[slot] * n + x[places[slot]]] = until


@inline
def _tabu_until(tabu: Any, x: Order, places: Any, n: int, k: int) -> int:
    until = tabu[places[k - 1] * n + x[places[0]]]
    for slot in range(1, k):
        until = min(until, tabu[places[slot - 1] * n + x[places[slot]]])
    return until


SPACE = Space(
    kind=OrderProblem,
    fewest_places=2,
    to_words=lambda x: x.astype(np.int32),
    from_words=lambda words, n: words,
    sample=lambda rng, n: rng.permutation(n),
    moved=lambda entries: np.roll(entries, -1),
    n_attributes=lambda n: n * n,
    links=_links,
    shift=_shift,
    kick=_kick,
    randomise=_randomise,
    forbid=_forbid,
    tabu_until=_tabu_until,
)
