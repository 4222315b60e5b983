"""The micro-GA's cycle for interchangeable values, on colourings."""

import networkx as nx
import numpy as np
import pytest

from hysysopt import QUBO, HySySOptimizer, OneHot
from hysysopt.hysys.micro_ga.classes import ClassCycle
from hysysopt.presolve.choices import from_groups
from tests import programs

K = 4


def colouring(graph, extra=None):
    """The bits are in random order, so that nothing but the terms tells their colours."""
    labels = [(node, colour) for node in graph for colour in range(K)]
    shuffled = [labels[j] for j in np.random.default_rng(0).permutation(len(labels))]
    terms = {(label, label): 0 for label in shuffled}
    terms |= {((u, colour), (v, colour)): 1 for u, v in graph.edges for colour in range(K)}
    groups = [OneHot([(node, colour) for colour in range(K)]) for node in graph]
    return QUBO(terms | (extra or {}), constraints=groups)


def choices_for(problem):
    return from_groups(programs.problem_of(problem._program()).layout)


def test_a_value_is_the_same_colour_at_every_node():
    problem = colouring(nx.petersen_graph())
    potts, _, postsolve, *_ = choices_for(problem)
    assert potts.choices.is_potts
    for x in postsolve(potts.encoding.bits(np.arange(K).repeat(10).reshape(K, 10))):
        nodes, colours = np.array(problem.labels)[x == 1].T
        assert (sorted(nodes), len({*colours})) == ([*range(10)], 1)


@pytest.mark.parametrize(
    "extra", [{((0, 0), (0, 0)): 1}, {((0, 0), (1, 0)): 2}, {((0, 0), (1, 1)): 1}]
)
def test_values_that_the_cost_tells_apart_are_not_interchangeable(extra):
    assert not choices_for(colouring(nx.petersen_graph(), extra)).problem.choices.is_potts


@pytest.mark.parametrize("n_threads", [2, 8])
def test_a_child_has_whole_classes_and_the_reported_conflicts_are_true(monkeypatch, n_threads):
    crossed, children = ClassCycle._crossed, []

    def watched(self, parents):
        children.append((parents[0], crossed(self, parents)))
        return children[-1][1]

    monkeypatch.setattr(ClassCycle, "_crossed", watched)
    graph = nx.gnp_random_graph(60, 0.4, seed=0)
    optimizer = HySySOptimizer(
        max_evaluations=2e8, device="cpu", n_threads=n_threads, random_state=0
    )
    best = optimizer.fit(colouring(graph)).best_
    colours = dict(label for label, bit in best.decoded.items() if bit)
    assert best.value == sum(colours[u] == colours[v] for u, v in graph.edges)
    assert len(children) > 2
    for parent, child in children:
        assert np.bincount(parent[child == 0]).max() == np.bincount(parent).max()
