"""Reading a problem from a file."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from hysysopt.core import checks
from hysysopt.core.problem import Problem
from hysysopt.core.text import decoded, printable
from hysysopt.datasets import gset
from hysysopt.datasets.formats import (
    BY_SUFFIX,
    FORMATS,
    NAME,
    compression,
    detection,
    foreign,
)
from hysysopt.datasets.formats.base import KINDS, Request, kind_options, listed, option
from hysysopt.problems.graphs.kinds import GRAPH_KINDS, check_k, posed_anew

_NAME_OR_PLACE = checks.TEXT | checks.whole(0)


def _are_capacities(value: Any) -> bool:
    """Return whether a value is a non-empty list of numbers, or a dict of numbers by column."""
    if isinstance(value, Mapping):
        return all(map(_NAME_OR_PLACE.contains, value)) and _are_capacities([*value.values()])
    is_list = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim == 1)
    return is_list and len(value) > 0 and all(map(checks.is_number, value))


_OPTIONS = {
    "index": checks.whole(0),
    "sense": checks.one_of("min", "max"),
    "column": _NAME_OR_PLACE,
    "label_column": _NAME_OR_PLACE,
    "capacity": checks.NUMBER | checks.Allowed("a list or dict of them", _are_capacities),
    "decimal": checks.one_of(".", ","),
    "kind": checks.one_of(*KINDS | GRAPH_KINDS),
    "k": checks.whole(1),
    "value_column": _NAME_OR_PLACE,
    "layout": checks.one_of("list", "matrix"),
    "header": checks.FLAG,
    "sheet": _NAME_OR_PLACE,
}


def read(
    path: str | PathLike[str],
    format: str | None = None,
    *,
    index: int | None = None,
    sense: str | None = None,
    column: str | int | None = None,
    label_column: str | int | None = None,
    capacity: float | Sequence[float] | Mapping[str | int, float] | None = None,
    decimal: str | None = None,
    kind: str | None = None,
    value_column: str | int | None = None,
    layout: str | None = None,
    header: bool | None = None,
    sheet: str | int | None = None,
    k: int | None = None,
) -> Problem:
    """Return the problem in a file.

    A file that can be read in several ways is refused, with the options that select each.

    Parameters
    ----------
    path : str or path
        Text in UTF-8, UTF-16 or Windows-1252, a workbook or NumPy's arrays. It may be compressed.
    format : str, optional
        One of those that ``hysysopt list`` shows. By default the suffix tells, or else the content.
    index : int, optional
        Which instance of a file of several, from 0.
    sense : {"min", "max"}, optional
        For a QUBO, in place of its format's usual sense.
    column, label_column : str or int, optional
        A table's column of amounts or weights, and that of the labels: by name, or by place from
        0. For a graph, ``column`` may be an attribute of its edges, or of its nodes if the kind
        weighs those, or "none" for weights of 1.
    capacity : number, list or dict, optional
        Makes a table a SubsetSum or a Knapsack. For several capacities, give a list in the order
        of the columns of weights, or ``{column: capacity}``.
    decimal : {".", ","}, optional
        A table's decimal mark, where its numbers leave that open, as 1,234 does.
    kind : str, optional
        What the file states: "maxcut", "qubo", "ising", "subset-sum", "knapsack", "maxsat", "qap",
        "mmdp" or "model". A matrix needs "maxcut" or "qubo". It never converts; `convert` does.
        A graph is a MaxCut unless this is "independent-set", "clique", "vertex-cover", "coloring"
        or "max-k-cut".
    value_column : str or int, optional
        A knapsack's column of values.
    layout : {"list", "matrix"}, optional
        Whether a small square table has a row for each edge or term, or is a matrix.
    header : bool, optional
        Whether a table's first row names its columns.
    sheet : str or int, optional
        Which sheet of a workbook, by name or by place from 0.
    k : int, optional
        The number of sets of a "max-k-cut", or the ``n_colors`` of a "coloring".

    Raises
    ------
    ValueError
        If the file is malformed, cut short or ambiguous. The message names the file and the cause.
    """
    options = {key: value for key, value in locals().items() if key in _OPTIONS}
    return from_bytes(Path(path).read_bytes(), Path(path), format, **options)


def load(instance: str | PathLike[str], format: str | None = None, **options: Any) -> Problem:
    """Return the named graph, or else the problem in that file. ``./G1`` is always a file."""
    name = fspath(instance)
    is_named = name.upper() in gset.recipes()
    if is_named and not Path(name).is_file():
        given = _checked(options)
        kind, k = given.pop("kind", "maxcut"), given.pop("k", None)
        if format or given or kind not in GRAPH_KINDS:
            raise ValueError(f"{name} is no file, so the options for reading do not apply.")
        return posed_anew(gset.load_gset(name), kind, k)
    if not name or not Path(name).exists():
        raise ValueError(
            f"An instance must be a file, or one of {gset.NAMES_IN_WORDS}; got {name!r}."
        )
    problem = read(name, format, **options)
    # A file takes precedence over the graph of the same name. If it holds that very graph, the
    # generated one is returned, because it has the best-known value.
    if is_named and (named := gset.load_gset(name)).same_content(problem):
        return named
    return problem


def from_bytes(content: bytes, path: Path, format: str | None, **options: Any) -> Problem:
    """Return the problem in this content. The path only gives its name and its suffix."""
    NAME.check("format", format)
    given = _checked(options)
    given |= kind_options(given.get("kind"), given.get("k"))
    limit, name = compression.limit_for(len(content)), compression.without_compression(path).name
    request = Request(name, format, limit, **given)
    try:
        return _parse(*_unpacked(content, request))
    except ValueError as error:
        raise ValueError(printable(f"{path}: {error}")) from None


def _checked(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options that were given, in plain types."""
    given = {key: value for key, value in options.items() if value is not None}
    for key, value in given.items():
        _OPTIONS[key].check(key, value)
    check_k(given.get("kind"), given.get("k"), option("k"))
    return {key: _plain(key, value) for key, value in given.items()}


