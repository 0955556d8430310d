"""`gputree.shap_values` beside `shap.TreeExplainer`, on the same trees and rows."""
