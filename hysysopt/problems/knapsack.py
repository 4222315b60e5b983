"""The 0-1 knapsack, with one capacity or several."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.core.problem import Violation
from hysysopt.device.compiling import inline
from hysysopt.forms.exact import BinaryProgram, Conjunctions, Items
from hysysopt.forms.moves import MoveFunctions, Moves, State, bit, direction, invert, updated_weight
from hysysopt.forms.programs.program import IntegerProgram
from hysysopt.forms.rows import Rows
from hysysopt.problems import terms
from hysysopt.problems.amounts import (
    LARGEST_TOTAL,
    MOST_DECIMALS,
    check_total,
    fixed_point,
    keys_of,
    read_amounts,
    row_sums,
    variables_for,
    whole_costs,
)
from hysysopt.problems.bits import BitProblem

# The relative tolerance on a capacity, so that real weights of 0.1 and 0.2 fit into 0.3.
_SLACK = 1e-14


class Knapsack(BitProblem):
    """Choose the items of the greatest total value whose weights fit the capacity.

    `decode` gives the chosen labels.

    Parameters
    ----------
    values : sequence, dict or Series
    weights : sequence, dict, Series, matrix or DataFrame
        No weight may be negative. For several capacities, a matrix, list or dict has a row for
        each capacity, and a DataFrame a column for each. Labelled inputs are matched by label.
    capacity : number, or a sequence, dict or Series of them
    name : str, optional
    best_known : int or float, optional

    Examples
    --------
    >>> bag = Knapsack({"tent": 8, "stove": 5}, {"stove": 2, "tent": 4}, capacity=5)
    >>> bag.evaluate([1, 1]), bag.is_feasible([1, 1])
    (13, False)
    """

    def __init__(
        self,
        values: Any,
        weights: Any,
        capacity: Any,
        *,
        name: str | None = None,
        best_known: float | None = None,
    ) -> None:
        rows, capacities = _by_capacity(weights, capacity)
        keys = next(filter(None, map(keys_of, [values, *rows])), None)
        gains = read_amounts(values, "values")
        columns = [read_amounts(row, "weights", keys) for row in rows]
        if wrong := {len(column) for column in columns} - {len(gains)}:
            raise ValueError(
                f"weights must have a number for each of the {len(gains)} values; got {min(wrong)}."
            )
        table = np.column_stack(columns)
        labels, order = variables_for(keys, len(gains), "values")
        self._values, self._weights, self._capacities = gains[order], table[order], capacities
        for what, numbers in ("weights", self._weights), ("capacity", capacities):
            if numbers.min() < 0:
                raise ValueError(f"{what} must not be negative; got {numbers.min()}.")
        check_total(self._values, "values")
        check_total(self._weights, "weights")
        super().__init__(labels, sense="max", name=name, best_known=best_known)

    @property
    def _has_program_form(self) -> bool:
        # With one capacity, annealing with its known multiplier is about three times as fast.
        return len(self._capacities) > 1

    @cached_property
    def _data(self) -> "_Data":
        weights, capacities = _in_integers(self._weights, self._capacities)
        gains, _ = fixed_point(self._values)
        critical = _critical_item(gains, weights[:, 0], capacities[0])
        multiplier = 0.0 if critical is None else gains[critical] / weights[critical, 0]
        return _Data(gains, weights, capacities, float(multiplier))

    @cached_property
    def moves(self) -> Moves:
        _, unit = fixed_point(self._values)
        n_capacities = len(self._capacities)
        return Moves(
            functions=_FUNCTIONS if n_capacities > 1 else _LAGRANGIAN_FUNCTIONS,
            data=self._data,
            n_variables=self.n_variables,
            value_of=lambda cost: -cost * unit,
            cost_scale=1 / unit,
            load_seconds=2e-9 * self._weights.size,
            trial_seconds=8e-9 + 2e-9 * n_capacities,
            n_sums=n_capacities,
            n_penalty_weights=int(n_capacities == 1),
        )

    def proves_optimal(self, x: NDArray[np.number], value: float) -> bool:
        has_no_loss = not (self._values[x == 1] < 0).any()
        return has_no_loss and int(x @ self._gains[0]) >= self._bound_in_units

    @property
    def _bound(self) -> float:
        return self._bound_in_units * self._gains[1]

    @cached_property
    def _gains(self) -> tuple[NDArray[np.int64], float]:
        """The values in fixed point, and their unit, for computing the bound.

        An item that has a negative value or never fits is in no optimal set, and counts as 0 here.
        Otherwise a huge value of such an item would force a coarse unit on all the others.
        """
        fits = (self._data.weights <= self._data.capacities).all(axis=1)
        return fixed_point(np.maximum(self._values, 0) * fits)

    @cached_property
    def _rows(self) -> Rows:
        """The capacities in integers, which are small where the weights have few decimals."""
        weights, capacities = self._data.weights.T.copy(), self._data.capacities.copy()
        for k, capacity in enumerate(self._capacities.tolist()):
            if self._weights.dtype.kind == "f" and (
                small := _in_decimals(self._weights[:, k], capacity)
            ):
                weights[k], capacities[k] = small
        numbers = np.arange(len(capacities))
        return Rows(sp.csr_array(weights), np.zeros_like(capacities), capacities, numbers)

    def _exact_form(self) -> BinaryProgram | Items | None:
        if len(self._capacities) > 1:
            return super()._exact_form()
        return Items(self._rows.matrix.toarray()[0], self._values, self._rows.ub.item())

    def _binary_program(self) -> BinaryProgram:
        variables = np.arange(self.n_variables)
        cost = Conjunctions.of_products(variables, variables, -self._values)
        return BinaryProgram(self.n_variables, cost, self._rows)

    def _program(self) -> IntegerProgram:
        gains, unit, error = whole_costs(self._values)
        return IntegerProgram.over_bits(-gains, self._rows, unit=-unit, cost_error=error)

    @cached_property
    def _bound_in_units(self) -> int:
        """Dantzig's upper bound on the value, in the unit of `_gains`: the least over capacities.

        Relaxing one capacity with any multiplier that is not negative gives a bound. The best
        multiplier is the value per unit of weight of the critical item.
        """
        gains, (_, weights, capacities, _) = self._gains[0], self._data
        bounds = []
        for column, capacity in zip(weights.T, capacities.tolist(), strict=True):
            critical = _critical_item(gains, column, capacity)
            gain, weight = (0, 1) if critical is None else (gains[critical], column[critical])
            # Python's integers are used where the products could overflow 64 bits.
            largest = int(gains.sum()) * int(weight) + int(column.sum()) * int(gain)
            kind = np.int64 if largest < LARGEST_TOTAL else object
            profits = gains.astype(kind) * int(weight) - column.astype(kind) * int(gain)
            bounds.append((int(profits[profits > 0].sum()) + int(gain) * capacity) // int(weight))
        return min(bounds)

    def _evaluate(self, stack: NDArray[np.number]) -> NDArray[np.number]:
        return row_sums(stack, self._values)

    def _violations(self, stack: NDArray[np.number]) -> NDArray[np.number]:
        return np.maximum(stack @ self._data.weights - self._data.capacities, 0).sum(axis=1)

    def _broken(self, x: NDArray[np.number]) -> list[Violation]:
        over, loads = x @ self._data.weights > self._data.capacities, x @ self._weights
        return [
            Violation(
                f"the weight for capacity {k}", loads[k].item(), 0, self._capacities[k].item()
            )
            for k in np.flatnonzero(over)
        ]

    def _decode(self, x: NDArray[np.number]) -> list[Hashable]:
        return list(compress(self.labels, x))

    def _content(self) -> tuple[Any, ...]:
        return self._values, self._weights, self._capacities


def _by_capacity(weights: Any, capacity: Any) -> tuple[list[Any], NDArray[Any]]:
    """Return one row of weights for each capacity, still unchecked, and the checked capacities."""
    names = None
    if terms.is_instance(weights, "pandas", "DataFrame") or (
        isinstance(weights, Mapping) and _are_rows(weights.values())
    ):
        names, rows = list(weights.keys()), [row for _, row in weights.items()]
    elif isinstance(weights, list | tuple) and _are_rows(weights):
        rows = list(weights)
        if all(getattr(row, "name", None) is not None for row in rows):
            names = [row.name for row in rows]
    elif keys_of(weights) is None and np.ndim(weights) == 2:
        rows = list(np.asarray(weights))
    else:
        rows = [weights]
    is_single = keys_of(capacity) is None and not np.ndim(capacity)
    capacities = read_amounts([capacity] if is_single else capacity, "capacity", names)
    if len(capacities) != len(rows):
        raise ValueError(
            f"capacity must have a number for each of the {len(rows)} rows of weights, or columns "
            f"of a DataFrame; got {len(capacities)}."
        )
    return rows, capacities


def _are_rows(members: Iterable[Any]) -> bool:
    first = next(iter(members), None)
    return isinstance(first, Collection) and not isinstance(first, str)


def _in_integers(
    weights: NDArray[Any], capacities: NDArray[np.number]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return weights and capacities as int64, under which the same sets of items fit."""
    totals = weights.sum(axis=0)
    if weights.dtype.kind == "i":
        pairs = zip(capacities.tolist(), totals.tolist(), strict=True)
        return weights, np.array([min(int(capacity), total) for capacity, total in pairs])
    capacities = np.minimum(capacities, 2 * totals)
    # Clip the weights that can never fit, so that they do not force a coarse unit on the others.
    clipped = np.minimum(weights, np.where(capacities > 0, 2 * capacities, 1))
    table = np.vstack([clipped, capacities * (1 + _SLACK)])
    whole = np.column_stack([fixed_point(column, len(capacities))[0] for column in table.T])
    return whole[:-1], whole[-1]


