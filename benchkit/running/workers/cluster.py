"""Running batches on Dask. Each task drives a sandbox, so a hang or a crash costs one trial."""

import asyncio
import importlib
import logging
import os
import queue
import sys
import tempfile
import threading
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchkit._utils.notices import describe_error, join_words, redact, say, warn
from benchkit.fitting.problems import Prediction
from benchkit.protocols import BadInput
from benchkit.registry.discovery import PluginFile
from benchkit.running.code_versions import find_version, list_files, list_needs
from benchkit.running.dependencies import NUMERIC, SHIPPED_PREFIX, CodeIndex
from benchkit.running.workers.local import Events, W
from benchkit.running.workers.sandbox import Sandbox
from benchkit.running.workers.worker import Batch, Fit

try:
    import distributed
except ImportError as error:
    raise BadInput("--scheduler needs Dask. In benchkit's folder, run: pip install '.[dask]'") from error

_CONNECT_SECONDS = 8
# When the scheduler dies, whichever part of the client notices first logs a traceback beside our one message.
# The client's other loggers take their level from these.
_LOGGERS = ("distributed", "distributed.client", "tornado.application", "asyncio")
_LOST = (OSError, distributed.client.ClosedClientError, distributed.client.FutureCancelledError)


@dataclass(frozen=True)
class Setup:
    """What every Dask worker needs for one run."""

    name: str
    files: list[PluginFile]
    helpers: dict[str, bytes]  # by relative path
    versions: dict[str, str]  # by top-level module
    timeout: float | None


def _name_worker(name: object, address: str) -> str:
    return address if name in (None, address) else f"{name} ({address})"


def _list_differences(setup: Setup) -> list[str]:
    """List how this Dask worker's code differs from the client's."""
    if os.name != "posix":
        return ["runs on Windows, and must run on Linux, macOS or WSL"]
    shipped = {Path(relative).parts[0].partition(".")[0] for relative in setup.helpers}
    importlib.invalidate_caches()
    found = []
    for name, wanted in setup.versions.items():
        if name in shipped or (version := find_version(name)) == wanted:
            continue
        if not version:
            found.append(f"lacks {name}")
        elif name in NUMERIC:
            found.append(f"has {name} {version}, not {wanted}")
        else:
            found.append(f"has another version of {name}")
    return found


class Shared(distributed.WorkerPlugin):
    """Holds a value on each worker. The one that holds the setup also owns the worker's sandboxes."""

    def __init__(self, name: str, value: Any) -> None:
        self.name, self.value = name, value

    def setup(self, worker: Any) -> None:
        self._lock = threading.Lock()
        self._idle: list[Sandbox] = []
        self._busy: list[Sandbox] = []
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    def teardown(self, worker: Any) -> None:
        with self._lock:
            for sandbox in self._idle + self._busy:
                sandbox.stopped.set()
            while self._idle:
                self._idle.pop().close()
            if self._folder is not None:
                self._folder.cleanup()

    def unpack(self, worker: Any) -> str:
        """Write out the modules that came with the plugin files, once, and return their folder."""
        with self._lock:
            if self._folder is None:
                # A worker that joined late has not been asked yet.
                if mismatches := _list_differences(self.value):
                    name = _name_worker(worker.name, worker.address)
                    raise RuntimeError(f"The Dask worker {name} {join_words(mismatches)}.")
                self._folder = tempfile.TemporaryDirectory(prefix=SHIPPED_PREFIX, dir=worker.local_directory)
                for relative, content in self.value.helpers.items():
                    path = Path(self._folder.name, relative)
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(content)
            return self._folder.name

    def borrow(self, worker: Any) -> Sandbox:
        """Take an idle sandbox, or make one."""
        folder = self.unpack(worker)
        with self._lock:
            if not self._idle:
                self._idle.append(Sandbox(self.value.files, self.value.timeout, folders=[folder]))
            self._busy.append(self._idle.pop())
            return self._busy[-1]

    def give_back(self, sandbox: Sandbox) -> None:
        """Keep a sandbox for the next task, unless the run is over."""
        with self._lock:
            self._busy.remove(sandbox)
            if sandbox.stopped.is_set():
                sandbox.close()
            else:
                self._idle.append(sandbox)


