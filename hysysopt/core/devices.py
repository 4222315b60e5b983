"""Choosing where a fit runs."""

import ctypes
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec

import numba
import numpy as np

from hysysopt.core import checks
from hysysopt.core.clock import Clock, compiling
from hysysopt.core.cpu import Device

__all__ = ["DEVICE_NAME", "THREAD_COUNT", "Device", "has_usable_gpu", "open_device"]

DEVICE_NAME = checks.Allowed(
    "'auto', 'cpu', 'cuda' or a numbered GPU such as 'cuda:1'",
    lambda name: isinstance(name, str) and bool(re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", name)),
)
THREAD_COUNT = checks.whole(1, 4096) | checks.Allowed(
    "None or -1 for all cores", lambda n: n is None or (checks.is_number(n) and n == -1)
)


class NumPyClashError(RuntimeError):
    """There is a GPU, and only the version of NumPy keeps it from being used."""


@contextmanager
def open_device(name: str, n_threads: int | None, clock: Clock) -> Iterator[Device]:
    """Give the device that ``name`` asks for, and join its threads afterwards."""
    # joblib lowers numba's thread count in its workers.
    n_threads = numba.config.NUMBA_NUM_THREADS if n_threads in (None, -1) else int(n_threads or 1)
    with Device(n_threads, clock) if name == "cpu" else _gpu(name, n_threads, clock) as device:
        yield device


def count_gpus() -> int:
    """Return how many GPUs there are, or raise RuntimeError with what is missing and its cure."""
    if find_spec("numba_cuda") is None:
        raise RuntimeError(
            "device 'cuda' needs numba-cuda, which is not installed: install hysysopt with its "
            "cuda extra, as in pip install '.[cuda]'."
        )
    with compiling():
        found = _ask_driver(os.getpid())
    if isinstance(found, str):
        raise RuntimeError(
            f"device 'cuda' needs an NVIDIA GPU and its driver; check nvidia-smi. ({found})"
        )
    if np.lib.NumpyVersion(np.__version__) >= "2.5.0":
        raise NumPyClashError(
            f"numba-cuda cannot use the GPU under NumPy {np.__version__}: "
            "run pip install 'numpy<2.5'."
        )
    return found


def _gpu(name: str, n_threads: int, clock: Clock) -> Device:
    index, count = int(name.partition(":")[2] or 0), count_gpus()
    if index >= count:
        names = ", ".join(f"'cuda:{each}'" for each in range(count))
        raise ValueError(f"device {name!r} does not exist; this machine has {names}.")
    with compiling():
        from hysysopt.core.gpu import Gpu

        return Gpu(index, n_threads, clock)


def has_usable_gpu() -> bool:
    """Return whether there is one, and warn if only NumPy's version is in the way."""
    try:
        count_gpus()
    except NumPyClashError as clash:
        warnings.warn(f"Running on the CPU. {clash}", stacklevel=2)
        return False
    except RuntimeError:
        return False
    return True


@cache
def _ask_driver(process: int) -> int | str:
    """Return the number of GPUs, or why there is none. A forked process must ask again."""
    try:
        # Without a driver, this spares the import, which takes most of a second.
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
        from numba import cuda

        return len(cuda.gpus) or "the driver found no GPU"
    except Exception as error:  # Each layer down to the driver has exceptions of its own.
        return " ".join(str(error).split()).split(". ")[0][:200]
