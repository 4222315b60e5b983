import gc
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
from click.testing import CliRunner

from hysysopt import HySySOptimizer, MaxCut
from hysysopt.cli import main
from hysysopt.datasets import load_gset, make_mmdp
from hysysopt.device import host, opening
from hysysopt.device.clock import Clock
from hysysopt.device.cpu import Device

PETERSEN = MaxCut(nx.petersen_graph())


@pytest.fixture
def driver_says(monkeypatch):
    monkeypatch.setattr(opening, "find_spec", lambda name: name)
    return lambda answer: monkeypatch.setattr(opening, "_ask_driver", lambda process: answer)


def test_cuda_without_its_package_names_the_extra(monkeypatch):
    monkeypatch.setattr(opening, "find_spec", lambda name: None)
    with pytest.raises(RuntimeError, match=r"needs numba-cuda.*cuda extra"):
        HySySOptimizer(device="cuda").fit(PETERSEN)


def test_without_a_gpu_cuda_fails_and_auto_takes_the_cpu(driver_says):
    driver_says("no driver")
    with pytest.raises(RuntimeError, match=r"needs an NVIDIA GPU.*no driver"):
        HySySOptimizer(device="cuda").fit(PETERSEN)
    assert HySySOptimizer(target=0).fit(load_gset("G11")).result_.device == "cpu"


def test_a_gpu_under_numpy_2_5_gets_the_cure(driver_says, monkeypatch):
    driver_says(1)
    monkeypatch.setattr(np, "__version__", "2.5.1")
    with pytest.raises(RuntimeError, match=r"pip install 'numpy<2\.5'"):
        HySySOptimizer(device="cuda").fit(PETERSEN)
    with pytest.warns(UserWarning, match=r"Running on the CPU.*numpy<2\.5"):
        HySySOptimizer(target=0).fit(load_gset("G11"))


def test_a_gpu_that_does_not_exist_lists_those_that_do(driver_says, monkeypatch):
    driver_says(2)
    monkeypatch.setattr(np, "__version__", "2.4.6")
    with pytest.raises(ValueError, match="'cuda:2' does not exist; this machine has 'cuda:0', "):
        HySySOptimizer(device="cuda:2").fit(PETERSEN)


def test_the_command_shows_each_device_or_the_cure(driver_says, monkeypatch):
    def shown():
        lines = CliRunner().invoke(main, ["devices"]).output.splitlines()
        return dict(line.split(maxsplit=1) for line in lines)

    def broken(name, *others):
        raise RuntimeError(f"{name} is\n  on fire")

    driver_says("no driver")
    assert shown()["cpu"].startswith("usable")
    assert shown()["cuda"].startswith("not usable: device 'cuda' needs an NVIDIA GPU")
    driver_says(2)
    monkeypatch.setattr(np, "__version__", "2.5.1")
    assert "numpy<2.5" in shown()["cuda"]
    monkeypatch.setattr(np, "__version__", "2.4.6")
    monkeypatch.setattr(opening, "_gpu", broken)
    assert shown()["cuda:1"] == "not usable: cuda:1 is on fire"


@pytest.mark.usefixtures("imagined_gpu")
@pytest.mark.parametrize(
    ("capability", "driver", "reason"),
    [
        (
            (7, 0),
            13,
            "compute capability 7.0, and the kernels need 7.5 under CUDA 13. For this GPU",
        ),
        ((6, 1), 13, "compute capability 6.1, and the kernels need 7.5 under CUDA 13.\n"),
        ((9, 0), 12, "driver supports only CUDA 12. Update the driver, or install hysysopt with"),
        ((9, 0), 13, "not usable: anything else"),
    ],
)
def test_auto_takes_the_cpu_on_a_gpu_that_cannot_run_the_kernels(
    capability, driver, reason, driver_says, monkeypatch
):
    from hysysopt.device import gpu

    def fail(*_):
        raise OSError("anything else")

    driver_says(1)
    monkeypatch.setattr(gpu.cuda, "gpus", [SimpleNamespace(compute_capability=capability)])
    monkeypatch.setattr(gpu, "_versions", lambda: (13, driver, (7, 5)))
    monkeypatch.setattr(gpu, "Gpu", fail)
    monkeypatch.setattr(opening, "_runs_kernels", opening._runs_kernels.__wrapped__)
    assert HySySOptimizer(target=0).fit(load_gset("G11")).result_.device == "cpu"
    assert reason in CliRunner().invoke(main, ["devices"]).output


