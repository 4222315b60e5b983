"""The values that a model's variables may take."""

import reprlib
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hysysopt.forms.programs.encoding import Encoding
from hysysopt.forms.programs.program import Integers

MOST_VALUES = 2**30
LARGEST_VALUE = 2**53


class Domains(NamedTuple):
    """Variable j is ``starts[j] + strides[j] * index``, for an *index* below ``sizes[j]``."""

    starts: Integers
    strides: Integers
    sizes: Integers

    @classmethod
    def of(cls, ranges: Mapping[Any, range], labels: Sequence[Hashable]) -> Self:
        """Return the user's ``domains``. A variable without one is a bit."""
        table = np.tile([0, 1, 2], (len(labels), 1))
        if ranges:
            table[:] = [_checked(label, ranges.get(label, range(2))) for label in labels]
        return cls(*np.ascontiguousarray(table.T))

    @property
    def ends(self) -> Integers:
        """The largest value of each variable."""
        return self.starts + self.strides * (self.sizes - 1)

    @property
    def is_bit(self) -> NDArray[np.bool_]:
        """Which variables are never anything but 0 or 1."""
        return (self.starts >= 0) & (self.ends <= 1)

    @property
    def is_spin(self) -> NDArray[np.bool_]:
        return (self.starts == -1) & (self.strides == 2) & (self.sizes == 2)

    def encoding(self) -> Encoding:
        """Return the indices as bits."""
        return Encoding.between(np.zeros_like(self.sizes), self.sizes - 1)

    def values(self, indices: NDArray[Any]) -> Integers:
        """Return the values that have these indices."""
        return self.starts + self.strides * indices

    def indices(self, values: NDArray[Any]) -> Integers:
        """Undo `values`. Any other number counts as the next lower value, or else as the least."""
        return np.clip((values - self.starts) // self.strides, 0, self.sizes - 1).astype(np.int64)

    def range_of(self, j: int) -> range:
        """Return the values of one variable."""
        return range(self.starts[j], self.ends[j] + 1, self.strides[j])


def _checked(label: Hashable, values: Any) -> tuple[int, int, int]:
    if not isinstance(values, range):
        raise TypeError(
            f"The domain of {label!r} must be a range, such as range(11) for 0 to 10, or "
            f"range(-1, 2, 2) for a spin; got {reprlib.repr(values)}."
        )
    if not values:
        raise ValueError(f"The domain of {label!r} is empty: {values}.")
    if values[MOST_VALUES:] or max(abs(values[0]), abs(values[-1])) >= LARGEST_VALUE:
        raise ValueError(
            f"The domain of {label!r} may have at most 2**30 values, each below 2**53 in "
            f"magnitude; got {values}."
        )
    return min(values[0], values[-1]), abs(values.step) if values[1:] else 1, len(values)
