"""Measurements of speed, beside other solvers. Run ``python -m benchmarks``."""
