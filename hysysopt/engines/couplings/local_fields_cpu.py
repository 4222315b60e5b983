"""The local fields kernel for the CPU.

It anneals one replica at a time, and tests a *chunk* of 32 consecutive nodes at once, one in each
SIMD lane. The nodes that pass the test flip in order. If a flip changes a field in the same chunk,
the nodes after it are tested again.
"""

from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import uint32, uint64
from numpy.typing import NDArray

from hysysopt.device import vectors
from hysysopt.device.compiling import Kernel, inline
from hysysopt.device.cpu import Device
from hysysopt.device.rng import N_EXPONENTIALS
from hysysopt.engines.couplings.base import Sweeper, resting_lanes
from hysysopt.engines.couplings.hubs import slopes_for
from hysysopt.engines.couplings.local_fields import Rounded, rounded
from hysysopt.engines.couplings.sweeper_cpu import CpuProgram, CpuSweeper, next_chance, score
from hysysopt.engines.schedule import Segment, sweep_of
from hysysopt.forms.couplings import Couplings
from hysysopt.forms.moves import Bits, bit, n_words, unpack
from hysysopt.forms.per_graph import per_graph

# The fraction of flips that is assumed to be accepted, for estimating the time of a sweep.
_FLIP_RATE = 0.06
_CHUNKS_AHEAD = 3
# A pack has as many replicas, up to 32, as can all make one sweep in this time.
_PACK_SECONDS = 1e-3


class Tables(NamedTuple):
    """The graph in CSR form, and what each replica keeps between segments."""

    indptr: NDArray[np.uint32]
    neighbours: NDArray[np.uint32]
    rounded: Rounded
    fields: NDArray[np.int32]
    """Shape (n_packs, width, length): each replica's local fields. The kernel updates them."""
    bits: Bits
    """Shape (n_packs, width, length / 32): the bits that match those fields. Also updated."""
    slopes: NDArray[np.float32]
    """Shape (length,): `slopes_for` each node's degree. Empty if all have one temperature."""
    linked: Bits
    """Shape (length / 32,): which nodes have a neighbour in their own chunk. Empty if dense."""


