"""Choosing the variables that an exact crossover leaves free. All others keep the best's values."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.forms.programs.program import IntegerProgram, Integers

# A variable on which the parents differ counts as if its reduced cost were this many times smaller.
_DISAGREEMENT = 4.0
# The logarithm of each reduced cost is blurred by this much, so that no two choices are the same.
_BLUR = 0.5


class Relaxation(NamedTuple):
    """The optimum of the LP relaxation."""

    x: NDArray[np.float64]
    reduced_costs: NDArray[np.float64]


class FreeVariables:
    """Two ways to choose about ``size`` variables. Each returns a mask."""

    def __init__(self, program: IntegerProgram, rng: np.random.Generator) -> None:
        self._rows = (program.matrix != 0).astype(np.float32)[:, : program.n_variables]
        self._columns, self._rng = self._rows.T.tocsr(), rng
        self._one_hot: sp.csr_array = self._rows[program.counts() == 1]
        self._lower = program.lower

    def doubtful(
        self, best: Integers, mate: Integers, relaxation: Relaxation | None, size: int
    ) -> NDArray[np.bool_]:
        """Choose first where the LP optimum differs from the best, and then by least reduced cost.

        Those where the mate differs are favoured. This combines RINS (Danna and others, 2005) with
        crossover (Rothberg, 2007).
        """
        n = len(best)
        keys = self._rng.lognormal(0, _BLUR, n) / np.where(best != mate, _DISAGREEMENT, 1)
        if relaxation:
            sizes = abs(relaxation.reduced_costs)
            keys *= sizes + 1e-6 * (sizes.mean() or 1.0)
            keys[abs(relaxation.x - best) > 1e-6] *= 1e-6
        is_free = np.zeros(n, bool)
        is_free[np.argpartition(keys, size)[:size]] = True
        return self._with_their_ones(is_free, best)

    def connected(
        self, best: Integers, mate: Integers, relaxation: Relaxation | None, size: int
    ) -> NDArray[np.bool_]:
        """Choose whole rows, each sharing a variable with an earlier one.

        The first has a variable on which the best differs from the mate or the LP optimum.
        """
        rng, is_free = self._rng, np.zeros(len(best), bool)
        differs = (best != mate) | (abs(relaxation.x - best) > 0.5 if relaxation else False)
        roots = np.flatnonzero(differs if differs.any() else ~is_free)
        is_reached, lengths = np.zeros(self._rows.shape[0], bool), np.diff(self._rows.indptr)
        latest = roots[:0]
        while (room := size - int(is_free.sum())) > 0:
            rows = np.unique(self._columns[latest].indices)
            rows = rng.permutation(rows[~is_reached[rows]])
            # Only some rows are followed at a time, so that long ones cannot take all the room.
            rows = rows[: np.searchsorted(lengths[rows].cumsum(), max(room, size // 8) / 4) + 1]
            is_reached[rows] = True
            new = np.unique(self._rows[rows].indices)
            is_free[rng.permutation(new[~is_free[new]])[:room]] = True
            if not rows.size:
                left = roots[~is_free[roots]]
                is_free[
                    rng.choice(left if left.size else np.flatnonzero(~is_free), 1 + size // 64)
                ] = True
            latest = np.flatnonzero(is_free)
        return self._with_their_ones(is_free, best)

    def _with_their_ones(self, is_free: NDArray[np.bool_], best: Integers) -> NDArray[np.bool_]:
        """Also free the 1 of each one-hot row that has a free variable, which it would block."""
        is_open = (self._one_hot @ is_free > 0) @ self._one_hot > 0
        return is_free | (is_open & (best == 1))
