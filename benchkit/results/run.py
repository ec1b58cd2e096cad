"""A run holds what happened. Nothing in it depends on the question that is asked of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

from benchkit._utils.files import Json
from benchkit._utils.notices import sort_shots
from benchkit.protocols import Published, Shots

Unit = Literal["split", "subject", "block"]
# What a result holds for.
Scope = Literal[
    "new_rows",  # new rows of these classes
    "task_rows",  # new rows of these tasks
    "target_rows",  # new rows of the target domain, with these source rows and domains
    "new_subjects",  # other people
    "new_classes",  # other classes like these
    "test_rows",  # new test rows, with these training rows
    "test_subjects",  # other people, with these training rows
    "generator",  # new draws from this generator
    "these_rows",  # only the rows at hand
    "these_runs",  # only the imported runs
]
ELSEWHERE = "another program"  # the package of what was imported
ONE_SEED = "one split tried only one seed, with which a random method may be lucky"  # a limit


@dataclass(frozen=True)
class Design:
    """The options that decide the rows and the fits."""

    scenario: str
    set: Mapping[str, str]
    classes: Sequence[str]
    splits: int
    seed: int
    targets: int | None
    timeout: float | None


@dataclass(frozen=True)
class Origin:
    """Where a method or a data set came from."""

    label: str
    name: str
    package: str
    parameters: Mapping[str, Json]
    citation: str
    remarks: Sequence[str] = field(default=(), kw_only=True)  # caveats to show beside the scores
    # Clauses for the verdict. A data set's follow "but", and a method's follow "but" and its name.
    limits: Sequence[str] = field(default=(), kw_only=True)
    transductive: bool = field(default=False, kw_only=True)
    uses_names: bool = field(default=False, kw_only=True)
    is_baseline: bool = field(default=False, kw_only=True)  # the scenario's own reference
    variant: str = field(default="", kw_only=True)  # a method's backbone, where there are several
    candidates: int = field(default=0, kw_only=True)  # if it was tuned; `parameters` then lists their values
    tuned_by: Sequence[str] = field(default=(), kw_only=True)  # the kinds of folds
    is_swept: bool = field(default=False, kw_only=True)  # one of several entries that a list of values made
    code: str = field(default="", kw_only=True)  # a digest of a method's code, or of its package's version


@dataclass(frozen=True)
class Resampling:
    """How the splits at one number of shots reuse a data set, as far as a test for new data must know."""

    shots: Shots
    scope: Scope
    kappa: int = 3  # how far a unit's whole effect exceeds its effect as a test unit
    rows: int = 0  # the distinct rows tested in all splits; 0 if unknown
    units: int = 0  # the same for subjects, if there are any
    share: float | None = None  # of the rows or subjects that one split tests

    @property
    def has_one_training_set(self) -> bool:
        """Whether every split learns from the same rows."""
        return self.scope in ("test_rows", "test_subjects")


@dataclass(frozen=True)
class DatasetRecord(Origin):
    """A data set, and what the scenario made of it."""

    sha256: Sequence[str]  # of generated data, one per split
    generated: bool
    rows: int  # 0 for scores from elsewhere
    features: int
    classes: int
    tasks: int | None
    scaling: str
    scenario: Mapping[str, Json]  # its parameters here
    design: str
    targets: int
    shots: Sequence[Shots]
    test_shares: Sequence[float]  # by shots: test rows per row learnt from
    metrics: Sequence[str]  # all that were recorded
    tested: Sequence[str]  # the verdict's first
    unit: Unit = "split"  # of Wilcoxon's test
    adapts: bool = False  # its targets are pairs of domains
    setting: str = ""  # a word on the scenario for a table's heading, such as 5-way
    resampling: Sequence[Resampling] = ()  # for the shots where it is known
    class_texts: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by backbone and label
    minhash: str = ""  # the smallest hashes of its rows, which show whether two data sets overlap


@dataclass(frozen=True)
class MetricRecord:
    """How a metric's values are read."""

    higher_is_better: bool
    percent: bool
    role: str = ""


@dataclass(frozen=True)
class Counts:
    """The numbers of trials."""

    run: int
    cached: int
    failed: int


@dataclass(frozen=True)
class ExperimentRecord:
    """The paper's experiment that `benchkit reproduce` ran."""

    name: str
    title: str
    note: str
    published: Sequence[Published]


@dataclass(frozen=True, eq=False)
class Provenance:
    """The part of a run that `summary.json` holds."""

    id: str
    created: str
    trials: Counts
    design: Design
    command: str | None  # None if Python objects took part
    methods: Sequence[Origin]
    datasets: Sequence[DatasetRecord]
    metrics: Mapping[str, MetricRecord]
    broken_metrics: Mapping[str, str]
    notes: Sequence[str]
    input_warnings: Sequence[str]
    versions: Mapping[str, str]
    table_sha256: str
    experiment: ExperimentRecord | None = None
    unverified: Sequence[str] = ()  # the files of scores whose rows are taken on trust
    config: Mapping[str, Json] | None = None  # the options that decide the fits, if a config can hold them


@dataclass(frozen=True, eq=False)
class Run(Provenance):
    """A comparison's provenance and its tables."""

    table: pd.DataFrame = field(kw_only=True)  # as in trials.csv
    measurements: pd.DataFrame = field(kw_only=True)
    predictions: bytes = field(default=b"", kw_only=True, repr=False)  # encoded, and empty if unknown

    @property
    def labels(self) -> list[str]:
        """The labels of the compared methods."""
        return [method.label for method in self.methods]

    @property
    def shots(self) -> list[Shots]:
        """The numbers of shots of all data sets, rising."""
        return sort_shots(shots for dataset in self.datasets for shots in dataset.shots)

    @property
    def tested(self) -> list[str]:
        """The metrics that are tested on any data set."""
        return list(dict.fromkeys(metric for dataset in self.datasets for metric in dataset.tested))
