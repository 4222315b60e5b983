"""Constraint weighting of a program, as an `Engine`. `weighting_steps` describes the search."""

import numpy as np
import scipy.sparse as sp
from numpy import int32, int64, uint32

from hysysopt.device.cpu import Device
from hysysopt.engines.engine import Scoring
from hysysopt.engines.integer.base import PersistentEngine
from hysysopt.engines.integer.replicas import rows_for
from hysysopt.engines.integer.scores import Cache, IndexedSet, Members
from hysysopt.engines.integer.weighting_steps import Weighting, start_weighting, weigh_rows
from hysysopt.engines.schedule import Segment
from hysysopt.forms.form import CompiledProgram
from hysysopt.forms.moves import Bits
from hysysopt.forms.programs.layout import Layout
from hysysopt.forms.rows import reduced_by_row, row_of_entries

_EVALUATION_SECONDS = 7e-9


class WeightingEngine(PersistentEngine):
    """An evaluation is the reading or the update of one score."""

    def __init__(self, compiled: CompiledProgram, wanted: int, device: Device) -> None:
        super().__init__(compiled, wanted, device)
        layout, n, size = compiled.layout, self._n, self.n_replicas

        def empty_set(length: int) -> IndexedSet:
            items, places = (rows_for(device, size, length, int32) for _ in range(2))
            return IndexedSet(items, places, rows_for(device, size, 1, int64))

        scores, soft_scores = (rows_for(device, size, 2 * n, float) for _ in range(2))
        cache = Cache(scores, soft_scores, empty_set(len(layout.rows.lb)), empty_set(n))
        members = device.upload(_members_of(layout))
        usual_cost = max(float(np.abs(layout.linear, dtype=float).mean()), 1.0)
        self._state = Weighting(self._layout, members, self._replicas, cache, usual_cost)
        self.work = self._work(_EVALUATION_SECONDS * n)

    def advance(self, segment: Segment, scoring: Scoring) -> None:
        arguments = self._state, segment
        self._device.for_each_block(weigh_rows, self._n_used, self._block_size, *arguments)

    def _start(self, count: int, solutions: Bits | None, key: uint32) -> None:
        arguments = self._state, self._starts(count, solutions)
        self._device.for_each_block(start_weighting, count, self._block_size, *arguments)


def _members_of(layout: Layout) -> Members:
    entries, n = layout.entries, layout.n_variables
    indptr = np.append(layout.variables["first"][:n], len(entries.rows)).astype(int64)
    arrays = entries.coefficients, entries.rows.astype(int64), indptr
    matrix = sp.csc_array(arrays, (len(layout.rows.lb), n)).tocsr()
    reaches = reduced_by_row(np.maximum, matrix, abs(matrix.data), 0)
    if entries.products.size:
        matrix.data[:], reaches[:] = 0, np.iinfo(int64).max >> 1
        matrix.sum_duplicates()
    order = np.arange(matrix.nnz)
    if (matrix.data != matrix.data[:1]).any():
        order = np.lexsort((matrix.data, row_of_entries(matrix)))
    variables = matrix.indices[order].astype(uint32)
    return Members(matrix.indptr.astype(uint32), variables, matrix.data[order], reaches)
