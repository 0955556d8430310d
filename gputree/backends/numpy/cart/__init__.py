"""NumPy's search for binary splits, from histograms to partitioned rows."""
