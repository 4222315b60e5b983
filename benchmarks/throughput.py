"""The speed of the annealing kernels, and how well whole fits use a GPU or many cores."""

import subprocess
import tracemalloc
from functools import cache
from statistics import mean, median
from time import perf_counter
from typing import Any

import numpy as np
from joblib import Parallel, cpu_count, delayed

from benchmarks.report import megabytes, print_table
from benchmarks.timing import warmed_up
from benchmarks.workloads import WORKLOADS
from hysysopt.core.search import UNLIMITED
from hysysopt.datasets import load_gset
from hysysopt.device import vectors
from hysysopt.device.clock import Clock
from hysysopt.device.compiling import Kernel
from hysysopt.device.cpu import Device
from hysysopt.device.opening import open_device
from hysysopt.engines.couplings.choice import fastest_first, offer_of
from hysysopt.engines.couplings.packed_replicas import PackedReplicas
from hysysopt.engines.schedule import Anneal
from hysysopt.engines.temperatures import N_COLUMNS, temperatures_for
from hysysopt.forms.moves import unpack

GRAPHS = "G1", "G14", "G22", "G81", "K2000"
# A multiprocessor of compute capability 7.0 to 9.0 has this many lanes for integers and logic.
_LANES_PER_MULTIPROCESSOR = 64


def kernels(names: tuple[str, ...], device: str) -> None:
    """Print each problem's updates a nanosecond, and the memory of a fit."""
    setup = "one core" if device == "cpu" else "GPU"

    def row(name: str) -> list[Any]:
        problem = _load(name)
        with open_device(device, 1, Clock()) as opened:
            kernel, n_replicas, speed, operations = _anneal(problem.couplings, opened)
            share = f"{speed * operations / _peak_operations(opened):.0%}"
        return [
            name,
            kernel,
            n_replicas,
            f"{speed:,.{2 * (speed < 100)}f}",
            share,
            *_memory(problem, setup),
        ]

    header = "problem", "kernel", "replicas", "updates a ns", "of the limit", "host memory"
    header += ("GPU in use",) * (device != "cpu")
    print_table(header, map(row, names or (*GRAPHS, *WORKLOADS)))


