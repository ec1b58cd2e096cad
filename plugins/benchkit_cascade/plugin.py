"""The package's entry point."""

import benchkit
from benchkit_cascade import experiments, methods
from benchkit_incremental.wrapping import list_methods


@benchkit.hookimpl
def benchkit_methods() -> list[type]:
    return list_methods(methods)


@benchkit.hookimpl
def benchkit_experiments() -> list[benchkit.Experiment]:
    return experiments.EXPERIMENTS
