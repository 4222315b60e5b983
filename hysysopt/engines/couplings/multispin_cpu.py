"""The multispin kernel for the CPU. A node's bits in 256 replicas fill one SIMD vector."""

from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy import uint32, uint64
from numpy.typing import NDArray

from hysysopt.device import vectors
from hysysopt.device.circuits import circuit
from hysysopt.device.compiling import Kernel, inline, signed
from hysysopt.device.cpu import Device
from hysysopt.device.spans import spans_of
from hysysopt.engines.couplings import multispin
from hysysopt.engines.couplings.base import Sweeper, in_rising_order, rests
from hysysopt.engines.couplings.hubs import ladder_for
from hysysopt.engines.couplings.multispin import NOISE_PLACES, Counter, Word
from hysysopt.engines.couplings.sweeper_cpu import CpuProgram, CpuSweeper, next_chance
from hysysopt.engines.schedule import Segment, sweep_of
from hysysopt.forms.couplings import Couplings

_WORDS = 8
# Scoring adds up edges in a counter of 12 digits, which is flushed after this many quads so that it
# cannot overflow.
_QUADS_PER_COUNT, _NO_COUNT = 500, (0,) * 12
_SIGN_MASKS = (-(np.arange(16)[:, None] >> np.arange(4) & 1)).astype(np.uint32).ravel()


class Quads(NamedTuple):
    """Each node's edges in groups of four, called *quads*, in the order of a sweep."""

    places: NDArray[np.uint32]
    """Shape (4 * n_quads,): the offset of the neighbour on each edge."""
    signs: NDArray[np.uint8]
    """Shape (n_quads,): where each quad's four masks start in `sign_masks`."""
    sign_masks: NDArray[np.uint32]
    """Shape (64,): four masks for each pattern of four signs. A negative weight has all ones."""


class Tables(NamedTuple):
    """The graph in the order of a sweep, with the ghost spin last. The sweeps only read it."""

    offsets: NDArray[np.uint32]
    """Shape (n_variables + 1,): where each node's words start in a pack's row of the state."""
    runs: NDArray[np.int64]
    """Shape (n_runs, 2): the end in `offsets`, and the degree, of each run of nodes.

    The nodes of a run have equal degree. The ghost spin is a run of its own.
    """
    quads: Quads
    noise: NDArray[np.uint32]
    """The `multispin.noise_table`."""
    rungs: NDArray[np.uint16]
    """Shape (n_runs, n_columns + 1): each run's row of `noise` in each column."""


