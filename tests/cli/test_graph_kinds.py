"""The graph kinds in files and in the commands."""

import json
import re
import warnings
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from click.testing import CliRunner

from hysysopt import Clique, Coloring, IndependentSet, MaxCut, MaxKCut, VertexCover
from hysysopt.cli import main
from hysysopt.datasets import read, write

WHEEL = nx.wheel_graph(6)
WHEEL.add_node(6)
LOOPED = nx.Graph([*WHEEL.edges, (3, 3)])
LOOPED.add_node(6)
PROBLEMS = {
    "independent-set": (IndependentSet(LOOPED), 3),
    "clique": (Clique(WHEEL), 3),
    "vertex-cover": (VertexCover(LOOPED), 4),
    "coloring": (Coloring(WHEEL), 4),
    "coloring --k 3": (Coloring(LOOPED, 3), 2),
    "max-k-cut --k 3": (MaxKCut(WHEEL, 3), 9),
}
WEIGHTED = "c weights\np edge 4 3\nn 1 2\nn 4 7.5\ne 1 2\ne 2 3\ne 1 3\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(main, line.split(), catch_exceptions=False)


def fields(outcome):
    assert outcome.exit_code == 0, outcome.stderr
    return dict(re.split(r"  +", line, maxsplit=1) for line in outcome.stdout.splitlines())


def options_of(flags):
    kind, _, k = flags.partition(" --k ")
    return {"kind": kind, "k": int(k) if k else None}


@pytest.mark.parametrize("flags", PROBLEMS)
@pytest.mark.parametrize(
    "suffix", ["rudy", "col", "mtx", "graphml", "gml", "csv", "tsv", "edgelist"]
)
def test_every_written_format_reads_back_with_the_kind(tmp_path, flags, suffix):
    problem, path = PROBLEMS[flags][0], tmp_path / f"graph.{suffix}"
    with pytest.warns(UserWarning, match=f"loses the kind .* or --kind {flags}"):
        write(problem, path)
    assert read(path, **options_of(flags)) == problem
    with warnings.catch_warnings(action="ignore"):
        assert type(read(path, kind="maxcut")) is MaxCut


@pytest.mark.parametrize("flags", PROBLEMS)
def test_matrices_and_the_native_format(tmp_path, flags):
    problem = PROBLEMS[flags][0]
    matrix = nx.to_scipy_sparse_array(problem.to_networkx())
    np.save(tmp_path / "a.npy", matrix.toarray())
    np.savetxt(tmp_path / "a.csv", matrix.toarray(), "%d", ",")
    sp.save_npz(tmp_path / "a.npz", matrix)
    write(problem, tmp_path / "own")
    for name in "a.npy", "a.csv", "a.npz", "own":
        assert read(tmp_path / name, **options_of(flags)) == problem
    assert read(tmp_path / "own") == problem
    assert read(tmp_path / "own", kind="maxcut") == MaxCut(WHEEL)


@pytest.mark.parametrize("flags", PROBLEMS)
def test_solve_verify_info_convert_and_study(run, flags):
    problem, value = PROBLEMS[flags]
    with warnings.catch_warnings(action="ignore"):
        write(problem, "g.col")
    given = f"g.col --kind {flags}"
    shown = fields(run(f"solve {given} --output x.json --plot x.png"))
    assert (shown["value"], shown["stopped"].split(",")[0]) == (str(value), "optimal")
    assert Path("x.png").read_bytes().startswith(b"\x89PNG")
    assert fields(run(f"verify {given} x.json"))["verified"] == "feasible, and of the value stated"
    assert f"give --kind {flags}." in run("verify g.col x.json").stderr
    Path("x.txt").write_text(" ".join(map(str, json.loads(Path("x.json").read_text())["x"])))
    assert fields(run(f"verify {given} x.txt"))["value"] == str(value)
    assert fields(run(f"info {given}"))["kind"].startswith(type(problem).__name__)
    assert run(f"convert {given} g.json").exit_code == 0
    assert read("g.json") == problem
    assert run(f"study {given} --runs 2 --jobs 1 --max-evaluations 1000").exit_code == 0


