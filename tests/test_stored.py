"""What a release has stored opens, whole. The files in `stored` are never changed."""

import pickle
import shutil
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from hysysopt import (
    QUBO,
    BinaryProblem,
    Clique,
    Coloring,
    HySySOptimizer,
    Knapsack,
    Linear,
    MaxCut,
    Model,
    OneHot,
    Polynomial,
    __version__,
)
from hysysopt.cli import main
from hysysopt.datasets import read
from hysysopt.islands import IslandOptimizer
from hysysopt.study import compare
from tests import kinds

STORED = Path(__file__).parent / "stored"
TABLES = np.array([[[3, 1], [4, 1]], [[5, 9], [2, 6]], [[5, 3], [5, 8]], [[9, 7], [9, 3]]])
GAINS = {("oil", "oil"): 5, ("gas", "gas"): 4, ("tea", "tea"): 3, ("gas", "tea"): 1}
BUDGET = Linear({"oil": 70, "gas": 40, "tea": 20}, ub=80, name="budget")
PROBLEMS = {
    "knapsack": Knapsack({"tent": 8, "stove": 5, "lamp": 4}, [[4, 2, 2], [1, 6, 5]], [6, 10]),
    "constrained": QUBO(GAINS, sense="max", constraints=[OneHot(["oil", "gas"]), BUDGET]),
    "maxcut": MaxCut(nx.petersen_graph()),
}
BOX = Model(
    {(): 2, ("a", "b", "s"): 3, ("a", "a"): -1},
    domains={"a": range(1, 6), "b": range(2), "s": range(-1, 2, 2)},
    constraints=[Polynomial({("a", "s"): 1}, lb=-4, name="hard"), OneHot(["b"], weight=5)],
    sense="max",
)
# What each pickled optimiser had found.
VALUES = {"qubo": 9, "ising": -3.5, "constrained": 8, "infeasible": 2, "subset_sum": 0.3}
VALUES |= {"knapsack": 13, "maxsat": 3, "mmdp": 2, "binary": 9, "qap": 218, "permutation": 6}
VALUES |= {"continuous": 0, "flatzinc": 4, "flips": 11}
VALUES |= dict.fromkeys(("maxcut", "paper", "sns", "micro_ga", "random", "islands"), 12)


@pytest.fixture
def pickled():
    return pickle.loads((STORED / "pickles-0.1.0.pickle").read_bytes())


@pytest.fixture
def copied(tmp_path):
    return lambda name: Path(shutil.copy(STORED / name, tmp_path))


def test_problem_files_and_pickled_problems(pickled):
    assert read(STORED / "problem-1.json") == PROBLEMS["knapsack"]
    assert read(STORED / "problem-2.json") == PROBLEMS["constrained"]
    assert read(STORED / "problem-3.json") == BOX
    edges = [("a", "b"), ("b", "c"), ("c", "c")]
    assert read(STORED / "problem-3-clique.json") == Clique.from_edges(edges, weight={"b": 2.5})
    assert read(STORED / "problem-3-coloring.json") == Coloring.from_edges(edges, 2)
    assert {name: pickled["problems"][name] for name in PROBLEMS} == PROBLEMS


def test_a_solution_file():
    files = [str(STORED / name) for name in ("problem-1.json", "solution-1.json")]
    assert (
        "feasible, and of the value stated" in CliRunner().invoke(main, ["verify", *files]).output
    )


@pytest.mark.filterwarnings("ignore:No feasible solution")
@pytest.mark.parametrize("name", VALUES)
def test_a_pickled_optimiser_prints_scores_clones_and_fits(name, pickled):
    optimizer, problems = pickled["optimizers"][name], pickled["problems"]
    problem, result = problems.get(name, problems["maxcut"]), optimizer.result_
    assert (
        result.best.value
        == pytest.approx(VALUES[name], abs=1e-9)
        == problem.evaluate(result.best.x)
    )
    assert result.best.decoded == problem.decode(result.best.x)
    assert result.history["feasible"][-1] == result.best.feasible == (name != "infeasible")
    assert type(optimizer).__name__ in repr(optimizer)
    assert "bound=None" in repr(result)
    assert abs(optimizer.score(problem)) == (
        abs(result.best.value) if result.best.feasible else np.inf
    )
    assert clone(optimizer).fit(problem).best_.value == pytest.approx(VALUES[name], abs=1e-6)


def test_only_the_pickled_paper_setting_stays_without_presolve(pickled):
    optimizers = pickled["optimizers"]
    assert (optimizers["maxcut"].presolve, optimizers["paper"].presolve) == (True, False)


def test_pickled_tools(pickled):
    pipeline, selector = Pipeline(pickled["tools"]["pipeline"]), pickled["tools"]["selector"]
    assert pipeline.score(nx.petersen_graph()) == 12
    assert clone(pipeline).fit(nx.cycle_graph(5))[-1].best_.value == 4
    assert selector.transform([[7, 7, 8]]).tolist() == [[7, 8]]
    assert selector.optimizer_.best_.decoded == [0, 2]


def study_at(path, n_runs, sign=1):
    def ring(x, tables):
        return sign * kinds.ring(x, tables)

    ring.__qualname__ = "ring"
    paper = HySySOptimizer.from_paper(max_evaluations=2000)
    methods = {"default": HySySOptimizer(), "paper": paper}
    methods["islands"] = IslandOptimizer(paper, 2, n_jobs=1)
    own = BinaryProblem(ring, 4, data=TABLES, compiled=False)
    return compare(
        methods, {"petersen": PROBLEMS["maxcut"], "ring": own}, n_runs, path=path, verbose=False
    )


@pytest.mark.parametrize(
    ("name", "release"), [("study-1.jsonl", "0.1.0"), ("study-2.jsonl", "0.2.0")]
)
def test_a_study_opens_with_all_its_runs_and_says_who_made_each(name, release, copied):
    path = copied(name)
    rows = study_at(path, 2).rows
    assert [row["release"] for row in rows] == [release] * 12
    assert path.read_bytes() == (STORED / name).read_bytes()
    for _ in range(2):
        more = study_at(path, 3).rows
        assert [row["release"] for row in more] == [release, release, __version__] * 6
        assert [row["seconds"] for row in more if row["run"] < 2] == [r["seconds"] for r in rows]


def test_an_old_study_of_an_edited_function_is_refused(copied):
    with pytest.raises(ValueError, match="a saved solution was 9, and is now -9"):
        study_at(copied("study-1.jsonl"), 2, sign=-1)


def summed(sign):
    def function(x, data):
        return sign * x.sum()

    function.__qualname__ = "<lambda>"
    return BinaryProblem(function, 8, compiled=False)


def test_an_old_checkpoint_of_a_function_opens_unless_that_was_edited(copied):
    """Its best solution is all zeros, whose value is the same before and after."""
    path = copied("checkpoint-1-function.json")
    with pytest.raises(ValueError, match="one of its other solutions now has -4"):
        HySySOptimizer().fit(summed(-1), checkpoint=path)
    result = HySySOptimizer().fit(summed(1), checkpoint=path).result_
    assert result.history["value"].tolist() == [3, 2, 1, 0]
