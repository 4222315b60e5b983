"""A finite-domain constraint solver for FlatZinc, after CUBICS (Tardivo)."""

from typing import TYPE_CHECKING, Any

from hysysopt.csp.problem import read_flatzinc

if TYPE_CHECKING:
    from hysysopt.csp.solver import CSPSolver

__all__ = ["CSPSolver", "read_flatzinc"]


def __getattr__(name: str) -> Any:
    """Import the estimator on first use: the commands do without scikit-learn."""
    if name != "CSPSolver":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from hysysopt.csp.solver import CSPSolver

    return CSPSolver
