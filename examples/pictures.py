"""Draw the pictures of the README and the docs. Usage: python examples/pictures.py FOLDER"""

import sys
from pathlib import Path

import numpy as np
from matplotlib import pyplot
from pyarrow import csv
from sklearn.datasets import load_breast_cancer, load_diabetes

import gputree

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
folder.mkdir(parents=True, exist_ok=True)

table = csv.read_csv(Path(__file__).with_name("iris.csv"))
X, y = table.select(["petal_length", "petal_width"]), table["species"].to_pylist()
model = gputree.DecisionTreeClassifier(max_leaf_nodes=4).fit(X, y)
figure, (left, right) = pyplot.subplots(1, 2, figsize=(9.6, 4.8), width_ratios=(4, 5))
figure.subplots_adjust(left=0, right=0.98, bottom=0.15, top=0.97, wspace=0.22)
left.set_position((0, 0, 0.42, 1))
right.spines[:].set_visible(False)
right.tick_params(which="both", color="0.7", labelcolor="0.4")
gputree.plot_tree(model, ax=left)
gputree.plot_fit(model, X, y, ax=right).get_legend().remove()  # the tree has the same one
figure.savefig(folder / "iris.png", dpi=120)

x = np.linspace(0, 10, 200)
X, y = x[:, None], 0.3 * x + np.sin(x)
model = gputree.DecisionTreeRegressor(max_depth=4).fit(X, y)
gputree.plot_fit(model, X, y, feature_names=["x"]).figure.savefig(folder / "steps.png", dpi=100)

X, y = load_diabetes(return_X_y=True)
boosted = gputree.GradientBoostingRegressor(subsample=0.7, random_state=0)
boosted.fit(X[:300], y[:300], X_val=X[300:], y_val=y[300:])
gputree.plot_losses(boosted).figure.savefig(folder / "losses.png", dpi=100)

cancer = load_breast_cancer()
X, y = cancer.data, cancer.target_names[cancer.target]
model = gputree.DecisionTreeClassifier(max_leaf_nodes=5, min_samples_leaf=20).fit(X, y)
ax = gputree.plot_tree(model, X, y, row=40, feature_names=cancer.feature_names)
ax.figure.savefig(folder / "path.png", dpi=100)

model = gputree.DecisionTreeClassifier(max_leaf_nodes=4).fit(X[::2], y[::2])
ax = gputree.plot_gains(model, X[1::2], y[1::2], target_class="malignant")
ax.figure.savefig(folder / "gains.png", dpi=100)
