"""The commands on a Model, and the solution files of MIP solvers."""

import itertools
import json
import re
from pathlib import Path

import highspy
import pytest
from click.testing import CliRunner

from hysysopt import Linear, Model
from hysysopt.cli import main
from hysysopt.datasets import read, write

PLAN = """Maximize
 profit: 45 chairs + 80 tables + 7 one
Subject To
 wood: 5 chairs + 20 tables + offcuts = 402.5
 hours: 10 chairs + 15 tables <= 450
Bounds
 one = 1
General
 chairs tables
End
"""
BEST = max(
    45 * chairs + 80 * tables + 7
    for chairs, tables in itertools.product(range(46), repeat=2)
    if 5 * chairs + 20 * tables <= 402.5 and 10 * chairs + 15 * tables <= 450
)


@pytest.fixture
def run(tmp_path, monkeypatch, saved):
    monkeypatch.chdir(tmp_path)
    saved(PLAN, "plan.lp")
    return lambda line: CliRunner().invoke(main, line.split(), catch_exceptions=False)


@pytest.fixture
def highs(run):
    solver = highspy.Highs()
    solver.silent()
    solver.readModel("plan.lp")
    return solver


def fields(outcome):
    assert outcome.exit_code == 0, outcome.stderr
    return dict(re.split(r"  +", line, maxsplit=1) for line in outcome.stdout.splitlines())


def test_highs_and_verify_read_the_solution_with_its_eliminated_variables(run, highs):
    shown = fields(run("solve plan.lp --output plan.sol"))
    assert (shown["value"], shown["not 0"]) == (str(BEST), "chairs=24, tables=14")
    assert shown["eliminated"].endswith(": one, offcuts")
    assert highs.readSolution("plan.sol", 0) == highspy.HighsStatus.kOk
    assert highs.getSolution().col_value == [24, 14, 1, 2.5]
    assert fields(run("verify plan.lp plan.sol"))["verified"] == "feasible, and of the value stated"


def test_verify_reads_what_highs_writes(run, highs):
    highs.run()
    highs.writeSolution("theirs.sol", 0)
    assert fields(run("verify plan.lp theirs.sol"))["value"] == str(BEST)


@pytest.mark.parametrize(
    "text",
    [
        "solution status: optimal\nobjective value: 1127\ntables   14 \t(obj:80)\n",
        "# Objective value = 1.1269999999e+03\r\nchairs -0\r\ntables 1.39999999999e+01\r\n",
        "0 14",
    ],
)
def test_verify_reads_other_solvers_files_and_bare_values(text, run, saved):
    saved(text, "theirs.sol")
    assert fields(run("verify plan.lp theirs.sol"))["value"] == "1127"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("=obj= 88\ntables 1\n", "88"),
        ("chairs 40\ntables 15\n", "hours"),
        ("tables 14\none 1\noffcuts 3\n", "continuous variables break wood"),
        ("tables 14\none 2\noffcuts 122.5\n", "break the bounds of 'one'"),
        ("tables 14\none 1\noffcuts -7\n", "break the bounds of 'offcuts'"),
        ("stools 1\n", "line 1: expected a variable of the instance"),
        ("tables 1.5\n", "'tables'; got 1.5"),
        ("tables inf\n", "tables"),
        ("tables nan\n", "tables"),
        ("tables 1\ntables 2\n", "line 2"),
    ],
)
def test_verify_says_what_is_wrong(text, message, run, saved):
    saved(text, "wrong.sol")
    outcome = run("verify plan.lp wrong.sol")
    assert (outcome.exit_code, message in outcome.output) == (1, True)


def test_info_and_study(run):
    shown = fields(run("info plan.lp"))
    assert (shown["kind"], shown["domains"]) == ("Model, maximised", "2 integers")
    assert (shown["constraints"], shown["eliminated"][:12]) == ("2", "2 continuous")
    assert str(BEST) in run("study plan.lp --method default --runs 2").stdout


@pytest.mark.parametrize("name", ["copy.mps.gz", "copy.lp.xz", "copy.json"])
def test_a_converted_model_has_the_same_solution(name, run):
    assert run(f"convert plan.lp {name}").exit_code == 0
    record = json.loads(run(f"solve {name} --json --output found.json").stdout)
    assert (record["value"], record["x"], record["labels"]) == (
        BEST,
        [24, 14],
        ["chairs", "tables"],
    )
    assert fields(run("verify plan.lp found.json"))["value"] == str(BEST)


def test_a_model_becomes_a_qubo_and_a_qubo_a_model(run):
    assert "--as qubo" in run("convert plan.lp plan.qubo").stderr
    assert "bits stand for the variables" in run("convert plan.lp qubo.json --as qubo").stderr
    assert "--as model" in run("convert qubo.json again.lp").stderr
    assert run("convert qubo.json again.lp --as model").exit_code == 0
    qubo, again = read("qubo.json"), read("again.lp")
    ones = [1] * qubo.n_variables
    assert (again.sense, again.evaluate(ones)) == ("max", qubo.evaluate(ones))


def test_broken_soft_constraints_are_named(run):
    wish = Linear({"n": 1}, ub=2, name="few", weight=1)
    write(Model({("n",): -2}, domains={"n": range(6)}, constraints=[wish]), Path("soft.json"))
    record = json.loads(run("solve soft.json --json").stdout)
    assert (record["value"], record["feasible"], record["soft_violations"]) == (-7, True, ["few"])
    assert "few" in fields(run("solve soft.json"))["soft"]
