import json
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from hysysopt import Knapsack
from hysysopt.cli import main
from hysysopt.datasets import load_gset, write

TRIANGLE = "3 3\n1 2 1\n2 3 2\n1 3 3\n"


@pytest.fixture
def solve(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "triangle").write_text(TRIANGLE)
    return lambda line: CliRunner().invoke(main, ["solve", *line.split()], catch_exceptions=False)


def test_the_summary_of_g1(solve, device):
    outcome = solve(f"G1 --seed 0 --device {device}")
    lines = dict(line.split(maxsplit=1) for line in outcome.stdout.splitlines())
    assert (outcome.exit_code, outcome.stderr, outcome.stdout.isascii()) == (0, "", True)
    assert lines["value"] == "11624"
    assert lines["gap"] == "0 (0.00%) to the best known, 11624"
    assert lines["device"].startswith(device)
    assert lines["stopped"].startswith("patience")


def test_json_is_one_object_that_a_seed_repeats(solve):
    line = "g14 --json --max-evaluations 1e6 --seed 3 --threads 1"
    first, second = (json.loads(solve(line).stdout) for _ in range(2))
    assert set(first) == {
        "value",
        "feasible",
        "x",
        "stop_reason",
        "n_evaluations",
        "seconds",
        "device",
    }
    assert first["value"] == load_gset("G14").evaluate(first["x"])
    assert (first["n_evaluations"], first["x"]) == (10**6, second["x"])


@pytest.mark.parametrize(
    ("option", "reason"),
    [("triangle --target 4.5", "target"), ("G11 --time-limit 0.05", "time_limit")],
)
def test_limits_reach_the_search(option, reason, solve):
    assert json.loads(solve(f"{option} --json").stdout)["stop_reason"] == reason


def test_the_saved_solution_carries_a_version(solve, tmp_path):
    printed = json.loads(solve("triangle --json --output best.json").stdout)
    saved = json.loads((tmp_path / "best.json").read_text())
    assert saved == {"format": "hysysopt-solution", "version": 1, "instance": "triangle", **printed}
    assert saved["value"] == 5


def test_a_file_named_like_a_gset_graph_is_that_file(solve, tmp_path):
    (tmp_path / "G11").write_text(TRIANGLE)
    summary = solve("G11").stdout
    assert "3 variables" in summary
    assert "best known" not in summary


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("G99", "An instance must be a file, or one of G1 to G67"),
        (".", "directory"),
        ("G1 --time-limit -1", "--time-limit: time_limit must be a finite number above 0"),
        ("G1 --threads 0", "--threads: n_threads must be a whole number from 1"),
        ("G1 --target nan", "--target: target must be a finite number"),
        ("G1 --device tpu", "--device: device must be 'auto', 'cpu', 'cuda'"),
        ("G1 --device cuda:99", "device 'cuda"),
        ("triangle --format csv2", "format must be"),
        ("triangle --output nowhere/best.json", "best.json: No such file or directory"),
        ("triangle --output ./triangle", "--output must not be the instance itself"),
    ],
)
def test_an_error_is_one_line(line, message, solve, tmp_path):
    outcome = solve(line)
    assert (outcome.exit_code, outcome.stdout) == (1, "")
    assert message in outcome.stderr
    assert len(outcome.stderr.splitlines()) == 1
    assert (tmp_path / "triangle").read_text() == TRIANGLE


@pytest.mark.parametrize(
    ("arguments", "spared"), [(["--help"], "numpy"), (["solve", "G11", "--target=0"], "sklearn")]
)
def test_slow_imports_are_spared(arguments, spared):
    command = [sys.executable, "-X", "importtime", "-m", "hysysopt", *arguments]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "click" in imports
    assert spared not in imports


def test_a_bound_is_shown_with_its_gap(solve):
    weights = np.random.default_rng(0).integers(1, 1000, (5, 300))
    write(Knapsack(weights.sum(axis=0), weights, weights.sum(axis=1) * 3 // 4), "bag.json")
    outcome = solve("bag.json --seed 0 --max-evaluations 1e6")
    lines = dict(line.split(maxsplit=1) for line in outcome.stdout.splitlines())
    value, bound = int(lines["value"]), int(lines["bound"].partition(",")[0])
    assert value < bound
    assert lines["bound"] == f"{bound}, a gap of {(bound - value) / value:.2%}"
