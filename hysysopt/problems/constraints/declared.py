"""The constraint classes that users write. They refer to variables by label."""

import math
import reprlib
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np

from hysysopt.core import checks
from hysysopt.problems import terms

_BOUND = checks.Allowed(
    "a number or None",
    lambda value: value is None or checks.is_number(value) or value in (math.inf, -math.inf),
)
_WEIGHT = checks.POSITIVE | checks.NONE


class Constraint:
    """What all constraints have: a name and, if they are soft, a weight."""

    _labels: tuple[Hashable, ...] | None
    """The variables that it names, or None for all."""
    _weight: float | None = None
    _is_squared = False
    """Whether the weight multiplies the square of the violation, as dimod allows."""

    def __init__(self, name: str | None, weight: float | None) -> None:
        (checks.TEXT | checks.NONE).check("name", name)
        self._name = name
        _WEIGHT.check(f"weight of {self._called}", weight)
        self._weight = None if weight is None else checks.plain_number(weight)

    @property
    def _called(self) -> str:
        return type(self).__name__ + (f" {self._name!r}" if self._name else "")

    def _shown(self, arguments: str) -> str:
        return (
            f"{type(self).__name__}({arguments}{f', weight={self._weight}' * bool(self._weight)})"
        )


class WeightedSum(Constraint):
    """A constraint with bounds on a sum."""

    def _keep_sum(self, coefficients: Mapping[Any, float], lb: Any, ub: Any) -> None:
        own = self._called
        _BOUND.check(f"lb of {own}", lb)
        _BOUND.check(f"ub of {own}", ub)
        if lb is None and ub is None:
            raise ValueError(f"{own} needs lb, ub or both.")
        if lb is not None and ub is not None and lb > ub:
            raise ValueError(f"The bounds of {own} cross: lb={lb} is above ub={ub}.")
        weights = terms.as_weights([value for _, value in coefficients.items()], own)
        if weights.ndim != 1:
            raise ValueError(f"{own} needs a single number for each label.")
        self._weights, self._bounds = weights, (lb, ub)

    def _shown_with(self, keys: Iterable[Hashable]) -> str:
        coefficients, (lb, ub) = dict(zip(keys, self._weights.tolist(), strict=True)), self._bounds
        return self._shown(f"{reprlib.repr(coefficients)}, lb={lb}, ub={ub}")


class Linear(WeightedSum):
    """The constraint ``lb <= sum(coefficient * variable) <= ub``.

    In a `Model` it is on the variables' values. Elsewhere it is on bits, even in an Ising model.

    Parameters
    ----------
    coefficients : dict or Series
        By the problem's labels. A variable that is left out counts 0.
    lb, ub : int or float, optional
        At least one is needed. Give both the same number for an equation.
    name : str, optional
        For errors and `Solution.violations`. By default it is named by its position in the list.
    weight : int or float, optional
        Makes it soft. A solution may then break it, and its value is worse by ``weight`` times the
        distance of the sum from the bounds.

    Examples
    --------
    >>> budget = Linear({"a": 3, "b": 2}, ub=4)
    >>> QUBO({("a", "b"): -1}, constraints=[budget]).is_feasible([1, 1])
    False
    """

    def __init__(
        self,
        coefficients: Mapping[Any, float],
        lb: float | None = None,
        ub: float | None = None,
        *,
        name: str | None = None,
        weight: float | None = None,
    ) -> None:
        super().__init__(name, weight)
        if not terms.is_pair_mapping(coefficients) and not terms.is_instance(
            coefficients, "pandas", "Series"
        ):
            raise TypeError(
                f"{self._called} needs a dict or a Series of coefficients by label; got "
                f"{reprlib.repr(coefficients)}. By position, use scipy.optimize.LinearConstraint."
            )
        self._keep_sum(coefficients, lb, ub)
        self._labels = _distinct(coefficients.keys(), self._called)

    def __repr__(self) -> str:
        return self._shown_with(self._labels or ())


