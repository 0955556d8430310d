"""From an estimator's arguments to a running fit: checked data, parameters and kept state."""
