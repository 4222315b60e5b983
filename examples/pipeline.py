"""From a networkx graph, through a QUBO, to an answer in the graph's own names."""

import networkx as nx
from sklearn.pipeline import make_pipeline

from hysysopt import HySySOptimizer
from hysysopt.preprocessing import GraphToMaxCut, ToQUBO

pipeline = make_pipeline(GraphToMaxCut(), ToQUBO(), HySySOptimizer(random_state=0))
best = pipeline.fit(nx.florentine_families_graph())[-1].best_

print(f"{best.value} marriages join these two groups of families:")
for group in best.decoded:
    print(" ", ", ".join(sorted(group)))
