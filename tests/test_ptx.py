"""Every CUDA kernel compiles to PTX, with no GPU.

Real fits run against a stand-in GPU that compiles what it is asked to launch, so a new kernel
is covered as soon as a fit uses it.
"""

import re
import warnings
from pathlib import Path

import numba
import numpy as np
import pytest

import hysysopt
from hysysopt import (
    QUBO,
    BinaryProblem,
    HySySOptimizer,
    Ising,
    MaxKCut,
    NeighborhoodSearch,
    OneHot,
    RandomSearchOptimizer,
    SCEOptimizer,
)
from hysysopt.core.limits import Limits
from hysysopt.core.search import Presolved
from hysysopt.csp import CSPSolver
from hysysopt.csp.problem import FlatZincProblem
from hysysopt.datasets import make_rosenbrock
from hysysopt.device import opening
from hysysopt.device.clock import Clock
from hysysopt.device.compiling import inline
from hysysopt.device.cpu import Device, is_halted
from hysysopt.device.failures import Watched, call_watched, empty_record
from hysysopt.neighborhood import KFlip, KSwap, evaluate_neighborhood
from hysysopt.sce.complexes import Work
from tests import kinds, models

pytest.importorskip("numba_cuda")
if np.lib.NumpyVersion(np.__version__) >= "2.5.0":
    pytest.skip("numba-cuda needs NumPy below 2.5", allow_module_level=True)

from cuda.core import Linker, LinkerOptions, ObjectCode
from numba import cuda

from hysysopt.device.gpu import Gpu

HOPPER = 9, 0


def linked_ptx(function, signature):
    """Return the PTX of a kernel after link-time optimisation, through which ``cuda.jit`` goes."""
    ir = cuda.compile(function, signature, cc=HOPPER, device=False, abi="numba", output="ltoir")[0]
    options = LinkerOptions(arch="sm_90", link_time_optimization=True, ptx=True)
    return Linker(ObjectCode.from_ltoir(ir), options=options).link("ptx").code.decode()


class CompilingGpu(Gpu):
    """Holds zeros in the host's memory, and runs nothing."""

    name, n_multiprocessors, capability = "cuda:0", 8, HOPPER
    __init__, __exit__ = Device.__init__, Device.__exit__
    upload, share, download, wait = Device.upload, Device.share, Device.download, Device.wait
    _free_memory = Device._free_memory

    def empty(self, shape, dtype):
        return np.zeros(shape, dtype)

    def private_rows(self, shape, dtype):
        return np.zeros(shape, dtype, order="F")

    def launch(self, kernel, blocks, threads, arguments, shared_bytes=0):
        assert threads <= kernel.largest_block
        key = kernel.function, tuple(map(numba.typeof, arguments))
        if key not in self.ptx:
            self.ptx[key] = linked_ptx(*key)


def raises(x, data, weight=3):
    if x[0] > 1:
        raise ValueError
    return weight * x[0]


def shuffle_and_evolve():
    """A whole fit would wait for evaluations that never come."""
    rng = np.random.default_rng(0)
    with SCEOptimizer(device="cuda")._searching(
        make_rosenbrock(3), Presolved(), Limits(), Clock(), rng
    ) as search:
        search._shuffle()
        search._evolver.run(Work(*search._on_device, search._plan, search._turns(1)), 1)


