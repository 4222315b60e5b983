"""Split the characters of Les Miserables so that most of their meetings cross the divide."""

import networkx as nx

from hysysopt import HySySOptimizer, MaxCut

graph = nx.les_miserables_graph()
best = HySySOptimizer(random_state=0).fit(MaxCut(graph)).best_
left, right = best.decoded

print(f"{best.value} of {graph.size('weight'):.0f} meetings cross the divide.")
print("With Valjean:", ", ".join(sorted(left if "Valjean" in left else right)))
