"""An algorithm portfolio: several searches of one problem take turns, and the best gets most.

Each search is an *arm*. A *turn* is one anneal, so that no work is left half done. Turns are dealt
by stride scheduling (Waldspurger and Weihl, 1995): the next goes to the arm whose effort so far,
divided by its share, is least.

*Effort* is whatever the run is short of: seconds under a time limit, evaluations under a budget,
and otherwise the share of an arm's patience. Only with a time limit does the clock matter.
"""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.limits import Limits
from hysysopt.core.patience import overrun_of
from hysysopt.core.result import Solution
from hysysopt.core.search import UNLIMITED, Candidate, Remaining, Search, SearchState, Step
from hysysopt.core.solution_pool import measured, rank
from hysysopt.device.clock import Clock
from hysysopt.device.cpu import Device
from hysysopt.problems.bits import BitProblem

LEAST_SHARE = 1 / 24
"""The share of an arm that is behind. The leader, which has found the best solution, has 1."""
# The share of an arm that is behind only because it has had less effort than the leader.
_PROMISING_SHARE = 1 / 2
# A turn is useless without this many evaluations for each variable, or without this much time
# plus that of `Arm.n_loads` full evaluations.
_FEWEST_SWEEPS, _FEWEST_SECONDS = 512, 2e-3

_NO_RANK = math.inf, math.inf


@dataclass(eq=False)
class Arm:
    """One way to search, and how it has done so far."""

    build: Callable[[int], Search]
    """Returns the search, sized for a budget of evaluations. It is called when first needed."""
    is_long_shot: bool = False
    """Such an arm starts with its least share, once the first arm has worked for its patience.

    So setting it up does not delay a fit that the first arm ends quickly.
    """
    waits: bool = False
    """Whether in a fit from scratch it starts as late as a long shot, but with a full share."""
    is_on_host: bool = False
    """Whether it runs on the CPU even in a fit that has a GPU."""
    least_share: float = LEAST_SHARE
    is_exact: bool = False
    """Whether a proof of its search holds for the problem."""
    patience_factor: float = 1.0
    """Scales the search's own patience."""
    n_loads: int = 20
    """The time that it takes to build the arm or to finish an anneal, in full evaluations."""
    preparation: Generator[int, None, bool] | None = None
    """Work that must precede ``build``, done a turn at a time. It yields its evaluations.

    It returns whether the arm is worth keeping.
    """
    search: Search | None = None
    effort: float = 0.0
    virtual_time: float = 0.0
    """The sum over its turns of the effort divided by the share that it then had."""
    improvements: list[tuple[float, tuple[float, float]]] = field(default_factory=list)
    """The effort and the rank at each improvement of the arm's own best solution."""
    n_without_gain: int = 0
    """Its evaluations since the run's best solution last improved."""

    def best(self, effort: float = math.inf) -> tuple[float, float]:
        """Return the best rank that it had reached with this effort."""
        count = bisect_right(self.improvements, effort, key=lambda each: each[0])
        return self.improvements[count - 1][1] if count else _NO_RANK


@dataclass
class _Turn:
    arm: Arm
    share: float
    evaluations: int
    """The most that are left for this turn."""
    others_seconds: float
    """The part of the remaining time that is kept back for the other arms."""


