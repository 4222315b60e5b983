"""Annealing of polynomials in SIMD lanes, against plain Python."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hysysopt import HySySOptimizer, Linear, Model
from hysysopt.device.cpu import CallingThread
from hysysopt.engines.engine import Scoring
from hysysopt.engines.integer.parity_annealing import ParityEngine, suits_parities
from hysysopt.engines.schedule import Anneal
from hysysopt.engines.temperatures import Temperatures
from hysysopt.forms.moves import unpack
from hysysopt.forms.programs.parities import Parities, Products
from tests import models, naive, programs

DOMAINS = models.BIT, models.SPIN, range(2, 6, 3)


def polynomial(n, seed, largest=9):
    rng = np.random.default_rng(seed)
    sizes = [3, *rng.integers(5, size=3 * n)]
    keys = (tuple(rng.choice(n, size, replace=False).tolist()) for size in sizes)
    terms = {key: int(rng.integers(1, largest + 1) * rng.choice([-1, 1])) for key in keys}
    return terms, {j: DOMAINS[rng.integers(3)] for j in range(n)}


def problem_of(terms, domains, **others):
    return programs.problem_of(Model(terms, domains=domains, **others)._searched._program())


def value_of(terms, domains, bits):
    return models.total_of(terms, {j: domains[j][bit] for j, bit in enumerate(bits)})


def engine_of(problem, temperatures=None):
    device = CallingThread()
    engine = ParityEngine(problem._compile(device).program, temperatures, 8, 32, device)
    engine.restart(32, np.uint32(0))
    return engine


def anneal(engine, n_sweeps, quench, seed):
    whole = Anneal(32, 8, n_sweeps, quench)
    engine.advance(whole.advance(whole.left, np.uint32(seed)), Scoring.EXACT)
    return unpack(engine.read(np.arange(32)), engine.work.evaluations_per_step).tolist()


@given(st.integers(0, 10**6))
def test_the_parities_give_the_change_of_each_flip(seed):
    terms, domains = polynomial(6, seed)
    problem = problem_of(terms, domains)
    indptr, weights, others = Parities.of(Products.of(problem.program, problem.layout), 6)
    bits = np.append(np.random.default_rng(seed).integers(2, size=6), 0)
    for j, (first, end) in enumerate(itertools.pairwise(indptr)):
        is_odd = (bits[j] + bits[others[first:end]].sum(axis=1)) % 2
        before, after = (
            value_of(terms, domains, x[:6]) for x in (bits, bits ^ (np.arange(7) == j))
        )
        assert weights[first:end] @ (1 - 2 * is_odd) * problem.program.unit == after - before


@pytest.mark.parametrize("largest", [9, 2**44])
def test_costs_are_exact_and_a_quench_ends_in_a_local_minimum(largest):
    terms, domains = polynomial(40, 0, largest)
    engine = engine_of(problem := problem_of(terms, domains))
    results = anneal(engine, 20, 30, 0)
    values = [value_of(terms, domains, bits) for bits in results]
    assert [*map(problem.program.value_of, engine.ranks()[:, 1].tolist())] == values
    for flip in np.eye(40, dtype=int):
        assert value_of(terms, domains, flip ^ results[0]) >= values[0]


def test_a_fixed_temperature_gives_the_boltzmann_distribution():
    terms, domains = {(0, 1, 2): 1, (1, 2, 3): -1, (0,): 1}, dict.fromkeys(range(4), models.SPIN)
    problem = problem_of(terms, domains)
    engine = engine_of(problem, Temperatures(*[2 / problem.program.unit] * 2))
    met = Counter(tuple(bits) for seed in range(1000) for bits in anneal(engine, 8, 0, seed))
    every = naive.all_solutions(4).tolist()
    weights = np.exp([-value_of(terms, domains, bits) / 2 for bits in every])
    shares = [met[tuple(bits)] / met.total() for bits in every]
    assert shares == pytest.approx(weights / weights.sum(), abs=0.012)


def test_a_row_an_integer_or_a_lack_of_time_rules_it_out():
    terms, domains = polynomial(8, 0)
    rows = [[Linear({0: 1, 1: 1}, ub=1, weight=weight)] for weight in (None, 2)]
    bits = domains | {0: models.BIT, 1: models.BIT}
    others = [problem_of(terms, bits, constraints=each) for each in rows]
    others.append(problem_of(terms, domains | {0: range(3)}))
    assert suits_parities(problem_of(terms, domains).layout, math.inf)
    assert not suits_parities(problem_of(terms, domains).layout, 1e-6)
    assert not any(suits_parities(each.layout, math.inf) for each in others)


@pytest.mark.parametrize("sense", ["min", "max"])
def test_a_fit_finds_a_planted_optimum_and_repeats(sense):
    rng, sign = np.random.default_rng(0), 1 if sense == "max" else -1
    spins, triples = rng.choice([-1, 1], 40), (rng.choice(40, 3, replace=False) for _ in range(160))
    terms = {tuple(sorted(each.tolist())): sign * 0.1 * spins[each].prod() for each in triples}
    model = Model(terms, domains=dict.fromkeys(range(40), models.SPIN), sense=sense)
    first, second = (HySySOptimizer(random_state=0).fit(model).result_ for _ in range(2))
    assert first.best.value == pytest.approx(sign * 0.1 * len(terms))
    assert first.n_evaluations == second.n_evaluations
