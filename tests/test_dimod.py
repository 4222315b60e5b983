import unittest

import dimod
import dimod.testing
import numpy as np
import pytest

from hysysopt import HySySOptimizer
from hysysopt.dimod import HySySSampler
from tests.problems.models.test_libraries import cqm_with_everything, dqm_of_three

HASTY = HySySSampler(HySySOptimizer(max_evaluations=1))


@dimod.testing.load_sampler_bqm_tests(HySySSampler)
class TestWithDimodsOwn(unittest.TestCase):
    def test_the_interface(self):
        dimod.testing.assert_sampler_api(HySySSampler())


def model(n, vartype="SPIN"):
    """Its labels are of mixed types, and in no order."""
    bqm = dimod.generators.gnp_random_bqm(n, 0.5, vartype, random_state=0)
    bqm.scale(-1, ignored_variables=range(0, n, 2), ignored_interactions=list(bqm.quadratic))
    return bqm.relabel_variables({0: "first", 1: (2, "x"), 2: 0, 3: 2})


@pytest.mark.parametrize("presolve", [False, True])
@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
def test_every_read_of_a_small_model_is_its_ground_state(vartype, presolve):
    bqm = model(12, vartype)
    samples = HySySSampler(HySySOptimizer(presolve=presolve)).sample(bqm, num_reads=7, seed=0)
    dimod.testing.assert_sampleset_energies(samples, bqm)
    lowest = dimod.ExactSolver().sample(bqm).first.energy
    assert samples.record.energy.tolist() == pytest.approx([lowest] * 7)


def test_tiny_biases_beside_a_large_one_count_in_every_read():
    Q = {(0, 0): -1e-40, (0, 1): -1e-40, (0, 2): 1}
    assert {*HySySSampler().sample_qubo(Q, num_reads=100).record.energy} == {-2e-40}


def test_the_reads_of_a_small_model_are_spread_over_its_optima():
    frustrated = {("a", "b"): 1, ("b", "c"): 1, ("a", "c"): 1}
    samples = HySySSampler().sample_ising({}, frustrated, num_reads=60, seed=0).aggregate().record
    assert (samples.energy.tolist(), samples.num_occurrences.tolist()) == ([-1] * 6, [10] * 6)


def test_a_constraint_holds_as_dimod_judges_it():
    cqm, x = dimod.ConstrainedQuadraticModel(), [*dimod.Binaries("abc", dtype=np.float32)]
    cqm.set_objective(-sum(x))
    cqm.add_constraint(0.1 * x[0] + 0.2 * x[1] + 0.3 * x[2] <= 0.6)
    first = HySySSampler().sample_cqm(cqm).first
    assert (first.energy, first.is_feasible, cqm.check_feasible(first.sample)) == (-3, True, True)


def test_a_seed_repeats_and_its_reads_differ():
    first, again, other = (HASTY.sample(model(60), num_reads=3, seed=s) for s in (0, 0, 1))
    assert first.record.sample.tolist() == again.record.sample.tolist()
    assert first.record.sample.tolist() != other.record.sample.tolist()
    assert len(first.aggregate()) == 3


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
def test_each_read_starts_from_its_own_state(vartype):
    bqm = model(60, vartype)
    good = HySySSampler().sample(bqm, seed=0).first
    poor = dict.fromkeys(bqm.variables, 1)
    states = [dict(reversed(each.items())) for each in (poor, good.sample)]
    energies = HASTY.sample(bqm, initial_states=states, seed=0).record.energy
    assert bqm.energy(poor) >= energies[0] > energies[1] == pytest.approx(good.energy)
    tiled = HASTY.sample(
        bqm, initial_states=states[1], num_reads=3, initial_states_generator="tile"
    )
    assert tiled.record.energy.tolist() == pytest.approx([good.energy] * 3)


def test_an_option_of_another_sampler_is_ignored_with_a_warning():
    with pytest.warns(dimod.exceptions.SamplerUnknownArgWarning, match="num_sweeps"):
        samples = HySySSampler().sample_qubo({("a", "b"): -1}, num_sweeps=10, num_reads=2)
    assert samples.record.energy.tolist() == [-1, -1]


def constrained_model():
    rng, cqm = np.random.default_rng(0), dimod.ConstrainedQuadraticModel()
    x = np.array(list(dimod.Binaries("lkjihgfedcba")))
    cqm.set_objective(x[:-1] @ rng.normal(size=(11, 11)) @ x[:-1] + 3)
    cqm.add_discrete("lkj")
    cqm.add_constraint(rng.uniform(size=12) @ x + 0.7 <= 2.9, label="budget")
    cqm.add_constraint(0.1 * x[3] + 0.2 * x[11] + 0.4 == 0.7)
    cqm.add_constraint(x[5] - x[6] >= 0)
    return cqm, x


def test_a_constrained_model_gives_the_best_feasible_sample():
    cqm, _ = constrained_model()
    samples = HySySSampler().sample_cqm(cqm, num_reads=2, seed=0)
    exact = dimod.ExactCQMSolver().sample_cqm(cqm).filter(lambda each: each.is_feasible)
    assert samples.record.is_feasible.tolist() == [True, True]
    assert samples.record.energy.tolist() == pytest.approx([exact.first.energy] * 2)


