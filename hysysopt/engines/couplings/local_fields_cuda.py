"""The local fields kernel for the GPU, which gives each replica of a dense graph a block.

Thread t keeps the fields of nodes ``16 t`` to ``16 t + 15`` in registers. A sweep has 16 *stages*,
and in stage k every thread tests its k-th node. The first thread whose test passes flips its node.
All threads then update their fields, and those after it test again.
"""

from typing import Any

import numpy as np
from numba import cuda
from numpy import float32, int32, uint32
from numpy.typing import NDArray

from hysysopt.device import vectors
from hysysopt.device.blocks import WARP
from hysysopt.device.compiling import inline
from hysysopt.device.cpu import threads_for
from hysysopt.device.gpu import LARGEST_BLOCK, CudaKernel, Gpu
from hysysopt.device.rng import N_EXPONENTIALS, draw
from hysysopt.device.warps import element, plus_row
from hysysopt.engines.couplings.base import rests
from hysysopt.engines.couplings.local_fields import Rounded, rounded
from hysysopt.engines.couplings.scoring_cuda import Scorer
from hysysopt.engines.schedule import Segment, sweep_of
from hysysopt.forms.couplings import Couplings

STAGES = 16
# With more blocks than this on a multiprocessor, the cache delivers the matrix rows no faster.
_MOST_BLOCKS = 8
# The result of a vote in which no thread wants to flip. It is larger than any real vote.
_NOBODY = 2 * LARGEST_BLOCK
_STAGE_SECONDS, _FLIP_SECONDS, _FLIP_RATE = 0.3e-6, 0.45e-6, 0.06


