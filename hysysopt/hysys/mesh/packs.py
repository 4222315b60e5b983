"""The replicas of an annealing mesh, and moving solutions in and out of them."""

from typing import Any

import numpy as np
from numpy import uint32
from numpy.typing import NDArray

from hysysopt.core.compiling import inline
from hysysopt.core.devices import Device
from hysysopt.core.streams import draw
from hysysopt.problems.moves import Bits, n_words, pack, unpack


class Packs:
    """The state that the annealing kernels work on, with a cost for each replica.

    Replicas are numbered through the bits of a word, then a node's words, then the packs. A pack
    of fewer than 32 has them in the lowest bits.
    """

    def __init__(self, n_packs: int, n_variables: int, width: int, device: Device) -> None:
        self._n_variables, self._device = n_variables, device
        self._n_words, self._per_word = -(-width // 32), min(width, 32)
        self._state = device.empty((n_packs, (n_variables + 1) * self._n_words), np.uint32)
        self._costs = device.empty((n_packs, width), np.float64)

    def holding(self, n_replicas: int) -> tuple[Any, Any]:
        """Return the state and the costs of the packs that the first replicas are in."""
        n_packs = -(-n_replicas // self._costs.shape[1])
        if n_packs == len(self._state):
            return self._state, self._costs
        return self._state[:n_packs], self._costs[:n_packs]

    def randomise(self, n_replicas: int, key: uint32) -> None:
        """Start the first replicas afresh."""
        state, _ = self.holding(n_replicas)
        self._device.for_each(_randomise, state.size, state, self._n_words, key)

    def write(self, solutions: Bits, n_replicas: int) -> None:
        """Overwrite the first replicas with these solutions, each in turn."""
        in_turn = unpack(solutions[np.arange(32) % len(solutions)], self._n_variables)
        words = self._device.upload(np.ascontiguousarray(pack(in_turn.T)[:, 0]))
        count, layout = -(-n_replicas // self._per_word), (self._n_words, self._per_word)
        self._device.for_each(
            _overwrite, count * self._n_variables, self._state, layout, words, n_replicas
        )

    def copy(self, sources: NDArray[np.intp], targets: NDArray[np.intp]) -> None:
        """Overwrite some replicas with others, none of which is overwritten itself."""
        order = np.argsort(targets)
        pairs = self._places(np.column_stack([sources[order], targets[order]]))
        firsts = np.flatnonzero(np.diff(pairs[:, 1] >> 5, prepend=-1, append=-1))
        count = (len(firsts) - 1) * n_words(self._n_variables)
        pairs, firsts = self._device.upload((pairs, firsts))
        self._device.for_each(_copy, count, self._state, self._n_words, pairs, firsts)

    def costs(self, n_replicas: int) -> NDArray[np.float64]:
        """Return the costs of the first replicas, as they were last scored."""
        return self._device.download(self._costs).ravel()[:n_replicas]

    def read(self, replicas: NDArray[np.intp]) -> Bits:
        """Return the solutions in these replicas."""
        device = self._device
        bits = device.empty((len(replicas), n_words(self._n_variables)), np.uint32)
        chosen = device.upload(self._places(replicas))
        device.for_each(_transpose, bits.size, self._state, self._n_words, chosen, bits)
        return device.download(bits)

    def _places(self, replicas: NDArray[np.intp]) -> NDArray[np.intp]:
        """Return where replicas are among the bits of all of a node's words."""
        return 32 * (replicas // self._per_word) + replicas % self._per_word


@inline
def _randomise(item: int, arguments: tuple[Any, int, uint32]) -> None:
    state, n_words, key = arguments
    pack, place = item // state.shape[1], item % state.shape[1]
    state[pack, place] = draw(key, item) if place < state.shape[1] - n_words else 0


@inline
def _overwrite(item: int, arguments: tuple[Any, tuple[int, int], Any, int]) -> None:
    """Set one node in a word's replicas, or in as many of them as are below ``n_replicas``."""
    state, (n_words, per_word), words, n_replicas = arguments
    group, node = item // words.size, item % words.size
    pack, place, first = group // n_words, node * n_words + group % n_words, per_word * group
    taken = (1 << min(n_replicas - first, per_word)) - 1
    state[pack, place] = (state[pack, place] & ~taken) | (words[node] >> (first & 31) & taken)


@inline
def _copy(item: int, arguments: tuple[Any, int, Any, Any]) -> None:
    """Make the copies into one word's replicas, for 32 nodes. No other item writes these words."""
    state, n_words, pairs, firsts = arguments
    first, word = 32 * n_words * (item // (firsts.size - 1)), item % (firsts.size - 1)
    n_nodes, words = min(32, (state.shape[1] - first) // n_words), uint32(n_words)
    for k in range(firsts[word], firsts[word + 1]):
        source, target = uint32(pairs[k, 0] >> 5), uint32(pairs[k, 1] >> 5)
        origin, home = state[source // words], state[target // words]
        start, shift = first + source % words, pairs[k, 0] & 31
        end, lane = first + target % words, pairs[k, 1] & 31
        for node in range(n_nodes):
            copied, place = origin[uint32(start + node * n_words)], uint32(end + node * n_words)
            home[place] = home[place] & ~(1 << lane) | (copied >> shift & 1) << lane


@inline
def _transpose(item: int, arguments: tuple[Any, int, Any, Any]) -> None:
    """Collect 32 variables of one replica. Replicas vary fastest, as they share cache lines."""
    state, n_words, replicas, bits = arguments
    word, k = item // replicas.size, item % replicas.size
    group, lane = replicas[k] >> 5, replicas[k] & 31
    pack, first = group // n_words, 32 * word * n_words + group % n_words
    collected = 0
    for place in range(min(32, state.shape[1] // n_words - 32 * word)):
        collected |= ((state[pack, first + place * n_words] >> lane) & 1) << place
    bits[k, word] = collected