class Polynomial(WeightedSum):
    """The constraint ``lb <= polynomial <= ub`` of a `Model`.

    Parameters
    ----------
    terms : dict
        ``{(label, ...): coefficient}``, like the objective of a `Model`.
    lb, ub, name, weight : optional
        As for `Linear`.

    Examples
    --------
    >>> area = Polynomial({("width", "height"): 1}, lb=12)
    >>> Model({}, domains={"width": range(9), "height": range(9)}, constraints=[area]).is_feasible(
    ...     [3, 4]
    ... )
    True
    """

    def __init__(
        self,
        terms: Mapping[tuple[Hashable, ...], float],
        lb: float | None = None,
        ub: float | None = None,
        *,
        name: str | None = None,
        weight: float | None = None,
    ) -> None:
        super().__init__(name, weight)
        self._keys = keys_of_terms(terms, self._called)
        self._keep_sum(terms, lb, ub)
        self._labels = tuple(dict.fromkeys(chain.from_iterable(self._keys)))

    def __repr__(self) -> str:
        return self._shown_with(self._keys)


class Cardinality(Constraint):
    """Exactly ``k`` of some variables are 1.

    Parameters
    ----------
    k : int
    variables : iterable of labels, optional
        All of the problem's by default.
    name, weight : optional
        As for `Linear`.
    """

    def __init__(
        self,
        k: int,
        variables: Iterable[Hashable] | None = None,
        *,
        name: str | None = None,
        weight: float | None = None,
    ) -> None:
        super().__init__(name, weight)
        checks.whole(0).check(f"k of {self._called}", k)
        self._labels = None if variables is None else _distinct(variables, self._called)
        self._k = int(k)

    def __repr__(self) -> str:
        return self._shown(f"{self._k}, {reprlib.repr(self._labels)}")


class OneHot(Cardinality):
    """Exactly one of some variables is 1.

    Parameters
    ----------
    variables : iterable of labels
    name, weight : optional
        As for `Linear`.
    """

    def __init__(
        self, variables: Iterable[Hashable], *, name: str | None = None, weight: float | None = None
    ) -> None:
        super().__init__(1, variables, name=name, weight=weight)
        if variables is None:
            raise TypeError(f"{self._called} needs a list of labels; got None.")

    def __repr__(self) -> str:
        return self._shown(reprlib.repr(self._labels))


def keys_of_terms(polynomial: Any, own: str) -> list[tuple[Hashable, ...]]:
    """Return the keys of a dict of terms, each of which must be a tuple of labels."""
    if not terms.is_pair_mapping(polynomial):
        raise TypeError(
            f"{own} needs a dict such as {{('a',): 2, ('a', 'b'): -1}}; "
            f"got {reprlib.repr(polynomial)}."
        )
    keys = list(polynomial)
    if not all(issubclass(kind, tuple) for kind in {*map(type, keys)}):
        stray = reprlib.repr(next(key for key in keys if not isinstance(key, tuple)))
        raise TypeError(
            f"Each key of {own} must be a tuple of labels; got {stray}. "
            f"For the term of one variable, write ({stray},)."
        )
    return keys


def _distinct(variables: Any, own: str) -> tuple[Hashable, ...]:
    expected = f"{own} needs a list of labels; got {reprlib.repr(variables)}."
    if isinstance(variables, str | bytes):
        raise TypeError(expected)
    if getattr(variables, "dtype", None) == np.dtype(bool):
        raise TypeError(
            f"{own} needs labels, not a mask. Write labels[mask], or flatnonzero(mask)."
        )
    try:
        counts = Counter(iter(variables.tolist() if hasattr(variables, "tolist") else variables))
    except TypeError:
        raise TypeError(expected) from None
    if repeated := [label for label, count in counts.items() if count > 1]:
        raise ValueError(f"{own} names {repeated[0]!r} more than once.")
    return tuple(counts)
