"""Fit a small tree to the iris table, print it and score it on rows it has not seen."""

from pathlib import Path

import numpy as np
from sklearn.model_selection import train_test_split

import gputree

table = np.loadtxt(Path(__file__).with_name("iris.csv"), delimiter=",", dtype=str)
feature_names = table[0, :-1].tolist()
X, y = table[1:, :-1].astype(float), table[1:, -1]
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

model = gputree.DecisionTreeClassifier(max_depth=3).fit(X_train, y_train)

print(gputree.export_text(model, feature_names=feature_names))
print(f"Backend: {model.backend_}")
print(f"Held-out accuracy: {model.score(X_test, y_test):.3f}")
