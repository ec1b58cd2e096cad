"""A supervised worker process, in which a method that hangs or crashes costs only its own trials."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from multiprocessing import reduction
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from benchkit._utils.machine import WORKER_SETTINGS
from benchkit._utils.notices import HARNESS_FOLDER
from benchkit._utils.processes import Child, Context
from benchkit.fitting.problems import Features, Prediction
from benchkit.registry.discovery import PluginFile
from benchkit.running.dependencies import list_distributions
from benchkit.running.workers.worker import LOADING, Batch, Fit, Mapped, Started, serve

# LightGBM and every n_jobs=-1 ignore the BLAS variables, and ask joblib for the number of cores.
JOBLIB_CORES = "LOKY_MAX_CPU_COUNT"
_BLAS_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_MIN_LOADING_SECONDS = 300  # imports and compiling are not what --timeout is about
_POLL_SECONDS = 0.1

_data_files: dict[int, IO[bytes]] = {}  # by the id of the array, for as long as that lives
_data_lock = threading.Lock()


def _write_once(X: NDArray) -> IO[bytes]:
    """Return a file without a name that holds the array, so that all workers can map one copy."""
    with _data_lock:
        if id(X) not in _data_files:
            file = tempfile.TemporaryFile()  # noqa: SIM115  (closed with the array)
            file.write(np.ascontiguousarray(X).data)
            file.flush()
            _data_files[id(X)] = file
            weakref.finalize(X, lambda key: _data_files.pop(key).close(), id(X))
        return _data_files[id(X)]


class _WorkerLostError(Exception):
    """The worker crashed or ran out of time."""

    def __init__(self, status: str, message: str) -> None:
        self.failure = Prediction(status, message.strip())


class _Process:
    """One worker process, and the socket to it. Without a `context` it is a fork."""

    def __init__(self, context: Context | None) -> None:
        self._dump, their_dump = os.pipe()
        os.set_blocking(self._dump, False)
        self._guarded = Child(serve, context, their_dump)
        self._child, self._connection = self._guarded.process, self._guarded.connection
        os.close(their_dump)
        self._features_key: str | None = None

    def send(self, message: Any) -> None:
        with contextlib.suppress(OSError):  # a dead worker is noticed by `receive`
            self._connection.send(message)

    def share(self, features: Features) -> None:
        """Send a data set, unless the worker has it already."""
        if self._features_key == features.key:
            return
        self._features_key = features.key
        try:
            descriptor = _write_once(features.X).fileno()
        except OSError:  # no room in the temporary folder, so each worker gets a copy
            self.send(features)
        else:
            self.send(Mapped(replace(features, X=features.X[:0]), len(features.X)))
            with contextlib.suppress(OSError):
                reduction.send_handle(self._connection, descriptor, 0)

    def receive(self, step: str, seconds: float | None, stopped: threading.Event) -> Any:
        """Wait for the worker's next message, for at most `seconds`."""
        start = time.monotonic()
        with contextlib.suppress(EOFError, OSError):
            while not stopped.is_set():
                # Asked first: a process that the method forked can hold the socket open after its death.
                alive = self._child.poll() is None
                if self._connection.poll(_POLL_SECONDS if alive else 0):
                    return self._connection.recv()
                if not alive:
                    break
                if seconds is not None and time.monotonic() - start > seconds:
                    self._child.send_signal(signal.SIGUSR1)
                    time.sleep(0.05)
                    raise _WorkerLostError(
                        "timeout",
                        f"{step} was stopped after {seconds:g} s (--timeout).\n\n{self._read_stack()}",
                    )
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(0 if stopped.is_set() else 2)
        raise _WorkerLostError(
            "crashed",
            f"The worker {_describe_ending(self._child.returncode)} during {step}.\n\n{self._read_stack()}",
        )

    def _read_stack(self) -> str:
        try:
            lines = os.read(self._dump, 6000).decode(errors="replace").splitlines()
        except BlockingIOError:
            return ""
        harness = next((index for index, line in enumerate(lines) if HARNESS_FOLDER in line), None)
        return "\n".join(lines[:harness])

    def end(self) -> None:
        self._guarded.end()
        self._connection.close()
        os.close(self._dump)


_forked: list[_Process] = []  # that no sandbox has taken yet


@contextlib.contextmanager
def fork_workers(count: int) -> Iterator[None]:
    """Fork workers, which sandboxes take before they start new ones. It needs the `WORKER_SETTINGS`."""
    list_distributions(sys.modules)  # which each of them, and this process, would read from the disk again
    try:
        _forked.extend(_Process(None) for _ in range(count))
        yield
    finally:
        while _forked:
            _forked.pop().end()


def _describe_ending(code: int | None) -> str:
    if code is None:
        return "stopped answering"
    if code >= 0:
        return f"exited with status {code}"
    hint = ", as happens when memory runs out," if code == -signal.SIGKILL else ""
    return f"was ended by signal {-code} ({signal.strsignal(-code)}){hint}"


class Sandbox:
    """Runs batches in a worker, which it starts on first use and again after each crash or time-out."""

    def __init__(
        self,
        files: Sequence[PluginFile],
        timeout: float | None,
        threads: int = 1,
        folders: Sequence[str] = (),
    ) -> None:
        self._files, self._timeout = list(files), timeout
        here, one_thread = Context.capture(), dict.fromkeys([*_BLAS_THREADS, JOBLIB_CORES], "1")
        self._context = here._replace(
            environment={"NUMBA_NUM_THREADS": str(threads), **here.environment}
            | WORKER_SETTINGS
            | one_thread,
            path=[*folders, *here.path],
        )
        self._process: _Process | None = None
        self.stopped = threading.Event()

    def run(
        self, batch: Batch, features: Features, dropped: Container[str] = ()
    ) -> Iterator[tuple[Fit, Prediction]]:
        """Yield each fit's prediction, but for the methods in `dropped`, which may grow meanwhile."""
        finished: set[Fit] = set()
        while (batch := batch.without(dropped, finished)).fits and not self.stopped.is_set():
            current = Started(LOADING, batch.fits)
            try:
                process = self._send_batch(batch, features)
                while (
                    event := process.receive(current.step, self._get_limit(current.step), self.stopped)
                ) is not None:
                    if isinstance(event, Started):
                        current = event
                    else:
                        finished.add(event[0])
                        yield event
            except _WorkerLostError as lost:
                self.close()
                for fit in current.fits:
                    if fit not in finished and not self.stopped.is_set():
                        finished.add(fit)
                        yield fit, lost.failure

    def _send_batch(self, batch: Batch, features: Features) -> _Process:
        if self._process is None:
            try:
                self._process = _forked.pop()
            except IndexError:
                self._process = _Process(self._context)
            self._process.send((self._context, self._files))
            # Sending has no time limit, so wait until the worker has loaded the plugin files and reads again.
            self._process.receive(LOADING, self._get_limit(LOADING), self.stopped)
        self._process.share(features)
        self._process.send(batch)
        return self._process

    def _get_limit(self, step: str) -> float | None:
        if self._timeout is not None and step == LOADING:
            return max(self._timeout, _MIN_LOADING_SECONDS)
        return self._timeout

    def close(self) -> None:
        """End the worker, and all that it started."""
        process, self._process = self._process, None
        if process is not None:
            process.end()
