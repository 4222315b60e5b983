"""The choice among the annealing kernels."""

from typing import TYPE_CHECKING, cast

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
    temperatures, in_units = np.append(temperatures, 0.0), sliced.in_units(graph)
    if device.name == "cpu":
        if in_units:
            return CpuSweeper(sliced_cpu.program(*in_units, temperatures), device)
        return CpuSweeper(lanes_cpu.program(graph, temperatures), device)
    with compiling():
        from hysysopt.hysys.mesh import lanes_cuda, sliced_cuda
        from hysysopt.hysys.mesh.sweeper_cuda import CudaSweeper
    if in_units:
        program = sliced_cuda.program(in_units[0], temperatures / in_units[1])
    else:
        program = lanes_cuda.program(graph, temperatures)
    return CudaSweeper(program, edges_of(graph), cast("Gpu", device))
