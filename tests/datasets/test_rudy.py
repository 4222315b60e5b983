import pytest

from hysysopt import HySySOptimizer, MaxCut
from hysysopt.datasets import read

CLEAN = "4 3\n1 2 5\n2 3 -1\n1 3 2\n"


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "graph.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \n\n  "),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}"),
        CLEAN.replace("5", "5.0").replace("-1", "-1e0"),
        "\N{BYTE ORDER MARK}" + CLEAN,
        "# a comment\n" + CLEAN,
    ],
)
def test_a_file_as_people_save_it(text, saved):
    problem = read(saved(text))
    assert problem == MaxCut.from_edges([(0, 1, 5), (1, 2, -1), (0, 2, 2)], n_nodes=4)
    assert (problem.name, type(problem.evaluate([1, 0, 0, 0]))) == ("graph.txt", int)


def test_weights_are_read_exactly(saved):
    assert read(saved(f"2 1\n1 2 {2**60 + 1}\n")).evaluate([0, 1]) == 2**60 + 1
    assert read(saved("2 1\n1 2 .1\n")).evaluate([0, 1]) == 0.1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: expected a header"),
        ("3 2\n1 2 1\n", "line 2: the file ends after 1 edges; expected 2"),
        ("3 1\n1 2 1\n2 3 1\n", "line 3: expected the end of the file"),
        ("3 1\n0 2 1\n", "line 2: expected nodes from 1 to 3"),
        ("3 1\n1 2\n", "line 2: expected an edge"),
        ("3 1\n1 2 nan\n", "line 2: expected an edge"),
        ("3 1\n1 2 0,5\n", "line 2: expected an edge"),
        ("3 1\n1 2 1e999\n", "must hold finite numbers"),
        ("1000000000000 1\n1 2 1\n", "line 1: expected from 1 to 100,000,000 nodes"),
        (CLEAN.encode("utf-16"), "expected text in UTF-8"),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(text, message, saved):
    with pytest.raises(ValueError, match=f"graph.txt: .*{message}"):
        read(saved(text))


def test_a_loop_could_be_a_qubo_so_the_format_must_be_given(saved):
    path = saved("2 2\n1 1 7\n1 2 1\n")
    with pytest.raises(ValueError, match="may be a QUBO"):
        read(path)
    assert HySySOptimizer().fit(read(path, format="rudy")).best_.value == 1