class Cleanup(distributed.SchedulerPlugin):
    """Takes a run's data and sandboxes off the workers when its client is killed."""

    def __init__(self, name: str, client: str) -> None:
        self.name, self._client = name, client

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self._client:
            self._sweep = asyncio.ensure_future(self._unshare(scheduler))

    async def _unshare(self, scheduler: Any) -> None:
        for name in [name for name in scheduler.worker_plugins if name.startswith(self.name)]:
            await scheduler.unregister_worker_plugin(comm=None, name=name)
        scheduler.remove_plugin(self.name)


def _is_current_on_worker(setup: str, facts: str, dask_worker: Any) -> bool:
    owner = dask_worker.plugins[setup]
    beside = (str(file.path.parent) for file in owner.value.files)
    return CodeIndex([owner.unpack(dask_worker), *sys.path, *beside]).is_current(facts)


def _run_batch(setup: str, features: str, batch: Batch) -> list[tuple[Fit, Prediction]]:
    worker = distributed.get_worker()
    owner = worker.plugins[setup]
    assert isinstance(owner, Shared)
    sandbox = owner.borrow(worker)
    try:
        results = list(sandbox.run(batch, vars(worker.plugins[features])["value"]))
    finally:
        owner.give_back(sandbox)
    if sandbox.stopped.is_set():  # this worker is shutting down
        raise distributed.Reschedule
    return results


@contextmanager
def connected(
    scheduler: Any, files: Sequence[PluginFile], modules: set[str], timeout: float | None
) -> Iterator["Cluster"]:
    """Connect to a scheduler's address, or use a client, and check that its workers have our code."""
    versions = list_needs(modules, files)
    with ExitStack() as stack:
        client = scheduler
        if not isinstance(scheduler, distributed.Client):
            for logger in map(logging.getLogger, _LOGGERS):
                stack.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.CRITICAL)
            try:
                client = stack.enter_context(
                    distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
                )
            except Exception as error:
                raise BadInput(
                    redact(
                        f"No Dask scheduler answers at {scheduler} ({describe_error(error)}).", str(scheduler)
                    )
                    + " Start one with `dask scheduler`, and give the address that it prints."
                ) from error
        cluster = Cluster(
            client,
            Setup(uuid.uuid4().hex, list(files), _read_helpers(files, versions), versions, timeout),
        )
        stack.callback(cluster.release)
        cluster.check_workers()
        yield cluster


def _read_helpers(files: Sequence[PluginFile], versions: Mapping[str, str]) -> dict[str, bytes]:
    """Read the modules beside the plugin files, which travel with them."""
    folders = {file.path.parent for file in files}
    return {
        relative: path.read_bytes()
        for name in versions
        if name not in NUMERIC and name != "benchkit"
        for relative, path in list_files(name).items()
        if any(folder / relative == path for folder in folders)
    }


