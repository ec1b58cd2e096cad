"""An analysis: all that follows from a run and a question. The fields are the keys of `summary.json`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from benchkit._utils.files import Json
from benchkit.protocols import Shots
from benchkit.results.run import Scope as Scope
from benchkit.results.run import Unit

Decision = Literal["better", "worse", "equivalent", "undecided"]
# The test that decided: the crossed test, its fallback for bare scores, or Wilcoxon's.
Rule = Literal["crossed", "resampled", "wilcoxon"]


@dataclass(frozen=True)
class Units:
    """The units of Wilcoxon's test on one data set."""

    dataset: str
    kind: Unit
    counts: Sequence[int]  # by shots
    splits: Sequence[int]  # that ran, by shots


@dataclass(frozen=True)
class Score:
    """A method's mean, with its confidence interval."""

    dataset: str
    shots: Shots
    metric: str
    method: str
    mean: float | None
    ci_low: float | None
    ci_high: float | None
    n: int  # of `Units`
    sd: float | None = None  # over the splits
    test: Rule = "wilcoxon"  # whose variance the interval has; Student's over the units for "wilcoxon"


@dataclass(frozen=True)
class Difference:
    """A pair's test. A difference is a minus b; a win is one of `Units` in which a is the better."""

    a: str
    b: str
    difference: float | None
    ci_low: float | None
    ci_high: float | None
    wins: int
    ties: int
    losses: int
    n: int
    dropped: int
    p: float | None  # Wilcoxon's, exact and uncorrected
    p_crossed: float | None = field(default=None, kw_only=True)  # uncorrected; None under "wilcoxon"
    test: Rule = field(default="wilcoxon", kw_only=True)  # the interval and the adjusted p follow it
    scope: Scope = field(default="these_rows", kw_only=True)


@dataclass(frozen=True)
class Headline(Difference):
    """A pair's overall test, on the mean over all numbers of shots."""

    dataset: str
    metric: str
    p_adjusted: float | None
    decision: Decision  # a's, against b
    margin: float | None  # in the metric's own units
    p_equivalence: float | None  # corrected over the pairs
    splits_needed: int | None = None  # only in folders of format 2
    limit: Literal["splits", "data"] | None = None  # what an undecided pair lacks
    best_half_width: float | None = None  # of the interval, with endless splits
    shots: Sequence[Shots] = ()  # those that it averages; empty in folders of format 2


@dataclass(frozen=True)
class Contrast(Difference):
    """A test with its correction for multiple comparisons."""

    p_holm: float | None
    better: str | None  # the significant winner

    @property
    def worse(self) -> str:
        return self.b if self.better == self.a else self.a


@dataclass(frozen=True)
class ShotsTest(Contrast):
    """A pair's test at one number of shots."""

    dataset: str
    shots: Shots
    metric: str
    corrected_low: float | None  # Nadeau and Bengio's interval
    corrected_high: float | None
    p_adjusted: float | None  # which `better` follows


@dataclass(frozen=True)
class AgainstBest:
    """A score's test against the best of its column in the paper's table."""

    dataset: str | None  # None, with no shots, for the mean of all the scores
    shots: Shots | None
    part: int | str | None  # a stage's number or a target, if the column has only that
    method: str
    best: str
    p_adjusted: float  # for the best having been picked
    behind: bool  # by this test, or by one of `tests` or `overall` on the same scores


@dataclass(frozen=True)
class Friedman:
    """Friedman's test of the ranks over the data sets."""

    statistic: float
    p: float


@dataclass(frozen=True)
class Across:
    """The ranks and tests over several data sets, at one number of shots."""

    shots: Shots
    metric: str
    datasets: Sequence[str]
    left_out: Sequence[str]
    datasets_needed: int
    mean_ranks: Mapping[str, float]
    friedman: Friedman
    tests: Sequence[Contrast]
    groups: Sequence[Sequence[str]]
    copies: Sequence[Sequence[str]] = ()  # the data sets that share rows, and so count as one
    datasets_left_out: Sequence[str] = ()  # since a ranked method has no score there

    @property
    def n_independent(self) -> int:
        """The number of units in the tests."""
        return len(self.datasets) - sum(len(group) - 1 for group in self.copies)


@dataclass(frozen=True)
class ChosenValue:
    """A value of a hyperparameter, and how often it was chosen."""

    value: Json
    trials: int
    at_edge: bool


@dataclass(frozen=True)
class Chosen:
    """The values that a method chose for one hyperparameter."""

    dataset: str
    method: str
    parameter: str
    values: Sequence[ChosenValue]  # the commonest first


@dataclass(frozen=True)
class Hardest:
    """A class or task with a low recall."""

    dataset: str
    shots: Shots
    name: str  # of a class or task
    recall: Mapping[str, float]  # by method


@dataclass(frozen=True)
class Stage:
    """A method's accuracy after one step of trials that carry their memory."""

    dataset: str
    shots: Shots
    method: str
    stage: int
    classes: int  # so far
    accuracy: float | None  # on all of them
    ci_low: float | None
    ci_high: float | None
    n: int
    memory_bytes: float
    by_stage: Sequence[float | None]  # the accuracy on the classes of each stage so far


@dataclass(frozen=True)
class TargetScore:
    """A method's mean on one target."""

    dataset: str
    shots: Shots
    metric: str
    method: str
    target: str
    mean: float | None
    n: int


@dataclass(frozen=True)
class EpisodeScore:
    """The mean over episodes with the interval that papers give, which takes them as independent."""

    dataset: str
    shots: Shots
    metric: str
    method: str
    mean: float
    half_width: float
    episodes: int


@dataclass(frozen=True)
class Failure:
    """The trials of one method that failed in one way."""

    dataset: str
    method: str
    status: str
    trials: int
    example: str


@dataclass(frozen=True)
class Analysis:
    """The scores, tests and diagnostics of a run under a question."""

    units: Sequence[Units]
    scores: Sequence[Score]
    overall: Sequence[Headline]
    tests: Sequence[ShotsTest]
    across: Sequence[Across]
    chosen: Sequence[Chosen]
    hardest: Sequence[Hardest]
    failures: Sequence[Failure]
    warnings: Sequence[str]
    doubt: str | None  # the warning of a result that cannot be right
    stages: Sequence[Stage] = ()
    targets: Sequence[TargetScore] = ()
    episodes: Sequence[EpisodeScore] = ()
    against_best: Sequence[AgainstBest] = ()
    reversals: Sequence[Headline] = ()  # by balanced accuracy, where it has another winner than the verdict
    majorities: Mapping[str, float] = field(default_factory=dict)  # by data set, where no score is far above
