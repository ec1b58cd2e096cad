"""`summary.json`: a run, its question and their analysis, serialised. Only here are they read by key."""

import functools
import json
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any, TypeVar

import pandas as pd
from pydantic import TypeAdapter

from benchkit.results.analysis import Analysis
from benchkit.results.migrations import FORMAT, migrate_summary, recover_measurements
from benchkit.results.question import Question, arrange_run
from benchkit.results.run import Provenance, Run

Summary = dict[str, Any]
T = TypeVar("T")
_get_adapter: Callable[[type], TypeAdapter] = functools.cache(TypeAdapter)


def parse_value(kind: type[T], value: object) -> T:
    return _get_adapter(kind).validate_python(value)


def dump_value(kind: type[T], value: T) -> Summary:
    return _get_adapter(kind).dump_python(value, mode="json")


def to_json(summary: Summary) -> str:
    return json.dumps(summary, indent=1, allow_nan=False) + "\n"


def list_options(run: Run, question: Question) -> Summary:
    labels = {"methods": run.labels, "dataset": [dataset.label for dataset in run.datasets]}
    asked: Summary = {
        "shots": run.shots,
        "metrics": run.tested,
        "alpha": question.alpha,
        "pairs": question.pairs,
    }
    asked["test"] = question.test
    if question.family == "overall":
        asked |= {"family": question.family, "margin": question.margin}
    return labels | dump_value(type(run.design), run.design) | asked


def dump_summary(run: Run, question: Question, analysis: Analysis, verdict: Sequence[str]) -> Summary:
    run = arrange_run(run, question)
    facts = dump_value(Provenance, Provenance(*(vars(run)[field.name] for field in fields(Provenance))))
    del facts["design"]  # it is among the options
    asked = dump_value(Question, question)
    optional = {"experiment": facts.pop("experiment"), "reframed": asked.pop("reframed")}
    return (
        {"format": FORMAT, "options": list_options(run, question), "question": asked}
        | facts
        | {key: value for key, value in optional.items() if value}
        | dump_value(Analysis, analysis)
        | {"verdict": list(verdict)}
    )


def parse_summary(summary: Summary, table: pd.DataFrame) -> tuple[Run, Question, Analysis]:
    """Return what a summary holds. The run's measurements are only the totals that the summary has."""
    summary = migrate_summary(summary)
    facts = parse_value(Provenance, summary | {"design": summary["options"]})
    question = parse_value(Question, summary["question"] | {"reframed": summary.get("reframed", {})})
    analysis = parse_value(Analysis, summary)
    totals = recover_measurements(analysis, {dataset.label: dataset.shots[0] for dataset in facts.datasets})
    return Run(**vars(facts), table=table, measurements=totals), question, analysis
