"""The choice among the annealing kernels."""

from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.clock import compiling
from hysysopt.core.devices import Device
from hysysopt.hysys.mesh import lanes_cpu, sliced, sliced_cpu
from hysysopt.hysys.mesh.sweeper_cpu import CpuSweeper
from hysysopt.hysys.mesh.sweeps import Sweeper, edges_of
from hysysopt.problems.couplings import Couplings

if TYPE_CHECKING:
    from hysysopt.core.gpu import Gpu


def sweeper_for(graph: Couplings, temperatures: NDArray[np.float64], device: Device) -> Sweeper:
    """Return the fastest kernel that the weights allow, for these columns and a quench."""
    edges, temperatures = edges_of(graph), np.append(temperatures, 0.0)
    in_units = sliced.in_units(graph)
    if in_units:
        graph, temperatures = in_units[0], temperatures / in_units[1]
    if device.name == "cpu":
        cpu: Any = sliced_cpu if in_units else lanes_cpu
        return CpuSweeper(cpu.program(graph, temperatures), edges, device)
    with compiling():
        from hysysopt.hysys.mesh import lanes_cuda, sliced_cuda
        from hysysopt.hysys.mesh.sweeper_cuda import CudaSweeper
    gpu: Any = sliced_cuda if in_units else lanes_cuda
    return CudaSweeper(gpu.program(graph, temperatures), edges, cast("Gpu", device))
