"""The part of a cluster run that lives in Dask's workers and scheduler."""

import asyncio
import importlib
import sys
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import distributed

from benchkit._utils.notices import join_words
from benchkit.fitting.problems import Prediction
from benchkit.registry.files import PluginFile
from benchkit.running.imports import check_imports
from benchkit.running.inventory import NUMERIC, Inventory
from benchkit.running.workers.messages import Batch, Fit
from benchkit.running.workers.sandbox import Sandbox
from benchkit.running.workers.shipping import find_version


@dataclass(frozen=True)
class Setup:
    name: str
    files: list[PluginFile]
    helpers: dict[str, bytes]  # by relative path
    code: dict[str, str]
    timeout: float | None


def title(name: object, address: str) -> str:
    return address if name in (None, address) else f"{name} ({address})"


def differences(setup: Setup) -> list[str]:
    """How this worker's code differs from the client's."""
    shipped = {Path(relative).parts[0].partition(".")[0] for relative in setup.helpers}
    importlib.invalidate_caches()
    found = []
    for name, wanted in setup.code.items():
        if name not in shipped and (digest := find_version(name)) != wanted:
            if not digest:
                found.append(f"lacks {name}")
            else:
                found.append(
                    f"has {name} {digest}, not {wanted}"
                    if name in NUMERIC
                    else f"has another version of {name}"
                )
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
        """The folder of the modules that came with the plugin files."""
        with self._lock:
            if self._folder is None:
                # A worker that joined late has not been asked yet.
                if faults := differences(self.value):
                    raise RuntimeError(
                        f"The Dask worker {title(worker.name, worker.address)} {join_words(faults)}."
                    )
                self._folder = tempfile.TemporaryDirectory(prefix="benchkit-", dir=worker.local_directory)
                for relative, content in self.value.helpers.items():
                    path = Path(self._folder.name, relative)
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(content)
            return self._folder.name

    def borrow(self, worker: Any) -> Sandbox:
        folder = self.unpack(worker)
        with self._lock:
            if not self._idle:
                self._idle.append(Sandbox(self.value.files, self.value.timeout, folders=[folder]))
            self._busy.append(self._idle.pop())
            return self._busy[-1]

    def give_back(self, sandbox: Sandbox) -> None:
        with self._lock:
            self._busy.remove(sandbox)
            if sandbox.stopped.is_set():
                sandbox.close()
            else:
                self._idle.append(sandbox)


class Janitor(distributed.SchedulerPlugin):
    """Takes a run's data and sandboxes off the workers when its client dies without a word."""

    def __init__(self, name: str, client: str) -> None:
        self.name, self._client = name, client

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self._client:
            self._sweep = asyncio.ensure_future(self._unshare(scheduler))

    async def _unshare(self, scheduler: Any) -> None:
        for name in [name for name in scheduler.worker_plugins if name.startswith(self.name)]:
            await scheduler.unregister_worker_plugin(comm=None, name=name)
        scheduler.remove_plugin(self.name)


def check_imports_here(setup: str, imports: str, dask_worker: Any) -> bool:
    owner = dask_worker.plugins[setup]
    beside = (str(file.path.parent) for file in owner.value.files)
    return check_imports(imports, Inventory([owner.unpack(dask_worker), *sys.path, *beside]))


def run(setup: str, features: str, batch: Batch) -> list[tuple[Fit, Prediction]]:
    worker = distributed.get_worker()
    owner = worker.plugins[setup]
    assert isinstance(owner, Shared)
    sandbox = owner.borrow(worker)
    try:
        answers = list(sandbox.run(batch, vars(worker.plugins[features])["value"]))
    finally:
        owner.give_back(sandbox)
    if sandbox.stopped.is_set():  # this worker is shutting down
        raise distributed.Reschedule
    return answers
