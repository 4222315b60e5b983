"""Reading a problem from a file."""

import gzip
import zlib
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from hysysopt.core import checks
from hysysopt.core.problem import Problem
from hysysopt.datasets import gset
from hysysopt.datasets.formats import BY_SUFFIX, FORMATS, NAME, knapsack, unzipped
from hysysopt.datasets.formats.base import Request, option
from hysysopt.datasets.formats.detection import detect

_GZIP_MAGIC = b"\x1f\x8b"
_COLUMN = checks.TEXT | checks.whole(0)
_OPTIONS = {
    "index": checks.whole(0),
    "sense": checks.one_of("min", "max"),
    "column": _COLUMN,
    "label_column": _COLUMN,
    "capacity": checks.NUMBER,
    "decimal": checks.one_of(".", ","),
}


def read(
    path: str | PathLike[str],
    format: str | None = None,
    *,
    index: int | None = None,
    sense: str | None = None,
    column: str | int | None = None,
    label_column: str | int | None = None,
    capacity: float | None = None,
    decimal: str | None = None,
) -> Problem:
    """Return the problem in a file.

    Parameters
    ----------
    path : str or path
        Text in UTF-8, which may be gzipped.
    format : str, optional
        One of those that ``hysysopt list`` shows. By default the suffix tells, or else the content.
    index : int, optional
        Which instance of a file of several, from 0.
    sense : {"min", "max"}, optional
        For a QUBO, in place of its format's usual sense.
    column, label_column : str or int, optional
        A table's column of amounts or weights, and that of the amounts' labels: by name, or by
        place from 0. In GraphML and GML, ``column`` is the edge attribute with the weight.
    capacity : int or float, optional
        Makes a table of amounts a SubsetSum with this capacity.
    decimal : {".", ","}, optional
        A table's decimal mark, where its numbers leave that open, as 1,234 does.

    Raises
    ------
    ValueError
        If the file is malformed, cut short or ambiguous. The message names the file and the cause.
    """
    options = {
        "index": index,
        "sense": sense,
        "column": column,
        "label_column": label_column,
        "capacity": capacity,
        "decimal": decimal,
    }
    path = Path(path)
    return from_bytes(path.read_bytes(), path, format, **options)


def load(instance: str | PathLike[str], format: str | None = None, **options: Any) -> Problem:
    """Return the named graph, or else the problem in that file. ``./G1`` is always a file."""
    name = fspath(instance)
    is_named = name.upper() in gset.recipes()
    if is_named and not Path(name).is_file():
        if format or any(value is not None for value in options.values()):
            raise ValueError(f"{name} is no file, so the options for reading do not apply.")
        return gset.load_gset(name)
    if not name or not Path(name).exists():
        raise ValueError(
            f"An instance must be a file, or one of {gset.NAMES_IN_WORDS}; got {name!r}."
        )
    problem = read(name, format, **options)
    # A file of the same name wins, but a true copy keeps its best-known value.
    if is_named and (named := gset.load_gset(name)).same_content(problem):
        return named
    return problem


def from_bytes(content: bytes, path: Path, format: str | None, **options: Any) -> Problem:
    """Return the problem in this content. The path only gives its name and its suffix."""
    NAME.check("format", format)
    given = {key: value for key, value in options.items() if value is not None}
    for key, value in given.items():
        _OPTIONS[key].check(key, value)
        if checks.is_number(value):
            given[key] = checks.plain_number(value) if key == "capacity" else int(value)
    try:
        if content.startswith(_GZIP_MAGIC):
            content = gzip.decompress(content)
        return _parse(content, path, Request(unzipped(path).name, format, **given))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path}: expected a whole gzip file; {error}.") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path}: expected text in UTF-8; save or export it as that.") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _parse(content: bytes, path: Path, request: Request) -> Problem:
    if request.format is None and (by_suffix := BY_SUFFIX.get(unzipped(path).suffix.lower())):
        is_pisingers = by_suffix.name == "csv" and knapsack.is_pisingers(content)
        request = replace(request, format="knapsack" if is_pisingers else by_suffix.name)
    if request.format is None and unzipped(path).suffix.lower() == ".sln":
        raise ValueError("expected an instance; a .sln file holds a solution, for 'verify'.")
    if request.format is None and path.suffix.lower() in (".fzn", ".mzn"):
        raise ValueError("FlatZinc is read only by 'solve' and by hysysopt.csp.read_flatzinc.")
    chosen = FORMATS[request.format or detect(content, request)]
    for key in _OPTIONS.keys() - {"index", "sense", *chosen.options}:
        if getattr(request, key) is not None:
            raise ValueError(f"{option(key)} does not apply to the format {chosen.name!r}.")
    if "index" not in chosen.options:
        request.pick(1)
    problem = chosen.parse(content, request)
    if request.sense not in (None, problem.sense):
        raise ValueError(
            f"{option('sense')} applies to a QUBO; the sense of this {type(problem).__name__} is "
            f"always {problem.sense!r}."
        )
    return problem
