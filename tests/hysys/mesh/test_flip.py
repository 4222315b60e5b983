"""The paper's mesh, against a plain loop that evaluates every candidate in full."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from hysysopt import MMDP, HySySOptimizer
from hysysopt.core.search import UNLIMITED, Remaining
from hysysopt.forms.moves import pack, unpack
from hysysopt.forms.replicas import Replicas
from hysysopt.hysys.mesh.flip import FlipMesh
from tests import kinds, naive


def mesh_for(problem, device, budget=UNLIMITED, **parameters):
    settings = HySySOptimizer.from_paper(**parameters)._settings()
    return FlipMesh(problem.moves, settings, budget, device, np.random.default_rng(0))


def visit(mesh, count):
    while count:
        count -= mesh.plan(Remaining(count, np.inf)).evaluations
        mesh.start()
        result = mesh.wait()
    return result


def contents(mesh, problem, device):
    bits, ranks = device.download(mesh._replicas.bits), device.download(mesh._replicas.ranks)
    return unpack(bits, problem.n_variables).astype(int), ranks[:, 1]


@pytest.mark.parametrize("weights", ["integers", "reals"])
@pytest.mark.parametrize(
    ("growth", "n", "widths"),
    [("exponential", 37, [1, 2, 4, 8, 16]), ("linear", 9, range(1, 10)), ("exponential", 1, [1])],
)
def test_steps_match_a_plain_loop(growth, n, widths, weights, opened):
    problem = kinds.random_problem("qubo", weights, n, seed=n)
    graph, size = problem.couplings, n * len(widths)
    mesh = mesh_for(problem, opened, row_growth=growth)
    visit(mesh, size)
    expected, _ = contents(mesh, problem, opened)
    assert len(expected) == size

    n_visits = 5 * size + size // 2
    for number in range(n_visits):
        step, solution = divmod(number, size)
        column, row = divmod(solution, len(widths))
        moved = expected[solution].copy()
        moved[(column + step + np.arange(widths[row])) % n] ^= 1
        if naive.cost(graph, moved) < naive.cost(graph, expected[solution]):
            expected[solution] = moved
    result = visit(mesh, n_visits)

    x, costs = contents(mesh, problem, opened)
    np.testing.assert_array_equal(x, expected)
    np.testing.assert_allclose(costs, naive.cost(graph, expected), atol=1e-9)
    np.testing.assert_array_equal(unpack(result.solutions.bits[0], n), expected[costs.argmin()])


@pytest.mark.parametrize(("best_at", "n_steps", "share"), [(None, 3, 0), (2, 2, 0), (2, 3, 0.15)])
def test_migration_replaces_its_share_at_each_step_and_only_by_better_solutions(
    best_at, n_steps, share, opened
):
    problem = kinds.random_problem("qubo", "integers", 16, seed=0)
    every = naive.all_solutions(16)
    costs = naive.cost(problem.couplings, every)
    chosen = [costs.argmin() if step == best_at else costs.argmax() for step in range(3)]

    def after_steps(rate):
        mesh = mesh_for(problem, opened, n_columns=1000, population_size=2, migration_rate=rate)
        visit(mesh, 4000)
        history = Replicas.allocate(problem.moves, 6)
        history.bits[:] = pack(every[chosen]).repeat(2, axis=0)
        history.ranks[:] = np.column_stack([[0] * 6, costs[chosen].repeat(2)])
        mesh.inject(history)
        mesh._n_planned = 4000 * n_steps
        mesh.start()
        return contents(mesh, problem, opened)

    x, held = after_steps(0.15)
    is_changed = (x != after_steps(0)[0]).any(axis=1)
    assert is_changed.mean() == pytest.approx(share, abs=0.02 * bool(share))
    assert (x[is_changed] == every[costs.argmin()]).all()
    np.testing.assert_array_equal(held, naive.cost(problem.couplings, x))


@pytest.mark.parametrize("k", [1, 2, 7])
def test_whole_windows_of_mmdp_match_single_flips(k, opened):
    """With linear growth the windows have every width, up to all the variables."""
    problem, held = MMDP(k), []
    plain = replace(problem.moves, functions=problem.moves.functions._replace(window_trial=None))
    for moves in problem.moves, plain:
        mesh = mesh_for(SimpleNamespace(moves=moves), opened, row_growth="linear")
        visit(mesh, 8 * (6 * k) ** 2)
        held.append(contents(mesh, problem, opened))
    assert problem.moves.functions.window_trial
    np.testing.assert_array_equal(held[0][0], held[1][0])
    np.testing.assert_allclose(held[0][1] / -1e6, problem.evaluate(held[0][0]))


def test_the_mesh_narrows_to_its_budget_and_says_so(opened):
    problem = kinds.random_problem("maxcut", "signs", 64, seed=0)
    with pytest.warns(UserWarning, match="from 6 x 64 to 6 x 4 cells to fit the budget of 100 "):
        mesh_for(problem, opened, budget=100)


def test_the_mesh_narrows_to_the_memory_and_says_so(opened, monkeypatch):
    problem = kinds.random_problem("maxcut", "signs", 64, seed=0)
    monkeypatch.setattr(opened, "spare_memory", lambda: 61 * Replicas.row_bytes(problem.moves))
    with pytest.warns(UserWarning, match="to 6 x 10 cells to fit memory"):
        mesh_for(problem, opened)
