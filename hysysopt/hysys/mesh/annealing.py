"""The default mesh: a scheduler that takes an engine's replicas through one anneal after another.

This is simulated annealing with restarts. The scheduler divides each anneal among rounds, lets
migrants in, has the replicas resampled, and collects the best of them. The `hysysopt.hysys` package
defines these words. The paper's mesh is a grid: here each of its rows is one anneal, each column a
temperature, and each cell some Metropolis sweeps at that temperature.
"""

import math

import numpy as np

from hysysopt.core.search import UNLIMITED, Remaining
from hysysopt.core.throughput import ROUND_SECONDS, ThroughputEstimate
from hysysopt.device.cpu import Device
from hysysopt.device.rng import new_key
from hysysopt.engines.engine import Engine, Scoring
from hysysopt.engines.resampling import FEWEST_SWEEPS, Resampling
from hysysopt.engines.schedule import Anneal
from hysysopt.engines.temperatures import Temperatures
from hysysopt.forms.replicas import Replicas, Solutions
from hysysopt.hysys.mesh.base import MeshResult, RoundPlan, result_size, with_n_best
from hysysopt.hysys.mesh.policies import Policy
from hysysopt.hysys.settings import Settings

# If an anneal was timed in more rounds than this, its mean speed is the estimate for the next one.
_FEW_ROUNDS = 3
# Anneals with a `group_size` are short, so they may resample up to this many times as often.
_MORE_OFTEN_IN_GROUPS = 4


