"""Running batches on Dask. Each task drives a sandbox, so a hang or a crash costs one trial."""

import logging
import queue
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from benchkit._utils.notices import describe_error, join_words, say, warn
from benchkit._utils.redaction import redacted
from benchkit.fitting.problems import Prediction
from benchkit.protocols import BadInput
from benchkit.registry.files import PluginFile
from benchkit.running.inventory import NUMERIC
from benchkit.running.workers.local import Events, W
from benchkit.running.workers.shipping import list_files, list_needs

try:
    import distributed
except ImportError as error:
    raise BadInput("--scheduler needs Dask. In benchkit's folder, run: pip install '.[dask]'") from error

from benchkit.running.workers import cluster_node

_CONNECT_SECONDS = 8
# When the scheduler dies, whichever part of the client notices first logs a traceback beside our one message.
# The client's other loggers take their level from these.
_LOGGERS = ("distributed", "distributed.client", "tornado.application", "asyncio")
_LOST = (OSError, distributed.client.ClosedClientError, distributed.client.FutureCancelledError)


@contextmanager
def connected(
    scheduler: Any, files: Sequence[PluginFile], modules: set[str], timeout: float | None
) -> Iterator["Cluster"]:
    code = list_needs(modules, files)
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
                    redacted(
                        f"No Dask scheduler answers at {scheduler} ({describe_error(error)}).", str(scheduler)
                    )
                    + " Start one with `dask scheduler`, and give the address that it prints."
                ) from error
        cluster = Cluster(
            client,
            cluster_node.Setup(uuid.uuid4().hex, list(files), _helpers(files, code), dict(code), timeout),
        )
        stack.callback(cluster.release)
        cluster.check_workers()
        yield cluster


def _helpers(files: Sequence[PluginFile], code: Mapping[str, str]) -> dict[str, bytes]:
    """The modules beside the plugin files, which travel with them."""
    folders = {file.path.parent for file in files}
    return {
        relative: path.read_bytes()
        for name in code
        if name not in NUMERIC and name != "benchkit"
        for relative, path in list_files(name).items()
        if any(folder / relative == path for folder in folders)
    }


class Cluster:
    def __init__(self, client: Any, setup: cluster_node.Setup) -> None:
        self._client, self._setup = client, setup
        self._plugins: set[str] = set()
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._held: Any = None

    def _threads(self) -> int:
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
        if not self._threads():
            self._wait_for_worker()
        replies = self._client.run(cluster_node.differences, self._setup, on_error="return")
        names = self._client.run(lambda dask_worker: str(dask_worker.name), on_error="ignore")
        faults = [
            f"The Dask worker {cluster_node.title(names.get(address), address)} "
            + (
                f"cannot run benchkit ({describe_error(reply)})."
                if isinstance(reply, BaseException)
                else f"{join_words(reply)}."
            )
            for address, reply in replies.items()
            if reply and not isinstance(reply, OSError)  # an adaptive cluster retires idle workers
        ]
        if faults:
            raise BadInput(" ".join([*faults, "Install the same packages there, then restart the worker."]))
        self._client.register_plugin(cluster_node.Janitor(self._setup.name, self._client.id))
        self._share(self._setup.name, self._setup)

    def check_imports(self, imports: str) -> bool:
        """Whether the workers would import the same again. Their builds of a library may be unlike ours."""
        replies = self._client.run(
            cluster_node.check_imports_here, self._setup.name, imports, on_error="return"
        )
        return bool(replies) and all(reply is True for reply in replies.values())

    def _share(self, name: str, value: Any) -> None:
        # As a plugin, a value reaches each worker once, late joiners too, and outlives any worker's death.
        if name not in self._plugins:
            self._plugins.add(name)
            with suppress(OSError):  # a worker died meanwhile; the scheduler has the value for the others
                self._client.register_plugin(cluster_node.Shared(name, value), name=name)

    def _unshare(self, name: str) -> None:
        self._plugins.discard(name)
        with suppress(Exception):  # the cluster may be gone
            self._client.unregister_worker_plugin(name)

    def release(self) -> None:
        self._held = None
        if self._client.status == "running":
            for name in list(self._plugins):
                self._unshare(name)
            with suppress(Exception):
                self._client.unregister_scheduler_plugin(self._setup.name)

    def run(self, jobs: Iterator[W]) -> Events[W]:
        pending: dict[Any, tuple[W, str]] = {}
        users: Counter[str] = Counter()
        latest = ""
        try:
            while True:
                room = 2 * max(1, self._threads())
                while len(pending) < room and (job := next(jobs, None)) is not None:
                    latest = f"{self._setup.name}-{job.features.key}"
                    self._share(latest, job.features)
                    users[latest] += 1
                    batch = job.batch.without(job.dropped)
                    future = self._client.submit(
                        cluster_node.run, self._setup.name, latest, batch, pure=False
                    )
                    pending[future] = job, latest
                    future.add_done_callback(self._done.put)
                if not pending:
                    return
                future = self._finished()
                job, name = pending.pop(future)
                users[name] -= 1
                for answered in _answers(future, job):
                    yield job, answered
                yield job, None
                for name in [name for name in users if not users[name] and name != latest]:
                    del users[name]
                    self._unshare(name)
        except _LOST as error:
            raise ConnectionError(
                f"The Dask scheduler was lost ({describe_error(error)}). "
                "Finished trials are in the cache: run the command again."
            ) from error

    def _finished(self) -> Any:
        told = False
        while True:
            with suppress(queue.Empty):
                return self._done.get(timeout=5)
            if not told and not self._threads():
                told = True
                warn("No Dask worker is left. Waiting for one to join; Ctrl-C keeps the finished trials.")


def _answers(future: Any, job: Any) -> list[Any]:
    if future.status == "cancelled":
        raise ConnectionError("its tasks were cancelled")
    try:
        return list(future.result())
    except Exception as error:
        if future.status != "error":
            raise
        status = "crashed" if isinstance(error, distributed.KilledWorker) else "error"
        return [(fit, Prediction(status, describe_error(error))) for fit in job.batch.fits]
