"""From a plan's trials to batches, each fit with the key that names it in the cache."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from benchkit.fitting.labels import encode_labels
from benchkit.fitting.problems import Features, pose_problem
from benchkit.planning.digests import digest_parts, select_unlabelled
from benchkit.planning.study import DatasetPlan, SplitPlan
from benchkit.protocols import Selection, Trial
from benchkit.running.fingerprints import Packed
from benchkit.running.workers.messages import Batch, Fit

_LANE_JOBS = 32


@dataclass(frozen=True, eq=False)
class Job:
    study: DatasetPlan
    split: int
    number: int  # within its split
    trials: Sequence[Trial]  # in step with the batch's problems
    digests: Sequence[str]  # of their rows
    keys: Mapping[Fit, bytes]
    batch: Batch
    features: Features
    dropped: set[str]  # the methods given up on this data set

    @property
    def lane(self) -> tuple[str, int, int]:
        """Jobs of one lane have the most work in common. Lanes are listed one at a time."""
        return self.study.label, self.split, self.number // _LANE_JOBS

    def without(self, fits: set[Fit]) -> "Job":
        return replace(self, batch=self.batch.without(fits=fits))


def list_jobs(
    study: DatasetPlan,
    draw: SplitPlan,
    trials: Iterable[Trial],
    methods: Mapping[str, Packed],
    dropped: set[str],
) -> Iterator[Job]:
    data = draw.data
    described = (dict(data.views), data.scaling, data.feature_names)
    layout = digest_parts(described)
    features = Features(digest_parts(draw.data_hash, layout).hex(), data.X, *described)
    wants_scores = any(measure.info.needs_scores for measure in study.metrics.values())
    pickled = {label: packed.pickled for label, packed in methods.items()}

    @functools.lru_cache(maxsize=64)
    def content(part: Selection | None) -> bytes:
        if part is None:
            return b""
        # A generator's size follows --shots, so its trials are named by their own rows alone.
        rows = (data.X[part.rows],) if study.provider.generated else (draw.data_hash, part.rows)
        y = (part.y,) if part.episode is None else encode_labels(part)
        return digest_parts(*rows, *y, part.task, part.weight, part.is_target, part.episode, layout)

    def group(trial: Trial) -> tuple[str, object]:
        return trial.target if trial.base is None else trial.base, content(trial.source) or trial.shots

    for number, (_, grouped) in enumerate(itertools.groupby(trials, group)):
        own = list(grouped)
        # Equal sources become one object, which is what a worker shares by.
        problems = [replace(pose_problem(trial, draw.split), source=own[0].source) for trial in own]
        names = [
            digest_parts(
                *map(content, (one.source, one.train, trial.test, select_unlabelled(trial))),
                *(one.classes, one.stages, one.scale_apart, one.pretrain_seed, one.seed),
            )
            for trial, one in zip(own, problems, strict=True)
        ]
        keys = {
            Fit(label, index): digest_parts(packed.key, name)
            for label, packed in methods.items()
            for index, name in enumerate(names)
        }
        batch = Batch(problems, pickled, list(keys), wants_scores)
        yield Job(
            study,
            draw.split.number,
            number,
            own,
            list(map(draw.digest, own)),
            keys,
            batch,
            features,
            dropped,
        )