class Portfolio(Search):
    """The `Search` that shares the run's limits among its arms."""

    def __init__(
        self, problem: BitProblem, arms: Sequence[Arm], limits: Limits, device: str, clock: Clock
    ) -> None:
        """The first arm is built at once."""
        self._problem, self._arms, self._clock, self.device = problem, list(arms), clock, device
        self._is_patience_auto = limits.is_patience_auto
        self._start: Callable[[Search], None] = lambda search: None
        self._turn: _Turn | None = None
        self._found: list[Candidate] = []
        self._restored, self._restored_rank = SearchState(np.empty((0, 0), np.uint8)), _NO_RANK
        self._run_best: Solution | None = None
        self._n_evaluations = self._n_without_gain = 0
        whole = Remaining(limits.budget, limits.time_limit)
        self._first = self._built(arms[0], self._portion(arms[0], whole).evaluations)
        self.timings, self.patience = {}, self._patience()

    @classmethod
    def of(cls, problem: BitProblem, arms: Sequence[Arm], limits: Limits, device: Device) -> Search:
        """Return the only arm's search, or a portfolio of all."""
        if len(arms) == 1:
            return arms[0].build(limits.budget)
        return cls(problem, arms, limits, device.name, device.clock)

    @property
    def findings(self) -> dict[str, Any]:
        """Those of the leader, and where it has none, those of the next best arm."""
        searches = [arm.search for arm in sorted(self._arms, key=Arm.best) if arm.search]
        return next(filter(None, (search.findings for search in searches)), {})

    @property
    def search_state(self) -> SearchState:
        leader = self._leader()
        # An arm with an objective of its own may have made the restored population worse.
        is_behind = leader.best() > self._restored_rank
        state = self._restored if is_behind else (leader.search or self._first).search_state
        return state._replace(longest_anneal=self._first.search_state.longest_anneal)

    def restore(self, search_state: SearchState) -> None:
        problem, self._restored = self._problem, search_state
        members = measured(problem, search_state.population, "checkpoint")
        self._restored_rank = min((rank(each, problem.sense) for each in members), default=_NO_RANK)
        for arm in self._arms:
            arm.waits = False
        self._first.restore(search_state)
        self._start = lambda search: search.restore(SearchState(search_state.population))

    def inject(self, x: NDArray[Any]) -> None:
        for arm in self._arms:
            arm.waits = False
            if arm.search:
                arm.search.inject(x)
        self._start = lambda search: search.inject(x)

    def step(self, remaining: Remaining, incumbents: Sequence[Solution]) -> Step:
        started = self._clock()
        if incumbents and incumbents[0] is not self._run_best:
            self._run_best, self._n_without_gain = incumbents[0], 0
            for each in self._arms:
                each.n_without_gain = 0
        turn = self._turn = self._turn or self._next_turn(remaining)
        arm, own = turn.arm, Remaining(turn.evaluations, remaining.seconds - turn.others_seconds)
        if arm.preparation:
            step, self._found = self._prepare(arm, arm.preparation), []
        else:
            search = self._built(arm, own.evaluations)
            step, self._found = search.step(own, incumbents), list(search.elite())
            if arm.is_exact and search.proof.is_complete:
                self.proof = search.proof
        if remaining.seconds < math.inf:
            effort = self._clock() - started
        else:
            # One evaluation takes very different times in different engines, but each engine's
            # patience stands for about the same time.
            unit = (arm.search or self._first).patience if self._is_patience_auto else 1
            effort = step.n_evaluations / unit
        self._record(turn, step, effort)
        return step

    def elite(self) -> list[Candidate]:
        return self._found

    def close(self) -> None:
        for arm in self._arms:
            if arm.search:
                arm.search.close()

    def _leader(self) -> Arm:
        """Return the arm with the best solution and, among those, the one that needed least."""
        return min(
            self._arms,
            key=lambda arm: arm.improvements[-1][::-1] if arm.improvements else (_NO_RANK, 0),
        )

    def _share_of(self, arm: Arm) -> float:
        leader = self._leader()
        if arm is leader or not arm.improvements:
            share = 0.0 if arm.is_long_shot and not arm.improvements else 1.0
        else:
            share = _PROMISING_SHARE * (arm.best() < leader.best(arm.effort))
        return max(share, arm.least_share)

    def _is_ready(self, arm: Arm) -> bool:
        first = self._arms[0].search
        is_late = arm.is_long_shot or arm.waits
        return not is_late or bool(first and self._n_evaluations >= first.patience)

    def _portion(self, arm: Arm, remaining: Remaining) -> Remaining:
        """Return an arm's part of the remaining limits."""
        part = self._share_of(arm) / sum(map(self._share_of, filter(self._is_ready, self._arms)))
        evaluations = int(part * remaining.evaluations) if remaining.has_budget else UNLIMITED
        return Remaining(min(evaluations, remaining.evaluations), part * remaining.seconds)

    def _built(self, arm: Arm, budget: int) -> Search:
        if arm.search is None:
            arm.search = arm.build(budget)
            self._start(arm.search)
        return arm.search

    def _next_turn(self, remaining: Remaining) -> _Turn:
        if self._is_patience_auto:
            return self._next_patient_turn()
        leader = self._leader()
        ready = filter(self._is_ready, self._arms)
        able = [arm for arm in ready if self._has_room_for_a_turn(arm, remaining)]
        # An arm whose part is too small is passed over, or it would hold up all the others.
        arm = min([*able, leader], key=lambda each: each.virtual_time)
        # The leader takes all that remains if it is alone, or if its own part is too small.
        own = self._portion(arm, remaining) if arm in able and able != [leader] else remaining
        others_seconds = remaining.seconds - own.seconds if own.seconds < math.inf else 0.0
        return _Turn(arm, self._share_of(arm), own.evaluations, others_seconds)

    def _has_room_for_a_turn(self, arm: Arm, remaining: Remaining) -> bool:
        own, problem = self._portion(arm, remaining), self._problem
        fewest_seconds = _FEWEST_SECONDS + arm.n_loads * problem.moves.load_seconds
        has_sweeps = own.evaluations >= _FEWEST_SWEEPS * problem.n_variables
        return has_sweeps and own.seconds >= fewest_seconds

    def _next_patient_turn(self) -> _Turn:
        """Return a turn of a run without limits, in which each arm has its own patience."""
        arm = min(
            self._arms,
            key=lambda each: (
                not self._patience_left(each),
                not self._is_ready(each),
                each.virtual_time,
            ),
        )
        if not arm.preparation:
            self._built(arm, UNLIMITED)
        evaluations = self._patience_left(arm) + overrun_of(self._patience_of(arm))
        return _Turn(arm, self._share_of(arm), max(evaluations, 1), 0.0)

    def _prepare(self, arm: Arm, preparation: Generator[int, None, bool]) -> Step:
        try:
            return Step(next(preparation), [])
        except StopIteration as end:
            arm.preparation = None
            if not end.value:
                self._arms.remove(arm)
            return Step(0, [])

    def _record(self, turn: _Turn, step: Step, effort: float) -> None:
        arm = turn.arm
        turn.evaluations -= step.n_evaluations
        arm.effort += effort * bool(arm.search)
        arm.n_without_gain += step.n_evaluations
        self._n_evaluations += step.n_evaluations
        self._n_without_gain += step.n_evaluations
        best = min((rank(each, self._problem.sense) for each in self._found), default=_NO_RANK)
        if best < arm.best():
            arm.improvements.append((arm.effort, best))
        arm.virtual_time += effort / turn.share
        if not step.n_reserved:
            self._turn = None
        timings: Counter[str] = Counter()
        for each in self._arms:
            timings.update(each.search.timings if each.search else {})
        self.timings, self.patience = dict(timings), self._patience()

    def _patience_of(self, arm: Arm) -> int:
        """Return an arm's share of its own patience."""
        patience = arm.search.patience if arm.search else 0
        return int(self._share_of(arm) * arm.patience_factor * patience)

    def _patience_left(self, arm: Arm) -> int:
        return max(self._patience_of(arm) - arm.n_without_gain, 0) if arm.search else 1

    def _patience(self) -> int:
        """Return the run's evaluations without a gain at which no arm has any patience left."""
        return min(self._n_without_gain + sum(map(self._patience_left, self._arms)), UNLIMITED)