def test_a_containers_quota_limits_the_threads(monkeypatch):
    monkeypatch.setattr(host.numba.config, "NUMBA_NUM_THREADS", 64)
    monkeypatch.setattr(host.joblib, "cpu_count", lambda: 3)
    monkeypatch.setattr(opening, "n_cores", host.n_cores.__wrapped__)
    with opening.open_device("cpu", None, Clock()) as cpu:
        assert cpu.n_threads == 3


@pytest.mark.parametrize("files", host._MEMORY_FILES)
def test_a_containers_limit_bounds_the_free_memory(files, tmp_path, monkeypatch):
    monkeypatch.setattr(host, "_CGROUP", tmp_path)
    monkeypatch.setattr(host, "_memory_limit", host._memory_limit.__wrapped__)
    (tmp_path / "memory").mkdir()
    for name, text in zip(files, ["9000\n", "8000\n", f"anon 5\n{files[3]} 200\n"], strict=False):
        (tmp_path / name).write_text(text)
    assert host.free_memory() == 1200
    (tmp_path / files[0]).write_text("max\n")
    assert host.free_memory() > 10**6


@pytest.fixture
def memory_ends_at(monkeypatch):
    """Makes larger allocations fail as numba-cuda's do, however much seems to be free."""
    allocate = Device.empty

    def limit(n_bytes):
        def empty(device, shape, dtype):
            if np.prod(shape) * np.dtype(dtype).itemsize > n_bytes:
                raise OSError("[2] Call to cuMemAlloc results in CUDA_ERROR_OUT_OF_MEMORY")
            return allocate(device, shape, dtype)

        monkeypatch.setattr(Device, "empty", empty)

    return limit


@pytest.mark.parametrize(
    ("problem", "n_bytes"), [(load_gset("G11"), 40_000), (make_mmdp(20), 2000)]
)
def test_out_of_memory_first_gets_a_smaller_mesh_and_then_an_error(
    problem, n_bytes, memory_ends_at
):
    optimizer = HySySOptimizer(target=problem.best_known, device="cpu", n_threads=4, random_state=0)
    memory_ends_at(n_bytes)
    with pytest.warns(UserWarning, match="ran out of memory, so the mesh is smaller"):
        assert optimizer.fit(problem).best_.value == problem.best_known
    memory_ends_at(0)
    with pytest.raises(MemoryError, match=r"too little free memory.*another device"):
        optimizer.fit(problem)


@pytest.mark.gpu
def test_a_gpu_that_is_really_full_says_so(monkeypatch):
    from hysysopt.device.gpu import Gpu

    allocate = Gpu.empty
    monkeypatch.setattr(Gpu, "empty", lambda gpu, shape, dtype: allocate(gpu, (1 << 42,), dtype))
    with pytest.raises(MemoryError, match="too little free memory"):
        HySySOptimizer(presolve=False, device="cuda").fit(PETERSEN)


@pytest.mark.gpu
def test_the_survey_tries_a_gpu_out():
    assert dict(opening.survey())["cuda:0"].endswith("GiB free")


@pytest.mark.gpu
def test_auto_takes_the_gpu_only_where_it_pays():
    assert HySySOptimizer().fit(load_gset("G11")).result_.device == "cuda:0"
    assert HySySOptimizer(max_evaluations=1e6).fit(load_gset("G11")).result_.device == "cpu"
    assert HySySOptimizer().fit(PETERSEN).result_.device == "cpu"


@pytest.mark.gpu
def test_gpu_memory_is_used_again_only_when_no_slice_holds_it():
    with opening.open_device("cuda", 1, Clock()) as gpu:
        tail = gpu.upload(np.arange(1000))[500:]
        other = gpu.upload(np.zeros(1000, int))
        np.testing.assert_array_equal(gpu.download(tail), np.arange(500, 1000))
        address = other.address
        del other
    with opening.open_device("cuda", 1, Clock()) as gpu:
        assert gpu.empty((999,), int).address == address


@pytest.mark.gpu
def test_gpu_memory_that_a_cycle_held_can_be_used_again():
    with opening.open_device("cuda", 1, Clock()) as gpu:
        cycle = [gpu.upload(np.zeros(77_777))]
        cycle.append(cycle)
        del cycle
        gc.collect()
        np.testing.assert_array_equal(gpu.download(gpu.upload(np.ones(77_777))), 1)
