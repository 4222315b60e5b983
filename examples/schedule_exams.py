"""Put exams into the fewest slots, so that no student has two at once."""

from itertools import combinations

import networkx as nx
import numpy as np

from hysysopt import Clique, Coloring, HySySOptimizer

rng = np.random.default_rng(0)
exams = [f"exam {number}" for number in range(60)]
clashes = nx.Graph()
clashes.add_nodes_from(exams)
for _ in range(120):
    clashes.add_edges_from(combinations(rng.choice(exams, 4, replace=False).tolist(), 2))

optimizer = HySySOptimizer(random_state=0)
slot_of = optimizer.fit(Coloring(clashes)).best_.decoded
greedy = max(nx.greedy_color(clashes).values()) + 1
print(f"{optimizer.best_.value} slots are enough, where networkx needs {greedy}.")
print("In the first:", ", ".join(exam for exam in exams if slot_of[exam] == 0))

tightest = optimizer.fit(Clique(clashes)).best_.decoded
print("These all clash with each other:", ", ".join(sorted(tightest)))
