"""A file that can be read in several ways is refused, and each way that it names works."""

import ast
import re

import pytest

from hysysopt import QUBO, Ising, Knapsack, MaxCut, SubsetSum
from hysysopt.datasets import read

pytestmark = pytest.mark.filterwarnings("ignore:.*join a node to itself")
graph = MaxCut.from_edges
SQUARE = [[0, 5, 2], [5, 0, 7], [2, 7, 0]]
GML = 'graph [ node [ id 0 ] node [ id 1 ] edge [ source 0 target 1 km 2 colour "red" ] ]'
CASES = {
    "matrix or edges": (
        "a.csv",
        "0,5,2\n5,0,7\n2,7,0\n",
        {},
        [MaxCut(SQUARE), QUBO(SQUARE), graph(map(tuple, SQUARE))],
    ),
    "matrix or terms": (
        "a.csv",
        "0,0,-1\n0,1,2\n1,1,-3\n",
        {"kind": "qubo"},
        [QUBO([[0, 0, -1], [0, 1, 2], [1, 1, -3]]), QUBO([[-1, 2], [0, -3]])],
    ),
    "years": (
        "a.csv",
        "source,target,year\na,b,2019\nb,c,2020\n",
        {},
        [graph([("a", "b", 2019), ("b", "c", 2020)]), graph([("a", "b"), ("b", "c")])],
    ),
    "times without a header": (
        "a.txt",
        "1 2 1082040961\n2 7 1082155839\n",
        {},
        [graph([(1, 2, 1082040961), (2, 7, 1082155839)]), graph([(1, 2), (2, 7)])],
    ),
    "a comment that names a time": (
        "a.edgelist",
        "# user item day_of year\n# user item time\n1 2 5\n2 7 6\n",
        {},
        [graph([(1, 2, 5), (2, 7, 6)]), graph([(1, 2), (2, 7)])],
    ),
    "edges or terms": (
        "a.csv",
        "i,j,value\n0,1,2\n1,2,-3\n",
        {},
        [MaxCut({(0, 1): 2, (1, 2): -3}), QUBO({(0, 1): 2, (1, 2): -3})],
    ),
    "a diagonal": (
        "a.csv",
        "a,a,2\na,b,-3\n",
        {},
        [MaxCut({("a", "b"): -3}), QUBO({("a", "a"): 2, ("a", "b"): -3})],
    ),
    "total and weight": (
        "a.csv",
        "Invoice,Total,Weight\nA,100.50,2\nB,20.25,3\n",
        {"capacity": 4},
        [
            SubsetSum({"A": 100.5, "B": 20.25}, 4, decimals=2),
            SubsetSum({"A": 2, "B": 3}, 4),
            Knapsack({"A": 100.5, "B": 20.25}, [2, 3], 4),
        ],
    ),
    "one capacity for two weights": (
        "a.csv",
        "item,value,weight,volume\nA,9,2,7\n",
        {"capacity": 4},
        [Knapsack({"A": 9}, [2], 4), Knapsack({"A": 9}, [7], 4)],
    ),
    "weights beside values": (
        "a.csv",
        "item,value,weight\nA,9,2\n",
        {"capacity": 4, "column": "weight"},
        [SubsetSum({"A": 2}, 4), Knapsack({"A": 9}, [2], 4)],
    ),
    "header or edge": (
        "a.csv",
        "u,v\nv,w\nw,u\n",
        {},
        [graph([("v", "w"), ("w", "u")]), graph([("u", "v"), ("v", "w"), ("w", "u")])],
    ),
    "header or item": (
        "a.csv",
        "invoice,2024\nA,10\n",
        {"capacity": 4},
        [SubsetSum({"A": 10}, 4), SubsetSum({"invoice": 2024, "A": 10}, 4)],
    ),
    "decimal mark": (
        "a.csv",
        "id;amount\nA;1,234\n",
        {"capacity": 4},
        [SubsetSum({"A": 1234}, 4), SubsetSum({"A": 1.234}, 4, decimals=3)],
    ),
    "two count headers": (
        "a",
        "3 3\n2 3\n1 3\n1 2\n",
        {},
        [Knapsack([2, 1, 1], [3, 3, 2], 3), *[graph([(0, 1), (1, 2), (0, 2)])] * 2],
    ),
    "a count header under the titles of edges": (
        "a.txt",
        "# from to\n4 2\n1 2\n2 3\n",
        {},
        [graph([(4, 2), (1, 2), (2, 3)]), graph([(0, 1), (1, 2)], n_nodes=4)],
    ),
    "no vartype": ("a.coo", "0 1 2\n", {}, [QUBO({(0, 1): 2}), Ising(None, {(0, 1): 2})]),
    "Matrix Market with a diagonal": (
        "a.mtx",
        "%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n1 1 5\n2 1 3\n",
        {},
        [MaxCut({(0, 1): 3}), QUBO([[5, 3], [3, 0]])],
    ),
    "an attribute": ("a.gml", GML, {}, [MaxCut({(0, 1): 2}), MaxCut({(0, 1): 1})]),
}