def _in_decimals(
    weights: NDArray[np.number], capacity: float
) -> tuple[NDArray[np.int64], int] | None:
    """Return real weights and their capacity as small integers, which dynamic programming needs.

    Return None if the weights have too many decimals or are too large.
    """
    for decimals in range(MOST_DECIMALS + 1):
        scale = 10**decimals
        if weights.sum() < 1e12 / scale and (weights.round(decimals) == weights).all():
            units = np.rint(weights * scale).astype(np.int64)
            return units, int(min(capacity * scale * (1 + _SLACK), units.sum()))
    return None


def _critical_item(
    gains: NDArray[np.number], weights: NDArray[np.number], capacity: float
) -> int | None:
    """Return the first item that does not fit when items are taken by falling gain per weight."""
    wanted = np.flatnonzero((gains > 0) & (weights > 0))
    order = wanted[np.argsort(-gains[wanted] / weights[wanted])]
    over = np.flatnonzero(weights[order].cumsum() > capacity)
    return int(order[over[0]]) if over.size else None


class _Data(NamedTuple):
    """What the move functions read. They never write it.

    ``state.sums[k]`` (int64) is the chosen weight minus capacity k, so it is positive where that
    capacity is exceeded.
    """

    gains: NDArray[np.int64]
    """Shape (n_items,): the values in fixed point."""
    weights: NDArray[np.int64]
    """Shape (n_items, n_capacities)."""
    capacities: NDArray[np.int64]
    """Shape (n_capacities,)."""
    multiplier: float
    """The first capacity's Lagrangian multiplier. A replica's penalty weight is a factor on it."""


