"""The search of a program with HiGHS beside it, which improves its solutions and proves bounds.

Under a time limit, whatever HiGHS finds is taken as soon as it comes. Otherwise the clock must not
matter, so a job's messages are all read once the search has done as much work as the job may.
"""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from hysysopt.core.limits import Limits
from hysysopt.core.patience import overrun_of
from hysysopt.core.result import Solution
from hysysopt.core.search import UNLIMITED, Candidate, Proof, Remaining, Search, SearchState, Step
from hysysopt.core.solution_pool import measured
from hysysopt.device.cpu import Device
from hysysopt.exact.highs import Worker, WorkerLostError
from hysysopt.hysys.micro_ga.exact import ExactCrossover, Job
from hysysopt.presolve.reformulations import ProgramProblem

# The time that one of the search's evaluations stands for, where the clock is not read.
_EVALUATION_SECONDS = 20e-9
# HiGHS is not started before the search has run this long. A worker's first job needs this much
# time left, to start the process, and a later one this much.
_FIRST_SECONDS, _STARTING_SECONDS, _FEWEST_SECONDS = 0.03, 0.3, 0.03
# While the workers have all the cores, their messages are looked for at this interval.
_WAIT_SECONDS = 0.005
# After each job that has failed since the last success, a worker rests for this share of the job's
# time, up to the second share, and leaves its core to the mesh.
_REST_PER_FAILURE, _LONGEST_REST = 0.25, 3.0
# There is a regular worker for every few threads, and a spare one that joins in while HiGHS leads.
_THREADS_PER_WORKER, _MOST_WORKERS = 3, 4
# The mesh often improves a solution of HiGHS at once, which does not take the lead from HiGHS.
_POLISHING_SECONDS = 0.2
# With one thread the mesh waits for each job. A job then plans with this share of the time left,
# and with no more than this many times the time so far, or than this many seconds early on.
_SOLE_SHARE, _SOLE_FACTOR = 0.5, 4
# Without a time limit nothing bounds HiGHS's presolve and root, so it only gets this many entries.
_MOST_UNTIMED_ENTRIES, _MOST_TIMED_ENTRIES_PER_SECOND = 100_000, 200_000


@dataclass
class _Slot:
    """A worker and its job. Times are on `SearchWithHighs._now`."""

    worker: Worker = field(default_factory=Worker)
    job: Job | None = None
    started: float = 0.0
    rests_until: float = _FIRST_SECONDS


def suits_highs(problem: ProgramProblem, limits: Limits) -> bool:
    """Return whether a program is small enough for HiGHS to be of use within the limits."""
    n_entries, is_timed = problem.program.matrix.nnz, limits.time_limit < math.inf
    most = _MOST_TIMED_ENTRIES_PER_SECOND * limits.time_limit if is_timed else _MOST_UNTIMED_ENTRIES
    return n_entries <= most and bool((problem.program.weights == 0).any())


