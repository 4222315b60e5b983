"""Simulated annealing of a weighted graph, by the fastest kernel that supports it."""

import numpy as np
from numpy import uint32
from numpy.typing import NDArray

from hysysopt.device.cpu import Device
from hysysopt.engines.couplings.base import Sweeper
from hysysopt.engines.couplings.choice import sweeper_for
from hysysopt.engines.couplings.hubs import has_hubs
from hysysopt.engines.couplings.packed_replicas import PackedReplicas
from hysysopt.engines.engine import Scoring, Work
from hysysopt.engines.resampling import Groups
from hysysopt.engines.schedule import Segment
from hysysopt.engines.temperatures import Temperatures
from hysysopt.forms.couplings import Couplings
from hysysopt.forms.moves import Bits
from hysysopt.forms.ranks import Ranks
from hysysopt.forms.replicas import Replicas


class PackedEngine:
    """The base of an `Engine` over a `Sweeper`. A step is a Metropolis sweep over all bits.

    The kernels do not track costs, so a replica's result is its state when it was last scored.
    """

    resamples = True
    temperatures: Temperatures | None

    def __init__(self, sweeper: Sweeper, n: int, wanted: int, device: Device) -> None:
        """Allocate ``wanted`` replicas, but no more than keep the device busy and fit in memory."""
        self._sweeper = sweeper
        # A pack holds one bit of each of its replicas for each node, and for the ghost spin.
        pack_bytes = max(sweeper.width, 32) // 8 * (n + 1)
        n_packs = min(sweeper.n_packs, max(device.spare_memory() // pack_bytes, 1))
        self.n_replicas = self._n_active = min(wanted, sweeper.width * n_packs)
        self._packed = PackedReplicas(
            -(-self.n_replicas // sweeper.width), n, sweeper.width, device
        )
        self.work = Work(
            steps_per_sweep=1,
            evaluations_per_step=n,
            evaluations_per_restart=0,
            evaluations_per_scoring=1,
            seconds_per_step=sweeper.seconds_per_sweep,
            n_at_once=self.n_replicas,
        )

    def restart(self, n_replicas: int, key: uint32) -> None:
        self._n_active = n_replicas
        self._packed.randomise(n_replicas, key)

    def advance(self, segment: Segment, scoring: Scoring) -> None:
        state, all_costs = self._packed.holding(self._n_active)
        costs = None if scoring is Scoring.NONE else all_costs
        self._sweeper.start(state, segment, costs, rough=scoring is Scoring.ROUGH)

    def resample(self, groups: Groups) -> None:
        self._packed.resample(self._n_active, groups.free, groups.size or self._n_active)

    def write(self, solutions: Replicas, count: int) -> None:
        self._packed.write(solutions.bits, count)

    def ranks(self) -> Ranks:
        # In column-major order the costs stay contiguous, which makes them quicker to sort.
        ranks = np.zeros((self._n_active, 2), order="F")
        ranks[:, 1] = self._packed.costs(self._n_active)
        return ranks

    def read(self, replicas: NDArray[np.intp]) -> Bits:
        return self._packed.read(replicas)


class BifurcationEngine(PackedEngine):
    """The `Engine` of simulated bifurcation. A step moves every oscillator once."""

    # The oscillators never read the packed bits, which is where copies would be made.
    resamples = False
    temperatures: Temperatures | None = None


class CouplingsEngine(PackedEngine):
    """The `Engine` of the Couplings form."""

    def __init__(
        self,
        graph: Couplings,
        columns: NDArray[np.float64],
        wanted: int,
        device: Device,
        *,
        heats_hubs: bool = False,
    ) -> None:
        """With ``heats_hubs``, the temperatures of a graph with `hubs` depend on the degree."""
        sweeper = sweeper_for(graph, columns, device, by_degree=heats_hubs and has_hubs(graph))
        super().__init__(sweeper, graph.n_variables, wanted, device)
        self.temperatures = Temperatures(columns[0], columns[-1])
