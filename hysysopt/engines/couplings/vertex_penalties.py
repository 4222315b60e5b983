"""Dynamic local search with vertex penalties (Pullan and Hoos, 2006), as an `Engine` of the CPU.

In an independent set, annealing favours the nodes that have few neighbours, and so misses an
optimum that lies among the others. Here a node's penalty grows each time that it is in a finished
set, and the node of the least penalty is always taken. So all nodes are tried about equally often.

A *descent* starts from one node. It adds nodes while it can, and otherwise swaps one in for its
only neighbour in the set, but takes no node twice.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import int32, uint32, uint64
from numpy.typing import NDArray

from hysysopt.device.compiling import inline, signed
from hysysopt.device.cpu import Device
from hysysopt.device.rng import below, draw
from hysysopt.device.spans import spans_of
from hysysopt.engines.engine import Scoring, Work
from hysysopt.engines.resampling import Groups
from hysysopt.engines.schedule import Segment
from hysysopt.engines.temperatures import Temperatures
from hysysopt.forms.couplings import Couplings
from hysysopt.forms.moves import Bits, pack
from hysysopt.forms.ranks import Ranks
from hysysopt.forms.replicas import Replicas

# A node's *key* has, from the top: whether it was taken in this descent, its neighbours in the set,
# its penalty, and its index. So the node with the least key is the one to take.
_PENALTY, _COUNT, _TAKEN = 12, 18, 30
MOST_NODES, _HIGHEST_PENALTY = 1 << _PENALTY, (1 << (_COUNT - _PENALTY)) - 1
# All penalties fall by 1 whenever they have risen by this much on average.
_RISE_PER_FALL = 0.9
_NODE_SECONDS, _STEP_SECONDS, _STEPS_PER_SWEEP = 0.2e-9, 30e-9, 16


class _State(NamedTuple):
    """The graph, and a row for each replica in each of the last five arrays."""

    adjacency: NDArray[np.int8]
    """(n_nodes * n_nodes,)."""
    gains: NDArray[Any]
    keys: NDArray[int32]
    penalties: NDArray[int32]
    members: NDArray[int32]
    best: NDArray[np.int8]
    """(n_nodes,), like the three before it."""
    totals: NDArray[Any]
    """(2,): the gain of the best set, and the rise of the penalties since they last fell."""


class VertexPenaltyEngine:
    """A replica's result is the best set that it has met. A step takes one node."""

    resamples = False
    temperatures: Temperatures | None = None

    def __init__(self, couplings: Couplings, most_replicas: int, device: Device) -> None:
        """Every edge of the graph must be a mutual exclusion between two ones."""
        n, matrix = couplings.n_variables, couplings.matrix()[:-1]
        self._device, self._n = device, n
        self.n_replicas = self._n_used = size = min(device.width, most_replicas)
        adjacency, gains = (matrix[:, :n] != 0).toarray().view(np.int8), -matrix.sum(axis=1)
        kinds = (n, int32), (n, int32), (n, int32), (n, np.int8), (2, gains.dtype)
        rows = (device.private_rows((size, length), dtype) for length, dtype in kinds)
        self._state = _State(adjacency.ravel(), gains, *rows)
        seconds = _STEP_SECONDS + _NODE_SECONDS * n
        self.work = Work(_STEPS_PER_SWEEP, n, 1, 0, seconds, device.width)

    def restart(self, n_replicas: int, key: uint32) -> None:
        self._n_used = n_replicas
        for array in self._state.penalties, self._state.best, self._state.totals:
            array.fill(0)

    def advance(self, segment: Segment, scoring: Scoring) -> None:
        self._device.for_each(_descend, self._n_used, self._state, segment)

    def resample(self, groups: Groups) -> None:
        raise NotImplementedError("Dynamic local search is never resampled.")

    def write(self, solutions: Replicas, count: int) -> None:
        """Ignore migrants, since a descent keeps nothing of an earlier set."""

    def ranks(self) -> Ranks:
        costs = -self._device.download(self._state.totals)[: self._n_used, 0]
        return np.column_stack([np.zeros_like(costs), costs])

    def read(self, replicas: NDArray[np.intp]) -> Bits:
        return pack(self._state.best[replicas, : self._n])


@inline
def _count(state: _State, node: int, sign: int, scramble: int32) -> int32:
    """Count a node in its neighbours' keys, or no longer. Return the least key.

    Keys are compared after their indices are XORed with ``scramble``, which breaks ties at random.
    """
    n, least, change = state.gains.size, int32((1 << 31) - 1), int32(sign << _COUNT)
    for item in range(n):
        j = uint64(item)
        state.keys[j] += change if state.adjacency[node * n + item] else int32(0)
        least = min(least, int32(state.keys[j] ^ scramble))
    return least


@inline
def _descend(replica: int, arguments: tuple[_State, Segment]) -> None:
    """Make whole descents until the segment's steps are used."""
    state, segment = spans_of(arguments, replica)
    n, members, stream, step = state.gains.size, state.members, draw(segment.key, replica), 0
    node = below(stream, n)
    while step < segment.n_steps:
        for j in range(n):
            state.keys[j] = state.penalties[j] << _PENALTY | j
        size, n_swaps, total, n_neighbours = 0, 0, 0, 0
        # A descent gives up after as many swaps in a row as it would take to replace its set.
        while n_neighbours <= 1 and n_swaps <= size:
            step, place, scramble = step + 1, size, int32(draw(stream, step) % MOST_NODES)
            if n_neighbours:
                place = 0
                while not state.adjacency[node * n + members[place]]:
                    place += 1
                _count(state, signed(members[place]), -1, scramble)
                total -= state.gains[members[place]]
            size, n_swaps = (size, n_swaps + 1) if n_neighbours else (size + 1, 0)
            members[place], last, total = node, node, total + state.gains[node]
            state.keys[node] |= 1 << _TAKEN
            least = _count(state, node, 1, scramble)
            node, n_neighbours = signed(least ^ scramble) % MOST_NODES, signed(least >> _COUNT)
            if n_neighbours and total > state.totals[0]:
                _keep(state, size, total)
        _penalise(state, size)
        node = last


@inline
def _keep(state: _State, size: int, total: Any) -> None:
    state.totals[0] = total
    for j in range(state.gains.size):
        state.best[j] = 0
    for place in range(size):
        state.best[state.members[place]] = 1


@inline
def _penalise(state: _State, size: int) -> None:
    penalties, n = state.penalties, state.gains.size
    for place in range(size):
        penalties[state.members[place]] = min(penalties[state.members[place]] + 1, _HIGHEST_PENALTY)
    state.totals[1] += size
    if state.totals[1] >= _RISE_PER_FALL * n:
        state.totals[1] = 0
        for j in range(n):
            penalties[j] = max(penalties[j] - 1, 0)
