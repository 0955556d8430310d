"""scikit-learn estimators: check the input, configure the grower, hold the tree."""
