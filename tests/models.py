"""Random models with every feature, and their values and feasibility in plain Python."""

import itertools
import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from hysysopt import Cardinality, Linear, Model, Polynomial

BIT, SPIN = range(2), range(-1, 2, 2)
DOMAINS = {
    "bits": [BIT],
    "spins": [SPIN],
    "integers": [BIT, range(4), range(-2, 3), range(3, 6), range(1, 2)],
    "mixed": [BIT, BIT, SPIN, range(3), range(-2, 2), range(10, -11, -10), range(0, 1)],
}
NUMBERS = {
    "whole": lambda rng: int(rng.integers(-9, 10)),
    "decimal": lambda rng: int(rng.integers(-99, 100)) / 10,
    "real": lambda rng: float(rng.normal()),
}


class Row(NamedTuple):
    terms: dict
    lb: float
    ub: float
    weight: float | None
    name: str

    def excess(self, values):
        total = total_of(self.terms, values)
        excess = max(self.lb - total, total - self.ub, 0)
        return excess if excess > 1e-9 else 0


def total_of(terms, values):
    exact = sum(Fraction(w) * math.prod(map(values.get, key)) for key, w in terms.items())
    return int(exact) if exact.denominator == 1 else float(exact)


class Case(NamedTuple):
    model: Model
    objective: dict
    domains: dict
    rows: list

    def value(self, values):
        penalty = sum(row.weight * row.excess(values) for row in self.rows if row.weight)
        return total_of(self.objective, values) + penalty * (1 if self.model.sense == "min" else -1)

    def is_feasible(self, values):
        return not any(row.excess(values) for row in self.rows if not row.weight)

    def solutions(self):
        for values in itertools.product(*self.domains.values()):
            yield dict(zip(self.domains, values, strict=True))

    def best_values(self):
        """Return the value of every feasible solution, best first."""
        values = map(self.value, filter(self.is_feasible, self.solutions()))
        return sorted(values, reverse=self.model.sense == "max")


def x_of(model, values):
    return [values[label] for label in model.labels]


def random_case(domains, numbers, n, seed, *, degree=5, row_degree=3, n_rows=3, soft=0.4, **others):
    """Return a model in which a planted solution is feasible."""
    rng, number = np.random.default_rng(seed), NUMBERS[numbers]
    labels = [f"x{j + 1}" for j in range(n)]
    ranges = {label: DOMAINS[domains][rng.integers(len(DOMAINS[domains]))] for label in labels}
    planted = {label: int(rng.choice(values)) for label, values in ranges.items()}

    def polynomial(n_terms, highest):
        keys = (rng.choice(labels, rng.integers(highest + 1)).tolist() for _ in range(n_terms))
        return {tuple(key): number(rng) for key in keys}

    rows, constraints = [], []
    for name in (f"c{k}" for k in range(n_rows - seed % (n_rows + 1))):
        weight = abs(number(rng)) + 1 if rng.random() < soft else None
        terms = polynomial(4, rng.integers(1, row_degree + 1))
        bits = [label for label in labels if ranges[label] == BIT and rng.random() < 0.6]
        if is_count := len(bits) > 1 and rng.random() < 0.4:
            terms = {(label,): 1 for label in bits}
        centre = total_of(terms, planted) + (int(rng.integers(3)) if weight else 0)
        centre = round(centre, 1) if numbers == "decimal" else centre
        lb, ub = (centre + sign * [0, 2, math.inf][rng.integers(3)] for sign in (-1, 1))
        options = {"name": name, "weight": weight}
        if is_count:
            lb = ub = centre
            constraints.append(Cardinality(centre, bits, **options))
        elif all(len(key) == 1 for key in terms):
            constraints.append(Linear({key[0]: w for key, w in terms.items()}, lb, ub, **options))
        else:
            constraints.append(Polynomial(terms, lb, ub, **options))
        rows.append(Row(terms, lb, ub, weight, name))
    objective, others = polynomial(3 * n, degree), {"sense": ["min", "max"][seed % 2]} | others
    model = Model(objective, domains=ranges, constraints=constraints, **others)
    return Case(model, objective, ranges, rows)
