"""The solution of a Model as MIP solvers read and write it: a name and a value on each line."""

import math
import re
from collections.abc import Hashable, Sequence
from itertools import compress
from typing import Any

import numpy as np

from hysysopt.core.result import Solution
from hysysopt.datasets.formats.base import expected
from hysysopt.datasets.formats.lines import number
from hysysopt.datasets.formats.mip import names_of
from hysysopt.problems.models.model import Model

# MIP solvers allow an error of this much in an integer, and so in the value.
_TOLERANCE = 1e-6
# The line with the value in the files of MIPLIB, HiGHS, SCIP and Gurobi.
_VALUE = re.compile(r"(?im)^(?:=obj=|objective|objective value:|# objective value =) +(\S+) *$")
_HIGHS_COLUMNS = re.compile(r"(?ms)^# Columns -?\d+$(.*?)(?:^#|\Z)")


def to_text(model: Model, solution: Solution) -> str:
    """Return a file in MIPLIB's format. It has the variables that reading has eliminated too."""
    eliminated = model._eliminated
    values = eliminated.completed(solution.x) if eliminated else solution.x
    pairs = zip(_names(model), values.tolist(), strict=True)
    lines = (f"{name} {int(value) if value % 1 == 0 else value!r}\n" for name, value in pairs)
    return f"=obj= {solution.value!r}\n{''.join(lines)}"


def from_text(text: str, model: Model) -> dict[str, Any]:
    """Return a dict with "x", and with "value" if one is stated. A variable left out is 0.

    If the text gives values to continuous variables, "broken" lists what those values break.
    """
    text, names = "\n".join(text.splitlines()), _names(model)
    first, end = found.span(1) if (found := _HIGHS_COLUMNS.search(text)) else (0, len(text))
    values, unseen = dict.fromkeys(names, 0.0), {*names}
    for k, line in enumerate(text[first:end].splitlines(), text.count("\n", 0, first) + 1):
        if line.strip() and not (line.startswith(("#", "solution status")) or _VALUE.match(line)):
            name, word, *_ = *line.split(), ""
            if name not in unseen or (value := number(word)) is None:
                raise expected(k, "a variable of the instance, once, and its value", line)
            unseen.remove(name)
            values[name] = round(value) if abs(value - round(value)) <= _TOLERANCE else value
    eliminated = model._eliminated
    kept = eliminated.variables.is_integer if eliminated else np.ones(len(names), bool)
    record: dict[str, Any] = {"x": [*compress(values.values(), kept)]}
    if eliminated and not unseen.issuperset(compress(names, ~kept)):
        record["broken"] = eliminated.broken(np.array([*values.values()], float), _TOLERANCE)
    if not (found := _VALUE.search(text)) or (stated := number(found[1])) is None:
        return record
    value = model.evaluate(record["x"])
    is_close = math.isclose(stated, value, rel_tol=1e-9, abs_tol=_TOLERANCE)
    return record | {"value": value if is_close and isinstance(stated, float) else stated}


def _names(model: Model) -> Sequence[Hashable]:
    labels = model._eliminated.labels if model._eliminated else model.labels
    are_words = all(isinstance(label, str) and label.split() == [label] for label in labels)
    return labels if are_words else names_of(labels)
