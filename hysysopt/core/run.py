"""One search on one problem, from its first round to its result."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hysysopt.core.checkpoint import Checkpoint, Snapshot
from hysysopt.core.clock import Clock
from hysysopt.core.leaders import Leaders, rank
from hysysopt.core.limits import Counters, Limits
from hysysopt.core.problem import Problem
from hysysopt.core.progress import Progress
from hysysopt.core.result import TRACE, Result, history_dtype
from hysysopt.core.search import Candidate, Search, Summary

_LONGEST_TRACE = 2000


@dataclass(frozen=True)
class Reporting:
    """What the user asked to be told."""

    n_best: int
    verbose: bool = False
    callback: Callable[[Result], Any] | None = None
    checkpoint: Checkpoint | None = None


class Run:
    """Drives a `Search` round by round, and owns the limits, the best solutions and the records."""

    def __init__(
        self, problem: Problem, search: Search, limits: Limits, reporting: Reporting, clock: Clock
    ) -> None:
        self.stop_reason: str | None = None
        self.leaders = Leaders(problem, reporting.n_best)
        self._problem = problem
        self._search = search
        self._given_limits = limits
        self._reporting = reporting
        self._clock = clock
        self._counters = Counters()
        self._timings = {"setup": clock()}
        self._history: list[tuple[Any, ...]] = []
        self._n_infeasible_rows = 0
        self._trace: list[tuple[Any, ...]] = []
        self._trace_stride = 1

    @property
    def _limits(self) -> Limits:
        limits = self._given_limits
        return (
            replace(limits, patience=self._search.patience) if limits.is_patience_auto else limits
        )

    def start_from(self, initial: Sequence[NDArray[Any]], saved: Snapshot | None) -> None:
        """Take up a saved run and the user's solutions, and hand them to the search."""
        if saved:
            self._resume(saved)
        if initial and not saved and self._search.scores_its_starts:
            self._search.inject(np.stack(initial))
            return
        candidates = self._measured(initial) if initial else []
        self._consider(candidates)
        if saved:
            self._search.recall(saved.memory.led_by(self.leaders.solutions[0].x))
        elif candidates:
            self._search.inject(np.stack([candidate.x for candidate in candidates]))
        if self.leaders.solutions:
            self.stop_reason = self._limit_met()

    def drive(self) -> None:
        """Run rounds until a limit is met."""
        callback, checkpoint = self._reporting.callback, self._reporting.checkpoint
        with ExitStack() as stack:
            progress = None
            if self._reporting.verbose:
                progress = stack.enter_context(closing(Progress(self._limits)))
            while self.stop_reason is None:
                self._run_round()
                self.stop_reason = self._limit_met()
                if checkpoint and checkpoint.is_due and not self.stop_reason:
                    self.save()
                if progress:
                    progress.show(self._counters, self.leaders.best)
                if callback is not None and callback(self.result()):
                    self.stop_reason = self.stop_reason or "callback"

    def result(self) -> Result:
        """Return the outcome so far."""
        best = self.leaders.best
        result = Result(
            best=best,
            solutions=self.leaders.solutions,
            stop_reason=self.stop_reason,
            n_evaluations=self._counters.n_evaluations,
            seconds=self._clock(),
            compile_seconds=self._clock.compile_seconds,
            device=self._search.device,
            timings=dict(self._timings),
            history=np.array(self._history, history_dtype(type(best.value) if best else int)),
            trace=np.array(self._trace, TRACE),
            **self._search.findings,
        )
        result._n_infeasible_rows = self._n_infeasible_rows
        return result

    def snapshot(self) -> Snapshot:
        """Return what another run needs to go on from here."""
        solutions, history = np.stack([each.x for each in self.leaders.solutions]), self._history
        return Snapshot(
            solutions, self._search.memory, self._counters, history, self._n_infeasible_rows
        )

    def save(self) -> None:
        """Write the checkpoint, if there is one and something new to put into it."""
        if not (checkpoint := self._reporting.checkpoint):
            return
        saved = checkpoint.saved
        before = (saved.counters.n_rounds, len(saved.history)) if saved else (0, 0)
        if self._history and (self._counters.n_rounds, len(self._history)) != before:
            checkpoint.save(self.snapshot())

    def _resume(self, saved: Snapshot) -> None:
        for candidate in self._measured(saved.solutions):
            self.leaders.offer(candidate)
        self._counters, self._history = replace(saved.counters), list(saved.history)
        self._n_infeasible_rows = saved.n_infeasible_rows
        self._clock.add(saved.counters.seconds)

    def _measured(self, solutions: ArrayLike) -> list[Candidate]:
        """Return solutions as candidates, best first."""
        stack = self._problem.as_stack(solutions)
        candidates = [
            Candidate(x, violation.item(), value.item(), "initial", is_exact=True)
            for x, violation, value in zip(stack, *self._problem.measure(stack), strict=True)
        ]
        return sorted(candidates, key=lambda candidate: rank(candidate, self._problem.sense))

    def _run_round(self) -> None:
        search, counters = self._search, self._counters
        counters.seconds = self._clock()
        step = search.step(self._limits.allowance(counters), self.leaders.solutions)
        counters.n_evaluations += step.n_evaluations
        self._consider(search.elite())
        self._timings.update(search.timings)
        self._add_to_trace(step.summaries)
        counters.n_rounds += 1

    def _consider(self, candidates: Iterable[Candidate]) -> None:
        counters = self._counters
        for candidate in candidates:
            if self.leaders.offer(candidate):
                value = self.leaders.solutions[0].value
                self._n_infeasible_rows += not self.leaders.solutions[0].feasible
                counters.n_evaluations_at_gain = counters.n_evaluations
                self._history.append(
                    (self._clock(), counters.n_evaluations, value, candidate.finder)
                )
        counters.seconds = self._clock()

    def _add_to_trace(self, summaries: Iterable[Summary]) -> None:
        counters = self._counters
        if counters.n_rounds % self._trace_stride == 0:
            when = counters.n_rounds, counters.seconds, counters.n_evaluations
            self._trace += [(*when, *summary) for summary in summaries]
        if len(self._trace) > _LONGEST_TRACE:
            self._trace_stride *= 2
            self._trace = [row for row in self._trace if row[0] % self._trace_stride == 0]

    def _limit_met(self) -> str | None:
        best = self.leaders.best
        if best and self._limits.on_target(best, self._problem.sense):
            return "target"
        if best and self.leaders.all_optimal():
            return "optimal"
        return self._search.stop_reason or self._limits.spent(self._counters)
