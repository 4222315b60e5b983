"""Which rounds of a compiled objective go to the pool of threads, on a simulated clock."""

import pytest

from hysysopt import SCEOptimizer
from hysysopt.datasets import make_griewank
from hysysopt.device.clock import Clock
from hysysopt.sce import evolvers

N_EVALUATIONS = 5000


@pytest.fixture
def share_on_calling_thread(monkeypatch):
    def fit(seconds_each):
        """``seconds_each(k)`` is the time of an evaluation in the calling thread's round k."""
        seconds, n_here, run_here = [], [], evolvers.run_here

        def timed(body, count, work, *arguments):
            run_here(body, count, work, *arguments)
            n_here.append(work.complexes.states["n_trials"][work.turns[:, 0]].sum())
            seconds.append(2e-5 + n_here[-1] * seconds_each(len(seconds)))

        monkeypatch.setattr(evolvers, "run_here", timed)
        monkeypatch.setattr(Clock, "__call__", lambda clock: float(sum(seconds)))
        optimizer = SCEOptimizer(
            4, max_evaluations=N_EVALUATIONS, device="cpu", n_threads=2, random_state=0
        )
        assert optimizer.fit(make_griewank(20)).result_.n_evaluations == N_EVALUATIONS
        return sum(n_here) / N_EVALUATIONS

    return fit


@pytest.mark.parametrize("seconds", [5e-5, 1e-4, 1e-3])
def test_a_costly_objective_goes_to_the_pool(share_on_calling_thread, seconds):
    assert share_on_calling_thread(lambda k: seconds) < 0.05


def test_an_objective_that_becomes_costly_goes_to_the_pool(share_on_calling_thread):
    assert share_on_calling_thread(lambda k: 1e-2 if k > 3 else 2e-7) < 0.1


def test_a_cheap_objective_stays_on_the_calling_thread_despite_a_pause(share_on_calling_thread):
    assert share_on_calling_thread(lambda k: 1e-2 if k == 3 else 2e-7) == 1
