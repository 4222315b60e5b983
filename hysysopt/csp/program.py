"""A network as two int32 arrays: the code that kernels read, and the cells of the root."""

import math
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hysysopt.csp.fixpoint import GROUP_BITS
from hysysopt.csp.labelling import MAX, NO_SCORE, PLACE_SIZE, Order
from hysysopt.csp.network import LARGEST, Event, Kind, Network, Propagator
from hysysopt.csp.phases import Phase
from hysysopt.csp.propagators.distinct import first_scratch
from hysysopt.csp.propagators.row import CONSTANT_SPLIT
from hysysopt.csp.store import (
    BEST_PLACE,
    BEST_SCORE,
    CULPRIT,
    CURSOR,
    N_NOTES,
    NO_WORDS,
    QUEUE_ENDS,
    VARIABLE_SIZE,
    VICTIM,
    Layout,
)

_FIRST_VARIABLE = (QUEUE_ENDS + 2 * len(Kind) + 1) // 2
# A longer propagator runs only when the short ones of all kinds are done.
_SHORT = 4
_MOST_PROPAGATORS, _MOST_CODE = 1 << (31 - GROUP_BITS), 2**31 - 1
_CELLS_APART = 32
_WORK_A_TERM = {Kind.SUPPORT: 40, Kind.HALL: 4, Kind.MATCHING: 20}
_Array = NDArray[np.int64]


class Program(NamedTuple):
    code: NDArray[np.int32]
    root: NDArray[np.int32]
    """Not yet propagated: every propagator is in its queue."""
    layout: Layout
    order: Order
    views: _Array
    """What each view of the network is called here."""
    most_depth: int


class _Sections:
    """An array that is laid out part by part."""

    def __init__(self) -> None:
        self.end = 0
        self._parts: list[_Array] = []

    def add(self, part: Any) -> int:
        """Return where the part begins. An int64 array may still be filled in afterwards."""
        self._parts.append(np.asarray(part, np.int64).reshape(-1))
        self.end += self._parts[-1].size
        return self.end - self._parts[-1].size

    def joined(self) -> NDArray[np.int32]:
        return np.concatenate(self._parts).astype(np.int32)


