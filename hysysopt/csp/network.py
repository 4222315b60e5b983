"""Variables and the few kinds of propagator into which all builtins are translated.

A *view* is twice a variable's number, plus 1 for its negative. A *literal* is the view of a
Boolean, and there ``^ 1`` is its negation. Bounds are exact here, and may be infinite.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from hysysopt.csp.flatzinc.syntax import IntSet

LARGEST = 2**31 - 2
"""No variable is larger in size, so that its negative and its neighbours are int32 too."""
MOST_MATCHED = 64
"""The values that a MATCHING can span."""
Bound = Any
"""An int, or an infinite float."""
# The most values for which holes are kept. Every node of the search copies them.
_FEW, _SOME, _MANY = 256, 2048, 65536
# A run of a propagator cannot be cut short.
_MOST_SUPPORTS = 1 << 22


class Kind(IntEnum):
    """Cheap ones first, which is the order in which they run."""

    EXCLUSION = 0
    """Once the subject is fixed, no view equals it plus its number. The constant is skipped."""
    CLAUSE = 1
    """The subject says whether one of the views is true."""
    EQUALITY = 2
    """The subject says whether the first view is the second plus the constant."""
    MEMBER = 3
    """The subject says whether an odd count of the numbers is at most the other."""
    AT_MOST = 4
    """The subject says whether the views, times their numbers, sum to at most the constant."""
    SUM = 5
    """The same, for exactly the constant."""
    MAXIMUM = 6
    PRODUCT = 7
    POWER = 8
    ELEMENT = 9
    """The subject is the view whose place, from 1, is the other."""
    SUPPORT = 10
    """A true SUM of three views, which removes every value that it cannot use."""
    HALL = 11
    """The views differ. It prunes bounds."""
    MATCHING = 12
    """The views differ, and are at least the constant. It removes every value that it can."""


class Event(IntEnum):
    """What wakes a propagator. Each includes those before it."""

    FIXED = 0
    BOUNDS = 1
    VALUES = 2


class Propagator(NamedTuple):
    kind: Kind
    event: Event
    subject: int
    other: int
    views: Sequence[int]
    numbers: Sequence[int] | None
    constant: int
    origin: tuple[str, int]


class Network:
    """Takes constraints, and simplifies each by the bounds that are known so far."""

    def __init__(self) -> None:
        self.lowers: list[Bound] = []
        """By view."""
        self.origins: list[tuple[str, int]] = []
        """By variable: its name and place, for errors."""
        self.most_holes: defaultdict[int, int] = defaultdict(int)
        """By variable: the widest domain for which its holes are worth keeping."""
        self.propagators: list[Propagator] = []
        self.origin, self.is_failed = ("", 0), False
        self._constants: dict[int, int] = {}
        self._exclusions: dict[int, tuple[list[int], list[int]]] = {}
        self.zero, self.true = self.constant(0), self.constant(1)

    def variable(self, lower: Bound = -math.inf, upper: Bound = math.inf) -> int:
        self.lowers += lower, -upper
        self.origins.append(self.origin)
        return len(self.lowers) - 2

    def constant(self, value: int) -> int:
        if value not in self._constants:
            self._constants[value] = self.variable(value, value)
        return self._constants[value]

    def bounds(self, view: int) -> tuple[Bound, Bound]:
        return self.lowers[view], -self.lowers[view ^ 1]

    def is_fixed(self, view: int) -> bool:
        return self.lowers[view] == -self.lowers[view ^ 1]

    def is_true(self, literal: int) -> bool:
        return self.lowers[literal] + (literal & 1) >= 1

    def affirm(self, literal: int) -> None:
        self.restrict(literal, 1 - (literal & 1))

    def restrict(self, view: int, lower: Bound, upper: Bound = math.inf) -> None:
        low, high = self.bounds(view)
        low, high = max(low, lower), min(high, upper)
        if low > high:
            self.is_failed = True
        else:
            self.lowers[view], self.lowers[view ^ 1] = low, -high

    def clause(self, literals: Iterable[int], literal: int) -> None:
        unknown = [each for each in dict.fromkeys(literals) if not self.is_true(each ^ 1)]
        if not unknown or any(map(self.is_true, unknown)):
            self.affirm(literal ^ (not unknown))
        elif len(unknown) == 1 and self.is_true(literal):
            self.affirm(unknown[0])
        else:
            self.add(Kind.CLAUSE, Event.FIXED, literal, unknown)

    def at_most(self, terms: Iterable[tuple[int, int]], constant: int, literal: int) -> None:
        numbers, views, constant, divisor = self._simplified(terms, constant)
        constant //= divisor
        if not views:
            self.affirm(literal ^ (constant < 0))
        elif len(views) == 1 and self.is_true(literal):
            self.restrict(views[0], -math.inf, constant)
        else:
            self.add(Kind.AT_MOST, Event.BOUNDS, literal, views, numbers, constant)

    def sum(
        self, terms: Iterable[tuple[int, int]], constant: int, literal: int, by_value: bool = False
    ) -> None:
        numbers, views, constant, divisor = self._simplified(terms, constant)
        if not views or constant % divisor:
            self.affirm(literal ^ (constant != 0))
            return
        constant //= divisor
        padded = [*views, self.zero ^ (~views[0] & 1)]
        if len(views) <= 2 and max(numbers) == 1 and (padded[0] ^ padded[1]) & 1:
            x, y = padded[:2] if padded[1] & 1 else padded[1::-1]
            if abs(constant) <= LARGEST:
                self._equality(x, y ^ 1, constant, literal)
                return
        is_denied = self.is_true(literal ^ 1)
        self.add(
            Kind.SUM, Event.FIXED if is_denied else Event.BOUNDS, literal, views, numbers, constant
        )
        if is_denied:
            self._allow_holes(views, _FEW)
        elif by_value and self.is_true(literal) and len(views) in (2, 3):
            widths = [high - low + 1 for low, high in map(self.bounds, padded[:3])]
            if max(widths) <= _MANY and max(widths) * min(widths) <= _MOST_SUPPORTS:
                self._allow_holes(views, _MANY)
                self.add(
                    Kind.SUPPORT, Event.VALUES, literal, padded[:3], [*numbers, 1][:3], constant
                )

    def member(self, x: int, values: IntSet, literal: int) -> None:
        if not values.ranges:
            self.affirm(literal ^ 1)
            return
        if self.is_true(literal):
            self.restrict(x, values.ranges[0][0], values.ranges[-1][1])
            if len(values.ranges) == 1:
                return
        cuts = [cut for low, high in values.ranges for cut in (low, high + 1)]
        cuts = [min(max(cut, -LARGEST), LARGEST + 1) for cut in cuts]
        self._allow_holes([x], _FEW)
        self.add(Kind.MEMBER, Event.BOUNDS, literal, [self.zero] * len(cuts), cuts, other=x)

    def all_different(self, views: list[int], by_value: bool) -> None:
        self._allow_holes(views, _SOME)
        for place, view in enumerate(views):
            self.add(Kind.EXCLUSION, Event.FIXED, view, views, constant=place)
        if len(views) < 3:
            return
        hull, numbers = [bound for view in views for bound in self.bounds(view)], [0] * len(views)
        if by_value and max(hull) - min(hull) < MOST_MATCHED:
            self.add(Kind.MATCHING, Event.VALUES, self.true, views, numbers, min(hull))
        else:
            self.add(Kind.HALL, Event.BOUNDS, self.true, views, numbers)

    def element(self, index: int, views: list[int], value: int) -> None:
        self.restrict(index, 1, len(views))
        # Without holes, each run over the whole table would take one value off the index's end.
        self._allow_holes([index], len(views))
        self._allow_holes([value], _FEW)
        self.add(Kind.ELEMENT, Event.VALUES, value, views, other=index)

    def add(
        self,
        kind: Kind,
        event: Event,
        subject: int,
        views: Sequence[int],
        numbers: Sequence[int] | None = None,
        constant: int = 0,
        other: int = 0,
    ) -> None:
        self.propagators.append(
            Propagator(kind, event, subject, other, views, numbers, constant, self.origin)
        )

    def allow_inner_choices(self, views: Iterable[int]) -> None:
        """Let labelling try a value that is no bound, which leaves a hole when it fails."""
        self._allow_holes(views, _SOME)

    def _equality(self, x: int, y: int, offset: int, literal: int) -> None:
        """Say whether x = y + offset."""
        self._allow_holes([x, y], _SOME if self.is_true(literal ^ 1) else _FEW)
        if not self.is_true(literal ^ 1):
            self.add(Kind.EQUALITY, Event.VALUES, literal, [x, y], constant=offset)
            return
        for subject, view, number in (y, x, offset), (x, y, -offset):
            if subject not in self._exclusions:
                views, numbers = self._exclusions[subject] = [], []
                self.add(Kind.EXCLUSION, Event.FIXED, subject, views, numbers, constant=-1)
            self._exclusions[subject][0].append(view)
            self._exclusions[subject][1].append(number)

    def _allow_holes(self, views: Iterable[int], n_values: int) -> None:
        for view in views:
            self.most_holes[view >> 1] = max(self.most_holes[view >> 1], n_values)

    def _simplified(
        self, terms: Iterable[tuple[int, int]], constant: int
    ) -> tuple[list[int], list[int], int, int]:
        """Return coprime positive numbers, their distinct open views, the rest, and the divisor."""
        merged: defaultdict[int, int] = defaultdict(int)
        lowers = self.lowers
        for number, view in terms:
            if lowers[view] == -lowers[view ^ 1]:
                constant -= number * lowers[view]
            else:
                merged[view & ~1] += -number if view & 1 else number
        divisor = math.gcd(*merged.values()) or 1
        numbers = [abs(number) // divisor for number in merged.values() if number]
        views = [view ^ (number < 0) for view, number in merged.items() if number]
        return numbers, views, constant, divisor
