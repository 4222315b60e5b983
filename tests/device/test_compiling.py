import os
import shutil
import subprocess
import sys
from collections import namedtuple
from pathlib import Path

import hysysopt
from hysysopt.datasets import make_qap, write
from hysysopt.device import rng
from hysysopt.device.fingerprint import fingerprint
from hysysopt.engines.choices import moves
from hysysopt.forms import choices

COUNT_COMPILED = """
import sys, networkx
from hysysopt.device import compiling

dispatchers, cache_on_disk = [], compiling.cache_on_disk
compiling.cache_on_disk = lambda each: dispatchers.append(each) or cache_on_disk(each)
from hysysopt import HySySOptimizer, MaxCut

optimizer = HySySOptimizer(device=sys.argv[1], presolve=False, random_state=0)
optimizer.fit(MaxCut(networkx.petersen_graph()))
stats = [dispatcher.stats for dispatcher in dispatchers]
print(sum(len(each.cache_hits) for each in stats), sum(len(each.cache_misses) for each in stats))
"""


def test_a_second_process_compiles_nothing(device):
    command = [sys.executable, "-c", COUNT_COMPILED, device]
    n_kernels = sum(map(int, subprocess.check_output(command).split()))
    hits, misses = map(int, subprocess.check_output(command).split())
    assert hits == n_kernels > 5
    assert misses == 0


# Random search has the fewest kernels. Two kinds share each of them by name.
SAMPLE = """
import sys
from hysysopt import MMDP, SubsetSum
from hysysopt.hysys.method import HySySMethod

method = HySySMethod(max_evaluations=2000, device="cpu", n_threads=1, presolve=False)
method.cell, method.crossover = "sample", None
problem = MMDP(1) if sys.argv[1] == "mmdp" else SubsetSum([3, 5, 9], 13)
method._solve(problem, (), lambda result: print(result.best.value))
"""
ANSWERS = {"mmdp": "1.0", "sum": "12"}


def answers(kinds, **options):
    started = [
        subprocess.Popen(
            [sys.executable, "-W", "error", "-c", SAMPLE, kind], stdout=subprocess.PIPE, **options
        )
        for kind in kinds
    ]
    return [each.communicate()[0].decode().strip() for each in started]


def test_eight_processes_compile_into_one_empty_cache(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert answers([*ANSWERS] * 4, env=environment) == [*ANSWERS.values()] * 4
    assert list(tmp_path.rglob("*.nbc"))
    assert answers(ANSWERS, env=environment) == [*ANSWERS.values()]


def test_it_works_with_nowhere_to_write(tmp_path):
    """Files stand where folders would have to be, which stops even the superuser."""
    package = tmp_path / "hysysopt"
    shutil.copytree(Path(hysysopt.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    for marker in package.rglob("__init__.py"):
        marker.with_name("__pycache__").touch()
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(package / "py.typed"))
    before = set(tmp_path.rglob("*"))
    assert answers(["sum"], env=os.environ | homes, cwd=tmp_path) == [ANSWERS["sum"]]
    assert set(tmp_path.rglob("*")) == before


def test_machines_with_different_processors_share_no_file_of_the_cache(tmp_path):
    def files_after(**settings):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)} | settings
        assert answers(["sum"], env=environment) == [ANSWERS["sum"]]
        return {*tmp_path.rglob("*.nbi")}

    first = files_after()
    assert len(files_after(NUMBA_CPU_NAME="generic")) == 2 * len(first) > 0


def test_an_edit_invalidates_only_the_kernels_that_reach_it(tmp_path):
    package = tmp_path / "hysysopt"
    shutil.copytree(Path(hysysopt.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def n_kernels_after_editing(file):
        (package / file).write_bytes((package / file).read_bytes() + b"# An edit.\n")
        assert answers(["mmdp"], env=environment, cwd=tmp_path) == [ANSWERS["mmdp"]]
        return len([*(tmp_path / "cache").rglob("*.nbi")])

    first = n_kernels_after_editing("__init__.py")
    assert n_kernels_after_editing("problems/knapsack.py") == first
    assert first < n_kernels_after_editing("problems/mmdp.py") < 2 * first


def test_a_fingerprint_covers_constants_helpers_and_fields_from_other_files(monkeypatch):
    def of_kernel():
        return fingerprint(moves.change_values)

    prints = [of_kernel()]
    assert of_kernel() == prints[0]
    monkeypatch.setattr(moves, "_RANDOM_TENURE", 11)
    prints.append(of_kernel())
    monkeypatch.setattr(choices, "signed", rng.below)
    prints.append(of_kernel())
    prints += [fingerprint(namedtuple("Pair", fields)) for fields in ("a b", "b a")]
    assert len({*prints}) == len(prints)


ON_A_TERMINAL = "import sys; sys.stderr.isatty = lambda: True" + SAMPLE


def test_a_terminal_is_told_of_compiling_once_and_only_if_it_happens(tmp_path):
    def told(script, cache):
        command = [sys.executable, "-c", script, "sum"]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / cache)}
        return subprocess.run(command, env=environment, capture_output=True, check=True).stderr

    assert told(ON_A_TERMINAL, "a").count(b"Compiling kernels") == 1
    assert told(ON_A_TERMINAL, "a") == told(SAMPLE, "b") == b""


def test_after_the_compile_command_another_instance_compiles_nothing(tmp_path):
    def run(*arguments):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        subprocess.run([sys.executable, "-m", "hysysopt", *arguments], env=environment, check=True)
        return {*tmp_path.rglob("*.nbi")}

    write(make_qap(33, random_state=5), tmp_path / "a.qap")
    assert (
        run("compile", "qap") == run("solve", str(tmp_path / "a.qap"), "--device", "cpu") != set()
    )
