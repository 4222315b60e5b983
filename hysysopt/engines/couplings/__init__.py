"""Simulated annealing of the Couplings form.

There are three kernels, each with a CPU and a CUDA version: `multispin` for weights that are small
multiples of one unit, `local_fields` for dense graphs, and `float_sums` for any weights. `choice`
picks among them. On a GPU, `bifurcation` is a second method for dense spin glasses.
"""
