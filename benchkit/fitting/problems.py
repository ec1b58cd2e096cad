"""What a fit is given, and what comes of it. Test labels are not among it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from benchkit._utils.jsonable import Json
from benchkit.protocols import Scaling, Selection, Split, Trial
from benchkit.sampling import derive_seed


@dataclass(frozen=True, eq=False)
class Features:
    """All that a worker knows of a data set."""

    key: str
    X: NDArray
    views: Mapping[str, slice]
    scaling: Scaling
    names: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Problem:
    """A trial, as a worker sees it."""

    source: Selection | None
    train: Selection
    test_rows: NDArray
    test_task: NDArray | None
    classes: NDArray  # sorted
    pretrain_seed: int
    seed: int
    stages: NDArray | None = None  # the stage of each class
    test_step: NDArray | None = None  # each test row's episode or first stage; methods never see it
    unlabelled: NDArray | None = None
    scale_apart: bool = False


def pose_problem(trial: Trial, split: Split) -> Problem:
    labels = [part.y for part in (trial.train, trial.test, trial.source) if part]
    classes = np.unique(np.concatenate(labels) if trial.classes is None else trial.classes)
    stages, test_step = None, trial.test.episode
    if trial.stages:
        classes, places = np.unique(np.concatenate(trial.stages), return_index=True)
        stages = np.repeat(np.arange(len(trial.stages)), list(map(len, trial.stages)))[places]
        test_step = stages[np.searchsorted(classes, trial.test.y)]
    return Problem(
        trial.source,
        trial.train,
        trial.test.rows,
        trial.test.task,
        classes,
        derive_seed(split.seed, "pretrain", split.number, trial.target if trial.base is None else trial.base),
        derive_seed(split.seed, "fit", split.number, trial.target, trial.shots),
        stages,
        test_step,
        trial.unlabelled,
        trial.scale_apart,
    )


@dataclass(frozen=True, eq=False)
class Prediction:
    status: str = "ok"
    message: str = ""
    predicted: NDArray | None = None  # positions in the problem's classes
    scores: NDArray | None = None  # (rows,) for two classes, else (rows, the step's classes)
    history: NDArray | None = None  # in stages: `predicted` after each, where the row was tested
    stage_bytes: Sequence[int] = ()  # the memory after each
    fit_seconds: float = 0.0
    memory_bytes: int = 0
    chosen: Mapping[str, Json] = field(default_factory=dict)
    at_edge: Sequence[str] = ()
    warnings: Sequence[str] = ()
    read_unlabelled: bool = False
    imports: str = ""  # what the method had imported by then, for the cache
