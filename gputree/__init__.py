"""Exact decision trees at histogram speed, identical on GPU and CPU."""

import lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi are imported on first use, so that the command line starts without
# loading scikit-learn, and no extra is needed until it is called.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
