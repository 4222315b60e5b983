"""The parameters of one HySyS search, checked and in plain types."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hysysopt.engines.temperatures import N_COLUMNS

CYCLES_PER_STEP = 14
"""The micro-GA's generations each time that the paper's mesh moves its solutions on by one cell.

In the paper this follows from the speed of the two halves. Fourteen comes nearest to its results.
"""

# The cells that users cannot name, and that a fit chooses for its searches.
_INNER_CELLS = "weighting", "parities", "vertex_penalties", "value_annealing"


@dataclass(frozen=True)
class Settings:
    """See `HySySOptimizer`. None stands for "auto", or for a part that is left out."""

    cell: str | None
    row_growth: str
    n_columns: int | None
    temperature_range: tuple[float, float] | None
    population_size: int
    crossover: str | Callable[..., Any] | None
    crossover_rate: float
    mutation_rate: float | None
    hill_climb_steps: int
    migration: str
    migration_rate: float
    n_best: int

    def row_size(self, row: int) -> int:
        """Return the work of a cell in this row of the mesh: bits to invert, or sweeps to make."""
        return 1 << row if self.row_growth == "exponential" else row + 1

    @property
    def n_temperatures(self) -> int:
        """The number of columns of an annealing mesh, each of which has one temperature."""
        return self.n_columns or N_COLUMNS

    @property
    def anneals(self) -> bool:
        """Whether any part of the search needs temperatures."""
        return self.cell in ("auto", "anneal") or self.crossover == "partition"

    @property
    def has_engine(self) -> bool:
        """Whether the mesh schedules an engine, and is not the paper's or a random search."""
        return self.cell in ("auto", "anneal", "tabu", *_INNER_CELLS)

    @property
    def mesh_feeds_micro_ga(self) -> bool:
        return self.migration == "both" and self.migration_rate > 0 and self.crossover is not None

    @property
    def n_climbers(self) -> int:
        """How many members hill climb in a generation of the paper's micro-GA."""
        return (self.population_size - 1) // 2

    @property
    def evaluations_per_generation(self) -> int:
        """The most that one generation of the paper's micro-GA takes."""
        n_pairs = (self.population_size - self.n_climbers) // 2
        return self.n_climbers * self.hill_climb_steps + 3 * n_pairs

    def n_migrants(self, n_solutions: int) -> int:
        """Return how many of these solutions migrate: at least one, unless the rate is 0."""
        return max(round(self.migration_rate * n_solutions), int(self.migration_rate > 0))
