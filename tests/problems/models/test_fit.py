"""A Model in each optimiser and tool."""

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from hysysopt import HySySOptimizer, Linear, Model, NeighborhoodSearch, Polynomial
from hysysopt.islands import IslandOptimizer
from hysysopt.model_selection import EachProblem
from hysysopt.preprocessing import ToQUBO
from hysysopt.study import compare
from tests import models

every_domain = pytest.mark.parametrize("domains", models.DOMAINS)
every_number = pytest.mark.parametrize("numbers", models.NUMBERS)


def check_is_optimal(case, best):
    assert best.feasible
    assert case.is_feasible(best.decoded)
    assert best.value == case.model.evaluate(best.x) == pytest.approx(case.value(best.decoded))
    assert best.value == pytest.approx(case.best_values()[0], abs=1e-9)
    broken = [row.name for row in case.rows if row.excess(best.decoded)]
    assert [each.name for each in best.violations] == broken


@every_domain
@every_number
def test_a_small_model_is_enumerated(domains, numbers):
    for seed in range(12):
        case = models.random_case(domains, numbers, 1 + seed % 6, seed, row_degree=1 + seed % 3)
        result = HySySOptimizer(n_best=4, random_state=seed).fit(case.model).result_
        check_is_optimal(case, result.best)
        assert (result.stop_reason, result.bound) == ("optimal", result.best.value)
        values = [each.value for each in result.solutions]
        assert values == pytest.approx(case.best_values()[:4], abs=1e-9)


@every_domain
@every_number
def test_the_search_alone_reaches_the_enumerated_optimum(domains, numbers, device):
    for seed in range(8):
        case = models.random_case(domains, numbers, 6, seed, degree=2 + seed % 4)
        optimizer = HySySOptimizer(presolve=False, max_evaluations=400_000, random_state=seed)
        check_is_optimal(case, optimizer.set_params(device=device).fit(case.model).best_)


@every_domain
@every_number
def test_presolve_and_highs_keep_the_optimum_and_bound_it(domains, numbers, monkeypatch):
    monkeypatch.setattr("hysysopt.exact.choice._MOST_SECONDS", 0)
    for seed in range(4):
        shape = {"degree": 1, "row_degree": 1, "soft": 0} if seed < 2 else {}
        case = models.random_case(domains, numbers, 6, seed, **shape)
        result = HySySOptimizer(device="cpu", random_state=seed).fit(case.model).result_
        check_is_optimal(case, result.best)


@pytest.mark.parametrize(
    "optimizer",
    [
        HySySOptimizer.from_paper(max_evaluations=20_000),
        NeighborhoodSearch(max_evaluations=50_000),
    ],
    ids=["paper", "tabu"],
)
def test_the_methods_over_bits_take_a_model(optimizer, device):
    case = models.random_case("mixed", "decimal", 5, seed=4)
    assert case.rows
    optimizer.set_params(device=device, random_state=0)
    check_is_optimal(case, optimizer.fit(case.model).best_)


def large_model():
    return models.random_case("mixed", "whole", 60, seed=4, degree=3, n_rows=12, soft=0.9).model


def test_a_seed_repeats_and_a_start_is_never_lost():
    optimizer = HySySOptimizer(max_evaluations=20_000, device="cpu", random_state=0)
    first, second = (optimizer.fit(large_model()).best_ for _ in range(2))
    assert first.x.tolist() == second.x.tolist()
    optimizer.set_params(max_evaluations=1).fit(large_model(), initial=first)
    assert optimizer.best_.value <= first.value


def test_a_checkpoint_resumes(tmp_path):
    optimizer, path = HySySOptimizer(device="cpu", random_state=0), tmp_path / "saved"
    first = optimizer.set_params(max_evaluations=20_000).fit(large_model(), checkpoint=path).result_
    later = optimizer.set_params(max_evaluations=40_000).fit(large_model(), checkpoint=path).result_
    assert later.history[: len(first.history)].tolist() == first.history.tolist()
    assert first.n_evaluations < later.n_evaluations <= 40_000
    with pytest.raises(ValueError, match="is of another problem"):
        optimizer.fit(Model({("a",): 1}), checkpoint=path)


def test_islands_search_a_model():
    case = models.random_case("mixed", "whole", 6, seed=4)
    island = HySySOptimizer(presolve=False, max_evaluations=200_000, device="cpu")
    check_is_optimal(
        case, IslandOptimizer(island, 2, n_jobs=1, random_state=0).fit(case.model).best_
    )


def test_a_grid_search_and_a_study_compare_optimisers_on_a_model(tmp_path):
    optimizer, model = HySySOptimizer(device="cpu", random_state=0), large_model()
    search = GridSearchCV(optimizer, {"max_evaluations": [300, 100_000]}, cv=EachProblem())
    assert search.fit(model.replicates(2)).best_params_ == {"max_evaluations": 100_000}
    study = compare({"default": search.best_estimator_}, [model], n_runs=2, verbose=False)
    best = study.best(study.rows[0]["problem"])
    assert (best.feasible, best.value) == (True, model.evaluate(best.x))


def test_a_pipeline_through_a_qubo_decodes_the_models_values():
    area = Polynomial({("w", "h"): 1}, lb=11)
    model = Model({("w",): 2, ("h",): 3}, domains=dict.fromkeys("wh", range(6)), constraints=area)
    best = make_pipeline(ToQUBO(), HySySOptimizer(random_state=0)).fit(model)[-1].best_
    assert (best.value, best.decoded) == (17, {"w": 4, "h": 3})


def test_a_model_without_a_feasible_solution_says_so():
    odd = Linear({"a": 2, "b": 4}, 7, 7, name="odd")
    with pytest.warns(UserWarning, match="No feasible solution .* exists.*odd is"):
        optimizer = HySySOptimizer().fit(Model({}, domains={"a": range(9)}, constraints=odd))
    assert optimizer.result_.stop_reason == "infeasible"


def test_integers_of_a_billion_values_are_searched_as_integers():
    terms = {("a", "a"): 1, ("a",): -2 * 123_456_789, ("b",): 1}
    domains = {"a": range(-(10**8), 2 * 10**8), "b": range(10**9)}
    model = Model(terms, domains=domains, constraints=Linear({"b": 3}, lb=2_000_000_000))
    best = HySySOptimizer(device="cpu", random_state=0).fit(model).best_
    assert best.decoded == {"a": 123_456_789, "b": 666_666_667}


@pytest.mark.parametrize("has_slack", [False, True])
def test_a_market_split_is_solved_by_meeting_in_the_middle(has_slack):
    rng = np.random.default_rng(0)
    rows, planted = rng.integers(100, size=(4, 36)), rng.integers(2, size=36)
    slack = {f"s{k}": range(3000) for k in range(4)} if has_slack else {}
    constraints = [
        Linear(dict(enumerate(row)) | dict.fromkeys([*slack][k : k + 1], 1), *[row @ planted] * 2)
        for k, row in enumerate(rows)
    ]
    model = Model({(label,): 1 for label in slack}, domains=slack, constraints=constraints)
    result = HySySOptimizer(device="cpu", random_state=0).fit(model).result_
    assert (result.best.value, result.stop_reason) == (0, "optimal")
    assert (rows @ [result.best.decoded[j] for j in range(36)] == rows @ planted).all()