class SearchWithHighs(Search):
    """Wraps the search of a `ProgramProblem`."""

    def __init__(
        self,
        problem: ProgramProblem,
        search: Search,
        crossover: ExactCrossover,
        limits: Limits,
        host: Device,
        n_best: int,
    ) -> None:
        self._problem, self._search, self._crossover = problem, search, crossover
        self._host, self._n_best, self.device = host, n_best, search.device
        self._is_timed, self._is_patient = limits.time_limit < math.inf, limits.is_patience_auto
        n_workers = min(host.n_threads // _THREADS_PER_WORKER, _MOST_WORKERS) * self._is_timed
        self._n_regular = max(n_workers, 1)
        has_spare = self._is_timed and host.n_threads > 1
        self._slots = [_Slot() for _ in range(self._n_regular + has_spare)]
        self._highs_gained = self._mesh_gained = -math.inf
        for slot in self._slots:
            host.on_exit.callback(slot.worker.close)
        self._found: list[Candidate] = []
        self._admitted: list[Candidate] = []
        self._has_had_last_word, self._now = False, 0.0
        self._best: Solution | None = None
        self._n_without_gain = 0
        self.timings = {}
        self._set_patience()

    @property
    def findings(self) -> dict[str, Any]:
        return self._search.findings

    @property
    def search_state(self) -> SearchState:
        return self._search.search_state

    def restore(self, search_state: SearchState) -> None:
        self._search.restore(search_state)
        self._admit(search_state.population)

    def inject(self, x: NDArray[Any]) -> None:
        self._search.inject(x)
        self._admit(x)

    def step(self, remaining: Remaining, incumbents: Sequence[Solution]) -> Step:
        started, self._found, self._admitted = self._host.clock(), self._admitted, []
        if incumbents and incumbents[0] is not self._best:
            self._best, self._n_without_gain = incumbents[0], 0
        patience_left = self._search.patience - self._n_without_gain
        if self._owes_last_word:
            evaluations = patience_left + overrun_of(self._search.patience)
            remaining = Remaining(evaluations, remaining.seconds)
        step = Step(0, [])
        try:
            if self._owes_last_word and patience_left <= 0:
                self._last_word()
            else:
                self._submit(remaining)
                step = self._search_unless_crowded(remaining, incumbents)
                elapsed = self._host.clock() - started
                self._now += elapsed if self._is_timed else _EVALUATION_SECONDS * step.n_evaluations
                self._collect(is_last_round=step.n_evaluations >= remaining.evaluations)
        except WorkerLostError as error:
            warnings.warn(f"The search goes on without HiGHS: {error}.", stacklevel=2)
            self._stop_workers()
        self._n_without_gain += step.n_evaluations
        self._conclude()
        return step

    def elite(self) -> list[Candidate]:
        return self._found

    def close(self) -> None:
        self._stop_workers()
        self._search.close()

    @property
    def _owes_last_word(self) -> bool:
        """Whether HiGHS is still to get the whole model before the default patience ends."""
        is_useful = bool(self._slots) and self._crossover.has_work
        return self._is_patient and is_useful and not self._has_had_last_word

    def _set_patience(self) -> None:
        self.patience = UNLIMITED if self._owes_last_word else self._search.patience

    def _last_word(self) -> None:
        """Give HiGHS the whole model, and wait until it has finished or used its counted time."""
        slot, self._has_had_last_word = self._slots[0], True
        slot.job = self._crossover.next_job(math.inf, wants_whole=True)
        slot.worker.submit(slot.job.task)
        self._read(slot, math.inf)

    @property
    def _highs_leads(self) -> bool:
        return self._mesh_gained < self._highs_gained + _POLISHING_SECONDS

    def _submit(self, remaining: Remaining) -> None:
        left = min(remaining.seconds, _EVALUATION_SECONDS * remaining.evaluations)
        if not self._crossover.has_work:
            self._stop_workers()
        if self._is_patient:
            return
        n_wanted, seconds = self._n_regular + self._highs_leads, remaining.seconds
        if self._is_timed and self._host.n_threads == 1:
            seconds = min(_SOLE_SHARE * seconds, _SOLE_FACTOR * max(self._now, 1))
        for number, slot in enumerate(self._slots[:n_wanted]):
            has_time = left >= (_FEWEST_SECONDS if slot.started else _STARTING_SECONDS)
            if has_time and not slot.job and self._now >= slot.rests_until:
                # Of several regular workers, the last one stays with the whole model.
                wants_whole = 0 < number == self._n_regular - 1
                slot.job = self._crossover.next_job(seconds, wants_whole=wants_whole)
                slot.started = self._now
                slot.worker.submit(slot.job.task)

    def _search_unless_crowded(self, remaining: Remaining, incumbents: Sequence[Solution]) -> Step:
        """Run a round of the search on the threads that HiGHS leaves, or wait if it leaves none."""
        busy = [slot for slot in self._slots if slot.job]
        self._host.n_reserved = len(busy)
        if self._is_timed and len(busy) == self._host.n_threads:
            self._read(busy[0], min(_WAIT_SECONDS, remaining.seconds))
            return Step(0, [])
        step = self._search.step(remaining, incumbents)
        self._found += self._search.elite()
        for each in self._found:
            if not each.violation:
                if each.value < self._crossover.best_cost:
                    self._mesh_gained = self._now
                self._crossover.admit(self._problem.decode(each.x), int(each.value))
        return step

    def _collect(self, *, is_last_round: bool) -> None:
        for slot in self._slots:
            if slot.job and self._is_timed:
                self._read(slot, 0.0)
            elif slot.job and (is_last_round or self._now >= slot.started + slot.job.task.seconds):
                self._read(slot, math.inf)

    def _read(self, slot: _Slot, seconds: float) -> None:
        """Take in the messages of a worker's job, and wait up to ``seconds`` for each."""
        job, crossover = slot.job, self._crossover
        assert job
        for message in slot.worker.messages(seconds):
            if (x := crossover.read(job, message)) is not None:
                bits = self._problem.encoding.bits(x[None])
                self._found.append(Candidate(bits[0], 0, crossover.best_cost, "micro_ga", True))
                self._search.inject(bits)
                self._highs_gained = self._now
            if message.is_last:
                slot.job, slot.rests_until = None, self._now + self._rest_after(slot)

    def _rest_after(self, slot: _Slot) -> float:
        """Return how long a worker should leave its core to the mesh after a job."""
        share = min(_REST_PER_FAILURE * self._crossover.n_failures, _LONGEST_REST)
        if self._host.n_threads == 1:
            share += 1
        elif self._n_regular > 1 or (self._highs_leads and slot is self._slots[0]):
            share = 0
        return share * (self._now - slot.started)

    def _admit(self, stack: NDArray[Any]) -> None:
        """Take in starting solutions.

        Presolve may have changed them, and a proof may rest on them, so the run gets them back.
        """
        for each in measured(self._problem, stack, "initial"):
            if not each.violation:
                self._crossover.admit(self._problem.decode(each.x), int(each.value))
                self._admitted.append(each)

    def _conclude(self) -> None:
        """Publish the bound, and the proof if that is complete."""
        bound, program = self._crossover.bound, self._problem.program
        self.bound = program.value_of(bound) if math.isfinite(bound) else None
        if bound >= self._crossover.best_cost:
            self.proof = Proof(self._n_best if bound == math.inf else 1, is_complete=True)
        self.timings = self._search.timings
        self._set_patience()

    def _stop_workers(self) -> None:
        for slot in self._slots:
            slot.worker.close()
        self._slots, self._host.n_reserved = [], 0
