"""The moves that annealing tries. Each keeps every group satisfied.

- A *step* changes a variable that is in no group.
- An *exchange* sets a variable of a group, and clears another. In a one-hot group this is a change
  of value.
- Either may be *paired* with a second of its kind, which offsets it in its label. Two paired
  exchanges are a swap: two jobs trade machines. That keeps two crossing sets of one-hot groups.
"""

from typing import Any, NamedTuple

from numpy import uint32
from numpy.typing import NDArray

from hysysopt.device.bit_operations import highest_one
from hysysopt.device.compiling import inline, signed
from hysysopt.device.rng import below, draw
from hysysopt.forms.programs.deltas import Move, single
from hysysopt.forms.programs.layout import Layout

# The search for the partner of a paired move looks at no more variables than this.
_LONGEST_SCAN = 128


class Candidates(NamedTuple):
    """What a replica draws its moves from. The shapes are those of one replica's row."""

    ones: NDArray[uint32]
    """The variables that are 1 in each group, from ``first_ones[group]`` on."""
    core: NDArray[uint32]
    """(n_variables,): the start holds the *core*, in the order of `Structure.order`.

    Those are the variables that have changed lately. The others are frozen, and rarely tried.
    """
    n_before: NDArray[uint32]
    """(n_variables + 1,): how many of the core come before each place of `Structure.order`."""


@inline
def proposal(
    layout: Layout, x: Any, candidates: Candidates, j: int, key: uint32, is_paired: bool
) -> Move:
    """Return a move of variable j. Its first step is 0 if there is none."""
    own, none = layout.variables[j], layout.linear.size - 1
    if own.group < 0:
        step = _step(own, x[j], key)
        if not (is_paired and step and own.label >= 0):
            return single(layout, j, step)
        i, other_step = _partner(layout, x, candidates, j, step * own.sign, key)
        return Move((j, none, i, none), (step * (i != none), 0, other_step, 0))
    if x[j]:
        return single(layout, j, 0)
    first_ones = layout.structure.first_ones
    first = signed(first_ones[own.group])
    count = first_ones[own.group + 1] - first
    if not count:
        return single(layout, j, 0)
    cleared = signed(candidates.ones[first + below(key, count)])
    vacated, cells = layout.variables[cleared].label, layout.structure.cells
    if not (is_paired and own.label >= 0 and vacated >= 0 and cells.size):
        return Move((j, cleared, none, none), (1, -1, 0, 0))
    i = _partner(layout, x, candidates, j, signed(own.sign), key)[0]
    group = layout.variables[i].group
    if group >= 0 and group != own.group and x[i]:
        successor = signed(cells[group * (layout.structure.label_starts.size - 1) + vacated])
        if successor >= 0 and not x[successor]:
            return Move((j, cleared, i, successor), (1, -1, -1, 1))
    return single(layout, j, 0)


@inline
def _step(variable: Any, value: int, key: uint32) -> int:
    """Return a random step within the bounds. Its size is 1, 2, 4 or so on, mostly a small one."""
    below_it, above_it = value - variable.lower, variable.upper - value
    if below_it + above_it <= 1:
        return above_it - below_it
    n_powers = highest_one(below_it + above_it) + 1
    size = 1 << min(below(draw(key, 1), n_powers), below(draw(key, 2), n_powers))
    return min(size, above_it) if above_it and (key & 1 or not below_it) else -min(size, below_it)


@inline
def _partner(
    layout: Layout, x: Any, candidates: Candidates, j: int, effect: int, key: uint32
) -> tuple[int, int]:
    """Return a variable of the core with j's label, and its step, which opposes ``effect`` there.

    It is in a group only if j is. Without such a variable, return "none" and 0.
    """
    own, starts = layout.variables[j], layout.structure.label_starts
    first = signed(candidates.n_before[starts[own.label]])
    end = signed(candidates.n_before[starts[own.label + 1]])
    place = first + below(draw(key, 0), end - first)
    for _ in range(min(end - first, _LONGEST_SCAN)):
        i, place = candidates.core[place], place + 1 if place + 1 < end else first
        if own.group >= 0:
            if x[i]:
                return signed(i), -1
            continue
        other = layout.variables[i]
        step = min(max(-effect * other.sign, other.lower - x[i]), other.upper - x[i])
        if step and i != j and other.group < 0:
            return signed(i), step
    return layout.linear.size - 1, 0
