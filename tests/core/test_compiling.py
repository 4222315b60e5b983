import subprocess
import sys

COUNT_COMPILED = """
import sys, networkx
from hysysopt.core import compiling

dispatchers, cache_on_disk = [], compiling.cache_on_disk
compiling.cache_on_disk = lambda each: dispatchers.append(each) or cache_on_disk(each)
from hysysopt import HySySOptimizer, MaxCut

HySySOptimizer(device=sys.argv[1]).fit(MaxCut(networkx.petersen_graph()))
stats = [dispatcher.stats for dispatcher in dispatchers]
print(sum(len(each.cache_hits) for each in stats), sum(len(each.cache_misses) for each in stats))
"""


def test_a_second_process_compiles_nothing(device):
    command = [sys.executable, "-c", COUNT_COMPILED, device]
    subprocess.check_output(command)
    hits, misses = map(int, subprocess.check_output(command).split())
    assert hits > 10
    assert misses == 0
