"""The parameters of HySyS, and their checks."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from hysysopt.core import checks
from hysysopt.core.devices import check_device
from hysysopt.core.limits import Counters, Limits
from hysysopt.core.method import DeviceMethod
from hysysopt.core.result import Result
from hysysopt.core.search import UNLIMITED, Presolved, Proof, Remaining, Search
from hysysopt.device.clock import Clock
from hysysopt.device.cpu import Device
from hysysopt.device.opening import open_device
from hysysopt.device.rng import RandomState
from hysysopt.exact.choice import presolve
from hysysopt.exact.equations import cheapest_solution
from hysysopt.forms.programs.program import IntegerProgram
from hysysopt.hysys.arms import Arms, exact_search
from hysysopt.hysys.assembly import assemble, gpu_pays
from hysysopt.hysys.choice_arms import ChoiceArms
from hysysopt.hysys.colouring import ColouringSearch
from hysysopt.hysys.nested import Context, CutSearch, NestedSearch
from hysysopt.hysys.node_sets import NodeSetSearch
from hysysopt.hysys.program_arms import ProgramArms
from hysysopt.hysys.settings import Settings
from hysysopt.presolve.analysis import Analysis, analyse
from hysysopt.presolve.programs.presolving import PresolvedProgram, greedy_start, presolve_program
from hysysopt.problems.bits import BitProblem
from hysysopt.problems.choices import ChoicesProblem
from hysysopt.problems.graphs.fewest_colours import FewestColours
from hysysopt.problems.graphs.node_sets import NodeSet
from hysysopt.problems.quadratic import QuadraticProblem

_MOST_ANNEALING_COLUMNS = 1024


def _is_hot_and_cold(value: Any) -> bool:
    ends = value.tolist() if isinstance(value, np.ndarray) else value
    return (
        isinstance(ends, tuple | list)
        and len(ends) == 2
        and all(map(checks.is_number, ends))
        and 1e300 >= ends[0] >= ends[1] > 0
    )


class HybridMethod(DeviceMethod):
    """A mesh and a micro-GA. A parameter that a subclass does not take has the paper's value."""

    cell: str | None = "flip"
    row_growth: str = "exponential"
    n_columns: int | str = "auto"
    temperature_range: tuple[float, float] | str = "auto"
    population_size: int = 5
    crossover: str | Callable[..., Any] | None = "two_point"
    crossover_rate: float = 1.0
    mutation_rate: float | str = "auto"
    hill_climb_steps: int = 50
    migration: str = "to_mesh"
    migration_rate: float = 0.15
    presolve: bool = False

    _solves = BitProblem
    _allowed: ClassVar[dict[str, checks.Allowed]] = DeviceMethod._allowed | {
        "cell": checks.one_of("auto", "anneal", "tabu", "flip"),
        "row_growth": checks.one_of("exponential", "linear"),
        "n_columns": checks.whole(1) | checks.AUTO,
        "temperature_range": checks.AUTO
        | checks.Allowed("(hot, cold) with hot >= cold > 0", _is_hot_and_cold),
        "population_size": checks.whole(2, 10_000),
        "crossover": checks.one_of("partition", "two_point") | checks.FUNCTION,
        "crossover_rate": checks.SHARE,
        "mutation_rate": checks.SHARE | checks.AUTO,
        "hill_climb_steps": checks.whole(0, 1_000_000),
        "migration": checks.one_of("both", "to_mesh"),
        "migration_rate": checks.SHARE,
        "presolve": checks.FLAG,
    }

    def _check_parameters(self) -> None:
        super()._check_parameters()
        settings = self._settings()
        if settings.has_engine:
            allowed = checks.whole(1, _MOST_ANNEALING_COLUMNS) | checks.AUTO
            allowed.check("n_columns, for annealing cells,", self.n_columns)
        for name, condition in self._idle_parameters(settings):
            warnings.warn(f"{name} has no effect {condition}.", stacklevel=3)

    def _check_problem(self, problem: Any) -> None:
        super()._check_problem(problem)
        searched = problem._searched
        if self.cell == "tabu" and not (searched._has_couplings_form or self._is_graph(searched)):
            raise ValueError(
                "cell='tabu' takes a graph problem, QUBO or Ising problem without constraints; got "
                f"{problem!r}. NeighborhoodSearch has a tabu search for every kind."
            )

    def _idle_parameters(self, settings: Settings) -> Iterator[tuple[str, str]]:
        """Yield each parameter that was set but has no effect, and the reason."""
        if not settings.anneals and not isinstance(self.temperature_range, str):
            yield "temperature_range", f"with cell={self.cell!r}, unless crossover='partition'"
        # With flip cells, "to_mesh" was probably set by from_paper, so it earns no warning.
        if settings.has_engine and self.migration == "to_mesh" and not self.migration_rate:
            yield "migration", "with migration_rate=0"
        if callable(self.crossover) and not self.crossover_rate:
            yield "crossover", "with crossover_rate=0"
        has_no_climber = self.crossover != "partition" and not settings.n_climbers
        if has_no_climber and self.hill_climb_steps != HybridMethod.hill_climb_steps:
            yield "hill_climb_steps", "with population_size=2, unless crossover='partition'"

    @contextmanager
    def _presolving(
        self,
        problem: Any,
        remaining: Remaining,
        proof: Proof,
        clock: Clock,
        rng: np.random.Generator,
    ) -> Iterator[Presolved]:
        if not self.presolve:
            yield Presolved()
            return
        n_best = int(self.n_best)
        with open_device("cpu", self.n_threads, clock) as host:
            presolved = presolve(problem, n_best, remaining, proof, host, rng)
            if not presolved.search and problem._has_couplings_form:
                analysis = self._analysis(problem, remaining, clock, host.n_threads)
                search = exact_search(problem, analysis, remaining, host, rng)
                presolved = Presolved(analysis.n_evaluations, (), search, analysis.report, analysis)
            elif not presolved.search and self._searches_program(problem):
                program = problem._program()
                left = self._presolved_program(program, remaining.seconds)
                if not presolved.candidates:
                    presolved = cheapest_solution(problem, program, remaining)
                if not presolved.candidates:
                    presolved = greedy_start(problem, left, remaining, presolved.n_evaluations)
                presolved = presolved._replace(report=left.report, analysis=left)
            if presolved.search or self._is_graph(problem):
                # An exact method needs no GPU, but a user who asked for one is told if it is
                # missing.
                check_device(self.device, problem)
            yield presolved

    def _analysis(
        self, problem: QuadraticProblem, remaining: Remaining, clock: Clock, n_threads: int = 1
    ) -> Analysis:
        if not self.presolve:
            return Analysis()
        # A user's crossover is written for the user's own variables.
        is_own = callable(self.crossover)
        keeps_all, recognises = is_own or self.n_best > 1, self.cell == "auto" and not is_own
        return analyse(
            problem,
            remaining,
            clock,
            keeps_all=keeps_all,
            recognises=recognises,
            n_threads=n_threads,
        )

    def _is_graph(self, problem: BitProblem) -> bool:
        """Return whether a problem is of a graph kind, and may be searched in other variables."""
        is_of_graph = isinstance(problem, NodeSet | ChoicesProblem)
        return is_of_graph and self._settings().has_engine and not callable(self.crossover)

    def _searches_program(self, problem: BitProblem) -> bool:
        return problem._has_program_form and self._settings().has_engine

    def _presolved_program(self, program: IntegerProgram, seconds: float) -> PresolvedProgram:
        if not self.presolve or callable(self.crossover):
            return PresolvedProgram.unchanged(program)
        return presolve_program(program, keeps_all=self.n_best > 1, seconds=seconds)

    @contextmanager
    def _searching(
        self,
        problem: Any,
        presolved: Presolved,
        limits: Limits,
        clock: Clock,
        rng: np.random.Generator,
    ) -> Iterator[Search]:
        settings = self._settings()
        # An island gets only the problem, and repeats the presolve that its driver has counted.
        if self._searches_program(problem):
            left = presolved.analysis
            left = left or self._presolved_program(problem._program(), limits.time_limit)
            uses_highs = bool(self.presolve and self.crossover == "partition")
            with self._devices(self._device_for(problem, limits), clock) as devices:
                arms = ProgramArms(problem, settings, limits, *devices, rng)
                yield arms.search(left, uses_highs=uses_highs)
        elif problem._has_couplings_form:
            remaining = limits.remaining(Counters())
            analysis = presolved.analysis or self._analysis(problem, remaining, clock)
            searched = analysis.reduced.problem if analysis.reduced else problem
            with self._devices(self._device_for(searched, limits), clock) as devices:
                yield Arms(problem, settings, limits, *devices, rng).search(analysis)
        elif self._is_graph(problem):
            with self._searching_graph(problem, limits, clock, rng) as search:
                yield search
        else:
            with super()._searching(problem, presolved, limits, clock, rng) as search:
                yield search

    @contextmanager
    def _searching_graph(
        self, problem: Any, limits: Limits, clock: Clock, rng: np.random.Generator
    ) -> Iterator[Search]:
        @contextmanager
        def opened(other: Any, remaining: Remaining) -> Iterator[tuple[Search, Presolved]]:
            budget = remaining.evaluations if limits.max_evaluations < UNLIMITED else UNLIMITED
            own = replace(limits, max_evaluations=budget, time_limit=remaining.seconds)
            with ExitStack() as stack:
                presolving = self._presolving(other, own.remaining(Counters()), Proof(), clock, rng)
                presolved = stack.enter_context(presolving)
                searching = self._searching(other, presolved, own, clock, rng)
                yield presolved.search or stack.enter_context(searching), presolved

        context = Context(opened, int(self.n_best), bool(self.presolve), clock)
        search: NestedSearch | None = None
        if isinstance(problem, NodeSet):
            search = NodeSetSearch(problem, context)
        elif isinstance(problem, FewestColours):
            search = ColouringSearch(problem, context)
        elif problem.choices.starts[1] == 2:
            search = CutSearch(problem, context)
        if search:
            try:
                yield search
            finally:
                search.release()
        else:
            with self._devices(self._device_for(problem, limits), clock) as devices:
                yield ChoiceArms(problem, self._settings(), limits, *devices, rng).search()

    @contextmanager
    def _devices(self, name: str, clock: Clock) -> Iterator[tuple[Device, Device]]:
        """Yield the device of this name, and the CPU."""
        with ExitStack() as stack:
            host = device = stack.enter_context(open_device(name, self.n_threads, clock))
            if name != "cpu":
                host = stack.enter_context(open_device("cpu", self.n_threads, clock))
            yield device, host

    def _gpu_pays(self, problem: Any, limits: Limits) -> bool:
        return gpu_pays(problem, self._settings(), limits)

    def _build_search(
        self, problem: Any, limits: Limits, device: Device, rng: np.random.Generator
    ) -> Search:
        return assemble(problem, self._settings(), limits, device, rng)

    def _settings(self) -> Settings:
        def unless_auto(value: Any, convert: Callable[[Any], Any]) -> Any:
            return None if isinstance(value, str) else convert(value)

        return Settings(
            cell=self.cell,
            row_growth=self.row_growth,
            n_columns=unless_auto(self.n_columns, int),
            temperature_range=unless_auto(
                self.temperature_range, lambda ends: (*map(float, ends),)
            ),
            population_size=int(self.population_size),
            crossover=self.crossover,
            crossover_rate=float(self.crossover_rate),
            mutation_rate=unless_auto(self.mutation_rate, float),
            hill_climb_steps=int(self.hill_climb_steps),
            migration=self.migration,
            migration_rate=float(self.migration_rate),
            n_best=int(self.n_best),
        )


class HySySMethod(HybridMethod):
    """See `HySySOptimizer`, which adds the estimator's methods."""

    def __init__(
        self,
        *,
        time_limit: float | None = None,
        max_evaluations: float | None = None,
        target: float | None = None,
        patience: float | str | None = "auto",
        n_best: int = 1,
        device: str = "auto",
        n_threads: int | None = None,
        warm_start: bool = False,
        random_state: RandomState = None,
        verbose: int = 0,
        callback: Callable[[Result], Any] | None = None,
        cell: str = "auto",
        row_growth: str = "exponential",
        n_columns: int | str = "auto",
        temperature_range: tuple[float, float] | str = "auto",
        population_size: int = 5,
        crossover: str | Callable[..., Any] = "partition",
        crossover_rate: float = 1.0,
        mutation_rate: float | str = "auto",
        hill_climb_steps: int = 50,
        migration: str = "both",
        migration_rate: float = 0.15,
        presolve: bool = True,
    ) -> None:
        self._store(locals())
