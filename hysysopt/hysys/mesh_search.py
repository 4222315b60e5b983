"""The round of a mesh without a micro-GA: systolic neighbourhood search (SNS), or random search."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.patience import patience_in_python
from hysysopt.core.result import Solution
from hysysopt.core.search import Candidate, Remaining, Search, SearchState, Step
from hysysopt.core.throughput import ROUND_SECONDS
from hysysopt.device.cpu import Device
from hysysopt.forms.moves import Bits, Moves, pack
from hysysopt.forms.replicas import Solutions
from hysysopt.hysys.findings import Findings
from hysysopt.hysys.mesh.base import Mesh, temperatures_of
from hysysopt.hysys.population import Population
from hysysopt.hysys.settings import Settings

_FINDER = "mesh"


class MeshSearch(Search):
    """The `Search` of a mesh without a micro-GA.

    The user's starting solutions enter the mesh as migrants. When the remaining evaluations or time
    are too few for the mesh, they are spent on hill climbing from the best solution.
    """

    def __init__(
        self,
        moves: Moves,
        mesh: Mesh,
        starts: Population,
        settings: Settings,
        device: Device,
        n_spent: int,
    ) -> None:
        """``n_spent`` evaluations went into setting up, and count towards the first round."""
        self._moves, self._mesh, self._starts, self._device = moves, mesh, starts, device
        self._n_spent, self._findings = n_spent, Findings(moves, settings.n_best)
        self._given: NDArray[np.integer] = np.empty((0, moves.n_variables), np.uint8)
        self._waiting: list[Bits] = []
        self._seconds = 0.0
        self.patience = patience_in_python(moves.n_variables) if moves.in_python else mesh.patience
        self.device, self.timings = device.name, {}

    @property
    def findings(self) -> dict[str, Any]:
        return temperatures_of(self._mesh, self._moves)

    @property
    def search_state(self) -> SearchState:
        return SearchState(self._given, self._mesh.longest_anneal)

    def restore(self, search_state: SearchState) -> None:
        self._mesh.longest_anneal = search_state.longest_anneal
        self.inject(search_state.population)

    def inject(self, x: NDArray[np.integer]) -> None:
        self._given = x[: self._starts.size]
        self._waiting = list(pack(self._given))

    def step(self, remaining: Remaining, incumbents: Sequence[Solution]) -> Step:
        mesh, starts, findings, clock = self._mesh, self._starts, self._findings, self._device.clock
        # The population of starts counts down the evaluations that are left, for the whole round.
        started, starts.budget = clock(), remaining.evaluations - self._n_spent
        self._n_spent = 0
        findings.clear()
        self._load_starts(deadline=started + remaining.seconds)
        if starts.n_members and not incumbents:
            # Setting up may have evaluated a solution, to measure the speed of a user's objective.
            # It is reported, since it may be the only one that the budget allows.
            timed = starts.members()
            findings.add(_FINDER, Solutions(timed.bits, timed.ranks), timed.ranks[0, 1])
        plan = mesh.plan(Remaining(starts.budget, remaining.seconds))
        spare = starts.budget - plan.reserved
        n_scanned = findings.add_neighbours(_FINDER, incumbents, spare, remaining.seconds)
        starts.budget -= plan.evaluations + n_scanned
        mesh.start()
        result = mesh.wait()
        summaries = [findings.add(_FINDER, result.solutions, result.mean_cost)] if result else []
        # Hill climbing takes over if the limits are too tight for the mesh. It also gives the first
        # round a solution if the mesh's first anneal takes many rounds.
        if starts.budget and not (plan.evaluations and (findings or incumbents)):
            seconds = 0.0 if plan.evaluations else min(remaining.seconds, ROUND_SECONDS)
            climbed = self._climb(incumbents, seconds)
            summaries = [findings.add(_FINDER, climbed, climbed.ranks[0, 1])]
        self._moves.raise_if_failed()
        self._seconds += clock() - started
        transfer = mesh.transfer_seconds
        self.timings = {"mesh": self._seconds - transfer, "transfer": transfer}
        n_reserved = plan.reserved - plan.evaluations
        return Step(remaining.evaluations - starts.budget, summaries, n_reserved)

    def elite(self) -> Iterator[Candidate]:
        return self._findings.candidates()

    def close(self) -> None:
        self._device.close()

    def _load_starts(self, deadline: float) -> None:
        """Evaluate as many starting solutions as the limits allow, and offer them to the mesh."""
        starts = self._starts
        while self._waiting and starts.n_members < starts.size and starts.budget:
            if self._device.clock() >= deadline:
                break
            starts.admit(self._waiting.pop(0))
        if starts.n_members:
            self._mesh.inject(starts.members())

    def _climb(self, incumbents: Sequence[Solution], seconds: float) -> Solutions:
        """Hill climb for about ``seconds`` from the best solution so far, or from a random one."""
        # The population has one spare row after its members.
        starts, row = self._starts, self._starts.size
        starts.put(row, pack(incumbents[0].x) if incumbents else starts.random_bits())
        starts.climb(row, int(seconds / self._moves.move_seconds(1)))
        return Solutions(starts.replicas.bits[[row]], starts.replicas.ranks[[row]])
