import subprocess
import sys

COUNT_COMPILED = """
import gc, sys, networkx
from hysysopt import HySySOptimizer, MaxCut
from hysysopt.core.compiling import Kernel

HySySOptimizer(device=sys.argv[1]).fit(MaxCut(networkx.petersen_graph()))
kernels = [each for each in gc.get_objects() if type(each) in (Kernel, *Kernel.__subclasses__())]
stats = [compiled.stats for kernel in kernels for compiled in kernel._compiled.values()]
print(sum(len(each.cache_hits) for each in stats), sum(len(each.cache_misses) for each in stats))
"""


def test_a_second_process_compiles_nothing(device):
    command = [sys.executable, "-c", COUNT_COMPILED, device]
    subprocess.check_output(command)
    hits, misses = map(int, subprocess.check_output(command).split())
    assert hits > 10
    assert misses == 0
