"""The interface of a mesh, and the helpers that all meshes share.

A mesh is the half of HySyS that improves many solutions in parallel. *Emigrants* are the solutions
that it sends to the micro-GA.
"""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.search import Remaining
from hysysopt.core.throughput import ROUND_SECONDS
from hysysopt.device.cpu import Device
from hysysopt.engines.temperatures import Temperatures
from hysysopt.forms.moves import Bits, Moves
from hysysopt.forms.ranks import Ranks, best_first
from hysysopt.forms.replicas import Replicas, Solutions, download_rows

_MOST_EMIGRANTS = 512
# Long anneals are preferred to many replicas: a replica is added only if the budget still gives
# each one this many sweeps.
_SWEEPS_PER_REPLICA = 2048


class RoundPlan(NamedTuple):
    """What a mesh is about to do in one round."""

    evaluations: int
    reserved: int
    """Evaluations that the micro-GA must not use: this round's, and those of work under way."""
    seconds: float
    steps: float = math.inf
    """How many times each solution of the paper's mesh will move on in the *next* round.

    If finite, this sets the number of the micro-GA's cycles in this round; see `FlipMesh`.
    """


class MeshResult(NamedTuple):
    """The best of the solutions that a mesh has finished."""

    solutions: Solutions
    mean_cost: float
    is_final: bool = True
    """If False, these are the best so far of an unfinished anneal, and do not emigrate."""


class Mesh(Protocol):
    """Many solutions at work on one device. A round calls the methods in this order."""

    patience: int
    """The evaluations without a gain after which a fit with no limit ends."""
    longest_anneal: int
    """The number of the longest anneal that was finished; see `Policy`.

    A resumed search sets it beforehand, so that the shorter anneals can be skipped.
    """
    transfer_seconds: float
    """The total time spent on bringing results to the host."""

    @property
    def temperatures(self) -> Temperatures | None:
        """The ends of its anneals, if it has any and they are known."""
        return None

    def inject(self, members: Replicas) -> None:
        """Offer the micro-GA's members, to take the place of a share of the mesh's solutions."""

    def plan(self, remaining: Remaining) -> RoundPlan:
        """Choose this round's work."""

    def start(self) -> None:
        """Start the work that was planned, and return at once."""

    def wait(self) -> MeshResult | None:
        """Wait for that work, and return the solutions that finished, if any did."""


class IdleMesh(Mesh):
    """No mesh at all, which leaves the whole budget to the micro-GA."""

    longest_anneal, transfer_seconds = 0, 0.0

    def __init__(self, n_variables: int) -> None:
        self.patience = max(200 * n_variables, 20_000)

    def inject(self, members: Replicas) -> None:
        pass

    def plan(self, remaining: Remaining) -> RoundPlan:
        return RoundPlan(0, 0, ROUND_SECONDS)

    def start(self) -> None:
        pass

    def wait(self) -> None:
        pass


def temperatures_of(mesh: Mesh, moves: Moves) -> dict[str, Any]:
    """Return the `Search.findings` that give a mesh's temperatures in the objective's units."""
    if not (ends := mesh.temperatures):
        return {}
    hot, cold = (float(end / moves.cost_scale) for end in (ends.hot, ends.cold))
    return {"temperature_range": (hot, cold)}


def n_in_memory(moves: Moves, device: Device) -> int:
    """Return how many replicas a mesh has the memory for."""
    return device.spare_memory() // Replicas.row_bytes(moves)


def n_replicas_for(budget: int, n_variables: int) -> int:
    """Return how many replicas a budget of evaluations can anneal for long enough."""
    return max(budget // (n_variables * _SWEEPS_PER_REPLICA), 1)


def result_size(n_finished: int, n_emigrants: int, n_best: int, n_variables: int) -> int:
    """Return how many finished solutions to bring to the host; fewer if they are large."""
    affordable = max(min(_MOST_EMIGRANTS, (1 << 24) // n_variables), 4)
    return min(n_finished, max(min(n_emigrants, affordable), n_best))


def with_n_best(chosen: NDArray[np.intp], ranks: Ranks, n_best: int) -> NDArray[np.intp]:
    """Return the chosen rows, plus one for each of the ``n_best`` best distinct ranks, best first.

    The extra rows are needed because with many replicas all the chosen may be copies of one
    solution.
    """
    if n_best > 1:
        chosen = np.union1d(chosen, np.unique(ranks, axis=0, return_index=True)[1][:n_best])
    return chosen[best_first(ranks[chosen])]


def result_from(
    bits: Bits, ranks: Ranks, n_emigrants: int, n_best: int, n_variables: int, device: Device
) -> MeshResult:
    """Download the best solutions among the first ``len(ranks)`` rows of ``bits``.

    ``bits`` is on the device, and ``ranks`` is on the host.
    """
    count = result_size(len(ranks), n_emigrants, n_best, n_variables)
    rows = with_n_best(best_first(ranks, count), ranks, n_best)
    solutions = Solutions(download_rows(bits, rows, n_variables, device), ranks[rows])
    return MeshResult(solutions, ranks[:, 1].mean())
