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
from hysysopt.device.compiling import inline, signed
from hysysopt.device.cpu import Device
from hysysopt.device.rng import below, draw, new_key
from hysysopt.engines.moves.flips import n_window_widths, window_move
from hysysopt.forms.moves import MoveFunctions, Moves, randomise
from hysysopt.forms.ranks import better
from hysysopt.forms.replicas import Replicas, copy_replica, state_of
from hysysopt.hysys.mesh.base import Mesh, MeshResult, RoundPlan, n_in_memory, result_from
from hysysopt.hysys.settings import CYCLES_PER_STEP, Settings

# The mesh is narrowed until the budget lets each solution be created and then pass three cells.
_FEWEST_VISITS = 4
_MOST_SOLUTIONS = 1 << 22
# The fixed time of one visit, and the factor by which visits are slower than the estimates in
# Moves, because each visit finds its solution out of the cache.
_VISIT_SECONDS, _SLOWDOWN = 40e-9, 1.5
# A round has at most this many times the visits of the one before.
_GROWTH = 3
# The most memory for the micro-GA's members at all the steps of a round.
_HISTORY_BYTES = 1 << 22


class Shape(NamedTuple):
    """The size of the mesh.

    Solution k stays in row ``k % n_rows`` of the mesh, and starts in column ``k // n_rows``.
    """

    n_variables: int
    n_rows: int
    n_columns: int
    widths: NDArray[np.int64]
    """(n_rows,): the number of bits that a cell of each row inverts."""


class Migrants(NamedTuple):
    """The solutions that may enter the mesh in the steps of one round."""

    replicas: Replicas
    """``size`` rows for each step. If there are more steps, those get the last such rows."""
    size: int
    threshold: int
    """Before a visit, a solution is compared with a migrant if 32 random bits are below this."""


