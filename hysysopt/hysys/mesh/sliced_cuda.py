"""The bit-sliced kernel for the GPU: a node for each thread, with 32 replicas in a word."""

from typing import Any

import numpy as np
from numpy import uint32
from numpy.typing import NDArray

from hysysopt.core.compiling import inline
from hysysopt.core.gpu import Gpu
from hysysopt.core.teams import WARP
from hysysopt.hysys.mesh import sliced
from hysysopt.hysys.mesh.circuits import circuit
from hysysopt.hysys.mesh.scoring_cuda import Scorer
from hysysopt.hysys.mesh.sliced import NOISE_PLACES, Counter, Word
from hysysopt.hysys.mesh.sweeper_cuda import CudaProgram, CudaSweeper, Share
from hysysopt.hysys.mesh.sweeps import Sweeper
from hysysopt.hysys.mesh.tasks import lay_out
from hysysopt.hysys.mesh.warps import from_partner, load_four
from hysysopt.problems.couplings import Couplings


def sweeper(graph: Couplings, temperatures: NDArray[np.float64], device: Gpu) -> Sweeper | None:
    """Lay out a graph whose weights are small multiples of one unit."""
    if not (in_units := sliced.in_units(graph)):
        return None
    graph, unit = in_units
    on_device = device.upload(graph)
    layout, _ = lay_out(graph, on_device, device, weighted=False)
    noise = device.upload(sliced.noise_table(temperatures / unit, layout.top_degree))
    program = CudaProgram(_stepped, layout, noise, 0.3e-6, Scorer(on_device, unit, device))
    return CudaSweeper(program, graph.n_variables, device)


@circuit
def _count(counter: Counter, words: Any, own: Word, entries: tuple[Any, ...]) -> Counter:
    costly = (own ^ words[entry >> 1] ^ (0 - (entry & 1)) for entry in entries)
    return sliced.add_four(counter, costly)


@inline
def _step(tier: Counter, arguments: tuple[Any, ...]) -> Word:
    words, entries, noise, share = arguments
    own, at, team = words[share.node], share.first, share.team
    following = load_four(entries, at)
    place = uint32(share.column * noise.shape[1] + (share.chance & (NOISE_PLACES - 1)) + share.lane)
    counter = sliced.noisy_counter(tier, own, noise, place, share.chance >> 27)
    if team > 1:
        counter = sliced.masked(counter, 0 - share.leads)
    while at < share.end:
        at = uint32(at + WARP)
        four, following = following, load_four(entries, at)
        counter = _count(counter, words, own, four)
    while team > 1:
        team = uint32(team >> 1)
        counter = sliced.total(counter, from_partner(counter, team))
    return sliced.after_step(own, counter, share.degree)


_step_by_degree = sliced.by_degree(_step)


@inline
def _stepped(words: Any, entries: Any, noise: Any, share: Share) -> Word:
    return _step_by_degree(share.top_degree, (words, entries, noise, share))
