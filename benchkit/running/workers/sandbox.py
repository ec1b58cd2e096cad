"""A supervised process, in which a method may hang or crash at the cost of its own trials alone."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Container, Iterator, Sequence
from multiprocessing.connection import Connection
from typing import Any

from benchkit._utils.notices import HARNESS_FOLDER
from benchkit._utils.processes import Guarded
from benchkit.fitting.problems import Features, Prediction
from benchkit.registry.files import PluginFile
from benchkit.running.workers.mapping import send_features
from benchkit.running.workers.messages import LOADING, Batch, Fit, Started

_BLAS_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
# Else glibc hands every freed matrix back to the system, and the next fit faults its pages in again.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 * 2**20), "MALLOC_TRIM_THRESHOLD_": str(128 * 2**20)}
_LEAST_LOADING_SECONDS = 300  # imports and compiling are not what --timeout is about
_GLANCE_SECONDS = 0.1


class WorkerLostError(Exception):
    def __init__(self, status: str, message: str) -> None:
        self.answer = Prediction(status, message.strip())


class _Process:
    def __init__(self, environment: dict[str, str]) -> None:
        ours, theirs = socket.socketpair()
        self._dump, their_dump = os.pipe()
        os.set_blocking(self._dump, False)
        descriptors = (theirs.fileno(), their_dump)
        self._guarded = Guarded(
            [sys.executable, "-P", "-u", "-m", "benchkit.running.workers.worker", *map(str, descriptors)],
            stdout=2,  # what a method prints must not mix with the results
            pass_fds=descriptors,
            env=environment,
        )
        self._child = self._guarded.process
        theirs.close()
        os.close(their_dump)
        self._connection = Connection(ours.detach())
        self._features_key: str | None = None

    def send(self, message: Any) -> None:
        with contextlib.suppress(OSError):  # a dead worker is noticed by `receive`
            self._connection.send(message)

    def share(self, features: Features) -> None:
        if self._features_key != features.key:
            self._features_key = features.key
            with contextlib.suppress(OSError):
                send_features(self._connection, features)

    def receive(self, step: str, seconds: float | None, stopped: threading.Event) -> Any:
        start = time.monotonic()
        with contextlib.suppress(EOFError, OSError):
            while not stopped.is_set():
                # Asked first: a process that the method forked can hold the socket open after its death.
                alive = self._child.poll() is None
                if self._connection.poll(_GLANCE_SECONDS if alive else 0):
                    return self._connection.recv()
                if not alive:
                    break
                if seconds is not None and time.monotonic() - start > seconds:
                    self._child.send_signal(signal.SIGUSR1)
                    time.sleep(0.05)
                    raise WorkerLostError(
                        "timeout",
                        f"{step} was stopped after {seconds:g} s (--timeout).\n\n{self._read_stack()}",
                    )
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(0 if stopped.is_set() else 2)
        raise WorkerLostError(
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


def _describe_ending(code: int | None) -> str:
    if code is None:
        return "stopped answering"
    if code >= 0:
        return f"exited with status {code}"
    hint = ", as happens when memory runs out," if code == -signal.SIGKILL else ""
    return f"was ended by signal {-code} ({signal.strsignal(-code)}){hint}"


class Sandbox:
    def __init__(
        self,
        files: Sequence[PluginFile],
        timeout: float | None,
        threads: int = 1,
        folders: Sequence[str] = (),
    ) -> None:
        self._files, self._timeout = list(files), timeout
        self._environment = _KEEP_FREED_MEMORY | os.environ | dict.fromkeys(_BLAS_THREADS, "1")
        self._environment.setdefault("NUMBA_NUM_THREADS", str(threads))
        self._environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, [*folders, *sys.path]))
        self._environment["PYTHONHASHSEED"] = "0"  # sets of text then have one order on every worker
        self._process: _Process | None = None
        self.stopped = threading.Event()

    def run(
        self, batch: Batch, features: Features, dropped: Container[str] = ()
    ) -> Iterator[tuple[Fit, Prediction]]:
        """Answer each fit, but for the methods in `dropped`, which may grow meanwhile."""
        answered: set[Fit] = set()
        while (batch := batch.without(dropped, answered)).fits and not self.stopped.is_set():
            current = Started(LOADING, batch.fits)
            try:
                process = self._send_batch(batch, features)
                while (
                    event := process.receive(current.step, self._get_limit(current), self.stopped)
                ) is not None:
                    if isinstance(event, Started):
                        current = event
                    else:
                        answered.add(event[0])
                        yield event
            except WorkerLostError as lost:
                self.close()
                for fit in current.fits:
                    if fit not in answered and not self.stopped.is_set():
                        answered.add(fit)
                        yield fit, lost.answer

    def _send_batch(self, batch: Batch, features: Features) -> _Process:
        if self._process is None:
            self._process = _Process(self._environment)
            self._process.send(self._files)
        self._process.share(features)
        self._process.send(batch)
        return self._process

    def _get_limit(self, current: Started) -> float | None:
        if self._timeout is not None and current.step == LOADING:
            return max(self._timeout, _LEAST_LOADING_SECONDS)
        return self._timeout

    def close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.end()
