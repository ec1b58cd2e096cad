"""Running batches on this machine: in this process, or in a pool of sandboxes."""

import copy
import itertools
import os
import queue
import sys
import threading
from collections import deque
from collections.abc import Callable, Container, Generator, Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager
from typing import Generic, Protocol, TypeVar

from threadpoolctl import threadpool_limits

from benchkit._utils.machine import count_cores
from benchkit.fitting.lifecycle import Learner, prepare_learner, restore_random_state
from benchkit.fitting.problems import Features, Prediction
from benchkit.protocols import BadInput
from benchkit.registry.discovery import PluginFile
from benchkit.running.dependencies import DependencyTracker
from benchkit.running.workers.sandbox import JOBLIB_CORES, Sandbox
from benchkit.running.workers.worker import Batch, Fit, Fitter

# At Python's usual 5 ms, a thread that serves a worker would wait that long for each message.
_SWITCH_SECONDS = 0.0002


class Work(Protocol):
    """What the workers need to know of a job."""

    @property
    def group(self) -> Hashable: ...
    @property
    def batch(self) -> Batch: ...
    @property
    def features(self) -> Features: ...
    @property
    def dropped(self) -> Container[str]: ...


T = TypeVar("T")
W = TypeVar("W", bound=Work)
# Each prediction as it arrives, then None when its batch is over.
Events = Generator[tuple[W, tuple[Fit, Prediction] | None], None, None]


class WorkerQueues(Generic[T]):
    """Gives each worker a group of jobs at a time, since the jobs of a group can share work."""

    def __init__(self, workers: int) -> None:
        self._queues: list[deque[T]] = [deque() for _ in range(workers)]
        self._waiting: deque[deque[T]] = deque()
        self._changed = threading.Condition()
        self._closed = False

    def add(self, groups: Iterable[Iterable[T]]) -> None:
        """Queue groups of jobs."""
        with self._changed:
            self._waiting.extend(map(deque, groups))
            self._changed.notify_all()

    def take(self, worker: int) -> T | None:
        """Wait for a job, or return None once closed. With no group left, take from the longest queue."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._waiting or any(self._queues))
            if self._closed:
                return None
            if not self._queues[worker] and self._waiting:
                self._queues[worker] = self._waiting.popleft()
            if self._queues[worker]:
                return self._queues[worker].popleft()
            return max(self._queues, key=len).pop()

    def close(self) -> None:
        """Release the workers that wait for a job."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()


def run_in_process(
    jobs: Iterator[W], methods: Mapping[bytes, object], tracker: DependencyTracker | None
) -> Events[W]:
    """Run jobs in this process, on copies of `methods`: unpickling here would rewrite a script's classes."""
    with restore_random_state(), _use_one_joblib_core(), ExitStack() as limits:
        # MLflow's autologging would make a run of each fit, and its time would count as the method's.
        if autologging := sys.modules.get("mlflow.utils.autologging_utils"):
            limits.enter_context(autologging.disable_autologging())

        def load(pickled: bytes) -> Learner:
            learner = prepare_learner(copy.deepcopy(methods[pickled]))
            limits.enter_context(threadpool_limits(1))  # only now: it may have brought a BLAS of its own
            return learner

        fitter = Fitter(load, lambda started: None, tracker)
        for number, job in enumerate(jobs):
            if tracker and number == 0:  # not before, so that a run from the cache is spared it
                limits.enter_context(tracker.listen())
            for result in fitter.run(job.batch.without(job.dropped), job.features):
                yield job, result
            yield job, None


@contextmanager
def _use_one_joblib_core() -> Iterator[None]:
    before = os.environ.get(JOBLIB_CORES)
    os.environ[JOBLIB_CORES] = "1"
    try:
        yield
    finally:
        if before is None:
            os.environ.pop(JOBLIB_CORES, None)
        else:
            os.environ[JOBLIB_CORES] = before


@contextmanager
def open_sandboxes(
    workers: int, files: Sequence[PluginFile], timeout: float | None
) -> Iterator[list[Sandbox]]:
    """Yield sandboxes for all passes of a run. Each starts its worker only with its first batch."""
    with ExitStack() as stack:
        threads = max(1, count_cores() // workers)
        yield [stack.enter_context(closing(Sandbox(files, timeout, threads))) for _ in range(workers)]


def run_in_sandboxes(
    jobs: Iterator[W],
    sandboxes: Sequence[Sandbox],
    background_tasks: list[Callable[[], None]],
    checks: Sequence[Future],
) -> Events[W]:
    """Run jobs in worker processes, unless one of the `checks` ends in `BadInput`.

    Once the workers are busy, take the `background_tasks` and do them here.
    """
    queues: WorkerQueues[W] = WorkerQueues(len(sandboxes))
    events: queue.SimpleQueue[tuple[W, tuple[Fit, Prediction] | None] | Exception] = queue.SimpleQueue()

    def report(check: Future) -> None:
        if not check.cancelled() and isinstance(error := check.exception(), BadInput):
            events.put(error)

    def serve(number: int, sandbox: Sandbox) -> None:
        try:
            while (job := queues.take(number)) is not None:
                for result in sandbox.run(job.batch, job.features, job.dropped):
                    events.put((job, result))
                events.put((job, None))
        except Exception as error:
            events.put(error)

    for check in checks:
        check.add_done_callback(report)
    threads = [threading.Thread(target=serve, args=pair, daemon=True) for pair in enumerate(sandboxes)]
    for thread in threads:
        thread.start()
    groups = (list(members) for _, members in itertools.groupby(jobs, lambda job: job.group))
    unfinished: dict[Hashable, int] = {}  # the number of jobs left in each group
    try:
        while True:
            # Only a few groups ahead, so that memory does not grow with their number.
            if fresh := list(itertools.islice(groups, 2 * len(sandboxes) - len(unfinished))):
                unfinished |= {members[0].group: len(members) for members in fresh}
                queues.add(fresh)
            if not unfinished:
                return
            while background_tasks:
                _do_beside_threads(background_tasks.pop(0))
            event = events.get()
            if isinstance(event, Exception):
                raise event
            if event[1] is None:
                unfinished[event[0].group] -= 1
                unfinished = {key: left for key, left in unfinished.items() if left}
            yield event
    finally:
        queues.close()
        for sandbox in sandboxes if unfinished else ():
            sandbox.stopped.set()
        for thread in threads:
            thread.join(10)


def _do_beside_threads(task: Callable[[], None]) -> None:
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        task()
    finally:
        sys.setswitchinterval(usual)
