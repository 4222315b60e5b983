"""A hash of all that goes into a kernel, which is the same in every process.

A kernel *reaches* the functions, constants and classes that its code names or closes over, and all
that those reach. numba copies them into its machine code, so a change in any of them must give the
kernel a new name in the cache.
"""

import hashlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_PACKAGE = __name__.partition(".")[0]


def fingerprint(value: Any) -> str:
    """Return the hash of a value and of all that it reaches."""
    parts = _device_digest(), *_parts_of(value, {})
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _parts_of(value: Any, seen: dict[int, int]) -> Iterator[Any]:
    """Yield what describes a value. ``seen`` numbers the functions that were described already."""
    # An intrinsic and a cached factory both wrap a plain function.
    value = getattr(value, "__wrapped__", value) if callable(value) else value
    if isinstance(value, FunctionType):
        yield value.__module__, value.__qualname__, seen.get(id(value))
        if id(value) not in seen:
            seen[id(value)] = len(seen)
            yield from _parts_of(tuple(_reached_by(value)), seen)
    elif isinstance(value, tuple | list | dict):
        yield len(value)
        for each in value.items() if isinstance(value, dict) else value:
            yield from _parts_of(each, seen)
    elif isinstance(value, type):
        yield value.__module__, value.__qualname__, getattr(value, "_fields", ())
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    elif isinstance(value, ModuleType):
        yield value.__name__
    else:
        # The default repr has an address, which differs between processes.
        yield repr(type(value) if " at 0x" in repr(value) else value)


def _reached_by(function: FunctionType) -> Iterator[Any]:
    """Yield what a function closes over. For one of ours, also its file and the names it uses."""
    yield from (cell.cell_contents for cell in function.__closure__ or ())
    if not is_ours(function.__module__):
        return
    yield _digest_of(Path(function.__code__.co_filename)), function.__defaults__
    names = sorted({*_names_in(function.__code__)})
    for value in (function.__globals__[name] for name in names if name in function.__globals__):
        yield value
        if isinstance(value, ModuleType) and is_ours(value.__name__):
            yield from (vars(value)[name] for name in names if name in vars(value))


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)


def is_ours(module: str | None) -> bool:
    """Return whether the module of this name belongs to this package."""
    return (module or "").partition(".")[0] == _PACKAGE


@cache
def _digest_of(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


@cache
def _device_digest() -> tuple[str, ...]:
    """This package registers overloads and types with numba, which no kernel names."""
    return tuple(map(_digest_of, sorted(Path(__file__).parent.glob("*.py"))))
