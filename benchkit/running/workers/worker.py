"""The worker process: the messages that it exchanges with a sandbox, and its loop over batches of fits."""

import contextlib
import faulthandler
import functools
import itertools
import mmap
import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from multiprocessing import reduction
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchkit._utils.notices import HARNESS_FOLDER, describe_error
from benchkit.fitting.lifecycle import Learner, ProtocolError, fit_trial, prepare_learner
from benchkit.fitting.problems import Features, Prediction, Problem
from benchkit.fitting.sharing import SharedWork
from benchkit.fitting.workspace import Workspace
from benchkit.running.dependencies import DependencyTracker

LOADING = "start-up"  # the step in which a method is unpickled and warmed up


@dataclass(frozen=True)
class Fit:
    """One method, by its label, on one of a batch's problems."""

    method: str
    problem: int


@dataclass(frozen=True, eq=False)
class Batch:
    """The fits that share a source, and so can share work."""

    problems: Sequence[Problem]
    methods: Mapping[str, bytes]  # pickled, by label, so that one which cannot load fails alone
    fits: Sequence[Fit]
    wants_scores: bool

    def without(self, methods: Container[str] = (), fits: Container[Fit] = ()) -> "Batch":
        """Return the batch without these methods and these fits."""
        return replace(self, fits=[fit for fit in self.fits if fit.method not in methods and fit not in fits])


@dataclass(frozen=True)
class Started:
    """A worker entered a method's code. If it dies or hangs there, these fits are lost."""

    step: str
    fits: Sequence[Fit]


@dataclass(frozen=True)
class Mapped:
    """Announces a data set. Its file's descriptor follows."""

    features: Features  # without rows
    rows: int


class Fitter:
    """Runs batches in this process. An exception fails only the fit that raised it."""

    def __init__(
        self,
        load: Callable[[bytes], Learner],
        notify: Callable[[Started], None],
        tracker: DependencyTracker | None,
    ) -> None:
        self._tracker = tracker
        self._watch = tracker.watch if tracker else contextlib.nullcontext
        self._work, self._load, self._notify = SharedWork(), functools.cache(load), notify
        self._lasting: dict[str, Any] = {}  # the last batch's scaled rows, by the key of its features

    def run(self, batch: Batch, features: Features) -> Iterator[tuple[Fit, Prediction]]:
        """Yield each fit with its prediction or its failure."""
        fits: list[Fit] = []  # those of the current method that are left
        space = Workspace(
            features,
            self._work,
            lambda step: self._notify(Started(step, fits[:1] if step == "fit" else fits)),
            self._lasting.pop(features.key, {}),
        )
        for label, group in itertools.groupby(batch.fits, lambda fit: fit.method):
            fits = list(group)
            if self._tracker:
                self._tracker.begin(label)
            try:
                space.announce(LOADING)
                with self._watch():
                    learner = self._load(batch.methods[label])
            except (Exception, SystemExit) as error:
                yield from zip(fits, itertools.repeat(_describe_failure(error)))
                continue
            while fits:
                try:
                    problem = batch.problems[fits[0].problem]
                    with self._watch():
                        prediction = fit_trial(learner, problem, space, batch.wants_scores).prediction
                except (Exception, SystemExit) as error:
                    prediction = _describe_failure(error)
                if self._tracker:
                    if self._tracker.has_files_to_hash:
                        space.announce(LOADING)  # which --timeout does not cut short
                    prediction = replace(prediction, imports=self._tracker.report())
                yield fits.pop(0), prediction
        self._lasting = {features.key: space.list_lasting()}


def _describe_failure(error: BaseException) -> Prediction:
    """Describe an exception by its first line, then its traceback from the method's own code on."""
    if isinstance(error, ProtocolError):
        return Prediction("error", str(error))
    frames = error.__traceback__
    while frames is not None and frames.tb_frame.f_code.co_filename.startswith(HARNESS_FOLDER):
        frames = frames.tb_next
    lines = traceback.format_exception(type(error), error, frames)
    return Prediction("error", f"{describe_error(error).splitlines()[0]}\n\n{''.join(lines)[-6000:]}")


def _receive_features(connection: Connection, message: Features | Mapped) -> Features:
    if isinstance(message, Features):
        return message
    descriptor, empty = reduction.recv_handle(connection), message.features.X
    memory = mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)
    os.close(descriptor)
    return replace(message.features, X=np.frombuffer(memory, empty.dtype.str).reshape(message.rows, -1))


def serve(socket: int, dump: int) -> None:
    """Serve a sandbox. The arguments are the descriptors of its socket and of a pipe for stack dumps."""
    for descriptor in (socket, dump):
        os.set_inheritable(descriptor, False)
    # Both write from C, so they tell where a method is even when it has crashed or holds the interpreter.
    faulthandler.enable(dump, all_threads=False)
    faulthandler.register(signal.SIGUSR1, dump, all_threads=False)
    threadpool_limits(1)  # a fork's libraries were loaded before the variables that say so were set
    connection = Connection(socket)
    with contextlib.suppress(EOFError, ConnectionError), contextlib.ExitStack() as stack:
        context, files = connection.recv()
        context.adopt()
        tracker = DependencyTracker([*sys.path, *(str(file.path.parent) for file in files)])
        stack.enter_context(tracker.listen())
        fitter = Fitter(lambda pickled: prepare_learner(pickle.loads(pickled)), connection.send, tracker)
        for file in files:
            tracker.begin_file(file.module_name)
            # If it fails here, its methods fail to load, and the other methods still run.
            with contextlib.suppress(Exception, SystemExit), tracker.watch():
                file.load()
        connection.send(None)
        features: Any = None  # sent before the first batch, and again only when they change
        while True:
            if not isinstance(message := connection.recv(), Batch):
                features = _receive_features(connection, message)
                continue
            for event in fitter.run(message, features):
                connection.send(event)
            connection.send(None)
