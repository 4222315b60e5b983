"""Tune two parameters on five replicates of G14, with scikit-learn's own search."""

from sklearn.model_selection import GridSearchCV

from hysysopt import HySySOptimizer
from hysysopt.datasets import load_gset
from hysysopt.model_selection import EachProblem, neg_relative_gap

search = GridSearchCV(
    HySySOptimizer(max_evaluations=10**8, random_state=0),
    {"migration_rate": [0, 0.15], "population_size": [5, 10]},
    cv=EachProblem(),
    scoring=neg_relative_gap,
)
search.fit(load_gset("G14").replicates(5))

results = search.cv_results_
for parameters, score in zip(results["params"], results["mean_test_score"], strict=True):
    print(f"{parameters}: {-score:.3%} below the best known")
print("best cut:", search.best_estimator_.best_.value)
