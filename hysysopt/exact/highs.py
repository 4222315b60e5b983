"""Solving the linear part of a program with HiGHS (Huangfu and Hall, 2018), in another process.

HiGHS can take seconds to notice its time limit or an interruption: its presolve and the sub-MIPs of
its heuristics never ask. A thread cannot be stopped meanwhile, but a process can be killed. That
also keeps HiGHS's own threads away from forks and from other fits.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# A wait is cut into slices of this length, since on Windows nothing interrupts it.
_POLL_SECONDS = 0.05


class Task(NamedTuple):
    """Minimise ``costs @ x`` within the bounds of x, and with each row from ``lb`` to ``ub``."""

    costs: NDArray[np.float64]
    lower: NDArray[np.float64]
    upper: NDArray[np.float64]
    lb: NDArray[np.float64]
    ub: NDArray[np.float64]
    starts: NDArray[np.int32]
    columns: NDArray[np.int32]
    coefficients: NDArray[np.float64]
    """With the two before it, the rows in CSR format."""
    options: dict[str, Any]
    seconds: float
    """HiGHS stops after this time, or goes on until a while after its first solution."""
    most_seconds: float
    """It stops after this time in any case."""
    is_timed: bool
    """If False, seconds are estimated from counted work, so the outcome is the same every time."""
    is_integer: bool = True
    start: NDArray[np.float64] | None = None


class Message(NamedTuple):
    """Something that HiGHS has found. None of it has been checked."""

    x: NDArray[np.float64] | None = None
    duals: NDArray[np.float64] | None = None
    bound: float | None = None
    is_last: bool = False
    is_optimal: bool = False
    is_infeasible: bool = False
    seconds: float = 0.0


class WorkerLostError(Exception):
    """The process of HiGHS could not be started, or has ended by itself."""


def can_start_workers() -> bool:
    """Return whether there is an interpreter to start, which a frozen application lacks."""
    return bool(sys.executable) and not getattr(sys, "frozen", False)


class Worker:
    """One process, which solves one task at a time. It starts with its first task.

    Ctrl-C can raise anywhere on the main thread, also between starting a process and recording it.
    So the task's own thread starts the process, and `close` may be repeated.
    """

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._thread: Thread | None = None
        self._messages: SimpleQueue[Message | WorkerLostError] = SimpleQueue()
        self._is_closed = False
        # With this lock, a process is either recorded before `close` looks, or never started.
        self._lock = Lock()

    def submit(self, task: Task) -> None:
        """Start a task, and return at once. The one before must have sent its last message."""
        self._join()
        self._thread = Thread(target=self._converse, args=(task,), daemon=True)
        self._thread.start()

    def messages(self, seconds: float) -> Iterator[Message]:
        """Yield the task's messages up to its last, or until none has come for ``seconds``."""
        while True:
            try:
                message = self._messages.get(timeout=min(max(seconds, 0), _POLL_SECONDS))
            except Empty:
                seconds -= _POLL_SECONDS
                if seconds <= 0:
                    return
                continue
            if isinstance(message, WorkerLostError):
                raise message
            yield message
            if message.is_last:
                return

    def close(self) -> None:
        """End the process at once, and start no other."""
        with self._lock:
            self._is_closed = True
        if self._process:
            self._process.kill()
            self._join()
            # Leaving the block closes the pipes, and waits for the process.
            with suppress(OSError), self._process:
                pass

    def _join(self) -> None:
        # A thread whose start was interrupted cannot be joined yet.
        if self._thread and self._thread.is_alive():
            self._thread.join()

    def _converse(self, task: Task) -> None:
        with self._lock:
            if self._is_closed:
                return
            try:
                self._process = self._process or _started()
            except Exception as error:  # The fit waits for a message, whatever the error.
                self._messages.put(WorkerLostError(str(error)))
                return
        try:
            self._relay(self._process, task)
        # After an interrupted join, Python may report that this thread has ended while it still
        # reads. `close` then closes the pipes, and the read raises a ValueError.
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            self._messages.put(WorkerLostError("its process has ended"))

    def _relay(self, process: Any, task: Task) -> None:
        pickle.dump(task._asdict(), process.stdin)
        process.stdin.flush()
        message = Message()
        while not message.is_last:
            message = Message(**pickle.load(process.stdout))
            self._messages.put(message)


def _started() -> subprocess.Popen[bytes]:
    # The worker finds its libraries where this process does, and BLAS starts no threads in it.
    paths = os.pathsep.join(path for path in sys.path if path and isinstance(path, str))
    environment = os.environ | {"PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.Popen(
        [sys.executable, "-P", str(Path(__file__).with_name("highs_worker.py"))],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment,
        # Ctrl-C at a terminal is for the fit, which then ends the worker itself.
        start_new_session=True,
    )
