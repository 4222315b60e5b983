"""The host's side of a neighbourhood search: each round advances walks and collects their best."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeGuard

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.limits import Limits
from hysysopt.core.result import Solution
from hysysopt.core.search import UNLIMITED, Candidate, Remaining, Search, SearchState, Step, Summary
from hysysopt.device.cpu import Device
from hysysopt.device.opening import within_memory
from hysysopt.forms.ranks import best_first
from hysysopt.forms.replicas import Solutions
from hysysopt.neighborhood.flips import FlipScan
from hysysopt.neighborhood.neighborhoods import Neighborhood
from hysysopt.neighborhood.rounds import Durations, RoundPlan, Rounds
from hysysopt.neighborhood.scanning import ReplicaScan, Scan
from hysysopt.neighborhood.space import Words
from hysysopt.neighborhood.steering import Plan, walker
from hysysopt.neighborhood.strategies import Strategy
from hysysopt.neighborhood.table import TableScan
from hysysopt.neighborhood.traversal import scanning_moves
from hysysopt.neighborhood.walks import Sizes, Walks, worst
from hysysopt.problems.base import MovesProblem
from hysysopt.problems.qap import QAP

# A small budget is better spent on a few long walks than on many short ones. There are only so many
# walks that each can take this many steps per variable.
_FEWEST_STEPS_PER_VARIABLE = 20
# The default patience of each walk: a number of steps, capped by their estimated time, or a number
# of scans if the objective is in Python.
_PATIENT_STEPS_PER_VARIABLE, _PATIENT_SECONDS, _PATIENT_SCANS_IN_PYTHON = 1000, 1.0, 20
# Estimates of thread 0's own work: for a step, and for each solution kept or random link made.
_STEERING_SECONDS, _ITEM_SECONDS = 100e-9, 5e-9
# The automatic number of walks keeps the solutions to download in a round within this size.
_FOUND_BYTES = 1 << 24
# The number of solutions in the search state.
_N_REMEMBERED = 8
# A GPU is given this many times `Device.width` threads.
_THREADS_PER_ITEM = 4


class Settings(NamedTuple):
    """The parameters of one fit. Only ``n_walks`` may still be automatic, which is None."""

    neighborhood: Neighborhood
    strategy: Strategy
    n_walks: int | None
    n_best: int


def has_table(problem: MovesProblem, neighborhood: Neighborhood) -> TypeGuard[QAP]:
    """Return whether the search uses `TableScan`, with its table of deltas."""
    return isinstance(problem, QAP) and neighborhood.k == 2


class WalkSearch(Search):
    """The `Search` of independent walks."""

    def __init__(
        self,
        problem: MovesProblem,
        settings: Settings,
        limits: Limits,
        device: Device,
        rng: np.random.Generator,
    ) -> None:
        self._problem, self._settings, self._device, self._rng = problem, settings, device, rng
        form = problem._compile(device)
        self._moves = moves = scanning_moves(form)
        neighborhood, n = settings.neighborhood, problem.n_variables
        self._space = space = neighborhood._space
        self._starts: NDArray[np.number] = space.sample(rng, n)[None]
        x = space.to_words(self._starts[0])
        self._scan: Scan
        if has_table(problem, neighborhood):
            self._scan = TableScan(problem, device)
        elif form.couplings and neighborhood.k == 1:
            self._scan = FlipScan(form.couplings, device)
        else:
            self._scan = ReplicaScan(moves, neighborhood, x, device)
        self._plan = Plan(
            n=n,
            k=neighborhood.k,
            size=neighborhood.size(n),
            n_slices=self._scan.n_slices,
            n_best=settings.n_best,
            worst=worst(moves.dtype),
            strategy=settings.strategy,
            durations=self._durations(),
        )
        self._sizes = Sizes(settings.n_best, space.n_attributes(n), neighborhood.k)
        self._walk_bytes = self._scan.walk_bytes + Walks.walk_bytes(x, self._sizes)
        self._n_walks = settings.n_walks or self._n_walks_for(limits.budget, x)
        self._found = Solutions(x[None][:0], np.empty((0, 2)))
        self._finders, self._offers_a_start = np.empty(0, int), False
        is_timed = limits.time_limit < math.inf
        self._rounds = Rounds(
            moves, self._plan.durations, self._n_side_by_side(), is_timed=is_timed
        )
        self.timings = {"walks": 0.0, "transfer": 0.0}
        self.patience, self.device = self._patience(), device.name

    @property
    def search_state(self) -> SearchState:
        return SearchState(self._starts[:_N_REMEMBERED])

    def restore(self, search_state: SearchState) -> None:
        if len(search_state.population):
            self.inject(search_state.population)

    def inject(self, x: NDArray[np.number]) -> None:
        self._starts = x

    def step(self, remaining: Remaining, incumbents: Sequence[Solution]) -> Step:
        device, (workspace, walks) = self._device, self._on_device
        round_plan = self._rounds.next(self._n_walks, remaining)
        advance, started = walker(self._space, self._scan.scanner), device.clock()
        arguments = workspace, walks, self._plan, round_plan
        device.for_each_block(advance, round_plan.n_walks, self._scan.block_size, *arguments)
        device.wait()
        finished = device.clock()
        self._moves.raise_if_failed()
        progress = self._take_found(walks, round_plan)
        n_evaluations = int(progress["n_evaluations"].sum())
        self._rounds.record(float(progress["seconds"].max()), finished - started)
        self.timings["walks"] += finished - started
        self.timings["transfer"] += device.clock() - finished
        # The first round must yield a solution, but loading one may take several rounds. Until a
        # walk has found one, offer a starting solution instead.
        self._offers_a_start = not (incumbents or len(self._finders))
        if not len(self._finders):
            return Step(n_evaluations + self._offers_a_start, [])
        (violation, cost), mean = self._found.ranks[0].tolist(), self._found.ranks[:, 1].mean()
        best = np.nan if violation else self._moves.value_of(cost)
        summary = Summary("walks", best, self._moves.value_of(mean))
        return Step(n_evaluations, [summary])

    def elite(self) -> Iterator[Candidate]:
        seen: set[bytes] = set()
        for words, rank, number in zip(*self._found, self._finders, strict=True):
            x = self._space.from_words(words, self._plan.n)
            if (identity := self._problem.identity(x)) not in seen:
                seen.add(identity)
                yield self._moves.candidate(x, rank, f"walk {number}")
            if len(seen) == self._settings.n_best:
                return
        if self._offers_a_start:
            yield Candidate(self._starts[0], math.inf, math.inf, "walk 0")

    def close(self) -> None:
        self._device.close()

    @cached_property
    def _on_device(self) -> tuple[Any, Walks]:
        """The workspace and the walks, allocated in the first round, when the starts are known."""
        if self._settings.n_walks:
            return self._allocate()
        return within_memory(self._allocate_what_fits, self._device, "number of walks")

    def _allocate_what_fits(self) -> tuple[Any, Walks]:
        self._n_walks = min(self._n_walks, self._n_in_memory())
        return self._allocate()

    def _allocate(self) -> tuple[Any, Walks]:
        space, count, rng = self._space, self._n_walks, self._rng
        given = self._starts[:count]
        others = [space.sample(rng, self._plan.n) for _ in range(count - len(given))]
        starts = space.to_words(np.vstack([given, *others]))
        keys = rng.integers(1 << 32, size=count)
        walks = Walks.starting(starts, keys, self._sizes, self._moves.dtype, self._device)
        return self._scan.allocate(count), walks

    def _take_found(self, walks: Walks, round_plan: RoundPlan) -> NDArray[np.void]:
        """Keep what this round's walks have found, best first, and return their progress."""
        progress, words, ranks = map(self._device.download, (walks.progress, *walks.found))
        active = (round_plan.first + np.arange(round_plan.n_walks)) % self._n_walks
        rows, slots = np.nonzero(np.arange(ranks.shape[1]) < progress["n_found"][active, None])
        order = best_first(ranks[active[rows], slots])
        places = active[rows[order]], slots[order]
        self._found, self._finders = Solutions(words[places], ranks[places]), places[0]
        if len(order):
            # For the search state, keep the best solution of each of the best walks.
            firsts = np.sort(np.unique(self._finders, return_index=True)[1])[:_N_REMEMBERED]
            self._starts = self._space.from_words(self._found.bits[firsts], self._plan.n)
        return progress[active]

    def _durations(self) -> Durations:
        """Return the scan's durations plus the work that thread 0 does alone.

        That is keeping the best solutions at each step, and one perturbation for each descent.
        """
        (evaluation, step, slice_), settings = self._scan.durations, self._settings
        keeping = _STEERING_SECONDS + _ITEM_SECONDS * settings.n_best
        perturbing = _ITEM_SECONDS * settings.strategy.perturbation.most / self._scan.n_slices
        factor = self._device.slowdown
        return Durations(
            evaluation, step + factor * keeping, slice_ + factor * (keeping + perturbing)
        )

    def _n_in_memory(self) -> int:
        return max(self._device.spare_memory() // self._walk_bytes, 1)

    def _n_side_by_side(self) -> int:
        device = self._device
        threads = device.width * (1 if device.name == "cpu" else _THREADS_PER_ITEM)
        return max(threads // self._scan.block_size, 1)

    def _n_walks_for(self, budget: int, x: Words) -> int:
        in_budget = budget // (_FEWEST_STEPS_PER_VARIABLE * self._plan.n * max(self._plan.size, 1))
        in_transfer = _FOUND_BYTES // (self._settings.n_best * x.nbytes)
        return max(min(self._n_side_by_side(), self._n_in_memory(), in_budget, in_transfer), 1)

    def _patience(self) -> int:
        plan, size = self._plan, max(self._plan.size, 1)
        if self._moves.in_python:
            return 200 + _PATIENT_SCANS_IN_PYTHON * size * self._n_walks
        in_time = _PATIENT_SECONDS / (size * plan.durations.evaluation + plan.durations.step)
        n_steps = max(int(min(_PATIENT_STEPS_PER_VARIABLE * plan.n, in_time)), 3)
        return min(self._n_walks * n_steps * size, UNLIMITED)
