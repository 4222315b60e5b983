"""HiGHS beside the mesh: its proofs against independent solvers, and its process."""

import math
import multiprocessing
import os
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import scipy.sparse as sp
from scipy.optimize import LinearConstraint, linear_sum_assignment

from hysysopt import QUBO, HySySOptimizer, Knapsack, Linear, MaxSAT, OneHot
from hysysopt.exact.highs import Message, Worker, WorkerLostError
from hysysopt.exact.linear_model import LinearModel
from hysysopt.hysys.micro_ga.exact import ExactCrossover
from hysysopt.presolve.programs.rows import normalised
from tests import programs

posix_only = pytest.mark.skipif(os.name != "posix", reason="sends signals or forks")


def workers():
    commands = {
        each: each.as_dict(["cmdline"], ad_value=[]) for each in psutil.Process().children()
    }
    return [each for each in commands if "highs_worker" in str(commands[each])]


@pytest.fixture(autouse=True)
def _no_worker_is_left():
    yield
    assert workers() == []


def assignment(costs):
    """Return the problem and its optimum."""
    cells = np.arange(costs.size).reshape(costs.shape)
    problem = QUBO(np.diag(costs.ravel()), constraints=[*map(OneHot, [*cells, *cells.T])])
    return problem, costs[linear_sum_assignment(costs)].sum()


def hard_knapsack(n=250):
    rng = np.random.default_rng(0)
    weights = rng.integers(1, 1000, (30, n))
    return Knapsack(
        weights.sum(axis=0) // 30 + rng.integers(500, size=n), weights, weights.sum(axis=1) // 4
    )


@pytest.mark.parametrize("shape", ["bits", "groups", "integers", "exclusions"])
def test_every_job_keeps_the_bound_true_and_the_whole_model_closes_it(shape):
    worker = Worker()
    for seed in range(12):
        program = programs.random_program(shape, 10, seed, is_linear=True)
        program = normalised(programs.with_conflict(program, seed))
        crossover = ExactCrossover(program, 5, np.random.default_rng(seed))
        optimum = programs.optimum(program)
        for x, cost in list(programs.feasible_costs(program).items())[:3]:
            crossover.admit(np.array(x), cost)
        for _ in range(4):
            job = crossover.next_job(math.inf)
            worker.submit(job.task)
            for message in worker.messages(math.inf):
                crossover.read(job, message)
                assert crossover.bound <= optimum <= crossover.best_cost
        assert crossover.bound == optimum == crossover.best_cost
    worker.close()


def test_a_solution_or_a_bound_from_highs_that_is_wrong_is_ignored():
    program = normalised(programs.random_program("bits", 10, seed=0, is_linear=True))
    costs, every = programs.feasible_costs(program), programs.all_solutions(program)
    crossover = ExactCrossover(program, 5, np.random.default_rng(0))
    job, broken = crossover.next_job(math.inf), next(x for x in every if tuple(x) not in costs)
    assert crossover.read(job, Message(x=broken.astype(float), bound=1e9)) is None
    crossover.read(job, Message(x=np.array(next(iter(costs)), float)))
    crossover.read(job, Message(bound=1e9, is_last=True, is_infeasible=True))
    assert crossover.bound == -math.inf


def test_the_lagrangian_bound_holds_for_any_multipliers():
    for seed in range(30):
        program = normalised(programs.random_program("integers", 8, seed, is_linear=True))
        duals = np.random.default_rng(seed).normal(0, 3, len(program.lb))
        assert LinearModel(program).bound_from_duals(duals) <= programs.optimum(program)


@pytest.mark.parametrize("limits", [{}, {"time_limit": 600}, {"max_evaluations": 1e12}])
def test_a_linear_model_is_proved_optimal(limits, device):
    problem, optimum = assignment(np.random.default_rng(0).integers(1000, size=(25, 25)))
    result = HySySOptimizer(random_state=0, device=device, **limits).fit(problem).result_
    assert (result.stop_reason, result.best.value, result.bound) == ("optimal", optimum, optimum)


def test_more_pigeons_than_holes_are_proved_infeasible():
    cells = np.arange(72).reshape(9, 8)
    holes = [Linear(dict.fromkeys(hole, 1), ub=1) for hole in cells.T]
    problem = QUBO(np.ones((72, 72), int), constraints=[*map(OneHot, cells), *holes])
    with pytest.warns(UserWarning, match="No feasible solution of .* exists"):
        result = HySySOptimizer(random_state=0).fit(problem).result_
    assert (result.stop_reason, result.bound, result.best.feasible) == ("infeasible", None, False)


