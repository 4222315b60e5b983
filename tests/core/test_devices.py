import networkx as nx
import numpy as np
import pytest

from hysysopt import HySySOptimizer, MaxCut
from hysysopt.core import devices
from hysysopt.core.clock import Clock
from hysysopt.datasets import load_gset

PETERSEN = MaxCut(nx.petersen_graph())


@pytest.fixture
def driver_says(monkeypatch):
    monkeypatch.setattr(devices, "find_spec", lambda name: name)
    return lambda answer: monkeypatch.setattr(devices, "_ask_driver", lambda process: answer)


def test_cuda_without_its_package_names_the_extra(monkeypatch):
    monkeypatch.setattr(devices, "find_spec", lambda name: None)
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


@pytest.mark.gpu
def test_auto_takes_the_gpu_only_where_it_pays():
    assert HySySOptimizer().fit(load_gset("G11")).result_.device == "cuda:0"
    assert HySySOptimizer(max_evaluations=1e6).fit(load_gset("G11")).result_.device == "cpu"
    assert HySySOptimizer().fit(PETERSEN).result_.device == "cpu"


@pytest.mark.gpu
def test_gpu_memory_is_used_again_only_when_no_slice_holds_it():
    with devices.open_device("cuda", 1, Clock()) as gpu:
        tail = gpu.upload(np.arange(1000))[500:]
        other = gpu.upload(np.zeros(1000, int))
        np.testing.assert_array_equal(gpu.download(tail), np.arange(500, 1000))
        address = other.device_ctypes_pointer.value
        del other
    with devices.open_device("cuda", 1, Clock()) as gpu:
        assert gpu.empty((999,), int).device_ctypes_pointer.value == address
