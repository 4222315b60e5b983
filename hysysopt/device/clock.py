"""The clock of a fit, which is paused while kernels compile."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import perf_counter


class Clock:
    """Seconds since creation, less the time in which any of the fit's threads was compiling."""

    def __init__(self) -> None:
        self.compile_seconds = 0.0
        self._started = perf_counter()
        self._stopped_at = 0.0
        self._n_compiling = 0
        self._lock = threading.Lock()

    def __call__(self) -> float:
        with self._lock:
            now = self._stopped_at if self._n_compiling else perf_counter()
            return now - self._started - self.compile_seconds

    @property
    def is_stopped(self) -> bool:
        return self._n_compiling > 0

    def add(self, seconds: float) -> None:
        """Add the elapsed time of an earlier run that this one resumes."""
        self._started -= seconds

    def attach(self) -> None:
        """Make this the clock that pauses whenever the calling thread compiles."""
        _attached.set(self)

    def _count_compiling(self, change: int) -> None:
        with self._lock:
            if not self._n_compiling:
                self._stopped_at = perf_counter()
            self._n_compiling += change
            if not self._n_compiling:
                self.compile_seconds += perf_counter() - self._stopped_at


_attached: ContextVar[Clock | None] = ContextVar("clock", default=None)


def attached_clock() -> Clock:
    """Return the clock of the fit that the calling thread works for, or else a new one."""
    return _attached.get() or Clock()


@contextmanager
def compiling() -> Iterator[None]:
    """Pause the calling thread's clock during work that a process does only once."""
    clock = attached_clock()
    clock._count_compiling(+1)
    try:
        yield
    finally:
        clock._count_compiling(-1)
