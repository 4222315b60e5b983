"""Tables with a row for each amount of a subset sum."""

import re
from collections.abc import Hashable, Iterator, Sequence
from decimal import Decimal

import numpy as np

from hysysopt.datasets.formats.base import Request, expected, option
from hysysopt.datasets.formats.subset_sum import from_decimals, to_decimals
from hysysopt.datasets.formats.tables import labels, numerals
from hysysopt.datasets.formats.tables.table import Column, Table
from hysysopt.problems.subset_sum import SubsetSum

_AMOUNTS = "amount", "weight"
_LABELS = "label", "invoice", "invoiceno", "invoicenumber", "reference", "id", "no", "nr", "name"
_LIKE_A_TOTAL = re.compile(r"total|gesamt|summe|balance", re.IGNORECASE)
NAMES = {*_AMOUNTS, *_LABELS, "capacity"}


def is_meant(table: Table, request: Request) -> bool:
    """Return whether the caller or the header asks for a subset sum, and not for a graph."""
    has_own = bool(table.named("capacity") and table.named("amount"))
    return request.capacity is not None or request.label_column is not None or has_own


def parse(table: Table, request: Request) -> SubsetSum:
    """Return the subset sum. A last row with the total is checked, and left out."""
    capacity = _own_capacity(table) if request.capacity is None else None
    label = None
    if request.label_column is not None:
        label = table.chosen(request.label_column, "label_column")
    column = _amount_column(table, request, label)
    distinct = list(map(Decimal, table.numerals(column, "an amount")))
    amounts = [distinct[code] for code in column.codes.tolist()]
    others = [each for each in table.columns if each is not column and each.name != "capacity"]
    if _ends_with_total(table, others, amounts):
        amounts.pop()
        others = [each.without_last_row() for each in others]
        label = label and label.without_last_row()
    if doubt := _doubt(table, column, others, amounts):
        request.warn(doubt)
    names = _checked_labels(table, label) if label else _likeliest_labels(others, request)
    return from_decimals(amounts, capacity, request, names)


def _own_capacity(table: Table) -> Decimal:
    for column in table.named("capacity"):
        filled = Column(
            column.title, [cell or column.cells[0] for cell in column.cells], column.codes
        )
        capacities = list(map(Decimal, table.numerals(filled, "the capacity in the first row")))
        for k, capacity in enumerate(capacities):
            if capacity != capacities[0]:
                raise table.expected(column, k, "one capacity")
        return capacities[0]
    raise ValueError(f"a table of amounts needs {option('capacity')}, the sum to reach.")


def _amount_column(table: Table, request: Request, label: Column | None) -> Column:
    if request.column is not None:
        return table.chosen(request.column, "column")
    free = [each for each in table.columns if each is not label and each.name != "capacity"]
    numeric = [
        each
        for each in free
        if any(map(_may_be_an_amount, each.cells))
        and each.name not in _LABELS
        and (each.title or not table.has_header)
    ]
    found = table.named("amount") or table.named("weight") or numeric
    if len(found) != 1:
        raise ValueError(
            f"the amounts may be in the columns {table.in_words(found or table.columns)}. "
            f"Say which with {option('column')}."
        )
    return found[0]


def _may_be_an_amount(cell: str) -> bool:
    """A number beside a unit that is not known counts, or another column would be taken for it."""
    words = cell.split()
    has_unit = len(words) == 2 and any(len(word) <= 3 and word.isalpha() for word in words)
    return any(map(numerals.is_numeral, [cell, *words] if has_unit else [cell]))


def _doubt(
    table: Table, column: Column, others: list[Column], amounts: list[Decimal]
) -> str | None:
    """Return a warning if a row that is kept may be a total, or the header a row."""
    if table.has_header and (not column.title or numerals.is_like_a_number(column.title)):
        return f"line {table.line_of(-1)} is read as a header, not as an amount."
    rows = [len(amounts) - 1] if len(amounts) > 2 and sum(amounts[:-1]) == amounts[-1] else []
    for other in others:
        codes = [k for k, cell in enumerate(other.cells) if _LIKE_A_TOTAL.search(cell)]
        rows += np.flatnonzero(np.isin(other.codes, codes)).tolist()
    if rows and not table.named("capacity"):
        return f"line {table.line_of(min(rows))} is read as an amount, though it may be a total."
    return None


def _ends_with_total(table: Table, others: list[Column], amounts: list[Decimal]) -> bool:
    last = len(amounts) - 1
    adds_up = last > 0 and sum(amounts[:-1]) == amounts[-1]
    found = False
    for column in others:
        totals = [k for k, cell in enumerate(column.cells) if labels.TOTAL.fullmatch(cell.strip())]
        for row in np.flatnonzero(np.isin(column.codes, totals))[:1]:
            if row != last or not adds_up:
                what = "a total only in the last row, and equal to the sum of the rest"
                cure = "Delete the row, or put an apostrophe before it if it is a label."
                raise table.expected(column, column.codes[row], what, cure)
            found = True
    text = "".join(each.cells[each.codes[-1]] for each in others).strip()
    # Two equal amounts prove little, and a table with its own capacity is no report.
    is_suspect = adds_up and last > 1 and others and not table.named("capacity")
    return found or bool(is_suspect and (not text or _LIKE_A_TOTAL.search(text)))


def _labels_in(column: Column) -> list[Hashable]:
    distinct = list(map(labels.from_cell, column.cells))
    return [distinct[code] for code in column.codes.tolist()]


def _first_unfit(column: Column) -> int | None:
    """Return the first row whose label is missing or was met before."""
    seen: set[Hashable] = set()
    for row, (label, code) in enumerate(zip(_labels_in(column), column.codes, strict=True)):
        if label in seen or not column.cells[code].strip():
            return row
        seen.add(label)
    return None


def _likeliest_labels(columns: list[Column], request: Request) -> list[Hashable] | None:
    for column in sorted(columns, key=lambda each: each.name not in _LABELS):
        if _first_unfit(column) is None:
            return _labels_in(column)
    if columns:
        request.warn("no column has a label of its own for each row, so rows count from 0.")
    return None


def _checked_labels(table: Table, column: Column) -> list[Hashable]:
    if (row := _first_unfit(column)) is not None:
        cell = column.cells[column.codes[row]]
        raise expected(table.line_of(row), "a label that no other row has", cell)
    return _labels_in(column)


def rows(problem: SubsetSum) -> Iterator[Sequence[str]]:
    """Yield a header and the amounts, with the capacity beside each."""
    amounts, capacity = to_decimals(problem)
    *spelled, limit = (numerals.unmistakable(f"{each:f}") for each in [*amounts, capacity])
    yield "label", "amount", "capacity"
    for cell, amount in zip(labels.to_cells(problem._labels), spelled, strict=True):
        yield cell, amount, limit
