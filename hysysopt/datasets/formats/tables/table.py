"""A delimited file as columns, whose errors name the line."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import count, islice, zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hysysopt.datasets.formats.base import Request, as_text, expected, option
from hysysopt.datasets.formats.tables import layout, numerals

_N_SAMPLED, _BLOCK = 100, 256


@dataclass(frozen=True, eq=False)
class Column:
    """Row k holds ``cells[codes[k]]``. So a cell that repeats is stored and parsed once."""

    title: str
    cells: list[str]
    codes: NDArray[np.int64]

    @property
    def name(self) -> str:
        return layout.name_of(self.title)

    def without_last_row(self) -> "Column":
        codes = self.codes[:-1]
        return replace(self, cells=self.cells[: codes.max(initial=-1) + 1], codes=codes)


class Table:
    """The columns of a file that are not wholly empty, under its header if it has one."""

    def __init__(self, content: bytes, request: Request, known_names: Set[str]) -> None:
        self._content, self._decimal = content, request.decimal
        asked = [each for each in (request.column, request.label_column) if isinstance(each, str)]
        names = known_names | {*map(layout.name_of, asked)}
        head = "".join(islice(as_text(content), _N_SAMPLED))
        self._delimiter = layout.find_delimiter(head, request, names)
        sample = list(islice(self._rows(), _N_SAMPLED))
        is_single = self._delimiter == layout.NO_DELIMITER
        self._n_titles, has_header = layout.find_start(sample, names, is_single=is_single)
        # A header of amounts may have a number in it, such as a year.
        if request.capacity is not None and sample[self._n_titles :]:
            has_header |= not names.isdisjoint(map(layout.name_of, sample[self._n_titles]))
        self.load(has_header=has_header)

    def load(self, *, has_header: bool) -> None:
        """Read the columns, taking the first row after any titles as their header or as data."""
        self.has_header = has_header
        top = islice(self._rows(), self._n_titles, None)
        first, second = next(top, []), next(top, [])
        # R's write.table numbers the rows, under no title.
        is_numbered = second[:1] == ["1"] and len(second) == len(first) + 1 and second[-1]
        if has_header and is_numbered and self._delimiter != ",":
            first = ["", *first]
        rows = islice(self._rows(), self._n_titles + has_header, None)
        places: list[dict[str, int]] = [defaultdict(count().__next__) for _ in first]
        codes: list[list[NDArray[np.int64]]] = [[] for _ in first]
        lengths: set[int] = set()
        while block := list(islice(rows, _BLOCK)):
            lengths.update(map(len, block))
            by_column = list(zip_longest(*block, fillvalue=""))
            if max(lengths) > len(first) and (
                len(lengths) > 1 or any(map(any, by_column[len(first) :]))
            ):
                raise self._too_wide(len(first))
            by_column += [("",) * len(block)] * (len(first) - len(by_column))
            for cells, place, blocks in zip(by_column, places, codes, strict=False):
                blocks.append(np.fromiter(map(place.__getitem__, cells), np.int64, len(cells)))
        if not lengths:
            raise ValueError("expected a table with rows of edges or amounts; it has none.")
        titles = first if has_header else [""] * len(first)
        every = map(Column, map(str.strip, titles), map(list, places), map(np.concatenate, codes))
        self.columns = [each for each in every if each.title or "".join(each.cells).strip()]

    def named(self, *names: str) -> list[Column]:
        """Return the columns that have one of these names."""
        return [column for column in self.columns if column.name in names]

    def chosen(self, key: str | int, parameter: str) -> Column:
        """Return the column that the user asked for, by name or by its place from 0."""
        found = self.named(layout.name_of(key)) if isinstance(key, str) else []
        if not found and str(key).isdecimal():
            found = self.columns[int(key) :][:1]
        if len(found) != 1:
            raise ValueError(
                f"{option(parameter)} must be one column of {self.in_words(self.columns)}; "
                f"got {key!a}."
            )
        return found[0]

    def in_words(self, columns: list[Column]) -> str:
        """List columns as the user would ask for them."""
        return ", ".join(ascii(each.title or self.columns.index(each)) for each in columns)

    def numerals(self, column: Column, what: str) -> list[str]:
        """Return the column's cells as Python spells numbers. One decimal mark must fit all."""
        is_plain = self._delimiter in (",", layout.NO_DELIMITER) and self._decimal != ","
        if is_plain and all(map(numerals.PLAIN.fullmatch, column.cells)):
            return column.cells
        if len(signs := {*numerals.CURRENCY.findall(" ".join(column.cells))}) > 1:
            raise ValueError(f"expected amounts in one currency; got {sorted(signs)!a}.")
        readings: list[list[Any]] = [
            [numerals.spelled_plainly(cell, mark) for cell in column.cells]
            for mark in ([self._decimal] if self._decimal else numerals.MARKS)
        ]
        fitting = [each for each in readings if None not in each]
        if not fitting:
            wrong = max([*each, None].index(None) for each in readings)
            mixed = numerals.is_numeral(column.cells[wrong])
            raise self.expected(column, wrong, what + " with the same decimal mark" * mixed)
        for k, (one, other) in enumerate(zip(fitting[0], fitting[-1], strict=True)):
            if one != other and Decimal(one) != Decimal(other):
                cure = f"It may be {one} or {other}: give {option('decimal')} as '.' or ','."
                raise self.expected(column, k, "a number whose decimal mark is clear", cure)
        return fitting[0]

    def expected(self, column: Column, cell: int, what: str, cure: str = "") -> ValueError:
        """Return the error for the first row that holds ``column.cells[cell]``."""
        line = self.line_of(int(np.argmax(column.codes == cell)))
        return expected(line, what, column.cells[cell], cure)

    def line_of(self, row: int) -> int:
        """Return the line on which a row of data ends. The header is row -1."""
        next(islice(self._rows(), self._n_titles + self.has_header + row, None))
        return self._reader.line_num

    def _rows(self) -> Iterator[list[str]]:
        stream = as_text(self._content, newline="")
        lines = map(str.strip, stream) if self._delimiter == " " else stream
        reader = csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True, strict=True)
        self._reader = reader
        try:
            yield from filter(any, reader)
        except csv.Error as error:
            raise ValueError(
                f"line {reader.line_num}: expected each quote to open or close a cell; {error}."
            ) from None

    def _too_wide(self, width: int) -> ValueError:
        rows = islice(self._rows(), self._n_titles + self.has_header, None)
        wide = [(k, row) for k, row in enumerate(rows) if len(row) > width]
        k, row = next((each for each in wide if any(each[1][width:])), wide[0])
        what = f"{width} cells, as in the {'header' if self.has_header else 'first row'}"
        cure = f"Put a cell in quotes if it holds {self._delimiter!a}."
        return expected(self.line_of(k), what, self._delimiter.join(row), cure)
