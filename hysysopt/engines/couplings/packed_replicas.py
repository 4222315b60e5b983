"""Storage for the annealing replicas: random starts, resampling, and copying in and out."""

import numpy as np
from numpy import uint32, uint64
from numpy.typing import NDArray

from hysysopt.device.compiling import inline
from hysysopt.device.cpu import Device
from hysysopt.device.rng import draw
from hysysopt.forms.moves import Bits, n_words, unpack


class PackedReplicas:
    """The state that the annealing kernels work on (see `base`), with a cost for each replica.

    Consecutive replicas fill the bits of a word, then the other words of a node, then the next
    pack. A pack of fewer than 32 replicas uses the lowest bits.
    """

    def __init__(self, n_packs: int, n_variables: int, width: int, device: Device) -> None:
        self._n_variables, self._device = n_variables, device
        self._n_words, self._per_word = -(-width // 32), min(width, 32)
        self._state = device.empty((n_packs, (n_variables + 1) * self._n_words), np.uint32)
        self._costs = device.empty((n_packs, width), np.float64)
        self._ranking = device.empty((2, n_packs * width), np.int32)

    def holding(self, n_replicas: int) -> tuple[NDArray[np.uint32], NDArray[np.float64]]:
        """Return the state and the costs of the packs that hold the first ``n_replicas``."""
        n_packs = -(-n_replicas // self._costs.shape[1])
        if n_packs == len(self._state):
            return self._state, self._costs
        return self._state[:n_packs], self._costs[:n_packs]

    def randomise(self, n_replicas: int, key: uint32) -> None:
        """Give random bits to the packs that hold the first ``n_replicas``."""
        state, _ = self.holding(n_replicas)
        self._device.for_each(_randomise, state.size, state, self._n_words, key)

    def write(self, solutions: Bits, n_replicas: int) -> None:
        """Overwrite the first ``n_replicas`` by cycling through at most 32 of these solutions."""
        words = np.zeros(self._n_variables, np.uint32)
        for k, x in enumerate(unpack(solutions[:32], self._n_variables)):
            words |= x * uint32(sum(1 << lane for lane in range(k, 32, len(solutions))))
        words = self._device.upload(words)
        count, layout = -(-n_replicas // self._per_word), (self._n_words, self._per_word)
        self._device.for_each(
            _overwrite, count * self._n_variables, self._state, layout, words, n_replicas
        )

    def resample(self, n_replicas: int, free: range, size: int) -> None:
        """Start to overwrite the worst quarter of each group with copies of its best quarter.

        The replicas before ``free`` are one group, and those after it form groups of ``size``. They
        are ranked by the costs last scored. All of it runs in kernels, so the device need not wait
        for the host.
        """
        device, groups = self._device, (free.start, free.stop, n_replicas, size)
        state, costs = self.holding(n_replicas)
        device.for_each(_rank, costs.size, costs.ravel(), groups, self._ranking)
        # CPU threads should write to different cache lines, whereas the threads of a GPU's warp
        # should write to the same ones. So an item is 32 nodes of all packs, or 4 words of one
        # pack.
        span, n_own = (32, len(state)) if device.name == "cpu" else (max(4 // self._n_words, 1), 1)
        n_spans, log_width = -(-self._n_variables // span), costs.shape[1].bit_length() - 1
        layout = self._n_variables, self._n_words, log_width, span, n_spans, n_own
        device.for_each(_copy, len(state) // n_own * n_spans, state, layout, self._ranking)

    def costs(self, n_replicas: int) -> NDArray[np.float64]:
        """Return the costs of the first replicas, as they were last scored."""
        return self._device.download(self._costs).ravel()[:n_replicas]

    def read(self, replicas: NDArray[np.intp]) -> Bits:
        """Return the solutions in these replicas."""
        device = self._device
        bits = device.empty((len(replicas), n_words(self._n_variables)), np.uint32)
        # `_transpose` counts 32 replicas to a word, even if a pack has fewer.
        chosen = device.upload(32 * (replicas // self._per_word) + replicas % self._per_word)
        device.for_each(_transpose, bits.size, self._state, self._n_words, chosen, bits)
        return device.download(bits)


@inline
def _randomise(item: int, arguments: tuple[NDArray[np.uint32], int, uint32]) -> None:
    """Write one word of the state: random bits, or 0 for the ghost spin."""
    state, n_words, key = arguments
    pack, place = item // state.shape[1], item % state.shape[1]
    state[pack, place] = draw(key, item) if place < state.shape[1] - n_words else 0


@inline
def _overwrite(
    item: int, arguments: tuple[NDArray[np.uint32], tuple[int, int], NDArray[np.uint32], int]
) -> None:
    """Write one word of the state, but only the bits of replicas below ``n_replicas``.

    ``words``, of shape (n_variables,), holds the new value of each node in 32 replicas.
    """
    state, (n_words, per_word), words, n_replicas = arguments
    group, node = item // words.size, item % words.size
    pack, place, first = group // n_words, node * n_words + group % n_words, per_word * group
    taken = (1 << min(n_replicas - first, per_word)) - 1
    state[pack, place] = (state[pack, place] & ~taken) | (words[node] >> (first & 31) & taken)


@inline
def _rank(
    replica: int, arguments: tuple[NDArray[np.float64], tuple[int, ...], NDArray[np.int32]]
) -> None:
    """Rank one replica within its group, and decide whether it is to be replaced.

    Parameters
    ----------
    costs : float64 array of shape (n_packs * width,)
        Only read. Ties go to the replica with the lower index.
    ranking : int32 array of shape (2, at least n_packs * width)
        Written. Row 0 lists the replicas of each group from best to worst. Row 1 has, for each
        replica, the position in row 0 of the replica to copy over it, or -1 to keep it.
    """
    costs, (first_free, end_free, n_replicas, size), ranking = arguments
    ranking[1, replica] = -1
    if first_free <= replica < end_free or replica >= n_replicas:
        return
    first, end = 0, first_free
    if replica >= end_free:
        first = replica - (replica - end_free) % size
        end = min(first + size, n_replicas)
    own, n_better = costs[replica], 0
    for other in range(first, end):
        cost = costs[uint64(other)]
        n_better += (cost < own) | ((cost == own) & (other < replica))
    ranking[0, first + n_better] = replica
    if end - first - n_better <= (end - first) // 4:
        ranking[1, replica] = end - 1 - n_better


@inline
def _copy(
    item: int, arguments: tuple[NDArray[np.uint32], tuple[int, ...], NDArray[np.int32]]
) -> None:
    """Make the copies that `_rank` chose, for ``span`` nodes in ``n_own`` packs of the state.

    No other item writes to those words, so no atomics are needed.
    """
    state, (n, n_words, log_width, span, n_spans, n_own), ranking = arguments
    first, start = item // n_spans * n_own, item % n_spans * span
    for target in range(first << log_width, (first + n_own) << log_width):
        rank = ranking[1, uint64(target)]
        if rank >= 0:
            destination, word, lane = _locate(state, target, log_width)
            origin, its_word, its_lane = _locate(state, ranking[0, uint64(rank)], log_width)
            for node in range(start, min(start + span, n)):
                place = uint64(node * n_words + word)
                copied = origin[uint64(node * n_words + its_word)] >> its_lane & 1
                destination[place] = destination[place] & ~(1 << lane) | copied << lane


@inline
def _locate(
    state: NDArray[np.uint32], replica: int, log_width: int
) -> tuple[NDArray[np.uint32], int, int]:
    """Return a replica's row of the state, which of a node's words it is in, and which bit."""
    within = replica & ((1 << log_width) - 1)
    return state[uint64(replica >> log_width)], within >> 5, within & 31


@inline
def _transpose(
    item: int, arguments: tuple[NDArray[np.uint32], int, NDArray[np.intp], Bits]
) -> None:
    """Gather 32 variables of one replica from the state into one word of ``bits``.

    ``replicas`` lists the replicas to read, and ``bits`` has a row for each. Consecutive items take
    the same variables of different replicas, because those share cache lines.
    """
    state, n_words, replicas, bits = arguments
    word, k = item // replicas.size, item % replicas.size
    group, lane = replicas[k] >> 5, replicas[k] & 31
    pack, first = group // n_words, 32 * word * n_words + group % n_words
    collected = 0
    for place in range(min(32, state.shape[1] // n_words - 32 * word)):
        collected |= ((state[pack, first + place * n_words] >> lane) & 1) << place
    bits[k, word] = collected
