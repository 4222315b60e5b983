"""Reading the objects of dimod and PuLP. Neither library is imported."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np

from hysysopt.core.checks import is_instance
from hysysopt.problems.constraints.declared import Constraint, OneHot, Polynomial
from hysysopt.problems.models.importing import Imported, Variables, imported
from hysysopt.problems.models.statement import statement_of

Key = tuple[Hashable, ...]
_Variable = tuple[float, float, bool, bool]
"""One entry of each array of `Variables`."""
_BIT, _SPIN = (0, 1, True, False), (-1, 1, True, True)


def of_dimod(model: Any) -> Imported:
    """Return a model of dimod. Its constraints become rows in the same order."""
    if is_instance(model, "dimod", "BinaryPolynomial"):
        terms = {tuple(sorted(term, key=repr)): bias for term, bias in model.items()}
        variable = _SPIN if model.vartype.name == "SPIN" else _BIT
        return _imported(terms, [], {label: variable for term in terms for label in term})
    if is_instance(model, "dimod", "DiscreteQuadraticModel"):
        return _of_discrete(model)
    if is_instance(model, "dimod", "BinaryQuadraticModel"):
        variable = _SPIN if model.vartype.name == "SPIN" else _BIT
        return _imported(_terms_of(model), [], dict.fromkeys(model.variables, variable))
    is_constrained = is_instance(model, "dimod", "ConstrainedQuadraticModel")
    if not (is_constrained or is_instance(model, "dimod", "QuadraticModel")):
        raise TypeError(
            "from_dimod needs a BinaryQuadraticModel, QuadraticModel, ConstrainedQuadraticModel, "
            f"DiscreteQuadraticModel or BinaryPolynomial; got {type(model).__name__}."
        )
    variables = {}
    for label in model.variables:
        kind, ends = model.vartype(label).name, (model.lower_bound(label), model.upper_bound(label))
        variables[label] = (*ends, kind != "REAL", kind == "SPIN")
    if not is_constrained:
        return _imported(_terms_of(model), [], variables)
    return _imported(_terms_of(model.objective), [*_constraints_of(model)], variables)


def _terms_of(expression: Any) -> dict[Key, float]:
    terms: dict[Key, float] = {(): expression.offset}
    terms |= {(label,): bias for label, bias in expression.iter_linear()}
    return terms | {(u, v): bias for u, v, bias in expression.iter_quadratic()}


def _constraints_of(cqm: Any) -> Iterator[Constraint]:
    for label, comparison in cqm.constraints.items():
        left, sense, side = comparison.lhs, comparison.sense.value, comparison.rhs
        constraint = Polynomial(
            _terms_of(left),
            lb=None if sense == "<=" else side,
            ub=None if sense == ">=" else side,
            name=str(label),
            weight=_whole_if_exact(left.weight()) if left.is_soft() else None,
        )
        constraint._is_squared = left.is_soft() and left.penalty() == "quadratic"
        yield constraint


def _whole_if_exact(weight: float) -> float:
    """Return a small whole weight as an int, so that a whole model keeps whole values."""
    return int(weight) if weight % 1 == 0 and weight < 2**31 else weight


def _of_discrete(dqm: Any) -> Imported:
    """Return a bit (variable, case) for each case, of which one is 1 for each variable."""
    groups = {each: [(each, case) for case in range(dqm.num_cases(each))] for each in dqm.variables}
    bits = [bit for group in groups.values() for bit in group]
    vectors = dqm.to_numpy_vectors(return_offset=True)
    terms: dict[Key, float] = {(): vectors.offset}
    terms |= {(bit,): bias for bit, bias in zip(bits, vectors.linear_biases.tolist(), strict=True)}
    pairs = zip(*(each.tolist() for each in vectors.quadratic), strict=True)
    terms |= {(bits[i], bits[j]): bias for i, j, bias in pairs}
    constraints = [OneHot(group, name=str(label)) for label, group in groups.items()]
    return _imported(terms, constraints, dict.fromkeys(bits, _BIT))


def of_pulp(problem: Any) -> tuple[Imported, str]:
    """Return a problem of PuLP, and its sense."""
    if not is_instance(problem, "pulp", "LpProblem"):
        raise TypeError(f"from_pulp needs an LpProblem; got {type(problem).__name__}.")
    # PuLP 4 needs Python 3.12, so PuLP 3 is still in use, and the two differ here.
    is_pulp_4 = hasattr(problem, "has_sos")
    if problem.has_sos() if is_pulp_4 else problem.sos1 or problem.sos2:
        raise ValueError("The problem has special ordered sets (SOS), which hysysopt cannot take.")
    variables: dict[Hashable, _Variable] = {}
    # Like PuLP's own solvers, we leave out the variables that nothing uses.
    for each in problem.exported_variables() if is_pulp_4 else problem.variables():
        if each.name in variables:
            raise ValueError(f"Two variables of the problem are called {each.name!r}.")
        lower = -np.inf if each.lowBound is None else each.lowBound
        upper = np.inf if each.upBound is None else each.upBound
        variables[each.name] = lower, upper, each.cat != "Continuous", False
    constraints = []
    # Since PuLP 3.3 this is a method. Before, it was a dict.
    held = problem.constraints
    for each in held() if callable(held) else held.values():
        # Its sense is -1, 0 or 1 for <=, == or >=, and its constant is on the left-hand side.
        lb, ub = (None if each.sense == sign else -each.constant for sign in (-1, 1))
        constraints.append(Polynomial(_linear_terms(each), lb, ub, name=each.name))
    objective, sense = problem.objective, "max" if problem.sense == -1 else "min"
    terms = {} if objective is None else {(): objective.constant} | _linear_terms(objective)
    return _imported(terms, constraints, variables, sense), sense


def _linear_terms(expression: Any) -> dict[Key, float]:
    return {(variable.name,): coefficient for variable, coefficient in expression.items()}


def _imported(
    objective: dict[Key, float],
    constraints: list[Any],
    variables: Mapping[Hashable, _Variable],
    sense: str = "min",
) -> Imported:
    statement = statement_of(objective, constraints, variables)
    table = np.array([variables[label] for label in statement.labels], float).reshape(-1, 4).T
    return imported(statement, Variables(table[0], table[1], table[2] > 0, table[3] > 0), sense)
