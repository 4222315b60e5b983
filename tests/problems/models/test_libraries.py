"""Models from dimod and PuLP, and the treatment of continuous and unbounded variables."""

import itertools

import dimod
import numpy as np
import pulp
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import Bounds, LinearConstraint, milp

from hysysopt import HySySOptimizer, Model
from hysysopt.datasets import read


def every_solution(model):
    for x in itertools.product(*model.domains.values()):
        yield x, model.decode(x)


def cqm_with_everything():
    cqm, (a, b, c) = dimod.ConstrainedQuadraticModel(), dimod.Binaries("abc")
    s, n = dimod.Spin(("s", 0)), dimod.Integer(7, lower_bound=-2, upper_bound=3)
    cqm.set_objective(n * n - 3 * n * s + 2.5 * a * b - 4 * c - a - 2 * b + 1)
    cqm.add_constraint(n * s + a + 1 <= 3, label="product")
    cqm.add_constraint(n + s + c >= 4, label="wish", weight=0.5)
    cqm.add_constraint(2 * a + 3 * b + c == 1, label="square", weight=0.25, penalty="quadratic")
    cqm.add_constraint(a + b + 5 * c <= 2, label=("cap", 1), weight=0.125, penalty="quadratic")
    return cqm


def test_a_cqm_keeps_its_labels_names_energies_and_feasibility():
    cqm = cqm_with_everything()
    model = Model.from_dimod(cqm)
    assert model.labels == tuple(cqm.variables)
    program = model._searched._program()
    for x, sample in every_solution(model):
        judged = dimod.SampleSet.from_samples_cqm(sample, cqm).first
        assert (model.evaluate(x), model.is_feasible(x)) == (judged.energy, judged.is_feasible)
        broken = {
            each.name for each in model._broken(np.array(x)) + model._broken_soft(np.array(x))
        }
        assert broken == {str(k) for k, excess in cqm.violations(sample).items() if excess > 0}
        cost = program.ranks(model._domains.indices(np.array([x])))[1]
        assert program.value_of(cost) == pytest.approx(judged.energy)


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
def test_a_bqm_and_a_polynomial_keep_their_energies(vartype):
    bqm = dimod.generators.gnp_random_bqm("cadb", 0.9, vartype, random_state=0)
    polynomial = dimod.BinaryPolynomial({"abc": 2, "bd": -1.5, "a": 3, (): 1}, vartype)
    for theirs in bqm, polynomial:
        model = Model.from_dimod(theirs)
        for x, sample in every_solution(model):
            assert model.evaluate(x) == pytest.approx(theirs.energy(sample))


def dqm_of_three():
    dqm, rng = dimod.DiscreteQuadraticModel(), np.random.default_rng(0)
    for label, n_cases in ("u", 3), (0, 2), ("w", 4):
        dqm.set_linear(dqm.add_variable(n_cases, label), rng.normal(size=n_cases))
    dqm.set_quadratic("u", "w", rng.normal(size=(3, 4)))
    dqm.set_quadratic("w", 0, rng.normal(size=(4, 2)))
    dqm.offset = 2
    return dqm


def test_a_dqm_has_a_bit_for_each_case():
    dqm, n_feasible = dqm_of_three(), 0
    model = Model.from_dimod(dqm)
    for x, bits in every_solution(model):
        if model.is_feasible(x):
            cases, n_feasible = dict(label for label, bit in bits.items() if bit), n_feasible + 1
            assert model.evaluate(x) == pytest.approx(dqm.energy(cases))
    assert n_feasible == 3 * 2 * 4


def plan():
    problem = pulp.LpProblem("plan", pulp.LpMaximize)
    chairs, tables = (problem.add_variable(name, 0, cat="Integer") for name in ("chairs", "tables"))
    problem += 30 * chairs + 70 * tables + 5
    problem += 2 * chairs + 5 * tables <= 23, "wood"
    problem += chairs - 2 * tables >= 0, "sets"
    return problem, chairs, tables


