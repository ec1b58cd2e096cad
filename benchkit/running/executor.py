"""Answers fits: from the cache where it can, else from a worker."""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from typing import Literal

from benchkit._utils import files
from benchkit._utils.notices import describe_error, warn
from benchkit.fitting.problems import Prediction
from benchkit.planning.plan import Plan
from benchkit.protocols import BadInput
from benchkit.running.cache import Cache
from benchkit.running.fingerprints import Packed, pack_method
from benchkit.running.imports import check_imports
from benchkit.running.inventory import Inventory
from benchkit.running.jobs import Job
from benchkit.running.module_state import OwnProcess
from benchkit.running.workers import local
from benchkit.running.workers.messages import Fit

# A method is given up on a data set after this many failures, in this many batches, without one success.
_FAILURES, _FAILED_BATCHES = 8, 3

Listener = Callable[[Job, Fit, Prediction, Literal["run", "cached", "given up"]], None]


@dataclass
class _Health:
    succeeded: bool = False
    failures: int = 0
    batches: set[tuple[int, str, object]] = field(default_factory=set)
    last: Prediction = field(default_factory=Prediction)


class Executor:
    def __init__(self, plan: Plan) -> None:
        self._plan, options = plan, plan.options
        self._health: dict[tuple[str, str], _Health] = defaultdict(_Health)
        self._chores: list[Callable[[], None]] = []
        self.in_process = options.scheduler is None and (options.jobs == 0 or os.name != "posix")
        self._forms = {form.label: form for entry in plan.entries for form in entry.list_forms()}
        self.methods = {label: self._pack(label) for label in self._forms}
        self._cache = Cache(files.home()) if options.cache else None
        if self.in_process and options.timeout is not None:
            warn("--timeout has no effect in this process: only a worker can be stopped.")

    def do_meanwhile(self, chore: Callable[[], None]) -> None:
        """While local workers fit, and not at all if they need not. With other workers, now."""
        if self.in_process or self._plan.options.scheduler is not None:
            chore()
        else:
            self._chores.append(chore)

    @contextmanager
    def connect(self) -> Iterator[None]:
        """Around calls of `answer`."""
        with ExitStack() as stack:
            if self._cache:
                stack.callback(self._cache.close)
            self._execute = self._choose_executor(stack)
            yield

    def answer(self, jobs: Iterable[Job], listen: Listener) -> None:
        answered: dict[Job, set[Fit]] = defaultdict(set)
        missing = (job.without(self._take_cached(job, listen)) for job in jobs)
        with closing(self._execute(job for job in missing if job.batch.fits)) as events:
            for job, event in events:
                if event is None:
                    for fit in job.without(answered.pop(job, set())).batch.fits:
                        listen(job, fit, self._give_up(job, fit), "given up")
                else:
                    answered[job].add(event[0])
                    self._accept(job, *event)
                    listen(job, *event, "run")

    def _pack(self, label: str) -> Packed:
        try:
            return pack_method(self._forms[label].method, self._plan.files, self.in_process)
        except Exception as error:
            raise BadInput(
                f"{label} cannot be pickled, so it cannot go to a worker ({describe_error(error)}). "
                "Open files and connections inside fit, and keep only parameters on the method."
            ) from error

    def _choose_executor(self, stack: ExitStack) -> Callable[[Iterator[Job]], local.Events[Job]]:
        options, plugin_files = self._plan.options, self._plan.files
        here = OwnProcess() if self.in_process else Inventory(sys.path)
        self._check_imports = lambda imports: check_imports(imports, here)
        if options.scheduler is not None:
            from benchkit.running.workers.cluster import connected

            modules = {name for packed in self.methods.values() for name in packed.modules}
            cluster = stack.enter_context(
                connected(options.scheduler, plugin_files, modules, options.timeout)
            )
            self._check_imports = lambda imports: (
                check_imports(imports, here) or cluster.check_imports(imports)
            )
            return cluster.run
        if isinstance(here, OwnProcess):
            methods = {self.methods[label].pickled: form.method for label, form in self._forms.items()}
            return lambda jobs: local.run_in_process(jobs, methods, here)
        return lambda jobs: local.run_in_sandboxes(
            jobs, options.jobs or self._plan.workers, plugin_files, options.timeout, self._chores
        )

    def _take_cached(self, job: Job, listen: Listener) -> set[Fit]:
        found = set()
        for fit in job.batch.fits:
            if self._cache and (
                answer := self._cache.get(job.keys[fit], job.batch.wants_scores, self._check_imports)
            ):
                found.add(fit)
                self._note_health(job, fit, answer)
                listen(job, fit, answer, "cached")
        return found

    def _accept(self, job: Job, fit: Fit, answer: Prediction) -> None:
        if self._cache and answer.status == "ok" and self.methods[fit.method].has_same_inputs():
            self._cache.put(job.keys[fit], fit.method, job.study.label, answer, job.batch.wants_scores)
        self._note_health(job, fit, answer)

    def _note_health(self, job: Job, fit: Fit, answer: Prediction) -> None:
        health = self._health[job.study.label, fit.method]
        if answer.status == "ok":
            health.succeeded = True
            job.dropped.discard(fit.method)
        elif not health.succeeded:
            health.failures += 1
            health.batches.add((job.split, job.trials[0].target, job.trials[0].shots))
            health.last = answer
            if health.failures >= _FAILURES and len(health.batches) >= _FAILED_BATCHES:
                job.dropped.add(fit.method)

    def _give_up(self, job: Job, fit: Fit) -> Prediction:
        last = self._health[job.study.label, fit.method].last
        note = "This trial was not run: the method was given up after failing every time, lastly as above."
        return Prediction(last.status, f"{last.message.rstrip()}\n\n{note}")
