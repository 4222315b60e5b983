"""The problems over permutations, and their files."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from hysysopt import QAP, PermutationProblem
from hysysopt.cli import main
from hysysopt.datasets import make_qap, read, write
from tests import kinds

FLOW = pd.DataFrame([[5, 0], [0, 3]], index=["saw", "drill"], columns=["drill", "saw"])
DISTANCE = pd.DataFrame([[0, 10], [20, 0]], index=["west", "east"], columns=["west", "east"])
SHOP = QAP(FLOW, DISTANCE, name="shop", best_known=110)
SHOP_AS_STORED = """{"format": "hysysopt-problem", "version": 2, "kind": "QAP", "name": "shop",
"best_known": 110, "sense": "min", "n_variables": 2, "labels": ["saw", "drill"],
"locations": ["west", "east"], "flow": [[0, 5], [3, 0]], "distance": [[0, 10], [20, 0]]}"""


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("kind", [*kinds.QAPS, "python_order"])
@given(weights=st.sampled_from([*kinds.WEIGHTS]), n=st.integers(1, 9), seed=st.integers(0, 999))
def test_values_match_plain_python_after_any_journey(kind, weights, n, seed):
    problem, value, _ = kinds.random_case(kind, weights, n, seed)
    stack = np.random.default_rng(seed).random((4, n)).argsort()
    copy = pickle.loads(pickle.dumps(problem))
    assert copy == problem
    values = copy.evaluate(copy.from_bytes(problem.to_bytes(stack)))
    assert values.tolist() == pytest.approx([*map(value, stack)], rel=1e-12 * (weights == "reals"))


def test_frames_are_aligned_by_label_and_decoded():
    assert SHOP.evaluate([0, 1]) == 5 * 10 + 3 * 20
    assert SHOP.decode(pd.Series({"drill": 0, "saw": 1})) == {"saw": "east", "drill": "west"}
    assert QAP(FLOW, DISTANCE.to_numpy()) != SHOP


def test_a_qap_keeps_its_own_copy_in_one_type():
    flow = np.array([[1, 2], [3, 4]], np.int8)
    problem = QAP(flow, sp.csr_array([[100, 0], [0, 100]]))
    flow[:] = 0
    assert (problem.evaluate([0, 1]), problem.flow.flags.writeable) == (500, False)
    assert QAP(flow, np.eye(2)).flow.dtype == np.float64


@pytest.mark.parametrize(
    ("flow", "message"),
    [
        (np.ones((3, 3)), "same size; got 3 and 2"),
        (np.ones((2, 3)), "flow must be a square matrix"),
        ([], "flow must have from 1 to 5,000 rows"),
        (sp.eye_array(10**6), "got 1,000,000"),
        ([[0, np.nan], [1, 0]], "flow must hold finite numbers"),
        ([[0, 2**58], [0, 0]], r"below 2\*\*60"),
        (FLOW.rename(columns={"saw": "saw "}), "Only one side has 'saw ' and 'saw'"),
        ("flow.csv", "flow must be a square matrix; got str"),
    ],
)
def test_wrong_matrices_are_refused(flow, message):
    with pytest.raises((TypeError, ValueError), match=message):
        QAP(flow, DISTANCE)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([0, 1], "must be a permutation of 0 to 2"),
        ([0, 1, 1], "2 is missing"),
        ([[0, 1, 2], [1, 2, 3]], "0 is missing. Subtract 1"),
        ([0, 1, -1], "2 is missing"),
        ([0, 1, 1.5], "whole numbers"),
        (["0", "1", "2"], "whole numbers"),
    ],
)
def test_what_is_no_permutation_is_refused(x, message):
    with pytest.raises(ValueError, match=message):
        make_qap(3).evaluate(x)


def test_a_delta_that_forgets_neighbouring_places_is_caught():
    def careless(x, i, j, lengths):
        def around(place, item):
            return lengths[x[place - 1], item] + lengths[item, x[(place + 1) % len(x)]]

        return around(i, x[j]) + around(j, x[i]) - around(i, x[i]) - around(j, x[j])

    lengths = np.random.default_rng(0).integers(100, size=(50, 50))
    with pytest.raises(ValueError, match=r"For i = 0 and j = 49 .* swapping x\[0\] and x\[49\]"):
        PermutationProblem(kinds.tour, 50, data=lengths, delta=careless, compiled=False)
    with pytest.raises(TypeError, match=r"arguments \(x, i, j, data\)"):
        PermutationProblem(kinds.tour, 50, delta=lambda x, i, data: 0)


@pytest.mark.parametrize("name", ["a.dat", "a.qap.gz", "a.json"])
@pytest.mark.parametrize("weights", kinds.WEIGHTS)
@pytest.mark.parametrize("n", [1, 2, 3])
def test_a_round_trip_keeps_every_number(name, weights, n, tmp_path):
    problem = kinds.random_problem("qap_beyond_32_bits", weights, n, seed=n, density=1)
    write(problem, tmp_path / name)
    assert read(tmp_path / name) == problem


def test_only_the_native_format_keeps_labels(saved, tmp_path):
    assert read(saved(SHOP_AS_STORED)) == SHOP
    write(SHOP, tmp_path / "free.dat")
    written = json.loads((tmp_path / "free.dat").read_text())
    assert written == json.loads(SHOP_AS_STORED) | {"version": 3}
    with pytest.warns(UserWarning, match=r"the labels \('saw' .* the locations \('west' "):
        write(SHOP, tmp_path / "shop.qap")


def test_a_file_is_known_on_one_line_and_with_a_number_beside_its_size(saved):
    problem = make_qap(4, random_state=0)
    rows = [" ".join(map(str, row)) for row in [*problem.flow, *problem.distance]]
    assert read(saved(" ".join(["4", *rows]), "a.dat")) == problem
    with pytest.warns(UserWarning, match="578 beside the size is left out"):
        assert read(saved("\n".join(["4 578", *rows]), "a.dat")) == problem
    with pytest.raises(ValueError, match="holds a solution"):
        read(saved("4 578\n1 2 3 4\n", "a.sln"))


def test_an_inverse_solution_is_recognised(saved, tmp_path):
    write(problem := make_qap(3, random_state=0), tmp_path / "a.dat")
    inverse = saved(f"3 {problem.evaluate([1, 2, 0])} 3 1 2")
    assert "Its inverse has that value" in run("verify", tmp_path / "a.dat", inverse).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2\n0 1 1 0\n0 2 2", "1 more numbers for two matrices of 2 x 2"),
        ("2\n0 1 1 0\n0 2 2 0\n7\n", "line 4: expected the end of the file"),
        ("2\n0 1 1 0\n0 2 x 0\n", "line 3: expected a row of numbers"),
        ("5001\n0 1 2\n", "from 1 to 5,000"),
    ],
)
def test_a_damaged_file_is_refused(text, message, saved):
    with pytest.raises(ValueError, match=message):
        read(saved(text, "a.dat"))


@pytest.mark.parametrize("text", ["1 0", "[2, 1]", "2 130\r\n2 1\r\n", '{"x": [1, 0]}'])
def test_the_command_verifies_a_permutation_as_people_write_it(text, saved):
    printed = run("verify", saved(SHOP_AS_STORED), saved(text, "x")).output
    assert "value      130" in printed
    assert "locations  'east', 'west'" in printed


@pytest.mark.parametrize("text", ["1 1", "2 131 2 1", "0 1 2", "a b"])
def test_the_command_refuses_a_wrong_one(text, saved):
    assert run("verify", saved(SHOP_AS_STORED), saved(text, "x")).exit_code == 1


def test_qaplibs_solutions_have_their_published_values(public_data):
    solutions = list((public_data / "qaplib").glob("*.sln"))
    assert solutions
    for path in solutions:
        assert "of the value stated" in run("verify", path.with_suffix(".dat"), path).output


def test_a_grid_has_the_distances_of_nugents(public_data):
    # QAPLIB lists them first.
    assert (make_qap(12, "grid").distance == read(public_data / "qaplib/nug12.dat").flow).all()
