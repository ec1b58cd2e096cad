"""Which transfer-learning method is better here, and is the difference real?"""

import lazy_loader

# __init__.pyi lists the exports. Each is imported on first use, so that workers and `--help` start quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
