"""A question: what is asked of a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from benchkit.protocols.basics import Family, Pairs, Spread, Test
from benchkit.results.names import assign_styles, find_label, list_entries, name_run, revise_names
from benchkit.results.run import Run

_POINTS = 1.0  # the default margin of a metric in per cent


@dataclass(frozen=True)
class Question:
    """What is asked of a run. Every default is stored, so that no later one can change a stored verdict."""

    reference: str
    metric: str | None  # None for each data set's own first
    alpha: float
    pairs: Pairs
    family: Family
    margin: float | None  # in the units in which the verdict's metric is shown
    looks: Sequence[int] = ()  # the numbers of splits at which the run could have stopped
    reframed: Mapping[str, str] = field(default_factory=dict)  # the flags with which `report` changed it
    names: Mapping[str, str] = field(default_factory=dict)  # the user's, by the label of a method or data set
    test: Test = "crossed"
    spread: Spread = "interval"  # what stands beside a score in the paper's table
    alpha_share: float | None = None  # what this look spends of alpha; None for equal shares
    test_share: float | None = None  # of the data that a split of imported scores tests, if the user gave it
    rank_every_set: bool = False  # as formats 1 and 2 did: copies count apart, and a gap drops the method
    title: str = ""  # the comparison's name
    styles: Mapping[str, int] = field(default_factory=dict)  # the number of each method's colour and marker

    @property
    def level(self) -> float:
        """The level that an adjusted p must be under, which is this look's share of alpha."""
        return self.alpha * self.alpha_share if self.alpha_share else self.alpha / max(1, len(self.looks))


def pose_question(run: Run, **asked: Any) -> Question:
    """Return the first question of a run. The arguments are those of `revise_question`."""
    default = Question(
        run.labels[0], None, 0.05, "reference", "overall", _get_default_margin(run, run.tested[0])
    )
    return replace(revise_question(default, run, **asked), reframed={})


def revise_question(
    question: Question,
    run: Run,
    reference: str | None = None,
    metric: str | None = None,
    margin: float | None = None,
    rename: Mapping[str, str] | None = None,
    **others: Any,
) -> Question:
    """Return the question with the fields that are not None in place of its own."""
    names = revise_names(question.names, rename or {}, list_entries(run))
    changes = {name: value for name, value in others.items() if value is not None}
    hint = " To add one, run the comparison again with --metrics: cached trials are not refitted."
    for dataset in run.datasets:
        metric = metric and find_label(metric, {name: name for name in dataset.metrics}, "metric", hint)
    reference = (
        find_label(reference, name_run(run, names).methods, "method") if reference else question.reference
    )
    asked = {
        "reference": None if reference == question.reference else reference,
        "metric": None if metric == (question.metric or run.tested[0]) else metric,
        "margin": margin,
    } | changes
    flags = {**question.reframed} | {
        name.replace("_", "-"): str(value)
        for name, value in asked.items()
        if value is not None and name != "spread"
    }
    if margin is None:
        keeps = not metric or _share_units(run, metric, question.metric or run.tested[0])
        margin = question.margin if keeps else _get_default_margin(run, str(metric))
        if not keeps:
            flags.pop("margin", None)
    if "test_share" in changes:
        changes.setdefault("test", "crossed")
    elif changes.get("family", question.family) != question.family:
        # Papers make their claims by shots with Wilcoxon's test, and old folders hold nothing for another.
        is_new = changes["family"] == "overall" and not question.rank_every_set
        changes.setdefault("test", "crossed" if is_new else "wilcoxon")
    if changes.get("test", question.test) != question.test:
        # The looks were chosen for the other test, and only equal shares hold however a run was stopped.
        changes |= {"alpha_share": None, "rank_every_set": False}
    return replace(
        question,
        reference=reference,
        metric=metric or question.metric,
        margin=margin or None,
        reframed=flags,
        names=names,
        styles=assign_styles(run.labels, question.styles),
        **changes,
    )


def get_margin(question: Question, run: Run, metric: str) -> float | None:
    """Return the margin in the metric's own units. Another metric shares it only if both are in per cent."""
    if question.margin is None or not _share_units(run, metric, question.metric or run.tested[0]):
        return None
    return question.margin / 100 if run.metrics[metric].percent else question.margin


def arrange_run(run: Run, question: Question) -> Run:
    """Return the same run, with the reference and the verdict's metric first."""
    first = [question.metric] if question.metric else []
    return replace(
        run,
        methods=sorted(run.methods, key=lambda method: method.label != question.reference),
        datasets=[
            replace(dataset, tested=list(dict.fromkeys([*first, *dataset.tested])))
            for dataset in run.datasets
        ],
    )


def _get_default_margin(run: Run, metric: str) -> float | None:
    return _POINTS if run.metrics[metric].percent else None


def _share_units(run: Run, metric: str, other: str) -> bool:
    return metric == other or (run.metrics[metric].percent and run.metrics[other].percent)
