"""Files typed by hand, each beside the problem that it states."""

import gzip
import json
import tracemalloc

import networkx as nx
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

from hysysopt import QUBO, Ising, Knapsack, MaxCut, MaxSAT, SubsetSum
from hysysopt.datasets import make_maxcut, read, write

RUDY = "4 3\n1 2 5\n2 3 -1\n1 3 2\n"
GRAPH = MaxCut.from_edges([(0, 1, 5), (1, 2, -1), (0, 2, 2)], n_nodes=4)
PATH = MaxCut.from_edges([(0, 1), (1, 2)])
TRIANGLE = "2 2\n1 1 -3\n1 2 4\n"
PISINGER = "".join(
    f"kp{k}\nn 2\nc {k}\nz 7\ntime 0.00\n1,7,3,1\n2,9,8,0\n-----\n\n" for k in (5, 6)
)
WEIGHTED = MaxSAT([[-1], [2]], [3, 4], hard=[[1, -2]])
MTX = "%%MatrixMarket matrix "


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (RUDY, GRAPH),
        (RUDY.replace(" ", "\t"), GRAPH),
        (RUDY.replace(" ", "\N{NO-BREAK SPACE}"), GRAPH),
        ("# by hand\n4 4 \n2 1 5.000000\n2 3 -1e0 # why\n 1 3 +2\n1 4 0\n", GRAPH),
        ("1\n" + TRIANGLE, QUBO([[-3, 4], [4, 0]], sense="max")),
        (
            "c x\nP QUBO 0 3 1 1\n0 0 -3\nc couplers\n0 1 4.0\n",
            QUBO({(0, 0): -3, (0, 1): 4, (2, 2): 0}),
        ),
        ("# vartype=SPIN\n0 0 1.5\n0 1 -2\n", Ising([1.5, 0], {(0, 1): -2})),
        ("# VARTYPE=binary\n3 3 1\n3 9 -2\n", QUBO({(3, 3): 1, (3, 9): -2})),
        ("# model x, vartype=SPIN\n0 1 -2\n", Ising(None, {(0, 1): -2})),
        (
            "c scale : 2.0\nc offset : 10.0\np qubo 0 2 2 1\n0 0 1\n1 1 -3\n0 1 4\n",
            QUBO([[2, 8], [0, -6]], offset=20),
        ),
        ("c offset : 1\nc scale : 0.5\np qubo 0 1 1 0\n0 0 3\n", QUBO([[1.5]], offset=0.5)),
        ("# ObjectiveOffset 7\n2 1\n1 2 4\n", QUBO([[0, 8], [0, 0]], offset=7)),
        ("3 2\n1 2\n3 2\n", PATH),
        ("% a path\n3 2\n2\n% its middle\n1 3\n2\n", PATH),
        ("4 3 001\n2 5 3 2\n1 5 3 -1\n1 2 2 -1\n\n", GRAPH),
        ("4 2\n\n3 4\n2\n2", MaxCut.from_edges([(1, 2), (1, 3)], n_nodes=4)),
        ("2 1\n2\n1\n", SubsetSum([2, 1], 1)),
        ("c x\np edge 3 2\ne 1 2\ne 3 2\n", PATH),
        ("p col 3 4\ne 1 2\ne 2 1\ne 2 3\ne 3 2\n", PATH),
        ("p edge 3 2\ne 1 2\ne 2 1\ne 2 3\ne 3 2\n", PATH),
        ("p edge 3 4\ne 3 2\ne 2 3\ne 2 1\ne 1 2\n", PATH),
        ("p edge 4 3\ne 1 2 5\ne 2 3 -1\ne 1 3 2\n", GRAPH),
        (MTX + "coordinate pattern symmetric\n% x\n3 3 2\n2 1\n3 2\n", PATH),
        ("c x\np cnf 3 2\n 1 -2\n0 2 0\n%\n0\n", MaxSAT([[1, -2], [2]], n_variables=3)),
        ("p wcnf 2 3 10\n3 -1 0\n10 1 -2 0\n4 2 0\n", WEIGHTED),
        ("p wcnf 2 2\n3 -1 0\n4 2 0\n", MaxSAT([[-1], [2]], [3, 4])),
        ('c{\nc "ncls": 3,\nc}\n3 -1 0\nh 1 -2 0\n4 2 0\n', WEIGHTED),
        ("c no hard clause\n3 -1 0\n4 2 0\n", MaxSAT([[-1], [2]], [3, 4])),
        ("2 5\n7 3\n9 8.5\n1 0\n", Knapsack([7, 9], [3, 8.5], 5)),
        ("3 0.3\n0.10\n0.2 7\n", SubsetSum([0.1, 0.2, 7], 0.3, decimals=1)),
        ("4 9\n1 2 3 4\n", SubsetSum([1, 2, 3, 4], 9)),
        (
            'Creator "x"\ngraph [ node [ id 7 ] node [ id 8 ] edge [ source 7 target 8 value 2 ] ]',
            MaxCut({(7, 8): 2}),
        ),
    ],
)
def test_the_content_tells_the_format(text, problem, saved):
    found = read(saved(text))
    ones = np.ones(problem.n_variables)
    assert (found, found.name) == (problem, "file")
    assert type(found.evaluate(ones)) is type(problem.evaluate(ones))