def assemble(network: Network, phases: list[Phase]) -> Program:
    """Number the fixed variables first, so that backtracking need not copy them."""
    propagators = [] if network.is_failed else sorted(network.propagators, key=_group_of)
    lowers = np.array([min(max(each, -LARGEST), LARGEST) for each in network.lowers]).reshape(-1, 2)
    is_open = lowers.sum(axis=1) < 0
    by_number = is_open.argsort(kind="stable")
    views = (2 * (by_number.argsort() + _FIRST_VARIABLE)[:, None] + (0, 1)).ravel()
    n_variables, n_open = _FIRST_VARIABLE + len(lowers), int(is_open.sum())
    n_fixed = n_variables - n_open

    cells, code = _Sections(), _Sections()
    cells.add(header := np.zeros(2 * _FIRST_VARIABLE, np.int64))
    cells.add(lowers[by_number])
    notes = cells.add(note_cells := np.zeros(N_NOTES, np.int64))
    code.add(variables := np.full((n_variables, VARIABLE_SIZE), NO_WORDS))
    for variable, n_values in network.most_holes.items():
        low, high = lowers[variable, 0], -lowers[variable, 1]
        if 2 <= high - low < n_values:
            first = cells.add(np.full((high >> 5) - (low >> 5) + 1, -1))
            variables[views[2 * variable] >> 1, 0] = first - (low >> 5)
    asleep = cells.add(np.full(-(-len(propagators) // 32), -1))
    events = cells.add(np.zeros(n_open))
    weights = cells.add(degrees := np.ones(n_open, np.int64))
    touched = cells.add(np.zeros(n_open))
    queue = cells.add(np.arange(len(propagators)))
    propagators = [_with_scratch(each, cells) for each in propagators]
    cells.add(np.zeros(-cells.end % _CELLS_APART))

    rows, group_numbers = _add_rows(propagators, views, code)
    starts = np.flatnonzero(np.diff(group_numbers, prepend=-1, append=-1))
    header[QUEUE_ENDS:][: max(len(starts) - 1, 0)] = queue + starts[1:]
    groups = code.add(_groups(propagators, starts, queue))
    watched, keys = _watches(propagators, group_numbers, views, 2 * n_fixed)
    ranked, n_events = np.lexsort((keys, watched)), len(Event)
    limits = np.searchsorted(watched[ranked], np.arange(n_events * n_variables + 1))
    limits += code.add(keys[ranked])
    variables[:, 1:-1], variables[:, -1] = (
        limits[:-1].reshape(-1, n_events),
        limits[n_events::n_events],
    )
    degrees += (variables[:, -1] - variables[:, 1])[n_fixed:] - 1
    for each in propagators:
        if each.kind == Kind.EXCLUSION and each.constant < 0 and is_open[each.subject >> 1]:
            degrees[(views[each.subject] >> 1) - n_fixed] += len(each.views) - 1
    degrees.clip(0, 2**19, out=degrees)

    order = _add_order(phases, views, code)
    if len(propagators) > _MOST_PROPAGATORS or code.end > _MOST_CODE:
        raise MemoryError(f"A model may have at most {_MOST_PROPAGATORS:,} propagators.")
    header[[BEST_SCORE, BEST_PLACE, CULPRIT, VICTIM]] = NO_SCORE, NO_SCORE, -1, network.is_failed
    note_cells[CURSOR] = order.first
    layout = Layout(
        saved=2 * n_fixed,
        notes=notes,
        asleep=asleep,
        saved_end=events,
        events=events - n_fixed,
        weights=weights - n_fixed,
        touched=touched,
        propagators=rows,
        groups=groups,
        n_groups=max(len(starts) - 1, 0),
    )
    spans = -lowers.sum(axis=1)
    depths = (
        1 if phase.value_rule <= MAX else int(spans[view >> 1]).bit_length()
        for phase in phases
        for view in phase.views
    )
    return Program(code.joined(), cells.joined(), layout, order, views, sum(depths))


def _group_of(propagator: Propagator) -> int:
    is_short = len(propagator.views) <= _SHORT and propagator.kind < Kind.ELEMENT
    is_late = not is_short and propagator.kind not in (Kind.EXCLUSION, Kind.MEMBER, Kind.CLAUSE)
    return propagator.kind + len(Kind) * is_late


def _with_scratch(propagator: Propagator, cells: _Sections) -> Propagator:
    if propagator.kind < Kind.HALL:
        return propagator
    n = len(propagator.views)
    return propagator._replace(numbers=[cells.add(first_scratch(propagator.kind, n))] * n)


def _add_rows(propagators: list[Propagator], views: _Array, code: _Sections) -> tuple[int, _Array]:
    """Return where the rows begin, and the number of each propagator's group."""
    term_views: list[int] = []
    term_numbers: list[int] = []
    firsts: dict[int, int] = {}
    rows = []
    for each in propagators:
        first = firsts.get(id(each.views)) if each.numbers is None else None
        if first is None:
            first = firsts[id(each.views)] = code.end + 2 * len(term_views)
            term_views += each.views
            term_numbers += each.numbers or [0] * len(each.views)
        constant = divmod(each.constant, 1 << CONSTANT_SPLIT)
        rows.append((each.subject, each.other, first, first + 2 * len(each.views), *constant))
    code.add(np.column_stack([views[np.array(term_views, np.int64)], term_numbers]))
    table = np.array(rows, np.int64).reshape(-1, 6)
    table[:, :2] = views[table[:, :2]]
    group_numbers = np.unique([*map(_group_of, propagators)], return_inverse=True)[1]
    return code.add(table), group_numbers


def _groups(propagators: list[Propagator], starts: _Array, queue: int) -> list[tuple[int, ...]]:
    """Return the code of each group, and then the end of the last queue."""
    groups = []
    for first, end in pairwise(starts):
        kind = propagators[first].kind
        n_terms = sum(len(each.views) for each in propagators[first:end]) / (end - first)
        groups.append((kind, queue + first, 4 + math.ceil(n_terms) * _WORK_A_TERM.get(kind, 1)))
    return [*groups, (0, queue + len(propagators), 0)]


def _watches(
    propagators: list[Propagator], group_numbers: _Array, views: _Array, first_open: int
) -> tuple[_Array, _Array]:
    """Return, for each open variable that a propagator watches, its event and that watcher."""
    watching = [
        [each.subject] if each.kind == Kind.EXCLUSION else {each.subject, each.other, *each.views}
        for each in propagators
    ]
    numbers = np.arange(len(propagators)).repeat([*map(len, watching)] or 0)
    watched = views[np.fromiter(chain.from_iterable(watching), np.int64)]
    numbers, watched = numbers[watched >= first_open], watched[watched >= first_open]
    events = np.array([each.event for each in propagators], np.int64)[numbers]
    return len(Event) * (watched >> 1) + events, numbers << GROUP_BITS | group_numbers[numbers]


def _add_order(phases: list[Phase], views: _Array, code: _Sections) -> Order:
    first = auxiliary = code.end
    for phase in phases:
        end = code.end + PLACE_SIZE * len(phase.views)
        code.add(
            [(view, end, phase.variable_rule, phase.value_rule) for view in views[phase.views]]
        )
        auxiliary = end if phase.is_decisive else auxiliary
    return Order(first, auxiliary, code.end)
