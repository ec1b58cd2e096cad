"""Child processes that cannot outlive their parent: new interpreters, or forks that inherit its imports."""

import contextlib
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Container, Mapping, Sequence
from concurrent import futures
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, NoReturn, TypeVar

T = TypeVar("T")
_CLEAN_UP_SECONDS = 10


class Context(NamedTuple):
    """What a new process inherits, and a child that was started earlier has to catch up with."""

    environment: Mapping[str, str]
    path: Sequence[str]
    folder: str

    @classmethod
    def capture(cls) -> "Context":
        return cls(dict(os.environ), list(map(os.path.abspath, sys.path)), os.getcwd())

    @property
    def variables(self) -> dict[str, str]:
        """The environment, with the path in it for any Python that is started from there."""
        return {**self.environment, "PYTHONPATH": os.pathsep.join(self.path)}

    def adopt(self) -> None:
        os.environ.clear()
        os.environ.update(self.variables)
        sys.path[:] = self.path
        os.chdir(self.folder)


class Fork:
    """A copy of this process that runs one function, and is waited for like a `subprocess.Popen`.

    It needs Linux, and a parent that has no threads at work and has read nothing that the child must not see.
    """

    def __init__(self, run: Callable[[], object], descriptors: Container[int]) -> None:
        sys.stdout.flush()
        self.returncode: int | None = None
        self._lock = threading.Lock()
        self.pid = os.fork()
        if not self.pid:
            self._run(run, descriptors)

    @staticmethod
    def _run(run: Callable[[], object], descriptors: Container[int]) -> NoReturn:
        try:
            os.setsid()
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(2, 1)
            for descriptor in map(int, os.listdir("/proc/self/fd")):
                if descriptor > 2 and descriptor not in descriptors:
                    with contextlib.suppress(OSError):  # the listing's own
                        os.close(descriptor)
            run()
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(1)  # never back into the parent's code

    def poll(self) -> int | None:
        with self._lock:
            try:
                if self.returncode is None and (status := os.waitpid(self.pid, os.WNOHANG))[0]:
                    self.returncode = os.waitstatus_to_exitcode(status[1])
            except ChildProcessError:  # our parent ignores SIGCHLD, so the status is lost, as it is to Popen
                self.returncode = 0
        return self.returncode

    def wait(self, timeout: float | None = None) -> int:
        start = time.monotonic()
        while (code := self.poll()) is None:
            if timeout is not None and time.monotonic() - start >= timeout:
                raise subprocess.TimeoutExpired("fork", timeout)
            time.sleep(0.002)
        return code

    def send_signal(self, number: int) -> None:
        if self.poll() is None:
            os.kill(self.pid, number)


class Guarded:
    """A process in a session of its own, which ends with all that it started when we end, even by kill -9."""

    def __init__(self, process: subprocess.Popen | Fork) -> None:
        self.process = process
        # The guard waits for the end of its input, which only our death or `end` can bring.
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", 'read -r line; kill -s KILL -- "-$0"', str(process.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def end(self) -> None:
        """Kill the process and all that it started, and wait for it."""
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.send_signal(signal.SIGKILL)  # a fork may not have its session yet
        self._guard.kill()
        self._guard.communicate()
        self.process.wait()


def start_session(command: Sequence[str], **options: Any) -> subprocess.Popen:
    """Start a command that is to be `Guarded`."""
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True, **options)


class Child(Guarded):
    """Runs `main` with the descriptor of a socket to us, and any others. It prints to standard error.

    With a `context` it is a new interpreter, and else a fork.
    """

    def __init__(self, main: Callable[..., None], context: Context | None, *others: int) -> None:
        ours, theirs = socket.socketpair()
        descriptors = (theirs.fileno(), *others)
        with theirs:
            if context is None:
                super().__init__(Fork(lambda: main(*descriptors), descriptors))
            else:
                program = f"from {main.__module__} import {main.__name__} as main; main(*{descriptors})"
                command = [sys.executable, "-P", "-u", "-c", program]
                super().__init__(
                    start_session(command, stdout=2, pass_fds=descriptors, env=context.variables)
                )
        self.connection = Connection(ours.detach())


class Helper:
    """A child that does slow imports while we work, and then makes the calls that need them, in turn.

    `prepare` names the function that imports, as `module:function`.
    """

    def __init__(self, prepare: str, fork: bool) -> None:
        self._child = Child(_answer_calls, None if fork else Context.capture())
        self._child.connection.send(prepare)
        self._thread = futures.ThreadPoolExecutor(1)  # which starts only with the first call
        self._resumed = threading.Event()

    def pause(self, seconds: float) -> None:
        """Free the helper's core until `resume`, or for so long. A low priority could not be taken back."""

        def wait() -> None:
            self._child.process.send_signal(signal.SIGSTOP)
            self._resumed.wait(seconds)
            self._child.process.send_signal(signal.SIGCONT)

        self._thread.submit(wait)

    def resume(self) -> None:
        self._resumed.set()

    def submit(self, function: Callable[..., T], *arguments: object) -> futures.Future[T]:
        """Start a call. Its future raises `ChildProcessError` if the helper dies."""
        return self._thread.submit(self._exchange, (Context.capture(), function, arguments))

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        """Make a call and wait for it. Ctrl-C reaches it. If the helper has died, the call is made here."""
        future = self.submit(function, *arguments)
        try:
            return future.result()
        except KeyboardInterrupt:
            self._child.process.send_signal(signal.SIGINT)
            futures.wait([future], _CLEAN_UP_SECONDS)
            raise
        except ChildProcessError:
            return function(*arguments)

    def _exchange(self, request: object) -> Any:
        try:
            self._child.connection.send(request)
            value, error = self._child.connection.recv()
        except (EOFError, OSError):
            raise ChildProcessError("The helper process has ended.") from None
        if error:
            raise error
        return value

    def close(self) -> None:
        """End the helper, whatever it is doing."""
        self._child.end()
        self.resume()
        self._thread.shutdown(cancel_futures=True)
        self._child.connection.close()


def _answer_calls(descriptor: int) -> None:
    connection = Connection(descriptor)
    with contextlib.suppress(EOFError, ConnectionError, KeyboardInterrupt):
        prepare = connection.recv()
        with contextlib.suppress(Exception):  # a call will meet the same error, and explain it
            pkgutil.resolve_name(prepare)()
        while True:
            context, function, arguments = connection.recv()
            context.adopt()
            try:
                connection.send((function(*arguments), None))
            except Exception as error:
                connection.send((None, error))
