"""Why a model predicts what it does for a row: SHAP values, and the largest of them in words."""
