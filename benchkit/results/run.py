"""A run: what happened. Nothing in it depends on what is asked of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

from benchkit._utils.jsonable import Json
from benchkit._utils.notices import sort_shots
from benchkit.protocols import Published, Shots

Unit = Literal["split", "subject", "block"]
ELSEWHERE = "another program"  # the package of what was imported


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
    remarks: Sequence[str] = field(default=(), kw_only=True)  # to bear in mind beside the scores
    transductive: bool = field(default=False, kw_only=True)
    is_baseline: bool = field(default=False, kw_only=True)  # the scenario's own reference
    variant: str = field(default="", kw_only=True)  # the features that a method ran on, of several kinds
    candidates: int = field(default=0, kw_only=True)  # if it was tuned; `parameters` then lists their values
    tuned_by: Sequence[str] = field(default=(), kw_only=True)  # the kinds of folds


@dataclass(frozen=True)
class DatasetRecord(Origin):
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
    unit: Unit = "split"
    adapts: bool = False  # its targets are pairs of domains


@dataclass(frozen=True)
class MetricRecord:
    higher_is_better: bool
    percent: bool
    role: str = ""


@dataclass(frozen=True)
class Counts:
    run: int
    cached: int
    failed: int


@dataclass(frozen=True)
class ExperimentRecord:
    name: str
    title: str
    note: str
    published: Sequence[Published]


@dataclass(frozen=True)
class Choice:
    parameter: str
    value: Json
    at_edge: bool
    trials: int


@dataclass(frozen=True)
class Chain:
    """One trial in stages. Each field has an entry per stage; None stands where there were no test rows."""

    classes: Sequence[int]  # so far
    accuracy: Sequence[float | None]
    matrix: Sequence[Sequence[float | None]]  # on the classes of each stage so far
    memory_bytes: Sequence[int]
    parts: Sequence[Sequence[float | None]] = ()  # with one training set: `accuracy`, for each of its units


@dataclass(frozen=True)
class Tally:
    """What a method's trials of one split and number of shots showed, besides their scores."""

    dataset: str
    method: str
    split: int | None  # None where only the totals over the run are known
    shots: Shots
    recalls: Mapping[str, tuple[float, int]] = field(default_factory=dict)  # sum and trials, by class or task
    choices: Sequence[Choice] = ()
    warnings: Mapping[str, int] = field(default_factory=dict)  # trials, by text
    unscored: bool = False  # it gave no scores where a metric needs them
    trials: int = 0  # that ran, and tested two classes or more; the next two are sums over these
    skill: float = 0.0
    constant: int = 0  # gave one answer for all test rows
    # With one training set: each metric, by subject or block of the test rows.
    parts: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    chains: Sequence[Chain] = ()
    # By metric: the number of episodes, the sum of their values, and the sum of the squares.
    episodes: Mapping[str, tuple[int, float, float]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Provenance:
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


@dataclass(frozen=True, eq=False)
class Run(Provenance):
    table: pd.DataFrame = field(kw_only=True)  # as in trials.csv
    tallies: Sequence[Tally] = field(kw_only=True)

    @property
    def labels(self) -> list[str]:
        """The methods'."""
        return [method.label for method in self.methods]

    @property
    def shots(self) -> list[Shots]:
        return sort_shots(shots for dataset in self.datasets for shots in dataset.shots)

    @property
    def tested(self) -> list[str]:
        return list(dict.fromkeys(metric for dataset in self.datasets for metric in dataset.tested))