def test_weights_are_read_exactly(saved):
    assert read(saved(f"2 1\n1 2 {2**60 + 1}\n")).evaluate([0, 1]) == 2**60 + 1
    assert read(saved(f"2 1\n1 2 {2**60 + 1}.0\n")).evaluate([0, 1]) == 2**60 + 1
    assert read(saved("2 1\n1 2 .1\n")).evaluate([0, 1]) == 0.1


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a", "", "line 1: expected an instance"),
        ("a", "1 2 1\n2 3 1\n", "line 1: expected a header.*--format.*'coo'"),
        ("a", "3 2\n1 2 1\n", "line 2: expected 2 edges, not 1, but the file ends"),
        ("a", "3 1\n1 2 1\n2 3 1\n", "line 3: expected the end of the file"),
        ("a", "3 1\n0 2 1\n", "line 2: expected indices from 1 to 3"),
        ("a", "3 2\n1 2 1\n\n1 2", "line 4: expected edges.*may be cut short"),
        ("a", "3 1\n1 2 nan\n", "line 2: expected edges"),
        ("a", "3 1\n1 2 0,5\n", "line 2: expected edges"),
        ("a", "3 1\n1 2 1e999\n", "line 2: expected edges"),
        ("a", f"3 1\n1 2 {2**64}\n", "line 2: expected integers below"),
        ("a", TRIANGLE, "--format rudy.*--format biqmac"),
        ("a", "3 3\n1 2\n2 3\n3 1\n", "--format knapsack.*--format rudy"),
        ("a", b"3 1\n\x81 2 1\n", "expected text in UTF-8, UTF-16 or Windows-1252"),
        ("a.txt", "5 100\n7 3\n9 8\n", "expected 5 items, not 2.*--format edgelist"),
        ("a.txt", "5 4\n0 1\n1 2\n2 3\n3 4\n", "line 2: expected indices from 1 to 5"),
        ("a.qubo", "c scale : two\np qubo 0 1 0 0\n", "one number as the scale; got 'two'"),
        ("a.qs", "# ObjectiveOffset 1\n# ObjectiveOffset 2\n" + TRIANGLE, "one number"),
        ("a.graph", "3 2\n2\n1 3\n", "expected 2 edges, each listed from both ends"),
        ("a.graph", "3 2\n2\n1 3\n1\n", "nodes 1 and 3 to list each other"),
        ("a.graph", "2 1 1\n2 5\n1 6\n", "with one weight"),
        ("a.graph", "2 1\n2\n3\n", "line 3: expected other nodes from 1 to 2"),
        ("a.graph", "2 1\n2\n1\n1\n", "line 4: expected the end of the file"),
        ("a.gz", gzip.compress(RUDY.encode(), mtime=0)[:-3], "expected a whole compressed file"),
        ("a.sparse", "2 2\n1 2 4\n2 1 4\n", "one triangle"),
        ("a.bqp", "2\n" + TRIANGLE, "expected a header.*but the file ends"),
        ("a.bqp", "2\n" + TRIANGLE * 2, "2 instances; give index= .--index. from 0 to 1"),
        ("a.col", "p edge 2 2\ne 1 2 1\ne 2 1 5\n", "one weight for the edge"),
        ("a.coo", "# vartype=INTEGER\n0 1 1\n", "SPIN or BINARY"),
        (
            "a.mtx",
            MTX + "coordinate real general\n2 2 2\n1 2 1\n2 1 5\n",
            "symmetric or triangular",
        ),
        ("a.mtx", MTX + "coordinate complex general\n2 2 0\n", "line 1: expected"),
        ("a.mtx", MTX + "coordinate integer general\n2 2 1\n1 2 3\0\n", "line 3: expected"),
        ("a.cnf", "p cnf 2 1\n1 3 0\n", "line 2: expected literals from 1 to 2"),
        ("a.cnf", "1 2 0\n", "line 1: expected a header"),
        ("a.wcnf", "h 1 2 0\n3 1", "expected a 0 to end the last clause"),
        ("a.wcnf", 'c "ncls": 2,\nh 1 2 0\n', "expected 2 clauses, not 1"),
        ("a.csv", PISINGER[:-12], "line 16: expected an item"),
        ("a.gml", "graph [ directed 1 node [ id 0 ] ]", "undirected"),
        ("a.json", '{"format": "hysysopt-problem", "version": 4}', "A newer hysysopt"),
        ("a.json", '{"format": "hysysopt-solution", "version": 1}', "of the format"),
        ("a.json", "[" * 100_000, "nested"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_faulty_file_is_refused_with_the_cause(name, text, message, saved):
    with pytest.raises(ValueError, match=f"{name}: .*{message}"):
        read(saved(text, name))


def test_the_line_at_fault_is_counted_through_a_long_file(saved):
    with pytest.raises(ValueError, match="line 15002: expected indices"):
        read(saved("2 10001\n" + "1 2 1\n" * 5000 + "\n1 2 .5\n" * 5000 + "1 3 1\n"))


@pytest.mark.parametrize(
    "header",
    [
        "{} 1\n1 2 1",
        "5 {}\n1 2 1",
        "{}\n2 1\n1 2 1",
        "p qubo 0 {} 0 0",
        "p edge {} 0",
        "p cnf {} 1\n1 0",
        "h {} 0",
        "{} 5\n1 2",
        "{} 5\n1",
        MTX + "coordinate real general\n{0} {0} 0",
        MTX + "array real general\n1000000 1000000",
        '{{"format": "hysysopt-problem", "version": 1, "kind": "QUBO", "n_variables": {}}}',
    ],
)
def test_a_size_past_the_limit_is_refused_before_any_allocation(header, saved):
    path = saved(header.format(10**12) + "\n")
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"100,000,000|1,000,000,000"):
            read(path)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def test_the_format_settles_what_a_diagonal_means(saved):
    assert read(saved(TRIANGLE), "rudy") == read(saved(TRIANGLE, "a.mc")) == MaxCut({(0, 1): 4})
    assert read(saved(TRIANGLE), "biqmac") == QUBO([[-3, 4], [4, 0]])
    assert read(saved(TRIANGLE, "a.sparse"), sense="max") == QUBO([[-3, 8], [0, 0]], sense="max")