def sweeper(
    graph: Couplings, temperatures: NDArray[np.float64], device: Device, *, by_degree: bool
) -> Sweeper | None:
    """Return the local fields kernel set up for a graph, or None if `rounded` refuses it."""
    n, length = graph.n_variables, 32 * n_words(graph.n_variables)
    dense = len(graph.weights) >= n * n / 16
    if (in_units := rounded(graph, temperatures, length, dense, device)) is None:
        return None
    weights = in_units.weights
    seconds = 1e-9 * n + _FLIP_RATE * (weights.nbytes * 0.1e-9 if dense else weights.size * 12e-9)
    width = 1 << min(int(_PACK_SECONDS / seconds / 2).bit_length(), 5)
    n_packs = min(max(device.spare_memory() // (4 * (width + 1) * length), 1), device.n_threads)
    fields = device.empty((n_packs, width, length), np.int32)
    fields[:] = in_units.fields_at_zero
    bits = np.zeros((n_packs, width, length // 32), np.uint32)
    slopes = np.empty(0, np.float32)
    if by_degree:
        degrees = np.resize(np.diff(graph.indptr), length)
        slopes = slopes_for(graph, temperatures).astype(np.float32).take(degrees, mode="clip")
    linked = np.empty(0, np.uint32) if dense else _linked(graph, device=device)
    tables = Tables(graph.indptr, graph.neighbours, in_units, fields, bits, slopes, linked)
    exact, rough = partial(score, graph), partial(_score_roughly, tables)
    program = CpuProgram(_annealer(dense), tables, exact, width, width * seconds, rough)
    return CpuSweeper(program, device, n_packs)


@per_graph
def _linked(graph: Couplings, *, device: Device) -> Bits:
    """Return `Tables.linked` for the sparse layout."""
    linked = np.empty(n_words(graph.n_variables), np.uint32)
    device.for_each(_find_linked, len(linked), graph.indptr, graph.neighbours, linked)
    device.wait()
    return linked


@inline
def _find_linked(
    chunk: int, arguments: tuple[NDArray[np.uint32], NDArray[np.uint32], Bits]
) -> None:
    """Write one chunk's word of `Tables.linked`. Each edge is listed at both of its ends."""
    indptr, neighbours, linked = arguments
    lanes, end = 0, min(32 * chunk + 32, indptr.size - 2)
    for edge in range(indptr[32 * chunk], indptr[end]):
        neighbour = np.int64(neighbours[edge])
        lanes |= (neighbour >> 5 == chunk) << (neighbour & 31)
    linked[chunk] = lanes


def _score_roughly(tables: Tables, pack: int, costs: NDArray[np.float64]) -> None:
    """Write twice the cost of each replica of a pack, in units and by the rounded weights."""
    fields = np.add(tables.fields[pack], tables.rounded.fields_at_zero, dtype=float)
    fields.sum(axis=1, where=unpack(tables.bits[pack], fields.shape[1]).view(bool), out=costs)


@inline
def _add_row(tables: Tables, fields: NDArray[np.int32], node: uint64, factor: int) -> None:
    """Add ``factor`` times a node's row of the dense matrix to one replica's fields."""
    weights, first = tables.rounded.weights, np.int64(node) * fields.size
    for at in range(0, fields.size, 32):
        row = vectors.load(weights, first + at, 32)
        vectors.store(fields, at, vectors.plus_multiple(vectors.load(fields, at, 32), row, factor))


@inline
def _add_edges(tables: Tables, fields: NDArray[np.int32], node: uint64, factor: int) -> None:
    """Add ``factor`` times the weights of a node's edges to its neighbours' fields.

    The ghost spin's field receives meaningless values, but never decides a flip.
    """
    for edge in range(tables.indptr[node], tables.indptr[node + uint64(1)]):
        fields[tables.neighbours[edge]] += factor * tables.rounded.weights[edge]


@inline
def _prefetch_edges(tables: Tables, chunk: int) -> None:
    """Prefetch the edges of the nodes a few chunks ahead.

    Flips are too rare and irregular for the processor to notice that edges are read in order.
    """
    indptr, node = tables.indptr, 32 * (chunk + _CHUNKS_AHEAD)
    if node + 32 < indptr.size:
        for edge in range(indptr[uint64(node)], indptr[uint64(node + 32)], 16):
            vectors.prefetch(tables.neighbours, edge)
            vectors.prefetch(tables.rounded.weights, edge)
        vectors.prefetch(indptr, node + 32 * _CHUNKS_AHEAD)
        vectors.prefetch(indptr, node + 32 * _CHUNKS_AHEAD + 16)


@cache
def _annealer(dense: bool) -> Kernel:
    """Return the kernel for the dense or for the sparse layout of the weights."""
    add_weights = _add_row if dense else _add_edges

    @inline
    def flip(tables: Tables, fields: NDArray[np.int32], node: int, own: uint32) -> uint32:
        """Update the fields for a flip, and return the chunk's bits ``own`` with it applied."""
        if not dense:
            add_weights(tables, fields, uint64(node), 4 * np.int64(own >> (node & 31) & 1) - 2)
        elif own >> (node & 31) & 1:
            add_weights(tables, fields, uint64(node), 2)
        else:
            add_weights(tables, fields, uint64(node), -2)
        return uint32(own ^ (1 << (node & 31)))

    def anneal(
        words: NDArray[np.uint32],
        tables: Tables,
        segment: Segment,
        pack: int,
        first: int,
        last: int,
    ) -> None:
        """Run sweeps ``first`` to ``last - 1`` of a segment on one pack.

        ``words`` is the pack's row of the state, of shape (n_variables + 1,). The first call of a
        segment brings the pack's ``tables.fields`` and ``tables.bits`` up to date with it, and the
        last call writes the bits back to it.
        """
        n, noise = words.size - 1, tables.rounded.noise
        for replica in range(tables.bits.shape[1]):
            fields, bits = tables.fields[pack, replica], tables.bits[pack, replica]
            for chunk in range(bits.size * (first == 0)):
                differ = uint32(bits[chunk] ^ _read_chunk(words, replica, chunk))
                while differ:
                    node = 32 * chunk + np.int64(trailing_zeros(differ))
                    bits[chunk] = flip(tables, fields, node, bits[chunk])
                    differ = uint32(differ & (differ - 1))
            for number in range(first, last):
                sweep = sweep_of(segment, 32 * pack + replica, number)
                temperature, stream = tables.rounded.temperatures[sweep.column], uint64(sweep.key)
                cold = min(tables.rounded.temperatures[-2], temperature)
                for chunk in range(bits.size):
                    if not dense:
                        _prefetch_edges(tables, chunk)
                    stream, chance = next_chance(stream)
                    variates = vectors.load(noise, chance & (N_EXPONENTIALS - 1), 32)
                    own, bounds = bits[chunk], vectors.scaled(variates, temperature)
                    if tables.slopes.size:
                        slopes = vectors.load(tables.slopes, 32 * chunk, 32)
                        excess = vectors.times(variates, vectors.scaled(slopes, temperature - cold))
                        bounds = vectors.plus(vectors.scaled(variates, cold), excess)
                    present = (1 << min(n - 32 * chunk, 32)) - 1
                    waiting = uint32(present & ~resting_lanes(sweep, chance))
                    flips = _passing(fields, chunk, own, bounds, waiting)
                    while flips:
                        lane = np.int64(trailing_zeros(flips))
                        own = flip(tables, fields, 32 * chunk + lane, own)
                        # A test has to wait for the new fields, so it is left out where possible.
                        if dense or tables.linked[chunk] >> lane & 1:
                            flips = _passing(fields, chunk, own, bounds, waiting)
                        flips = uint32(flips & (-2 << lane))
                    bits[chunk] = own
            for i in range(n * (last == segment.n_steps)):
                words[i] = words[i] & ~(1 << replica) | bit(bits, i) << replica

    return Kernel(anneal)


@inline
def _passing(
    fields: NDArray[np.int32], chunk: int, own: uint32, bounds: Any, waiting: uint32
) -> uint32:
    """Return those of a chunk's ``waiting`` nodes whose flip would cost at most their bound."""
    nearby = vectors.load(fields, 32 * chunk, 32)
    return uint32(waiting & vectors.signed_at_most(nearby, own, bounds))


@inline
def _read_chunk(words: NDArray[np.uint32], replica: int, chunk: int) -> uint32:
    """Return one replica's bits for a chunk of nodes, gathered from a pack's words."""
    bits = uint32(0)
    for lane in range(min(words.size - 1 - 32 * chunk, 32)):
        bits = uint32(bits | uint32(words[uint64(32 * chunk + lane)] >> replica & 1) << lane)
    return bits
