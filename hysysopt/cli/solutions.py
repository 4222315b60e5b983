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
    from hysysopt.datasets.formats.native import labels_to_json

    record = {
        "value": result.best.value,
        "feasible": result.best.feasible,
        "x": result.best.x.tolist(),
    }
    for key in "labels", "locations":
        if labels := labels_to_json(getattr(problem, f"_{key}", ())):
            record[key] = labels
    if broken := problem._broken_soft(result.best.x):
        record["soft_violations"] = [each.name for each in broken]
    return record | {
        "stop_reason": result.stop_reason,
        "n_evaluations": result.n_evaluations,
        "seconds": result.seconds,
        "device": result.device,
    }


def to_bytes(problem: "Problem", result: "Result", path: str) -> bytes:
    """Return the content of a solution file: JSON, or for a Model and ".sol", names and values."""
    from hysysopt import Model

    if isinstance(problem, Model) and path.lower().endswith(".sol"):
        from hysysopt.cli import named_solutions

        return named_solutions.to_text(problem, result.best).encode()
    heading = {"format": _NAME, "version": _VERSION, "instance": problem.name}
    if kind := _kind_flags(problem):
        heading["kind"] = kind
    return f"{json.dumps(heading | record_of(problem, result))}\n".encode()


def _kind_flags(problem: "Problem") -> str | None:
    """Return what must follow ``--kind`` to read a graph as this problem, if anything."""
    from hysysopt.problems.graphs.base import GraphKind
    from hysysopt.problems.graphs.kinds import name_of_kind

    if not isinstance(problem, GraphKind):
        return None
    return name_of_kind(problem) + (f" --k {k}" if (k := getattr(problem, "_k", None)) else "")


def from_bytes(content: bytes, problem: "Problem") -> dict[str, Any]:
    """Parse a solution file or a plain list of numbers into a dict that has at least "x"."""
    from hysysopt import Model
    from hysysopt.cli import named_solutions
    from hysysopt.core.text import decoded
    from hysysopt.datasets.formats.lines import number
    from hysysopt.datasets.formats.native import check_format, load_object
    from hysysopt.problems.graphs.partitions import Partition
    from hysysopt.problems.orders import OrderProblem

    text = decoded(content).strip()
    if text.startswith("{"):
        record = load_object(text.encode())
        check_format(record, _NAME, _VERSION)
        if "kind" in record and record["kind"] != _kind_flags(problem):
            raise ValueError(f"it solves another kind of problem; give --kind {record['kind']}.")
        if not isinstance(record.get("x"), list):
            raise ValueError("expected a list under the key 'x'.")
        return record
    words = re.findall(r"[^\s,;\[\]]+", text)
    if isinstance(problem, OrderProblem):
        return _of_permutation(words, problem.n_variables)
    if isinstance(problem, Partition):
        return _of_classes(words)
    if not isinstance(problem, Model):
        return _of_bits(words)
    if len(words) == 1 and len(words[0]) == problem.n_variables > 1:
        return _of_bits(words)
    x = list(map(number, words))
    return named_solutions.from_text(text, problem) if None in x else {"x": x}


def _of_permutation(words: list[str], n: int) -> dict[str, Any]:
    """Parse a permutation that counts from 0 or 1. QAPLIB's files put n and the value first."""
    from hysysopt.datasets.formats.lines import number

    values: list[Any] = list(map(number, words))
    if None in values:
        word = words[values.index(None)]
        raise ValueError(f"expected JSON from 'solve', or a permutation; got {word[:60]!r}.")
    has_header = len(values) == n + 2 and values[0] == n
    x = values[2 * has_header :]
    stated = {"value": values[1]} if has_header else {}
    return {"x": x if 0 in x else [place - 1 for place in x]} | stated


def _of_classes(words: list[str]) -> dict[str, Any]:
    """Parse the class of each node. The classes may count from 0 or 1."""
    for word in words:
        if not word.isdecimal():
            raise ValueError(
                f"expected JSON from 'solve', or a number for each node; got {word[:60]!r}."
            )
    x = list(map(int, words))
    return {"x": x if 0 in x else [number - 1 for number in x]}


def _of_bits(words: list[str]) -> dict[str, Any]:
    from hysysopt.datasets.formats.lines import number

    if len(words) == 1 and words[0].isdecimal():
        words = list(words[0])
    for word in words:
        if number(word) not in (-1, 0, 1):
            raise ValueError(f"expected JSON from 'solve', or bits or spins; got {word[:60]!r}.")
    values = list(map(number, words))
    if {0, -1} <= {*values}:
        raise ValueError("expected bits (0 and 1) or spins (-1 and 1); got both 0 and -1.")
    return {"x": [int(value == 1) for value in values]}
