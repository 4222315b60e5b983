"""Restoring the fractions that a program has written with too few digits.

PuLP writes a third as 0.333333333333, and three of those would never add up to 1.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

_LARGEST_DENOMINATOR, _N_CONVERGENTS = 1000, 16
# Twelve digits are rounded by up to this share. More than this many would have been enough.
_ROUNDING, _MOST_DIGITS = 5e-12, 14


def with_fractions_restored(numbers: ArrayLike) -> NDArray[np.float64]:
    """Replace each number that is a simple fraction, rounded to 12 to 14 digits, by that."""
    restored = np.array(numbers, float)
    places = np.flatnonzero(abs(restored) < 1e5)
    places = places[restored[places].round(6) != restored[places]]
    reals = restored[places]
    # The denominators of the continued fraction's convergents, and what is left of it.
    before, denominators, rests = np.zeros_like(reals), np.ones_like(reals), reals % 1
    with np.errstate(all="ignore"):
        for _ in range(_N_CONVERGENTS):
            wholes, rests = np.divmod(1 / rests, 1)
            before, denominators = denominators, wholes * denominators + before
            fractions = np.rint(reals * denominators) / denominators
            is_near = abs(fractions - reals) <= _ROUNDING * abs(reals)
            for k in np.flatnonzero(is_near & (denominators <= _LARGEST_DENOMINATOR)):
                if float(f"{reals[k]:.{_MOST_DIGITS}g}") == reals[k]:
                    restored[places[k]] = fractions[k]
    return restored
