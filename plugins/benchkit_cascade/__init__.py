"""Zweig and Weinshall's hierarchical regularisation cascade, its baselines and its knowledge transfer."""

import lazy_loader

# __init__.pyi lists the exports. They load on first use, so listing the plugins imports no scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
