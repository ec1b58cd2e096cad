from benchkit.registry.discovery import PluginFile  # noqa: F401
