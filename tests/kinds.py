"""Random instances of every kind, each with its value and feasibility in plain Python."""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.optimize import LinearConstraint

from hysysopt import (
    MMDP,
    QAP,
    QUBO,
    BinaryProblem,
    Cardinality,
    Clique,
    Coloring,
    IndependentSet,
    Ising,
    Knapsack,
    Linear,
    MaxCut,
    MaxKCut,
    MaxSAT,
    PermutationProblem,
    SubsetSum,
    VertexCover,
)
from hysysopt.core.problem import Problem
from hysysopt.device.rng import new_key
from hysysopt.hysys.population import _climber
from hysysopt.problems.relevance import Relevance
from tests import naive

WEIGHTS = {
    "signs": lambda rng, size: rng.choice([-1, 1], size),
    "integers": lambda rng, size: rng.integers(-100, 101, size),
    "reals": lambda rng, size: rng.normal(size=size),
}


class Case(NamedTuple):
    problem: Problem
    value: Callable
    is_feasible: Callable = lambda x: True


def _matrix(draw, rng, n, density):
    return draw(rng, (n, n)) * (rng.random((n, n)) < density)


def _maxcut(draw, rng, n, density):
    upper = np.triu(_matrix(draw, rng, n, density), 1)
    edges = [(u, v, w) for (u, v), w in np.ndenumerate(upper) if w]
    return Case(MaxCut(upper), partial(naive.cut, edges))


def _qubo(draw, rng, n, density, sense="min"):
    Q = _matrix(draw, rng, n, density)
    return Case(QUBO(Q, offset=-7, sense=sense), lambda x: naive.qubo(Q, x) - 7)


def _ising(draw, rng, n, density):
    matrix = _matrix(draw, rng, n, density)
    h, J = matrix.diagonal(), np.triu(matrix, 1)
    return Case(Ising(h, J, offset=3), lambda x: naive.ising(h, J, x) + 3)


