"""The entry point: announces the methods and the experiments."""

import benchkit
from benchkit._utils.wrapping import list_methods
from benchkit_incremental import methods
from benchkit_incremental.experiments import EXPERIMENTS


@benchkit.hookimpl
def benchkit_methods() -> list[type]:
    return list_methods(methods)


@benchkit.hookimpl
def benchkit_experiments() -> list[benchkit.Experiment]:
    return EXPERIMENTS
