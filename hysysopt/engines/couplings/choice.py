"""Choosing the annealing kernel that is fastest for a graph and a device."""

from importlib import import_module

import numpy as np
from numpy.typing import NDArray

from hysysopt.device.clock import compiling
from hysysopt.device.cpu import Device
from hysysopt.engines.couplings.base import Sweeper, is_scattered
from hysysopt.forms.couplings import Couplings


def sweeper_for(
    graph: Couplings, temperatures: NDArray[np.float64], device: Device, *, by_degree: bool
) -> Sweeper:
    """Return the fastest kernel that supports a graph, set up for these temperatures."""
    names = fastest_first(graph, device)
    offers = (offer_of(name, graph, temperatures, device, by_degree=by_degree) for name in names)
    return next(filter(None, offers))


def fastest_first(graph: Couplings, device: Device) -> tuple[str, ...]:
    """Return the names of the kernels to try, in order. Only "float_sums" supports any weights."""
    n = graph.n_variables
    if is_dense(graph) or (device.name == "cpu" and is_scattered(graph)):
        return "local_fields", "multispin", "float_sums"
    if len(graph.weights) / n >= max(64, n / 16):
        return "multispin", "local_fields", "float_sums"
    return "multispin", "float_sums"


def is_dense(graph: Couplings) -> bool:
    """Return whether a graph is best stored as a matrix."""
    return len(graph.weights) / graph.n_variables >= max(128, graph.n_variables / 4)


def offer_of(
    name: str,
    graph: Couplings,
    temperatures: NDArray[np.float64],
    device: Device,
    *,
    by_degree: bool = False,
) -> Sweeper | None:
    """Return the named kernel set up for a graph, or None if it does not support the graph.

    A temperature of 0 is appended for the quench. With ``by_degree``, a node's temperature depends
    on its degree; see the module `hubs`.
    """
    with compiling():
        module = import_module(f"{__package__}.{name}_{device.name.partition(':')[0]}")
    return module.sweeper(graph, np.append(temperatures, 0.0), device, by_degree=by_degree)