def test_index_picks_one_of_several(saved):
    bag = read(saved(PISINGER, "a.csv"), index=1)
    assert (bag, bag.name, bag.best_known) == (Knapsack([7, 9], [3, 8], 6), "kp6", 7)
    assert read(saved(f"2\n{TRIANGLE}1 1\n1 1 5\n"), index=1) == QUBO([[5]], sense="max")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"index": 1}, "holds one instance"),
        ({"index": -1}, "index must be a whole number"),
        ({"sense": "min"}, "always 'max'"),
        ({"capacity": 5}, "capacity.*does not apply to the format 'rudy'"),
        ({"kind": "knapsack"}, "'knapsack', but the file states a MaxCut"),
        ({"kind": "qubo", "format": "rudy"}, "states a MaxCut.*convert --as"),
        ({"kind": "graph"}, "kind must be 'maxcut' or"),
        ({"capacity": []}, "capacity must be a finite number, or a list"),
        ({"format": "nl"}, "format must be one of rudy, dimacs"),
    ],
)
def test_an_option_that_does_not_fit_is_refused(options, message, saved):
    with pytest.raises(ValueError, match=message):
        read(saved(RUDY), **options)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.graph", "2 1 10 2\n4 4 2\n7 7 1\n", "weights of nodes"),
        ("a.clq", "p edge 2 1\nn 1 5\ne 1 2\n", "weights of nodes"),
    ],
)
def test_what_is_left_out_or_assumed_is_named(name, text, message, saved):
    with pytest.warns(UserWarning, match=message):
        assert read(saved(text, name)).n_variables == 2


@pytest.mark.parametrize("symmetry", ["general", "symmetric"])
@pytest.mark.parametrize("store", [sp.coo_array, np.asarray])
def test_matrix_market_agrees_with_scipy(symmetry, store, tmp_path):
    graph, path = make_maxcut(7, degree=3, weights="gaussian", random_state=0), tmp_path / "a.mtx"
    matrix = nx.to_numpy_array(graph.to_networkx())
    scipy.io.mmwrite(path, store(matrix), symmetry=symmetry)
    assert read(path) == graph
    write(graph, path)
    assert np.array_equal(scipy.io.mmread(path).toarray(), matrix)


