"""The temperatures for a program: a wide guess at first, and then what each anneal has measured."""

import math

import numpy as np
from numpy.typing import NDArray

from hysysopt.engines.temperatures import Temperatures
from hysysopt.forms.programs.layout import Layout

# The first anneal starts at this share of a typical delta, and ends at this share of a small term,
# but spans no more than this factor.
_HOT, _COLD, _WIDEST = 0.5, 0.1, 1e4
# Later anneals start where a sweep makes this many uphill moves for each variable that is not at
# its most common value. They end where it makes this many in all, or else a factor below the last
# gain.
_HOT_MOVES, _COLD_MOVES, _BELOW_GAINS = 0.35, 0.3, 3.0
# An end moves outward by at most this factor after each anneal. The ends stay this factor apart.
_LARGEST_CHANGE, _NARROWEST = 2.0, 3.0
# Terms in three or more variables freeze within a narrow band of temperatures, as in the p-spin
# glass. These shares of the trials go uphill at its ends, which are at least this factor apart.
_GLASS_HOT_RATE, _GLASS_COLD_RATE, _NARROWEST_GLASS = 0.08, 0.004, 1.5


def guessed_temperatures(layout: Layout) -> Temperatures:
    """Return ends that are wide enough for most programs, from the sizes of their cost's terms."""
    n, n_soft, entries = layout.n_variables, len(layout.rows.soft_weights), layout.entries
    is_soft = entries.rows < n_soft
    weights = layout.rows.soft_weights[entries.rows[is_soft]].astype(float)
    soft = np.append(entries.coefficients[is_soft] * weights, layout.terms.entries["weight"])
    parts = [np.abs(each, dtype=float) for each in (layout.linear, layout.pairs.weights, soft)]
    if not any(each.any() for each in parts):
        return Temperatures(1.0, 1.0)
    n_grouped = len(layout.structure.groups.indices)
    share_of_ones = (float(layout.structure.first_ones[-1]) + (n - n_grouped) / 2) / n
    hot = _HOT * (parts[0].sum() + share_of_ones * parts[1].sum() + parts[2].sum() / 2) / n
    small = min(np.quantile(each[each > 0][::7], 0.1) for each in parts if each.any())
    hot = max(hot, _HOT * small)
    return Temperatures(hot, min(max(_COLD * small, hot / _WIDEST), hot / _NARROWEST**2))


def measured_temperatures(
    columns: NDArray[np.float64],
    uphill: NDArray[np.int64],
    n_active: int,
    n_choices: float,
    last_gain: float | None,
    hottest: float,
) -> Temperatures:
    """Return the ends of the next anneal, given the temperatures of the last one.

    ``uphill`` (n_columns, 2) has the sweeps that were counted at each, and their uphill moves.
    ``n_active`` variables of the best solution are not at the most common value. ``last_gain`` is
    the lowest temperature at which a feasible solution improved. A sweep tries one of each
    variable's ``n_choices`` moves.
    """
    hot, cold = columns[0], columns[-1]
    is_counted = uphill[:, 0] > 0
    if is_counted.sum() < 2:
        return Temperatures(hot, cold)
    temperatures, (n_sweeps, n_moves) = columns[is_counted], uphill[is_counted].T
    # The rate should fall with the temperature. Sorting it so removes most of the noise.
    rates = np.sort(n_moves / n_sweeps)[::-1]
    too_hot = temperatures[rates >= _HOT_MOVES * max(n_active, 8)]
    hot = too_hot[-1] if too_hot.size else min(_LARGEST_CHANGE * hot, hottest)
    frozen = temperatures[n_choices * rates <= _COLD_MOVES]
    # Changing penalties keep some moves going at any temperature, so the rate may stay too high.
    fruitless = math.sqrt(cold) * math.sqrt(last_gain / _BELOW_GAINS) if last_gain else cold
    cold = max(frozen[0] if frozen.size else 0.0, fruitless, cold / _LARGEST_CHANGE)
    return Temperatures(float(hot), float(min(cold, hot / _NARROWEST)))


def band_of_a_glass(
    columns: NDArray[np.float64], rates: NDArray[np.float64], hottest: float
) -> Temperatures:
    """Return the ends of the next anneal, given the share of uphill flips at each of the last."""
    rates = np.maximum(np.sort(rates)[::-1], 1e-9)
    too_hot, frozen = columns[rates >= _GLASS_HOT_RATE], columns[rates <= _GLASS_COLD_RATE]
    # Beyond the last range, a rate is taken to grow as the square of the temperature.
    shortfalls = np.sqrt([_GLASS_HOT_RATE / rates[0], rates[-1] / _GLASS_COLD_RATE])
    warmer, colder = np.minimum(shortfalls, _LARGEST_CHANGE)
    hot = too_hot[-1] if too_hot.size else min(warmer * columns[0], hottest)
    cold = frozen[0] if frozen.size else columns[-1] / colder
    return Temperatures(float(hot), float(min(cold, hot / _NARROWEST_GLASS)))