class Cluster:
    """The client's side of a run on Dask."""

    def __init__(self, client: Any, setup: Setup) -> None:
        self._client, self._setup = client, setup
        self._plugins: set[str] = set()
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._held: Any = None

    def _count_threads(self) -> int:
        return sum(self._client.nthreads().values())

    def _wait_for_worker(self) -> None:
        say("Waiting for a Dask worker to join.")
        try:
            # An adaptive cluster starts a first worker only for a task, and keeps it while a result is held.
            self._held = self._client.submit(int, pure=False)
            self._held.result()
        except _LOST as error:
            raise ConnectionError(
                f"The Dask scheduler was lost before a worker joined ({describe_error(error)})."
            ) from error

    def check_workers(self) -> None:
        """Reject workers with other code than ours, and send the setup to the rest."""
        if not self._count_threads():
            self._wait_for_worker()
        replies = self._client.run(_list_differences, self._setup, on_error="return")
        names = self._client.run(lambda dask_worker: str(dask_worker.name), on_error="ignore")
        mismatches = [
            f"The Dask worker {_name_worker(names.get(address), address)} "
            + (
                f"cannot run benchkit ({describe_error(reply)})."
                if isinstance(reply, BaseException)
                else f"{join_words(reply)}."
            )
            for address, reply in replies.items()
            if reply and not isinstance(reply, OSError)  # an adaptive cluster retires idle workers
        ]
        if mismatches:
            raise BadInput(
                " ".join([*mismatches, "Install the same packages there, then restart the worker."])
            )
        self._client.register_plugin(Cleanup(self._setup.name, self._client.id))
        self._share(self._setup.name, self._setup)

    def is_current(self, facts: str) -> bool:
        """Tell whether the facts hold on every worker, whose build of a library may differ from ours."""
        replies = self._client.run(_is_current_on_worker, self._setup.name, facts, on_error="return")
        return bool(replies) and all(reply is True for reply in replies.values())

    def _share(self, name: str, value: Any) -> None:
        # As a plugin, a value reaches each worker once, late joiners too, and outlives any worker's death.
        if name not in self._plugins:
            self._plugins.add(name)
            with suppress(OSError):  # a worker died meanwhile; the scheduler has the value for the others
                self._client.register_plugin(Shared(name, value), name=name)

    def _unshare(self, name: str) -> None:
        self._plugins.discard(name)
        with suppress(Exception):  # the cluster may be gone
            self._client.unregister_worker_plugin(name)

    def release(self) -> None:
        """Remove all that this run put on the cluster."""
        self._held = None
        if self._client.status == "running":
            for name in list(self._plugins):
                self._unshare(name)
            with suppress(Exception):
                self._client.unregister_scheduler_plugin(self._setup.name)

    def run(self, jobs: Iterator[W]) -> Events[W]:
        """Submit the jobs, a few at a time, and yield their predictions."""
        pending: dict[Any, tuple[W, str]] = {}
        users: Counter[str] = Counter()
        latest = ""
        try:
            while True:
                room = 2 * max(1, self._count_threads())
                while len(pending) < room and (job := next(jobs, None)) is not None:
                    latest = f"{self._setup.name}-{job.features.key}"
                    self._share(latest, job.features)
                    users[latest] += 1
                    batch = job.batch.without(job.dropped)
                    future = self._client.submit(_run_batch, self._setup.name, latest, batch, pure=False)
                    pending[future] = job, latest
                    future.add_done_callback(self._done.put)
                if not pending:
                    return
                future = self._wait_for_result()
                job, name = pending.pop(future)
                users[name] -= 1
                for result in _read_results(future, job.batch):
                    yield job, result
                yield job, None
                for name in [name for name in users if not users[name] and name != latest]:
                    del users[name]
                    self._unshare(name)
        except _LOST as error:
            raise ConnectionError(
                f"The Dask scheduler was lost ({describe_error(error)}). "
                "Finished trials are in the cache: run the command again."
            ) from error

    def _wait_for_result(self) -> Any:
        warned = False
        while True:
            with suppress(queue.Empty):
                return self._done.get(timeout=5)
            if not warned and not self._count_threads():
                warned = True
                warn("No Dask worker is left. Waiting for one to join; Ctrl-C keeps the finished trials.")


def _read_results(future: Any, batch: Batch) -> list[tuple[Fit, Prediction]]:
    if future.status == "cancelled":
        raise ConnectionError("its tasks were cancelled")
    try:
        return list(future.result())
    except Exception as error:
        if future.status != "error":
            raise
        status = "crashed" if isinstance(error, distributed.KilledWorker) else "error"
        return [(fit, Prediction(status, describe_error(error))) for fit in batch.fits]
