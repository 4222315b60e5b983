"""All that the engines of a program cache, against recomputation."""

import numpy as np
import pytest

from hysysopt.device.clock import Clock
from hysysopt.device.opening import open_device
from hysysopt.engines.engine import Scoring
from hysysopt.engines.integer.annealing import AnnealingEngine
from hysysopt.engines.integer.confined import ConfinedAnnealing
from hysysopt.engines.integer.weighting import WeightingEngine
from hysysopt.engines.resampling import Resampling
from hysysopt.engines.schedule import Anneal
from hysysopt.engines.temperatures import Temperatures
from hysysopt.forms.moves import pack, unpack
from hysysopt.forms.programs.program import VIOLATION_UNIT
from hysysopt.forms.replicas import Replicas
from tests import models, programs

N_COLUMNS = 8
ENGINES = {
    "annealing": lambda compiled, *others: AnnealingEngine(compiled, None, N_COLUMNS, *others),
    "weighting": WeightingEngine,
}
CASES = [(name, shape) for name in ("annealing", "weighting") for shape in programs.SHAPES]


def started(name, problem, device, n_replicas=2):
    engine = ENGINES[name](problem._compile(device).program, n_replicas, device)
    engine.restart(engine.n_replicas, np.uint32(0))
    return engine


def advance(engine, n_steps, quench=0):
    anneal = Anneal(engine.n_replicas, N_COLUMNS, n_steps, quench)
    engine.advance(anneal.advance(anneal.left, np.uint32(n_steps)), Scoring.EXACT)


def results(engine, problem):
    bits = unpack(engine.read(np.arange(engine.n_replicas)), problem.n_variables)
    return problem.encoding.values(bits)


def first_row(device, arrays):
    return arrays._make(device.download(each)[0] for each in arrays)


def levels_of(layout, x):
    """Evaluate each row's terms from the layout, whose rows are not in the program's order."""
    levels, entries, (starts, factors) = -layout.rows.lb, layout.entries, layout.factors
    terms = {}
    for j, own in enumerate(layout.variables[:-1]):
        for entry in range(own["first"], own["end"]):
            product = entries.products[entry] if entries.products.size else -1
            variables = [j] if product < 0 else factors[starts[product] : starts[product + 1]]
            column = j if product < 0 else -1 - product
            terms[entries.rows[entry], column] = entries.coefficients[entry] * x[variables].prod()
    for (row, _), term in terms.items():
        levels[row] += term
    return levels


@pytest.mark.parametrize("n", [6, 16, 150])
@pytest.mark.parametrize(("name", "shape"), CASES)
def test_ranks_fields_and_levels_equal_recomputation(opened, name, shape, n):
    problem = programs.problem_of(programs.random_program(shape, n, seed=n))
    program, layout, engine = problem.program, problem.layout, started(name, problem, opened)
    n, earlier = program.n_variables, engine.ranks().tolist()
    n_rows = layout.rows.n_penalised if name != "weighting" else len(program.lb)
    for n_steps in 1, 9, 60:
        advance(engine, n_steps)
        ranks = engine.ranks().tolist()
        assert ranks == [list(programs.rank(program, x)) for x in results(engine, problem)]
        assert all(new <= old for new, old in zip(ranks, earlier, strict=True))
        state, earlier = first_row(opened, engine._replicas), ranks
        x, progress = state.x[:n].astype(np.int64), state.progress[0]
        assert ((program.lower <= x) & (x <= program.upper)).all()
        assert (progress["violation"], progress["cost"]) == programs.rank(program, x)
        assert (state.fields[:n] == program.linear + (program.pairs + program.pairs.T) @ x).all()
        levels = levels_of(layout, x)
        assert (state.rows["level"][:n_rows] == levels[:n_rows]).all()
        is_violated = (levels < 0) | (levels > layout.rows.widths)
        assert progress["n_violated"] == is_violated[len(layout.rows.soft_weights) :].sum()
        assert not is_violated[n_rows:].any()


@pytest.mark.parametrize("name", ["annealing", "weighting"])
@pytest.mark.parametrize("domains", models.DOMAINS)
@pytest.mark.parametrize("seed", range(4))
def test_the_cached_cost_of_a_polynomial_equals_its_evaluation(opened, name, domains, seed):
    """Products of up to four variables are cached in the fields, and the others are in a row."""
    case = models.random_case(domains, "whole", 40, seed, sense="min")
    problem = programs.problem_of(case.model._searched._program())
    engine, starts, strides = started(name, problem, opened), *case.model._domains[:2]
    assert len(problem.layout.terms.entries) > 0
    for n_steps in 1, 9, 60:
        advance(engine, n_steps)
        state = first_row(opened, engine._replicas)
        ranked = [(state.x[:40], state.progress[0]["violation"], state.progress[0]["cost"])]
        ranked += zip(results(engine, problem), *engine.ranks().T, strict=True)
        for x, violation, cost in ranked:
            values = dict(zip(case.domains, (starts + strides * x).tolist(), strict=True))
            assert problem.program.value_of(cost) == case.value(values)
            assert (violation == 0) == case.is_feasible(values)


