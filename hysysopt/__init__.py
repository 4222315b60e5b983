"""Hybrid systolic search for hard optimisation problems, on the GPU and the CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hysysopt.core.result import Result, Solution
    from hysysopt.hysys.optimizer import HySySOptimizer
    from hysysopt.problems.ising import Ising
    from hysysopt.problems.maxcut import MaxCut
    from hysysopt.problems.qubo import QUBO

__version__ = "0.1.0"
__all__ = ["QUBO", "HySySOptimizer", "Ising", "MaxCut", "Result", "Solution"]

# Imported on first use: scikit-learn and numba take seconds, which `--help` must not.
_HOMES = {
    "HySySOptimizer": "hysys.optimizer",
    "Ising": "problems.ising",
    "MaxCut": "problems.maxcut",
    "QUBO": "problems.qubo",
    "Result": "core.result",
    "Solution": "core.result",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
