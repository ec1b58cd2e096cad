"""The package's entry point."""

import benchkit
from benchkit._utils.wrapping import list_methods
from benchkit_cascade import experiments, methods


@benchkit.hookimpl
def benchkit_methods() -> list[type]:
    return list_methods(methods)


@benchkit.hookimpl
def benchkit_experiments() -> list[benchkit.Experiment]:
    return experiments.EXPERIMENTS
