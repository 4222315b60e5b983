"""Slow, plain references that share no code with the package, and instances to try them on."""

import itertools

import numpy as np

from hysysopt import QUBO, Ising, MaxCut


def all_solutions(n):
    return np.array(list(itertools.product((0, 1), repeat=n)))


def cut(edges, x):
    return sum(w for u, v, w in edges if x[u] != x[v])


def qubo(Q, x):
    return sum(Q[i][j] * x[i] * x[j] for i in range(len(x)) for j in range(len(x)))


def ising(h, J, x):
    spins = [2 * bit - 1 for bit in x]
    return sum(field * spin for field, spin in zip(h, spins, strict=True)) + qubo(J, spins)


def optimum(problem):
    values = problem.evaluate(all_solutions(problem.n_variables))
    return (values.max() if problem.sense == "max" else values.min()).item()


def cost(graph, x):
    """Return the cost in a Couplings graph of each row of a stack."""
    x = np.column_stack([np.atleast_2d(x), np.zeros(len(np.atleast_2d(x)), int)])
    owners = np.repeat(np.arange(x.shape[1]), np.diff(graph.starts))
    once = owners < graph.neighbours
    return (x[:, owners[once]] != x[:, graph.neighbours[once]]) @ graph.weights[once]


def quench(graph, x, order):
    """Return a stack after one sweep that makes each flip that costs nothing."""
    x = np.column_stack([x, np.zeros(len(x), int)])
    for node in order:
        edges = slice(graph.starts[node], graph.starts[node + 1])
        differ = x[:, graph.neighbours[edges]] != x[:, [node]]
        x[:, node] ^= (1 - 2 * differ) @ graph.weights[edges] <= 0
    return x[:, :-1]


WEIGHTS = {
    "signs": lambda rng, size: rng.choice([-1, 1], size),
    "integers": lambda rng, size: rng.integers(-100, 101, size),
    "reals": lambda rng, size: rng.normal(size=size),
}
KINDS = "maxcut", "qubo", "qubo_max", "ising"


def random_problem(kind, weights, n, seed, density=0.5):
    rng = np.random.default_rng(seed)
    matrix = WEIGHTS[weights](rng, (n, n)) * (rng.random((n, n)) < density)
    if kind == "maxcut":
        return MaxCut(np.triu(matrix, 1))
    if kind == "ising":
        return Ising(matrix.diagonal(), np.triu(matrix, 1), offset=3)
    return QUBO(matrix, offset=-7, sense="max" if kind == "qubo_max" else "min")
