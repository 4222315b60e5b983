"""The paper's mesh: systolic neighbourhood search (SNS and SNS^exp).

Each cell inverts a window of consecutive bits in a solution, and keeps the result if it is better.
The cell's row sets the width of the window, and its column sets the position.
"""

import warnings
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy import uint32
from numpy.typing import NDArray

from hysysopt.core.search import Remaining
from hysysopt.core.throughput import ROUND_SECONDS, ThroughputEstimate
from hysysopt.device.compiling import inline
from hysysopt.device.cpu import Device
from hysysopt.device.rng import draw, new_key
from hysysopt.engines.moves.flips import n_window_widths, window_move
from hysysopt.forms.moves import MoveFunctions, Moves, randomise
from hysysopt.forms.ranks import better
from hysysopt.forms.replicas import Replicas, copy_replica, state_of
from hysysopt.hysys.mesh.base import Mesh, MeshResult, RoundPlan, n_in_memory, result_from
from hysysopt.hysys.settings import Settings

# The mesh is narrowed until the budget lets each solution be created and then pass three cells.
_FEWEST_VISITS = 4
_MOST_SOLUTIONS = 1 << 22
# The fixed time of one visit, and the factor by which visits are slower than the estimates in
# Moves, because each visit finds its solution out of the cache.
_VISIT_SECONDS, _SLOWDOWN = 40e-9, 1.5


class Shape(NamedTuple):
    """The size of the mesh.

    Solution k stays in row ``k % n_rows`` of the mesh, and starts in column ``k // n_rows``.
    """

    n_variables: int
    n_rows: int
    n_columns: int
    widths: NDArray[np.int64]
    """(n_rows,): the number of bits that a cell of each row inverts."""


class FlipMesh(Mesh):
    """Bit-packed solutions that flow along the rows of a torus, through the Moves form.

    The work is one sequence of *visits*, each an evaluation, so that any budget is met exactly.
    Visit v goes to solution ``v % size``. Its first visit creates a solution; each later one
    moves its window on by one position.
    """

    def __init__(
        self,
        moves: Moves,
        settings: Settings,
        budget: int,
        device: Device,
        rng: np.random.Generator,
    ) -> None:
        shape = _fitted_shape(moves, settings, budget, device)
        self._moves, self._settings, self._device, self._rng = moves, settings, device, rng
        self._size = shape.n_rows * shape.n_columns
        self._replicas = Replicas.allocate(moves, self._size, device.empty)
        self._constants = device.upload((moves.data, shape, new_key(rng)))
        self._n_visits = self._n_planned = self._n_since_migration = 0
        self._window_work = moves.move_seconds(float(shape.widths.mean()))
        self._throughput, self._planned_work = ThroughputEstimate(_SLOWDOWN / device.width), 0.0
        self._timed, self._started = False, 0.0
        self.patience = max(self._size * min(moves.n_variables, 64), 20_000)
        self.longest_anneal, self.transfer_seconds = 0, 0.0

    def inject(self, members: Replicas) -> None:
        """Pair random solutions with random members, and keep the better of each pair."""
        count = min(self._settings.n_migrants(self._n_since_migration), self._n_visits)
        self._n_since_migration = 0
        if count:
            rows = self._rng.choice(min(self._n_visits, self._size), count, replace=False)
            chosen = self._rng.integers(len(members.ranks), size=count)
            arrivals = self._device.upload((members, chosen, rows))
            self._device.for_each(_replace_if_better, count, self._replicas, *arrivals)
            self._device.wait()

    def plan(self, remaining: Remaining) -> RoundPlan:
        self._timed = remaining.seconds < np.inf
        creating = self._n_visits < self._size
        work = _VISIT_SECONDS + (self._moves.load_seconds if creating else self._window_work)
        in_time = int(self._throughput.units_in(min(ROUND_SECONDS, remaining.seconds)) / work)
        count = min(self._size, remaining.evaluations, max(in_time, self._device.width))
        self._n_planned, self._planned_work = count, count * work
        return RoundPlan(
            count, count, count * work * self._throughput.seconds, steps=count / self._size
        )

    def start(self) -> None:
        self._started = self._device.clock()
        visit = _visitor(self._moves.functions)
        self._device.for_each(
            visit, self._n_planned, self._replicas, *self._constants, self._n_visits
        )

    def wait(self) -> MeshResult | None:
        if not self._n_planned:
            return None
        device = self._device
        device.wait()
        finished = device.clock()
        if self._timed:
            self._throughput.record(self._planned_work, finished - self._started)
        self._n_visits += self._n_planned
        self._n_since_migration = self._n_planned
        settings, replicas = self._settings, self._replicas
        ranks = device.download(replicas.ranks[: min(self._n_visits, self._size)])
        n_emigrants = settings.n_migrants(len(ranks)) if settings.mesh_feeds_micro_ga else 0
        counts = n_emigrants, settings.n_best, self._moves.n_variables
        result = result_from(replicas.bits, ranks, *counts, device)
        self.transfer_seconds += device.clock() - finished
        return result


