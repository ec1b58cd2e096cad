"""Running a batch, in which each fit fails by itself."""

import functools
import itertools
import pickle
import traceback
from collections.abc import Callable, Iterator
from dataclasses import replace

from benchkit._utils.notices import HARNESS_FOLDER, describe_error
from benchkit.fitting.answers import ProtocolError
from benchkit.fitting.lifecycle import Learner, fit_trial, prepare_learner
from benchkit.fitting.problems import Features, Prediction
from benchkit.fitting.sharing import SharedWork
from benchkit.fitting.workspace import Workspace
from benchkit.running.imports import Watch
from benchkit.running.workers.messages import LOADING, Batch, Fit, Started


def load_learner(pickled: bytes) -> Learner:
    return prepare_learner(pickle.loads(pickled))


class Fitter:
    def __init__(
        self, load: Callable[[bytes], Learner], tell: Callable[[Started], None], watch: Watch
    ) -> None:
        self._watch = watch
        self._work, self._load, self._tell = SharedWork(), functools.cache(load), tell

    def run(self, batch: Batch, features: Features) -> Iterator[tuple[Fit, Prediction]]:
        fits: list[Fit] = []  # those of the current method that are left
        space = Workspace(
            features, self._work, lambda step: self._tell(Started(step, fits[:1] if step == "fit" else fits))
        )
        for label, group in itertools.groupby(batch.fits, lambda fit: fit.method):
            fits = list(group)
            self._watch.begin(label)
            try:
                space.announce(LOADING)
                learner = self._load(batch.methods[label])
            except (Exception, SystemExit) as error:
                yield from zip(fits, itertools.repeat(_describe_failure(error)))
                continue
            while fits:
                try:
                    answer = fit_trial(
                        learner, batch.problems[fits[0].problem], space, batch.wants_scores
                    ).answer
                except (Exception, SystemExit) as error:
                    answer = _describe_failure(error)
                yield fits.pop(0), replace(answer, imports=self._watch.report())


def _describe_failure(error: BaseException) -> Prediction:
    if isinstance(error, ProtocolError):
        return Prediction("error", str(error))
    frames = error.__traceback__
    while frames is not None and frames.tb_frame.f_code.co_filename.startswith(HARNESS_FOLDER):
        frames = frames.tb_next
    lines = traceback.format_exception(type(error), error, frames)
    return Prediction("error", f"{describe_error(error).splitlines()[0]}\n\n{''.join(lines)[-6000:]}")
