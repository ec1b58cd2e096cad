"""Getting each fit's prediction: from the cache where it can, else from a worker."""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from typing import Literal

from benchkit._utils import files
from benchkit._utils.notices import describe_error, join_words, warn
from benchkit.fitting.problems import Prediction
from benchkit.planning.plan import Plan
from benchkit.protocols import BadInput
from benchkit.running.cache import Cache
from benchkit.running.code_versions import list_user_modules
from benchkit.running.dependencies import CodeIndex
from benchkit.running.fingerprints import Packed, pack_method
from benchkit.running.jobs import Job
from benchkit.running.module_state import InProcessTracker, list_edited
from benchkit.running.workers import local
from benchkit.running.workers.worker import Fit

# A method is given up on a data set after this many failures, in this many batches, without one success.
_MAX_FAILURES, _MAX_FAILED_BATCHES = 8, 3

Listener = Callable[[Job, Fit, Prediction, Literal["run", "cached", "given up"]], None]


@dataclass
class _Health:
    """How one method has fared on one data set."""

    succeeded: bool = False
    failures: int = 0
    batches: set[tuple[int, str, object]] = field(default_factory=set)
    last: Prediction = field(default_factory=Prediction)


class Executor:
    """Runs a plan's jobs in this process, in local workers or on Dask, and keeps the cache."""

    def __init__(self, plan: Plan) -> None:
        self._plan, options = plan, plan.options
        self._health: dict[tuple[str, str], _Health] = defaultdict(_Health)
        self._background_tasks: list[Callable[[], None]] = []
        self._checks: list[Future] = []
        self.in_process = options.scheduler is None and (options.jobs == 0 or os.name != "posix")
        is_local = options.scheduler is None and not self.in_process
        self.workers = options.jobs or plan.workers if is_local else 0  # on this machine
        self._entries = {plain.label: plain for entry in plan.entries for plain in entry.list_fitted()}
        self.methods = {label: self._pack(label) for label in self._entries}
        self._cache = Cache(files.home()) if options.cache else None
        self._modules = {name for packed in self.methods.values() for name in packed.modules}
        if self.in_process and options.timeout is not None:
            warn("--timeout has no effect in this process: only a worker can be stopped.")

    def do_meanwhile(self, task: Callable[[], None]) -> None:
        """Do a task while local workers fit, if any have to. Without local workers, do it now."""
        if self.workers:
            self._background_tasks.append(task)
        else:
            task()

    def stop_if_failed(self, check: Future) -> None:
        """Stop the local workers if a check elsewhere ends in `BadInput` while they fit."""
        self._checks.append(check)

    @contextmanager
    def connect(self) -> Iterator[None]:
        """Open the cache and the cluster, for the calls of `answer` inside the block."""
        with ExitStack() as stack:
            if self._cache:
                stack.callback(self._cache.close)
            self._execute = self._choose_backend(stack)
            yield

    def answer(self, jobs: Iterable[Job], listen: Listener) -> None:
        """Call `listen` once for each fit of the jobs, as its prediction arrives."""
        finished: dict[Job, set[Fit]] = defaultdict(set)
        missing = (job.without(self._take_cached(job, listen)) for job in jobs)
        with closing(self._execute(job for job in missing if job.batch.fits)) as events:
            for job, event in events:
                if event is None:
                    for fit in job.without(finished.pop(job, set())).batch.fits:
                        listen(job, fit, self._give_up(job, fit), "given up")
                else:
                    finished[job].add(event[0])
                    self._accept(job, *event)
                    listen(job, *event, "run")

    def _pack(self, label: str) -> Packed:
        try:
            return pack_method(self._entries[label].method, self._plan.files, self.in_process)
        except Exception as error:
            raise BadInput(
                f"{label} cannot be pickled, so it cannot go to a worker ({describe_error(error)}). "
                "Open files and connections inside fit, and keep only parameters on the method."
            ) from error

    def _choose_backend(self, stack: ExitStack) -> Callable[[Iterator[Job]], local.Events]:
        options, plugin_files = self._plan.options, self._plan.files
        if self.in_process:
            user_modules = list_user_modules(self._modules, plugin_files)
            if edited := list_edited(user_modules):
                raise BadInput(
                    f"{join_words(edited)} changed after Python imported it, so the old code would be "
                    "scored. Restart Python, or use importlib.reload."
                )
            stack.callback(list_edited, user_modules)  # takes note of those that the fits import
        tracker = InProcessTracker() if self.in_process and self._cache else None
        here = tracker or CodeIndex(sys.path)
        self._is_current = here.is_current
        if options.scheduler is not None:
            from benchkit.running.workers.cluster import connected

            cluster = stack.enter_context(
                connected(options.scheduler, plugin_files, self._modules, options.timeout)
            )
            self._is_current = lambda facts: here.is_current(facts) or cluster.is_current(facts)
            return cluster.run
        if self.in_process:
            methods = {self.methods[label].pickled: entry.method for label, entry in self._entries.items()}
            return lambda jobs: local.run_in_process(jobs, methods, tracker)
        sandboxes = stack.enter_context(local.open_sandboxes(self.workers, plugin_files, options.timeout))
        return lambda jobs: local.run_in_sandboxes(jobs, sandboxes, self._background_tasks, self._checks)

    def _take_cached(self, job: Job, listen: Listener) -> set[Fit]:
        if self._cache is None:
            return set()
        found = set()
        for fit in job.batch.fits:
            if prediction := self._cache.get(job.keys[fit], job.batch.wants_scores, self._is_current):
                found.add(fit)
                self._update_health(job, fit, prediction)
                listen(job, fit, prediction, "cached")
        return found

    def _accept(self, job: Job, fit: Fit, prediction: Prediction) -> None:
        if self._cache and prediction.status == "ok" and self.methods[fit.method].is_cacheable():
            self._cache.put(job.keys[fit], fit.method, job.dataset.label, prediction, job.batch.wants_scores)
        self._update_health(job, fit, prediction)

    def _update_health(self, job: Job, fit: Fit, prediction: Prediction) -> None:
        health = self._health[job.dataset.label, fit.method]
        if prediction.status == "ok":
            health.succeeded = True
            job.dropped.discard(fit.method)
        elif not health.succeeded:
            health.failures += 1
            health.batches.add((job.split, job.trials[0].target, job.trials[0].shots))
            health.last = prediction
            if health.failures >= _MAX_FAILURES and len(health.batches) >= _MAX_FAILED_BATCHES:
                job.dropped.add(fit.method)

    def _give_up(self, job: Job, fit: Fit) -> Prediction:
        last = self._health[job.dataset.label, fit.method].last
        note = "This trial was not run: the method was given up after failing every time, lastly as above."
        return Prediction(last.status, f"{last.message.rstrip()}\n\n{note}")