@inline
def _load(data: _Data, state: State) -> tuple[Any, Any]:
    """Write ``state.sums`` from the bits, and return the violation and the cost."""
    violation = cost = 0
    for k in range(data.capacities.size):
        excess = -data.capacities[k]
        for i in range(data.gains.size):
            excess += data.weights[i, k] * bit(state.bits, i)
        state.sums[k] = excess
        violation += max(excess, 0)
    for i in range(data.gains.size):
        cost -= data.gains[i] * bit(state.bits, i)
    return violation, cost


@inline
def _trial(data: _Data, state: State, i: int, violation: Any, cost: Any) -> tuple[Any, Any]:
    sign, violation = direction(state.bits, i), 0
    for k in range(data.capacities.size):
        violation += max(state.sums[k] + sign * data.weights[i, k], 0)
    return violation, cost - sign * data.gains[i]


@inline
def _apply(data: _Data, state: State, i: int) -> None:
    sign = direction(state.bits, i)
    for k in range(data.capacities.size):
        state.sums[k] += sign * data.weights[i, k]
    invert(state.bits, i)


@inline
def _penalised_delta(
    data: _Data,
    state: State,
    penalty_weights: NDArray[np.float64],
    i: int,
    violation_delta: Any,
    cost_delta: Any,
) -> Any:
    """Return the change in cost plus the change in the Lagrangian term if item i is flipped.

    All of an item's weight is charged, even below the capacity. If only the excess were, any item
    that fits the remaining room would be accepted, however poor its value.
    """
    charge = penalty_weights[0] * data.multiplier * data.weights[i, 0]
    return cost_delta + direction(state.bits, i) * charge


@inline
def _update_penalties(
    data: _Data,
    state: State,
    penalty_weights: NDArray[np.float64],
    violation: Any,
    share: float,
    temperature: float,
) -> None:
    """Raise the penalty weight if the only capacity is exceeded, and otherwise lower it."""
    penalty_weights[0] = updated_weight(penalty_weights[0], state.sums[0] > 0, share, 1000.0)


_FUNCTIONS = MoveFunctions(_load, _trial, _apply)
_LAGRANGIAN_FUNCTIONS = MoveFunctions(_load, _trial, _apply, _penalised_delta, _update_penalties)
