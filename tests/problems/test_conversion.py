import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hysysopt import MMDP, QUBO, HySySOptimizer, Ising, MaxCut
from hysysopt.datasets import convert, load_gset
from tests import naive
from tests.kinds import QUADRATIC, WEIGHTS, random_case


@pytest.mark.parametrize("kind", ["MaxCut", "QUBO", "Ising", "Model"])
@pytest.mark.parametrize("source", QUADRATIC)
@given(
    weights=st.sampled_from([*WEIGHTS]),
    n=st.integers(1, 5),
    seed=st.integers(0, 999),
    density=st.sampled_from([0, 0.3, 1]),
)
def test_every_solution_keeps_its_value_and_its_rank(source, kind, weights, n, seed, density):
    problem, value, _ = random_case(source, weights, n, seed, density)
    conversion = convert(problem, kind)
    new = conversion.problem
    every = naive.all_solutions(new.n_variables)
    back = conversion.to_source(every)
    expected = pytest.approx([*map(value, back)], rel=0, abs=1e-12 * (weights == "reals"))
    assert type(new).__name__ == kind
    assert conversion.source_value(new.evaluate(every)) == expected
    assert np.array_equal(conversion.to_source(conversion.from_source(back)), back)
    assert len(np.unique(back, axis=0)) == 2**n
    assert conversion.sign == (1 if new.sense == problem.sense else -1)
    assert kind != "QUBO" or (conversion.sign, conversion.offset) == (1, 0)


def test_a_solved_conversion_decodes_to_the_first_labels():
    spins = Ising({"anchor": 1}, {("anchor", "b"): 2}, offset=5, name="two", best_known=2)
    conversion = convert(spins, "maxcut")
    best = HySySOptimizer().fit(conversion.problem).best_
    assert conversion.problem.labels == ("anchor", "b", "anchor_")
    assert (conversion.problem.name, conversion.problem.best_known) == ("two", best.value)
    assert spins.decode(conversion.to_source(best.x)) == {"anchor": -1, "b": 1}


@pytest.mark.parametrize("kind", ["qubo", "ising"])
def test_a_graph_comes_back_as_it_was(kind):
    graph = load_gset("G11")
    back = convert(convert(graph, kind).problem, "maxcut")
    assert (back.problem, back.problem.best_known) == (graph, 564)


def test_integers_are_never_rounded():
    large = 2**55 + 1
    assert convert(MaxCut({(0, 1): large}), "qubo").problem.evaluate([0, 1]) == large
    with pytest.raises(ValueError, match="Multiply the weights by 4"):
        convert(QUBO({(0, 1): large}), "ising")
    assert convert(QUBO({(0, 1): 4 * large}), "ising").problem.evaluate([1, 1]) == 4 * large


def test_other_kinds_are_refused():
    with pytest.raises(TypeError, match="got MMDP"):
        convert(MMDP(1), "qubo")
    with pytest.raises(ValueError, match="kind must be 'maxcut' or"):
        convert(QUBO([[1]]), "sat")


def test_to_networkx_has_the_nodes_in_order_and_the_same_cuts():
    problem = MaxCut.from_edges([("z", "z"), ("a", (1, 2), 3), ((1, 2), "a", 1), ("a", 5, -2)])
    graph = problem.to_networkx()
    assert (tuple(graph), MaxCut(graph)) == (problem.labels, problem)
    assert nx.cut_size(graph, {"a"}, weight="weight") == problem.evaluate([0, 1, 0, 0]) == 2
