"""A user's own objective with ``compiled=False``."""

import threading
import time

import numpy as np
import pytest

from hysysopt import BinaryProblem, HySySOptimizer

WANTED = np.random.default_rng(0).integers(2, size=30)


class Mismatches:
    """A callable with state, which numba could not compile."""

    def __init__(self, fails_at=None, error=None, seconds=0):
        self.fails_at, self.error, self.seconds = fails_at, error, seconds
        self.n_calls, self.alone = 0, threading.Lock()

    def __call__(self, x, data):
        assert self.alone.acquire(blocking=False)
        time.sleep(self.seconds)
        self.n_calls += 1
        self.alone.release()
        if self.n_calls == self.fails_at:
            raise self.error
        return np.count_nonzero(x != data["wanted"])


def problem_of(objective):
    return BinaryProblem(objective, 30, data={"wanted": WANTED}, compiled=False)


@pytest.mark.parametrize("seed", range(5))
def test_a_few_hundred_calls_are_enough_and_never_exceeded(seed):
    objective = Mismatches()
    optimizer = HySySOptimizer(max_evaluations=200, random_state=seed).fit(problem_of(objective))
    assert (optimizer.best_.value, optimizer.result_.device) == (0, "cpu")
    assert objective.n_calls <= 200


@pytest.mark.filterwarnings("ignore:The mesh narrows")
@pytest.mark.parametrize("budget", [1, 2, 10, 50, 300])
@pytest.mark.parametrize("setting", [HySySOptimizer, HySySOptimizer.from_paper])
def test_every_call_is_counted(setting, budget):
    objective = Mismatches()
    result = setting(max_evaluations=budget, random_state=0).fit(problem_of(objective)).result_
    assert objective.n_calls <= result.n_evaluations <= budget


def test_without_a_budget_it_ends_within_a_few_thousand_calls():
    objective = Mismatches()
    result = HySySOptimizer(random_state=0).fit(problem_of(objective)).result_
    assert (result.best.value, result.stop_reason) == (0, "patience")
    assert objective.n_calls < 2000


def test_a_slow_function_is_called_no_more_often_than_the_time_allows():
    objective = Mismatches(seconds=0.02)
    HySySOptimizer(time_limit=0.5, random_state=0).fit(problem_of(objective))
    assert objective.n_calls <= 0.5 / 0.02 + 5


@pytest.mark.parametrize("fails_at", [1, 3, 40, 150])
@pytest.mark.parametrize("error", [ZeroDivisionError("mine"), KeyboardInterrupt("mine")])
def test_an_exception_comes_out_of_fit_and_ends_the_calls(error, fails_at):
    objective = Mismatches(fails_at, error)
    with pytest.raises(type(error), match="mine"):
        HySySOptimizer(max_evaluations=5000, random_state=0).fit(problem_of(objective))
    assert objective.n_calls == fails_at


@pytest.mark.parametrize("returned", [None, "3", [1.0, 2.0]])
def test_a_value_that_is_no_number(returned):
    with pytest.raises(TypeError, match="objective must return one real number"):
        HySySOptimizer().fit(problem_of(lambda x, data: returned))


def test_a_function_may_scribble_on_its_x():
    def scribbles(x, data):
        x ^= data["wanted"]
        return x.sum()

    best = HySySOptimizer(max_evaluations=300, random_state=0).fit(problem_of(scribbles)).best_
    assert best.x.tolist() == WANTED.tolist()


def test_an_integer_that_a_float_would_round_is_refused():
    with pytest.raises(ValueError, match="round integers above"):
        HySySOptimizer().fit(BinaryProblem(lambda x, _: 2**60 + int(x.sum()), 3, compiled=False))
