"""Random integer programs with every feature, and their ranks in plain Python."""

import itertools
import math

import numpy as np
import scipy.sparse as sp

from hysysopt.forms.programs.program import VIOLATION_UNIT, IntegerProgram
from hysysopt.presolve.programs.rows import normalised
from hysysopt.presolve.reformulations import ProgramProblem

SHAPES = "bits", "groups", "assignment", "integers", "products", "exclusions", "values"


def random_program(shape, n, seed, *, is_linear=False):
    """Return a program of about n variables, in which a planted solution is feasible."""
    rng, side = np.random.default_rng(seed), math.isqrt(n)
    n = {"assignment": side * side, "values": max(n // 3, 1) * 3}.get(shape, n)
    lower, upper = np.zeros(n, np.int64), np.ones(n, np.int64)
    if shape in ("integers", "products"):
        lower = rng.integers(-2, 2, n) * (rng.random(n) < 0.4)
        upper = lower + rng.choice([0, 1, 1, 1, 2, 5], n)
    planted = rng.integers(lower, upper + 1)
    counted = np.zeros((0, n), np.int64)
    if shape == "groups":
        counted = (rng.integers(n // 3 + 1, size=n) == np.arange(n // 3)[:, None]).astype(np.int64)
    elif shape == "assignment":
        same, ones = np.eye(side, dtype=np.int64), np.ones((1, side), np.int64)
        counted = np.vstack([np.kron(same, ones), np.kron(ones, same)])
        planted = rng.permutation(same).ravel()
    elif shape == "values":
        counted = np.kron(np.eye(n // 3, dtype=np.int64), np.ones((1, 3), np.int64))
        planted = (np.arange(n) % 3 == 0).astype(np.int64)
    products = np.zeros((n * (shape == "products"), n), np.int64)
    for exponents in products:
        np.add.at(exponents, rng.integers(n, size=rng.integers(2, 4)), 1)
    columns = np.append(planted, (planted**products).prod(axis=1))

    size = n // 2 + 1, len(columns)
    matrix = rng.integers(-9, 10, size) * (rng.random(size) < 4 / len(columns))
    lb = matrix @ columns - rng.choice([0, 3, 1000, 1000], size[0])
    ub = matrix @ columns + rng.choice([0, 3, 3, 1000], size[0])
    weights = rng.integers(1, 5, size[0]) * (rng.random(size[0]) < 0.3) * (not is_linear)
    if shape == "exclusions":
        matrix, lb, ub, weights = _exclusions(rng, planted)
    counts, counted = counted @ planted, np.pad(counted, ((0, 0), (0, len(products))))
    pairs = np.triu(rng.integers(-9, 10, (n, n)) * (rng.random((n, n)) < 4 / n), 1)
    if shape == "values":
        matrix, lb, ub, weights = matrix[:0], lb[:0], ub[:0], weights[:0]
        pairs *= counted.T @ counted == 0
    return IntegerProgram(
        lower,
        upper,
        rng.integers(-20, 21, n) * (rng.random(n) < 0.8),
        sp.csr_array(pairs * (not is_linear)),
        sp.csr_array(products),
        sp.csr_array(np.vstack([matrix, counted])),
        np.append(lb, counts),
        np.append(ub, counts),
        np.append(weights, 0 * counts),
        constant=7,
    )


def _exclusions(rng, planted):
    """Rows that forbid two ones, or a one without another."""
    n = len(planted)
    matrix = np.zeros((3 * n, n), np.int64)
    for row in matrix:
        row[rng.choice(n, 2, replace=False)] = 1, rng.choice([1, 1, 1, -1])
    ub = (matrix.sum(axis=1) > 0).astype(np.int64)
    holds = matrix @ planted <= ub
    return matrix[holds], ub[holds] - 5, ub[holds], 0 * ub[holds]


def with_conflict(program, seed):
    """Return the program with one more equation, which may leave no solution feasible."""
    rng = np.random.default_rng(seed)
    row, side = rng.integers(-3, 4, (1, program.matrix.shape[1])), rng.integers(-6, 7, 1)
    return program.with_more_rows(sp.csr_array(row), side, side)


def problem_of(program):
    return ProgramProblem(normalised(program))


def activities(program, x):
    x = [int(each) for each in x]
    products = [math.prod(map(pow, x, row)) for row in program.products.toarray().tolist()]
    return program.matrix.toarray() @ np.array(x + products, np.int64)


def rank(program, x):
    """Return the violation and the cost of one solution."""
    x, violation = np.array(x, np.int64), 0
    cost = program.constant + program.linear @ x + x @ program.pairs.toarray() @ x
    largest = abs(program.matrix.toarray()).max(axis=1, initial=1)
    for row, activity in enumerate(activities(program, x)):
        excess = max(program.lb[row] - activity, activity - program.ub[row], 0)
        cost += program.weights[row] * excess
        if excess and not program.weights[row]:
            violation += VIOLATION_UNIT + math.ceil(excess * (VIOLATION_UNIT / largest[row]))
    return violation, cost


def all_solutions(program):
    return np.array([*itertools.product(*map(range, program.lower, program.upper + 1))])


def feasible_costs(program):
    """Return the cost of each feasible solution."""
    every = all_solutions(program)
    violations, costs = program.ranks(every)
    return dict(
        zip(
            map(tuple, every[violations == 0].tolist()),
            costs[violations == 0].tolist(),
            strict=True,
        )
    )


def optimum(program):
    return min(feasible_costs(program).values(), default=math.inf)
