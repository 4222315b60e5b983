"""The memory layout in which the GPU's warps read a sparse graph.

A *task* is the work that a warp does at once. It is up to 32 nodes of one colour, with one lane for
each. If the degrees are high it has fewer nodes, and 2 to 32 lanes share the edges of each. The
first lane of a node *leads*: it alone writes the node's result.

A node's *position* is its place in the order of a sweep. The kernels keep the nodes' words in that
order, so that those of a task are adjacent. An *entry* encodes an edge as 2 times the neighbour's
position, plus 1 if the weight is negative. A lane loads four entries at a time, a *quad*. The quads
of the 32 lanes are adjacent in memory and form a *row*, so that the warp's loads coalesce.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint32
from numpy.typing import NDArray

from hysysopt.device.blocks import WARP
from hysysopt.device.compiling import Kernel, inline
from hysysopt.device.gpu import Gpu
from hysysopt.device.warps import load_four
from hysysopt.engines.couplings.colouring import Colouring, colour
from hysysopt.forms.couplings import Couplings
from hysysopt.forms.per_graph import per_graph

# A node gets more lanes, up to a whole warp, until none has more entries than this. With smaller
# shares, adding up the lanes' results would cost more than it saves.
_ENTRIES_PER_LANE = 12


class Header(NamedTuple):
    """What all lanes of a task share."""

    start: uint32
    end: uint32
    """The task's quads in `Tasks.entries` are ``start`` to ``end - 1``."""
    top_degree: uint32
    log_lanes: uint32
    """Each node has ``2**log_lanes`` lanes."""
    first_position: uint32
    last_position: uint32
    """Lanes that are left over repeat the last node, but do not lead."""


class Tasks(NamedTuple):
    """The tasks of a graph, in arrays on the device. The annealing kernels only read them."""

    bounds: NDArray[np.uint32]
    """Shape (n_colours + 1,): the tasks of colour c are ``bounds[c]`` to ``bounds[c + 1] - 1``."""
    headers: NDArray[np.uint32]
    """Shape (8 * n_tasks,): the fields of each task's `Header`, and two spare words."""
    entries: NDArray[np.unsignedinteger]
    """The rows of all tasks, flattened, as uint16 or uint32.

    A node's entries are padded with edges from it to itself.
    """
    degrees: NDArray[np.uint32]
    """Shape (n_variables,): the degree of the node at each position."""
    rungs: NDArray[np.uint16]
    """`Ladder.rungs`. All nodes of a task are at the temperature of its highest degree."""
    positions: NDArray[np.uint32]
    """Shape (n_variables + 1,): the position of each node. The ghost spin stays last."""


class Layout(NamedTuple):
    """The tasks on the device, and what the host needs to know of them."""

    tasks: Tasks
    n_tasks: int
    most_tasks: int
    """The number of tasks in the colour that has most."""
    top_degree: int
    nodes: NDArray[np.uint32]
    """Shape (n_variables,): the node at each position."""


def lay_out(
    graph: Couplings,
    on_device: Couplings,
    rungs: NDArray[np.uint16],
    device: Gpu,
    *,
    weighted: bool,
) -> tuple[Layout, NDArray[np.float32]]:
    """Return a graph's tasks, and the weight of each entry in an array on the device.

    ``on_device`` is the device's copy of ``graph``, with the weights that the kernel is to read.
    The weights returned are empty unless ``weighted``.
    """
    colouring, positions, headers, bounds = _tasks_of(graph)
    # Narrow entries keep twice as much of the graph in the cache.
    dtype = np.uint16 if 2 * graph.n_variables < 1 << 16 else np.uint32
    # The kernels load the next row while they use the current one, so one spare row follows the
    # last.
    size = 4 * (int(headers[-1, 1]) + WARP)
    entries, degrees = device.empty((size,), dtype), colouring.degrees
    tasks = Tasks(*device.upload((bounds, headers.ravel(), entries, degrees, rungs, positions)))
    weights, nodes = device.empty((size * weighted,), np.float32), device.upload(colouring.nodes)
    device.for_each(_write_entries, WARP * len(headers), on_device, nodes, tasks, weights)
    most_tasks = int(np.diff(bounds).max())
    return Layout(tasks, len(headers), most_tasks, int(degrees[0]), colouring.nodes), weights


@inline
def header_of(tasks: Tasks, task: uint32) -> Header:
    """Load a task's header, which is two groups of four words."""
    start, end, top_degree, log_lanes = load_four(tasks.headers, uint32(2 * task))
    first_position, last_position, _, _ = load_four(tasks.headers, uint32(2 * task + 1))
    return Header(start, end, top_degree, log_lanes, first_position, last_position)


@per_graph
def _tasks_of(
    graph: Couplings,
) -> tuple[Colouring, NDArray[np.uint32], NDArray[np.uint32], NDArray[np.uint32]]:
    """Return the colouring, and the positions, headers and bounds of `Tasks`."""
    colouring = colour(graph)
    positions = np.arange(graph.n_variables + 1, dtype=np.uint32)
    positions[colouring.nodes] = positions[:-1].copy()
    headers = np.zeros((graph.n_variables, 8), np.uint32)
    bounds = np.zeros(len(colouring.bounds), np.uint32)
    _split_into_tasks(colouring, headers, bounds)
    return colouring, positions, headers[: bounds[-1]].copy(), bounds


@Kernel
def _split_into_tasks(
    colouring: Colouring, headers: NDArray[np.uint32], bounds: NDArray[np.uint32]
) -> None:
    """Split the nodes of each colour into tasks.

    Parameters
    ----------
    headers : uint32 array of shape (n_variables, 8)
        Written, one row for each task; see `Header`.
    bounds : uint32 array of shape (n_colours + 1,)
        Zero on entry. Written; see `Tasks.bounds`.
    """
    task = end = position = np.int64(0)
    for c in range(1, bounds.size):
        while position < colouring.bounds[c]:
            degree, log_lanes = np.int64(colouring.degrees[position]), 0
            while 1 << log_lanes < WARP and _ENTRIES_PER_LANE << log_lanes < degree:
                log_lanes += 1
            per_row = 4 << log_lanes
            start, end = end, end + WARP * ((degree + per_row - 1) // per_row)
            first, position = position, min(position + (WARP >> log_lanes), colouring.bounds[c])
            for k, field in enumerate((start, end, degree, log_lanes, first, position - 1)):
                headers[task, k] = field
            task += 1
        bounds[c] = task


@inline
def _write_entries(
    item: int, arguments: tuple[Couplings, NDArray[np.uint32], Tasks, NDArray[np.float32]]
) -> None:
    """Write the quads of one lane of one task to ``tasks.entries``. A thread owns one such lane.

    ``nodes`` is `Colouring.nodes`. ``weights`` is either empty or shaped like the entries, and is
    written too.
    """
    graph, nodes, tasks, weights = arguments
    header, lane = header_of(tasks, uint32(item // WARP)), item % WARP
    lanes_per_node = 1 << header.log_lanes
    node = nodes[min(header.first_position + lane // lanes_per_node, header.last_position)]
    edge, last = graph.indptr[node] + lane % lanes_per_node, np.int64(graph.indptr[node + 1])
    for row in range(header.start + lane, header.end, WARP):
        for at in range(4 * row, 4 * row + 4):
            weight = graph.weights[edge] if edge < last else 0
            neighbour = graph.neighbours[edge] if edge < last else node
            tasks.entries[at] = 2 * tasks.positions[neighbour] + (weight < 0)
            if weights.size:
                weights[at] = weight
            edge += lanes_per_node
