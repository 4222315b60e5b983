"""The main loop of a fit, which runs a search round by round until a limit is met."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.checkpoint import Checkpoint, Snapshot
from hysysopt.core.limits import Counters, Limits
from hysysopt.core.presolve_report import PresolveReport
from hysysopt.core.problem import Problem
from hysysopt.core.progress import Progress
from hysysopt.core.result import TRACE, Result, Solution, history_dtype
from hysysopt.core.search import Candidate, Presolved, Proof, Search, Summary
from hysysopt.core.solution_pool import SolutionPool, measured, rank, tightest
from hysysopt.device.clock import Clock

_LONGEST_TRACE = 2000


@dataclass(frozen=True)
class Reporting:
    """What a run reports: how many solutions, and through which outputs."""

    n_best: int
    verbose: bool = False
    callback: Callable[[Result], Any] | None = None
    checkpoint: Checkpoint | None = None


class Run:
    """Drives a `Search` round by round, and owns the limits, the best solutions and the history."""

    def __init__(
        self, problem: Problem, search: Search, limits: Limits, reporting: Reporting, clock: Clock
    ) -> None:
        self.stop_reason: str | None = None
        self.incumbents = SolutionPool(problem, reporting.n_best)
        self._problem = problem
        self._search = search
        self._given_limits = limits
        self._reporting = reporting
        self._clock = clock
        self._counters = Counters()
        self._timings = {"setup": clock()}
        self._history: list[tuple[Any, ...]] = []
        # Each offer first notes its finder, the best solution and the history's length. From these,
        # `mark_interrupted` can tell that a new best is missing from the history.
        self._last_offer: tuple[str, Solution | None, int] = "", None, 0
        self._is_saved = False
        self._proof = Proof()
        self._presolve_report: PresolveReport | None = None
        self._has_tried_trivial = False
        # The best rank among the candidates considered so far, apart from trivial solutions.
        self._best_offer = math.inf, math.inf
        self._trace: list[tuple[Any, ...]] = []
        self._trace_stride = 1

    @property
    def _limits(self) -> Limits:
        limits = self._given_limits
        return (
            replace(limits, patience=self._search.patience) if limits.is_patience_auto else limits
        )

    def start_from(
        self, initial: Sequence[NDArray[np.number]], saved: Snapshot | None, presolved: Presolved
    ) -> None:
        """Pass the saved state and the initial and presolved solutions to the search."""
        self._presolve_report = presolved.report
        if saved:
            self._resume(saved)
        if initial and not saved and self._search.scores_its_starts:
            self._search.inject(np.stack(initial))
            return
        starts = measured(self._problem, np.array(initial), "initial")
        if not saved or presolved.search or presolved.candidates:
            self._counters.n_evaluations += presolved.n_evaluations
        starts = sorted([*starts, *presolved.candidates], key=self._rank)
        self._consider(starts)
        if saved:
            self._search.restore(saved.search_state.led_by(self.incumbents.solutions[0].x))
        elif starts:
            self._search.inject(np.stack([candidate.x for candidate in starts]))
        if self.incumbents.solutions:
            self._fall_back_on_trivial()
            self.stop_reason = self._limit_met()

    def drive(self) -> None:
        """Run rounds until a limit is met."""
        callback, checkpoint = self._reporting.callback, self._reporting.checkpoint
        with ExitStack() as stack:
            progress, report = None, self._presolve_report
            if self._reporting.verbose:
                progress = stack.enter_context(closing(Progress(self._limits, report)))
            while self.stop_reason is None:
                self._run_round()
                self.stop_reason = self._limit_met()
                if checkpoint and checkpoint.is_due and not self.stop_reason:
                    self.save()
                if progress:
                    progress.show(self._counters, self.incumbents.best)
                if callback is not None and callback(self.result()):
                    self.stop_reason = self.stop_reason or "callback"

    def mark_interrupted(self) -> None:
        """Set the stop reason, and finish an offer to the pool that Ctrl-C has cut short."""
        self.stop_reason = "interrupted"
        self.incumbents.drop_surplus()
        finder, best, n_gains = self._last_offer
        if self.incumbents.best is not best and len(self._history) == n_gains:
            self._record_gain(finder)

    def result(self) -> Result:
        """Return the outcome so far."""
        best = self.incumbents.best
        findings: dict[str, Any] = {"complete": self._is_solved, "presolve": self._presolve_report}
        return Result(
            best=best,
            solutions=self.incumbents.solutions,
            stop_reason=self.stop_reason,
            n_evaluations=self._counters.n_evaluations,
            seconds=self._clock(),
            compile_seconds=self._clock.compile_seconds,
            device=self._search.device,
            timings=dict(self._timings),
            history=np.array(self._history, history_dtype(type(best.value) if best else int)),
            trace=np.array(self._trace, TRACE),
            bound=self._bound(),
            **findings | self._search.findings,
        )

    def _snapshot(self) -> Snapshot:
        """Return what another run needs to go on from here."""
        best = self.incumbents.solutions
        solutions = [Candidate(each.x, each._violation, each.value, "initial") for each in best]
        return Snapshot(
            solutions, self._search.search_state, self._counters, self._history, self._proof
        )

    def save(self) -> None:
        """Write the checkpoint, if there is one and something new to put into it."""
        if (checkpoint := self._reporting.checkpoint) and self._history and not self._is_saved:
            self._is_saved = checkpoint.save(self._snapshot())

    @property
    def _is_solved(self) -> bool:
        """Whether an exact method has found all the solutions that this run is asked for."""
        return self._proof.is_complete and self._proof.n_best == self._reporting.n_best

    def _bound(self) -> float | None:
        best = self.incumbents.best
        bound = tightest((self._problem._bound, self._search.bound), self._problem.sense)
        is_proved = self._proof.is_complete or self.stop_reason == "optimal"
        if not (best and best.feasible):
            return None if is_proved else bound
        if is_proved or bound is None:
            return best.value if is_proved else None
        # A bound on reals is rounded, and must not seem to rule out a value that was found.
        return (max if self._problem.sense == "max" else min)(bound, best.value)

    def _rank(self, candidate: Candidate) -> tuple[float, float]:
        return rank(candidate, self._problem.sense)

    def _resume(self, saved: Snapshot) -> None:
        for candidate in saved.solutions:
            self.incumbents.offer(candidate)
        self._counters, self._history = replace(saved.counters), list(saved.history)
        self._best_offer = min(map(self._rank, saved.solutions))
        # A run with a smaller n_best drops some solutions, so its proof covers only those it keeps.
        self._proof = saved.proof._replace(n_best=min(saved.proof.n_best, self._reporting.n_best))
        self._clock.add(saved.counters.seconds)
        self._is_saved = True

    def _run_round(self) -> None:
        search, counters = self._search, self._counters
        counters.seconds = self._clock()
        step = search.step(self._limits.remaining(counters), self.incumbents.solutions)
        self._is_saved = False
        counters.n_evaluations += step.n_evaluations
        self._consider(search.elite())
        self._fall_back_on_trivial()
        if search.proof.n_best:
            self._proof = search.proof
        if self._is_solved:
            self.incumbents.drop_infeasible()
        self._timings.update(search.timings)
        self._add_to_trace(step.summaries)
        counters.n_rounds += 1

    def _consider(self, candidates: Iterable[Candidate]) -> None:
        counters = self._counters
        for candidate in candidates:
            # Getting closer to feasibility counts as an improvement and resets the patience, even
            # while the best solution of the run is a trivial feasible one (see
            # `_fall_back_on_trivial`).
            if candidate.violation and self._rank(candidate) < self._best_offer:
                counters.n_evaluations_at_gain = counters.n_evaluations
            self._best_offer = min(self._best_offer, self._rank(candidate))
            self._offer(candidate)
        counters.seconds = self._clock()

    def _offer(self, candidate: Candidate) -> None:
        self._last_offer = candidate.finder, self.incumbents.best, len(self._history)
        if self.incumbents.offer(candidate):
            self._record_gain(candidate.finder)

    def _record_gain(self, finder: str) -> None:
        best, counters = self.incumbents.best, self._counters
        self._is_saved = False
        counters.n_evaluations_at_gain = counters.n_evaluations
        when = self._clock(), counters.n_evaluations
        self._history.append((*when, best.value, finder, best.feasible))

    def _fall_back_on_trivial(self) -> None:
        """Offer all zeros and the like, once, if the best solution so far is infeasible."""
        if (best := self.incumbents.best) and not best.feasible and not self._has_tried_trivial:
            self._has_tried_trivial = True
            for candidate in measured(self._problem, self._problem._trivial_solutions(), "trivial"):
                if not candidate.violation:
                    self._offer(candidate)

    def _add_to_trace(self, summaries: Iterable[Summary]) -> None:
        """Add a round to the trace. Whenever the trace gets too long, drop every second round."""
        counters = self._counters
        if counters.n_rounds % self._trace_stride == 0:
            when = counters.n_rounds, counters.seconds, counters.n_evaluations
            self._trace += [(*when, *summary) for summary in summaries]
        if len(self._trace) > _LONGEST_TRACE:
            self._trace_stride *= 2
            self._trace = [row for row in self._trace if row[0] % self._trace_stride == 0]

    def _limit_met(self) -> str | None:
        best = self.incumbents.best
        if best and self._limits.on_target(best, self._problem.sense):
            return "target"
        if self._is_solved:
            return "optimal" if best.feasible else "infeasible"
        if best and self.incumbents.all_optimal():
            return "optimal"
        return self._search.stop_reason or self._limits.spent(self._counters)
