"""The driver of the island model, which sends out epochs and migrates solutions between them.

It holds the state of all islands, so a lost worker costs only one epoch.
"""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from pickle import PicklingError
from typing import TypeVar
from uuid import uuid4

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend
from numpy.typing import NDArray

from hysysopt.core.limits import Limits
from hysysopt.core.method import DeviceMethod
from hysysopt.core.problem import Problem
from hysysopt.core.result import Solution
from hysysopt.core.search import (
    UNLIMITED,
    Candidate,
    CutShortError,
    Proof,
    Remaining,
    Search,
    SearchState,
    Step,
    Summary,
)
from hysysopt.core.solution_pool import rank, tightest
from hysysopt.core.workers import parallel_options
from hysysopt.device.clock import Clock
from hysysopt.islands.epoch import ON_AN_ISLAND, Epoch, Report, forget, run_epoch

# A budget of evaluations is split into 8 epochs and a time limit into 4, within the bounds below.
# The default patience is 2 epochs, each of which is as long as all the islands' own patience.
_FEWEST_EPOCHS, _FEWEST_TIMED_EPOCHS, _PATIENT_EPOCHS = 8, 4, 2
# An interruption loses the epoch under way, so epochs are limited to these lengths. The first is
# shorter, so that there soon is a solution.
_FIRST_SECONDS, _LONGEST_SECONDS = 0.25, 5.0
# To keep the overhead low, an epoch still lasts at least this many times as long as all the work
# between two epochs.
_PER_EXCHANGE = 30
# Each epoch starts its anneals anew. If it has fewer sweeps than this, the restart costs more than
# the exchange gains.
_FEWEST_SWEEPS = 2048
# Only one island in four receives migrants, at most this many. If all did, they would soon converge
# on the same local optimum.
_ISLANDS_PER_RECEIVER, _MOST_MATES = 4, 32
_MOST_FAILURES = 3
# An island that compiles for longer than this is on a worker that has only just started.
_NEW_WORKER_SECONDS = 0.05
_Amount = TypeVar("_Amount", int, float)


