"""A few solutions on the host, and the operations on them that cost evaluations."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hysysopt.device.compiling import Kernel, inline
from hysysopt.device.rng import new_key
from hysysopt.engines.moves.flips import hill_climb
from hysysopt.forms.moves import Bits, MoveFunctions, Moves, pack
from hysysopt.forms.ranks import best_first
from hysysopt.forms.replicas import Replicas, state_of

CALL_SECONDS = 30e-6
"""The interpreter's overhead for one call of a kernel."""


class Population:
    """The members of a population, in rows 0 to ``size - 1`` of ``replicas``.

    Row ``size`` is a spare, for a child or another temporary solution.

    Attributes
    ----------
    budget : int
        Evaluations left in this round. Each operation subtracts what it uses.
    modelled_seconds : float
        The estimated time of the work so far. Unlike measured time, it is the same in every run.
    """

    def __init__(
        self, moves: Moves, size: int, rng: np.random.Generator, first: Replicas | None = None
    ) -> None:
        """``first`` are members that have been evaluated already."""
        self.moves, self.size, self.rng = moves, size, rng
        self.replicas = Replicas.allocate(moves, size + 1)
        self.n_members = len(first.ranks) if first else 0
        if first:
            self.replicas.assign(slice(self.n_members), first, slice(None))
        self.budget = 0
        self.modelled_seconds = 0.0

    @property
    def load_seconds(self) -> float:
        return CALL_SECONDS + self.moves.load_seconds

    def members(self) -> Replicas:
        """Return a view of the rows that hold a member."""
        return self.replicas.first(self.n_members)

    def order(self) -> NDArray[np.intp]:
        """Return the members' rows, best first."""
        return best_first(self.replicas.ranks[: self.n_members])

    def rank(self, row: int) -> list[Any]:
        """Return ``[violation, cost]`` as Python numbers, so that two ranks compare exactly."""
        return self.replicas.ranks[row].tolist()

    def charge(self, n_evaluations: int, seconds: float) -> None:
        """Record work that was done."""
        self.budget -= n_evaluations
        self.modelled_seconds += seconds

    def put(self, row: int, bits: Bits) -> None:
        """Set a row and evaluate it in full. The budget must have an evaluation left."""
        self.replicas.bits[row] = bits
        _loader(self.moves.functions)(self.moves.data, self.replicas, int(row))
        self.charge(1, self.load_seconds)

    def admit(self, bits: Bits) -> None:
        """Add a member, where there is room for one."""
        self.put(self.n_members, bits)
        self.n_members += 1

    def copy(self, source: int, target: int) -> None:
        """Set a row from another, which takes no evaluation."""
        self.replicas.assign(target, self.replicas, source)

    def climb(self, row: int, n_steps: int) -> None:
        """Hill climb from one row by random flips: ``n_steps``, or as many as the budget allows."""
        moves, n_steps = self.moves, int(min(n_steps, self.budget))
        n, key = moves.n_variables, new_key(self.rng)
        _climber(moves.functions)(moves.data, self.replicas, int(row), n, n_steps, 1, key)
        self.charge(n_steps, CALL_SECONDS + n_steps * moves.move_seconds(1))

    def random_bits(self) -> Bits:
        """Return a uniformly random solution."""
        return pack(self.rng.integers(2, size=self.moves.n_variables, dtype=np.uint8))

    def mutated(self, bits: Bits, rate: float) -> Bits:
        """Return a copy in which each bit is inverted with probability ``rate``."""
        n = self.moves.n_variables
        places = self.rng.choice(n, self.rng.binomial(n, rate), replace=False)
        mutant = bits.copy()
        np.bitwise_xor.at(mutant, places >> 5, (1 << (places & 31)).astype(np.uint32))
        return mutant


def row_loader(functions: MoveFunctions) -> Callable[..., None]:
    """Return the function with which kernels evaluate a solution in full."""
    load = functions.load

    def load_row(data: Any, replicas: Replicas, row: int) -> None:
        """Evaluate one row of ``replicas`` from its bits, and write its sums and its rank."""
        replicas.ranks[row, 0], replicas.ranks[row, 1] = load(data, state_of(replicas, row))

    return inline(load_row)


@cache
def _loader(functions: MoveFunctions) -> Kernel:
    return Kernel(row_loader(functions))


@cache
def _climber(functions: MoveFunctions) -> Kernel:
    return Kernel(hill_climb(functions))
