"""The mesh's choice among engines and reformulations, and the temperatures that it measures."""

import math
import pickle

import numpy as np
import pytest

from hysysopt import QUBO, HySySOptimizer, Ising
from hysysopt.core.limits import Limits
from hysysopt.core.search import Candidate, Remaining, Search, Step
from hysysopt.datasets import make_maxcut, make_tsp_qubo
from hysysopt.hysys.portfolio import LEAST_SHARE, Arm, Portfolio
from hysysopt.islands import IslandOptimizer

TOUR = make_tsp_qubo(9, random_state=0)


class Scripted(Search):
    """Each turn has two rounds of 1000 evaluations. The value follows from those so far."""

    device, patience = "cpu", 48_000

    def __init__(self, value_after):
        self.value_after, self.n_evaluations, self.timings = value_after, 0, {}

    def step(self, remaining, incumbents):
        self.n_evaluations += 1000
        return Step(1000, [], n_reserved=self.n_evaluations % 2000)

    def elite(self):
        return [Candidate(np.zeros(1), 0, self.value_after(self.n_evaluations), "mesh")]


def portfolio_of(*searches, **limits):
    arms = [Arm(lambda own, search=search: search) for search in searches]
    return Portfolio(QUBO([[1]]), arms, Limits(**limits), "cpu", lambda: 0.0)


def test_the_arm_with_the_best_solution_gets_nearly_all():
    poor, good = Scripted(lambda n: 5), Scripted(lambda n: 3)
    portfolio = portfolio_of(poor, good)
    for _ in range(2000):
        portfolio.step(Remaining(10**9, math.inf), [])
    assert poor.n_evaluations / good.n_evaluations == pytest.approx(LEAST_SHARE, rel=0.1)


def test_an_arm_that_starts_slowly_takes_over():
    early, late = Scripted(lambda n: 5), Scripted(lambda n: 9 if n < 10_000 else 1)
    portfolio = portfolio_of(early, late)
    for _ in range(2000):
        portfolio.step(Remaining(10**9, math.inf), [])
    assert late.n_evaluations > 4 * early.n_evaluations


def test_an_arm_without_the_time_for_a_turn_holds_up_no_other():
    good, second, costly = (Scripted(lambda n, value=value: value) for value in (3, 4, 5))
    arms = [
        Arm(lambda own: good),
        Arm(lambda own: second, least_share=0.5),
        Arm(lambda own: costly, n_loads=10**12),
    ]

    def clock():
        return 1e-6 * (good.n_evaluations + second.n_evaluations)

    portfolio = Portfolio(QUBO([[1]]), arms, Limits(), "cpu", clock)
    for _ in range(600):
        portfolio.step(Remaining(10**9, 10.0), [])
    assert costly.n_evaluations == 0
    assert second.n_evaluations / good.n_evaluations == pytest.approx(0.5, rel=0.1)


def test_patience_lasts_until_each_arm_has_used_its_share():
    poor, good = Scripted(lambda n: 5), Scripted(lambda n: 3)
    portfolio, used = portfolio_of(poor, good, is_patience_auto=True), 0
    while used < portfolio.patience:
        used += portfolio.step(Remaining(portfolio.patience - used, math.inf), []).n_evaluations
    assert (poor.n_evaluations, good.n_evaluations) == (2000, 48_000)


@pytest.mark.parametrize("budget", [1, 100, 5000, 200_000, 3_000_000, 20_000_000])
def test_a_budget_is_used_exactly(budget, device):
    optimizer = HySySOptimizer(max_evaluations=budget, device=device, random_state=0)
    assert optimizer.fit(TOUR).result_.n_evaluations == budget


@pytest.mark.parametrize("limit", [{}, {"max_evaluations": 10**7}, {"patience": 10**6}])
def test_a_seed_gives_the_same_fit_without_a_time_limit(limit, device):
    one, other = (
        HySySOptimizer(**limit, device=device, random_state=3).fit(TOUR).result_ for _ in range(2)
    )
    assert one.n_evaluations == other.n_evaluations
    assert one.history[["n_evaluations", "value"]].tolist() == (
        other.history[["n_evaluations", "value"]].tolist()
    )


def sparse_glass():
    return make_maxcut(400, degree=4, weights="gaussian", random_state=0)


@pytest.mark.parametrize("problem", [TOUR, sparse_glass()], ids=["recognised", "reduced"])
def test_starts_checkpoints_and_islands_speak_of_the_users_variables(problem, tmp_path):
    first = HySySOptimizer(random_state=0).fit(problem).result_
    assert first.presolve.has_findings
    assert np.isclose(first.trace["best"], first.best.value).any()
    short = HySySOptimizer(max_evaluations=10**5, random_state=1)
    assert short.fit(problem, initial=first.best.x).best_.value == pytest.approx(first.best.value)
    before = short.fit(problem, checkpoint=tmp_path / "fit.json").best_
    after = short.set_params(max_evaluations=10**7).fit(problem, checkpoint=tmp_path / "fit.json")
    assert after.result_.n_evaluations == 10**7
    assert (after.best_.value - before.value) * (1 if problem.sense == "max" else -1) >= 0
    islands = IslandOptimizer(short, 2, n_jobs=1).fit(problem).result_
    assert islands.presolve == first.presolve
    assert islands.best.value == pytest.approx(problem.evaluate(islands.best.x))
    assert pickle.loads(pickle.dumps(first)).presolve == first.presolve


@pytest.mark.parametrize("problem", [TOUR, sparse_glass()], ids=["recognised", "reduced"])
def test_given_temperatures_are_reported_in_the_users_units(problem):
    optimizer = HySySOptimizer(temperature_range=(30, 2), max_evaluations=10**6, random_state=0)
    assert optimizer.fit(problem).result_.temperature_range == pytest.approx((30, 2))


def test_reported_temperatures_scale_with_the_objective():
    def ends(factor):
        J = factor * np.triu(np.random.default_rng(0).choice([-1, 1], (60, 60)), 1)
        return HySySOptimizer(random_state=0).fit(Ising(None, J)).result_.temperature_range

    assert ends(1000) == pytest.approx(1000 * np.array(ends(1)))


def test_temperatures_are_measured_where_penalties_mislead(device):
    """A flip out of a tour costs about two penalties, so tours form far below that."""
    problem = make_tsp_qubo(14, penalty=1200, random_state=0)
    optimizer = HySySOptimizer(cell="anneal", max_evaluations=3e8, device=device, random_state=0)
    result = optimizer.fit(problem).result_
    hot, cold = result.temperature_range
    assert 100 < cold < hot < 600
    assert not result.presolve.has_findings


def test_verbose_shows_what_was_recognised(capsys):
    HySySOptimizer(max_evaluations=10**6, verbose=True).fit(TOUR)
    assert "presolve recognised 18 one-hot groups\n" in capsys.readouterr().err


def test_without_presolve_nothing_is_reported():
    assert HySySOptimizer(presolve=False, max_evaluations=10**4).fit(TOUR).result_.presolve is None
