"""Three features that do not repeat each other, beside the three that are best on their own."""

from sklearn.datasets import load_breast_cancer
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hysysopt.feature_selection import HySySFeatureSelector

data = load_breast_cancer()

for selector in HySySFeatureSelector(3, random_state=0), SelectKBest(k=3):
    pipeline = make_pipeline(selector, StandardScaler(), LogisticRegression())
    accuracy = cross_val_score(pipeline, data.data, data.target).mean()
    names = selector.fit(data.data, data.target).get_feature_names_out(data.feature_names)
    print(f"{type(selector).__name__}: {accuracy:.1%} right with {', '.join(names)}")
