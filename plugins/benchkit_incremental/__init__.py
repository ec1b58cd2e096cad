"""From N to N+1 classes: MULTIpLE and its rivals, as scikit-learn estimators."""

import lazy_loader

# __init__.pyi lists the exports. They load on first use, so listing the plugins imports no scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
