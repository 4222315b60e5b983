"""Bringing hard rows into a normal form, and dropping those that are redundant or repeated."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hysysopt.forms.programs.program import IntegerProgram
from hysysopt.forms.rows import reduced_by_row, row_of_entries


def normalised(program: IntegerProgram) -> IntegerProgram:
    """Return a program with the same feasible solutions and costs, and plainer rows.

    A hard row that always holds is dropped. The others get bounds within the range of their
    activity, tightened coefficients without a common factor, and a positive first coefficient.
    """
    (least, most), is_hard = program.activity_bounds, program.weights == 0
    can_fail = (program.lb > least) | (program.ub < most)
    lb = np.where(is_hard, np.maximum(program.lb, least), program.lb)
    ub = np.where(is_hard, np.minimum(program.ub, most), program.ub)
    return _divided(_tightened(replace(program, lb=lb, ub=ub).with_rows(can_fail)))


def _tightened(program: IntegerProgram) -> IntegerProgram:
    """Clip the coefficients of each one-sided row over bits to the most by which it can fail.

    Violation is measured relative to a row's largest coefficient, so without this step one "big M"
    would make every violation of its row look small.
    """
    matrix, (least, most) = program.matrix.copy(), program.activity_bounds
    above, below = most - program.ub, program.lb - least
    is_one_sided = (np.minimum(above, below) == 0) & (program.lb <= program.ub)
    applies = is_one_sided & program.is_over_bits & (program.weights == 0)
    largest = np.where(applies, above + below, np.iinfo(np.int64).max)[row_of_entries(matrix)]
    if (abs(matrix.data) <= largest).all():
        return program
    matrix.data = np.clip(matrix.data, -largest, largest)
    least, most = replace(program, matrix=matrix).activity_bounds
    return replace(program, matrix=matrix, lb=least + below, ub=most - above)


def _divided(program: IntegerProgram) -> IntegerProgram:
    matrix = program.matrix.sorted_indices()
    firsts = np.append(matrix.data, 1)[matrix.indptr[:-1]]
    divisors = abs(reduced_by_row(np.gcd, matrix, matrix.data, 1)) * np.sign(firsts)
    divisors[program.weights > 0] = 1
    matrix.data //= divisors[row_of_entries(matrix)]
    low, high = np.where(divisors > 0, [program.lb, program.ub], [-program.ub, -program.lb])
    return replace(program, matrix=matrix, lb=-(-low // abs(divisors)), ub=high // abs(divisors))


def without_duplicates(program: IntegerProgram) -> IntegerProgram:
    """Merge normalised hard rows that have the same coefficients, keeping the tightest bounds."""
    originals = _first_equal_rows(program)
    is_first = originals == np.arange(len(originals))
    if is_first.all():
        return program
    lb, ub = program.lb.copy(), program.ub.copy()
    np.maximum.at(lb, originals, program.lb)
    np.minimum.at(ub, originals, program.ub)
    return replace(program, lb=lb, ub=ub).with_rows(is_first)


def _first_equal_rows(program: IntegerProgram) -> NDArray[np.intp]:
    """Return for each row an equal hard one that comes no later."""
    matrix, rows = program.matrix, np.arange(len(program.lb))
    hashes = matrix @ np.random.default_rng(0).integers(1 << 62, size=matrix.shape[1])
    _, firsts, places = np.unique(hashes, return_index=True, return_inverse=True)
    repeats = np.flatnonzero(firsts[places] != rows)
    originals = firsts[places[repeats]]
    # Equal hashes may be chance, so the rows themselves are compared.
    are_equal = np.diff((matrix[repeats] != matrix[originals]).indptr) == 0
    are_equal &= (program.weights[repeats] == 0) & (program.weights[originals] == 0)
    rows[repeats[are_equal]] = originals[are_equal]
    return rows