@pytest.mark.parametrize("symmetry", ["general", "symmetric"])
@pytest.mark.parametrize("store", [sp.coo_array, np.asarray])
def test_matrix_market_as_a_qubo(symmetry, store, tmp_path):
    matrix = np.array([[1, -2, 0], [-2, 3, 5], [0, 5, -4]])
    scipy.io.mmwrite(tmp_path / "a.mtx", store(matrix), symmetry=symmetry)
    assert read(tmp_path / "a.mtx", kind="qubo") == QUBO(matrix)


@pytest.mark.parametrize("format", ["graphml", "gml"])
def test_graph_formats_agree_with_networkx(format, tmp_path):
    graph, path = nx.les_miserables_graph(), tmp_path / f"a.{format}"
    nx.set_edge_attributes(graph, 3, "km")
    getattr(nx, f"write_{format}")(graph, path)
    assert (read(path), read(path, column="KM")) == (MaxCut(graph), MaxCut(graph, weight="km"))
    write(MaxCut(graph), path)
    assert MaxCut(getattr(nx, f"read_{format}")(path)) == MaxCut(graph)


def test_graphml_has_a_default_weight(saved):
    text = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
    <key id="d" for="edge" attr.name="Weight" attr.type="double"><default>2.5</default></key>
    <graph edgedefault="undirected"><edge source="a" target="b"/></graph></graphml>"""
    assert read(saved(text)) == MaxCut({("a", "b"): 2.5})


def test_dimod_reads_what_is_written(tmp_path):
    coo = pytest.importorskip("dimod.serialization.coo")
    write(Ising([1e-9, 0, 0], {(0, 1): 1e20}), tmp_path / "a.coo")
    model = coo.loads((tmp_path / "a.coo").read_text())
    assert (model.vartype.name, dict(model.linear)) == ("SPIN", {0: 1e-9, 1: 0, 2: 0})
    assert model.get_quadratic(0, 1) == 1e20


TERMS = {"rows": [0, 0], "columns": [0, 1], "weights": [2, -3]}
LABELS = ["a", [1, {"date": "2020-01-02"}]]


@pytest.mark.parametrize(
    ("fields", "value"),
    [
        ({"kind": "MaxCut", "sense": "max", **TERMS}, -3),
        ({"kind": "QUBO", "sense": "max", "offset": 10, **TERMS}, 12),
        ({"kind": "Ising", "sense": "min", "offset": 10, **TERMS}, 15),
        (
            {
                "kind": "SubsetSum",
                "sense": "max",
                "decimals": 1,
                "capacity": 1,
                "weights": [0.5, 2],
            },
            0.5,
        ),
        (
            {
                "kind": "Knapsack",
                "sense": "max",
                "capacity": [1],
                "values": [4, 5],
                "weights": [[1, 2]],
            },
            4,
        ),
        ({"kind": "MaxSAT", "sense": "min", "clauses": [[2]], "weights": [7], "hard": [[1]]}, 7),
        ({"kind": "MMDP", "sense": "max", "n_variables": 6, "permutation": [*range(6)]}, 0),
    ],
)
def test_version_1_of_the_native_format_stays_readable(fields, value, saved):
    heading = {"format": "hysysopt-problem", "version": 1, "name": "old", "best_known": 9}
    labels = None if fields["kind"] in ("MaxSAT", "MMDP") else LABELS
    problem = read(saved(json.dumps(heading | {"n_variables": 2, "labels": labels} | fields)))
    assert (type(problem).__name__, problem.name, problem.best_known) == (fields["kind"], "old", 9)
    assert problem.evaluate(np.eye(problem.n_variables)[0]) == value
    assert labels is None or repr(problem.labels) == "('a', (1, datetime.date(2020, 1, 2)))"


def test_fractions_are_never_cut_to_integers(saved):
    """NumPy before 2.3 would do that, so this matters most at the lowest versions."""
    triangle = read(saved("3 3\n1 2 0.9\n2 3 2.7\n1 3 -0.5\n", "a.rudy"))
    assert triangle.evaluate([0, 1, 0]) == pytest.approx(3.6)
    with pytest.raises(ValueError, match="line 3: expected indices from 1 to 3"):
        read(saved("3 2\n1 2 1\n2.5 3 1\n", "b.rudy"))
