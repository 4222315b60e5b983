"""Checkpoints, from which a run can be resumed.

A checkpoint is one JSON object with a checksum. Unlike a pickle, it can hold no code.
"""

import hashlib
import json
import math
import warnings
from dataclasses import asdict
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from hysysopt.core import stale
from hysysopt.core.limits import Counters
from hysysopt.core.problem import Problem
from hysysopt.core.saving import check_writable, write_whole
from hysysopt.core.search import Candidate, Proof, SearchState
from hysysopt.core.solution_pool import measured, rank

_NAME, _VERSION = "hysysopt-checkpoint", 2
_INTERVAL_SECONDS = 2.0
# A file of version 1 has no probe points (see `stale`), so an edited objective is detected by
# evaluating this many members of its population instead.
_N_MEMBERS_CHECKED = 5


class Snapshot(NamedTuple):
    """The state of a run between two rounds."""

    solutions: list[Candidate]
    """Best first."""
    search_state: SearchState
    counters: Counters
    history: list[tuple[Any, ...]]
    proof: Proof


class Checkpoint:
    """The checkpoint file of one problem.

    Creating this object reads and checks the file, and does not change it. ``saved`` is then its
    `Snapshot`, or None if there is no file yet.
    """

    def __init__(self, path: Path, problem: Problem) -> None:
        self._path, self._problem, self._digest = path, problem, problem._digest()
        self._next_save, self._is_failing = -math.inf, False
        check_writable(path)
        self._probes: stale.Probes | None = None
        self.saved = self._load() if path.exists() else None
        self._probes = self._probes or stale.probes_of(problem)

    @property
    def is_due(self) -> bool:
        return monotonic() >= self._next_save

    def save(self, snapshot: Snapshot) -> bool:
        """Replace the file, and return whether that worked. A series of failures warns once."""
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
        return not self._is_failing

    def _rendered(self, snapshot: Snapshot) -> bytes:
        problem, solutions = self._problem, snapshot.solutions
        record = {
            "format": _NAME,
            "version": _VERSION,
            "instance": repr(self._problem),
            "digest": self._digest,
            "replicate": self._problem.replicate,
            "counters": asdict(snapshot.counters),
            "history": snapshot.history,
            "row": snapshot.search_state.longest_anneal,
            "ending": snapshot.search_state.ending,
            "proof": snapshot.proof._asdict(),
            "probes": self._probes,
            "solutions": stale.to_text(problem, np.stack([each.x for each in solutions])),
            "values": [each.value for each in solutions],
            "population": stale.to_text(problem, snapshot.search_state.population),
        }
        return f"{_as_json(record | {'sha256': _checksum(record)})}\n".encode()

    def _load(self) -> Snapshot:
        record, problem = self._whole_record(), self._problem
        if record["digest"] != self._digest:
            hint = " with other content" if record["instance"] == repr(problem) else ""
            raise self._refusal(f"is of another problem, {record['instance']}{hint}")
        # Without this check, the independent runs of a grid search would all resume the first.
        if record["replicate"] != problem.replicate:
            raise self._refusal("is of another replicate of this problem")
        stack = problem.as_stack(stale.from_text(problem, record["solutions"]))
        violations, values = (each.tolist() for each in problem.measure(stack))
        ranked = zip(stack, violations, values, strict=True)
        solutions = [Candidate(*each, "initial", is_exact=True) for each in ranked]
        if record["version"] == 1:
            record = self._from_version_1(record, solutions[0])
        self._probes = record["probes"]
        change = stale.changed_value("the value of a stored solution", record["values"], values)
        if change := change or (self._probes and stale.changed_probe(problem, self._probes)):
            raise self._refusal(f"is of another problem: {change}")
        population = stale.from_text(problem, record["population"])
        search_state = SearchState(population, record["row"], record["ending"])
        history, counters = list(map(tuple, record["history"])), Counters(**record["counters"])
        return Snapshot(solutions, search_state, counters, history, Proof(**record["proof"]))

    def _from_version_1(self, record: dict[str, Any], best: Candidate) -> dict[str, Any]:
        """Convert a record of version 1, which stores only the best value, to version 2."""
        problem, counters, history = self._problem, record["counters"], record["history"]
        # Release 0.1 could take a violated constraint for satisfied. If the best solution turns out
        # to be infeasible, the whole history is marked so, whatever the file says.
        n_infeasible = len(history) if best.violation else record["n_infeasible_rows"]
        if problem._probe_points() is not None:
            # Without probe values we cannot tell that the user's function is unchanged, so the
            # count of evaluations without improvement starts again.
            counters = counters | {"n_evaluations_at_gain": counters["n_evaluations"]}
            members = stale.from_text(problem, record["population"])[:_N_MEMBERS_CHECKED]
            for member in measured(problem, problem.as_stack(members), "initial")[:1]:
                is_better = rank(member, problem.sense) < rank(best, problem.sense)
                if is_better and not stale.is_same_value(member.value, best.value):
                    raise self._refusal(
                        f"is of another problem: its best value was {history[-1][2]}, "
                        f"and one of its other solutions now has {member.value}"
                    )
        return record | {
            "counters": counters,
            "history": [[*row, number >= n_infeasible] for number, row in enumerate(history)],
            # The stopping rules that SCE-UA had in release 0.1 could end a search far from an
            # optimum, so a search that they ended is allowed to continue.
            "ending": "",
            "proof": {},
            "probes": None,
            "values": [history[-1][2]],
        }

    def _whole_record(self) -> dict[str, Any]:
        """Read the file, and check its format, version and checksum."""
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
    """Hash the parsed content, so that a change of line ends or indentation does no harm."""
    return hashlib.sha256(_as_json(record, sort_keys=True).encode()).hexdigest()
