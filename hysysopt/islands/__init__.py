"""Searches on many processes, GPUs or machines, which pool their best solutions."""

from hysysopt.islands.optimizer import IslandOptimizer

__all__ = ["IslandOptimizer"]
