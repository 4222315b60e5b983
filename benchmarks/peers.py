"""The peers: two annealers and a tabu search on one core, and simulated bifurcation on the GPU.

They get every benefit of the doubt. Only the time inside their search loops counts, and each is
judged at the best of several settings, picked after the fact.
"""

from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from joblib.externals.loky import ProcessPoolExecutor
from numpy.typing import NDArray

from hysysopt.problems.quadratic import QuadraticProblem

Sampler = Callable[[int, int], tuple[NDArray[Any], float]]
"""``sample(n_sweeps, n_reads)`` returns a row of spins for each read, and the seconds in all."""

_AGENTS = 128
# simulated-bifurcation holds every problem as a dense matrix.
_LARGEST_MATRIX = 40_000


class Reads(NamedTuple):
    """The values at which a peer's independent runs ended, and the time of one run."""

    values: NDArray[Any]
    """A row for each run, which may hold many solutions."""
    seconds: float
    setting: str


def _spin_form(problem: QuadraticProblem) -> tuple[NDArray[Any], sp.csr_array]:
    """Return h and an upper triangle J, such that ``h @ s + s @ J @ s`` is to be minimised."""
    starts, neighbours, weights = problem.couplings
    upper = sp.triu(sp.csr_array((weights.astype(float), neighbours, starts)), format="csr")
    n = problem.n_variables
    upper.resize(n + 1, n + 1)
    return upper[:n, [n]].toarray().ravel(), -upper[:n, :n]


def _dimod_model(field: NDArray[Any], pairs: sp.csr_array) -> Any:
    import dimod

    terms = pairs.tocoo()
    return dimod.BQM.from_numpy_vectors(field, (terms.row, terms.col, terms.data), 0, "SPIN")


def dwave_tabu_search(problem: QuadraticProblem, seconds: float) -> NDArray[Any]:
    """Return the spins of one run with restarts. Its set-up is not counted in ``seconds``."""
    from dwave.samplers import TabuSampler

    model = _dimod_model(*_spin_form(problem))
    samples = TabuSampler().sample(model, timeout=round(1000 * seconds), seed=0)
    return samples.record.sample[0, np.argsort(samples.variables)]


def dwave_samplers(problem: QuadraticProblem) -> Sampler:
    from dwave.samplers import SimulatedAnnealingSampler

    field, pairs = _spin_form(problem)
    model = _dimod_model(field, pairs)
    sampler = partial(SimulatedAnnealingSampler().sample, beta_range=_default_betas(field, pairs))
    setting_up = sampler(model, num_sweeps=0).info["timing"]["sampling_ns"]

    def sample(n_sweeps: int, n_reads: int) -> tuple[NDArray[Any], float]:
        samples = sampler(model, num_sweeps=n_sweeps, num_reads=n_reads, seed=n_sweeps)
        spins = samples.record.sample[:, np.argsort(samples.variables)]
        return spins, max(samples.info["timing"]["sampling_ns"] - setting_up, 1) / 1e9

    return sample


def _default_betas(field: NDArray[Any], pairs: sp.csr_array) -> tuple[float, float]:
    """Return dwave-samplers' own range, for which it takes minutes on a dense problem."""
    sizes = abs(sp.hstack([pairs + pairs.T, sp.csr_array(field[:, None])], format="csr"))
    least = sizes.data.min()
    n_least = np.count_nonzero((sizes == least).sum(axis=1))
    return np.log(2) / (2 * sizes.sum(axis=1).max()), np.log(n_least / 0.01) / (2 * least)


