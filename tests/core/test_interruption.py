"""A fit that is cut short keeps its best and leaves no thread. How soon is in the benchmarks."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
from click.testing import CliRunner

from benchmarks.endurance import slow_to_evaluate
from hysysopt import (
    BinaryProblem,
    ContinuousProblem,
    HySySOptimizer,
    RandomSearchOptimizer,
    SCEOptimizer,
)
from hysysopt.cli import main
from hysysopt.cli.searching import interruptible
from hysysopt.core import checkpoint, run, solution_pool
from hysysopt.datasets import load_gset
from hysysopt.hysys.micro_ga.driver import MicroGA
from hysysopt.neighborhood import KFlip, evaluate_neighborhood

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


def test_ctrl_c_while_a_finished_fit_joins_its_threads_keeps_the_best(device, monkeypatch):
    shutdown, seen = ThreadPoolExecutor.shutdown, []

    def shut_down_and_press(pool, **options):
        monkeypatch.undo()
        shutdown(pool, **options)
        signal.raise_signal(signal.SIGINT)

    def stop(result):
        seen.append(result.best.value)
        monkeypatch.setattr(ThreadPoolExecutor, "shutdown", shut_down_and_press)
        return True

    optimizer = HySySOptimizer(time_limit=600, device=device, callback=stop)
    with pytest.raises(KeyboardInterrupt):
        optimizer.fit(G14)
    assert [G14.evaluate(optimizer.best_.x)] == [optimizer.best_.value] == seen


def test_ctrl_c_as_a_finished_fit_returns_keeps_its_result(monkeypatch):
    class PressingStack(ExitStack):
        def close(self):
            super().__exit__(None, None, None)

        def __exit__(self, *error):
            super().__exit__(*error)
            signal.raise_signal(signal.SIGINT)

    optimizer = RandomSearchOptimizer(max_evaluations=3000, device="cpu", random_state=0)
    monkeypatch.setattr("hysysopt.core.method.ExitStack", PressingStack)
    with pytest.raises(KeyboardInterrupt):
        optimizer.fit(G14)
    assert [each.n_evaluations for each in optimizer.results_] == [3000]


def fit_with_ctrl_c_at(place, path):
    """Interrupt a fit at one visit to one line of its bookkeeping, and count the visits to each."""
    files, visits = {each.__file__ for each in (checkpoint, run, solution_pool)}, Counter()

    def trace(frame, event, _):
        line = frame.f_code.co_filename, frame.f_lineno
        if event == "line":
            visits[line] += 1
            if (line, visits[line]) == place:
                raise KeyboardInterrupt
        return trace if line[0] in files else None

    optimizer = RandomSearchOptimizer(max_evaluations=3000, n_best=2, device="cpu", random_state=0)
    before = sys.gettrace()
    sys.settrace(trace)
    try:
        with suppress(KeyboardInterrupt):
            optimizer.fit(G14, checkpoint=path)
    finally:
        sys.settrace(before)
    return optimizer, visits


def test_ctrl_c_at_any_line_leaves_result_history_and_checkpoint_in_agreement(tmp_path):
    visits = fit_with_ctrl_c_at(None, tmp_path / "whole.json")[1]
    places = [(line, visit) for line, n in visits.items() for visit in {1, n}]
    stop_reasons = Counter()
    for number, place in enumerate(places):
        path = tmp_path / f"{number}.json"
        optimizer = fit_with_ctrl_c_at(place, path)[0]
        if not hasattr(optimizer, "results_"):
            assert not path.exists(), place
            continue
        result, saved = optimizer.result_, json.loads(path.read_text())
        values, gains = [G14.evaluate(each.x) for each in result.solutions], result.history["value"]
        assert len(values) <= 2, place
        assert saved["values"] == values, place
        assert [row[2] for row in saved["history"]] == gains.tolist() == sorted(set(gains)), place
        assert gains[-1] == values[0], place
        stop_reasons[result.stop_reason] += 1
    assert stop_reasons["interrupted"] > len(places) / 3


def fail(*_):
    raise ZeroDivisionError("mine")


@pytest.mark.parametrize("where", ["callback", "crossover", "micro-GA"])
def test_an_error_reaches_the_caller(where, device, monkeypatch):
    if where == "micro-GA":
        monkeypatch.setattr(MicroGA, "_breed", fail)
    failing = {} if where == "micro-GA" else {where: fail}
    with pytest.raises(ZeroDivisionError, match="mine"):
        HySySOptimizer(time_limit=600, device=device, **failing).fit(G14)


@pytest.mark.parametrize("presolve", [False, True])
def test_an_error_in_an_objective_reaches_the_caller(presolve):
    with pytest.raises(ZeroDivisionError, match="mine"):
        HySySOptimizer(time_limit=600, presolve=presolve).fit(
            BinaryProblem(fail, 5, compiled=False)
        )


def fussy(x, where):
    """The one solution that fails is none that a new problem is tried on, and is never the best."""
    if where == 0 and x[0] == x[1] == x[2] == 1 and x.sum() == 3:
        raise ValueError("mine")
    return x.sum()


def fussy_delta(x, i, where):
    if where == 1 and i == 5 and x[0] == x[1] == x[2] == 1 and x.sum() == 3:
        raise ValueError("mine")
    return 1 - 2 * x[i]


def fussy_real(x, data):
    if 0.7 < x[0] < 0.8:
        raise ValueError("mine")
    return x[0]


def test_an_error_in_a_compiled_function_reaches_the_caller(device):
    limits = {"max_evaluations": 10**6, "device": device, "random_state": 0}
    with pytest.raises(ValueError, match="mine"):
        RandomSearchOptimizer(**limits).fit(BinaryProblem(fussy, 10, data=0))
    problem = BinaryProblem(fussy, 10, data=1, delta=fussy_delta)
    with pytest.raises(ValueError, match="mine"):
        evaluate_neighborhood(problem, [1, 1, 1] + [0] * 7, KFlip(1), device=device)
    with pytest.raises(ValueError, match="mine"):
        SCEOptimizer(100, **limits).fit(ContinuousProblem(fussy_real, [(0, 1)]))


@posix_only
def test_a_hangup_that_is_ignored_stays_so():
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with interruptible():
            assert signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    finally:
        signal.signal(signal.SIGHUP, before)


@posix_only
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGHUP", 129)])
def test_the_command_prints_and_saves_its_best(name, status, device, tmp_path):
    line = f"solve G14 --time-limit 600 --device {device} --output best.json --checkpoint run.json"
    command = [sys.executable, "-m", "hysysopt", *line.split()]
    # Under nohup the tests would pass on a SIGHUP that is ignored.
    options = {"cwd": tmp_path, "preexec_fn": lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        while not (tmp_path / "run.json").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(getattr(signal, name))
        printed = process.communicate()[0]
    best, saved = (json.loads((tmp_path / each).read_text()) for each in ("best.json", "run.json"))
    assert (process.returncode, best["stop_reason"]) == (status, "interrupted")
    assert G14.evaluate(best["x"]) == best["value"] == saved["history"][-1][2]
    assert f"value     {best['value']}\n" in printed


def test_ctrl_c_before_the_search_gives_the_same_status(monkeypatch):
    monkeypatch.setattr(
        "hysysopt.cli.instances.Source.load", lambda _: signal.raise_signal(signal.SIGINT)
    )
    assert CliRunner().invoke(main, ["solve", "G14"]).exit_code == 130