@pytest.mark.parametrize(
    ("kind", "x", "message"),
    [
        ("clique", "1 1 0 1 0 0 0", "missing edges (2 - 4) is 1"),
        ("independent-set", "0 1 1 0 0 0 0", "edges within the set (2 - 3) is 1"),
        ("vertex-cover", "1 1 0 1 0 0 0", "uncovered edges (5 - 6) is 1"),
        ("coloring", "1 2 3 2 3 2 1", "edges within a colour (2 - 6) is 1"),
    ],
)
def test_verify_names_an_edge_that_is_wrong(run, kind, x, message):
    write(MaxCut(WHEEL), "g.col")
    Path("x.txt").write_text(x)
    outcome = run(f"verify g.col --kind {kind} x.txt")
    assert (outcome.exit_code, message in outcome.stderr) == (1, True)


def test_the_weights_of_nodes(saved, tmp_path):
    graph = nx.Graph([(0, 1), (1, 2), (0, 2)])
    graph.add_node(3)
    expected = Clique(graph, weight=[2, 1, 1, 7.5])
    paths = [saved(WEIGHTED, "a.clq"), saved("4 3 010\n2 2 3\n1 1 3\n1 1 2\n7.5\n", "a.graph")]
    for suffix in "clq", "graphml", "gml":
        with pytest.warns(UserWarning, match=r"loses the kind \(.*\)\. 'json'"):
            write(expected, tmp_path / f"b.{suffix}")
        paths.append(tmp_path / f"b.{suffix}")
    for path in paths:
        assert read(path, kind="clique") == expected
        assert read(path, kind="clique", column="none") == Clique(graph)
    with pytest.warns(UserWarning, match="since a colouring has no use"):
        read(paths[0], kind="coloring")
    with pytest.warns(UserWarning, match="and the weights of the nodes"):
        write(expected, tmp_path / "b.csv")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("n 5 1", "line 8: expected a node from 1 to 4"),
        ("n 1 3", "line 8: expected one weight for the node 1"),
        ("n 2", "line 8: expected a weight such as"),
    ],
)
def test_a_faulty_weight_names_its_line(saved, line, message):
    with pytest.raises(ValueError, match=message):
        read(saved(f"{WEIGHTED}{line}\n", "a.clq"), kind="clique")


def test_a_listed_edge_counts_whatever_its_other_columns_say(saved):
    path = saved("source,target,km,year\na,b,0,1999\nb,c,4,2001\n", "roads.csv")
    assert read(path, kind="independent-set") == IndependentSet.from_edges([("a", "b"), ("b", "c")])


def test_named_graphs_generators_and_misplaced_options(run):
    assert fields(run("solve G11 --kind coloring"))["value"] == "2"
    assert run("generate rb-graph 12 --seed 0 --output rb.json").exit_code == 0
    assert run("generate planted-coloring 50 --n-colors 4 --seed 0 --output c.json").exit_code == 0
    for name in "rb.json", "c.json":
        assert fields(run(f"solve {name}"))["gap"].startswith("0 ")
    assert "needs k= (--k)" in run("solve G11 --kind max-k-cut").stderr
    assert "applies only if the kind" in run("solve G11 --k 3").stderr
    Path("f.cnf").write_text("p cnf 1 1\n1 0\n")
    assert "is 'clique', but the file states a MaxSAT" in run("info f.cnf --kind clique").stderr


def test_solve_names_the_nodes_as_the_file_does(run):
    Path("a.clq").write_text(WEIGHTED)
    assert (
        fields(run("solve a.clq --kind clique"))["chosen"] == "4 (counted from 1, as in the file)"
    )
    Path("a.csv").write_text("source,target,weight\na,b,3\nb,b,0\nb,c,1\n")
    for flags in "", "--column none":
        assert fields(run(f"solve a.csv --kind vertex-cover {flags}"))["chosen"] == "'b'"
        assert "loops" not in fields(run(f"info a.csv --kind clique {flags}"))["edges"]
