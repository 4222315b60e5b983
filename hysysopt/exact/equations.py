"""Solving a program's equations over few bits by meeting in the middle (Horowitz and Sahni, 1974).

A local search hardly ever meets several dense equations at once, as in a market split. Here every
variable that has a cost is put at its cheapest value, so any feasible solution is optimal.
"""

import math

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.search import Presolved, Remaining
from hysysopt.core.solution_pool import measured
from hysysopt.exact.search import FINDER
from hysysopt.forms.exact import bits_of
from hysysopt.forms.programs.encoding import Encoding
from hysysopt.forms.programs.program import IntegerProgram, Integers
from hysysopt.problems.bits import BitProblem

_MOST_BITS, _SUM_SECONDS, _SHARE_OF_LIMITS = 44, 200e-9, 0.5
# Equations that probably have more than 2 to this power solutions are easy for the search.
_MOST_SPARE_BITS = 12
_MOST_CHECKED, _MOST_CHECKED_ENTRIES = 1024, 1 << 22


def cheapest_solution(
    problem: BitProblem, program: IntegerProgram, remaining: Remaining
) -> Presolved:
    """Return a solution of the problem's program in which every cost is at its least, if found."""
    if not (program.has_linear_cost and program.has_linear_rows):
        return Presolved()
    encoding = Encoding.between(program.lower, program.upper)
    costs = program.linear[encoding.variables]
    free = np.flatnonzero((costs == 0) & (encoding.steps > 0))
    n_sums = 2 << min(len(free), _MOST_BITS) // 2
    allowed = _SHARE_OF_LIMITS * min(remaining.evaluations, remaining.seconds / _SUM_SECONDS)
    if not 2 <= len(free) <= _MOST_BITS or n_sums > allowed:
        return Presolved()
    equations, bits = program.with_rows(program.lb == program.ub), (costs < 0).astype(np.int64)
    columns = equations.matrix[:, encoding.variables[free]].multiply(encoding.steps[free]).tocsr()
    # The sum of a row over random bits spreads over about the root of its sum of squares.
    spreads = np.sqrt(columns.astype(float).power(2).sum(axis=1))
    if not columns.nnz or len(free) - np.log2(1 + spreads).sum() > _MOST_SPARE_BITS:
        return Presolved()
    rests = equations.lb - equations.activities(encoding.values(bits[None]))[0]
    # A random combination of the rows, modulo 2**64, stands for all of them.
    mixture = np.random.default_rng(0).integers(1 << 63, size=len(rests))
    most = min(_MOST_CHECKED, math.ceil(_MOST_CHECKED_ENTRIES / (len(bits) + program.matrix.nnz)))
    codes = _subsets(mixture @ columns, (mixture * rests).sum(keepdims=True), most)
    stack = np.tile(bits, (len(codes), 1))
    stack[:, free] = bits_of(codes, len(free))
    feasible = [each for each in measured(problem, stack, FINDER) if not each.violation]
    return Presolved(n_sums, feasible[:1])


def _subsets(numbers: Integers, total: Integers, most: int) -> Integers:
    """Return the codes of up to ``most`` subsets of the numbers that add up to a total."""
    half = len(numbers) // 2
    lows, wanted = _all_sums(numbers[:half]), total - _all_sums(numbers[half:])
    common = np.intersect1d(_distinct(lows), _distinct(wanted), assume_unique=True)[:most]
    if not len(common):
        return common
    return _places(lows, common) | _places(wanted, common) << half


def _all_sums(numbers: Integers) -> Integers:
    sums = np.zeros(1, np.int64)
    for number in numbers:
        sums = np.append(sums, sums + number)
    return sums


def _distinct(sums: Integers) -> Integers:
    rising = np.sort(sums)
    return rising[np.append(True, rising[1:] != rising[:-1])]


def _places(sums: Integers, rising: Integers) -> NDArray[np.intp]:
    """Return where each of some sorted numbers is among the sums."""
    nearest = np.minimum(rising.searchsorted(sums), len(rising) - 1)
    matches, places = np.flatnonzero(rising[nearest] == sums), np.empty(len(rising), np.intp)
    places[nearest[matches]] = matches
    return places
