"""A question: what is asked of a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from benchkit._utils.notices import join_words, suggest_name
from benchkit.protocols import BadInput
from benchkit.protocols.basics import Family, Pairs, Spread, Test
from benchkit.results.names import list_entries, name_run, revise_names
from benchkit.results.run import Run

_POINTS = 1.0  # the default margin of a metric in per cent


@dataclass(frozen=True)
class Question:
    """It is stored with every default filled in, so that no later default can change a stored verdict."""

    reference: str
    metric: str | None  # None for each data set's own first
    alpha: float
    pairs: Pairs
    family: Family
    margin: float | None  # in the units in which the verdict's metric is shown
    looks: Sequence[int] = ()  # the numbers of splits at which the run could have stopped
    reframed: Mapping[str, str] = field(default_factory=dict)  # the flags with which `report` changed it
    names: Mapping[str, str] = field(default_factory=dict)  # the user's, by the label of a method or data set
    test: Test = "wilcoxon"
    spread: Spread = "interval"  # what stands beside a score in the paper's table
    alpha_share: float | None = None  # what this look spends of alpha; None for equal shares

    @property
    def level(self) -> float:
        """What an adjusted p must be under: each look spends its share of alpha."""
        return self.alpha * self.alpha_share if self.alpha_share else self.alpha / max(1, len(self.looks))


def pose_question(run: Run, **asked: object) -> Question:
    """The first question of a run. Takes what `revise_question` takes."""
    default = Question(
        run.labels[0], None, 0.05, "reference", "overall", _get_default_margin(run, run.tested[0])
    )
    return replace(revise_question(default, run, **asked), reframed={})  # type: ignore[arg-type]


def revise_question(
    question: Question,
    run: Run,
    reference: str | None = None,
    metric: str | None = None,
    alpha: float | None = None,
    pairs: Pairs | None = None,
    family: Family | None = None,
    margin: float | None = None,
    rename: Mapping[str, str] | None = None,
) -> Question:
    names = revise_names(question.names, rename or {}, list_entries(run))
    if reference and reference not in run.labels:
        labels = {name: label for label, name in name_run(run, names).methods.items()}
        reference = labels.get(reference, reference)
    asked = dict(reference=reference, metric=metric, alpha=alpha, pairs=pairs, family=family, margin=margin)  # noqa: C408
    flags = {**question.reframed, **{flag: str(value) for flag, value in asked.items() if value is not None}}
    cure = " To add one, run the comparison again with --metrics: cached trials are not refitted."
    for dataset in run.datasets:
        metric = metric and _match_name(metric, dataset.metrics, "metric", cure)
    if margin is None:
        keeps = not metric or _share_units(run, metric, question.metric or run.tested[0])
        margin = question.margin if keeps else _get_default_margin(run, str(metric))
        if not keeps:
            flags.pop("margin", None)
    return Question(
        _match_name(reference, run.labels, "method") if reference else question.reference,
        metric or question.metric,
        alpha or question.alpha,
        pairs or question.pairs,
        family or question.family,
        margin or None,
        question.looks,
        flags,
        names,
    )


def get_margin(question: Question, run: Run, metric: str) -> float | None:
    """In the metric's own units. Another metric has the verdict's margin only if both are in per cent."""
    if question.margin is None or not _share_units(run, metric, question.metric or run.tested[0]):
        return None
    return question.margin / 100 if run.metrics[metric].percent else question.margin


def arrange_run(run: Run, question: Question) -> Run:
    """The same run, with the reference and the verdict's metric first."""
    first = [question.metric] if question.metric else []
    return replace(
        run,
        methods=sorted(run.methods, key=lambda method: method.label != question.reference),
        datasets=[replace(one, tested=list(dict.fromkeys([*first, *one.tested]))) for one in run.datasets],
    )


def _get_default_margin(run: Run, metric: str) -> float | None:
    return _POINTS if run.metrics[metric].percent else None


def _share_units(run: Run, one: str, other: str) -> bool:
    return one == other or (run.metrics[one].percent and run.metrics[other].percent)


def _match_name(typed: str, names: Sequence[str], kind: str, cure: str = "") -> str:
    for name in sorted(names, key=lambda name: name != typed):
        if name.lower() == typed.lower():
            return name
    raise BadInput(
        f"These results have no {kind} '{typed}'.{suggest_name(typed, names)} "
        f"They have {join_words(names)}.{cure}"
    )
