"""Telling a table's delimiter, header and first row from its first lines."""

import re
from collections.abc import Set

from hysysopt.datasets.formats.base import Request, option
from hysysopt.datasets.formats.tables.numerals import is_numeral

DELIMITERS = "\t", ";", ","
NO_DELIMITER = "\x1f"
_QUOTED = re.compile(r'"[^"]*"')
_EXCEL_HINT = re.compile(r'"?sep=([^\w\s"]|\t)"?\s', re.IGNORECASE)


def name_of(cell: str) -> str:
    """Return a header's cell without what people vary: case, spaces and underscores."""
    return re.sub(r"[\s_]", "", cell).casefold()


def find_delimiter(head: str, request: Request, names: Set[str]) -> str:
    """Return the first delimiter that is in half of the later lines; titles come before those."""
    if hint := _EXCEL_HINT.match(head):
        return hint[1]
    lines = [line.strip(" ") for line in _QUOTED.sub('""', head).splitlines() if line.strip()]
    later = lines[len(lines) // 2 :]
    common = (each for each in DELIMITERS if 2 * sum(each in line for line in later) >= len(later))
    # networkx writes edges between spaces, while amounts may have spaces in them.
    are_edges = request.capacity is None and request.label_column is None
    delimiter = next(common, " " if are_edges else NO_DELIMITER)
    if delimiter != "," or request.capacity is None or not all(map(is_numeral, later)):
        return delimiter
    # Lines like 12,50 are amounts with a decimal comma, or else labels with their amounts.
    above = [line for line in lines if not is_numeral(line)]
    if above and "," in above[-1]:
        return ","
    if request.decimal == "," or (above and name_of(above[-1]) in names):
        return NO_DELIMITER
    if request.decimal == ".":
        return ","
    example = next(line for line in later if "," in line)
    raise ValueError(
        f"{example!a} may be one amount or two cells. Give {option('decimal')} as ',' for the "
        "first or '.' for the second."
    )


def find_start(rows: list[list[str]], names: Set[str], *, is_single: bool) -> tuple[int, bool]:
    """Return how many rows are titles, and whether the next is a header.

    A header has no number in it. Rows above it count as titles only if it has a known name, or if
    they have a single cell.
    """
    wordy = [not any(map(is_numeral, row)) for row in rows]
    if is_single:
        n_above = [*wordy, False].index(False)
        return max(n_above - 1, 0), n_above > 0
    wide = [any(cell.strip() for cell in row[1:]) for row in rows]
    first = [*wide, True].index(True)
    if not all(wordy[:first]):
        return wordy.index(False), False
    # Where no row has a number, any of them could be an edge between nodes with such names.
    for k in range(first, min(first + 1, len(rows)) if all(wordy) else len(rows)):
        if wide[k] and wordy[k] and not names.isdisjoint(map(name_of, rows[k])):
            return k, True
    return first, first < len(rows) and wordy[first]
