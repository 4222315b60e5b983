"""The float sums kernel for the GPU. A thread keeps a node's 32 sums in registers.

A block owns a pack of 32 replicas, or a part of it on a large graph; see `sweeper_cuda`.
"""

import numpy as np
from numpy import float32, uint32
from numpy.typing import NDArray

from hysysopt.device import vectors
from hysysopt.device.blocks import WARP
from hysysopt.device.compiling import inline
from hysysopt.device.gpu import Gpu
from hysysopt.device.warps import load_four, plus_partners
from hysysopt.engines.couplings.base import Sweeper
from hysysopt.engines.couplings.float_sums import Thresholds, in_float32, noisy_sums
from hysysopt.engines.couplings.hubs import ladder_for
from hysysopt.engines.couplings.layout_cuda import lay_out
from hysysopt.engines.couplings.scoring_cuda import Scorer
from hysysopt.engines.couplings.sweeper_cuda import CudaProgram, CudaSweeper, Share
from hysysopt.forms.couplings import Couplings


def sweeper(
    graph: Couplings, temperatures: NDArray[np.float64], device: Gpu, *, by_degree: bool
) -> Sweeper:
    """Return the float sums kernel set up for a graph, which may have any weights."""
    ladder = ladder_for(graph, temperatures, by_degree=by_degree)
    scaled, thresholds = in_float32(graph, ladder.temperatures)
    exact = device.upload(graph)
    on_device = exact._replace(weights=device.upload(scaled.weights))
    layout, weights = lay_out(graph, on_device, ladder.rungs, device, weighted=True)
    thresholds = thresholds._replace(half_totals=thresholds.half_totals[layout.nodes])
    tables = weights, device.upload(thresholds)
    program = CudaProgram(_stepped, layout, tables, 1e-6, Scorer(exact, 1.0, device))
    return CudaSweeper(program, graph.n_variables, device)


@inline
def _stepped(
    words: NDArray[np.uint32],
    entries: NDArray[np.unsignedinteger],
    tables: tuple[NDArray[np.float32], Thresholds],
    share: Share,
) -> uint32:
    """Return a node's word after one Metropolis step; see `CudaProgram.stepped`.

    Each lane sums its share of the node's edges, and the lanes of one node then add up their sums.
    Only the leading lane adds noise. ``tables`` starts with the weights, which are laid out like
    ``entries``, and its totals are by position. No array is written.
    """
    weights, thresholds = tables
    own, at, n_lanes = words[share.position], share.first, share.lanes_per_node
    following = load_four(entries, at)
    half_temperature = thresholds.half_temperatures[share.rung] if share.leads else float32(0)
    sums = noisy_sums(thresholds, share.chance, share.lane, half_temperature)
    while at < share.end:
        four, their_weights = following, load_four(weights, at)
        at = uint32(at + WARP)
        following = load_four(entries, at)
        sums = vectors.add_where(sums, own ^ words[uint32(four[0] >> 1)], their_weights[0])
        sums = vectors.add_where(sums, own ^ words[uint32(four[1] >> 1)], their_weights[1])
        sums = vectors.add_where(sums, own ^ words[uint32(four[2] >> 1)], their_weights[2])
        sums = vectors.add_where(sums, own ^ words[uint32(four[3] >> 1)], their_weights[3])
    while n_lanes > 1:
        n_lanes = uint32(n_lanes >> 1)
        sums = plus_partners(sums, n_lanes)
    return own ^ vectors.at_least(sums, thresholds.half_totals[share.position])
