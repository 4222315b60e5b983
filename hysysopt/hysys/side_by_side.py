"""Two searches of one problem at the same time: one on the GPU, and one on the host's cores.

A GPU runs hundreds of replicas of a program, but each of them about twenty times slower than a core
does. Some problems need the many replicas, and others the long anneals.
"""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Event
from typing import Any

from numpy.typing import NDArray

from hysysopt.core.limits import Limits
from hysysopt.core.result import Solution
from hysysopt.core.search import Candidate, Remaining, Search, SearchState, Step
from hysysopt.core.throughput import ROUND_SECONDS
from hysysopt.device.cpu import Device
from hysysopt.hysys.portfolio import Arm, Portfolio
from hysysopt.problems.bits import BitProblem


def search_of(
    problem: BitProblem, arms: Sequence[Arm], limits: Limits, device: Device, host: Device
) -> Search:
    """Return the search in which these arms share the limits.

    Arms on different devices run at the same time only if time is the one limit. Otherwise all
    take turns, so that the evaluations are divided in the same way in every run.
    """
    on_host = [arm for arm in arms if arm.is_on_host]
    if not (others := [arm for arm in arms if not arm.is_on_host]):
        return Portfolio.of(problem, arms, limits, host)
    if on_host and device is not host and limits.is_only_timed:
        on_gpu = Portfolio.of(problem, others, limits, device)
        return SideBySide(on_gpu, Portfolio.of(problem, on_host, limits, host), host)
    return Portfolio.of(problem, arms, limits, device)


class SideBySide(Search):
    """A round is one of the GPU's search. The host's makes its own rounds on another thread."""

    def __init__(self, on_gpu: Search, on_host: Search, host: Device) -> None:
        self._on_gpu, self._on_host, self._clock = on_gpu, on_host, host.clock
        self.device, self.timings, self.patience = on_gpu.device, {}, on_gpu.patience
        self._thread = ThreadPoolExecutor(1, initializer=host.clock.attach)
        self._running: Future[None] | None = None
        self._is_stopped = Event()
        # Only that thread touches the host's search. These queues lead to it and from it.
        self._requests: deque[Callable[[Search], None]] = deque()
        self._rounds: deque[tuple[int, list[Candidate]]] = deque()
        self._incumbents: Sequence[Solution] = ()
        self._found: list[Candidate] = []
        host.on_exit.callback(self._stop)

    @property
    def findings(self) -> dict[str, Any]:
        return self._on_gpu.findings

    @property
    def search_state(self) -> SearchState:
        return self._on_gpu.search_state

    def restore(self, search_state: SearchState) -> None:
        self._on_gpu.restore(search_state)
        self._requests.append(lambda search: search.restore(SearchState(search_state.population)))

    def inject(self, x: NDArray[Any]) -> None:
        self._on_gpu.inject(x)
        self._requests.append(lambda search: search.inject(x))

    def step(self, remaining: Remaining, incumbents: Sequence[Solution]) -> Step:
        deadline, self._incumbents = self._clock() + remaining.seconds, list(incumbents)
        self._running = self._running or self._thread.submit(
            self._search_until, deadline, remaining
        )
        step = self._on_gpu.step(remaining, incumbents)
        # The host's last anneal ends at the deadline, and this may be the run's last round.
        if self._running.done() or self._clock() + ROUND_SECONDS >= deadline:
            self._running.result()
        n_evaluations, self._found = step.n_evaluations, list(self._on_gpu.elite())
        while self._rounds:
            n_more, found = self._rounds.popleft()
            n_evaluations, self._found = n_evaluations + n_more, self._found + found
        self.timings, self.proof = self._on_gpu.timings, self._on_gpu.proof
        return step._replace(n_evaluations=n_evaluations)

    def elite(self) -> list[Candidate]:
        return self._found

    def close(self) -> None:
        self._stop()
        if self._running:
            self._running.result()
        self._on_gpu.close()
        self._on_host.close()

    def _search_until(self, deadline: float, remaining: Remaining) -> None:
        search = self._on_host
        while not self._is_stopped.is_set() and (seconds := deadline - self._clock()) > 0:
            while self._requests:
                self._requests.popleft()(search)
            step = search.step(Remaining(remaining.evaluations, seconds), self._incumbents)
            self._rounds.append((step.n_evaluations, list(search.elite())))

    def _stop(self) -> None:
        self._is_stopped.set()
        self._thread.shutdown()