def _fitted_shape(moves: Moves, settings: Settings, budget: int, device: Device) -> Shape:
    """Return the paper's shape, or with a warning the widest that fits the budget and memory."""
    n = moves.n_variables
    n_rows = n_window_widths(n) if settings.row_growth == "exponential" else n
    n_columns = settings.n_columns or n
    room, reason = min(
        (budget // _FEWEST_VISITS, f"the budget of {budget:,} evaluations"),
        (min(n_in_memory(moves, device), _MOST_SOLUTIONS), "memory"),
    )
    if n_rows * n_columns > max(room, 1):
        full = f"{n_rows:,} x {n_columns:,}"
        n_rows = min(n_rows, max(room, 1))
        n_columns = max(room // n_rows, 1)
        warnings.warn(
            f"The mesh narrows from {full} to {n_rows:,} x {n_columns:,} cells to fit {reason}.",
            stacklevel=2,
        )
    widths = np.fromiter(map(settings.row_size, range(n_rows)), np.int64, n_rows)
    return Shape(n, n_rows, n_columns, widths)


@cache
def _visitor(functions: MoveFunctions) -> Callable[..., None]:
    load, try_window = functions.load, window_move(functions)

    def visit(item: int, arguments: tuple[Replicas, Any, Shape, uint32, int]) -> None:
        """Make visit number ``n_earlier + item``: create a solution, or try its next window.

        Each item, or GPU thread, writes one row of ``replicas``. A launch has at most as many items
        as there are solutions, so no two items share a row.
        """
        replicas, data, shape, key, n_earlier = arguments
        n, size = shape.n_variables, shape.n_rows * shape.n_columns
        step, solution = divmod(n_earlier + item, size)
        if step == 0:
            state = state_of(replicas, solution)
            randomise(state.bits, n, draw(key, solution))
            replicas.ranks[solution, 0], replicas.ranks[solution, 1] = load(data, state)
        else:
            column, row = divmod(solution, shape.n_rows)
            # With fewer columns than variables, the windows start evenly spaced. They advance by
            # one bit at each step, so they still reach every position.
            first = (column * n // shape.n_columns + step - 1) % n
            try_window(data, replicas, solution, n, first, shape.widths[row])

    return inline(visit)


@inline
def _replace_if_better(
    item: int, arguments: tuple[Replicas, Replicas, NDArray[np.int64], NDArray[np.int64]]
) -> None:
    """Overwrite replica ``rows[item]`` with member ``chosen[item]``, if the member is better.

    ``chosen`` and ``rows`` are (n_items,). The entries of ``rows`` are distinct, so each item, or
    GPU thread, owns one row of ``replicas``. Nothing else is written.
    """
    replicas, members, chosen, rows = arguments
    member, row = chosen[item], rows[item]
    violation, cost = members.ranks[member, 0], members.ranks[member, 1]
    if better(violation, cost, replicas.ranks[row, 0], replicas.ranks[row, 1]):
        copy_replica(members, member, replicas, row)
