"""What each builtin takes and what it means, in NumPy.

This checks solutions, so it shares nothing with the propagators. One call judges all the
constraints of one name, on a stack of solutions: a scalar argument is a column for each.
"""

from collections.abc import Callable
from operator import and_, eq, le, lt, ne, or_
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Arrays(NamedTuple):
    """An array argument of many constraints. Each row of ``values`` holds one after another."""

    values: NDArray[np.int64]
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]

    def reduced(self, function: np.ufunc, empty: int) -> NDArray[np.int64]:
        padded = np.pad(self.values, [(0, 0), (0, 1)])
        limits = np.column_stack([self.starts, self.ends]).ravel()
        return np.where(
            self.ends > self.starts, function.reduceat(padded, limits, 1)[:, ::2], empty
        )

    def sums(self) -> NDArray[np.int64]:
        return self.reduced(np.add, 0)


class Builtin(NamedTuple):
    signature: str
    """i, b: integer, Boolean. k: fixed integer. s: fixed set. Capitals are arrays of them."""
    holds: Callable[..., Any]


def _dot(coefficients: Arrays, x: Arrays) -> NDArray[np.int64]:
    """Where the true sum is beyond all constants, int64 may wrap, but floats show that."""
    exact, rough = (
        x._replace(values=np.multiply(coefficients.values, x.values, dtype=kind)).sums()
        for kind in (np.int64, np.float64)
    )
    return np.where(abs(rough) < 2**62, exact, np.sign(rough).astype(np.int64) << 62)


def _any(positive: Arrays, negative: Arrays) -> Any:
    return (positive.sums() > 0) | (negative.reduced(np.minimum, 1) == 0)


def _is_element(index: Any, array: Arrays, value: Any) -> Any:
    is_inside = (index >= 1) & (index <= array.ends - array.starts)
    padded, places = np.pad(array.values, [(0, 0), (1, 0)]), (array.starts + index) * is_inside
    return is_inside & (np.take_along_axis(padded, places, 1) == value)


def _is_extreme(function: np.ufunc) -> Callable[..., Any]:
    return lambda m, x: (x.ends > x.starts) & (x.reduced(function, 0) == m)


def _are_different(x: Arrays) -> Any:
    ordered = (np.sort(x.values[:, start:end]) for start, end in zip(x.starts, x.ends, strict=True))
    return np.column_stack([np.diff(each).all(axis=1) for each in ordered])


def _is_member(x: Any, sets: list[Any]) -> Any:
    cuts = [[float(cut) for low, high in each.ranges for cut in (low, high + 1)] for each in sets]
    counts = [np.searchsorted(*pair, side="right") for pair in zip(cuts, x.T, strict=True)]
    return np.column_stack(counts) % 2 == 1


def _remainder(a: Any, b: Any) -> Any:
    return np.fmod(a, b + (b == 0))


def _is_power(x: Any, y: Any, z: Any) -> Any:
    # Floats are exact in the range of z, and cannot wrap around into it.
    with np.errstate(all="ignore"):
        return np.trunc(np.power(x, y, dtype=np.float64)) == z


def _reified(builtin: Builtin) -> Builtin:
    return Builtin(f"{builtin.signature}b", lambda *given: builtin.holds(*given[:-1]) == given[-1])


def _linear(relation: Callable[..., Any], signature: str) -> Builtin:
    return Builtin(signature, lambda a, x, c: relation(_dot(a, x), c))


_REIFIABLE = {
    **{f"int_{each.__name__}": Builtin("ii", each) for each in (eq, ne, le, lt)},
    **{f"bool_{each.__name__}": Builtin("bb", each) for each in (eq, ne, le, lt)},
    **{f"int_lin_{each.__name__}": _linear(each, "KIk") for each in (eq, ne, le)},
    "bool_clause": Builtin("BB", _any),
    "set_in": Builtin("is", _is_member),
}
BUILTINS = {
    **_REIFIABLE,
    **{f"{name}_reif": _reified(each) for name, each in _REIFIABLE.items()},
    "int_abs": Builtin("ii", lambda a, b: abs(a) == b),
    "int_plus": Builtin("iii", lambda a, b, c: a + b == c),
    "int_times": Builtin("iii", lambda a, b, c: a * b == c),
    "int_div": Builtin("iii", lambda a, b, c: (b != 0) & (b * c + _remainder(a, b) == a)),
    "int_mod": Builtin("iii", lambda a, b, c: (b != 0) & (_remainder(a, b) == c)),
    "int_pow": Builtin("iii", _is_power),
    "int_min": Builtin("iii", lambda a, b, c: np.minimum(a, b) == c),
    "int_max": Builtin("iii", lambda a, b, c: np.maximum(a, b) == c),
    "array_int_minimum": Builtin("iI", _is_extreme(np.minimum)),
    "array_int_maximum": Builtin("iI", _is_extreme(np.maximum)),
    "array_var_int_element": Builtin("iIi", _is_element),
    "array_var_bool_element": Builtin("iBb", _is_element),
    "bool2int": Builtin("bi", eq),
    "bool_and": _reified(Builtin("bb", and_)),
    "bool_or": _reified(Builtin("bb", or_)),
    "bool_lin_eq": _linear(eq, "KBi"),
    "bool_lin_le": _linear(le, "KBi"),
    "array_bool_and": _reified(Builtin("B", lambda x: x.reduced(np.minimum, 1))),
    "array_bool_or": _reified(Builtin("B", lambda x: x.sums() > 0)),
    "array_bool_xor": Builtin("B", lambda x: x.sums() % 2 == 1),
    "all_different_int": Builtin("I", _are_different),
}
SYNONYMS = {
    ("array_bool_element", 3): "array_var_bool_element",
    ("array_int_element", 3): "array_var_int_element",
    ("bool_not", 2): "bool_ne",
    ("bool_xor", 2): "bool_ne",
    ("bool_xor", 3): "bool_ne_reif",
    ("fzn_all_different_int", 1): "all_different_int",
    ("int_pow_fixed", 3): "int_pow",
}
"""By name and number of arguments."""