class IslandSearch(Search):
    """A `Search` in which one round runs one epoch on every island."""

    def __init__(
        self,
        problem: Problem,
        method: DeviceMethod,
        n_islands: int,
        n_jobs: int | None,
        limits: Limits,
        clock: Clock,
        rng: np.random.Generator,
    ) -> None:
        self._problem, self._method, self._limits = problem, method, limits
        self._n_jobs, self._clock, self._rng = n_jobs, clock, rng
        self._search_states = [SearchState(problem.from_bytes(b""))] * n_islands
        self._reports: dict[int, Report] = {}
        self._found: list[Candidate] = []
        self._key, self._is_first = uuid4().hex, True
        self._exchange_seconds = self._shortest_useful_seconds = 0.0
        self._fewest_evaluations = _FEWEST_SWEEPS * problem.n_variables
        self.timings = {"islands": 0.0, "exchange": 0.0}
        self.patience, self.device = UNLIMITED, "cpu"

    @property
    def search_state(self) -> SearchState:
        populations, longest_anneals, _ = zip(*self._search_states, strict=True)
        return SearchState(np.concatenate(populations), max(longest_anneals))

    def restore(self, search_state: SearchState) -> None:
        parts = np.array_split(search_state.population, len(self._search_states))
        self._search_states = [SearchState(part, search_state.longest_anneal) for part in parts]

    def inject(self, x: NDArray[np.number]) -> None:
        n = len(self._search_states)
        self._search_states = [SearchState(x[island::n]) for island in range(n)]

    def step(self, remaining: Remaining, incumbents: Sequence[Solution]) -> Step:
        started = self._clock()
        epochs = {each.island: each for each in self._epochs(remaining, incumbents)}
        self._reports, n_failures, search_seconds = {}, 0, 0.0
        # The problem is sent once for each worker in the first epoch, and later only on a retry.
        with_problem = list(epochs)[: self._n_workers() * self._is_first]
        while missing := [each for k, each in epochs.items() if k not in self._reports]:
            left = started + remaining.seconds - self._clock()
            if left <= 0 and (self._reports or incumbents):
                break
            try:
                search_seconds += self._run(missing, with_problem, max(left, 0.0))
            except Exception as error:  # Each backend has its own exception for a lost worker.
                n_failures += 1
                _warn_or_raise(error, n_failures)
            with_problem = list(epochs)
        exchange = self._clock() - started - search_seconds
        if not n_failures:
            self._exchange_seconds = exchange
        self.timings["islands"] += search_seconds
        self.timings["exchange"] += exchange
        self._is_first, step = False, self._take_reports()
        self._take_proofs()
        useful = sum(min(self._fewest_evaluations, r.patience) for r in self._reports.values())
        self._shortest_useful_seconds = search_seconds * useful / max(step.n_evaluations, 1)
        return step

    def elite(self) -> list[Candidate]:
        return self._found

    def close(self) -> None:
        forget(self._key)

    def _take_proofs(self) -> None:
        """What one island has proved holds for all."""
        bounds = [self.bound, *(report.bound for report in self._reports.values())]
        self.bound = tightest(bounds, self._problem.sense)
        if any(report.is_optimal for report in self._reports.values()):
            self.proof = Proof(int(self._method.n_best), is_complete=True)

    def _n_workers(self) -> int:
        """Return the present number of workers, which changes as those of a cluster come and go."""
        wanted = self._n_jobs or get_active_backend()[1] or -1
        return max(min(effective_n_jobs(wanted), len(self._search_states)), 1)

    def _epochs(self, remaining: Remaining, incumbents: Sequence[Solution]) -> Iterator[Epoch]:
        """Yield the next epoch of each island that gets at least one evaluation of the budget."""
        n_islands = len(self._search_states)
        evaluations = self._epoch_evaluations(remaining.evaluations)
        seconds, n_workers = self._epoch_seconds(remaining.seconds), self._n_workers()
        for island in range(min(n_islands, evaluations)):
            share = (
                (evaluations - island - 1) // n_islands + 1 if remaining.has_budget else UNLIMITED
            )
            population, longest_anneal, _ = self._with_migrants(island, incumbents)
            yield Epoch(
                island=island,
                key=self._key,
                problem=None,
                method=self._method,
                limits=Limits(
                    seconds / -(-n_islands // n_workers), share, target=self._limits.target
                ),
                seed=int(self._rng.integers(1 << 63)),
                population=self._problem.to_bytes(population),
                longest_anneal=longest_anneal,
                n_workers=n_workers,
            )

    def _epoch_evaluations(self, left: int) -> int:
        """Return the evaluations of the next epoch, for all islands together."""
        if self._limits.budget == UNLIMITED:
            return left
        fewest = len(self._search_states) * self._fewest_evaluations
        return _or_all_left(max(-(-self._limits.budget // _FEWEST_EPOCHS), fewest), left)

    def _epoch_seconds(self, left: float) -> float:
        """Return the wall time of the next epoch, for all islands together."""
        if left == math.inf:
            return left
        longest = _FIRST_SECONDS if self._is_first else _LONGEST_SECONDS
        seconds = min(self._limits.time_limit / _FEWEST_TIMED_EPOCHS, longest)
        # A slow problem needs longer epochs to make enough sweeps. They grow to no more than
        # the time elapsed so far, so that an interruption loses at most about half the work.
        useful = min(self._shortest_useful_seconds, self._clock())
        return _or_all_left(max(seconds, useful, _PER_EXCHANGE * self._exchange_seconds), left)

    def _with_migrants(self, island: int, incumbents: Sequence[Solution]) -> SearchState:
        """Return an island's state, with migrants appended if this island receives any."""
        own, rng = self._search_states[island], self._rng
        if island * _ISLANDS_PER_RECEIVER >= len(self._search_states):
            return own
        own = own.led_by(incumbents[0].x) if incumbents else own
        others = [
            self._search_states[k].population for k in rng.permutation(len(self._search_states))
        ]
        # Each island offers its best solution and then its newest ones, which are stored last.
        offers = [[*each[:1], *each[:0:-1]] for each in others[:_MOST_MATES]]
        pooled, seen = list(own.population), {*map(self._problem.identity, own.population)}
        for x in chain.from_iterable(zip_longest(*offers)):
            if len(pooled) == len(own.population) + _MOST_MATES:
                break
            if x is not None and (identity := self._problem.identity(x)) not in seen:
                seen.add(identity)
                pooled.append(x)
        return own._replace(population=np.stack(pooled)) if pooled else own

    def _run(self, epochs: list[Epoch], with_problem: list[int], seconds_left: float) -> float:
        """Run these epochs, store their reports, and return the wall time spent on searching.

        The problem is sent only with the epochs of the islands in ``with_problem``.
        """
        started, n_workers = self._clock(), self._n_workers()
        most = seconds_left / -(-len(epochs) // n_workers)
        tasks = [
            delayed(run_epoch)(
                each._replace(
                    problem=self._problem if each.island in with_problem else None,
                    limits=replace(each.limits, time_limit=min(each.limits.time_limit, most)),
                )
            )
            for each in epochs
        ]
        # max_nbytes=None turns off memory mapping, because a worker caches the problem for longer
        # than joblib would keep the mapped file.
        options = {"batch_size": 1, "pre_dispatch": "all", "max_nbytes": None} | parallel_options()
        reports = []
        for island, report in Parallel(n_workers, return_as="generator_unordered", **options)(
            tasks
        ):
            if report:
                self._reports[island] = report
                reports.append(report)

        def side_by_side(times: list[float]) -> float:
            return sum(times) / max(min(n_workers, len(times)), 1)

        if any(each.compile_seconds > _NEW_WORKER_SECONDS for each in reports):
            busy = side_by_side([each.seconds for each in reports])
            self._clock.compile_seconds += self._clock() - started - busy
        return side_by_side([each.seconds - each.setup_seconds for each in reports])

    def _take_reports(self) -> Step:
        problem, reports, self._found = self._problem, self._reports, []
        bests = []
        for island, report in sorted(reports.items()):
            self._search_states[island] = SearchState(
                problem.from_bytes(report.population), report.longest_anneal
            )
            found = zip(problem.from_bytes(report.solutions), report.ranks, strict=True)
            self._found += [Candidate(x, *ranked, f"island {island}") for x, ranked in found]
            bests.append(report.ranks[0][1])
        if not reports:
            return Step(0, [])
        self._found.sort(key=lambda candidate: rank(candidate, problem.sense))
        patience = _PATIENT_EPOCHS * sum(each.patience for each in reports.values())
        self.patience = min(patience, UNLIMITED)
        self.device = ", ".join(sorted({each.device for each in reports.values()}))
        best = math.nan if self._found[0].violation else self._found[0].value
        summary = Summary("islands", best, sum(bests) / len(bests))
        return Step(sum(each.n_evaluations for each in reports.values()), [summary])


def _or_all_left(length: _Amount, left: _Amount) -> _Amount:
    """Return ``length``, or all that is ``left`` if less than half an epoch would remain."""
    return left if left < 1.5 * length else length


def _warn_or_raise(error: Exception, n_failures: int) -> None:
    """Raise the error if running the epoch again would not help, and otherwise warn."""
    if ON_AN_ISLAND in getattr(error, "__notes__", ()):
        raise error
    if isinstance(error, PicklingError):
        raise TypeError(
            "The problem and the optimiser must be picklable to reach the islands' workers, "
            "with their functions and data. With n_jobs=1 they stay in this process."
        ) from error
    if n_failures > _MOST_FAILURES:
        raise CutShortError(
            f"The islands' workers or their scheduler failed {n_failures} times in one epoch, "
            f"last with {error!r:.200}."
        ) from error
    warnings.warn(f"An epoch failed and is run again: {error!r:.200}", stacklevel=2)
