"""A search on the host beside one on the GPU. Two scripted searches stand in for them."""

import threading

import numpy as np
import pytest

from hysysopt import HySySOptimizer
from hysysopt.core.search import UNLIMITED, Candidate, Remaining, Search, Step
from hysysopt.datasets import make_tsp_qubo
from hysysopt.device.clock import Clock
from hysysopt.device.opening import open_device
from hysysopt.hysys.side_by_side import SideBySide
from tests import kinds


class Counting(Search):
    device, patience = "cpu", UNLIMITED

    def __init__(self, name):
        self.name, self.timings, self.n_rounds, self.threads = name, {}, 0, set()
        self.has_run = threading.Event()

    def inject(self, x):
        self.threads.add(threading.get_ident())

    def step(self, remaining, incumbents):
        self.threads.add(threading.get_ident())
        self.n_rounds += 1
        self.has_run.set()
        threading.Event().wait(0.001)
        return Step(10, [])

    def elite(self):
        return [Candidate(np.zeros(1), 0, self.n_rounds, self.name)]


def test_every_round_of_both_is_reported_by_the_deadline():
    first, second, found, n_evaluations = Counting("first"), Counting("second"), [], 0
    with open_device("cpu", 1, Clock()) as host:
        search = SideBySide(first, second, host)
        search.inject(np.zeros((1, 1)))
        while not found or host.clock() < 0.3:
            n_evaluations += search.step(Remaining(UNLIMITED, 0.3 - host.clock()), []).n_evaluations
            found += [(each.finder, each.value) for each in search.elite()]
        search.close()
    assert sorted(found) == [
        (each.name, k + 1) for each in (first, second) for k in range(each.n_rounds)
    ]
    assert n_evaluations == 10 * len(found)
    assert first.threads == {threading.get_ident()}
    assert not first.threads & second.threads


def test_an_error_on_the_hosts_thread_reaches_the_caller():
    class Failing(Counting):
        def elite(self):
            raise ZeroDivisionError

    second = Failing("second")
    with open_device("cpu", 1, Clock()) as host:
        search = SideBySide(Counting("first"), second, host)

        def run():
            search.step(Remaining(UNLIMITED, 600), [])
            second.has_run.wait()
            search.close()

        with pytest.raises(ZeroDivisionError):
            run()


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["tour", "constrained"])
def test_both_devices_together_do_as_well_as_the_cpu(name):
    problem = (
        make_tsp_qubo(9, random_state=0)
        if name == "tour"
        else kinds.random_problem(name, "integers", 40, 0)
    )
    value = HySySOptimizer(device="cpu", random_state=0).fit(problem).best_.value
    result = HySySOptimizer(device="cuda", time_limit=60, target=value).fit(problem).result_
    assert (result.stop_reason, result.device) == ("target", "cuda:0")
