"""Metropolis steps by multispin coding on the GPU; `multispin` defines words, counters and noise.

A block owns a pack of 32, 64 or 128 replicas, or a part of it on a large graph; see `sweeper_cuda`.
A thread updates one node in all of them. A node of high degree is shared by several threads of one
warp, its *lanes*, and each of them counts some of its edges.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy import uint32
from numpy.typing import NDArray

from hysysopt.device.blocks import WARP
from hysysopt.device.circuits import circuit
from hysysopt.device.compiling import inline
from hysysopt.device.gpu import Gpu
from hysysopt.device.warps import from_partner, load_four, load_group
from hysysopt.engines.couplings import multispin
from hysysopt.engines.couplings.base import Sweeper
from hysysopt.engines.couplings.hubs import ladder_for
from hysysopt.engines.couplings.layout_cuda import lay_out
from hysysopt.engines.couplings.multispin import NOISE_PLACES, Counter, Word
from hysysopt.engines.couplings.scoring_cuda import Scorer
from hysysopt.engines.couplings.sweeper_cuda import CudaProgram, CudaSweeper, Share, best_n_words
from hysysopt.forms.couplings import Couplings

# The estimated time in which a warp reads four edges in each of its lanes.
_SECONDS_PER_ROW = 0.3e-6


def sweeper(
    graph: Couplings, temperatures: NDArray[np.float64], device: Gpu, *, by_degree: bool
) -> Sweeper | None:
    """Return the kernel for a graph, or None unless its weights are small multiples of a unit."""
    if not (in_units := multispin.in_units(graph)):
        return None
    graph, unit = in_units
    on_device = device.upload(graph)
    ladder = ladder_for(graph, temperatures / unit, by_degree=by_degree)
    layout, _ = lay_out(graph, on_device, ladder.rungs, device, weighted=False)
    noise = device.upload(multispin.noise_table(ladder.temperatures, layout.top_degree))
    n_words = best_n_words(layout, graph.n_variables)
    stepped = _stepper(n_words, has_widest=multispin.needs_widest_tier(layout.top_degree))
    scorer = Scorer(on_device, unit, device, n_words)
    program = CudaProgram(stepped, layout, noise, _SECONDS_PER_ROW, scorer, n_words)
    return CudaSweeper(program, graph.n_variables, device)


@circuit
def _count(counter: Counter, own: Word, neighbours: Any, entries: tuple[Any, ...]) -> Counter:
    """Return the counter plus 2 for each costly edge among four entries.

    An entry is twice the neighbour's position, plus a bit for the sign of the edge.
    """
    pairs = zip(neighbours, entries, strict=True)
    return multispin.add_four(counter, (own ^ word ^ (0 - (entry & 1)) for word, entry in pairs))


@inline
def _neighbours(words: NDArray[np.uint32], entries: tuple[Any, ...], zeros: Any) -> Any:
    a, b = load_group(words, entries[0] >> 1, zeros), load_group(words, entries[1] >> 1, zeros)
    c, d = load_group(words, entries[2] >> 1, zeros), load_group(words, entries[3] >> 1, zeros)
    return a, b, c, d


@inline
def _step(tier: Counter, arguments: tuple[Any, ...]) -> Word:
    """Make a Metropolis step with a counter of as many binary digits as ``tier`` has.

    Each lane counts its share of the node's edges, and the lanes of one node then add up their
    counters. The random noise must enter that sum once, so all lanes but one start from zero.
    ``zeros`` is a tuple with a 0 for each of a node's words, since numba knows its length.
    """
    words, entries, noise, share, zeros = arguments
    own, at, n_lanes = load_group(words, share.position, zeros), share.first, share.lanes_per_node
    following = load_four(entries, at)
    offset = (share.chance + share.lane) & (NOISE_PLACES - 1)
    place = uint32(share.rung * noise.shape[1] + offset)
    counter = multispin.noisy_counter(tier, own, noise, place, share.chance >> 27)
    if n_lanes > 1:
        counter = multispin.masked(counter, 0 - share.leads)
    while at < share.end:
        at = uint32(at + WARP)
        four, following = following, load_four(entries, at)
        counter = _count(counter, own, _neighbours(words, four, zeros), four)
    while n_lanes > 1:
        n_lanes = uint32(n_lanes >> 1)
        counter = multispin.total(counter, from_partner(counter, n_lanes))
    return multispin.after_step(own, counter, share.degree)


@cache
def _stepper(n_words: int, *, has_widest: bool) -> Callable[..., Word]:
    step = multispin.by_degree(_step, has_widest=has_widest)
    zeros = (0,) * n_words

    def stepped(
        words: NDArray[np.uint32],
        entries: NDArray[np.unsignedinteger],
        noise: NDArray[np.uint32],
        share: Share,
    ) -> Word:
        """Return a node's word after one Metropolis step; see `CudaProgram.stepped`.

        ``noise`` is the `multispin.noise_table`. The tier follows from the task's highest degree,
        so that the whole warp takes the same branch. No array is written.
        """
        return step(share.top_degree, (words, entries, noise, share, zeros))

    return inline(stepped)