class FlipMesh(Mesh):
    """Bit-packed solutions that flow along the rows of a torus, through the Moves form.

    The work is one sequence of *visits*, each an evaluation, so that any budget is met exactly.
    Visit v goes to solution ``v % size``. Its first visit creates a solution; each later one
    moves its window on by one position.

    A round makes many steps, with a migration before each. For that the micro-GA runs one round
    ahead, and records its members at each step. In the paper's setting it takes nothing from the
    mesh, so the mesh meets nearly the same members as if it had waited for them at each step.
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
        self._moves, self._settings, self._device = moves, settings, device
        self._size = shape.n_rows * shape.n_columns
        self._replicas = Replicas.allocate(moves, self._size, device.empty)
        self._constants = device.upload((moves.data, shape, new_key(rng)))
        self._migrants = Migrants(self._replicas, 0, 0)
        self._n_visits = self._n_planned = 0
        self._n_next = self._size
        self._window_work = moves.move_seconds(float(shape.widths.mean()))
        self._throughput, self._planned_work = ThroughputEstimate(_SLOWDOWN / device.width), 0.0
        self._timed, self._started = False, 0.0
        self.patience = max(self._size * min(moves.n_variables, 64), 20_000)
        self.longest_anneal, self.transfer_seconds = 0, 0.0

    def inject(self, members: Replicas) -> None:
        """Offer one population, or one for each step of the next round, one after the other."""
        size = min(len(members.ranks), self._settings.population_size)
        threshold = round(self._settings.migration_rate * 2**32)
        self._migrants = Migrants(self._device.upload(members), size, threshold)

    def plan(self, remaining: Remaining) -> RoundPlan:
        self._timed = remaining.seconds < np.inf
        creating = self._n_visits < self._size
        work = _VISIT_SECONDS + (self._moves.load_seconds if creating else self._window_work)
        # A solution's visits follow each other, so a mesh may be too small to fill the device.
        work *= max(self._device.width / self._size, 1) * self._device.slowdown
        in_time = int(self._throughput.units_in(min(ROUND_SECONDS, remaining.seconds)) / work)
        most = max(in_time, min(self._device.width, self._size))
        count = self._n_planned = min(self._n_next, remaining.evaluations, most)
        self._planned_work = count * work
        self._n_next = self._visits_after(count, remaining.evaluations - count, most)
        reserved = min(count + self._n_next * bool(self._settings.crossover), remaining.evaluations)
        seconds = self._planned_work * self._throughput.seconds
        return RoundPlan(count, reserved, seconds, steps=self._n_next / self._size)

    def _visits_after(self, count: int, evaluations: int, most: int) -> int:
        """Return the visits of the next round, given those of this one and what it leaves.

        Rounds start short and grow, so that an easy problem ends early.
        """
        settings, size = self._settings, self._size
        visits = min(max(_GROWTH * count, size), most)
        is_papers = settings.crossover == "two_point" and not settings.mesh_feeds_micro_ga
        if self._moves.is_opaque or (settings.crossover and not is_papers):
            # A user's function or another crossover may be far slower than any estimate, and the
            # micro-GA gets its migrants only between rounds. So a round is at most one step.
            visits = min(visits, size, evaluations // 2 if settings.crossover else size)
        elif is_papers:
            per_step = CYCLES_PER_STEP * settings.evaluations_per_generation
            seconds = per_step * (_VISIT_SECONDS + self._window_work)
            step_bytes = settings.population_size * Replicas.row_bytes(self._moves)
            n_steps = max(min(ROUND_SECONDS / seconds, _HISTORY_BYTES / step_bytes), 1)
            visits = min(visits, int(n_steps * size), evaluations * size // (size + per_step))
        return max(visits, 1)

    def start(self) -> None:
        self._started, visits = self._device.clock(), (self._n_visits, self._n_planned)
        arguments = self._replicas, *self._constants, self._migrants, visits
        count = min(self._n_planned, self._size)
        self._device.for_each(_visit_body(self._moves.functions), count, *arguments)

    def wait(self) -> MeshResult | None:
        if not self._n_planned:
            return None
        device = self._device
        device.wait()
        finished = device.clock()
        if self._timed:
            self._throughput.record(self._planned_work, finished - self._started)
        self._n_visits += self._n_planned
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
def _visit_body(functions: MoveFunctions) -> Callable[..., None]:
    load, try_window = functions.load, window_move(functions)

    def visit(
        item: int, arguments: tuple[Replicas, Any, Shape, uint32, Migrants, tuple[int, int]]
    ) -> None:
        """Make one solution's share of ``n_visits`` visits, from number ``n_earlier + item`` on.

        Each item, or GPU thread, writes one row of ``replicas``. A launch has at most as many items
        as there are solutions, so no two items share a row.
        """
        replicas, data, shape, key, migrants, (n_earlier, n_visits) = arguments
        n, size = shape.n_variables, shape.n_rows * shape.n_columns
        first_step, solution = divmod(n_earlier + item, size)
        column, row = divmod(solution, shape.n_rows)
        # With fewer columns than variables, the windows start evenly spaced. They advance by one
        # bit at each step, so they still reach every position.
        first, own = (column * n // shape.n_columns + first_step - 1) % n, draw(key, solution)
        for k in range((n_visits - item + size - 1) // size):
            if first_step + k == 0:
                state = state_of(replicas, solution)
                randomise(state.bits, n, own)
                replicas.ranks[solution, 0], replicas.ranks[solution, 1] = load(data, state)
            else:
                chance = draw(draw(own, -1), first_step + k)
                if signed(chance) < migrants.threshold:
                    _replace_if_better(replicas, solution, migrants, k, draw(chance, 0))
                try_window(data, replicas, solution, n, first, shape.widths[row])
            first = first + 1 if first + 1 < n else 0

    return inline(visit)


@inline
def _replace_if_better(
    replicas: Replicas, row: int, migrants: Migrants, step: int, chance: uint32
) -> None:
    """Overwrite a row with a random migrant of this step of the round, if that is better."""
    ranks, size = migrants.replicas.ranks, migrants.size
    chosen = min(step * size, len(ranks) - size) + below(chance, size)
    if better(ranks[chosen, 0], ranks[chosen, 1], replicas.ranks[row, 0], replicas.ranks[row, 1]):
        copy_replica(migrants.replicas, chosen, replicas, row)
