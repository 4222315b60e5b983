"""Instances: named benchmarks, generators, files, and conversions between kinds."""

from hysysopt.datasets.generators.classic import (
    make_knapsack,
    make_maxsat,
    make_qap,
    make_qubo,
    make_tsp_qubo,
)
from hysysopt.datasets.generators.graphs import make_maxcut
from hysysopt.datasets.generators.landscapes import make_griewank, make_rastrigin, make_rosenbrock
from hysysopt.datasets.generators.paper import make_khuri_maxcut, make_mmdp, make_subset_sum
from hysysopt.datasets.generators.planted import make_planted_maxcut
from hysysopt.datasets.generators.planted_graphs import make_planted_coloring, make_rb_graph
from hysysopt.datasets.gset import load_gset
from hysysopt.datasets.reading import read
from hysysopt.datasets.writing import write
from hysysopt.problems.conversion import Conversion, convert

__all__ = [
    "Conversion",
    "convert",
    "load_gset",
    "make_griewank",
    "make_khuri_maxcut",
    "make_knapsack",
    "make_maxcut",
    "make_maxsat",
    "make_mmdp",
    "make_planted_coloring",
    "make_planted_maxcut",
    "make_qap",
    "make_qubo",
    "make_rastrigin",
    "make_rb_graph",
    "make_rosenbrock",
    "make_subset_sum",
    "make_tsp_qubo",
    "read",
    "write",
]
