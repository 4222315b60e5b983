"""A program's integers as bits, in which the parts of a search pass solutions to each other."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hysysopt.forms.programs.program import Integers


class Encoding(NamedTuple):
    """Variable j is ``lower[j]`` plus the steps of its bits that are 1.

    Its steps are 1, 2, 4 and so on, and the last is cut so that they add up to its range. So every
    pattern of bits is within the bounds. Bit j is the first of variable j, and the further bits
    follow all those. A program over bits is therefore its own encoding.
    """

    lower: Integers
    variables: Integers
    steps: Integers
    """(n_bits,), like ``variables``."""

    @classmethod
    def between(cls, lower: Integers, upper: Integers) -> Self:
        """Return the encoding of variables with these bounds."""
        ranges = upper - lower
        variables, steps = [np.arange(len(ranges))], [np.minimum(ranges, 1)]
        for power in range(1, int(ranges.max(initial=0)).bit_length()):
            variables.append(np.flatnonzero(ranges >= 1 << power))
            steps.append(np.minimum(ranges[variables[-1]] + 1 - (1 << power), 1 << power))
        return cls(lower, np.concatenate(variables), np.concatenate(steps))

    def values(self, bits: NDArray[Any]) -> Integers:
        """Return the values (k, n_variables) of a stack of zeros and ones (k, n_bits)."""
        n = len(self.lower)
        values = self.lower + bits[:, :n] * self.steps[:n]
        np.add.at(values.T, self.variables[n:], (bits[:, n:] * self.steps[n:]).T)
        return values

    def identity(self, bits: NDArray[Any]) -> bytes:
        """Return bytes that two solutions in bits share only if they have the same values."""
        is_own = len(self.steps) == len(self.lower) and self.steps.all()
        return np.packbits(bits if is_own else self.bits(self.values(bits[None]))).tobytes()

    def bits(self, values: NDArray[Any]) -> NDArray[np.uint8]:
        """Undo `values`."""
        left, bits = values - self.lower, np.empty((len(values), len(self.steps)), np.uint8)
        ends = np.append(np.flatnonzero(np.diff(self.variables) <= 0) + 1, len(self.steps))
        starts = np.append(0, ends[:-1])
        # Each run of rising variables has one bit of each. The last bits are decided first.
        for power, (start, end) in reversed(list(enumerate(zip(starts, ends, strict=True)))):
            variables = self.variables[start:end]
            bits[:, start:end] = left[:, variables] >= 1 << power
            left[:, variables] -= bits[:, start:end] * self.steps[start:end]
        return bits
