"""The memory layout in which the GPU's warps read a sparse graph.

A *task* is the work that a warp does at once. It is up to 32 nodes of one colour, with one lane for
each. If the degrees are high it has fewer nodes, and 2 to 32 lanes share the edges of each. The
first lane of a node *leads*: it alone writes the node's result.

An *entry* encodes an edge as 2 times the neighbour, plus 1 if the weight is negative. A lane loads
four entries at a time, a *quad*. The quads of the 32 lanes are adjacent in memory and form a *row*,
so that the warp's loads coalesce.
"""

from typing import NamedTuple

import numpy as np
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


class Tasks(NamedTuple):
    """The tasks of a graph, in arrays on the device. The annealing kernels only read them."""

    bounds: NDArray[np.uint32]
    """Shape (n_colours + 1,): the tasks of colour c are ``bounds[c]`` to ``bounds[c + 1] - 1``."""
    headers: NDArray[np.uint32]
    """Shape (4 * n_tasks,): each task's start, end, lanes per node and highest degree.

    The start and the end are positions in `entries`, counted in quads.
    """
    entries: NDArray[np.unsignedinteger]
    """The rows of all tasks, flattened, as uint16 or uint32.

    In the first row of a task, each lane's quad is (node, degree, whether the lane leads, 0). The
    other rows hold entries, padded with edges from the node to itself.
    """
    rungs: NDArray[np.uint16]
    """`Ladder.rungs`. All nodes of a task are at the temperature of its highest degree."""


class Layout(NamedTuple):
    """The tasks on the device, with a host copy of their bounds and the graph's highest degree."""

    tasks: Tasks
    bounds: NDArray[np.uint32]
    top_degree: int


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
    nodes, firsts, headers, bounds = _tasks_of(graph)
    n_tasks, top_degree = len(headers), int(headers[0, 3])
    # Narrow entries keep twice as much of the graph in the cache.
    dtype = np.uint16 if max(2 * graph.n_variables, top_degree) < 1 << 16 else np.uint32
    # The kernels load the next row while they use the current one, so one spare row follows the
    # last.
    size = 4 * (int(headers[n_tasks - 1, 1]) + WARP)
    entries = device.empty((size,), dtype)
    tasks = Tasks(*device.upload((bounds, headers.ravel(), entries, rungs)))
    weights = device.empty((size * weighted,), np.float32)
    order = device.upload((nodes, firsts))
    device.for_each(_write_entries, WARP * n_tasks, on_device, *order, tasks, weights)
    return Layout(tasks, bounds, top_degree), weights


@per_graph
def _tasks_of(graph: Couplings) -> tuple[NDArray[np.uint32], ...]:
    """Return `Colouring.nodes`, and the three arrays of `_split_into_tasks` in their used parts."""
    colouring = colour(graph)
    headers = np.empty((graph.n_variables, 4), np.uint32)
    firsts = np.zeros(graph.n_variables + 1, np.uint32)
    bounds = np.zeros(len(colouring.bounds), np.uint32)
    _split_into_tasks(colouring, headers, firsts, bounds)
    return colouring.nodes, firsts[: bounds[-1] + 1].copy(), headers[: bounds[-1]].copy(), bounds


@Kernel
def _split_into_tasks(
    colouring: Colouring,
    headers: NDArray[np.uint32],
    firsts: NDArray[np.uint32],
    bounds: NDArray[np.uint32],
) -> None:
    """Split the nodes of each colour into tasks.

    Parameters
    ----------
    headers : uint32 array of shape (n_variables, 4)
        Written, one row for each task; see `Tasks.headers`.
    firsts : uint32 array of shape (n_variables + 1,)
        Zero on entry. Written: where each task starts in ``colouring.nodes``.
    bounds : uint32 array of shape (n_colours + 1,)
        Zero on entry. Written; see `Tasks.bounds`.
    """
    task = end = np.int64(0)
    for c in range(1, bounds.size):
        while firsts[task] < colouring.bounds[c]:
            degree, lanes_per_node = np.int64(colouring.degrees[firsts[task]]), 1
            while lanes_per_node < WARP and lanes_per_node * _ENTRIES_PER_LANE < degree:
                lanes_per_node *= 2
            start, end = end, end + WARP * (1 - (-degree // (4 * lanes_per_node)))
            header = headers[task]
            header[0], header[1], header[2], header[3] = start, end, lanes_per_node, degree
            firsts[task + 1] = min(firsts[task] + WARP // lanes_per_node, colouring.bounds[c])
            task += 1
        bounds[c] = task


@inline
def _write_entries(
    item: int,
    arguments: tuple[Couplings, NDArray[np.uint32], NDArray[np.uint32], Tasks, NDArray[np.float32]],
) -> None:
    """Write the quads of one lane of one task to ``tasks.entries``. A thread owns one such lane.

    ``nodes`` is `Colouring.nodes`, and ``firsts``, of shape (n_tasks + 1,), says where each task
    starts in it. ``weights`` is either empty or shaped like the entries, and is written too. Lanes
    that are left over repeat the task's last node, but do not lead.
    """
    graph, nodes, firsts, tasks, weights = arguments
    task, lane, entries = item // WARP, item % WARP, tasks.entries
    start, end, lanes_per_node, _ = load_four(tasks.headers, task)
    head, k, member = start + lane, firsts[task] + lane // lanes_per_node, lane % lanes_per_node
    node = nodes[min(k, firsts[task + 1] - 1)]
    edge, last = np.int64(graph.indptr[node]), np.int64(graph.indptr[node + 1])
    entries[4 * head], entries[4 * head + 1], entries[4 * head + 3] = node, last - edge, 0
    entries[4 * head + 2] = member == 0 and k < firsts[task + 1]
    edge += member
    for row in range(head + WARP, end, WARP):
        for at in range(4 * row, 4 * row + 4):
            weight = graph.weights[edge] if edge < last else 0
            entries[at] = 2 * (graph.neighbours[edge] if edge < last else node) + (weight < 0)
            if weights.size:
                weights[at] = weight
            edge += lanes_per_node