@pytest.mark.parametrize("shape", sorted(set(programs.SHAPES) - {"products"}))
def test_the_scores_and_lists_of_weighting_equal_recomputation(opened, shape):
    problem = programs.problem_of(programs.random_program(shape, 40, seed=1))
    layout, engine = problem.layout, started("weighting", problem, opened)
    rows, n, n_soft = layout.rows, layout.n_variables, len(layout.rows.soft_weights)
    for n_steps in 0, 3, 500:
        advance(engine, n_steps)
        state, cache = first_row(opened, engine._replicas), engine._state.caches
        x, weights = state.x[:n].astype(np.int64), state.rows["weight"][: len(rows.lb)]

        def measures(x, weights=weights):
            levels = levels_of(layout, x)
            excess = np.maximum(np.maximum(-levels, levels - rows.widths), 0)
            violations = VIOLATION_UNIT * (excess > 0) + np.ceil(excess * rows.slopes)
            return np.append(excess[:n_soft], violations[n_soft:]) * weights

        steps = np.kron(np.eye(n, dtype=int), [[-1], [1]])
        changes = np.array([measures(x + step) for step in steps]) - measures(x)
        scores, soft_scores = (opened.download(each)[0, : 2 * n] for each in cache[:2])
        assert (scores == changes[:, n_soft:].sum(axis=1)).all()
        assert (soft_scores == changes[:, :n_soft].sum(axis=1)).all()
        items, places, (size, *_) = first_row(opened, cache.violated)
        assert sorted(items[:size]) == list(n_soft + np.flatnonzero(measures(x)[n_soft:]))
        assert places[items[:size]].tolist() == list(range(size))


@pytest.mark.parametrize(("name", "shape"), CASES)
def test_each_engine_alone_finds_the_optimum_of_most_small_programs(opened, name, shape):
    n_hits = 0
    for seed in range(10):
        problem = programs.problem_of(programs.random_program(shape, 9, seed))
        engine = started(name, problem, opened)
        advance(engine, 4000, quench=4)
        n_hits += min(engine.ranks().tolist()) == [0, programs.optimum(problem.program)]
    assert n_hits >= 8


@pytest.mark.parametrize("name", ENGINES)
def test_written_solutions_replace_the_first_replicas(opened, name):
    problem = programs.problem_of(programs.random_program("integers", 70, seed=0))
    engine, bits = started(name, problem, opened), np.arange(problem.n_variables)[None] % 3 // 2
    other = results(engine, problem)[1]
    engine.write(Replicas.allocate(problem.moves, 1)._replace(bits=pack(bits)), 1)
    x = problem.encoding.values(bits)[0]
    assert results(engine, problem).tolist() == [x.tolist(), other.tolist()]
    assert tuple(engine.ranks()[0]) == programs.rank(problem.program, x)


@pytest.mark.gpu
def test_resampled_replicas_go_on_from_a_true_state():
    problem = programs.problem_of(programs.random_program("assignment", 64, seed=0))
    with open_device("cuda", 2, Clock()) as gpu:
        engine = started("annealing", problem, gpu, n_replicas=64)
        advance(engine, 3)
        n_distinct = len(np.unique(engine.ranks(), axis=0))
        engine.resample(Resampling(Anneal(64, N_COLUMNS, 1000), 0, 10, is_on=True).groups)
        assert len(np.unique(engine.ranks(), axis=0)) < n_distinct
        advance(engine, 20)
        expected = [list(programs.rank(problem.program, x)) for x in results(engine, problem)]
        assert engine.ranks().tolist() == expected


@pytest.mark.gpu
@pytest.mark.parametrize(("name", "shape"), [case for case in CASES if case[0] != "annealing"])
def test_a_warp_makes_the_same_steps_as_one_thread(name, shape):
    problem, found = programs.problem_of(programs.random_program(shape, 150, seed=0)), []
    for place in "cpu", "cuda":
        with open_device(place, 2, Clock()) as device:
            engine = started(name, problem, device)
            advance(engine, 200)
            found.append(results(engine, problem).tolist())
    assert found[0] == found[1]


@pytest.mark.parametrize("shape", ["bits", "integers", "products"])
def test_a_confined_anneal_improves_only_its_own_variables(shape):
    problem = programs.problem_of(programs.random_program(shape, 60, seed=2))
    engine = ConfinedAnnealing(problem._compile(None).program, Temperatures(10.0, 0.1))
    start = np.zeros(problem.n_variables, np.int8)
    found = unpack(engine.improved(pack(start), np.arange(30), 50, np.uint32(0)), len(start))
    before, after = problem.decode(start), problem.decode(found)
    assert (before[30:] == after[30:]).all()
    assert programs.rank(problem.program, after) < programs.rank(problem.program, before)
