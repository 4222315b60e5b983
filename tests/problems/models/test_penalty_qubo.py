import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from hysysopt import Linear, Model
from hysysopt.datasets import convert
from tests import models, naive


def any_case(*numbers, **shape):
    arguments = st.sampled_from(list(models.DOMAINS)), st.sampled_from(numbers), st.integers(1, 4)
    shape = {key: st.just(value) for key, value in shape.items()}
    return st.builds(models.random_case, *arguments, st.integers(0, 10_000), **shape)


@given(any_case("whole", degree=4, row_degree=2), st.sampled_from(["qubo", "qubo", "maxcut"]))
def test_each_feasible_solution_keeps_its_value_and_has_a_way_back(case, kind):
    try:
        conversion = convert(case.model, kind)
    except ValueError as error:
        assume("overflow" not in str(error) and "not exact" not in str(error))
        raise
    assert not conversion.problem._has_program_form
    for values in filter(case.is_feasible, case.solutions()):
        x = conversion.from_source(models.x_of(case.model, values))
        assert conversion.source_value(conversion.problem.evaluate(x)) == case.value(values)
        assert case.model.decode(conversion.to_source(x)) == values


@pytest.mark.parametrize("numbers", ["whole", "decimal"])
@pytest.mark.parametrize("domains", models.DOMAINS)
def test_every_optimum_of_the_qubo_is_one_of_the_model(domains, numbers):
    n_checked = 0
    for seed in range(60):
        case = models.random_case(domains, numbers, 3, seed, degree=3, row_degree=2, n_rows=2)
        conversion = convert(case.model, "qubo")
        if (qubo := conversion.problem).n_variables <= 14:
            every, optimum = naive.all_solutions(qubo.n_variables), case.best_values()[0]
            costs = qubo.evaluate(every) * (1 if qubo.sense == "min" else -1)
            for x in every[costs <= costs.min() + 1e-6]:
                values = case.model.decode(conversion.to_source(x))
                assert case.is_feasible(values)
                assert [qubo.evaluate(x), case.value(values)] == pytest.approx(
                    [optimum] * 2, abs=1e-4
                )
            n_checked += bool(case.rows)
    assert n_checked >= 8


def test_the_labels_say_what_each_bit_is():
    budget = Linear({"n": 2, ("n", 1): 3}, ub=4, name="budget")
    model = Model({("n",): -1}, domains={"n": range(4)}, constraints=budget)
    slack = ("budget", "slack", 1), ("budget", "slack", 2)
    assert convert(model, "qubo").problem.labels == (("n", 1, "again"), ("n", 1), ("n", 2), *slack)


@pytest.mark.parametrize(
    ("objective", "constraint", "reason"),
    [
        (1, Linear({"a": np.pi, "b": 1}, ub=4, name="c"), "c has a number with more than 6"),
        (1, Linear({"a": 1}, lb=10**7, name="c"), "c can never hold"),
        (1, Linear({"a": 2}, 3, 3, name="c"), "c can never hold"),
        (10**9, Linear({"a": 1001, "b": 1}, ub=4), "would overflow 64-bit integers"),
        (0.5, Linear({"a": 1001, "b": 1}, ub=4), "would round the objective away"),
    ],
)
def test_it_says_why_it_cannot(objective, constraint, reason):
    model = Model({("a",): objective}, domains={"a": range(10**6)}, constraints=constraint)
    with pytest.raises(ValueError, match=f"cannot become a QUBO: .*{reason}"):
        convert(model, "qubo")
