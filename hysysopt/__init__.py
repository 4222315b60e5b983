"""Hybrid systolic search for hard optimisation problems, on the GPU and the CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hysysopt.core.result import Result, Solution
    from hysysopt.csp.solver import CSPSolver
    from hysysopt.hysys.baselines import MicroGAOptimizer, RandomSearchOptimizer, SNSOptimizer
    from hysysopt.hysys.optimizer import HySySOptimizer
    from hysysopt.neighborhood.optimizer import NeighborhoodSearch
    from hysysopt.problems.binary import BinaryProblem
    from hysysopt.problems.constraints.declared import Cardinality, Linear, OneHot, Polynomial
    from hysysopt.problems.continuous import ContinuousProblem
    from hysysopt.problems.graphs.clique import Clique
    from hysysopt.problems.graphs.coloring import Coloring
    from hysysopt.problems.graphs.independent_set import IndependentSet
    from hysysopt.problems.graphs.max_k_cut import MaxKCut
    from hysysopt.problems.graphs.vertex_cover import VertexCover
    from hysysopt.problems.ising import Ising
    from hysysopt.problems.knapsack import Knapsack
    from hysysopt.problems.maxcut import MaxCut
    from hysysopt.problems.maxsat import MaxSAT
    from hysysopt.problems.mmdp import MMDP
    from hysysopt.problems.models.model import Model
    from hysysopt.problems.permutation import PermutationProblem
    from hysysopt.problems.qap import QAP
    from hysysopt.problems.qubo import QUBO
    from hysysopt.problems.subset_sum import SubsetSum
    from hysysopt.sce.optimizer import SCEOptimizer

__version__ = "0.2.0"
__all__ = [
    "MMDP",
    "QAP",
    "QUBO",
    "BinaryProblem",
    "CSPSolver",
    "Cardinality",
    "Clique",
    "Coloring",
    "ContinuousProblem",
    "HySySOptimizer",
    "IndependentSet",
    "Ising",
    "Knapsack",
    "Linear",
    "MaxCut",
    "MaxKCut",
    "MaxSAT",
    "MicroGAOptimizer",
    "Model",
    "NeighborhoodSearch",
    "OneHot",
    "PermutationProblem",
    "Polynomial",
    "RandomSearchOptimizer",
    "Result",
    "SCEOptimizer",
    "SNSOptimizer",
    "Solution",
    "SubsetSum",
    "VertexCover",
]

# The module of each public name. It is imported on first use, because importing scikit-learn and
# numba takes seconds and `--help` should be quick.
_HOMES = {
    "BinaryProblem": "problems.binary",
    "CSPSolver": "csp.solver",
    "Cardinality": "problems.constraints.declared",
    "Clique": "problems.graphs.clique",
    "Coloring": "problems.graphs.coloring",
    "ContinuousProblem": "problems.continuous",
    "HySySOptimizer": "hysys.optimizer",
    "IndependentSet": "problems.graphs.independent_set",
    "Ising": "problems.ising",
    "Knapsack": "problems.knapsack",
    "Linear": "problems.constraints.declared",
    "MMDP": "problems.mmdp",
    "MaxCut": "problems.maxcut",
    "MaxKCut": "problems.graphs.max_k_cut",
    "MaxSAT": "problems.maxsat",
    "MicroGAOptimizer": "hysys.baselines",
    "Model": "problems.models.model",
    "NeighborhoodSearch": "neighborhood.optimizer",
    "OneHot": "problems.constraints.declared",
    "PermutationProblem": "problems.permutation",
    "Polynomial": "problems.constraints.declared",
    "QAP": "problems.qap",
    "QUBO": "problems.qubo",
    "RandomSearchOptimizer": "hysys.baselines",
    "Result": "core.result",
    "SCEOptimizer": "sce.optimizer",
    "SNSOptimizer": "hysys.baselines",
    "Solution": "core.result",
    "SubsetSum": "problems.subset_sum",
    "VertexCover": "problems.graphs.vertex_cover",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
