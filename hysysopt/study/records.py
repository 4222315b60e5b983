"""What a study keeps of a run, and the file of JSON lines in which it does."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hysysopt.core.result import Gain
from hysysopt.core.saving import write_whole

_HEADING = {"format": "hysysopt-study", "version": 1}


@dataclass(frozen=True)
class Record:
    """One finished run."""

    optimizer: str
    problem: str
    run: int
    seed: int | None
    setting: str
    """The optimiser's class and parameters, and the problem's digest; empty if not saved."""
    value: float
    feasible: bool
    x: list[float]
    seconds: float
    n_evaluations: int
    stop_reason: str | None
    device: str
    timings: dict[str, float]
    gains: list[Gain]

    @property
    def key(self) -> tuple[str, str, int]:
        return self.optimizer, self.problem, self.run


def resume(path: Path) -> list[Record]:
    """Return the runs in a file, and leave it ready for `append`."""
    content = path.read_bytes() if path.exists() else b""
    if not content:
        write_whole(path, _line(_HEADING))
        return []
    *lines, last = content.split(b"\n")
    _check_heading(path, (lines or [last])[0])
    records = []
    for number, line in enumerate(lines[1:], 2):
        if line.strip():
            if (record := _parsed(line)) is None:
                raise ValueError(f"{path}: line {number} is no run. Delete it to run that again.")
            records.append(record)
    if last:
        # An editor drops the last line end; a crash tears the last line, whose run is then redone.
        record = _parsed(last)
        records += [record] if record else []
        write_whole(path, content + b"\n" if record or not lines else content[: -len(last)])
    return records


def append(path: Path, record: Record) -> None:
    """Add a run, so that it outlasts a crash."""
    with path.open("ab") as file:
        file.write(_line(vars(record)))
        file.flush()
        os.fsync(file.fileno())


def _line(fields: dict[str, Any]) -> bytes:
    # Another party's optimiser may leave NumPy's numbers in its result.
    return json.dumps(fields, separators=(",", ":"), default=lambda n: n.item()).encode() + b"\n"


def _parsed(line: bytes) -> Record | None:
    try:
        fields = json.loads(line)
        return Record(**fields | {"gains": [Gain(*each) for each in fields["gains"]]})
    except (ValueError, TypeError, KeyError):
        return None


def _check_heading(path: Path, line: bytes) -> None:
    try:
        heading = json.loads(line)
    except ValueError:
        heading = None
    if not isinstance(heading, dict) or heading.get("format") != _HEADING["format"]:
        raise ValueError(f"{path} exists and is no saved study. Choose another path.")
    if heading != _HEADING:
        raise ValueError(f"{path} is a study of another version. A newer hysysopt may read it.")
