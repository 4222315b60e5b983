"""The scikit-learn face: parameters, lists of problems, starts and scores."""

import gc
import pickle

import networkx as nx
import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_checks

import hysysopt
from hysysopt import QUBO, HySySOptimizer, MaxCut, Result, Solution, preprocessing
from hysysopt.datasets import load_gset, make_rastrigin

OPTIMIZERS = [name for name in hysysopt.__all__ if name.endswith("Optimizer")]
PETERSEN = MaxCut(nx.petersen_graph())
G14 = load_gset("G14")


@pytest.mark.parametrize(
    "check",
    [
        "estimator_cloneable",
        "estimator_repr",
        "no_attributes_set_in_init",
        "parameters_default_constructible",
        "get_params_invariance",
        "set_params",
        "do_not_raise_errors_in_init_or_set_params",
        "mixin_order",
        "valid_tag_types",
        "estimator_tags_renamed",
        "estimators_unfitted",
    ],
)
@pytest.mark.parametrize("name", [*OPTIMIZERS, "CSPSolver", *preprocessing.__all__])
def test_scikit_learns_own_checks(name, check):
    estimator = getattr(hysysopt if name in hysysopt.__all__ else preprocessing, name)()
    getattr(estimator_checks, f"check_{check}")(name, estimator)


@pytest.mark.parametrize("name", HySySOptimizer().get_params())
@pytest.mark.parametrize("value", ["nonsense", np.nan, [1, 2, 3]])
def test_every_parameter_is_checked_by_name(name, value):
    with pytest.raises(ValueError, match=f"^{name} must be .+; got "):
        HySySOptimizer(**{name: value}).fit(PETERSEN)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"time_limit": 0}, "time_limit must be a finite number above 0"),
        ({"max_evaluations": 1.5}, "max_evaluations must be a whole number of at least 1"),
        ({"n_best": True}, "n_best must be a whole number"),
        ({"device": "gpu"}, "device must be 'auto', 'cpu', 'cuda'"),
        ({"cell": "swap"}, "cell must be 'auto' or 'anneal' or 'tabu' or 'flip'; got 'swap'"),
        ({"migration_rate": 15}, "migration_rate must be a number from 0 to 1"),
        ({"temperature_range": (1, 2)}, "hot >= cold > 0"),
        ({"n_columns": 5000}, "from 1 to 1,024"),
        ({"patience": None}, "patience=None needs a time_limit"),
    ],
)
def test_errors_say_what_is_allowed(parameters, message):
    with pytest.raises(ValueError, match=message):
        HySySOptimizer(**parameters).fit(PETERSEN)


def test_a_bare_graph_shows_the_line_to_write():
    with pytest.raises(TypeError, match=r"got Graph. Write fit\(MaxCut\(graph\)\)"):
        HySySOptimizer().fit(nx.petersen_graph())


def test_an_unfitted_optimiser_says_so():
    with pytest.raises(NotFittedError):
        _ = HySySOptimizer().best_


def test_replicates_differ_and_the_best_of_them_wins():
    optimizer = HySySOptimizer(max_evaluations=np.int64(50_000), random_state=0)
    results = optimizer.fit(G14.replicates(4)).results_
    assert len({result.best.x.tobytes() for result in results}) == 4
    assert [result.n_evaluations for result in results] == [50_000] * 4
    assert optimizer.best_.value == max(result.best.value for result in results)


def test_different_problems_have_no_single_best():
    optimizer = HySySOptimizer().fit([PETERSEN, QUBO([[-1]])])
    assert [result.best.value for result in optimizer.results_] == [12, -1]
    with pytest.raises(AttributeError, match="results_ has a result for each"):
        _ = optimizer.best_


def test_score_is_higher_for_better_and_solves_only_what_is_new():
    rounds = []
    optimizer = HySySOptimizer(callback=lambda result: rounds.append(result)).fit(PETERSEN)
    rounds.clear()
    assert (optimizer.score(MaxCut(nx.petersen_graph())), rounds) == (12, [])
    assert optimizer.score([PETERSEN, QUBO([[-4]])], sample_weight=[1, 3]) == (12 + 3 * 4) / 4
    rounds.clear()
    optimizer.set_params(population_size=6).score(PETERSEN)
    assert rounds


def test_a_warm_start_goes_on_from_the_last_fit():
    optimizer = HySySOptimizer(max_evaluations=1e6, warm_start=True, random_state=0)
    first = optimizer.fit(G14).best_.value
    result = optimizer.set_params(max_evaluations=10).fit(G14).result_
    assert (result.history["finder"][0], result.history["value"][0]) == ("initial", first)
    with pytest.raises(ValueError, match=r"warm_start=True needs .* the same variables"):
        optimizer.fit(PETERSEN)


def test_the_best_of_several_starts_is_kept():
    good = HySySOptimizer(max_evaluations=1e6).fit(G14).best_
    starts = [np.zeros(800, int)] * 7 + [good]
    assert HySySOptimizer(max_evaluations=1).fit(G14, initial=starts).best_.value >= good.value


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_fitted_optimiser_pickles(name, device):
    device = "cpu" if name == "MicroGAOptimizer" else device
    problem = make_rastrigin(2) if name == "SCEOptimizer" else PETERSEN
    optimizer = getattr(hysysopt, name)(device=device, max_evaluations=5000).fit(problem)
    assert pickle.loads(pickle.dumps(optimizer)).best_.decoded == optimizer.best_.decoded


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["HySySOptimizer", "SNSOptimizer", "RandomSearchOptimizer"])
def test_a_fitted_optimiser_holds_no_device_memory(name):
    from hysysopt.device.cuda_array import DeviceArray

    def n_arrays():
        gc.collect()
        return sum(type(each) is DeviceArray for each in gc.get_objects())

    during = []
    optimizer = getattr(hysysopt, name)(device="cuda", max_evaluations=1e6)
    before = n_arrays()
    optimizer.set_params(callback=lambda result: during.append(n_arrays()) or True).fit(G14)
    assert during[0] > before == n_arrays()


def test_an_interrupted_fit_keeps_its_best():
    def interrupt(result):
        raise KeyboardInterrupt

    optimizer = HySySOptimizer(callback=interrupt)
    with pytest.raises(KeyboardInterrupt):
        optimizer.fit(G14)
    assert optimizer.result_.stop_reason == "interrupted"
    assert optimizer.best_.value == G14.evaluate(optimizer.best_.x)


def test_users_can_build_results():
    result = Result(Solution([0, 1], 3, decoded={"a": 0, "b": 1}), stop_reason="target")
    assert result.solutions == [result.best]
    assert result.best.decoded == {"a": 0, "b": 1}
    assert result.history.dtype.names == ("seconds", "n_evaluations", "value", "finder", "feasible")
