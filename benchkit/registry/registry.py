from benchkit.registry.discovery import DISTRIBUTION, Plugin, Registry  # noqa: F401
from benchkit.registry.discovery import Catalog as Shelf  # noqa: F401
