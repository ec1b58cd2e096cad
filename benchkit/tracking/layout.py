"""What a comparison looks like in MLflow: one summary run, and one run per method and data set."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from benchkit._utils.notices import format_shots
from benchkit.protocols import Shots
from benchkit.reports import document
from benchkit.reports.findings import Findings
from benchkit.results.run import DatasetRecord
from benchkit.results.summary import list_options
from benchkit.tracking.standings import describe_outcome, list_standings

COMPARISON_TAG = "benchkit.comparison"
KIND_TAG = "benchkit.kind"
NAME_TAG = "benchkit.name"
SUMMARY_TAG = "benchkit.summary"  # the key of the summary run whose question a run answers
ROW_TAG = "benchkit.row"  # in the leaderboard
_LONGEST_VALUE = 5000  # MLflow cuts at 6,000


@dataclass(frozen=True)
class TrackedRun:
    name: str
    tags: dict[str, str]
    params: dict[str, str]
    metrics: list[tuple[str, float, int]]  # key, value, step
    datasets: Sequence[DatasetRecord] = field(default_factory=list)
    # What the views show. It is no part of the key, so a run that was logged without it is still known.
    view_tags: dict[str, str] = field(default_factory=dict)
    view_metrics: dict[str, float] = field(default_factory=dict)

    @property
    def key(self) -> str:
        """Names the content, so that logging it a second time adds nothing."""
        content = json.dumps([self.name, self.tags, self.params, sorted(self.metrics)], sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()[:32]


def legal(name: str) -> str:
    """A part of a key. One illegal character would have MLflow refuse a whole batch."""
    part = re.sub(r"[^\w\- ]+", "_", name).strip()[:50]
    return name if part == name else f"{part}-{hashlib.sha256(name.encode()).hexdigest()[:4]}"


def _get_step(dataset: DatasetRecord, shots: Shots) -> int:
    return dataset.rows if shots == "all" else shots


def format_values(values: Iterable[tuple[str, object]]) -> dict[str, str]:
    return {
        key: (value if isinstance(value, str) else json.dumps(value))[:_LONGEST_VALUE]
        for key, value in values
    }


def format_parameters(parameters: Mapping[str, object]) -> dict[str, str]:
    return format_values((f"method.{legal(key)}", value) for key, value in parameters.items())


def _common(findings: Findings, kind: str) -> tuple[dict[str, str], list[tuple[str, object]]]:
    tags = {COMPARISON_TAG: findings.run.id, KIND_TAG: kind, "mlflow.source.name": "benchkit"}
    params = [(key, vars(findings.run.design)[key]) for key in ("scenario", "splits", "seed")]
    return tags, params + [
        (f"version.{legal(name)}", version) for name, version in findings.run.versions.items()
    ]


def summary_run(findings: Findings) -> TrackedRun:
    tags, params = _common(findings, "summary")
    headlines = findings.list_headlines()
    params += [*list_options(findings.run, findings.question).items(), ("command", findings.run.command)]
    metrics = [(f"trials/{kind}", float(count), 0) for kind, count in vars(findings.run.trials).items()]
    for dataset in findings.datasets:
        where = f"{legal(dataset.label)}/" if len(findings.datasets) > 1 else ""
        params.append((f"{where}data_sha256", dataset.sha256[0]))
        for test in findings.get_tests(dataset, dataset.tested[0]):
            # As metrics, which are doubles: MLflow's tables would round a tiny p to 0.
            pair = f"{where}{legal(test.a)} vs {legal(test.b)}"
            metrics += [
                (f"{key}/{pair}", vars(test)[key], _get_step(dataset, test.shots))
                for key in ("difference", "p", "p_holm", *["p_adjusted"] * bool(headlines))
                if test.n
            ]
    for one in headlines:
        where = f"{legal(one.dataset)}/" if len(findings.datasets) > 1 else ""
        pair = f"{where}{legal(one.a)} vs {legal(one.b)}"
        tags[f"decision/{pair}"] = one.decision
        metrics += [
            (f"overall_{key}/{pair}", vars(one)[key], 0) for key in ("difference", "p", "p_adjusted") if one.n
        ]
    name, shown = f"Summary: {document.write_title(findings)}", describe_outcome(findings)
    return TrackedRun(
        name, tags, format_values(params), metrics, findings.datasets, format_values(shown.items())
    )


def method_runs(findings: Findings) -> Iterable[TrackedRun]:
    """In the leaderboard's order."""
    origins = {method.label: method for method in findings.run.methods}
    for row, standing in enumerate(list_standings(findings), start=1):
        dataset, method = standing.dataset, origins[standing.method]
        tags, params = _common(findings, "method")
        params += [("method", method.label), ("package", method.package), ("dataset", dataset.label)]
        params += [("data_sha256", dataset.sha256[0]), ("shots", dataset.shots)]
        params += format_parameters(method.parameters).items()
        params += [(f"scenario.{legal(key)}", value) for key, value in dataset.scenario.items()]
        scores = [
            findings.get_score(dataset, metric, shots, method.label)
            for metric in dataset.metrics
            for shots in dataset.shots
        ]
        metrics = [
            (legal(score.metric), score.mean, _get_step(dataset, score.shots))
            for score in scores
            if score.mean is not None
        ]
        metrics += _list_stage_metrics(findings, dataset, method.label)
        if method.transductive:
            tags["benchkit.transductive"] = "true"
        if method.remarks:
            tags["benchkit.remarks"] = " ".join(method.remarks)[:_LONGEST_VALUE]
        name = method.label if len(findings.datasets) == 1 else f"{method.label} on {dataset.label}"
        shown = format_values(standing.tags.items()) | {ROW_TAG: f"{row:05}"}  # tags sort as text
        yield TrackedRun(name, tags, format_values(params), metrics, [dataset], shown, standing.metrics)


def retest_run(method_run: TrackedRun, summary: str) -> TrackedRun:
    """The method's row under another question. Its curves are logged already, and must not show twice."""
    params = {key: method_run.params[key] for key in ("method", "dataset")}
    tags = method_run.tags | {KIND_TAG: "retest", SUMMARY_TAG: summary}
    return replace(method_run, tags=tags, params=params, metrics=[])


def _list_stage_metrics(
    findings: Findings, dataset: DatasetRecord, method: str
) -> list[tuple[str, float, int]]:
    return [
        (f"stage_{key}" + f"/{format_shots(shots)}" * (len(dataset.shots) > 1), value, stage.stage)
        for shots in dataset.shots
        for stage in findings.list_stages(dataset, shots).get(method, ())
        for key, value in (("accuracy", stage.accuracy), ("memory_bytes", stage.memory_bytes))
        if value is not None
    ]
