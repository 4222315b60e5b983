"""Place the stations of a workshop on a floor of 3 x 4 bays, so that parts travel least."""

from itertools import pairwise, product

import numpy as np

from hysysopt import QAP, NeighborhoodSearch

# Made-up products: the pallets a week, and the stations that each passes.
ROUTES = [
    (40, ["goods in", "saw", "lathe", "drill", "wash", "inspect", "pack", "goods out"]),
    (25, ["goods in", "laser", "bend", "weld", "paint", "inspect", "pack", "goods out"]),
    (15, ["goods in", "saw", "drill", "weld", "wash", "paint", "pack", "goods out"]),
]
BAY_METRES, N_ROWS, N_COLUMNS = 8, 3, 4

stations = list(dict.fromkeys(station for _, route in ROUTES for station in route))
flow = np.zeros((len(stations), len(stations)), int)
for pallets, route in ROUTES:
    for start, end in pairwise(map(stations.index, route)):
        flow[start, end] += pallets

# Forklifts keep to the aisles.
bays = np.array(list(product(range(N_ROWS), range(N_COLUMNS))))
distance = BAY_METRES * abs(bays - bays[:, None]).sum(axis=2)

problem = QAP(flow, distance)
best = NeighborhoodSearch(random_state=0).fit(problem).best_

for row in np.argsort(best.x).reshape(N_ROWS, N_COLUMNS):
    print("".join(f"{stations[k]:12}" for k in row).rstrip())
as_listed = problem.evaluate(range(len(stations)))
print(f"Pallets travel {best.value:,} m a week, against {as_listed:,} m in the order listed.")
