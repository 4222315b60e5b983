"""Slack variables: those that cost nothing, and only make one row come out even."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray


def without_gaps(candidates: sp.csr_array, ranges: NDArray[np.int64]) -> sp.csr_array:
    """Return those entries of each row whose sums can be any integer between their extremes.

    ``ranges`` (n_variables,) says how many steps of 1 each variable can take.
    """
    entries, reach = candidates.tocoo(), np.zeros(candidates.shape[0], np.int64)
    is_kept = np.zeros(entries.nnz, bool)
    for own in _smallest_first(entries):
        rows, sizes = entries.row[own], abs(entries.data[own])
        is_kept[own] = sizes <= reach[rows] + 1
        reach[rows] += is_kept[own] * sizes * ranges[entries.col[own]]
    kept = entries.data[is_kept], (entries.row[is_kept], entries.col[is_kept])
    return sp.csr_array(kept, entries.shape)


def fill(
    x: NDArray[Any], slack: sp.csr_array, gaps: NDArray[np.int64], lower: Any, upper: Any
) -> None:
    """Set the slack variables of the stack ``x``, given their entries from `without_gaps`.

    Their sum in each row becomes its least plus ``gaps`` (k, n_rows), or as near to that as it can.
    """
    entries, gaps = slack.tocoo(), np.maximum(gaps, 0)
    for own in reversed(list(_smallest_first(entries))):
        rows, columns, coefficients = entries.row[own], entries.col[own], entries.data[own]
        steps = np.minimum(gaps[:, rows] // abs(coefficients), (upper - lower)[columns])
        gaps[:, rows] -= steps * abs(coefficients)
        x[:, columns] = np.where(coefficients > 0, lower[columns] + steps, upper[columns] - steps)


def _smallest_first(entries: sp.coo_array) -> Iterator[NDArray[np.intp]]:
    """Yield the smallest entry of each row, then the second smallest of each, and so on."""
    order = np.lexsort((abs(entries.data), entries.row))
    rows = entries.row[order]
    places = np.arange(len(rows)) - rows.searchsorted(rows)
    yield from np.split(order[np.argsort(places, kind="stable")], np.bincount(places).cumsum()[:-1])
