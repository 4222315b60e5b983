"""Measures the temperatures at which an anneal of a graph does its work.

The size of the weights (see `temperatures`) misleads where penalties cancel each other. So one
short anneal passes through a wide range, and is quenched at each temperature. The local minima
that it then reaches are its *inherent structures* (Stillinger and Weber, 1982).

While each has nothing in common with the last, the anneal is only sampling at random. The useful
range begins where they start to resemble each other. It ends where hardly an uphill flip is
accepted and the inherent structures have stopped improving.
"""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np
from numpy import float32, int32
from numpy.typing import NDArray

from hysysopt.device.cpu import Device
from hysysopt.device.rng import new_key
from hysysopt.engines.couplings.engine import CouplingsEngine
from hysysopt.engines.engine import Scoring
from hysysopt.engines.schedule import QUENCH, Segment
from hysysopt.engines.temperatures import Temperatures
from hysysopt.forms.couplings import Couplings

_N_COLUMNS, _N_REPLICAS, _SWEEPS_PER_COLUMN = 20, 32, 12
# The probe goes down to this share of the guessed cold end.
_COLDER = 1 / 10
# At the hot end, an inherent structure is this far from the last, as a share of the distance
# between two replicas.
_HOT_DISTANCE = 0.85
# Beyond the cold end lie these shares of the hot end's uphill flips, and of all gains.
_COLD_ACCEPTANCE, _COLD_GAINS = 0.05, 0.03
_NARROWEST = 1.5


class _Reading(NamedTuple):
    """What was measured at one temperature, as means over the replicas."""

    n_accepted: float
    """The flips in one sweep."""
    cost: float
    distance: float
    """These two are of the inherent structures. See `_HOT_DISTANCE`."""


def probe_evaluations(n_variables: int) -> int:
    """Return the evaluations that a whole `probe` takes."""
    return _N_COLUMNS * _N_REPLICAS * ((_SWEEPS_PER_COLUMN + QUENCH) * n_variables + 3)


def probe(
    graph: Couplings, guess: Temperatures, device: Device, rng: np.random.Generator
) -> Generator[int, None, Temperatures]:
    """Yield the evaluations used at each temperature, and return the range that was measured."""
    columns = np.geomspace(guess.hot, max(_COLDER * guess.cold, 1e-300), _N_COLUMNS)
    engine = CouplingsEngine(graph, columns, _N_REPLICAS, device)
    replicas = np.arange(engine.n_replicas)
    engine.restart(len(replicas), new_key(rng))

    def sweep(column: int, n_warm: int, n_steps: int) -> NDArray[np.uint32]:
        position = float32(column + 0.5), float32(0), int32(_N_COLUMNS)
        engine.advance(
            Segment(new_key(rng), int32(n_steps), int32(n_warm), *position), Scoring.EXACT
        )
        return engine.read(replicas)

    def distance(one: NDArray[np.uint32], other: NDArray[np.uint32]) -> float:
        return float(np.unpackbits((one ^ other).view(np.uint8)).sum()) / len(replicas)

    readings, last = [], None
    for column in range(_N_COLUMNS):
        before = sweep(column, _SWEEPS_PER_COLUMN - 1, _SWEEPS_PER_COLUMN - 1)
        n_accepted, quenched = distance(before, sweep(column, 1, 1)), sweep(column, 0, QUENCH)
        apart = max(distance(quenched, np.roll(quenched, 1, axis=0)), 1.0)
        moved = 1.0 if last is None else distance(quenched, last) / apart
        readings.append(_Reading(n_accepted, float(engine.ranks()[:, 1].mean()), moved))
        last = quenched
        yield probe_evaluations(graph.n_variables) // _N_COLUMNS
    return _range_of(columns, *np.transpose(readings))


def _range_of(
    columns: NDArray[np.float64],
    n_accepted: NDArray[np.float64],
    costs: NDArray[np.float64],
    distances: NDArray[np.float64],
) -> Temperatures:
    """Return the useful range, given the fields of a `_Reading` for each column."""
    start = _crossing(distances, _HOT_DISTANCE)
    # What is still accepted at the lowest temperature are the flips that cost nothing.
    uphill, gains = n_accepted - n_accepted.min(), costs - costs.min()
    end = max(
        _crossing(uphill, _COLD_ACCEPTANCE * np.interp(start, range(len(uphill)), uphill)),
        _crossing(gains, _COLD_GAINS * gains.max()),
    )
    hot, cold = np.exp(np.interp([start, end], range(len(columns)), np.log(columns))).tolist()
    return Temperatures(hot, min(cold, hot / _NARROWEST))


def _crossing(values: NDArray[np.float64], level: float) -> float:
    """Return the interpolated index at which noisy, falling values first reach a level."""
    falling = np.minimum.accumulate(values)
    after = int(np.count_nonzero(falling > level))
    if after in (0, len(values)):
        return min(after, len(values) - 1)
    return after - (level - falling[after]) / (falling[after - 1] - falling[after])
