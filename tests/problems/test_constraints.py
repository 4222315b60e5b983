"""Declaring constraints, and what keeps them. `test_contract` has their moves."""

import json
import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint

from hysysopt import QUBO, Cardinality, Ising, Knapsack, Linear, MaxCut, MaxSAT, OneHot, SubsetSum
from hysysopt.cli import main
from hysysopt.core.result import Solution
from hysysopt.datasets import convert, read, write
from hysysopt.datasets.formats import FORMATS
from tests import kinds, naive

EDGES = {("a", "b"): 1, ("b", "c"): 2}
EVERY = naive.all_solutions(3)


def feasible(constraints, make=QUBO):
    problem = make(EDGES, constraints=constraints)
    return ["".join(map(str, x)) for x in EVERY[problem.is_feasible(EVERY)]]


@pytest.mark.parametrize(
    "make", [QUBO, MaxCut, lambda J, constraints: Ising({}, J, constraints=constraints)]
)
@pytest.mark.parametrize(
    "constraint",
    [
        OneHot(["c", "a"]),
        OneHot({"a", "c"}),
        OneHot(pd.Index(["c", "a"])),
        Cardinality(1.0, np.array(["a", "c"])),
        Linear({"c": -2, "a": -2}, -3, -1),
        Linear(pd.Series({"c": 0.3, "a": 0.3, "b": 0}), lb=0.3, ub=0.3),
        LinearConstraint([1, 0, 1], 1, 1),
        LinearConstraint([[1, 0, 1], [True, False, True]], [1, -np.inf], [np.inf, 1]),
        LinearConstraint(sp.coo_array([[1, 0, 1]]), 1, 1),
        LinearConstraint(sp.csc_matrix([[1, 0, 1]]), 1, 1),
    ],
)
def test_each_way_to_write_a_constraint_speaks_of_the_bits(constraint, make):
    assert (
        feasible([constraint], make) == feasible(constraint, make) == ["001", "011", "100", "110"]
    )


