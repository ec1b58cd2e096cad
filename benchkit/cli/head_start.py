"""The processes that a comparison starts before it plans, so that no library is imported twice in a row."""

import gc
import importlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Literal

from benchkit._utils.machine import count_cores
from benchkit._utils.processes import Helper
from benchkit.planning.options import Options
from benchkit.running.workers.sandbox import fork_workers


@contextmanager
def start_early(options: Options, start: Literal["fork", "spawn"] | None) -> Iterator[Helper | None]:
    """Start the workers if they can be forked, and yield the helper for MLflow and the figures, if any.

    This must come before any plugin or data is loaded: a fork holds all that this process holds.
    """
    forks_workers = start == "fork" and options.scheduler is None and options.jobs != 0
    # Other libraries than scikit-learn may not survive a fork.
    paths = (str(method).partition("[")[0] for method in options.methods)
    modules = [path.rpartition(".")[0] for path in paths if path.startswith("sklearn.") and forks_workers]
    cores = count_cores()
    with ExitStack() as stack:

        def start_workers() -> None:
            _import(modules)
            stack.enter_context(fork_workers(min(options.jobs or cores, cores)))

        if forks_workers and not modules:  # at once, since cached trials depend on all that a worker holds
            start_workers()
        helper = None
        if start:
            _import(["pandas", "scipy.special"] if start == "fork" else [])  # which both processes need
            prepare = "benchkit.tracking.runs:warm_up" if options.track else "benchkit.reports.folder:warm_up"
            helper = stack.enter_context(closing(Helper(prepare, start == "fork")))
        if modules:
            start_workers()
        yield helper


def _import(modules: Iterable[str]) -> None:
    for module in modules:
        with suppress(Exception):  # a misspelt one is explained later
            importlib.import_module(module)
    gc.freeze()  # or the collector would have each fork copy their pages
