"""Compare settings on four tours in the textbook QUBO encoding, with scikit-learn's own search."""

from sklearn.model_selection import GridSearchCV

from hysysopt import HySySOptimizer
from hysysopt.datasets import make_tsp_qubo
from hysysopt.model_selection import EachProblem

tours = [make_tsp_qubo(15, random_state=seed) for seed in range(4)]
search = GridSearchCV(
    HySySOptimizer(max_evaluations=10**7, random_state=0),
    [
        {"cell": ["anneal"], "temperature_range": [(5000, 1000), (500, 100), "auto"]},
        {"cell": ["tabu", "auto"]},
    ],
    cv=EachProblem(),
)
search.fit(tours)

results = search.cv_results_
for parameters, score in zip(results["params"], results["mean_test_score"], strict=True):
    print(f"{parameters}: mean length {-score:.0f}")
print("best:", search.best_params_)
