"""Exact bounds for the variables that are declared without any, or with too wide ones.

Kernels hold int32. A variable that stays unbounded is searched only up to `LARGEST` in size, and
then the end of a search proves nothing until these rules show that no solution lies beyond.
"""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator

from hysysopt.csp.flatzinc.syntax import FlatZincError
from hysysopt.csp.network import LARGEST, Bound, Kind, Network, Propagator

# x < y and y < x would raise each other's bounds for ever.
_MOST_CHANGES = 20
_LARGEST_SUM = 2**61
# Products of bounds must stay in the range of floats, to be multiplied by infinity.
_HUGE = 2**400
_Lowers = list[Bound]
_Rule = Callable[[Propagator, _Lowers], Iterator[tuple[int, Bound]]]


def bound_variables(network: Network) -> None:
    """Tighten the wide variables, and refuse what could overflow."""
    lowers = _tightened(network, list(network.lowers))
    network.is_failed |= lowers is None
    if lowers is None or network.is_failed:
        return
    network.lowers = lowers
    for view, lower in enumerate(lowers):
        if LARGEST < abs(lower) < math.inf:
            name, place = network.origins[view >> 1]
            raise FlatZincError(
                place,
                f"{name} could overflow: it may reach {-lower if view & 1 else lower:,}, and "
                f"values are at most {LARGEST:,} in size.",
            )
    for each in network.propagators:
        if each.kind in (Kind.AT_MOST, Kind.SUM):
            _check_sum(each, network)


def unbounded_name(network: Network, goal: int = 0, at_most: Bound = math.inf) -> str | None:
    """Return a variable that may pass `LARGEST` in a solution whose goal is at most this."""
    lowers = list(network.lowers)
    if network.is_failed or min(lowers) >= -LARGEST or at_most < lowers[goal]:
        return None
    lowers[goal ^ 1] = max(lowers[goal ^ 1], -at_most)
    wide = (
        view for view, lower in enumerate(_tightened(network, lowers) or ()) if lower < -LARGEST
    )
    return next((network.origins[view >> 1][0] for view in wide), None)


def _check_sum(linear: Propagator, network: Network) -> None:
    numbers, lowers = linear.numbers or (), network.lowers
    sizes = (min(max(-lowers[view], -lowers[view ^ 1]), LARGEST) for view in linear.views)
    reach = abs(linear.constant) + sum(map(int.__mul__, numbers, sizes))
    if max(numbers) > LARGEST or reach >= _LARGEST_SUM:
        name, place = linear.origin
        raise FlatZincError(
            place,
            f"{name} could overflow: a coefficient may be at most {LARGEST:,} in size, and a sum "
            "must stay below 2^61.",
        )


def _tightened(network: Network, lowers: _Lowers) -> _Lowers | None:
    """Return better bounds for the wide variables, or None if there is no solution."""
    wide = {view >> 1 for view, lower in enumerate(network.lowers) if lower < -LARGEST}
    users: defaultdict[int, list[int]] = defaultdict(list)
    for number, each in enumerate(network.propagators if wide else ()):
        is_reified = each.kind in (Kind.AT_MOST, Kind.SUM, Kind.EQUALITY)
        if each.kind in _RULES and (not is_reified or network.is_true(each.subject)):
            for variable in wide & {view >> 1 for view in (each.subject, *each.views)}:
                users[variable].append(number)
    waiting = {number for numbers in users.values() for number in numbers}
    queue, n_changes = deque(sorted(waiting)), Counter[int]()
    while queue:
        waiting.remove(number := queue.popleft())
        propagator = network.propagators[number]
        for view, lower in list(_RULES[propagator.kind](propagator, lowers)):
            if lower > -lowers[view ^ 1]:
                return None
            is_better = lower > max(lowers[view], -_HUGE)
            if is_better and view >> 1 in wide and n_changes[view] < _MOST_CHANGES:
                lowers[view] = min(lower, _HUGE)
                n_changes[view] += 1
                queue += (each for each in users[view >> 1] if each not in waiting)
                waiting.update(users[view >> 1])
    return lowers


def _linear(linear: Propagator, lowers: _Lowers) -> Iterator[tuple[int, Bound]]:
    views, numbers = linear.views, linear.numbers or (1, 1)
    if linear.kind == Kind.EQUALITY:
        views = views[0], views[1] ^ 1
    for side in (0,) if linear.kind == Kind.AT_MOST else (0, 1):
        least = [number * lowers[view ^ side] for number, view in zip(numbers, views, strict=True)]
        n_infinite = least.count(-math.inf)
        slack = (1 - 2 * side) * linear.constant - sum(each for each in least if each > -math.inf)
        for number, view, own in zip(numbers, views, least, strict=True):
            if n_infinite == (own == -math.inf):
                yield view ^ side ^ 1, -((slack + (0 if n_infinite else own)) // number)


def _maximum(maximum: Propagator, lowers: _Lowers) -> Iterator[tuple[int, Bound]]:
    yield maximum.subject, max((lowers[view] for view in maximum.views), default=0)
    yield maximum.subject ^ 1, min((lowers[view ^ 1] for view in maximum.views), default=0)
    for view in maximum.views:
        yield view ^ 1, lowers[maximum.subject ^ 1]


def _element(element: Propagator, lowers: _Lowers) -> Iterator[tuple[int, Bound]]:
    for side in 0, 1:
        yield element.subject ^ side, min((lowers[v ^ side] for v in element.views), default=0)


def _product(product: Propagator, lowers: _Lowers) -> Iterator[tuple[int, Bound]]:
    (x, y), z = product.views, product.subject
    ends = [(lowers[view], -lowers[view ^ 1]) for view in (x, y)]
    corners = [a * b if a and b else 0 for a in ends[0] for b in ends[1]]
    yield from [(z, min(corners)), (z ^ 1, -max(corners))]
    size = _size(z, lowers)
    if x == y and size < math.inf:
        yield x ^ 1, -math.isqrt(size)
    for factor, other in (x, y), (y, x):
        if max(lowers[other], lowers[other ^ 1], lowers[z], lowers[z ^ 1]) > 0:
            yield from [(factor, -size), (factor ^ 1, -size)]


def _power(power: Propagator, lowers: _Lowers) -> Iterator[tuple[int, Bound]]:
    (x, y), z = power.views, power.subject
    base, exponent = max(_size(x, lowers), 1), max(-lowers[y ^ 1], 0)
    if base == 1 or max(base, exponent) < math.inf:
        # Cut off, it is no true bound, but still so wide that it is refused.
        size = min(base ** min(exponent, 400), _HUGE - 1)
        yield from [(z, -size), (z ^ 1, -size)]
    if lowers[x] >= 0:
        yield z, 0


def _size(view: int, lowers: _Lowers) -> Bound:
    return max(-lowers[view], -lowers[view ^ 1])


_RULES: dict[Kind, _Rule] = {
    Kind.EQUALITY: _linear,
    Kind.AT_MOST: _linear,
    Kind.SUM: _linear,
    Kind.MAXIMUM: _maximum,
    Kind.ELEMENT: _element,
    Kind.PRODUCT: _product,
    Kind.POWER: _power,
}