def busy_share(names: tuple[str, ...]) -> None:
    """Print the share of a 10 s fit in which the driver saw a kernel running."""

    def row(name: str) -> list[Any]:
        problem = _load(name)
        optimizer = warmed_up(problem, "GPU").set_params(time_limit=10)
        query = "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--id=0"
        command = ["nvidia-smi", *query, "--loop-ms=100"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as monitor:
            optimizer.fit(problem)
            monitor.terminate()
            return [name, f"{mean(map(int, monitor.communicate()[0].split())):.0f}%"]

    print_table(("problem", "GPU busy"), map(row, names or ("G1", "G81", "K2000")))


def scaling(names: tuple[str, ...]) -> None:
    """Print the evaluations a nanosecond of whole fits, on one core and on all.

    The machine's own ratio is that of processes which each run a fit on one core.
    """

    def row(name: str) -> list[Any]:
        problem = _load(name)
        optimizer = warmed_up(problem, "one core").set_params(time_limit=1.5)

        def speed(n_threads: int) -> float:
            result = optimizer.set_params(n_threads=n_threads).fit(problem).result_
            return result.n_evaluations / result.seconds / 1e9

        def apart() -> float:
            return sum(Parallel(cpu_count())(delayed(speed)(1) for _ in range(cpu_count())))

        apart()
        # In turn, so that a slow spell of the machine falls on all.
        turns = [(speed(1), speed(cpu_count()), apart()) for _ in range(3)]
        one, many, most = map(median, zip(*turns, strict=True))
        return [name, f"{one:.2f}", f"{many:.2f}", f"{many / one:.1f}", f"{most / one:.1f}"]

    header = "problem", "one core", f"{cpu_count()} cores", "ratio", "the machine's ratio"
    print_table(header, map(row, names or ("G22", "G81", "lattice-32")))


def _load(name: str) -> Any:
    return WORKLOADS[name]() if name in WORKLOADS else load_gset(name)


def _anneal(graph: Any, device: Device) -> tuple[str, int, float, float]:
    """Return the kernel, its replicas, its updates a nanosecond, and the operations of an update.

    Those are the fewest operations on 32 bits that the kernel's arithmetic allows.
    """
    n, columns = graph.n_variables, temperatures_for(graph, UNLIMITED).spread(N_COLUMNS)
    offers = ((k, offer_of(k, graph, columns, device)) for k in fastest_first(graph, device))
    kernel, sweeper = next((kernel, sweeper) for kernel, sweeper in offers if sweeper)
    n_replicas = sweeper.n_packs * sweeper.width
    packs = PackedReplicas(sweeper.n_packs, n, sweeper.width, device)
    state, _ = packs.holding(n_replicas)

    def run(row: Anneal, n_sweeps: int) -> float:
        started = perf_counter()
        sweeper.start(state, row.advance(n_sweeps, np.uint32(row.done)), None)
        device.wait()
        return perf_counter() - started

    length = N_COLUMNS * max(int(0.2 / sweeper.seconds_per_sweep / N_COLUMNS), 2)
    packs.randomise(n_replicas, np.uint32(0))
    row, flip_rates, first = Anneal(n_replicas, N_COLUMNS, length), [], np.arange(1)
    for _ in range(N_COLUMNS):
        run(row, length // N_COLUMNS - 1)
        before = packs.read(first)
        run(row, 1)
        flip_rates.append(unpack(before ^ packs.read(first), n).mean())
    speed = n_replicas * n * length / run(Anneal(n_replicas, N_COLUMNS, length), length) / 1e9
    degree = len(graph.weights) / n
    # Multispin: a word of 32 replicas takes an exclusive or and the two halves of a full adder.
    operations = {
        "multispin": 3 * degree / 32,
        "float_sums": degree,
        "local_fields": mean(flip_rates) * degree,
    }
    return kernel, n_replicas, speed, operations[kernel] + (kernel == "local_fields")


def _peak_operations(device: Any) -> float:
    """Return the operations on 32 bits that a device can do in a nanosecond."""
    if device.name == "cpu":
        return _peak_of_a_core()
    from numba import cuda

    gigahertz = cuda.get_current_device().CLOCK_RATE / 1e6
    return device.n_multiprocessors * _LANES_PER_MULTIPROCESSOR * gigahertz


@cache
def _peak_of_a_core() -> float:
    """Time independent products of vectors that never leave the registers."""
    numbers, n_steps, seconds = np.ones(96, np.float32), 10_000_000, []
    for _ in range(5):
        started = perf_counter()
        _multiply(numbers, np.float32(1), n_steps)
        seconds.append(perf_counter() - started)
    return len(numbers) * n_steps / min(seconds) / 1e9


@Kernel
def _multiply(numbers: Any, factor: np.float32, n_steps: int) -> None:
    a, b = vectors.load(numbers, 0, 64), vectors.load(numbers, 64, 32)
    for _ in range(n_steps):
        a, b = vectors.scaled(a, factor), vectors.scaled(b, factor)
    vectors.store(numbers, 0, a)
    vectors.store(numbers, 64, b)


def _memory(problem: Any, setup: str) -> list[str]:
    """Return the most that a warm fit allocates on the host, and all that is in use on its GPU."""
    # The kernels are measured on the whole graph.
    optimizer, free = warmed_up(problem, setup).set_params(presolve=False), []
    if setup == "GPU":
        from numba import cuda

        context = cuda.current_context()
        optimizer.set_params(callback=lambda _: free.append(context.get_memory_info().free))
    tracemalloc.start()
    optimizer.fit(problem)
    peaks = [tracemalloc.get_traced_memory()[1]]
    tracemalloc.stop()
    if free:
        peaks.append(context.get_memory_info().total - min(free))
    return list(map(megabytes, peaks))
