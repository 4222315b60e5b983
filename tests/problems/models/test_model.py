import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint

from hysysopt import QUBO, Ising, Linear, Model, OneHot, Polynomial
from tests import models
from tests.models import SPIN, x_of

any_case = st.builds(
    models.random_case,
    st.sampled_from(list(models.DOMAINS)),
    st.sampled_from(list(models.NUMBERS)),
    st.integers(1, 4),
    st.integers(0, 10_000),
)


@given(any_case)
def test_values_and_feasibility_match_plain_python(case):
    model, every = case.model, list(case.solutions())
    stack = [x_of(model, values) for values in every]
    assert model.evaluate(stack).tolist() == pytest.approx([*map(case.value, every)], abs=1e-9)
    assert model.is_feasible(stack).tolist() == [*map(case.is_feasible, every)]
    assert [*map(model.decode, stack)] == every
    assert model.from_bytes(model.to_bytes(np.array(stack))).tolist() == stack
    for x, values in zip(np.array(stack), every, strict=True):
        broken = {each.name for each in model._broken(x) + model._broken_soft(x)}
        assert broken == {row.name for row in case.rows if row.excess(values)}


@given(any_case)
def test_the_program_has_the_models_ranks(case):
    model, every = case.model, list(case.solutions())
    program = model._searched._program()
    stack = np.array([x_of(model, values) for values in every])
    violations, costs = program.ranks(model._domains.indices(stack))
    assert (violations == 0).tolist() == [*map(case.is_feasible, every)]
    assert program.value_of(costs) == pytest.approx([*map(case.value, every)], abs=1e-6)


@given(any_case)
def test_a_model_is_an_immutable_picklable_value(case):
    assert pickle.loads(pickle.dumps(case.model)) == case.model
    with pytest.raises(AttributeError, match="immutable"):
        case.model.sense = "max"


def test_integers_are_exact():
    model = Model({("a", "a"): 1, (): 1}, domains={"a": range(2**28 + 2)})
    assert model.evaluate([2**28 + 1]) == (2**28 + 1) ** 2 + 1


def test_a_long_sum_of_reals_holds_within_its_rounding():
    tenths = Linear(dict.fromkeys(range(10_000), 0.1), 1000, 1000)
    assert Model({}, constraints=[tenths]).is_feasible(np.ones(10_000))


def test_a_wide_domain_does_not_widen_the_tolerance():
    domains = dict.fromkeys("ab", range(10**9))
    model = Model({}, domains=domains, constraints=[Linear({"a": 1 / 3, "b": 1 / 7}, ub=1)])
    assert model.is_feasible([[3, 0], [0, 7], [1, 5]]).tolist() == [True, True, False]


def test_a_label_may_be_a_tuple():
    model = Model({((0, 1),): 2, ((0, 1), (1, 0)): 5})
    assert (model.labels, model.evaluate([1, 1])) == (((0, 1), (1, 0)), 7)


@pytest.mark.parametrize(
    ("arguments", "labels"),
    [
        ({"domains": {"a": range(3)}}, ("b", "a")),
        ({"domains": {"a": range(3), "b": SPIN}}, ("a", "b")),
        ({"constraints": OneHot(["c", "b"])}, ("b", "a", "c")),
    ],
)
def test_the_order_of_the_variables(arguments, labels):
    assert Model({("b", "a"): 1}, **arguments).labels == labels


def test_scipys_constraint_may_have_variables_of_its_own():
    model = Model({(2,): 1}, domains={0: range(5)}, constraints=LinearConstraint([1, 2, 3], ub=5))
    assert model.is_feasible([[3, 1, 0], [4, 1, 0]]).tolist() == [True, False]


@pytest.mark.parametrize(
    ("domains", "kind"), [({}, QUBO), ({"a": SPIN}, QUBO), ({"a": SPIN, "b": SPIN}, Ising)]
)
def test_a_quadratic_model_of_two_values_is_searched_as_that(domains, kind):
    model = Model({("a", "b"): 3, ("a", "a", "b"): 5, ("b",): -1, (): 2}, domains=domains)
    problem, _, decode = model._stand_in
    bits = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    assert type(problem) is kind
    assert problem.evaluate(bits).tolist() == model.evaluate(decode(bits)).tolist()


WIDE = {"a": range(2**30)}


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Model({"a": 1}), r"must be a tuple of labels; got 'a'.*write \('a',\)"),
        (lambda: Model([1, 2]), "objective needs a dict"),
        (lambda: Model({}), "from 1 to 100,000,000 variables; got 0"),
        (lambda: Model({("a",): np.nan}), "finite numbers"),
        (lambda: Model({("a",): 1}, domains={"a": (0, 5)}), "domain of 'a' must be a range"),
        (lambda: Model({("a",): 1}, domains={"a": range(0)}), "domain of 'a' is empty"),
        (lambda: Model({("a",): 1}, domains={"a": range(10**30)}), r"at most 2\*\*30 values"),
        (lambda: Model({("a", "a"): 1}, domains=WIDE), r"product \('a', 'a'\) could overflow"),
        (lambda: Model({("a",): 2**29}, domains=WIDE), "objective could overflow"),
        (lambda: Model({("a", "b"): 2**62, ("b", "a"): 2**62}), "objective could overflow"),
        (
            lambda: Model({}, domains=WIDE, constraints=Linear({"a": 2**24}, ub=1, name="c")),
            "constraint c could overflow",
        ),
        (
            lambda: Model({}, domains=WIDE, constraints=Linear({"a": 1}, ub=1, weight=2**29)),
            r"penalties could pass 2\*\*58",
        ),
        (lambda: Model({}, domains=WIDE, constraints=OneHot(["a", "b"])), "'a' is none"),
        (
            lambda: Linear({"a": 1}, ub=1, weight=0),
            "weight of Linear must be a finite number above",
        ),
        (lambda: Polynomial({("a",): 1}), "needs lb, ub or both"),
        (lambda: QUBO([[1]], constraints=[Polynomial({(0,): 1}, ub=1)]), "only a Model takes"),
        (lambda: Model({("a",): 1}, domains={"a": SPIN}).evaluate([0]), "for 'a'; got 0"),
        (lambda: Model({("a",): 1}).evaluate([0.5]), "for 'a'; got 0.5"),
        (lambda: Model({("a",): 1}).evaluate([np.nan]), "for 'a'; got nan"),
        (lambda: Model({("a",): 1}).evaluate(["1"]), "must hold integers"),
    ],
)
def test_a_fault_is_named(build, message):
    with pytest.raises((TypeError, ValueError), match=message):
        build()