def openjij(problem: QuadraticProblem) -> Sampler:
    """The steps of ``SASampler.sample``, less its detour through a dict of all the terms."""
    from openjij import cxxjij
    from openjij.sampler.sa_sampler import geometric_ising_beta_schedule

    field, pairs = _spin_form(problem)
    matrix = sp.block_array([[pairs, field[:, None]], [None, [[1.0]]]], format="csr")
    if pairs.nnz > len(field) ** 2 / 4:
        graph = cxxjij.graph.Dense(len(field))
        graph.set_interaction_matrix((matrix + sp.triu(matrix, 1).T).toarray())
    else:
        graph = cxxjij.graph.CSRSparse(sp.csr_matrix(matrix))
    system = cxxjij.system.make_classical_ising(graph.gen_spin(0), graph)

    def sample(n_sweeps: int, n_reads: int) -> tuple[NDArray[Any], float]:
        schedule, _ = geometric_ising_beta_schedule(graph, num_sweeps=n_sweeps)
        spins, seconds = [], 0.0
        for seed in np.random.default_rng(n_sweeps).integers(1 << 31, size=n_reads).tolist():
            system.reset_spins(graph.gen_spin(seed))
            started = perf_counter()
            cxxjij.algorithm.Algorithm_SingleSpinFlip_run(system, seed + 1, schedule)
            seconds += perf_counter() - started
            spins.append(cxxjij.result.get_solution(system))
        return np.array(spins, np.int8), seconds

    return sample


def simulated_bifurcation(problem: QuadraticProblem, mode: str) -> Sampler:
    """A read is 128 agents. The pressure rises over the whole run, however many steps it has."""
    import simulated_bifurcation as sb
    import torch

    field, pairs = _spin_form(problem)
    model = sb.core.Ising(-(pairs + pairs.T).astype(np.float32).toarray(), field, device="cuda")

    def sample(n_steps: int, n_reads: int) -> tuple[NDArray[Any], float]:
        sb.set_env(pressure_slope=1 / (sb.get_env()["time_step"] * n_steps))
        torch.manual_seed(n_steps)
        options = {"agents": _AGENTS, "mode": mode, "verbose": False, "early_stopping": False}
        started = perf_counter()
        spins = [model.minimize(max_steps=n_steps, **options).T.cpu() for _ in range(n_reads)]
        return np.concatenate(spins), perf_counter() - started

    return sample


CPU_PEERS: dict[str, Callable[[QuadraticProblem], Sampler]] = {
    "dwave-samplers": dwave_samplers,
    "OpenJij": openjij,
}
GPU_PEERS: dict[str, Callable[[QuadraticProblem], Sampler]] = {
    f"simulated-bifurcation, {mode}": partial(simulated_bifurcation, mode=mode)
    for mode in ("ballistic", "discrete")
}


def reads(problem: QuadraticProblem, sample: Sampler, n_sweeps: int, n_reads: int) -> Reads:
    """Run a peer, and score its spins by the problem's own objective."""
    spins, seconds = sample(n_sweeps, n_reads)
    values = problem.evaluate(spins > 0).reshape(n_reads, -1)
    return Reads(values, seconds / n_reads, f"{n_sweeps:,} sweeps")


def seconds_per_sweep(sample: Sampler, trial_seconds: float = 0.2) -> float:
    """Return what a sweep takes, in an anneal that is long enough to be typical."""
    n_sweeps = 10
    while (seconds := sample(n_sweeps, 1)[1]) < trial_seconds:
        n_sweeps = int(n_sweeps * min(1.5 * trial_seconds / seconds, 10))
    return seconds / n_sweeps


def run_all(
    trial: Callable[[Any, Sampler, float], Any],
    problems: dict[str, Any],
    seconds: float,
    on_gpu: bool,
    n_jobs: int,
) -> dict[str, dict[str, Any]]:
    """Return ``trial(problem, sampler, seconds)`` by problem and peer; None where it cannot run.

    Other processes do this, so that no peer's threads or memory outlast it.
    """
    with ProcessPoolExecutor(n_jobs) as cores, ProcessPoolExecutor(1) as gpu:
        futures = {
            name: {
                peer: (gpu if peer in GPU_PEERS else cores).submit(_run, trial, peer, each, seconds)
                for peer in (CPU_PEERS | GPU_PEERS if on_gpu else CPU_PEERS)
            }
            for name, each in problems.items()
        }
        return {name: {p: f.result() for p, f in row.items()} for name, row in futures.items()}


def _run(trial: Callable[..., Any], peer: str, problem: QuadraticProblem, seconds: float) -> Any:
    if peer in GPU_PEERS and problem.n_variables > _LARGEST_MATRIX:
        return None
    return trial(problem, (CPU_PEERS | GPU_PEERS)[peer](problem), seconds)
