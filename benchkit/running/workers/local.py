"""Running batches on this machine."""

import copy
import itertools
import queue
import sys
import threading
from collections.abc import Callable, Container, Generator, Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Protocol, TypeVar

from threadpoolctl import threadpool_limits

from benchkit._utils.machine import count_cores
from benchkit.fitting.lifecycle import Learner, prepare_learner, restore_random_state
from benchkit.fitting.problems import Features, Prediction
from benchkit.registry.files import PluginFile
from benchkit.running.imports import Watch
from benchkit.running.workers.fitter import Fitter
from benchkit.running.workers.lanes import Lanes
from benchkit.running.workers.messages import Batch, Fit
from benchkit.running.workers.sandbox import Sandbox

# At Python's usual 5 ms, a thread that serves a worker would wait that long for each message.
_SWITCH_SECONDS = 0.0002


class Work(Protocol):
    @property
    def lane(self) -> Hashable: ...
    @property
    def batch(self) -> Batch: ...
    @property
    def features(self) -> Features: ...
    @property
    def dropped(self) -> Container[str]: ...


W = TypeVar("W", bound=Work)
# Each answer as it arrives, then None when its batch is over.
Events = Generator[tuple[W, tuple[Fit, Prediction] | None], None, None]


def run_in_process(jobs: Iterator[W], methods: Mapping[bytes, object], watch: Watch) -> Events[W]:
    """`methods` holds the objects behind their pickles: unpickling here would rewrite a script's classes."""
    with restore_random_state(), ExitStack() as limits:

        def load(pickled: bytes) -> Learner:
            learner = prepare_learner(copy.deepcopy(methods[pickled]))
            limits.enter_context(threadpool_limits(1))  # only now: it may have brought a BLAS of its own
            return learner

        fitter = Fitter(load, lambda started: None, watch)
        for number, job in enumerate(jobs):
            if number == 0:  # not before, so that a run from the cache is spared it
                limits.enter_context(watch.listen())
            for answered in fitter.run(job.batch.without(job.dropped), job.features):
                yield job, answered
            yield job, None


def run_in_sandboxes(
    jobs: Iterator[W],
    workers: int,
    files: Sequence[PluginFile],
    timeout: float | None,
    chores: list[Callable[[], None]],
) -> Events[W]:
    """Once the workers have their first batches, this thread does the `chores` and empties their list."""
    lanes: Lanes[W] = Lanes(workers)
    events: queue.SimpleQueue[tuple[W, tuple[Fit, Prediction] | None] | Exception] = queue.SimpleQueue()

    def serve(number: int, sandbox: Sandbox) -> None:
        try:
            while (job := lanes.take(number)) is not None:
                for answered in sandbox.run(job.batch, job.features, job.dropped):
                    events.put((job, answered))
                events.put((job, None))
        except Exception as error:
            events.put(error)
        finally:
            sandbox.close()

    # A sandbox starts its process on its first batch, so a run from the cache starts none.
    sandboxes = [Sandbox(files, timeout, max(1, count_cores() // workers)) for _ in range(workers)]
    threads = [threading.Thread(target=serve, args=pair, daemon=True) for pair in enumerate(sandboxes)]
    for thread in threads:
        thread.start()
    splits = (list(group) for _, group in itertools.groupby(jobs, lambda job: job.lane))
    unfinished: dict[Hashable, int] = {}  # batches, by split
    try:
        while True:
            # Only a few splits ahead, so that memory does not grow with their number.
            if fresh := list(itertools.islice(splits, 2 * workers - len(unfinished))):
                unfinished |= {split[0].lane: len(split) for split in fresh}
                lanes.add(fresh)
            if not unfinished:
                return
            while chores:
                _do_beside_threads(chores.pop(0))
            event = events.get()
            if isinstance(event, Exception):
                raise event
            if event[1] is None:
                unfinished[event[0].lane] -= 1
                unfinished = {lane: left for lane, left in unfinished.items() if left}
            yield event
    finally:
        lanes.close()
        for sandbox in sandboxes:
            sandbox.stopped.set()
        for thread in threads:
            thread.join(10)


def _do_beside_threads(chore: Callable[[], None]) -> None:
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        chore()
    finally:
        sys.setswitchinterval(usual)
