"""What a format is, and what a reader is asked for."""

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hysysopt.core.problem import Problem


@dataclass(frozen=True)
class Request:
    """The problem's name, and the options of `read`."""

    name: str | None = None
    """None where a writer reads its own output back."""
    format: str | None = None
    """As the caller or the suffix gave it; None if it was told from the content."""
    index: int | None = None
    sense: str | None = None
    column: str | int | None = None
    label_column: str | int | None = None
    capacity: float | None = None
    decimal: str | None = None

    def pick(self, n_instances: int) -> int:
        """Return the place of the instance to read, in a file of this many."""
        if self.index is None and n_instances == 1:
            return 0
        if self.index is not None and self.index < n_instances:
            return self.index
        held = "one instance" if n_instances == 1 else f"{n_instances} instances"
        raise ValueError(
            f"the file holds {held}; give {option('index')} from 0 to {n_instances - 1}."
        )

    def warn(self, message: str) -> None:
        """Tell of something in the file that the problem leaves out or assumes."""
        if self.name is not None:
            warnings.warn(f"{self.name}: {message}", stacklevel=2)


@dataclass(frozen=True)
class Format:
    """A file format. ``parse`` raises ValueError for anything but a whole, sound file."""

    name: str
    suffixes: tuple[str, ...]
    kinds: tuple[type[Problem], ...]
    description: str
    parse: Callable[[bytes, Request], Problem]
    render: Callable[[Any], str]
    options: tuple[str, ...] = ()
    """The fields of `Request` that it reads, other than ``sense``."""


def as_text(content: bytes, newline: str | None = None) -> io.TextIOWrapper:
    """Return a stream that decodes as it goes."""
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", newline=newline)


def option(name: str) -> str:
    """Name an option for the users of both `read` and the command."""
    return f"{name}= (--{name.replace('_', '-')})"


def expected(line_number: int, what: str, text: str, cure: str = "") -> ValueError:
    """Return the error for a line that is not what it should be."""
    return ValueError(f"line {line_number}: expected {what}; got {text[:60]!a}. {cure}".strip())
