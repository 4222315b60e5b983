"""The solution file, which ``solve`` writes and ``verify`` reads."""

import json
import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hysysopt.core.problem import Problem
    from hysysopt.core.result import Result

_NAME, _VERSION = "hysysopt-solution", 1


def record_of(problem: "Problem", result: "Result") -> dict[str, Any]:
    """Return what ``--json`` prints. It has labels if the instance has its own."""
    from hysysopt.datasets.formats.native import label_to_json

    record = {
        "value": result.best.value,
        "feasible": result.best.feasible,
        "x": result.best.x.tolist(),
    }
    if not isinstance(problem._labels, range):
        record["labels"] = list(map(label_to_json, problem.labels))
    return record | {
        "stop_reason": result.stop_reason,
        "n_evaluations": result.n_evaluations,
        "seconds": result.seconds,
        "device": result.device,
    }


def to_bytes(problem: "Problem", result: "Result") -> bytes:
    """Return the content of a solution file."""
    heading = {"format": _NAME, "version": _VERSION, "instance": problem.name}
    return f"{json.dumps(heading | record_of(problem, result))}\n".encode()


def from_bytes(content: bytes) -> dict[str, Any]:
    """Return the record in a solution file, or one with only "x" for a list of bits or spins."""
    from hysysopt.datasets.formats.base import as_text
    from hysysopt.datasets.formats.lines import number
    from hysysopt.datasets.formats.native import load_record

    text = as_text(content).read().strip()
    if text.startswith("{"):
        record = load_record(content, _NAME, _VERSION)
        if not isinstance(record.get("x"), list):
            raise ValueError("expected a list of bits under the key 'x'.")
        return record
    words = re.findall(r"[^\s,;\[\]]+", text)
    if len(words) == 1 and words[0].isdecimal():
        words = list(words[0])
    for word in words:
        if number(word) not in (-1, 0, 1):
            raise ValueError(f"expected JSON from 'solve', or bits or spins; got {word[:60]!a}.")
    values = list(map(number, words))
    if {0, -1} <= {*values}:
        raise ValueError("expected bits (0 and 1) or spins (-1 and 1); got both 0 and -1.")
    return {"x": [int(value == 1) for value in values]}