@pytest.mark.parametrize(
    ("constraint", "expected"),
    [
        (Cardinality(2), "011 101 110"),
        (Linear({"a": 0.1, "b": 0.2, "c": 0.3}, 0.3, 0.3), "001 110"),
        (Linear({"a": 1e-300, "b": 2e-300}, lb=3e-300), "110 111"),
        (Linear({"a": 1e6, "b": 0.01, "c": 1e7}, ub=1e6), "000 010 100"),
        (Linear({"a": 2**52, "b": 1, "c": 1}, lb=2**52 + 2), "111"),
        (Linear({"a": 1, "b": 1, "c": 1}, 0.5, 0.9), ""),
        (Linear({"a": 1}, lb=10**30), ""),
        (Linear({"a": 1, "b": 1, "c": 5}, ub=0.29 * 100 - 28), "000 010 100"),
        (Linear({"a": 1, "b": 1, "c": -(10**9)}, ub=0), "000 001 011 101 111"),
        (Linear({"a": 2.5, "b": 1, "c": 1e9}, lb=3), "001 011 101 110 111"),
        (Linear({"a": 1, "b": 7, "c": -3}, ub=8), "000 001 010 011 100 101 110 111"),
        (Linear({"a": 1e13, "b": 0.5, "c": 0.55}, ub=1), "000 001 010"),
        (Linear({"a": 1e200, "b": 0.1, "c": 0.2}, 0.3, 0.3), "011"),
        (Linear({"a": -1e13, "b": 0.5, "c": 0.55}, ub=1), "000 001 010 100 101 110 111"),
        (Linear({"a": 1e13, "b": -1e13, "c": 0.05}, 0, 0.01), "000 110 111"),
        (Linear({"a": 10**13, "b": 1}, ub=0.9995), "000 001"),
        (Linear({"a": 1e20}, lb=0.05), "100 101 110 111"),
        (Linear({}, lb=1), ""),
        (Linear({"a": 1, "b": -1, "c": -1}, lb=1, ub=math.inf), "100"),
    ],
)
def test_feasibility_is_exact_but_for_the_rounding_of_reals(constraint, expected):
    assert feasible([constraint]) == expected.split()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: [OneHot(["a"]), OneHot(["z"])], r"constraints\[1\] names 'z', which is no var"),
        (lambda: [Linear({0: 1}, ub=1, name="rent")], "rent names 0, which is no variable"),
        (lambda: [Linear({"a": 1}, 2, 1, name="rent")], "'rent' cross: lb=2 is above ub=1"),
        (
            lambda: [LinearConstraint(np.eye(3), [0, 2, 0], 1)],
            r"\[0\], row 1 has bounds that cross",
        ),
        (lambda: [LinearConstraint([1, 1], ub=1)], r"\[0\] needs a column for each of the 3"),
        (lambda: [LinearConstraint([1, 1, 1], np.nan)], r"\[0\] has a bound that is NaN"),
        (lambda: [LinearConstraint([1, np.inf, 1], 0)], r"constraints\[0\].*finite"),
        (lambda: [Cardinality(4)], r"constraints\[0\] asks for 4 of only 3"),
        (lambda: [OneHot([])], "asks for 1 of only 0"),
        (lambda: [OneHot(None)], "OneHot needs a list of labels"),
        (lambda: [OneHot(np.array([False, True]))], "needs labels, not a mask"),
        (lambda: [OneHot("ab")], "OneHot needs a list of labels"),
        (lambda: [OneHot(["a", "a"])], "names 'a' more than once"),
        (lambda: [Cardinality(1.5)], "k of Cardinality must be a whole number"),
        (lambda: [Linear({"a": 1})], "needs lb, ub or both"),
        (lambda: [Linear([1, 1, 1], ub=1)], "By position, use scipy"),
        (lambda: [Linear({"a": np.nan}, ub=1)], "Linear.*finite"),
        (lambda: [Linear({"a": 2**53}, ub=1)], r"less than 2\*\*53"),
        (lambda: [{"a": 1}], r"constraints\[0\] must be a Linear"),
        (lambda: {"a": 1}, "constraints must be a list"),
    ],
)
def test_a_faulty_constraint_is_refused_by_name(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        QUBO(EDGES, constraints=make())


@settings(max_examples=300)
@given(st.integers(0, 2**32))
def test_feasibility_agrees_with_fractions_whatever_the_scales(seed):
    """Only the terms of variables that are 1 may excuse a violation, and only by rounding."""
    rng, every = np.random.default_rng(seed), naive.all_solutions(6)
    sizes = 10.0 ** rng.choice(rng.integers(-40, 40, 3) // rng.choice([1, 4]), 6)
    row = sizes * rng.integers(-9, 10, 6) / 10
    lb, ub = sorted(row @ (rng.random(6) < 0.3) for _ in range(2))
    lb, ub = [(lb, ub), (lb, lb), (-math.inf, ub), (lb, math.inf)][rng.integers(4)]
    problem = QUBO(np.eye(6), constraints=[LinearConstraint(row, lb, ub)])
    for x, is_feasible in zip(every, problem.is_feasible(every), strict=True):
        total, magnitude = sum(map(Fraction, row * x)), abs(row) @ x
        excess = max(
            [0]
            + [sign * (total - Fraction(b)) for sign, b in ((-1, lb), (1, ub)) if math.isfinite(b)]
        )
        assert excess <= 1e-9 * magnitude + 1e-14 if is_feasible else excess > 0
        assert len(problem._broken(x)) == (not is_feasible)


def test_constraints_are_copied_and_are_part_of_the_problem():
    matrix = sp.csr_array([[1.0, 0, 1]])
    problem = QUBO(EDGES, constraints=[LinearConstraint(matrix, 1, 1)])
    matrix.data[:] = 7
    assert problem == QUBO(EDGES, constraints=[OneHot(["a", "c"])])
    assert QUBO(EDGES, constraints=[]) == QUBO(EDGES) != problem
    assert problem._digest() != QUBO(EDGES)._digest()


@pytest.mark.parametrize(
    ("problem", "expected"),
    [
        (
            QUBO(EDGES, constraints=[Linear({"a": 2.5}, lb=3, name="rent"), Cardinality(3)]),
            [("rent", 2.5, 3, math.inf)],
        ),
        (SubsetSum([0.5, 1, 1], 2, decimals=1), [("the sum", 2.5, -math.inf, 2)]),
        (
            Knapsack([1, 1, 1], [[1, 1, 1], [2, 2, 2]], [3, 5]),
            [("the weight for capacity 1", 6, 0, 5)],
        ),
        (MaxSAT([[-1]], hard=[[1], [-2, -3]]), [("hard[1]", 0, 1, math.inf)]),
    ],
)
def test_every_kind_says_what_is_broken(problem, expected):
    assert Solution._of(problem, [1, 1, 1], 1, 0).violations == expected


@pytest.mark.parametrize("target", ["maxcut", "qubo", "ising", "model"])
@pytest.mark.parametrize("kind", ["constrained", "soft"])
def test_a_conversion_keeps_values_and_what_is_feasible(kind, target):
    source = kinds.random_problem(kind, "integers", 6, seed=3)
    conversion, every = convert(source, target), naive.all_solutions(6)
    posed = naive.all_solutions(conversion.problem.n_variables)
    back = {tuple(conversion.to_source(x)) for x in posed[conversion.problem.is_feasible(posed)]}
    assert back == {*map(tuple, every[source.is_feasible(every)])} != set()
    there = np.array([conversion.from_source(x) for x in every])
    assert (conversion.problem.is_feasible(there) == source.is_feasible(every)).all()
    values = conversion.source_value(conversion.problem.evaluate(there))
    assert values == pytest.approx(source.evaluate(every))


# As the first release with constraints wrote it.
VERSION_2 = """{"format": "hysysopt-problem", "version": 2, "kind": "QUBO", "name": null,
"best_known": null, "sense": "min", "n_variables": 3, "labels": ["a","b","c"], "rows": [0,1],
"columns": [1,2], "weights": [1,2], "offset": 0, "constraints": [
{"name":"rent","variables":[0,2],"coefficients":[0.1,3.0],"lb":null,"ub":2.0},
{"name":"constraints[1]","variables":[0,1],"coefficients":[1.0,1.0],"lb":1.0,"ub":1.0}]}"""
RENTED = QUBO(
    EDGES, constraints=[Linear({"c": 3, "a": 0.1}, ub=2, name="rent"), OneHot(["a", "b"])]
)


def test_the_native_format_keeps_constraints(saved, tmp_path):
    assert read(saved(VERSION_2)) == RENTED
    write(RENTED, tmp_path / "free.txt")
    assert json.loads((tmp_path / "free.txt").read_text()) == json.loads(VERSION_2) | {"version": 3}


@pytest.mark.parametrize("format", sorted(FORMATS.keys() - {"json"}))
def test_every_other_format_refuses_them(format, tmp_path):
    for problem in RENTED, MaxCut(EDGES, constraints=[Cardinality(1)]):
        with pytest.raises(ValueError, match=r"with constraints.*json"):
            write(problem, tmp_path / "file", format)
    assert list(tmp_path.iterdir()) == []


def test_the_command_counts_and_verifies_them(saved):
    instance = str(saved(VERSION_2))
    assert "constraints  2" in CliRunner().invoke(main, ["info", instance]).output
    verdict = CliRunner().invoke(main, ["verify", instance, str(saved("0 1 1", "x.txt"))])
    assert (verdict.exit_code, "rent is 3, above 2" in verdict.output) == (1, True)
