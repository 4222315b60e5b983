"""study, and the plots of solve."""

from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from hysysopt.cli import main

STUDY = "study G11 =1+1 --method default --method random --runs 6 --max-evaluations 2e4"


@pytest.fixture
def run(tmp_path, monkeypatch, saved):
    monkeypatch.chdir(tmp_path)
    saved("3 3\n1 2 1\n2 3 2\n1 3 3\n", "=1+1")
    return lambda line: CliRunner().invoke(main, line.split(), catch_exceptions=False)


def test_a_study_prints_its_verdicts_and_saves_its_rows(run):
    first = run(f"{STUDY} --save runs --output rows.csv")
    assert (first.exit_code, first.stdout.isascii()) == (0, True)
    assert "\n  default beats random\n=1+1: nothing to test\n" in first.stdout
    rows = pd.read_csv("rows.csv")
    assert (len(rows), rows.problem.unique().tolist()) == (24, ["G11", "'=1+1"])
    assert run(f"{STUDY} --save runs").stdout == first.stdout
    assert run(f"{STUDY} --save runs --output -").stdout == Path("rows.csv").read_text()


@pytest.mark.parametrize(
    ("line", "text"),
    [("solve =1+1", "cut of weight 5"), ("study =1+1 --runs 1 --max-evaluations 99", "micro-ga")],
)
def test_plot_saves_a_picture(line, text, run):
    pytest.importorskip("matplotlib")
    assert run(f"{line} --plot a.SVG").exit_code == 0
    assert text in Path("a.SVG").read_text("utf-8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("solve G1 --plot a.bmp", "--plot must end in"),
        ("solve G1 --plot nowhere/a.png", "No such file"),
        ("solve G1 --plot a.png --output ./a.png", "must be different files"),
        ("study G1 =1+1 --save =1+1", "--save must not be the instance"),
        ("study G1 --threads 0", "--threads: n_threads must be"),
    ],
)
def test_a_bad_option_is_refused_before_the_work(line, message, run):
    outcome = run(line)
    assert (outcome.exit_code, outcome.stdout) == (1, "")
    assert message in outcome.stderr
