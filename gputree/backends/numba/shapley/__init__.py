"""Path-dependent SHAP values, in a compiled loop that every backend uses."""
