"""Reading a problem from a file, and writing one to a file."""

import gzip
import warnings
import zlib
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from hysysopt.core import checks
from hysysopt.core.problem import Problem
from hysysopt.core.saving import check_writable, write_whole
from hysysopt.datasets.formats import BY_SUFFIX, FORMATS, knapsack
from hysysopt.datasets.formats.base import Format, Request, option
from hysysopt.datasets.formats.detection import detect
from hysysopt.problems.quadratic import QuadraticProblem

_GZIP_MAGIC = b"\x1f\x8b"
_PLAIN_SUFFIXES = "", ".txt", ".dat"
_FORMAT = checks.Allowed(f"one of {', '.join(FORMATS)}", checks.one_of(*FORMATS).contains)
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


def write(problem: Problem, path: str | PathLike[str], format: str | None = None) -> None:
    """Save a problem. The file is written whole or not at all.

    Parameters
    ----------
    problem : any kind but BinaryProblem
    path : str or path
        With ".gz" at its end, the file is gzipped.
    format : str, optional
        By default the suffix tells. With none, ".txt" or ".dat", it is the kind's usual format.

    Warns
    -----
    UserWarning
        If the format loses the labels, the offset or the sense. Only "json" keeps all of these,
        and ``name`` and ``best_known`` as well.
    """
    path = Path(path)
    chosen = format_for(problem, path, format)
    check_writable(path)
    content = to_bytes(problem, chosen)
    is_gzipped = path.suffix.lower() == ".gz"
    write_whole(path, gzip.compress(content, 6, mtime=0) if is_gzipped else content)


def from_bytes(content: bytes, path: Path, format: str | None, **options: Any) -> Problem:
    """Return the problem in this content. The path only gives its name and its suffix."""
    (_FORMAT | checks.NONE).check("format", format)
    given = {key: value for key, value in options.items() if value is not None}
    for key, value in given.items():
        _OPTIONS[key].check(key, value)
        if checks.is_number(value):
            given[key] = checks.plain_number(value) if key == "capacity" else int(value)
    try:
        if content.startswith(_GZIP_MAGIC):
            content = gzip.decompress(content)
        return _parse(content, path, Request(_unzipped(path).name, format, **given))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path}: expected a whole gzip file; {error}.") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path}: expected text in UTF-8; save or export it as that.") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _parse(content: bytes, path: Path, request: Request) -> Problem:
    if request.format is None and (by_suffix := BY_SUFFIX.get(_suffix(path))):
        is_pisingers = by_suffix.name == "csv" and knapsack.is_pisingers(content)
        request = replace(request, format="knapsack" if is_pisingers else by_suffix.name)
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


def format_for(problem: Problem, path: Path, format: str | None) -> Format:
    """Return the format to write in, or raise an error if it cannot hold this kind."""
    (_FORMAT | checks.NONE).check("format", format)
    kind, suffix = type(problem).__name__, _suffix(path)
    fitting = [each for each in FORMATS.values() if isinstance(problem, each.kinds)]
    if not fitting:
        raise TypeError(f"problem must be of a built-in kind, which holds no code; got {kind}.")
    if format is None and suffix in _PLAIN_SUFFIXES:
        return fitting[0]
    chosen = FORMATS[format] if format else BY_SUFFIX.get(suffix)
    if chosen is not None and chosen in fitting:
        return chosen
    cause = (
        f"the format {chosen.name!r} holds no {kind}"
        if chosen
        else f"{suffix!r} is no known suffix"
    )
    choices = ", ".join(f"{each.name} ({each.suffixes[0]})" for each in fitting)
    can_convert = chosen and all(
        issubclass(k, QuadraticProblem) for k in (type(problem), chosen.kinds[0])
    )
    cure = " Or change its kind, with convert() or --as." if can_convert else ""
    raise ValueError(f"{path}: {cause}. The formats for a {kind} are {choices}.{cure}")


def to_bytes(problem: Problem, chosen: Format) -> bytes:
    """Return a file's content. Reading it back shows what it loses, and that it can be read."""
    try:
        content = chosen.render(problem).encode()
        copy = chosen.parse(content, Request(format=chosen.name))
        if copy.n_variables != problem.n_variables:
            raise ValueError("two labels are the same as text; use the format 'json'.")
    except ValueError as error:
        raise ValueError(f"Cannot write this {type(problem).__name__}: {error}") from None
    if losses := _losses(problem, copy):
        warnings.warn(
            f"The format {chosen.name!r} loses {' and '.join(losses)}. 'json' loses nothing.",
            stacklevel=3,
        )
    return content


def _losses(problem: Problem, copy: Problem) -> list[str]:
    losses = []
    if copy._labels != problem._labels and copy.labels != problem.labels:
        own, new = next(
            pair for pair in zip(problem.labels, copy.labels, strict=True) if pair[0] != pair[1]
        )
        losses.append(f"the labels ({own!a} becomes {new!a})")
    if (offset := getattr(problem, "_offset", 0)) != getattr(copy, "_offset", 0):
        losses.append(f"the offset (add {offset} to each value)")
    if copy.sense != problem.sense:
        losses.append(
            f"the sense (read it with sense={problem.sense!r}, or --sense {problem.sense})"
        )
    return losses


def _unzipped(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def _suffix(path: Path) -> str:
    return _unzipped(path).suffix.lower()
