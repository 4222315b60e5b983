"""Generalised ballistic simulated bifurcation (Goto, Hidaka and Tatsumura, arXiv 2508.17655).

Each node is an oscillator with a position x, a momentum y and a restoring force p that fades from
1 to 0. In step m of M, with the weights J and the fields h::

    p -= (1 - A x**2) p / (M - m)
    y += (c (J x + h) - p x) dt
    x += y dt

A position stops at the walls -1 and 1, and its sign is the node's spin in the end. A step is one
matrix product, which a GPU makes far sooner than a sweep of annealing.

The method needs c = 1 / (the largest eigenvalue of J), and a step dt that is small enough for the
most negative one. Both are known for a dense spin glass, whose eigenvalues fill a semicircle.
Penalties and other structure put eigenvalues outside it, and such graphs are left to annealing.
"""

import math
from importlib import import_module
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hysysopt.device.clock import compiling
from hysysopt.device.cpu import Device
from hysysopt.engines.couplings.base import Sweeper
from hysysopt.engines.couplings.choice import is_dense
from hysysopt.forms.couplings import Couplings
from hysysopt.forms.per_graph import per_graph

# Annealing solves a smaller graph in the time that this method takes to set up.
_FEWEST_NODES = 1024
_N_SAMPLED = 128
# The sample's largest singular value may exceed that of independent weights by this factor.
_MARGIN = 1.04
# Beyond this multiple of the typical weight, int8 would be too coarse for the others.
_LARGEST_WEIGHT = 10.0
# A field beyond this multiple of the radius, as a root mean square, is a sign of penalties.
_STRONGEST_FIELD = 1.5


class Glass(NamedTuple):
    """The scales of a dense spin glass."""

    radius: float
    """The largest eigenvalue of its weights, by Wigner's semicircle law."""
    largest: float
    """The largest absolute weight, apart from the fields."""
    fields: NDArray[np.number]
    """(n_variables,): the weight of each node's edge to the ghost spin."""


def could_be_glass(graph: Couplings, device: Device) -> bool:
    """Return whether the size of a graph and the device suit this method."""
    return device.name != "cpu" and graph.n_variables >= _FEWEST_NODES and is_dense(graph)


@per_graph
def as_glass(graph: Couplings, largest: float, *, fields: NDArray[np.number]) -> Glass | None:
    """Return the scales of a graph, or None unless its weights look independent, with mean 0.

    A sample of rows is compared with the Marchenko-Pastur law for such weights.
    """
    n = graph.n_variables
    rows = np.random.default_rng(0).choice(n, _N_SAMPLED, replace=False)
    sample = (graph.matrix()[rows].toarray()[:, :n] / largest).astype(np.float32)
    products = sample @ sample.T
    mean_square = float(products.diagonal().mean())
    edge = mean_square * (_MARGIN * (1 + math.sqrt(_N_SAMPLED / n))) ** 2
    if mean_square * _LARGEST_WEIGHT**2 < n or np.linalg.eigvalsh(products)[-1] > edge:
        return None
    radius = 2 * largest * math.sqrt(mean_square)
    if np.linalg.norm(fields / radius) > _STRONGEST_FIELD * math.sqrt(n):
        return None
    return Glass(radius, largest, fields)


def bifurcation_for(graph: Couplings, glass: Glass, device: Device) -> Sweeper | None:
    """Return the kernel set up for a graph, or None if the GPU cannot run it."""
    with compiling():
        module = import_module(f"{__package__}.bifurcation_cuda")
    return module.sweeper(graph, glass, device)