def sweeper(
    graph: Couplings, temperatures: NDArray[np.float64], device: Device, *, by_degree: bool
) -> Sweeper | None:
    """Return the multispin kernel for a graph, or None if `multispin.in_units` refuses it."""
    if not (in_units := multispin.in_units(graph)):
        return None
    graph, unit = in_units
    n = graph.n_variables
    degrees = np.diff(graph.indptr)
    # The nodes are sorted by degree. Within a run of equal degree, the processor predicts the
    # loops' branches, and the thresholds stay in registers.
    nodes = np.append(in_rising_order(degrees[:-1]), n).astype(np.uint32)
    degrees = degrees[nodes]
    ends = np.append(np.flatnonzero(np.diff(degrees[:-1])) + 1, [n, n + 1])
    n_quads = int(((degrees + 3) // 4).sum())
    ladder = ladder_for(graph, temperatures / unit, by_degree=by_degree)
    tables = Tables(
        offsets=nodes * uint32(_WORDS),
        runs=np.column_stack([ends, degrees[ends - 1]]),
        quads=Quads(np.zeros(4 * n_quads, np.uint32), np.zeros(n_quads, np.uint8), _SIGN_MASKS),
        noise=multispin.noise_table(ladder.temperatures, degrees[n - 1]),
        rungs=ladder.rungs.take(degrees[ends - 1], axis=0, mode="clip"),
    )
    _write_quads(graph, nodes, tables.quads)
    score = partial(_score, tables, unit, int(np.count_nonzero(graph.weights < 0)) // 2)
    seconds = 6e-9 * n + 4e-9 * n_quads
    anneal = _annealer(has_widest=multispin.needs_widest_tier(degrees[n - 1]))
    return CpuSweeper(CpuProgram(anneal, tables, score, 32 * _WORDS, seconds), device)


@Kernel
def _write_quads(graph: Couplings, order: NDArray[np.uint32], quads: Quads) -> None:
    """Fill ``quads.places`` and ``quads.signs``, which must be zero on entry.

    ``order``, of shape (n_variables + 1,), has the nodes in the order of a sweep.
    """
    (indptr, neighbours, weights), nodes, (places, signs, _) = spans_of((graph, order, quads), 0)
    at = 0
    for k in range(nodes.size):
        node = nodes[k]
        for edge in range(indptr[node], indptr[node + 1]):
            places[at] = _WORDS * neighbours[edge]
            signs[at >> 2] |= (weights[edge] < 0) << (2 + (at & 3))
            at += 1
        while at & 3:
            places[at] = _WORDS * node
            at += 1


@inline
def _four(span: NDArray[np.uint32], at: int) -> tuple[uint32, ...]:
    return span[at], span[at + 1], span[at + 2], span[at + 3]


@inline
def _quad(quads: Quads, quad: int) -> tuple[tuple[uint32, ...], tuple[uint32, ...]]:
    """Return the offsets of the neighbours in one quad, and the masks for their signs."""
    return _four(quads.places, 4 * quad), _four(quads.sign_masks, signed(quads.signs[quad]))


@circuit
def _count(counter: Counter, state: NDArray[np.uint32], own: Word, quad: Any) -> Counter:
    """Return the counter plus 2 for each costly edge in a `_quad` of the node with word ``own``."""
    pairs = zip(*quad, strict=True)
    return multispin.add_four(counter, (own ^ state[place] ^ sign for place, sign in pairs))


@inline
def _update_run(tier: Counter, arguments: tuple[Any, ...]) -> tuple[int, uint64]:
    """Make a Metropolis step on each node of a run, updating one pack's ``state`` in place.

    Return the index of the next quad and the state of the random generator.
    """
    state, offsets, quads, sweep, noise, start, end, degree, quad, stream = arguments
    n_quads = (degree + 3) >> 2
    for k in range(start, end):
        offset, last = offsets[k], quad + n_quads
        stream, chance = next_chance(stream)
        own = vectors.load(state, offset, _WORDS)
        counter = multispin.noisy_counter(
            tier, own, noise, chance & (NOISE_PLACES - 1), chance >> 27
        )
        while quad < last:
            counter = _count(counter, state, own, _quad(quads, quad))
            quad += 1
        if not rests(sweep, chance, 0):
            vectors.store(state, offset, multispin.after_step(own, counter, degree))
    return quad, stream


@cache
def _annealer(*, has_widest: bool) -> Kernel:
    update_run = multispin.by_degree(_update_run, has_widest=has_widest)

    def anneal(
        state: NDArray[np.uint32],
        tables: Tables,
        segment: Segment,
        pack: int,
        first: int,
        last: int,
    ) -> None:
        """Run sweeps ``first`` to ``last - 1`` of a segment on one pack.

        ``state`` is the pack's row, of shape (8 * (n_variables + 1),), and is updated in place.
        """
        offsets, quads = spans_of((tables.offsets, tables.quads), 0)
        for number in range(first, last):
            sweep = sweep_of(segment, pack, number)
            start, quad, stream = signed(0), signed(0), uint64(sweep.key)
            for run in range(len(tables.runs) - 1):
                end, degree = tables.runs[run, 0], tables.runs[run, 1]
                noise = tables.noise[tables.rungs[run, sweep.column]]
                arguments = state, offsets, quads, sweep, noise, start, end, degree, quad, stream
                quad, stream = update_run(degree, arguments)
                start = end

    return Kernel(anneal)


def _score(
    tables: Tables,
    unit: float,
    n_negative: int,
    state: NDArray[np.uint32],
    costs: NDArray[np.float64],
) -> None:
    """Write the cost of each replica in one pack."""
    # The cost in units is the number of costly edges minus the number of negative edges. A costly
    # edge is counted four times: twice at each of its ends.
    costs[:] = -4 * n_negative
    _count_costly(tables, state, np.empty(_WORDS, np.uint32), costs)
    costs *= unit / 4


@circuit
def _zero(tier: Counter, own: Word) -> Counter:
    """Return a counter of zeros with the length of ``tier`` and the word width of ``own``."""
    return (0,) * len(tier)


@inline
def _flush(counter: Counter, spare: NDArray[np.uint32], counts: NDArray[np.float64]) -> None:
    """Add each replica's value in a counter to its entry of ``counts``."""
    for place in range(1, len(counter)):
        vectors.store(spare, 0, counter[place])
        for word in range(_WORDS):
            sums = vectors.load(counts, 32 * word, 32)
            vectors.store(counts, 32 * word, vectors.add_where(sums, spare[word], 1 << place))


@Kernel
def _count_costly(
    tables: Tables,
    state: NDArray[np.uint32],
    spare: NDArray[np.uint32],
    counts: NDArray[np.float64],
) -> None:
    """Add 2 to a replica's count for each end of each costly edge.

    Parameters
    ----------
    state : uint32 array of shape (8 * (n_variables + 1),)
        One pack. Only read.
    spare : uint32 array of shape (8,)
        Scratch.
    counts : float64 array of shape (256,)
        Updated.
    """
    counter = zero = _zero(_NO_COUNT, vectors.load(state, 0, _WORDS))
    offsets, quads = spans_of((tables.offsets, tables.quads), 0)
    start, quad = signed(0), signed(0)
    for run in range(len(tables.runs)):
        for k in range(start, tables.runs[run, 0]):
            own = vectors.load(state, offsets[k], _WORDS)
            for _ in range(0, tables.runs[run, 1], 4):
                counter = _count(counter, state, own, _quad(quads, quad))
                quad += 1
                if quad % _QUADS_PER_COUNT == 0:
                    _flush(counter, spare, counts)
                    counter = zero
        start = tables.runs[run, 0]
    _flush(counter, spare, counts)