def test_nothing_is_proved_with_coefficients_beyond_the_tolerances():
    rng = np.random.default_rng(0)
    weights = rng.integers(10**11, 10**12, 40)
    total = weights[rng.random(40) < 0.5].sum()
    problem = QUBO(np.eye(40, dtype=int), constraints=[LinearConstraint(weights, total, total)])
    with pytest.warns(UserWarning, match="No feasible solution of .* was found"):
        result = HySySOptimizer(max_evaluations=3e7, random_state=0).fit(problem).result_
    assert result.stop_reason == "max_evaluations"


@pytest.mark.parametrize("forbidden", [1e9, 1e20, 1e300 / 1e4])
@pytest.mark.parametrize("share", [0.1, 0.6])
def test_a_huge_cost_for_what_is_forbidden_hides_no_other(forbidden, share):
    rng = np.random.default_rng(0)
    costs = np.where(
        rng.random((8, 8)) * (1 - np.eye(8)) > 1 - share, forbidden, rng.random((8, 8))
    )
    problem = assignment(costs)[0]
    result = HySySOptimizer(random_state=0).fit(problem).result_
    optimum = assignment(np.minimum(costs, 100))[1]
    assert result.best.value == pytest.approx(optimum)
    assert result.bound is None or result.bound <= optimum + 1e-12


def test_a_start_that_presolve_changes_into_the_optimum_is_returned_with_the_proof():
    rows = sp.eye_array(40) + sp.eye_array(40, k=1)
    constraints = [LinearConstraint(rows, lb=1), Linear({0: 1}, ub=0)]
    problem = QUBO(np.eye(40, dtype=int), constraints=constraints)
    start = np.arange(40) % 2 * (np.arange(40) > 1)
    result = HySySOptimizer(random_state=0).fit(problem, initial=start).result_
    assert (result.stop_reason, result.best.value, result.best.feasible) == ("optimal", 20, True)


def story(limits):
    result = HySySOptimizer(random_state=0, n_threads=2, **limits).fit(hard_knapsack(60)).result_
    return result.history[["n_evaluations", "value"]].tolist(), result.n_evaluations, result.bound


def test_a_seed_repeats_also_in_concurrent_fits():
    alone = story({"max_evaluations": 2e7})
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(story, [{"max_evaluations": 2e7}] * 2)) == [alone] * 2
    # Dantzig's bound for one capacity would be higher, so HiGHS has taken part.
    assert alone[0][-1][1] <= alone[2] < hard_knapsack(60)._bound


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_has_a_worker_of_its_own():
    expected = story({"max_evaluations": 2e7})
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(story, [{"max_evaluations": 2e7}]).get(300) == expected


@posix_only
def test_ctrl_c_ends_the_worker_and_keeps_the_best(device):
    pressed = []

    def press_once_highs_runs(result):
        if not pressed and workers():
            arguments = [threading.get_ident(), signal.SIGINT]
            pressed.append(threading.Timer(0.5, signal.pthread_kill, arguments).start())

    optimizer = HySySOptimizer(time_limit=600, device=device, callback=press_once_highs_runs)
    with pytest.raises(KeyboardInterrupt):
        optimizer.fit(hard_knapsack())
    assert (optimizer.result_.stop_reason, optimizer.best_.feasible) == ("interrupted", True)


@posix_only
@pytest.mark.parametrize("moment", ["thread starts", "process starts", "process is killed"])
def test_ctrl_c_at_an_awkward_moment_leaves_no_worker(moment, monkeypatch):
    start, popen, kill = threading.Thread.start, subprocess.Popen.__init__, subprocess.Popen.kill
    fitting, processes = threading.get_ident(), []

    def press():
        monkeypatch.undo()
        signal.pthread_kill(fitting, signal.SIGINT)
        time.sleep(0.1)

    def press_and_start(thread):
        # The threads of the mesh are not daemons.
        if thread.daemon:
            press()
        start(thread)

    def open_and_press(process, command, **options):
        popen(process, command, **options)
        # The reference keeps the pipes open, so that the worker does not end by itself.
        processes.append(process)
        if "highs_worker" in str(command):
            press()

    def press_and_kill(process):
        processes.append(process)
        press()
        kill(process)

    patches = {
        "thread starts": (threading.Thread, "start", press_and_start),
        "process starts": (subprocess.Popen, "__init__", open_and_press),
        "process is killed": (subprocess.Popen, "kill", press_and_kill),
    }
    monkeypatch.setattr(*patches[moment])
    optimizer = HySySOptimizer(max_evaluations=4e7, device="cpu", random_state=0)
    with pytest.raises(KeyboardInterrupt):
        optimizer.fit(hard_knapsack())
    assert (optimizer.result_.stop_reason, optimizer.best_.feasible) == ("interrupted", True)


