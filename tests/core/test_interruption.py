"""A fit that is cut short keeps its best and leaves no thread. How soon is in the benchmarks."""

import json
import os
import signal
import subprocess
import sys
import threading
import time

import pytest
from click.testing import CliRunner

from benchmarks.endurance import slow_to_evaluate
from hysysopt import BinaryProblem, HySySOptimizer, RandomSearchOptimizer
from hysysopt.cli import main
from hysysopt.datasets import load_gset
from hysysopt.hysys.micro_ga.driver import MicroGA

G14 = load_gset("G14")
posix_only = pytest.mark.skipif(os.name != "posix", reason="sends signals")


@pytest.fixture(autouse=True)
def _no_thread_is_left():
    yield
    assert [each.name for each in threading.enumerate() if "hysysopt" in each.name] == []


def press_ctrl_c(after):
    threading.Timer(after, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()


@posix_only
@pytest.mark.parametrize("delay", [0.003, 0.03])
def test_ctrl_c_keeps_the_best_and_goes_on_up(delay, device):
    seen = []

    def watch(result):
        seen.append(result.best.value)
        if len(seen) == 3:
            press_ctrl_c(delay)

    optimizer = HySySOptimizer(time_limit=600, device=device, callback=watch)
    with pytest.raises(KeyboardInterrupt):
        optimizer.fit(G14)
    assert optimizer.result_.stop_reason == "interrupted"
    assert G14.evaluate(optimizer.best_.x) == optimizer.best_.value >= seen[-1]


@posix_only
def test_ctrl_c_ends_a_round_that_a_slow_objective_would_fill_for_an_hour(device):
    # The first is quicker to compile, but a GPU takes all of its round at once.
    kind = RandomSearchOptimizer if device == "cpu" else HySySOptimizer
    optimizer = kind(max_evaluations=1000, device=device, n_threads=1)
    optimizer.fit(BinaryProblem(slow_to_evaluate, 40, data=1))
    problem = BinaryProblem(slow_to_evaluate, 40, data=1_000_000)
    # Late enough for a GPU to be amid the kernel that walks.
    press_ctrl_c(1.0 if device == "cpu" else 3.0)
    with pytest.raises(KeyboardInterrupt):
        optimizer.set_params(max_evaluations=10**12).fit(problem, initial=[1] * 40)
    assert optimizer.result_.stop_reason == "interrupted"


def fail(*_):
    raise ZeroDivisionError("mine")


@pytest.mark.parametrize("where", ["callback", "crossover", "micro-GA"])
def test_an_error_reaches_the_caller(where, device, monkeypatch):
    if where == "micro-GA":
        monkeypatch.setattr(MicroGA, "_breed", fail)
    failing = {} if where == "micro-GA" else {where: fail}
    with pytest.raises(ZeroDivisionError, match="mine"):
        HySySOptimizer(time_limit=600, device=device, **failing).fit(G14)


def test_an_error_in_an_objective_reaches_the_caller():
    with pytest.raises(ZeroDivisionError, match="mine"):
        HySySOptimizer(time_limit=600).fit(BinaryProblem(fail, 5, compiled=False))


@posix_only
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", 143)])
def test_the_command_prints_and_saves_its_best(name, status, device, tmp_path):
    line = f"solve G14 --time-limit 600 --device {device} --output best.json --checkpoint run.json"
    command = [sys.executable, "-m", "hysysopt", *line.split()]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        while not (tmp_path / "run.json").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(getattr(signal, name))
        printed = process.communicate()[0]
    best, run = (json.loads((tmp_path / each).read_text()) for each in ("best.json", "run.json"))
    assert (process.returncode, best["stop_reason"]) == (status, "interrupted")
    assert G14.evaluate(best["x"]) == best["value"] == run["history"][-1][2]
    assert f"value     {best['value']}\n" in printed


def test_ctrl_c_before_the_search_gives_the_same_status(monkeypatch):
    monkeypatch.setattr(
        "hysysopt.cli.instances.Source.load", lambda _: signal.raise_signal(signal.SIGINT)
    )
    assert CliRunner().invoke(main, ["solve", "G14"]).exit_code == 130