class AnnealingMesh:
    """The `Mesh` of any engine. Its policy chooses how long and how wide each anneal is."""

    def __init__(
        self,
        engine: Engine,
        policy: Policy,
        n_variables: int,
        settings: Settings,
        device: Device,
        rng: np.random.Generator,
    ) -> None:
        self._engine, self._policy, self._n_variables = engine, policy, n_variables
        self._settings, self._device, self._rng = settings, device, rng
        self._throughput = ThroughputEstimate(engine.work.seconds_per_step)
        self._anneal: Anneal | None = None
        self._has_migrants = self._awaits_migrants = self._is_new = self._is_timed = False
        self._n_planned, self._started = 0, 0.0
        self._readings: list[tuple[float, float]] = []
        # The longest anneal is given by its level, which `policies` defines.
        self.patience, self.longest_anneal, self.transfer_seconds = policy.patience, 0, 0.0

    @property
    def temperatures(self) -> Temperatures | None:
        return self._engine.temperatures

    def inject(self, members: Replicas) -> None:
        """Copy the micro-GA's members into some replicas, once the anneal is cold enough."""
        self._has_migrants = True
        if self._anneal and self._awaits_migrants and self._anneal.until_entry <= 0:
            self._awaits_migrants = False
            self._engine.write(members, len(self._resampling.groups.migrants))

    def plan(self, remaining: Remaining) -> RoundPlan:
        policy, throughput = self._policy, self._throughput
        self._is_timed, self._is_new = remaining.seconds < math.inf, self._anneal is None
        steps_left = min(throughput.units_in(remaining.seconds) - policy.overhead_steps, UNLIMITED)
        anneal = self._anneal = self._anneal or self._next_anneal(remaining.evaluations, steps_left)
        if anneal is None:
            return RoundPlan(0, 0, ROUND_SECONDS)
        n_waves = self._engine.work.n_waves(anneal.n_replicas)
        # Cold sweeps may be much quicker than hot ones, so an anneal that was compressed to meet
        # the time limit may later have time to slow down again.
        anneal.compress(int(steps_left) // n_waves, may_relax=not remaining.has_budget)
        # Near the time limit, the last two rounds are merged. If the first of them ended just past
        # the limit, the anneal would stay unfinished and all its work would be lost.
        n_rounds = 2 if remaining.seconds < 2 * policy.round_seconds else 1
        in_a_round = int(throughput.units_in(n_rounds * policy.round_seconds)) // n_waves
        n_steps = min(anneal.left, max(in_a_round, 1))
        if self._has_migrants and self._awaits_migrants and anneal.until_entry > 0:
            n_steps = min(n_steps, anneal.until_entry)
        self._n_planned = n_steps
        return RoundPlan(
            evaluations=self._evaluations(anneal, n_steps),
            reserved=self._evaluations(anneal, anneal.left),
            seconds=n_steps * n_waves * throughput.seconds,
        )

    def start(self) -> None:
        if not (anneal := self._anneal):
            return
        engine, rng, done = self._engine, self._rng, 0
        self._started = self._device.clock()
        if self._is_new and not anneal.is_reheated:
            engine.restart(anneal.n_replicas, new_key(rng))
        for stop in self._resampling.stops(self._n_planned):
            engine.advance(anneal.advance(stop - done, new_key(rng)), Scoring.ROUGH)
            engine.resample(self._resampling.groups)
            done = stop
        if done < self._n_planned:
            segment = anneal.advance(self._n_planned - done, new_key(rng))
            engine.advance(segment, Scoring.NONE if anneal.left else Scoring.EXACT)

    def wait(self) -> MeshResult | None:
        if not (anneal := self._anneal):
            return None
        self._device.wait()
        finished = self._device.clock()
        if self._is_timed:
            self._record_speed(anneal, finished - self._started)
        # An engine that does not track its replicas' ranks has results only at the end of an
        # anneal.
        if anneal.left and self._engine.work.evaluations_per_scoring:
            return None
        result = self._result(is_final=not anneal.left)
        if result.is_final:
            self._anneal = None
            level = self._policy.record(result.solutions.ranks[0].tolist())
            self.longest_anneal = max(self.longest_anneal, level)
        self.transfer_seconds += self._device.clock() - finished
        return result

    def _next_anneal(self, evaluations: int, steps_in_time: float) -> Anneal | None:
        if anneal := self._policy.next(evaluations, steps_in_time, self.longest_anneal):
            work, width = self._engine.work, anneal.n_replicas
            n_migrants = min(self._settings.n_migrants(width), width - 1)
            n_steps = int(self._throughput.units_in(self._policy.resampling_seconds))
            if anneal.group_size:
                n_migrants, n_steps = 0, n_steps // _MORE_OFTEN_IN_GROUPS
            interval = max(FEWEST_SWEEPS * work.steps_per_sweep, n_steps // work.n_waves(width))
            self._resampling: Resampling = Resampling(
                anneal, n_migrants, interval, is_on=self._engine.resamples
            )
            self._awaits_migrants = n_migrants > 0 and anneal.length > 0
        return anneal

    def _evaluations(self, anneal: Anneal, n_steps: int) -> int:
        """Return the evaluations that the next steps of an anneal take."""
        work = self._engine.work
        n_scorings = len(self._resampling.stops(n_steps)) + (n_steps == anneal.left)
        return anneal.n_replicas * (
            work.evaluations_per_restart * self._is_new
            + work.evaluations_per_step * n_steps
            + work.evaluations_per_scoring * n_scorings
        )

    def _record_speed(self, anneal: Anneal, seconds: float) -> None:
        work = self._engine.work
        # The final scoring would make the steps seem slower than they are.
        if anneal.left or not work.evaluations_per_scoring:
            n_steps = self._n_planned + work.steps_per_restart * self._is_new
            self._readings.append((n_steps * work.n_waves(anneal.n_replicas), seconds))
            self._throughput.record(*self._readings[-1])
        if not anneal.left:
            if len(self._readings) > _FEW_ROUNDS:
                # The last readings are of cold sweeps, which are quicker than the next hot ones.
                n_steps, seconds = map(sum, zip(*self._readings, strict=True))
                self._throughput = ThroughputEstimate(seconds / n_steps)
            self._readings.clear()

    def _result(self, *, is_final: bool) -> MeshResult:
        settings, ranks = self._settings, self._engine.ranks()
        emigrates = is_final and settings.mesh_feeds_micro_ga
        n_emigrants = self._policy.n_emigrants(len(ranks)) if emigrates else 0
        size = result_size(len(ranks), n_emigrants, settings.n_best, self._n_variables)
        chosen = with_n_best(self._resampling.output(ranks, size), ranks, settings.n_best)
        solutions = Solutions(self._engine.read(chosen), ranks[chosen])
        return MeshResult(solutions, ranks[:, 1].mean(), is_final)
