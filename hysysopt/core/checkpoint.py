"""The file from which a run goes on: one JSON object, with a checksum and no code."""

import base64
import hashlib
import json
import math
import warnings
from dataclasses import asdict
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.limits import Counters
from hysysopt.core.problem import Problem
from hysysopt.core.saving import check_writable, write_whole
from hysysopt.core.search import Memory

_NAME, _VERSION = "hysysopt-checkpoint", 1
_INTERVAL_SECONDS = 2.0


class Snapshot(NamedTuple):
    """A run between two rounds."""

    solutions: NDArray[Any]
    """Best first."""
    memory: Memory
    counters: Counters
    history: list[tuple[Any, ...]]
    n_infeasible_rows: int


class Checkpoint:
    """One problem's file. Opening it reads and checks what it holds, and changes nothing."""

    def __init__(self, path: Path, problem: Problem) -> None:
        self._path, self._problem, self._digest = path, problem, problem._digest()
        self._next_save, self._is_failing = -math.inf, False
        check_writable(path)
        self.saved = self._load() if path.exists() else None

    @property
    def is_due(self) -> bool:
        return monotonic() >= self._next_save

    def save(self, snapshot: Snapshot) -> None:
        """Replace the file. If that fails, warn once until a save succeeds again."""
        try:
            write_whole(self._path, self._rendered(snapshot))
            self._is_failing = False
        except OSError as error:
            if not self._is_failing:
                self._is_failing = True
                warnings.warn(
                    f"The checkpoint {self._path} could not be saved: {error.strerror}. "
                    "It stays as it was, and the search goes on.",
                    stacklevel=2,
                )
        self._next_save = monotonic() + _INTERVAL_SECONDS

    def _rendered(self, snapshot: Snapshot) -> bytes:
        def text(stack: NDArray[Any]) -> str:
            return base64.b64encode(self._problem.to_bytes(stack)).decode()

        record = {
            "format": _NAME,
            "version": _VERSION,
            "instance": repr(self._problem),
            "digest": self._digest,
            "replicate": self._problem.replicate,
            "counters": asdict(snapshot.counters),
            "history": snapshot.history,
            "n_infeasible_rows": snapshot.n_infeasible_rows,
            "row": snapshot.memory.row,
            "ending": snapshot.memory.ending,
            "solutions": text(snapshot.solutions),
            "population": text(snapshot.memory.population),
        }
        return f"{_as_json(record | {'sha256': _checksum(record)})}\n".encode()

    def _load(self) -> Snapshot:
        record, problem = self._whole_record(), self._problem
        if record["digest"] != self._digest:
            hint = " with other content" if record["instance"] == repr(problem) else ""
            raise self._refusal(f"is of another problem, {record['instance']}{hint}")
        # Or the independent runs of a grid search would all go on from the first.
        if record["replicate"] != problem.replicate:
            raise self._refusal("is of another replicate of this problem")
        solutions, population = (
            problem.from_bytes(base64.b64decode(record[key])) for key in ("solutions", "population")
        )
        history = list(map(tuple, record["history"]))
        # A user's function is known only by its name, and may have been edited since.
        then, now = history[-1][2], problem.evaluate(solutions[0])
        if not np.isclose(then, now, rtol=1e-9, atol=0, equal_nan=True):
            raise self._refusal(
                f"is of another problem: its best value was {then}, and is now {now}"
            )
        memory = Memory(population, record["row"], record.get("ending", ""))
        counters = Counters(**record["counters"])
        return Snapshot(solutions, memory, counters, history, record["n_infeasible_rows"])

    def _whole_record(self) -> dict[str, Any]:
        content = self._path.read_bytes() if self._path.is_file() else b""
        if not content:
            raise self._refusal("is empty")
        try:
            record = json.loads(content)
        except (ValueError, RecursionError):
            raise self._refusal("is damaged, or of another format: it is not whole JSON") from None
        if not isinstance(record, dict) or record.get("format") != _NAME:
            raise self._refusal(f"is another kind of file: its format is not {_NAME}")
        if isinstance(version := record.get("version"), int) and version > _VERSION:
            raise self._refusal(f"is of version {version}, which only a newer hysysopt reads")
        if record.pop("sha256", None) != _checksum(record):
            raise self._refusal("is damaged: its checksum does not match")
        return record

    def _refusal(self, fault: str) -> ValueError:
        return ValueError(
            f"The checkpoint {self._path} {fault}. It is left as it is; "
            "choose another path to start afresh."
        )


def _as_json(record: dict[str, Any], sort_keys: bool = False) -> str:
    return json.dumps(record, sort_keys=sort_keys, default=lambda number: number.item())


def _checksum(record: dict[str, Any]) -> str:
    """Of the content, so that other line ends or indentation do no harm."""
    return hashlib.sha256(_as_json(record, sort_keys=True).encode()).hexdigest()