def _plain(key: str, value: Any) -> Any:
    """Return an option with NumPy's numbers as Python's, and a list of one capacity as a number."""
    if key != "capacity":
        return int(value) if checks.is_number(value) else value
    if isinstance(value, Mapping):
        return {_plain("column", each): _plain(key, value[each]) for each in value}
    numbers = list(map(checks.plain_number, [value] if checks.is_number(value) else value))
    return numbers if len(numbers) > 1 else numbers[0]


def _unpacked(content: bytes, request: Request) -> tuple[bytes, Request]:
    """Return the decompressed content, and the request under which to read it.

    A workbook or an .npz file is a zip archive too, and stays as it is. Any other zip archive must
    hold a single file, whose content and name are then used.
    """
    content = compression.expanded(content, request.most_bytes)
    if not content.startswith(compression.ZIP_SIGNATURE):
        return content, request
    files = compression.files_in_zip(content, request.most_bytes)
    if detection.archive_format(files):
        return content, request
    foreign.refuse_archive(files)
    if len(files) != 1:
        held = f"{len(files)}: {listed(files)}" if files else "none"
        raise ValueError(f"expected a zip of one file; it holds {held}. Unpack it.")
    ((name, read_file),) = files.items()
    inner = compression.without_compression(Path(PurePosixPath(name).name))
    return compression.expanded(read_file(), request.most_bytes), replace(request, name=inner.name)


def _parse(content: bytes, request: Request) -> Problem:
    foreign.refuse_binary(content)
    suffix = Path(request.name or "").suffix.lower()
    # A binary signature takes precedence over the suffix, since people rename workbooks to .csv.
    found = detection.binary_format(content, request) or BY_SUFFIX.get(suffix)
    found = FORMATS[request.format] if request.format else found
    if found is None:
        with foreign.named_on_failure(content, suffix):
            return detection.read_by_content(decoded(content).encode(), request, suffix)
    if found.is_text:
        content = decoded(content).encode()
    if request.format is None:
        found = detection.sharing_suffix(found, content)
    return found.read(content, replace(request, format=found.name))
