"""The entry point: announces the methods."""

import benchkit
from benchkit._utils.wrapping import list_methods
from benchkit_continual import methods


@benchkit.hookimpl
def benchkit_methods() -> list[type]:
    return list_methods(methods)