def test_a_model_that_cannot_hold_says_so():
    cqm, x = constrained_model()
    cqm.add_constraint(10**5 * (x[7] + x[8]) >= 2 * 10**5 + 1)
    with pytest.warns(UserWarning, match="No read found a feasible sample"):
        assert not HySySSampler().sample_cqm(cqm, seed=0).first.is_feasible


@pytest.mark.parametrize("presolve", [False, True])
def test_integers_spins_and_quadratic_and_soft_constraints(presolve):
    cqm, sampler = cqm_with_everything(), HySySSampler(HySySOptimizer(presolve=presolve))
    samples = sampler.sample_cqm(cqm, num_reads=2, seed=0)
    exact = dimod.ExactCQMSolver().sample_cqm(cqm).filter(lambda each: each.is_feasible)
    assert samples.record.is_feasible.tolist() == [True, True]
    assert samples.record.energy.tolist() == [exact.first.energy] * 2


def test_a_read_of_integers_ends_no_worse_than_its_initial_state():
    cqm, n = dimod.ConstrainedQuadraticModel(), dimod.Integer("n", upper_bound=10**6)
    cqm.set_objective(n * n - 2 * 4321 * n)
    assert HASTY.sample_cqm(cqm, initial_states={"n": 4321}).first.sample == {"n": 4321}


def test_a_real_slack_gets_its_value_and_any_other_real_is_refused():
    cqm, n, rest = dimod.ConstrainedQuadraticModel(), dimod.Integer("n"), dimod.Real("rest")
    cqm.set_objective(-n)
    cqm.add_constraint(2 * n + rest == 7.5)
    first = HySySSampler().sample_cqm(cqm).first
    assert (first.sample, first.is_feasible) == ({"n": 3, "rest": 1.5}, True)
    cqm.set_objective(rest - n)
    with pytest.raises(ValueError, match="'rest' is continuous"):
        HySySSampler().sample_cqm(cqm)


def test_polynomials_reach_their_ground_states():
    rng, sampler, exact = np.random.default_rng(0), HySySSampler(), dimod.ExactPolySolver()
    terms = {
        (*rng.choice([*"abcdefgh"], 2 + k % 4, False).tolist(),): rng.normal() for k in range(20)
    }
    for name, arguments in ("sample_hubo", [terms | {(): 2}]), ("sample_hising", [{"z": 1}, terms]):
        ours = getattr(sampler, name)(*arguments, num_reads=2, seed=0)
        theirs = getattr(exact, name)(*arguments)
        assert (ours.vartype, {*ours.variables}) == (theirs.vartype, {*theirs.variables})
        assert ours.record.energy.tolist() == pytest.approx([theirs.first.energy] * 2)


def test_a_dqm_gives_its_best_cases():
    dqm = dqm_of_three()
    best = dimod.ExactDQMSolver().sample_dqm(dqm).first
    ours = HySySSampler().sample_dqm(dqm, seed=0).first
    assert (ours.sample, ours.energy) == (best.sample, best.energy)
    assert HASTY.sample_dqm(dqm, initial_states=best.sample).first.sample == best.sample


def test_models_without_variables_give_empty_samples():
    sampler = HySySSampler()
    assert sampler.sample_hubo({(): 3}).first.energy == 3
    assert not sampler.sample_cqm(dimod.ConstrainedQuadraticModel()).variables
    assert not sampler.sample_dqm(dimod.DiscreteQuadraticModel()).variables


def glass(n=200, seed=0):
    rng = np.random.default_rng(seed)
    ends = np.triu(rng.random((n, n)) < 5 / n, 1).nonzero()
    couplings = *ends, rng.normal(size=len(ends[0]))
    return dimod.BQM.from_numpy_vectors(rng.normal(size=n) / 9, couplings, 0, "SPIN")


def test_many_reads_are_annealed_together_and_stay_independent(monkeypatch, device):
    bqm, sampler, fits = glass(), HySySSampler(HySySOptimizer(device=device)), []
    fit = HySySOptimizer.fit
    monkeypatch.setattr(HySySOptimizer, "fit", lambda *a, **k: fits.append(1) or fit(*a, **k))
    samples = sampler.sample(bqm, num_reads=700, seed=0).record
    assert len(fits) == 1
    assert (samples.sample == sampler.sample(bqm, num_reads=700, seed=0).record.sample).all()
    assert samples.energy.mean() < 0.98 * samples.energy[0] < 0
    # Copies among the reads would make neighbours in the list more alike than any other two.
    spins = samples.sample.astype(float)
    near, far = (abs((spins * np.roll(spins, k, axis=0)).mean(axis=1)).mean() for k in (1, 333))
    assert near == pytest.approx(far, abs=0.04)
    assert len(np.unique(spins, axis=0)) > 50


@pytest.mark.parametrize("time_limit", [None, 1e-3])
def test_a_read_annealed_with_others_ends_no_worse_than_its_start(time_limit):
    bqm = glass(600)
    best = HySySSampler().sample(bqm, seed=0)
    options = {"initial_states": best, "initial_states_generator": "tile", "time_limit": time_limit}
    samples = HySySSampler().sample(bqm, num_reads=40, seed=0, **options)
    assert (samples.record.energy <= best.first.energy + 1e-9).all()
