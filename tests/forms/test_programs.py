"""The IntegerProgram form against plain Python."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hysysopt.forms.moves import pack, unpack
from hysysopt.forms.programs.encoding import Encoding
from hysysopt.hysys.population import Population
from tests import kinds, naive, programs

SHAPES, SEEDS = st.sampled_from(programs.SHAPES), st.integers(0, 10**6)


def random_solutions(program, count, seed):
    rng = np.random.default_rng(seed)
    return rng.integers(program.lower, program.upper + 1, (count, program.n_variables))


@given(SHAPES, SEEDS)
def test_ranks_and_bounds_on_activities(shape, seed):
    program = programs.random_program(shape, 12, seed)
    stack, (least, most) = random_solutions(program, 8, seed), program.activity_bounds
    assert [*zip(*program.ranks(stack), strict=True)] == [programs.rank(program, x) for x in stack]
    for x in stack:
        assert program.least_cost() <= programs.rank(program, x)[1]
        assert (least <= programs.activities(program, x)).all()
        assert (programs.activities(program, x) <= most).all()


@given(SEEDS)
def test_the_bits_of_an_encoding_give_every_value_and_no_other(seed):
    program = programs.random_program("integers", 4, seed)
    encoding, every = (
        Encoding.between(program.lower, program.upper),
        programs.all_solutions(program),
    )
    assert (encoding.values(encoding.bits(every)) == every).all()
    reached = encoding.values(naive.all_solutions(len(encoding.steps)))
    assert np.array_equal(np.unique(reached, axis=0), every)


@given(SHAPES, SEEDS)
def test_a_restricted_program_ranks_as_the_whole(shape, seed):
    program = programs.random_program(shape, 12, seed)
    x, is_free = random_solutions(program, 1, seed)[0], np.arange(program.n_variables) % 3 > 0
    is_free[program.products.indices] = True
    whole, part = (
        programs.rank(program, x),
        programs.rank(program.restricted(is_free, x), x[is_free]),
    )
    assert (bool(part[0]), part[1]) == (bool(whole[0]), whole[1])


@given(SEEDS)
def test_terms_of_any_degree_enter_the_cost(seed):
    program = programs.random_program("products", 6, seed)
    x, coefficients = random_solutions(program, 1, seed)[0], np.arange(12) - 5
    columns = np.append(x, (x ** program.products.toarray()).prod(axis=1))
    before, after = (
        programs.rank(each, x) for each in (program, program.with_cost_terms(coefficients))
    )
    assert after == (before[0], before[1] + coefficients @ columns)


@given(SHAPES, SEEDS)
def test_the_hosts_moves_keep_the_true_rank(shape, seed):
    problem, rng = (
        programs.problem_of(programs.random_program(shape, 30, seed)),
        np.random.default_rng(seed),
    )
    population = Population(problem.moves, 2, rng)
    population.budget = 10**6
    population.admit(pack(rng.integers(2, size=problem.n_variables)))
    kinds.climb_by_windows(population, 200)
    x = problem.decode(unpack(population.replicas.bits[0], problem.n_variables))
    assert tuple(population.rank(0)) == programs.rank(problem.program, x)


@pytest.mark.parametrize("kind", ["constrained", "knapsacks", "maxsat"])
@pytest.mark.parametrize("weights", kinds.WEIGHTS)
def test_a_kinds_program_has_its_values_and_its_feasible_solutions(kind, weights):
    for seed in range(5):
        case, every = kinds.random_case(kind, weights, 7, seed), naive.all_solutions(7)
        program = case.problem._program()
        violations, costs = program.ranks(every)
        assert (violations == 0).tolist() == [bool(case.is_feasible(x)) for x in every]
        assert program.value_of(costs) == pytest.approx([*map(case.value, every)], abs=1e-9)
