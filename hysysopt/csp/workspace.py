"""Allocates the arrays of a tree search on its device, and launches its rounds."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from hysysopt.csp.phases import Phase
from hysysopt.csp.problem import FlatZincProblem
from hysysopt.csp.program import Program
from hysysopt.csp.tree import Arrays, Plan, search_at_home
from hysysopt.device.blocks import WARP
from hysysopt.device.cpu import Device

MOST_SHARED_BYTES = 14 * 1024
"""The largest size of a worker's cells for which they are put in shared memory.

With larger ones, not all the workers would fit on the multiprocessors of a Hopper GPU.
"""
# The kernel uses 128 registers per thread, so a multiprocessor can run no more warps at once.
_WORKERS_PER_MULTIPROCESSOR = 16
# The ceiling on the memory of a search. Stacks are sized for the deepest search that there could
# be, but only the part in use is touched.
MOST_BYTES = 1 << 33
# If memory is short, there are fewer workers, so that each stack can have this many levels.
_ASSURED_DEPTH = 1024
_FOUND_BYTES, _MOST_SLOTS = 1 << 23, 4096


class Workspace:
    """The device arrays of all workers. A worker is a CPU thread, or a GPU block of one warp."""

    def __init__(
        self,
        problem: FlatZincProblem,
        phases: list[Phase],
        program: Program,
        n_slots: int,
        has_lns: bool,
        device: Device,
    ) -> None:
        self._device, n = device, problem.n_variables
        self._shared_bytes = program.root.nbytes * (program.root.nbytes <= MOST_SHARED_BYTES)
        n_saved = -(-(program.layout.saved_end - program.layout.saved) // WARP) * WARP
        most_depth, n_roles = program.most_depth + 2, 1 + has_lns
        if device.name == "cpu":
            wanted = n_roles * device.n_threads
        else:
            wanted = cast("Any", device).n_multiprocessors * _WORKERS_PER_MULTIPROCESSOR
        n_cells = device.spare_memory() // 4
        assured = min(most_depth, _ASSURED_DEPTH) * n_saved + len(program.root) + n
        self.n_workers = count = max(min(wanted, n_cells // assured), n_roles)
        self.n_in_lns = count // 2 * has_lns
        self.n_slots = max(min(n_slots, _MOST_SLOTS, _FOUND_BYTES // (4 * count * (n + 1))), 1)
        depth = max(min(most_depth, n_cells // (count * n_saved)), 2)
        sources = program.views[problem._views].astype(np.int32)
        self._arrays = Arrays(
            device.upload(program.code),
            device.upload(program.root),
            device.upload(sources),
            device.upload(_choices(problem, phases)),
            device.empty((count, len(program.root)), np.int32),
            device.empty((count, depth, n_saved), np.int32),
            device.empty((count, self.n_slots, n), np.int32),
        )

    def run(
        self, turns: NDArray[np.void], incumbent: NDArray[np.int32], plan: Plan
    ) -> NDArray[np.void]:
        """Run one round for these WORKER records, and return the records as it has left them."""
        device: Any = self._device
        job = device.upload(turns), self._arrays, incumbent, plan
        if device.name != "cpu" and self._shared_bytes:
            from hysysopt.csp.tree_cuda import KERNEL

            device.launch(KERNEL, len(turns), WARP, (job,), self._shared_bytes)
        else:
            device.for_each_block(search_at_home, len(turns), device.fitting_block_size(WARP), *job)
        return device.download(job[0])

    def first_of(self, turn: int) -> NDArray[np.int64]:
        """Return the solution in a turn's first slot, with shape (1, n_variables)."""
        return self._device.download(self._arrays.found[turn][:1]).astype(np.int64)

    def all_of(self, counts: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the first ``counts[turn]`` solutions of each turn, one solution in each row."""
        found = self._device.download(self._arrays.found[: len(counts)])
        return found[np.arange(self.n_slots) < counts[:, None]].astype(np.int64)


def _choices(problem: FlatZincProblem, phases: list[Phase]) -> NDArray[np.int32]:
    """Return the variables that large-neighbourhood search may fix, as numbers in the model.

    They are those of the search annotations, or else of the first phase, but never the objective.
    """
    terms = {view: term for term, view in enumerate(problem._views)}
    views = [problem._views[term] for term in problem._model.labelled_terms()]
    views = views or [view for phase in phases[:1] for view in phase.views]
    kept = (view for view in dict.fromkeys(views) if view != problem._goal & ~1 and view in terms)
    return np.array([terms[view] for view in kept], np.int32)
