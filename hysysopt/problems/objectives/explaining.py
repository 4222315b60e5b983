"""Turning numba's pages about a function that it cannot compile into a line and a reason."""

import linecache
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FunctionType

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
# The first pattern that numba's text matches gives the reason.
_REASONS = {
    r"Cannot modify readonly": "It must not change x or data.",
    r"arguments must all have the same dtype|>>> dot\(": (
        "numba's @ and np.dot need floats on both sides: write (x * w).sum(), or "
        "x.astype(np.float64) @ w."
    ),
    r"Untyped global name '(\w+)'": (
        r"numba does not know \1; if that is your function, give it @numba.njit."
    ),
    r"yield in a closure": "numba has no generator expressions: write a loop.",
    r"Unknown attribute '(\w+)' of type Module\(<module '([\w.]+)'": r"numba has no \2.\1.",
    r">>> (.{1,150})": r"numba has no \1.",
    r"(?m)^(?!Failed in)(\S.{0,150}?)\.?(?:\. .*)?$": r"\1.",
}


@contextmanager
def explained(function: FunctionType, what: str, cure: str) -> Iterator[None]:
    """Raise any error as a TypeError that quotes the user's line."""
    try:
        yield
    except Exception as error:  # numba's errors have no common base.
        text, code = _COLOURS.sub("", str(error)), function.__code__
        file = code.co_filename
        place = re.search(rf'{re.escape(Path(file).name)}(?:", line | \()(\d+)', text)
        line = int(place[1]) if place else code.co_firstlineno
        source = linecache.getline(file, line, function.__globals__).strip()
        raise TypeError(
            f"{what}. {file}, line {line}:\n    {source}\n{_reason(text)}\n{cure}"
        ) from None


def _reason(text: str) -> str:
    for pattern, reason in _REASONS.items():
        if found := re.search(pattern, text):
            return found.expand(reason)
    return text[:150]
