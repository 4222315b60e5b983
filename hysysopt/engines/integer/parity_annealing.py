"""Population annealing of a polynomial of bits without constraints, in the CPU's SIMD lanes.

This is the kernel of `couplings.float_sums`, with parities in place of edges.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy import float32, int64, uint32, uint64
from numpy.typing import NDArray

from hysysopt.device import vectors
from hysysopt.device.bit_operations import count_ones
from hysysopt.device.compiling import Kernel
from hysysopt.device.cpu import Device
from hysysopt.device.rng import exponentials
from hysysopt.engines.couplings.base import rests
from hysysopt.engines.couplings.engine import PackedEngine
from hysysopt.engines.couplings.float_sums import Thresholds, noisy_sums
from hysysopt.engines.couplings.sweeper_cpu import CpuProgram, CpuSweeper, next_chance
from hysysopt.engines.integer.temperatures import band_of_a_glass, guessed_temperatures
from hysysopt.engines.schedule import Segment, sweep_of
from hysysopt.engines.temperatures import Temperatures
from hysysopt.forms.form import CompiledProgram
from hysysopt.forms.programs.layout import Layout
from hysysopt.forms.programs.parities import Parities, Products, n_parities_at_most
from hysysopt.forms.programs.program import Integers
from hysysopt.forms.ranks import Ranks

_LANES = 32
# Finding the parities takes this long for each, and may take this share of a time limit.
_PARITY_SECONDS, _SHARE_OF_TIME, _MOST_PARITIES = 0.8e-6, 0.25, 4_000_000


def suits_parities(layout: Layout, time_limit: float) -> bool:
    """Return whether a program is a polynomial of bits and no more, and is not too large."""
    variables = layout.variables[:-1]
    are_bits = not variables["lower"].any() and (variables["upper"] == 1).all()
    if not are_bits or len(layout.rows.soft_weights) < len(layout.rows.lb):
        return False
    most = min(_SHARE_OF_TIME * time_limit / _PARITY_SECONDS, _MOST_PARITIES)
    has_only_terms = len(layout.terms.entries) and not len(layout.entries.rows)
    return bool(has_only_terms and n_parities_at_most(layout) <= most)


class _Tables(NamedTuple):
    parities: Parities
    """Their weights are float32, and at most 1 in magnitude."""
    thresholds: Thresholds
    uphill: NDArray[np.int64]
    """(n_packs, n_columns + 1, 2), written: the sweeps and uphill flips at each temperature."""


class ParityEngine(PackedEngine):
    """The `Engine` of a program that `suits_parities`."""

    def __init__(
        self,
        compiled: CompiledProgram,
        given: Temperatures | None,
        n_columns: int,
        wanted: int,
        device: Device,
    ) -> None:
        """``given`` are the user's temperatures. Without them, each anneal sets the next one's."""
        program, layout, n = compiled.program, compiled.layout, compiled.layout.n_variables
        self._products, self._n, self._device = Products.of(program, layout), n, device
        at_zero = program.ranks(np.zeros((1, n), int64))[1]
        self._constant = at_zero - _costs(self._products, np.zeros(n + 1, uint32))[:1]
        parities = Parities.of(self._products, n)
        self._scale = 2.0 ** -np.frexp(np.abs(parities.weights).max(initial=1))[1]
        weights = (self._scale * parities.weights).astype(float32)
        totals = np.bincount(np.arange(n).repeat(np.diff(parities.indptr)), weights, n)
        halves = (totals / 2).astype(float32), np.zeros(n_columns + 1, float32)
        uphill = np.zeros((device.n_threads, n_columns + 1, 2), int64)
        thresholds = Thresholds(*halves, exponentials())
        self._tables = _Tables(parities._replace(weights=weights), thresholds, uphill)
        score, seconds = partial(_score, self._products), 6e-9 * n + 1e-9 * len(weights)
        sweeper = CpuSweeper(CpuProgram(_anneal, self._tables, score, _LANES, seconds), device)
        super().__init__(sweeper, n, wanted, device)
        self.temperatures, self._is_given = given or guessed_temperatures(layout), bool(given)
        self._hottest = 2 * self.temperatures.hot

    def restart(self, n_replicas: int, key: uint32) -> None:
        super().restart(n_replicas, key)
        _, thresholds, uphill = self._tables
        n_sweeps, n_flips = uphill.sum(axis=0)[:-1].T
        if np.count_nonzero(n_sweeps) > 1 and not self._is_given:
            rates = n_flips[n_sweeps > 0] / (n_sweeps[n_sweeps > 0] * _LANES * self._n)
            self.temperatures = band_of_a_glass(self._columns()[n_sweeps > 0], rates, self._hottest)
        thresholds.half_temperatures[:-1] = np.minimum(self._scale * self._columns() / 2, 1e30)
        uphill[:] = 0

    def ranks(self) -> Ranks:
        """The costs that were scored are floats, which may be too coarse for a program."""
        packs = self._device.download(self._packed.holding(self._n_active)[0])
        costs = np.concatenate([_costs(self._products, each) for each in packs])[: self._n_active]
        return np.column_stack([np.zeros_like(costs), costs + self._constant])

    def _columns(self) -> NDArray[np.float64]:
        assert self.temperatures
        hot, cold = (max(end, 1e-200) for end in self.temperatures[:2])
        return np.geomspace(hot, cold, self._tables.uphill.shape[1] - 1)


@Kernel
def _anneal(
    words: NDArray[uint32], tables: _Tables, segment: Segment, pack: int, first: int, last: int
) -> None:
    """Run sweeps ``first`` to ``last - 1`` of a segment on a pack's words, (n_variables + 1,)."""
    (indptr, weights, others), thresholds, uphill = tables
    for number in range(first, last):
        sweep, n_uphill = sweep_of(segment, pack, number), 0
        half_temperature, stream = thresholds.half_temperatures[sweep.column], uint64(sweep.key)
        for j in range(words.size - 1):
            stream, chance = next_chance(stream)
            own, noise = words[j], noisy_sums(thresholds, chance, 0, half_temperature)
            sums = vectors.scaled(noise, float32(0))
            for k in range(indptr[j], indptr[j + 1]):
                is_odd = own ^ words[others[k, 0]] ^ words[others[k, 1]] ^ words[others[k, 2]]
                sums = vectors.add_where(sums, is_odd, weights[k])
            if not rests(sweep, chance, 0):
                flips = vectors.at_least(vectors.plus(sums, noise), thresholds.half_totals[j])
                words[j] = own ^ flips
                n_uphill += count_ones(flips & ~vectors.at_least(sums, thresholds.half_totals[j]))
        uphill[pack, sweep.column, 0] += 1
        uphill[pack, sweep.column, 1] += n_uphill


def _score(products: Products, words: NDArray[uint32], costs: NDArray[np.float64]) -> None:
    costs[:] = _costs(products, words)


def _costs(products: Products, words: NDArray[uint32]) -> Integers:
    costs = np.zeros(_LANES, int64)
    _add_products(products, words, costs)
    return costs


@Kernel
def _add_products(products: Products, words: NDArray[uint32], costs: Integers) -> None:
    """Add the exact sum of the products in each replica of a pack to ``costs``, of shape (32,)."""
    weights, bits, starts, strides = products
    for k in range(weights.size):
        a, b, c, d = words[bits[k, 0]], words[bits[k, 1]], words[bits[k, 2]], words[bits[k, 3]]
        s, t, u, v = starts[k, 0], starts[k, 1], starts[k, 2], starts[k, 3]
        e, f, g, h = strides[k, 0], strides[k, 1], strides[k, 2], strides[k, 3]
        weight = weights[k]
        for lane in range(costs.size):
            left = (s + (e & -(a >> lane & 1))) * (t + (f & -(b >> lane & 1)))
            right = (u + (g & -(c >> lane & 1))) * (v + (h & -(d >> lane & 1)))
            costs[lane] += weight * left * right