def options_named_in(message):
    for keywords in re.findall(r"give (.*?) \(--", message):
        call = ast.parse(f"f({keywords})", mode="eval").body
        yield {each.arg: ast.literal_eval(each.value) for each in call.keywords}


@pytest.mark.parametrize("case", CASES)
def test_each_reading_is_named_with_the_options_that_select_it(case, saved):
    name, text, given, problems = CASES[case]
    path = saved(text, name)
    with pytest.raises(ValueError, match=r"For .*, give") as refusal:
        read(path, **given)
    assert [read(path, **given | each) for each in options_named_in(str(refusal.value))] == problems


def test_a_count_header_decides_unless_a_comment_names_other_columns(saved):
    rows = "3 1\n1 2\n2 0\n0 3\n"
    assert read(saved(rows, "a.txt")) == Knapsack([1, 2, 0], [2, 0, 3], 1)
    assert read(saved(f"# value weight\n{rows}", "a.txt")) == Knapsack([1, 2, 0], [2, 0, 3], 1)
    cycle = graph([(3, 1), (1, 2), (2, 0), (0, 3)])
    assert read(saved(f"# FromNodeId ToNodeId\n{rows}", "a.txt")) == cycle


@pytest.mark.parametrize(
    ("name", "content", "what"),
    [
        ("a.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "an .xls workbook"),
        ("a.csv", b"PAR1\x15\x04", "a Parquet table"),
        ("a.npy", b"\x80\x04\x95", "a pickle"),
        ("a.mat", b"MATLAB 5.0 MAT-file", "a MATLAB file"),
        ("a.csv", "a,b\nb,c\n".encode("utf-16-le"), "UTF-16 without a byte-order mark"),
        ("a.json", '{"variables": {}, "constraints": [], "solve": {}, "version": "1.0"}', "FlatZ"),
        ("a.json", '{"directed": false, "nodes": [], "links": []}', "node-link JSON"),
        ("a", "NAME: a\nEDGE_WEIGHT_TYPE: EUC_2D\n1 5 5\n", "a TSPLIB instance"),
        ("a.net", '*Vertices 2\n1 "a"\n2 "b"\n*Edges\n1 2\n', "a Pajek graph"),
        ("a.gexf", '<?xml version="1.0"?><gexf></gexf>', "a GEXF graph"),
        ("a.dot", "graph G {\na -- b\n}\n", "a Graphviz graph"),
        ("a.txt", "var 1..3: x;\nsolve satisfy;\n", "FlatZinc"),
    ],
)
def test_a_format_that_is_not_read_is_named(name, content, what, saved):
    with pytest.raises(ValueError, match=f"{name}: this is .*{what}"):
        read(saved(content, name))


def test_a_message_shows_letters_as_they_are_and_controls_as_escapes(saved):
    with pytest.raises(ValueError, match=r"--column Сумма.*'Шифр\\x1b\[31m'") as refusal:
        read(saved("Имя,Сумма,Шифр\x1b[31m\nA,1,2\n", "a\x07.csv"), capacity=1)
    assert str(refusal.value).isprintable()