@pytest.fixture(scope="module")
def compiled(imagined_gpu):
    """The PTX of each kernel that these fits launch, by function and signature."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(opening, "_gpu", lambda name, *others: CompilingGpu(*others))
        patch.setattr(CompilingGpu, "ptx", {}, raising=False)
        small = [kinds.random_problem("qubo", weights, 12, seed=0) for weights in kinds.WEIGHTS]
        small.append(kinds.random_problem("qubo", "integers", 130, seed=0, density=1))
        small.append(kinds.random_problem("maxcut", "signs", 12, seed=0))
        large = [Ising(np.ones(n), {}) for n in (20_000, 40_000)] + [Ising(np.arange(20_000), {})]
        for problem in small + large:
            budget = 4096 * problem.n_variables * (100 if problem.n_variables == 130 else 1)
            HySySOptimizer(presolve=False, max_evaluations=budget, device="cuda").fit(problem)
        HySySOptimizer(device="cuda", callback=bool).fit(kinds.dense_glass(1024))
        wide = Ising(np.full(12, 2**40), {})
        tabu = HySySOptimizer(cell="tabu", presolve=False, max_evaluations=10**4, device="cuda")
        tabu.fit([small[-1], wide])
        others = [kind for kind in kinds.ON_BOTH_DEVICES if kind not in kinds.QUADRATIC]
        walked = [kinds.random_problem(kind, "integers", 30, seed=0) for kind in others]
        walked += [kinds.random_problem(kind, "reals", 30, 0) for kind in ("knapsacks", "maxsat")]
        model = models.random_case("mixed", "whole", 12, seed=0).model
        walked += [model, BinaryProblem(raises, 30)]
        walked += [kinds.random_problem(kind, "reals", 30, seed=1) for kind in kinds.PARTITIONS]
        relevance = kinds.random_problem("relevance", "reals", 30, seed=0)
        groups = [OneHot(range(k, k + 3)) for k in range(0, 30, 3)]
        coloured = QUBO(np.eye(30, k=3, dtype=int), constraints=groups)
        with warnings.catch_warnings(action="ignore"):  # Nothing runs, so nothing is feasible.
            HySySOptimizer(presolve=False, max_evaluations=200_000, device="cuda").fit(
                [*walked, relevance, coloured]
            )
            NeighborhoodSearch(device="cuda", callback=bool).fit(model)
        tabu.fit(MaxKCut(np.ones((9, 9)), 3))
        resampled = HySySOptimizer(cell="anneal", presolve=False, max_evaluations=10**8)
        resampled.set_params(device="cuda").fit(coloured)
        HySySOptimizer.from_paper(max_evaluations=5000, device="cuda").fit(small + walked)
        RandomSearchOptimizer(max_evaluations=100, device="cuda").fit(walked[-1])
        qap, order = (kinds.random_problem(kind, "integers", 9, 0) for kind in ("qap", "order"))
        NeighborhoodSearch(device="cuda", callback=bool).fit([qap, order, *small[-3:], wide])
        NeighborhoodSearch(KFlip(2), device="cuda", callback=bool).fit(small[-1])
        evaluate_neighborhood(qap, range(9), KSwap(3), device="cuda")
        shuffle_and_evolve()
        for n in 1, 5000:  # In shared memory, and too large for it.
            flags = "".join(f"var bool: b{i};" for i in range(n))
            CSPSolver(device="cuda", callback=bool).fit(FlatZincProblem(f"{flags} solve satisfy;"))
        patch.setattr(opening, "count_gpus", lambda: 1)
        patch.setattr(CompilingGpu, "__str__", lambda self: "imagined")
        assert dict(opening.survey())["cuda:0"] == "usable: imagined"
        return CompilingGpu.ptx


def test_no_kernel_is_left_out(compiled):
    def names(function):
        closed_over = [cell.cell_contents for cell in function.__closure__ or ()]
        return {function.__name__, *(getattr(each, "__name__", None) for each in closed_over)}

    on_host_alone = {"exact", "presolve", "vertex_penalties", "local_fields", "local_fields_cpu"}
    paths = Path(hysysopt.__file__).parent.rglob("*.py")
    paths = [path for path in paths if not {path.parent.name, path.stem} & on_host_alone]
    source = "".join(path.read_text("utf-8") for path in paths)
    declared = re.findall(
        r"(?:\.for_each(?:_block)?\(\s*(?:self\._)?|CudaKernel\(|@CudaKernel\ndef )(\w+)", source
    )
    launched = set().union(*(names(function) for function, _ in compiled))
    assert len(set(declared)) >= 15
    # A kernel over a kind's move functions is made by a function that is named after it.
    assert {re.sub(r"^_?(\w+)_(?:body|kernel)$", r"\1", name) for name in declared} - {
        "Kernel",
        "body",
        "kernel",
    } <= launched


def test_no_kernel_uses_local_memory(compiled):
    assert [key for key, ptx in compiled.items() if ".local" in ptx] == []


def test_the_halt_flag_is_read_afresh_in_each_turn_of_a_loop(imagined_gpu):
    def until_halted(halt, out):
        for step in range(len(out)):
            if not is_halted(halt):
                out[step] = step

    ptx = cuda.compile_ptx(until_halted, (numba.uint8[::1], numba.float64[::1]), cc=HOPPER)[0]
    # Hoisted, it would be read once. In place, each copy of the unrolled loop has its own.
    assert ptx.count("ld.volatile") > 1


def test_the_halt_flag_is_read_past_the_cache(compiled):
    watching = [ptx for (_, types), ptx in compiled.items() if "Call(" in str(types)]
    assert watching
    assert all("ld.volatile" in ptx for ptx in watching)


def test_a_users_function_is_inlined(compiled):
    calling = [ptx for (_, types), ptx in compiled.items() if "Watched(" in str(types)]
    assert calling
    assert not any(".func" in ptx for ptx in calling)


def test_the_annealing_kernels_use_no_doubles(compiled):
    names = "anneal", "evolve"
    annealers = [ptx for (function, _), ptx in compiled.items() if function.__name__ in names]
    # Multispin: in shared and global memory, and with wide entries. Float sums: two. Local fields.
    # The glass has local fields of another width, and simulated bifurcation.
    assert len(annealers) == 8
    assert not any(".f64" in ptx for ptx in annealers)


def test_a_users_exception_is_recorded(imagined_gpu):
    """The CPU's version of the call would compile too, but would lose the exception."""
    objective = inline(raises)

    def kernel(x, watched):
        x[1] = call_watched(objective, x, (), watched)

    arguments = np.zeros(2, np.int8), Watched(0, empty_record(2))
    assert "atom." in linked_ptx(kernel, tuple(map(numba.typeof, arguments)))
