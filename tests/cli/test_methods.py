"""Which method solve and study take."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from hysysopt.cli import main, methods
from hysysopt.datasets import make_qap, make_qubo

SAMPLE = Path(__file__).parents[2] / "datasets" / "sample.qap"


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_a_qap_is_solved_saved_and_verified(tmp_path):
    assert run("solve", SAMPLE, "--seed", 0, "--output", tmp_path / "x.json").exit_code == 0
    # By enumeration.
    assert json.loads((tmp_path / "x.json").read_text())["value"] == 1876
    assert "of the value stated" in run("verify", SAMPLE, tmp_path / "x.json").output
    assert "distances   0 to 3" in run("info", SAMPLE).output


def test_a_study_of_a_qap_compares_the_strategies():
    lines = run("study", SAMPLE, "--runs", 2, "--max-evaluations", 999).stdout.splitlines()
    names = [line.split()[1] for line in lines[1:4]]
    assert names == ["default", "iterated-local-search", "hill-climbing"]


@pytest.mark.parametrize("bare", [False, True])
@pytest.mark.parametrize(
    ("name", "problem", "parameter", "value"),
    [
        ("default", make_qubo(3), "cell", "auto"),
        ("paper", make_qubo(3), "cell", "flip"),
        ("hill-climbing", make_qubo(3), "strategy", "hill_climbing"),
        ("default", make_qap(3), "strategy", "tabu"),
        ("iterated-local-search", make_qap(3), "strategy", "iterated_local_search"),
    ],
)
def test_a_name_stands_for_its_method(name, problem, parameter, value, bare):
    method = methods.build(name, [problem], bare=bare, target=1)
    assert (getattr(method, parameter), method.target) == (value, 1)


@pytest.mark.parametrize("command", ["solve", "study"])
def test_a_method_for_bits_names_those_for_a_qap(command):
    outcome = run(command, SAMPLE, "--method", "hysys")
    assert (outcome.exit_code, "for a QAP use tabu" in outcome.stderr) == (1, True)
