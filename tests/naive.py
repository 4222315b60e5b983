"""Slow, plain references that share no code with the package."""

import itertools

import numpy as np


def all_solutions(n):
    return np.array(list(itertools.product((0, 1), repeat=n)))


def all_partitions(n, k):
    """Return each way to split n items into at most k classes, once."""
    found = [()]
    for _ in range(n):
        found = [(*x, value) for x in found for value in range(min(len({*x}) + 1, k))]
    return np.array(found)


def cut(edges, x):
    return sum(w for u, v, w in edges if x[u] != x[v])


def qubo(Q, x):
    return sum(Q[i][j] * x[i] * x[j] for i in range(len(x)) for j in range(len(x)))


def ising(h, J, x):
    spins = [2 * bit - 1 for bit in x]
    return sum(field * spin for field, spin in zip(h, spins, strict=True)) + qubo(J, spins)


def total(amounts, x):
    return sum(amount for amount, bit in zip(amounts, x, strict=True) if bit)


def holds(clause, x):
    return any(x[abs(literal) - 1] == (literal > 0) for literal in clause)


def mmdp(blocks, x):
    worth = [1, 0, 0.360384, 0.640576, 0.360384, 0, 1]
    return sum(worth[sum(x[i] for i in block)] for block in blocks)


def optimum(problem):
    every = all_solutions(problem.n_variables)
    values = problem.evaluate(every[problem.is_feasible(every)])
    return (values.max() if problem.sense == "max" else values.min()).item()


def cost(graph, x):
    """Return the cost in a Couplings graph of each row of a stack."""
    x = np.column_stack([np.atleast_2d(x), np.zeros(len(np.atleast_2d(x)), int)])
    owners = np.repeat(np.arange(x.shape[1]), np.diff(graph.indptr))
    once = owners < graph.neighbours
    return (x[:, owners[once]] != x[:, graph.neighbours[once]]) @ graph.weights[once]


def quench(graph, x, order):
    """Return a stack after one sweep that makes each flip that costs nothing."""
    x = np.column_stack([x, np.zeros(len(x), int)])
    for node in order:
        edges = slice(graph.indptr[node], graph.indptr[node + 1])
        differ = x[:, graph.neighbours[edges]] != x[:, [node]]
        x[:, node] ^= (1 - 2 * differ) @ graph.weights[edges] <= 0
    return x[:, :-1]


def assignment(flow, distance, x):
    return sum(flow[i][j] * distance[a][b] for i, a in enumerate(x) for j, b in enumerate(x))


def flipped(x, places):
    return [1 - entry if i in places else entry for i, entry in enumerate(x)]


def rotated(x, places):
    source = dict(zip(places, [*places[1:], places[0]], strict=True))
    return [x[source.get(i, i)] for i in range(len(x))]
