"""The files that Pyomo writes."""

import pyomo.environ as pyo
import pytest

from hysysopt import HySySOptimizer
from hysysopt.datasets import read


@pytest.mark.parametrize("suffix", ["lp", "mps"])
def test_a_constant_and_an_integer_without_an_upper_bound(suffix, tmp_path):
    model, path = pyo.ConcreteModel(), tmp_path / f"plan.{suffix}"
    model.x = pyo.Var(domain=pyo.NonNegativeIntegers)
    model.profit = pyo.Objective(expr=5 * model.x + 2, sense=pyo.maximize)
    model.room = pyo.Constraint(expr=2 * model.x <= 7)
    model.write(str(path))
    assert HySySOptimizer().fit(read(path)).best_.value == 17
