from benchkit.registry.discovery import DISTRIBUTION, Plugin, Registry  # noqa: F401
