"""Random models give exactly what enumeration gives."""

import math
import os
import random
import re
from itertools import product

import pytest

from hysysopt.csp import CSPSolver, search, workspace
from hysysopt.csp.flatzinc import builtins
from hysysopt.csp.problem import FlatZincProblem
from tests.csp.random_models import BUILTINS, RandomModel, spelled

N_EACH = int(os.environ.get("HYSYSOPT_MODELS", 8))
REIFIED = [each for each in BUILTINS if each[0].endswith("_reif")]


def models(number):
    """Yield models that begin with one builtin, each with its solutions."""
    for seed in range(number, N_EACH * len(BUILTINS), len(BUILTINS)):
        model = RandomModel(seed)
        yield model, [each for each in model.assignments() if model.holds(each)]


@pytest.fixture(autouse=True)
def _in_many_rounds(monkeypatch):
    """Workers then pause amid propagation, and share even these small trees."""
    monkeypatch.setattr(search, "_WORK_SECONDS", 1e-6)
    monkeypatch.setattr(workspace, "_WORKERS_PER_MULTIPROCESSOR", 1)


def test_every_builtin_is_drawn():
    known = {*builtins.BUILTINS, *(name for name, _ in builtins.SYNONYMS)}
    assert known - {name for name, *_ in BUILTINS} == {*builtins.SYNONYMS.values()} - {
        "array_var_bool_element",
        "array_var_int_element",
        "int_pow",
    }


@pytest.mark.parametrize("number", range(len(BUILTINS)), ids=[each[0] for each in BUILTINS])
def test_all_solutions_and_the_optimum(number, device, monkeypatch):
    for k, (model, expected) in enumerate(models(number)):
        monkeypatch.setattr(workspace, "MOST_SHARED_BYTES", 16_384 * (k % 4 > 0))
        options = {"device": device, "n_threads": 1 + k % 3, "random_state": k}
        problem = FlatZincProblem(text := model.text())
        assert [*problem.is_feasible(model.assignments())] == [
            *map(model.holds, model.assignments())
        ]
        result = CSPSolver("all", **options).fit(problem).result_
        assert sorted(tuple(each.x) for each in result.solutions) == expected, text
        assert (result.n_solutions, result.complete) == (len(expected), True), text
        assert result.stop_reason == ("exhausted" if expected else "unsatisfiable")

        problem = FlatZincProblem(text := model.text(shown=["x0", "x1"]))
        counted = CSPSolver("count", **options).fit(problem).result_
        assert counted.n_solutions == len({each[:2] for each in expected}), text

        goal, pick = [("minimize", min), ("maximize", max)][k % 2]
        problem = FlatZincProblem(text := model.text(f"{goal} x1", shown=["x0"]))
        solver = CSPSolver(lns=k % 3 == 0, **options).fit(problem)
        optimum = pick((each[1] for each in expected), default=None)
        assert (solver.best_ and solver.best_.value, solver.result_.complete) == (optimum, True), (
            text
        )


def test_inferred_bounds_lose_no_solution():
    """x0 loses its domain, and the solutions are then sought over a wider one."""
    n_bounded = 0
    for seed in range(12 * N_EACH):
        model = RandomModel(seed)
        for name, kinds, holds in model.rng.choices(REIFIED, k=4):
            model.constraints.append((name, model.arguments(kinds), holds))
        try:
            problem = FlatZincProblem(re.sub(r"var [^:]*: x0", "var int: x0", model.text()))
        except ValueError as error:
            assert "could overflow" in str(error)  # noqa: PT017
            continue
        low, high = problem._network.bounds(problem._views[0])
        if problem._network.is_failed:
            low, high = 1, 0
        values = {low - 1, high + 1, *range(-6, 7), -(10**10), 10**10}
        model.domains["x0"] = [x for x in values if abs(x) < math.inf and not low <= x <= high]
        assert not any(map(model.holds, model.assignments())), model.text()
        n_bounded += 0 <= high - low < math.inf
    assert n_bounded > N_EACH


@pytest.mark.parametrize("note", ["", ":: domain"])
def test_all_different_keeps_every_solution(note, device):
    for seed in range(15 * N_EACH):
        rng = random.Random(seed)
        base, n = rng.choice([-40, -3, 0, 28]), rng.randint(3, 6)
        pool = sorted(rng.sample([*range(base, base + 7), base + 33, base + 63], n + seed % 3))
        domains = [set(rng.sample(pool, rng.randint(1, min(len(pool), 4)))) for _ in range(n)]
        text = "".join(f"var {spelled(each)}: x{k};" for k, each in enumerate(domains))
        text += f"constraint all_different_int({spelled([f'x{k}' for k in range(n)])}){note};"
        result = (
            CSPSolver("count", device=device).fit(FlatZincProblem(f"{text} solve satisfy;")).result_
        )
        n_solutions = sum(len(set(each)) == n for each in product(*domains))
        assert result.n_solutions == n_solutions, text
        if note:  # Every value that is left has a solution, so no branch fails.
            assert result.n_evaluations == 2 * max(n_solutions - 1, 0), text


def test_too_many_variables_for_an_interval_fail_without_a_search(device):
    text = "".join(f"var {k % 3}..{14 + 99 * (k == 0)}: x{k};" for k in range(17))
    text += f"constraint all_different_int({spelled([f'x{k}' for k in range(17)])}); solve satisfy;"
    result = CSPSolver(device=device, max_evaluations=1).fit(FlatZincProblem(text)).result_
    assert result.stop_reason == "unsatisfiable"