def sweeper(
    graph: Couplings, temperatures: NDArray[np.float64], device: Gpu, *, by_degree: bool
) -> "FieldsSweeper | None":
    """Return the local fields kernel set up for a graph, with the weights as a dense matrix.

    Return None if one block cannot hold all the fields, or if `rounded` refuses the graph. All
    nodes are at one temperature, whatever ``by_degree`` says.
    """
    length = -(-graph.n_variables // (STAGES * WARP)) * STAGES * WARP
    if length > STAGES * LARGEST_BLOCK:
        return None
    # The host does the rounding, since the graph has up to twelve times the bytes of the matrix.
    with threads_for(len(graph.weights), device.n_threads) as host:
        in_units = rounded(graph, temperatures, length, True, host)
    if not in_units or in_units.weights.nbytes > device.spare_memory():
        return None
    return FieldsSweeper(graph, device.upload(in_units), device)


class FieldsSweeper:
    """The `Sweeper` of the GPU for dense graphs."""

    width = WARP

    def __init__(self, graph: Couplings, in_units: Rounded, device: Gpu) -> None:
        self._device, self.in_units = device, in_units
        self._scorer = None if in_units.is_exact else Scorer(device.upload(graph), 1.0, device)
        self._n_threads = n_threads = len(in_units.fields_at_zero) // STAGES
        n_blocks = device.n_multiprocessors * min(_MOST_BLOCKS, LARGEST_BLOCK // n_threads)
        self.n_packs = max(n_blocks // WARP, 1)
        self._fields = device.empty((WARP * self.n_packs, STAGES * n_threads), np.int32)
        self._bits = device.empty((WARP * self.n_packs, n_threads), np.uint32)
        device.for_each(_start_at_zero, self._fields.size, in_units, self._fields, self._bits)
        flips = _FLIP_RATE * graph.n_variables
        self.seconds_per_sweep = STAGES * _STAGE_SECONDS + flips * _FLIP_SECONDS

    def start(
        self,
        state: NDArray[np.uint32],
        segment: Segment,
        costs: NDArray[np.float64] | None,
        *,
        rough: bool = False,
    ) -> None:
        arguments = state, self.in_units, self._fields, self._bits, segment
        self._device.launch(anneal, WARP * len(state), self._n_threads, arguments)
        if costs is not None and self._scorer and not rough:
            self._scorer.start(state, costs)
        elif costs is not None:
            scoring = *arguments[1:4], self.in_units.unit, costs
            self._device.launch(_score_by_fields, costs.size, self._n_threads, scoring)


@inline
def _start_at_zero(
    item: int, arguments: tuple[Rounded, NDArray[np.int32], NDArray[np.uint32]]
) -> None:
    """Initialise ``all_fields`` and ``all_bits`` of `anneal` for all bits 0, a field per thread."""
    in_units, fields, bits = arguments
    replica, node = item // fields.shape[1], item % fields.shape[1]
    fields[replica, node] = in_units.fields_at_zero[node]
    if node < bits.shape[1]:
        bits[replica, node] = 0


@CudaKernel
def _score_by_fields(
    in_units: Rounded,
    all_fields: NDArray[np.int32],
    all_bits: NDArray[np.uint32],
    unit: float,
    costs: NDArray[np.float64],
) -> None:
    """Write the cost of each replica, by the rounded weights.

    A block owns one replica and a thread 16 nodes. ``all_fields`` and ``all_bits`` are as in
    `anneal`, and are only read. ``costs`` has shape (n_packs, 32).
    """
    replica, thread, total = cuda.blockIdx.x, cuda.threadIdx.x, cuda.shared.array(1, np.int64)
    if thread == 0:
        total[0] = 0
    cuda.syncthreads()
    own = 0
    for stage in range(STAGES):
        node = STAGES * thread + stage
        if all_bits[replica, thread] >> stage & 1:
            own += all_fields[replica, node] + in_units.fields_at_zero[node]
    cuda.atomic.add(total, 0, own)
    cuda.syncthreads()
    if thread == 0:
        costs[replica >> 5, replica & 31] = unit * (total[0] >> 1)


@inline
def _first_to_flip(
    votes: NDArray[np.uint32], slot: uint32, flips: Any, is_set: uint32
) -> tuple[uint32, uint32]:
    """Find the first thread of the block whose ``flips`` is true. All threads must call this.

    Return the winning vote and the slot to use next. A vote is 2 times the thread's index plus its
    node's bit, or `_NOBODY`. ``votes`` is a shared array of three slots that are used in rotation,
    so that a single barrier is enough to separate voting, reading and clearing.
    """
    following = uint32(slot + 1 if slot < 2 else 0)
    if flips:
        cuda.atomic.min(votes, slot, uint32(2 * cuda.threadIdx.x + is_set))
    if cuda.threadIdx.x == 0:
        votes[following] = _NOBODY
    cuda.syncthreads()
    return votes[slot], following


@CudaKernel
def anneal(
    state: NDArray[np.uint32],
    in_units: Rounded,
    all_fields: NDArray[np.int32],
    all_bits: NDArray[np.uint32],
    segment: Segment,
) -> None:
    """Run the Metropolis sweeps of a segment. A block owns one replica, and a thread 16 nodes.

    An extra first pass, numbered -1, flips each bit that differs from ``state``, which brings the
    local fields up to date.

    Parameters
    ----------
    state : uint32 array of shape (n_packs, n_variables + 1)
        The packed replicas. Updated atomically at the end, since 32 blocks share each word.
    all_fields : int32 array of shape (n_replicas, 16 * n_threads)
        The local fields of each replica. Updated.
    all_bits : uint32 array of shape (n_replicas, n_threads)
        The bits for which those fields are valid, 16 in each word. Updated.
    """
    replica, thread, n_threads = cuda.blockIdx.x, uint32(cuda.threadIdx.x), uint32(cuda.blockDim.x)
    words, place, first = state[replica >> 5], uint32(replica & 31), uint32(STAGES * thread)
    n_own = uint32(max(min(words.size - 1 - first, STAGES), 0))
    fields = vectors.load(all_fields[replica], first, STAGES)
    bits, in_pack = all_bits[replica, thread], uint32(0)
    for stage in range(n_own):
        in_pack = uint32(in_pack | (words[first + stage] >> place & 1) << stage)
    votes, slot = cuda.shared.array(3, uint32), uint32(0)
    if thread == 0:
        votes[slot] = _NOBODY
    cuda.syncthreads()

    for number in range(-1, segment.n_steps):
        sweep = sweep_of(segment, replica, max(number, 0))
        temperature = in_units.temperatures[sweep.column]
        for stage in range(STAGES):
            chance, is_set = draw(sweep.key, first + stage), uint32(bits >> stage & 1)
            bound = temperature * in_units.noise[chance & (N_EXPONENTIALS - 1)]
            waits = stage < n_own and not rests(sweep, chance, 0)
            if number < 0:
                bound, waits = float32(np.inf), uint32(in_pack >> stage & 1) != is_set
            field = element(fields, stage)
            while True:
                flips = waits and float32(int32(-field) if is_set else field) <= bound
                vote, slot = _first_to_flip(votes, slot, flips, is_set)
                if vote == _NOBODY:
                    break
                flipper, factor = uint32(vote >> 1), int32(4 * int32(vote & 1) - 2)
                index = uint32(uint32(STAGES * flipper + stage) * n_threads + thread)
                fields = plus_row(fields, in_units.weights, index, factor)
                field = int32(field + factor * in_units.weights[uint32(STAGES * index + stage)])
                bits = uint32(bits ^ uint32(thread == flipper) << stage)
                waits = waits and thread > flipper

    vectors.store(all_fields[replica], first, fields)
    all_bits[replica, thread] = bits
    for stage in range(n_own):
        if (bits ^ in_pack) >> stage & 1:
            cuda.atomic.xor(words, first + stage, uint32(1 << place))