def _node_set(kind, draw, rng, n, density):
    """With some self-loops."""
    upper = np.triu(rng.random((n, n)) < density, 1) | np.diag(rng.random(n) < 0.1)
    weights = draw(rng, n)
    weights[n // 4 :] = abs(weights[n // 4 :])

    def is_feasible(x):
        if kind is Clique:
            return all(upper[u, v] for u, v in combinations(np.flatnonzero(x), 2))
        if kind is VertexCover:
            return all(x[u] or x[v] for u, v in np.argwhere(upper))
        return not any(x[u] and x[v] for u, v in np.argwhere(upper))

    return Case(kind(upper, weight=weights), partial(naive.total, weights), is_feasible)


def _max_k_cut(draw, rng, n, density):
    matrix = np.triu(_matrix(draw, rng, n, density))
    edges = [(u, v, w) for (u, v), w in np.ndenumerate(matrix) if w]
    return Case(MaxKCut(matrix, rng.integers(1, 5)), partial(naive.cut, edges))


def _fewest_conflicts(draw, rng, n, density):
    upper = np.triu(rng.random((n, n)) < density)
    problem = Coloring(upper, rng.integers(1, 5))
    return Case(problem, lambda x: sum(x[u] == x[v] for u, v in np.argwhere(upper)))


def _fewest_colours(draw, rng, n, density):
    upper = np.triu(rng.random((n, n)) < density, 1)
    return Case(
        Coloring(upper),
        lambda x: len({*x}),
        lambda x: all(x[u] != x[v] for u, v in np.argwhere(upper)),
    )


def _subset_sum(draw, rng, n, density):
    amounts = draw(rng, n)
    decimals, unit = (2, 100) if amounts.dtype.kind == "f" else (None, 1)
    units = np.rint(unit * amounts).astype(int)
    room = units[rng.random(n) < density].sum() + rng.integers(3)
    return Case(
        SubsetSum(units / unit, room / unit, decimals=decimals),
        lambda x: naive.total(units, x) / unit,
        lambda x: naive.total(units, x) <= room,
    )


def _knapsack(draw, rng, n, density, n_capacities=1):
    values, weights = draw(rng, n), abs(draw(rng, (n_capacities, n)))
    values[n // 4 :] = abs(values[n // 4 :])
    rooms = weights.sum(axis=1) * rng.random(n_capacities)
    return Case(
        Knapsack(values, weights, rooms),
        partial(naive.total, values),
        lambda x: all(
            naive.total(row, x) <= room for row, room in zip(weights, rooms, strict=True)
        ),
    )


def _mmdp(draw, rng, n, density):
    blocks = rng.permutation(6 * max(n // 6, 1)).reshape(-1, 6)
    return Case(MMDP(len(blocks), permutation=blocks.ravel()), partial(naive.mmdp, blocks))


def _maxsat(draw, rng, n, density):
    """With clauses that are empty, repeat a literal or always hold. The hard ones can all hold."""

    def clauses(count):
        sizes = rng.integers(5, size=count)
        return [rng.integers(1, n + 1, size) * rng.choice([-1, 1], size) for size in sizes]

    soft, weights, planted = clauses(3 * n), abs(draw(rng, 3 * n)), rng.integers(2, size=n)
    hard = [each for each in clauses(n * rng.integers(2)) if naive.holds(each, planted)]
    return Case(
        MaxSAT(soft, weights, hard=hard, n_variables=n),
        lambda x: naive.total(weights, [not naive.holds(each, x) for each in soft]),
        lambda x: all(naive.holds(each, x) for each in hard),
    )


def random_constraints(draw, rng, n):
    """Return counts that may overlap, an inequality and a band, which all can hold; and a test."""
    planted, rows = rng.integers(2, size=n), draw(rng, (2, n)) * (rng.random((2, n)) < 0.8)
    groups = [np.flatnonzero(rng.random(n) < 0.3) for _ in range(rng.integers(4))]
    (most, centre), room = rows @ planted, 1e-9 + abs(draw(rng, 1)).item()
    constraints = [Cardinality(planted[group].sum(), group) for group in groups]
    constraints.append(Linear(dict(enumerate(rows[0])), ub=most + 1e-9))
    constraints.append(LinearConstraint(rows[1], centre - room, centre + room))

    def holds(x):
        has_counts = all(sum(x[group]) == sum(planted[group]) for group in groups)
        first, second = (naive.total(row, x) for row in rows)
        return has_counts and first <= most + 1e-9 and abs(second - centre) <= room

    return constraints, holds


def _constrained(draw, rng, n, density):
    Q, (constraints, holds) = _matrix(draw, rng, n, density), random_constraints(draw, rng, n)
    return Case(QUBO(Q, sense="max", constraints=constraints), partial(naive.qubo, Q), holds)


def with_soft_constraints(build, value, sense):
    """Return a builder of a case that has two soft constraints beside its hard ones."""

    def softened(draw, rng, n, density):
        (constraints, holds), row = random_constraints(draw, rng, n), draw(rng, n)
        weight, most = abs(draw(rng, 1)).item() + 1, draw(rng, 1).item()
        constraints += [Linear(dict(enumerate(row)), ub=most, weight=weight)]
        constraints += [Cardinality(n // 2, weight=2)]
        data, sign = build(draw, rng, n, density), 1 if sense == "min" else -1

        def penalised(x):
            penalty = weight * max(naive.total(row, x) - most, 0) + 2 * abs(sum(x) - n // 2)
            return value(x, data) + sign * penalty

        return data, {"sense": sense, "constraints": constraints}, penalised, holds

    return softened


def _soft(draw, rng, n, density):
    make = with_soft_constraints(_matrix, lambda x, Q: naive.qubo(Q, x), "max")
    Q, options, value, holds = make(draw, rng, n, density)
    return Case(QUBO(Q, **options), value, holds)


def _own_soft(draw, rng, n, density, **others):
    """The objective is whole, also where the penalties are real."""
    make = with_soft_constraints(lambda *_: rng.integers(-9, 10, (n, 2, 2)), ring, "min")
    tables, options, value, holds = make(draw, rng, n, density)
    return Case(BinaryProblem(ring, n, data=tables, **options, **others), value, holds)


def _relevance(draw, rng, n, density):
    """With overlaps that tie."""
    upper = np.triu(rng.integers(4, size=(n, n)) / 3, 1)
    return Case(Relevance(abs(draw(rng, n)) * 1.0, upper + upper.T, n // 2 + 1), None)


def ring(x, tables):
    """Term i reads bit i and the next."""
    total = 0
    for i in range(len(x)):
        total += tables[i, x[i], x[(i + 1) % len(x)]]
    return total


def ring_delta(x, i, tables):
    before, own, after = x[i - 1], x[i], x[(i + 1) % len(x)]
    if len(x) == 1:
        return tables[0, 1 - own, 1 - own] - tables[0, own, own]
    change = tables[i - 1, before, 1 - own] - tables[i - 1, before, own]
    return change + tables[i, 1 - own, after] - tables[i, own, after]


def _own(draw, rng, n, density, **options):
    tables = draw(rng, (n, 2, 2))
    groups = [(i, (i + 1) % n) for i in range(n)] if "delta" in options else None
    problem = BinaryProblem(ring, n, data=tables, interactions=groups, **options)
    return Case(problem, lambda x: ring(x, tables))


def _qap(draw, rng, n, density, symmetric=(), scale=1):
    """With diagonals."""
    matrices = {name: scale * _matrix(draw, rng, n, density) for name in ("flow", "distance")}
    matrices |= {name: matrices[name] + matrices[name].T for name in symmetric}
    return Case(QAP(**matrices), partial(naive.assignment, *matrices.values()))


def tour(x, lengths):
    total = 0
    for i in range(len(x)):
        total += lengths[x[i - 1], x[i]]
    return total


def tour_delta(x, i, j, lengths):
    change, n = 0, len(x)
    for end in range(n):
        start = (end - 1) % n
        if start in (i, j) or end in (i, j):
            a = x[i + j - start] if start in (i, j) else x[start]
            b = x[i + j - end] if end in (i, j) else x[end]
            change += lengths[a, b] - lengths[x[start], x[end]]
    return change


def _own_order(draw, rng, n, density, **options):
    lengths = draw(rng, (n, n))
    return Case(PermutationProblem(tour, n, data=lengths, **options), lambda x: tour(x, lengths))


QAPS = {
    "qap": _qap,
    "qap_symmetric_flow": partial(_qap, symmetric=["flow"]),
    "qap_symmetric_distance": partial(_qap, symmetric=["distance"]),
    "qap_beyond_32_bits": partial(_qap, scale=100_001),
}
ORDERS_ON_BOTH_DEVICES = QAPS | {
    "order": _own_order,
    "order_delta": partial(_own_order, delta=tour_delta, sense="max"),
}
ORDERS = ORDERS_ON_BOTH_DEVICES | {
    "python_order": partial(_own_order, compiled=False, sense="max"),
    "python_order_delta": partial(_own_order, compiled=False, delta=tour_delta),
}
ORDERS_AND_DEVICES = [(kind, "cpu") for kind in ORDERS]
ORDERS_AND_DEVICES += [(kind, "cuda") for kind in ORDERS_ON_BOTH_DEVICES]
QUADRATIC = {
    "maxcut": _maxcut,
    "qubo": _qubo,
    "qubo_max": partial(_qubo, sense="max"),
    "ising": _ising,
}
ON_BOTH_DEVICES = QUADRATIC | {
    "constrained": _constrained,
    "soft": _soft,
    "subset_sum": _subset_sum,
    "knapsack": _knapsack,
    "knapsacks": partial(_knapsack, n_capacities=3),
    "mmdp": _mmdp,
    "maxsat": _maxsat,
    "independent_set": partial(_node_set, IndependentSet),
    "clique": partial(_node_set, Clique),
    "vertex_cover": partial(_node_set, VertexCover),
    "own": _own,
    "own_delta": partial(_own, delta=ring_delta, sense="max"),
}
KINDS = ON_BOTH_DEVICES | {
    "own_soft": partial(_own_soft, delta=ring_delta),
    "python_soft": partial(_own_soft, compiled=False),
    "python": partial(_own, compiled=False, sense="max"),
    "python_delta": partial(_own, compiled=False, delta=ring_delta),
}
PARTITIONS = {"max_k_cut": _max_k_cut, "n_colors": _fewest_conflicts, "coloring": _fewest_colours}
KINDS_AND_DEVICES = [(kind, "cpu") for kind in KINDS] + [(kind, "cuda") for kind in ON_BOTH_DEVICES]


def random_case(kind, weights, n, seed, density=0.5):
    return (KINDS | ORDERS | PARTITIONS | {"relevance": _relevance})[kind](
        WEIGHTS[weights], np.random.default_rng(seed), n, density
    )


def random_problem(kind, weights, n, seed, density=0.5):
    return random_case(kind, weights, n, seed, density).problem


def dense_glass(n, weights="signs", seed=0):
    """A complete graph with independent weights of mean 0, and unless those are signs, fields."""
    rng = np.random.default_rng(seed)
    pairs = np.triu(WEIGHTS[weights](rng, n * n).reshape(n, n), 1)
    return Ising(None if weights == "signs" else 20 * WEIGHTS[weights](rng, n), pairs)


def climb_by_windows(population, n_steps):
    """Hill climb from row 0 by windows of 1, 2 and 4 bits, as the paper's micro-GA does."""
    moves, key = population.moves, new_key(population.rng)
    climb = _climber(moves.functions)
    climb(moves.data, population.replicas, 0, moves.n_variables, n_steps, 3, key)
