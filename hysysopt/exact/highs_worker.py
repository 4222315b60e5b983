"""The process in which HiGHS runs. `highs` starts this file as a script.

It imports nothing of hysysopt, so that it starts quickly. It reads pickled tasks from its standard
input, writes pickled messages to its standard output, and ends as soon as its input does.
"""

import math
import os
import pickle
import sys
import threading
from queue import SimpleQueue
from time import monotonic
from typing import Any, BinaryIO

import highspy
import numpy as np

# HiGHS checks for an interruption after each round of cuts at the root, and several times at each
# later node. These are the estimated seconds between two such checks, for each entry of the model.
_ROOT_SECONDS, _NODE_SECONDS = 8e-6, 1.5e-6
_ITERATION_SECONDS = 1e-8
"""The same for one iteration of the simplex method."""
_OVERHEAD_ENTRIES = 200
"""These are added to a model's entries, for the work that does not depend on its size."""
_AFTER_FIRST = 1.5
"""A task may go on until this many times the time that its first solution took."""


def main() -> None:
    """Solve tasks until the input ends."""
    # Anything that a library prints must not get among the messages.
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    tasks: SimpleQueue[dict[str, Any]] = SimpleQueue()
    threading.Thread(target=_listen, args=(tasks,)).start()
    try:
        while True:
            _solve(tasks.get(), output)
    finally:
        os._exit(1)


def _listen(tasks: SimpleQueue[dict[str, Any]]) -> None:
    try:
        while True:
            tasks.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def _solve(task: dict[str, Any], output: BinaryIO) -> None:
    def send(**message: Any) -> None:
        pickle.dump(message, output)
        output.flush()

    highs, status = _loaded(task), highspy.HighsModelStatus
    n_entries, started = len(task["coefficients"]) + _OVERHEAD_ENTRIES, monotonic()
    counted, bound, limit = 0.0, -math.inf, task["most_seconds"]

    def check(event: Any) -> None:
        nonlocal counted, bound, limit
        progress = event.data_out
        counted += n_entries * (_NODE_SECONDS if progress.mip_node_count else _ROOT_SECONDS)
        seconds = monotonic() - started if task["is_timed"] else counted
        if progress.mip_dual_bound > bound:
            bound = progress.mip_dual_bound
            send(bound=bound)
        # A model that took long to give its first solution gets a while to improve on it.
        if progress.mip_primal_bound < math.inf:
            limit = min(limit, max(task["seconds"], _AFTER_FIRST * seconds))
        event.interrupt(seconds >= limit)

    highs.cbMipInterrupt.subscribe(check)
    highs.cbMipImprovingSolution.subscribe(
        lambda event: send(x=np.array(event.data_out.mip_solution))
    )
    if task["is_timed"]:
        highs.setOptionValue("time_limit", task["most_seconds"])
    elif not task["is_integer"]:
        n_iterations = task["seconds"] / _ITERATION_SECONDS / n_entries
        highs.setOptionValue("simplex_iteration_limit", int(min(n_iterations, 1e9)))
    highs.run()
    ending, solution = highs.getModelStatus(), highs.getSolution()
    is_optimal = ending == status.kOptimal
    if task["is_integer"] and is_optimal:
        send(bound=highs.getInfo().mip_dual_bound, x=np.array(solution.col_value))
    elif is_optimal:
        send(x=np.array(solution.col_value), duals=np.array(solution.row_dual))
    seconds = monotonic() - started if task["is_timed"] else counted
    send(
        is_last=True,
        is_optimal=is_optimal,
        is_infeasible=ending == status.kInfeasible,
        seconds=seconds,
    )


def _loaded(task: dict[str, Any]) -> Any:
    highs: Any = highspy.Highs()
    exactly = {"output_flag": False, "threads": 1, "mip_rel_gap": 0.0}
    for name, value in (exactly | task["options"]).items():
        highs.setOptionValue(name, value)
    n, by_rows = len(task["costs"]), int(highspy.MatrixFormat.kRowwise)
    sizes = n, len(task["lb"]), len(task["coefficients"])
    names = "costs", "lower", "upper", "lb", "ub", "starts", "columns", "coefficients"
    kinds = np.full(n, task["is_integer"], np.int32)
    sense = int(highspy.ObjSense.kMinimize)
    highs.passModel(*sizes, by_rows, sense, 0.0, *(task[name] for name in names), kinds)
    if task["start"] is not None:
        highs.setSolution(n, np.arange(n, dtype=np.int32), task["start"])
    return highs


if __name__ == "__main__":
    main()
