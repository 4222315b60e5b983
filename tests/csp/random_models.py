"""Seeded models over every builtin, with their meaning in plain Python."""

import random
from fractions import Fraction
from itertools import product
from math import trunc
from operator import eq, le, lt, ne

from hysysopt.csp.phases import VALUE_RULES, VARIABLE_RULES


def dot(a, x):
    return sum(p * q for p, q in zip(a, x, strict=True))


def is_element(index, array, value):
    return 1 <= index <= len(array) and array[index - 1] == value


def is_power(x, y, z):
    y = y if abs(y) < 100 else (100 + y % 2) * (y // abs(y))  # As far out of range, or as near 0.
    return (x != 0 or y >= 0) and trunc(Fraction(x) ** y) == z


RELATIONS = [
    *((f"int_{f.__name__}", "ii", f) for f in (eq, ne, le, lt)),
    *((f"bool_{f.__name__}", "bb", f) for f in (eq, le, lt)),
    *((f"int_lin_{f.__name__}", "KIk", lambda a, x, c, f=f: f(dot(a, x), c)) for f in (eq, ne, le)),
    ("set_in", "is", lambda x, values: x in values),
    ("bool_clause", "BB", lambda yes, no: any(yes) or not all(no)),
]
BUILTINS = [
    *RELATIONS,
    *((f"{n}_reif", f"{k}b", lambda *a, f=f: f(*a[:-1]) == a[-1]) for n, k, f in RELATIONS),
    ("int_abs", "ii", lambda a, b: abs(a) == b),
    ("int_plus", "iii", lambda a, b, c: a + b == c),
    ("int_times", "iii", lambda a, b, c: a * b == c),
    ("int_div", "iii", lambda a, b, c: b != 0 and trunc(Fraction(a, b)) == c),
    ("int_mod", "iii", lambda a, b, c: b != 0 and a - b * trunc(Fraction(a, b)) == c),
    ("int_pow", "iii", is_power),
    ("int_pow_fixed", "iki", is_power),
    ("int_min", "iii", lambda a, b, c: min(a, b) == c),
    ("int_max", "iii", lambda a, b, c: max(a, b) == c),
    ("array_int_minimum", "iI", lambda m, x: m == min(x, default=None)),
    ("array_int_maximum", "iI", lambda m, x: m == max(x, default=None)),
    ("array_int_element", "iKi", is_element),
    ("array_bool_element", "iTb", is_element),
    ("array_var_int_element", "iIi", is_element),
    ("array_var_bool_element", "iBb", is_element),
    ("bool2int", "bi", eq),
    ("bool_not", "bb", ne),
    ("bool_xor", "bb", ne),
    ("bool_xor", "bbb", lambda a, b, r: (a != b) == r),
    ("bool_and", "bbb", lambda a, b, r: (a and b) == r),
    ("bool_or", "bbb", lambda a, b, r: (a or b) == r),
    ("bool_lin_eq", "KBi", lambda a, x, c: dot(a, x) == c),
    ("bool_lin_le", "KBk", lambda a, x, c: dot(a, x) <= c),
    ("array_bool_and", "Bb", lambda x, r: all(x) == r),
    ("array_bool_or", "Bb", lambda x, r: any(x) == r),
    ("array_bool_xor", "B", lambda x: sum(x) % 2 == 1),
    ("fzn_all_different_int", "I", lambda x: len(set(x)) == len(x)),
]


class RandomModel:
    """Its first constraint is the builtin of the seed's number. Variables are named by strings."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.domains = {f"x{k}": self.domain() for k in range(rng.randint(2, 4))}
        self.domains |= {f"b{k}": [False, True] for k in range(rng.randint(1, 3))}
        chosen = [BUILTINS[seed % len(BUILTINS)], *rng.choices(BUILTINS, k=rng.randrange(4))]
        self.constraints = [(name, self.arguments(kinds), holds) for name, kinds, holds in chosen]

    def domain(self):
        """Around 0, across the end of a word of bits, or too wide to have holes."""
        rng = self.rng
        low = rng.choice([-4, -3, -2, -1, 0, 0, 1, 1, 29, -35])
        values = set(range(low, low + rng.choice([1, 2, 3, 5, 6, 7, 7])))
        if rng.random() < 0.4:
            values = values - {low + 1, low + 3} | {rng.choice([2, 9, 64, -70, 5000, -100_000])}
        return sorted(values)

    def arguments(self, kinds):
        length = self.rng.choice([0, 1, 2, 2, 3, 3, 3, 4, 6])
        return [
            [self.scalar(kind.lower()) for _ in range(length)]
            if kind.isupper()
            else self.scalar(kind)
            for kind in kinds
        ]

    def scalar(self, kind):
        rng = self.rng
        if kind == "s":
            return set(self.domain()) if rng.random() < 0.9 else set()
        if kind in "ib" and rng.random() < 0.8:
            return rng.choice([name for name in self.domains if name[0] == "xb"[kind == "b"]])
        return rng.random() < 0.5 if kind in "bt" else rng.choice([-3, -2, -1, -1, 0, 1, 1, 2, 4])

    def text(self, goal="satisfy", shown=None):
        rng, lines = self.rng, []
        for name, values in self.domains.items():
            kind = "bool" if name[0] == "b" else spelled(set(values))
            lines.append(
                f"var {kind}: {name}{' :: output_var' * (name in (shown or self.domains))};"
            )
        for name, arguments, _ in self.constraints:
            note = " :: domain" * rng.randrange(2)
            lines.append(f"constraint {name}({', '.join(map(spelled, arguments))}){note};")
        labelled = [name for name in shown or self.domains if name[0] == "x" and rng.random() < 0.7]
        rules = rng.choice([*VARIABLE_RULES]), rng.choice([*VALUE_RULES])
        search = f"int_search({spelled(labelled)}, {', '.join(rules)}, complete)"
        return "\n".join([*lines, f"solve :: seq_search([{search}]) {goal};"])

    def assignments(self):
        return list(product(*self.domains.values()))

    def holds(self, assignment):
        values = dict(zip(self.domains, assignment, strict=True))

        def filled(argument):
            if isinstance(argument, list):
                return [*map(filled, argument)]
            return values[argument] if isinstance(argument, str) else argument

        return all(holds(*filled(arguments)) for _, arguments, holds in self.constraints)


def spelled(value):
    if isinstance(value, list):
        return f"[{', '.join(map(spelled, value))}]"
    if isinstance(value, set):
        is_range = value and len(value) == max(value) - min(value) + 1
        return f"{min(value)}..{max(value)}" if is_range else f"{{{', '.join(map(str, value))}}}"
    return str(value).lower()
