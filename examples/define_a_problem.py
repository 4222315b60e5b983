"""Place depots at the least cost of opening them and of serving each town from the nearest."""

import math

import numpy as np

from hysysopt import BinaryProblem, HySySOptimizer


def yearly_cost(is_open, data):
    """Plain loops, which numba compiles for the CPU and for the GPU."""
    rents, distances = data
    total = 0.0
    for site in range(len(is_open)):
        total += rents[site] * is_open[site]
    for town in range(len(distances)):
        # With no depot open the cost is infinite, which makes a solution infeasible.
        nearest = math.inf
        for site in range(len(is_open)):
            if is_open[site]:
                nearest = min(nearest, distances[town, site])
        total += nearest
    return total


rng = np.random.default_rng(0)
towns, sites = rng.uniform(0, 100, (80, 2)), rng.uniform(0, 100, (30, 2))
rents = rng.uniform(100, 200, len(sites))
distances = np.linalg.norm(towns[:, None] - sites, axis=-1)

problem = BinaryProblem(yearly_cost, len(sites), data=(rents, distances))
best = HySySOptimizer(random_state=0).fit(problem).best_
print(f"Open sites {np.flatnonzero(best.x).tolist()}, for {best.value:,.0f} a year.")
