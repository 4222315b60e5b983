import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

from hysysopt import ContinuousProblem
from hysysopt.datasets import make_griewank, make_rastrigin, make_rosenbrock


def weighed(x, data):
    return x[0] + 10 * x[1]


NAMED = ContinuousProblem(weighed, {"b": (0, 1), "a": (2, 3)}, compiled=False)


@pytest.mark.parametrize(
    "bounds",
    [
        [(0, 1), [2, 3.0]],
        np.array([[0, 1], [2, 3]], np.uint8),
        optimize.Bounds([0, 2], [1, 3]),
        pd.Series({"b": (0, 1), "a": np.array([2, 3])}),
    ],
)
def test_bounds_in_any_form(bounds):
    problem = ContinuousProblem(weighed, bounds, compiled=False)
    assert problem.bounds.tolist() == [[0, 1], [2, 3]]
    assert not problem.bounds.flags.writeable


@pytest.mark.parametrize(
    ("pair", "fault"),
    [
        ((2, 1), "cross"),
        ((0, math.inf), "must be finite"),
        ((math.nan, 1), "must be finite"),
        ((None, 1), "must be finite"),
        (("0", "1"), "must be finite"),
        ((-1e308, 1e308), "must be at most"),
        ((0, 10**400), "must be at most"),
        ((0, 1, 2), "must be a pair"),
        (5, "must be a pair"),
    ],
)
def test_bad_bounds_are_refused_by_name(pair, fault):
    with pytest.raises(ValueError, match=f"bounds of 'Ks' {fault}"):
        ContinuousProblem(weighed, {"b": (0, 1), "Ks": pair})
    with pytest.raises(ValueError, match=rf"bounds of x\[1\] {fault}"):
        ContinuousProblem(weighed, [(0, 1), pair])


@pytest.mark.parametrize("bounds", [[], [(0, 1)] * 1001, 5, "01", {1: (0, 1)}, {"": (0, 1)}])
def test_other_things_are_no_bounds(bounds):
    with pytest.raises((TypeError, ValueError), match="bounds"):
        ContinuousProblem(weighed, bounds)


def test_points_go_by_name():
    point = {"a": 3, "b": 0.5}
    assert NAMED.evaluate(point) == NAMED.evaluate(pd.Series(point)) == 30.5
    assert NAMED.evaluate(pd.DataFrame([point | {"value": 0}])).tolist() == [30.5]
    assert NAMED.evaluate([point, point]).tolist() == [30.5, 30.5]
    assert NAMED.decode([0.5, 3]) == NAMED.decode(point) == point
    assert pickle.loads(pickle.dumps(NAMED)) == NAMED


@pytest.mark.parametrize(
    ("x", "fault"),
    [
        ([0.5, 3.01], "'a' is 3.01, and must be from 2.0 to 3.0"),
        ([math.nan, 2], "'b' is nan"),
        ({"b": 1}, "'a' is missing"),
        ({"a": 2, "b": 1, "c": 0}, "'c' is not a parameter"),
        (["0", "2"], "only real numbers"),
        (pd.DataFrame([{"B": 0, "a": 2}]), "'b' is missing"),
        (pd.Series({"B": 0, "a": 2}), "'b' is missing"),
        ([0], "must be 2 numbers"),
    ],
)
def test_no_point_outside_the_bounds_is_evaluated(x, fault):
    with pytest.raises(ValueError, match=fault):
        NAMED.evaluate(x)


def test_an_index_beyond_x_shows_at_once():
    with pytest.raises(IndexError, match="which has 1 parameters"):
        ContinuousProblem(weighed, [(0, 1)])


def test_the_test_functions_are_the_textbook_ones():
    x = np.random.default_rng(0).uniform(-5, 5, (4, 7))
    ripples = np.cos(x / np.sqrt(np.arange(1, 8))).prod(axis=1)
    assert make_griewank(7).evaluate(x) == pytest.approx((x**2).sum(axis=1) / 4000 - ripples + 1)
    pits = 70 + (x**2 - 10 * np.cos(2 * np.pi * x)).sum(axis=1)
    assert make_rastrigin(7).evaluate(x) == pytest.approx(pits)
    assert make_rosenbrock(7).evaluate(x) == pytest.approx(optimize.rosen(x.T))