def test_a_problem_of_pulp_keeps_its_sense_constant_and_names():
    problem, *_ = plan()
    problem.add_variable("unused", cat="Integer")
    model = Model.from_pulp(problem)
    assert (model.name, model.sense) == ("plan", "max")
    assert model.domains == {"chairs": range(12), "tables": range(5)}
    assert [each.name for each in model._broken(np.array([2, 4]))] == ["wood", "sets"]
    best = HySySOptimizer().fit(model).best_
    assert (best.value, best.decoded) == (345, {"chairs": 9, "tables": 1})


@pytest.mark.parametrize("suffix", ["lp", "mps"])
def test_the_files_that_pulp_writes_have_its_optimum(suffix, tmp_path):
    path = tmp_path / f"plan.{suffix}"
    getattr(plan()[0], f"write{suffix.upper()}")(str(path))
    assert HySySOptimizer().fit(read(path)).best_.decoded == {"chairs": 9, "tables": 1}


def test_fixed_and_slack_variables_are_eliminated_and_can_be_completed():
    problem, chairs, tables = plan()
    rent, rest = problem.add_variable("rent", 2.5, 2.5), problem.add_variable("rest", 0.5, 4)
    problem.setObjective(problem.objective - 2 * rent)
    problem += chairs + tables + 2 * rest + rent == 12, "room"
    model = Model.from_pulp(problem)
    best = HySySOptimizer().fit(model).best_
    assert (best.value, best.decoded) == (320, {"chairs": 6, "tables": 2})
    completed = dict(
        zip(model._eliminated.labels, model._eliminated.completed(best.x), strict=True)
    )
    assert completed == best.decoded | {"rent": 2.5, "rest": 0.75}


def add_ordered_set(problem, x, y):
    if pulp.__version__.startswith("3."):
        problem.sos1["set"] = {x: 1, y: 2}
    else:
        problem.add_sos_group(pulp._rustcore.SosKind.Sos1, "set", {x: 1, y: 2})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p, x, y: p.setObjective(x + y), "'y' is continuous.*MIP solver"),
        (lambda p, x, y: [p.add(row) for row in (x + y <= 3, x - y <= 3)], "'y' is continuous"),
        (add_ordered_set, r"special ordered sets \(SOS\)"),
        (
            lambda p, x, y: p.setObjective(p.add_variable("z", 0, cat="Integer")),
            "'z' needs an upper bound",
        ),
        (
            lambda p, x, y: p.setObjective(p.add_variable("z", 0.2, 0.8, "Integer")),
            "'z' has no value",
        ),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(change, message):
    problem, chairs, _ = plan()
    change(problem, chairs, problem.add_variable("y", 0, 5))
    with pytest.raises(ValueError, match=message):
        Model.from_pulp(problem)


@given(st.integers(0, 10_000))
def test_bounds_that_are_made_up_keep_the_optimum(seed):
    rng, cqm = np.random.default_rng(seed), dimod.ConstrainedQuadraticModel()
    costs, rows, sides = rng.integers(0, 9, 3), rng.integers(0, 5, (3, 3)), rng.integers(1, 12, 3)
    signs = rng.choice([-1, 1], 3)
    rows[:, 0], rows[0, 1:] = rows[:, 0] + 1, rows[0, 1:] + 1
    if seed % 2:
        costs, rows, sides = -costs, -rows, -sides
    lower, upper = np.where(signs > 0, 0, -1e15), np.where(signs > 0, 1e15, 0)
    x = [dimod.Integer(j, lower_bound=lower[j], upper_bound=upper[j]) for j in range(3)] * signs
    cqm.set_objective(costs @ x)
    for row, side in zip(rows, sides, strict=True):
        cqm.add_constraint(row @ x >= side)
    theirs = milp(costs, integrality=1, bounds=Bounds(0), constraints=LinearConstraint(rows, sides))
    assert HySySOptimizer().fit(Model.from_dimod(cqm)).best_.value == round(theirs.fun)


@pytest.mark.parametrize(
    ("theirs", "line"),
    [
        (plan()[0], r"Model\.from_pulp\(problem\)"),
        (cqm_with_everything(), r"Model\.from_dimod\(model\)"),
        (dimod.BinaryPolynomial({"a": 1}, "SPIN"), r"Model\.from_dimod\(model\)"),
    ],
)
def test_fit_shows_the_line_to_write(theirs, line):
    with pytest.raises(TypeError, match=rf"Write fit\({line}\)"):
        HySySOptimizer().fit(theirs)
