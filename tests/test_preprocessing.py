import pickle
from pathlib import Path

import networkx as nx
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from hysysopt import MMDP, QUBO, HySySOptimizer, Ising, MaxCut
from hysysopt.model_selection import EachProblem
from hysysopt.preprocessing import GraphToMaxCut, ReadProblem, ToQUBO


def solve(item, *steps, **parameters):
    pipeline = make_pipeline(*steps, HySySOptimizer(random_state=0, **parameters)).fit(item)
    return pickle.loads(pickle.dumps(pipeline))[-1]


def test_a_graph_comes_back_as_two_sets_of_its_nodes():
    graph = nx.les_miserables_graph()
    best = solve(graph, GraphToMaxCut(), ToQUBO()).best_
    assert (
        nx.cut_size(graph, *best.decoded, weight="weight")
        == best.value
        == solve(MaxCut(graph)).best_.value
    )


def test_spins_come_back_as_spins():
    best = solve(Ising({"p": 1}, {("p", "q"): 2}, offset=10), ToQUBO()).best_
    assert (best.value, best.decoded) == (7, {"p": -1, "q": 1})


def test_a_cut_and_its_mirror_stay_one_solution():
    result = solve(nx.path_graph(3), GraphToMaxCut(), ToQUBO(), n_best=3).result_
    assert [each.value for each in result.solutions] == [2, 1, 1]
    assert len({frozenset(map(frozenset, each.decoded)) for each in result.solutions}) == 3


def test_files_are_read_with_the_options(saved):
    path = saved("who,net,gross\na,1,2.5\nb,2,4\n", "a.csv")
    assert solve(path, ReadProblem(column="gross", capacity=3)).best_.decoded == ["a"]


def test_a_list_gives_a_list_and_keeps_its_descriptions():
    graph = nx.Graph([(0, 1)], name="pair", best_known=1)
    items = [graph, nx.to_numpy_array(graph), MaxCut(graph).replicates(3)[2]]
    qubos = make_pipeline(GraphToMaxCut(), ReadProblem(), ToQUBO(), ToQUBO()).transform(items)
    assert [type(each) for each in qubos] == [QUBO] * 3
    described = [(each.name, each.best_known, each.replicate) for each in qubos]
    assert described == [("pair", 1, 0), (None, None, 0), (None, None, 2)]


def test_other_weights_make_another_problem():
    weighted = nx.Graph([(0, 1, {"weight": 5})], best_known=5)
    plain, step = nx.Graph([(0, 1)], best_known=1), GraphToMaxCut(weight=None)
    assert [each.best_known for each in step.transform([weighted, plain])] == [None, 1]
    with pytest.warns(UserWarning, match="weight has no effect"):
        step.transform(MaxCut(weighted))


def test_a_search_tunes_a_transformer_and_a_fit_takes_a_start():
    graph = nx.karate_club_graph()
    pipeline = make_pipeline(GraphToMaxCut(), HySySOptimizer(random_state=0))
    grid = {"graphtomaxcut__weight": [None, "weight"]}
    search = GridSearchCV(pipeline, grid, cv=EachProblem()).fit([graph])
    assert search.cv_results_["mean_test_score"].tolist() == [61, 179]
    pipeline.set_params(hysysoptimizer__max_evaluations=1)
    pipeline.fit(graph, hysysoptimizer__initial=search.best_estimator_[-1].best_)
    assert pipeline.score(graph) == 179


@pytest.mark.parametrize(
    ("step", "item", "message"),
    [
        (ReadProblem(), nx.Graph(), "takes paths or names; got Graph"),
        (ReadProblem(), Path("absent"), "must be a file"),
        (GraphToMaxCut(), "G1", "must be a matrix, a networkx graph"),
        (GraphToMaxCut(), QUBO([[1]]), "got QUBO"),
        (ToQUBO(), nx.Graph(), "Put GraphToMaxCut"),
        (ToQUBO(), MMDP(1), "got MMDP"),
    ],
)
def test_the_wrong_item_is_refused(step, item, message):
    with pytest.raises((TypeError, ValueError), match=message):
        step.transform(item)
