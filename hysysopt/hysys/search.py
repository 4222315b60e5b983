"""The HySyS round: the mesh and the micro-GA side by side, then migration."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.patience import patience_in_python
from hysysopt.core.result import Solution
from hysysopt.core.search import Candidate, Remaining, Search, SearchState, Step, Summary
from hysysopt.device.cpu import Device
from hysysopt.forms.moves import Bits, Moves, pack, unpack
from hysysopt.forms.ranks import best_first
from hysysopt.forms.replicas import Replicas, Solutions, better_solutions
from hysysopt.hysys.findings import Findings
from hysysopt.hysys.mesh.base import Mesh, RoundPlan, temperatures_of
from hysysopt.hysys.micro_ga.driver import GABudget, GAResult, MicroGA
from hysysopt.hysys.settings import CYCLES_PER_STEP, Settings

# The micro-GA's share of the CPU when it found the best solution so far, and when the mesh did.
_SHARE_AHEAD, _SHARE_BEHIND = 0.5, 0.1


class HySySSearch(Search):
    """The `Search` of HySyS.

    Each round's evaluations are divided between the mesh and the micro-GA beforehand, so that their
    threads never compete for them.
    """

    def __init__(
        self,
        moves: Moves,
        mesh: Mesh,
        micro_ga: MicroGA,
        settings: Settings,
        device: Device,
        n_spent: int,
    ) -> None:
        """``n_spent`` evaluations went into setting up, and count towards the first round."""
        self._moves, self._mesh, self._micro_ga = moves, mesh, micro_ga
        self._settings, self._device, self._n_spent = settings, device, n_spent
        self._findings = Findings(moves, settings.n_best)
        self._ga_rounds: deque[Future[GAResult]] = deque()
        self._members: Replicas | None = None
        self._history: Replicas | None = None
        # The micro-GA's archive is kept for checkpoints. The arrivals are the mesh's results that
        # the micro-GA has not yet been given.
        self._archive: list[Bits] = []
        self._arrivals: Solutions | None = None
        self._best_rank, self._best_finder = [math.inf, math.inf], "mesh"
        self._mesh_seconds = self._migration_seconds = 0.0
        self._restored = np.empty((0, moves.n_variables), np.uint8)
        self.patience = patience_in_python(moves.n_variables) if moves.in_python else mesh.patience
        self.device, self.timings = device.name, {}

    @property
    def findings(self) -> dict[str, Any]:
        return temperatures_of(self._mesh, self._moves)

    @property
    def search_state(self) -> SearchState:
        population = self._restored[: self._settings.population_size]
        if members := self._members:
            held = unpack(members.bits[best_first(members.ranks)], self._moves.n_variables)
            # The budget may have ended before all restored solutions became members. Those that did
            # not are passed on too.
            population = np.vstack([held, population[len(held) :]])
        archive = [unpack(bits, self._moves.n_variables) for bits in self._archive]
        return SearchState(np.vstack([population, *archive]), self._mesh.longest_anneal)

    def restore(self, search_state: SearchState) -> None:
        self._restored = search_state.population
        self._mesh.longest_anneal = search_state.longest_anneal
        self._micro_ga.restore(pack(search_state.population))

    def inject(self, x: NDArray[np.integer]) -> None:
        self._micro_ga.seed_with(pack(x))

    def step(self, remaining: Remaining, incumbents: Sequence[Solution]) -> Step:
        mesh, micro_ga, clock = self._mesh, self._micro_ga, self._device.clock
        started, n_spent, self._n_spent = clock(), self._n_spent, 0
        remaining = Remaining(remaining.evaluations - n_spent, remaining.seconds)
        if self._members:
            mesh.inject(self._history or self._members)
        migrated = clock()
        plan = mesh.plan(remaining)
        spare = remaining.evaluations - plan.reserved
        self._findings.clear()
        n_scanned = self._findings.add_neighbours("micro_ga", incumbents, spare, remaining.seconds)

        # The micro-GA is submitted first so that it gets a thread at once. When it is done, that
        # thread takes up work of the mesh.
        allowed = self._ga_budget(plan, spare - n_scanned, deadline=started + remaining.seconds)
        self._start_breeding(allowed)
        mesh.start()
        result = mesh.wait()
        self._mesh_seconds += clock() - migrated
        self._migration_seconds += migrated - started
        n_bred = self._collect(may_lag=bool(incumbents) and self._may_lag(plan, remaining))
        self._moves.raise_if_failed()

        summaries = []
        if result:
            summaries.append(self._report("mesh", result.solutions, result.mean_cost))
            if self._settings.mesh_feeds_micro_ga and result.is_final:
                self._arrivals = better_solutions(result.solutions, self._arrivals)
        if members := self._members:
            order = best_first(members.ranks)
            solutions = Solutions(members.bits[order], members.ranks[order])
            summaries.append(self._report("micro_ga", solutions, members.ranks[:, 1].mean()))
        if not (self._findings or incumbents):
            # The first round must return a solution, but the micro-GA may still be waiting for an
            # anneal that takes several rounds.
            solution = micro_ga.any_solution()
            self._findings.add("mesh", solution, solution.ranks[0, 1])
            n_bred += 1
        self.timings = {
            "mesh": self._mesh_seconds - mesh.transfer_seconds,
            "micro_ga": micro_ga.seconds,
            "transfer": mesh.transfer_seconds,
            "migration": self._migration_seconds,
        }
        n_evaluations = n_spent + plan.evaluations + n_bred + n_scanned
        return Step(n_evaluations, summaries, plan.reserved - plan.evaluations)

    def elite(self) -> Iterator[Candidate]:
        return self._findings.candidates()

    def close(self) -> None:
        self._device.close()
        self._collect(may_lag=False)

    def _ga_budget(self, plan: RoundPlan, evaluations: int, deadline: float) -> GABudget:
        alone, seconds = not plan.evaluations, plan.seconds
        # Only the paper's mesh counts its steps. The micro-GA then keeps pace with those.
        if plan.steps < math.inf:
            seconds = math.inf
        elif self._device.name == "cpu" and not alone:
            is_ahead = self._best_finder == "micro_ga" or self._micro_ga.needs_a_thread
            share = _SHARE_AHEAD if is_ahead else _SHARE_BEHIND
            seconds *= min(share * self._device.n_threads, 1.0)
        return GABudget(evaluations, seconds, CYCLES_PER_STEP * plan.steps, deadline, alone)

    def _start_breeding(self, allowed: GABudget) -> None:
        """Give the micro-GA this round's work, unless it is more than a round behind."""
        has_work = self._ga_rounds or self._arrivals or allowed.alone
        if len(self._ga_rounds) < 2 and (has_work or not self._micro_ga.awaits_mesh):
            earlier, arrivals, self._arrivals = list(self._ga_rounds), self._arrivals, None

            def breed() -> GAResult:
                for earlier_round in earlier:
                    earlier_round.result()
                return self._micro_ga.evolve(allowed, arrivals)

            self._ga_rounds.append(self._device.host.submit(breed))

    def _may_lag(self, plan: RoundPlan, remaining: Remaining) -> bool:
        """Return whether the GPU may start the next round before the micro-GA ends this one.

        That is allowed only with a time limit and no limit on evaluations.
        """
        is_timed = 2 * plan.seconds < remaining.seconds < math.inf
        is_annealing = plan.evaluations > 0 and plan.steps == math.inf
        return is_timed and is_annealing and self._device.name != "cpu" and not remaining.has_budget

    def _collect(self, *, may_lag: bool) -> int:
        """Take what the micro-GA has finished, and return the evaluations that it used."""
        n_bred = 0
        # The clock is stopped while the micro-GA compiles. If the mesh ran on meanwhile, it would
        # measure a wrong throughput.
        may_lag = may_lag and not self._device.clock.is_stopped
        while self._ga_rounds and (self._ga_rounds[0].done() or not may_lag):
            bred = self._ga_rounds.popleft().result()
            n_evaluations, members, self._archive, self._history = bred
            n_bred += n_evaluations
            self._members = members if len(members.bits) else None
        return n_bred

    def _report(self, component: str, solutions: Solutions, mean_cost: float) -> Summary:
        rank = solutions.ranks[0].tolist()
        # A tie counts for the mesh: if it does as well as the micro-GA, the micro-GA does not need
        # the larger share of the CPU.
        if rank < self._best_rank or (rank == self._best_rank and component == "mesh"):
            self._best_rank, self._best_finder = rank, component
        return self._findings.add(component, solutions, mean_cost)
