"""HiGHS, CP-SAT and Local-MIP on a model with constraints, each in a process of its own.

All read the same MPS file, in which a product of two bits is a new bit with the usual rows. Their
times leave out the reading, and the problem itself evaluates what they return.
"""

import math
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import scipy.sparse as sp

_MOST_PRODUCTS = 200_000
# A solver that has not ended after this many times its time limit is stopped.
_PATIENCE = 6


def _highs(path: str, seconds: float) -> Any:
    import highspy

    highs = highspy.Highs()
    for name, value in {"threads": 2, "time_limit": seconds, "mip_rel_gap": 0.0}.items():
        highs.setOptionValue(name, value)
    highs.readModel(path)
    highs.run()
    return highs.getSolution().col_value


def _cp_sat(path: str, seconds: float) -> Any:
    from ortools.linear_solver.python import model_builder

    model, solver = model_builder.Model(), model_builder.Solver("sat")
    model.import_from_mps_file(path)
    solver.set_time_limit_in_seconds(seconds)
    solver.set_solver_specific_parameters("num_workers:2")
    is_solved = solver.solve(model).name in ("OPTIMAL", "FEASIBLE")
    return solver.values(model.get_variables()).to_numpy() if is_solved else []


def _local_mip(path: str, seconds: float) -> Any:
    import localmip_py

    solver = localmip_py.LocalMIP()
    solver.set_model_file(path)
    solver.set_time_limit(seconds)
    solver.run()
    return solver.get_solution() if solver.is_feasible() else []


SOLVERS = {"HiGHS": _highs, "CP-SAT": _cp_sat, "Local-MIP": _local_mip}


def values(problem: Any, seconds: float) -> list[Any]:
    """Return each solver's value, which is infinite if it has found no feasible solution."""
    if problem._pairs.nnz > _MOST_PRODUCTS:
        return ["too large"] * len(SOLVERS)
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.mps")
        _write(problem, path)
        return [_value(problem, name, path, seconds) for name in SOLVERS]


def _value(problem: Any, name: str, path: Path, seconds: float) -> Any:
    answer = path.with_name(f"{name}.npy")
    command = [sys.executable, "-m", __name__, name, path, str(seconds), answer]
    try:
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True, timeout=_PATIENCE * seconds)
    except subprocess.TimeoutExpired:
        return math.inf
    x = np.rint(np.load(answer)[: problem.n_variables]).clip(0, 1).astype(int)
    return problem.evaluate(x) if len(x) and problem.is_feasible(x) else math.inf


def _write(problem: Any, path: Path) -> None:
    import highspy

    sign, table, pairs = (
        1 if problem.sense == "min" else -1,
        problem._constraints,
        problem._pairs.tocoo(),
    )
    costs, n = sign * np.append(problem._linear, pairs.data).astype(float), problem.n_variables
    bit, is_loss = sp.eye_array(len(costs), format="csr"), costs[n:] > 0
    first, second, both = bit[pairs.row], bit[pairs.col], bit[n:]
    # A product is only held on the side toward which its cost pushes it.
    held = [(first + second - both)[is_loss], (both - first)[~is_loss], (both - second)[~is_loss]]
    rows = sp.vstack([table.matrix @ bit[:n], *held], format="csr")
    ub = np.concatenate([table.ub, np.ones(is_loss.sum()), np.zeros(2 * (~is_loss).sum())])
    lb = np.append(table.lb, np.full(len(ub) - len(table.lb), -np.inf))
    highs, size = highspy.Highs(), len(costs)
    highs.silent()
    matrix = rows.indptr.astype(np.int32), rows.indices.astype(np.int32), rows.data
    columns, kinds = (costs, np.zeros(size), np.ones(size)), np.ones(size, np.int32)
    by_rows, minimise = int(highspy.MatrixFormat.kRowwise), int(highspy.ObjSense.kMinimize)
    highs.passModel(
        size, len(lb), rows.nnz, by_rows, minimise, 0.0, *columns, lb, ub, *matrix, kinds
    )
    highs.writeModel(os.fspath(path))


if __name__ == "__main__":
    np.save(sys.argv[4], np.array(SOLVERS[sys.argv[1]](sys.argv[2], float(sys.argv[3])), float))
