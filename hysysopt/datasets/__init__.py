"""Instances: named benchmarks, and files."""

from hysysopt.datasets.files import read
from hysysopt.datasets.gset import load_gset

__all__ = ["load_gset", "read"]