def small_task():
    program = normalised(programs.random_program("bits", 10, seed=0, is_linear=True))
    return ExactCrossover(program, 5, np.random.default_rng(0)).next_job(math.inf).task


def test_a_closed_worker_starts_no_process():
    """After Ctrl-C, a task's thread may first run when its worker is already closed."""
    worker = Worker()
    worker.close()
    worker.submit(small_task())
    assert list(worker.messages(0.3)) == workers() == []


def test_the_search_goes_on_if_no_worker_can_start(monkeypatch, tmp_path):
    monkeypatch.setattr("sys.executable", str(tmp_path / "absent"))
    optimizer = HySySOptimizer(max_evaluations=4e7, device="cpu", random_state=0)
    with pytest.warns(UserWarning, match=r"goes on without HiGHS: \[(Errno|WinError) 2"):
        result = optimizer.fit(hard_knapsack()).result_
    assert (result.stop_reason, result.best.feasible) == ("max_evaluations", True)


def test_any_error_in_starting_a_worker_is_reported(monkeypatch):
    """Without a message, a fit that has no time limit would wait for ever."""

    def refuse(*arguments, **options):
        raise RuntimeError("no processes here")

    task = small_task()
    monkeypatch.setattr(subprocess, "Popen", refuse)
    worker = Worker()
    worker.submit(task)
    with pytest.raises(WorkerLostError, match="no processes here"):
        list(worker.messages(10))


def test_the_search_goes_on_if_the_worker_dies(monkeypatch):
    popen = subprocess.Popen.__init__

    def open_and_kill(process, command, **options):
        popen(process, command, **options)
        if "highs_worker" in str(command):
            process.kill()

    monkeypatch.setattr(subprocess.Popen, "__init__", open_and_kill)
    optimizer = HySySOptimizer(max_evaluations=4e7, device="cpu", random_state=0)
    with pytest.warns(UserWarning, match="goes on without HiGHS"):
        result = optimizer.fit(hard_knapsack()).result_
    assert (result.stop_reason, result.best.feasible) == ("max_evaluations", True)


@pytest.mark.parametrize("huge", [1e15, 1e20, 1e30])
def test_a_few_small_costs_among_many_huge_ones_are_told_apart(huge):
    costs = [1000.0, 1.0] + [huge] * 100
    none_huge = Linear(dict.fromkeys(range(2, 102), 1), ub=0)
    qubo = QUBO(np.diag(costs), constraints=[OneHot([0, 1]), none_huge])
    formula = MaxSAT([[1], [-1], *([v] for v in range(2, 102))], weights=costs)
    for result in HySySOptimizer(random_state=0).fit([qubo, formula]).results_:
        assert result.best.value == 1
        assert result.bound is None or result.bound <= 1


def test_costs_that_round_to_the_same_prove_nothing():
    costs = [1 + 1e-13, 1.0, *(np.pi * 1e5 + np.arange(40))]
    none_large = Linear(dict.fromkeys(range(2, 42), 1), ub=0)
    problem = QUBO(np.diag(costs), constraints=[OneHot([0, 1]), none_large])
    result = HySySOptimizer(random_state=0).fit(problem).result_
    assert (result.stop_reason, result.bound <= 1) == ("patience", True)


def test_a_slow_callback_may_pass_the_time_limit_while_highs_has_the_only_thread():
    optimizer = HySySOptimizer(time_limit=1, n_threads=1, callback=lambda result: time.sleep(0.1))
    result = optimizer.set_params(device="cpu").fit(hard_knapsack()).result_
    assert (result.stop_reason, result.best.feasible) == ("time_limit", True)
