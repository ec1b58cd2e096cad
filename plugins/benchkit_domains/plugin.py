"""The entry point: announces the methods and the experiment."""

import benchkit
from benchkit._utils.wrapping import list_methods
from benchkit_domains import methods
from benchkit_domains.experiments import LONG_JDA


@benchkit.hookimpl
def benchkit_methods() -> list[type]:
    return list_methods(methods)


@benchkit.hookimpl
def benchkit_experiments() -> list[benchkit.Experiment]:
    return [LONG_JDA]
