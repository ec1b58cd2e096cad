"""The entry point: announces the methods."""

import benchkit
from benchkit_episodes import methods
from benchkit_incremental.wrapping import list_methods


@benchkit.hookimpl
def benchkit_methods() -> list[type]:
    return list_methods(methods)
