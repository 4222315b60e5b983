"""The bit-sliced kernel for the GPU: a node for each thread, with 32 replicas in a word."""

from typing import Any

import numpy as np
from numpy import uint32
from numpy.typing import NDArray

from hysysopt.core.compiling import inline
from hysysopt.core.gpu import WARP, Gpu
from hysysopt.hysys.mesh import sliced
from hysysopt.hysys.mesh.circuits import circuit
from hysysopt.hysys.mesh.sliced import NOISE_PLACES, Counter, Word
from hysysopt.hysys.mesh.sweeper_cuda import CudaProgram, CudaSweeper, Share
from hysysopt.hysys.mesh.sweeps import Sweeper
from hysysopt.hysys.mesh.tasks import tasks_of
from hysysopt.hysys.mesh.warps import from_partner, load_four
from hysysopt.problems.couplings import Couplings


def sweeper(graph: Couplings, temperatures: NDArray[np.float64], device: Gpu) -> Sweeper | None:
    """Lay out a graph whose weights are small multiples of one unit."""
    if not (in_units := sliced.in_units(graph)):
        return None
    tasks, _ = tasks_of(in_units[0], weighted=False)
    noise = sliced.noise_table(temperatures / in_units[1], tasks.headers[3::4].max())
    return CudaSweeper(CudaProgram(_stepped, tasks, noise, seconds_per_row=0.2e-6), graph, device)


@circuit
def _count(counter: Counter, words: Any, own: Word, entries: tuple[Any, ...]) -> Counter:
    costly = (own ^ words[entry >> 1] ^ (0 - (entry & 1)) for entry in entries)
    return sliced.add_four(counter, costly)


@inline
def _step(tier: Counter, arguments: tuple[Any, ...]) -> Word:
    words, entries, noise, share = arguments
    own, at, team = words[share.node], share.first, share.team
    place = uint32(share.column * noise.shape[1] + (share.chance & (NOISE_PLACES - 1)) + share.lane)
    counter = sliced.noisy_counter(tier, own, noise, place, share.chance >> 27)
    if team > 1:
        counter = sliced.masked(counter, 0 - share.leads)
    while at < share.end:
        counter = _count(counter, words, own, load_four(entries, at))
        at = uint32(at + WARP)
    while team > 1:
        team = uint32(team >> 1)
        counter = sliced.total(counter, from_partner(counter, team))
    return sliced.after_step(own, counter, share.degree)


_step_by_degree = sliced.by_degree(_step)


@inline
def _stepped(words: Any, entries: Any, noise: Any, share: Share) -> Word:
    return _step_by_degree(share.top_degree, (words, entries, noise, share))
