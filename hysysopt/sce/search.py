"""The host's side of shuffled complex evolution (SCE-UA).

In each round some complexes take a turn. Once all have finished their steps, they are shuffled.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.describing import described
from hysysopt.core.limits import Limits
from hysysopt.core.result import Solution
from hysysopt.core.search import Candidate, Remaining, Search, SearchState, Step, Summary
from hysysopt.core.throughput import ROUND_SECONDS, ThroughputEstimate
from hysysopt.device.cpu import Device
from hysysopt.problems.continuous import ContinuousProblem
from hysysopt.sce.complexes import Complexes, Plan, Population, Work
from hysysopt.sce.convergence import Convergence, Thresholds
from hysysopt.sce.evaluations import Evaluations, Trials
from hysysopt.sce.evolvers import CompiledEvolver, Evolver, PythonEvolver
from hysysopt.sce.shuffling import shuffle
from hysysopt.sce.workers import Workers

# A reflection, a contraction and a mutation.
_MOST_TRIALS_A_STEP = 3
# Turns are kept short enough for their trials to fit in this much memory.
_TRIAL_BYTES = 1 << 28
# Rounds start short and grow by this factor, since the target may be reached early or the objective
# may be slow.
_GROWTH = 4
_PATIENT_SHUFFLES = 100
# The patience is this many times longer while a compiled objective has given no finite value.
_PATIENCE_WHILE_UNDEFINED = 10


class Settings(NamedTuple):
    """The parameters of one fit, with an automatic ``n_complexes`` resolved to a number."""

    n_complexes: int
    thresholds: Thresholds
    n_best: int
    keep_evaluations: bool
    n_workers: int | None


def n_free_parameters(problem: ContinuousProblem) -> int:
    """Return the number of parameters whose lower and upper bounds differ."""
    return int(np.count_nonzero(np.ptp(problem.bounds, axis=1)))


class ComplexSearch(Search):
    """The `Search` of shuffled complexes.

    Without a time limit, the rounds depend neither on the clock nor on the number of threads.
    """

    scores_its_starts = True

    def __init__(
        self,
        problem: ContinuousProblem,
        settings: Settings,
        limits: Limits,
        device: Device,
        rng: np.random.Generator,
    ) -> None:
        problem._check_runs_on(device.name)
        self._problem, self._settings, self._device = problem, settings, device
        self._evolver: Evolver = (
            CompiledEvolver(problem, device)
            if problem._is_compiled
            else PythonEvolver(Workers(problem, settings.n_workers))
        )
        count, n_free = settings.n_complexes, n_free_parameters(problem)
        self._n_members, sign = 2 * n_free + 1, 1.0 if problem.sense == "min" else -1.0
        self._plan = Plan(count, n_free, sign, self._n_members, is_sampling=True)
        self._keys = rng.integers(1 << 32, size=count)
        self._convergence = self._new_convergence()
        self._seeks_target = limits.target is not None and limits.has_end
        self._has_restarted = False
        self._ending_settings = described([count, *settings.thresholds])
        self._log = Evaluations(problem.labels) if settings.keep_evaluations else None
        self._starts, self._n_steps = np.empty((0, problem.n_variables)), np.zeros(count, np.int64)
        self._budget, self._ceiling = limits.max_evaluations, 1
        self._throughput: ThroughputEstimate | None = None
        self._n_shuffles, self._best_evolved = 0, math.inf
        self._has_value = self._is_undefined = False
        self._found = Trials(self._starts, np.empty(0), np.empty(0, np.int64))
        n_shuffles = max(_PATIENT_SHUFFLES, settings.thresholds.kstop + 1)
        self.patience = self._usual_patience = (
            n_shuffles * count * _MOST_TRIALS_A_STEP * self._n_members
        )
        self.device, self.timings = device.name, {"evolution": 0.0, "shuffle": 0.0}

    @property
    def findings(self) -> dict[str, Any]:
        return {"evaluations": self._log.rows} if self._log else {}

    @property
    def search_state(self) -> SearchState:
        if self._plan.is_sampling:
            return SearchState(self._starts)
        population, count = self._on_device[0], self._plan.n_complexes * self._n_members
        points = self._device.download(population.points)
        order = self._device.download(population.order)
        ending = f"{self.stop_reason} {self._ending_settings}" if self.stop_reason else ""
        return SearchState(points[order[:count]], ending=ending)

    def restore(self, search_state: SearchState) -> None:
        self._starts = np.array(search_state.population[: self._plan.n_complexes * self._n_members])
        rule, _, settings = search_state.ending.partition(" ")
        self.stop_reason = (
            rule if settings == self._ending_settings and not self._seeks_target else None
        )

    def inject(self, x: NDArray[np.number]) -> None:
        if len(x) > self._budget:
            raise ValueError(
                f"max_evaluations={self._budget} is too few for the {len(x)} starting points, "
                "each of which is evaluated."
            )
        # The starting points may all lie in one plane, which reflection and contraction never
        # leave, so about half of the population stays random. The surplus, the last of the starts,
        # is moved to the front and evaluated in extra steps; see `Plan.is_sampling`.
        count = self._plan.n_complexes
        n_steps = max(-(-(len(x) - (count * self._n_members + 1) // 2) // count), 0)
        self._starts = np.roll(x, n_steps * count, axis=0)
        self._plan = self._plan._replace(n_steps=self._n_members + n_steps)

    def step(self, remaining: Remaining, incumbents: Sequence[Solution]) -> Step:
        device, started = self._device, self._device.clock()
        n_starts = 0 if incumbents else len(self._starts)
        turns = self._turns(n_starts or self._round_size(remaining))
        work = Work(*self._on_device, self._plan, device.upload(turns))
        try:
            self._evolver.run(work, int(turns[:, 1].sum()))
        except BaseException:
            # Halt the kernel, or saving a checkpoint would have to wait for the end of the round.
            device.close()
            raise
        states = device.download(work.complexes.states)[turns[:, 0]]
        n_evaluations = int(states["n_trials"].sum())
        self._n_steps[turns[:, 0]] = states["n_steps"]
        self._take_found(turns[:, 0], states)
        best_cost = float(states["best_cost"].min())
        self._has_value |= best_cost < math.inf
        self._is_undefined = not (self._has_value or (incumbents and incumbents[0].feasible))
        is_patient = self._is_undefined and self._problem._is_compiled
        self.patience = self._usual_patience * (_PATIENCE_WHILE_UNDEFINED if is_patient else 1)
        # The first population does not count, because a good starting point in it would hide the
        # progress that the other points make while they catch up.
        if not self._plan.is_sampling:
            self._best_evolved = min(self._best_evolved, best_cost)
        evolved = device.clock()
        self._throughput = self._throughput or ThroughputEstimate(
            (evolved - started) / n_evaluations
        )
        self._throughput.record(n_evaluations, evolved - started)
        self.timings["evolution"] += evolved - started
        if self._n_steps.min() == self._plan.n_steps:
            self._shuffle()
            self.timings["shuffle"] += device.clock() - evolved
        return Step(n_evaluations, self._summaries(states["best_cost"]))

    def elite(self) -> Iterator[Candidate]:
        (points, values, numbers), seen = self._found, set()
        is_finite = np.isfinite(values)
        for place in np.where(is_finite, self._plan.sign * values, np.inf).argsort(kind="stable"):
            seen.add(self._problem.identity(points[place]))
            if len(seen) > self._settings.n_best:
                return
            yield Candidate(
                points[place],
                int(not is_finite[place]),
                float(values[place]),
                f"complex {numbers[place]}",
                is_exact=not self._problem._is_compiled,
            )

    def close(self) -> None:
        if self._is_undefined:
            raise ValueError(
                f"The objective of {self._problem!r} was NaN or infinite at every point that was "
                "evaluated. Check its data for NaN, and its bounds."
            )

    @cached_property
    def _on_device(self) -> tuple[Population, Complexes]:
        """The device's arrays, allocated in the first round, when the starting points are known."""
        device, plan, n = self._device, self._plan, self._problem.n_variables
        n_points = plan.n_complexes * plan.n_steps
        population = Population(
            device.empty((n_points, n), np.float64),
            device.empty((n_points,), np.float64),
            device.empty((n_points,), np.int32),
            *device.upload((self._problem.bounds.copy(), self._starts)),
        )
        depth = max(self._longest_turn, -(-len(self._starts) // plan.n_complexes))
        return population, Complexes.allocate(self._keys, plan.n_free, (depth, n), device)

    @cached_property
    def _longest_turn(self) -> int:
        """The most trials that a complex makes in one round.

        For a Python objective it is 1. Such a function may be very slow, and an interruption then
        loses no more than one batch of evaluations.
        """
        in_memory = _TRIAL_BYTES // (8 * self._plan.n_complexes * self._problem.n_variables)
        most = _MOST_TRIALS_A_STEP * self._n_members if self._problem._is_compiled else 1
        return max(min(most, in_memory), 1)

    def _round_size(self, remaining: Remaining) -> int:
        n_waiting = int(np.count_nonzero(self._n_steps < self._plan.n_steps))
        size = min(self._ceiling, remaining.evaluations, n_waiting * self._longest_turn)
        self._ceiling = max(min(_GROWTH * self._ceiling, self.patience), self._plan.n_complexes)
        if remaining.seconds == math.inf or not self._throughput:
            return size
        in_time = self._throughput.units_in(min(ROUND_SECONDS, remaining.seconds))
        width = min(self._evolver.width, n_waiting)
        return min(size, max(int(in_time) // width, 1) * width)

    def _turns(self, n_evaluations: int) -> NDArray[np.int64]:
        """Return `Work.turns`: equal shares of the evaluations, first for those furthest behind."""
        n_waiting = np.count_nonzero(self._n_steps < self._plan.n_steps)
        numbers = self._n_steps.argsort(kind="stable")[: min(n_waiting, n_evaluations)]
        share, rest = divmod(n_evaluations, len(numbers))
        turns = np.full((len(numbers), 2), share)
        turns[:, 0], turns[:rest, 1] = numbers, share + 1
        return turns

    def _take_found(self, numbers: NDArray[np.int64], states: NDArray[np.void]) -> None:
        """Fetch the round's best point, or all of them where more than the best is wanted."""
        download, complexes = self._device.download, self._on_device[1]
        best = states["best_cost"].argmin()
        if self._log is None and self._settings.n_best == 1:
            k, slot = int(numbers[best]), int(states["best_trial"][best])
            points, values = complexes.trials[k], complexes.values[k]
            found = download(points[slot : slot + 1]), download(values[slot : slot + 1])
            self._found = Trials(*found, numbers[best : best + 1])
            return
        is_used = np.zeros(tuple(complexes.values.shape), bool)
        is_used[numbers] = np.arange(is_used.shape[1]) < states["n_trials"][:, None]
        points, values = download(complexes.trials)[is_used], download(complexes.values)[is_used]
        self._found = Trials(points, values, is_used.nonzero()[0])
        if self._log:
            self._log.add(self._found, self._n_shuffles)

    def _shuffle(self) -> None:
        self._plan = self._plan._replace(n_steps=self._n_members, is_sampling=False)
        ranges = shuffle(*self._on_device, self._plan, self._device)
        self._n_steps[:] = 0
        self._n_shuffles += 1
        population = self._on_device[0]
        costs = self._device.download(population.costs)
        order = self._device.download(population.order)
        costs = costs[order[: self._plan.n_complexes * self._n_members]]
        rule = self._convergence.rule_met(self._best_evolved, costs, ranges)
        # On a rugged objective, one population in several converges to a local minimum, so the
        # search restarts once before it trusts the result.
        is_in_doubt = self._convergence.is_rugged and not self._has_restarted and rule != "plateau"
        if rule and self._plan.n_free and (self._seeks_target or is_in_doubt):
            self._restart()
        else:
            self.stop_reason = rule

    def _restart(self) -> None:
        """Go on with a new random population. The run keeps the best of the old one."""
        population, complexes = self._on_device
        self._starts = self._starts[:0]
        self._on_device = population._replace(starts=self._device.upload(self._starts)), complexes
        n_steps = len(population.costs) // self._plan.n_complexes
        self._plan = self._plan._replace(n_steps=n_steps, is_sampling=True)
        self._convergence, self._best_evolved = self._new_convergence(), math.inf
        self._has_restarted = True

    def _new_convergence(self) -> Convergence:
        return Convergence(self._settings.thresholds, np.ptp(self._problem.bounds, axis=1))

    def _summaries(self, best_costs: NDArray[np.float64]) -> list[Summary]:
        costs, sign = best_costs[best_costs < math.inf], self._plan.sign
        if not len(costs):
            return []
        return [Summary("complexes", sign * costs.min(), sign * (costs / len(costs)).sum())]
