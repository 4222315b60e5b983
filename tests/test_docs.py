"""The examples in the README, the manual, the docstrings and examples/ do what they show."""

import doctest
import inspect
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import hysysopt
from hysysopt import datasets, model_selection, preprocessing, study
from hysysopt.cli import main

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
MODULES = hysysopt, datasets, model_selection, preprocessing, study
PUBLIC = {name: getattr(each, name) for each in MODULES for name in each.__all__}
SMALL = {"reproduce_paper.py": ["--runs", "2", "--evaluations", "2000"]}


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text("utf-8"), re.DOTALL)


def n_failures(text, names):
    examples = doctest.DocTestParser().get_doctest(text, names, "example", None, 0)
    return doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples).failed


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "pycon")])
def test_python_in_a_page(page):
    assert n_failures("\n".join(blocks(page, "pycon")), {}) == 0


@pytest.mark.parametrize("name", [name for name in PUBLIC if ">>>" in PUBLIC[name].__doc__])
def test_python_in_a_docstring(name):
    assert n_failures(inspect.getdoc(PUBLIC[name]), dict(PUBLIC)) == 0


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "console")])
def test_commands_in_a_page(page):
    for block in blocks(page, "console"):
        command, shown = block.split("\n", 1)
        printed = CliRunner().invoke(main, shlex.split(command.removeprefix("$ hysysopt"))).output
        assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed


@pytest.mark.parametrize("script", sorted(path.name for path in ROOT.glob("examples/*.py")))
def test_an_example_runs(script):
    command = [sys.executable, "-W", "error", ROOT / "examples" / script, *SMALL.get(script, [])]
    assert subprocess.check_output(command)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)[#)]", PAGES[page].read_text("utf-8"))
    assert [each for each in targets if not (PAGES[page].parent / each).exists()] == []


def test_ci_runs_the_readmes_test_command():
    assert blocks("README.md", "sh")[1] in (ROOT / ".ci" / "run").read_text("utf-8")
