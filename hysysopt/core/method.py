"""A search method with its parameters: an optimiser without the scikit-learn interface.

The command line uses these classes directly, because importing scikit-learn takes longer than
solving a small instance such as G1.
"""

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from hysysopt.core import checks
from hysysopt.core.checkpoint import Checkpoint
from hysysopt.core.devices import DEVICE_NAME, THREAD_COUNT, chosen_device
from hysysopt.core.limits import Counters, Limits
from hysysopt.core.problem import Problem, in_brief
from hysysopt.core.result import Result
from hysysopt.core.run import Reporting, Run
from hysysopt.core.search import INTERRUPTIONS, UNLIMITED, Presolved, Proof, Remaining, Search
from hysysopt.core.stand_in import StandInSearch, decoded
from hysysopt.device.clock import Clock
from hysysopt.device.cpu import Device
from hysysopt.device.opening import open_device
from hysysopt.device.rng import RandomState, generator_for


class Method(ABC):
    """The parameters that all methods share. A subclass stores them, and supplies a `Search`."""

    time_limit: float | None
    max_evaluations: float | None
    target: float | None
    patience: float | str | None
    n_best: int
    device: str
    n_threads: int | None
    warm_start: bool
    random_state: RandomState
    verbose: int
    callback: Callable[[Result], Any] | None

    _solves: ClassVar[type] = Problem
    _interruptions: ClassVar[tuple[type[BaseException], ...]] = INTERRUPTIONS
    _allowed: ClassVar[dict[str, checks.Allowed]] = {
        "time_limit": checks.POSITIVE | checks.NONE,
        "max_evaluations": checks.whole(1) | checks.NONE,
        "target": checks.NUMBER | checks.NONE,
        "patience": checks.whole(1) | checks.AUTO | checks.NONE,
        "n_best": checks.whole(1),
        "device": DEVICE_NAME,
        "n_threads": THREAD_COUNT,
        "warm_start": checks.FLAG,
        "random_state": checks.SEED | checks.NONE,
        "verbose": checks.FLAG | checks.whole(0),
        "callback": checks.FUNCTION | checks.NONE,
    }

    @abstractmethod
    def _searching(
        self,
        problem: Problem,
        presolved: Presolved,
        limits: Limits,
        clock: Clock,
        rng: np.random.Generator,
    ) -> AbstractContextManager[Search]:
        """Return a context manager that builds the search of one fit and frees its resources."""

    def _presolving(
        self,
        problem: Problem,
        remaining: Remaining,
        proof: Proof,
        clock: Clock,
        rng: np.random.Generator,
    ) -> AbstractContextManager[Presolved]:
        """Return a context manager that presolves the problem and frees the resources used."""
        return nullcontext(Presolved())

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep the arguments of ``__init__`` untouched, as scikit-learn asks."""
        vars(self).update((name, arguments[name]) for name in self._allowed if name in arguments)

    def _check_parameters(self) -> None:
        for name, allowed in self._allowed.items():
            if name in vars(self):
                allowed.check(name, getattr(self, name))
        if self._is_endless():
            raise ValueError(
                "patience=None needs a time_limit, max_evaluations, target or callback, "
                "or the search would never end."
            )

    def _is_endless(self) -> bool:
        ends = self.time_limit, self.max_evaluations, self.target, self.patience, self.callback
        return all(end is None for end in ends)

    def _check_problem(self, problem: Problem) -> None:
        if not isinstance(problem._searched, self._solves):
            raise TypeError(
                f"{type(self).__name__} cannot solve {problem!r}; use {problem._optimizer}, "
                "from hysysopt."
            )

    def _n_kept(self) -> int:
        return int(self.n_best)

    def _limits(self) -> Limits:
        def count(value: Any) -> int:
            return UNLIMITED if value in (None, "auto") else min(int(value), UNLIMITED)

        has_budget = self.time_limit is not None or self.max_evaluations is not None
        return Limits(
            time_limit=math.inf if self.time_limit is None else float(self.time_limit),
            max_evaluations=count(self.max_evaluations),
            patience=count(self.patience),
            target=None if self.target is None else checks.plain_number(self.target),
            is_patience_auto=self.patience == "auto" and not has_budget,
        )

    def _solve(
        self,
        problem: Problem,
        start: Sequence[NDArray[np.number]],
        keep: Callable[[Result], None],
        checkpoint: Path | None = None,
    ) -> None:
        """Solve one problem, and pass the result to ``keep``.

        On an interruption, ``keep`` gets the best result so far, if there is one, and the exception
        is raised again.
        """
        clock, limits = Clock(), self._limits()
        clock.attach()
        file = Checkpoint(checkpoint, problem) if checkpoint else None
        saved = file.saved if file else None
        counters = saved.counters if saved else Counters()
        if limits.are_exceeded(counters):
            warnings.warn(
                f"The checkpoint {checkpoint} is already past the limits, with "
                f"{counters.n_evaluations:,} evaluations in {counters.seconds:.1f} s, so this is "
                "its result. Raise a limit to go on, or choose another path to start afresh.",
                stacklevel=3,
            )
        rng = generator_for(self.random_state, problem.replicate, counters.n_rounds)
        reporting = Reporting(self._n_kept(), bool(self.verbose), self.callback, file)
        with ExitStack() as stack:
            proof, searched = saved.proof if saved else Proof(), problem._searched
            presolving = self._presolving(searched, limits.remaining(counters), proof, clock, rng)
            presolved = stack.enter_context(presolving)
            spent = replace(
                counters, n_evaluations=counters.n_evaluations + presolved.n_evaluations
            )
            search = presolved.search or stack.enter_context(
                self._searching(searched, presolved, limits.for_sizing(spent), clock, rng)
            )
            if stand_in := problem._stand_in:
                search = StandInSearch(stand_in, search)
                presolved = presolved._replace(candidates=decoded(stand_in, presolved.candidates))
            run = Run(problem, search, limits, reporting, clock)
            run.start_from(start, saved, presolved)
            stack.callback(run.save)
            try:
                run.drive()
                search.close()
                # If Ctrl-C cuts this save short, the callback on the stack repeats it.
                run.save()
                # Ctrl-C may also come while the threads are joined.
                stack.close()
                result = run.result()
            except self._interruptions:
                if run.incumbents.solutions:
                    run.mark_interrupted()
                    keep(run.result())
                raise
            # Leaving the block runs Python code, in which Ctrl-C could lose the result.
            keep(result)
        if (best := run.incumbents.best) and not best.feasible:
            cure = " With a time_limit it would search on." * (run.stop_reason == "patience")
            outcome = "exists" if run.stop_reason == "infeasible" else "was found"
            warnings.warn(
                f"No feasible solution of {problem!r} {outcome}; the best one has feasible=False, "
                f"and these violations: {in_brief(problem._broken(best.x))}.{cure}",
                stacklevel=3,
            )


class DeviceMethod(Method):
    """A method whose search runs on one device, beside the host's threads."""

    _suits_islands: ClassVar[bool] = True
    """Whether a series of short searches, each resuming the last, can replace one long search."""

    @abstractmethod
    def _gpu_pays(self, problem: Problem, limits: Limits) -> bool:
        """Return whether the search is large enough for ``device="auto"`` to take a GPU."""

    @abstractmethod
    def _build_search(
        self, problem: Problem, limits: Limits, device: Device, rng: np.random.Generator
    ) -> Search: ...

    def _device_for(self, problem: Problem, limits: Limits) -> str:
        return chosen_device(self.device, problem, self._gpu_pays(problem, limits))

    @contextmanager
    def _searching(
        self,
        problem: Problem,
        presolved: Presolved,
        limits: Limits,
        clock: Clock,
        rng: np.random.Generator,
    ) -> Iterator[Search]:
        n_threads = self.n_threads if problem.is_thread_safe else 1
        with open_device(self._device_for(problem, limits), n_threads, clock) as device:
            yield self._build_search(problem, limits, device, rng)
