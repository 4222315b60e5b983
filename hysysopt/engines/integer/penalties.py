"""The adaptive penalties of annealing, which form an augmented Lagrangian (Hestenes, 1969).

A hard row's *penalty weight* scales the square of its level's distance from its bounds. Its
*multiplier* offsets that level, which adds a linear term. Each replica adapts both as it anneals.
They only guide the search, and never enter a solution's rank.
"""

from numpy import uint32

from hysysopt.device.blocks import own_items, sync_threads
from hysysopt.device.compiling import inline
from hysysopt.engines.integer.replicas import ProgramReplicas
from hysysopt.forms.programs.deltas import Sums, excess
from hysysopt.forms.programs.layout import Layout

# The shares by which one update changes a weight, and moves a multiplier toward its goal.
_INCREASE, _DECREASE, _MULTIPLIER_STEP = 0.03, 0.3, 0.015
# After this many updates without a feasible solution, the weights decrease half as fast.
_INFEASIBLE_UPDATES = 100
# The limits on the penalty of a typical step past a bound, as multiples of the temperature.
_LEAST_WEIGHT, _LARGEST_WEIGHT = 0.03, 1e12
# An anneal of fewer sweeps than this adapts its penalties faster, by up to this factor.
_ENOUGH_SWEEPS, _HIGHEST_SPEED = 200, 15.0


def speed_for(n_sweeps: float) -> float:
    """Return how much faster than usual the penalties must adapt to settle within an anneal."""
    return min(max(_ENOUGH_SWEEPS / n_sweeps, 1.0), _HIGHEST_SPEED)


@inline
def _overshoot(level: float, width: int) -> float:
    """Return the excess of a level, with a negative sign if it is below its bounds."""
    return max(level - width, 0.0) + min(level, 0.0)


@inline
def penalty_term(layout: Layout, state: ProgramReplicas, row: uint32, change: int) -> Sums:
    """Return the changes in a row's penalty, in whether it is violated, and in its soft cost."""
    own = state.rows[row]
    before, after = own.level, own.level + change
    if row < layout.rows.soft_weights.size:
        over = excess(after, own.width) - excess(before, own.width)
        return 0.0, 0, layout.rows.soft_weights[row] * over
    old = _overshoot(before + own.multiplier, own.width)
    new = _overshoot(after + own.multiplier, own.width)
    was_over, is_over = (before < 0) | (before > own.width), (after < 0) | (after > own.width)
    return own.weight * (new * new - old * old), is_over - was_over, 0


@inline
def update_penalties(
    layout: Layout, state: ProgramReplicas, temperature: float, speed: float, n_infeasible: int
) -> None:
    """Adapt the penalty weights and the multipliers of one replica, at a `speed_for` its anneal.

    The weight of each violated row increases, and the others decrease. While the replica is
    infeasible they decrease slowly, and ever more so the longer that lasts. So however many rows
    there are, the weights settle where all rows hold at once in some of the sweeps.
    """
    first, scales = layout.rows.soft_weights.size, layout.rows.scales
    n_rows, decrease = layout.rows.n_penalised - first, _DECREASE
    if n_infeasible:
        decrease /= n_rows * (1 + n_infeasible / _INFEASIBLE_UPDATES)
    up, down = 1 + speed * _INCREASE, 1 / (1 + decrease)
    for k in own_items(n_rows):
        own, scale = state.rows[first + k], scales[first + k]
        before, multiplier, unit = own.weight, own.multiplier, temperature / (scale * scale)
        goal = _overshoot(own.level + multiplier, own.width)
        multiplier += speed * _MULTIPLIER_STEP * (goal - multiplier)
        after = before * (up if excess(own.level, own.width) else down)
        own.weight = min(max(after, _LEAST_WEIGHT * unit, 5e-324), _LARGEST_WEIGHT * unit)
        # The linear term of the penalty is the weight times the multiplier, and must not change
        # with the weight.
        own.multiplier = multiplier * before / own.weight
    sync_threads()
