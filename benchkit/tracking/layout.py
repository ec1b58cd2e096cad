"""What a comparison looks like in MLflow: one summary run, and one run per method and data set."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from benchkit._utils.notices import format_shots
from benchkit.protocols import BadInput, Shots
from benchkit.reports import document, markdown
from benchkit.reports.findings import Findings
from benchkit.reports.leaderboard import describe_outcome, list_standings
from benchkit.reports.verdict import write_verdict
from benchkit.results.analysis import Difference
from benchkit.results.run import DatasetRecord
from benchkit.results.summary import list_options

COMPARISON_TAG, KIND_TAG, NAME_TAG = "benchkit.comparison", "benchkit.kind", "benchkit.name"
SUMMARY_TAG = "benchkit.summary"  # the key of the summary run whose question a run answers
ROW_TAG = "benchkit.row"  # in the leaderboard
# The leaderboard's columns that are metrics too. No other key has a dot, so these cannot take the place of
# a user's `score`. A slash would put their charts above the curves.
STANDING_METRICS = {
    "score": "standing.score",
    "difference": "standing.difference",
    "adjusted p": "standing.p_adjusted",
    "Wilcoxon p": "standing.p_wilcoxon",
    "time": "standing.fit_seconds",
    "memory": "standing.memory_bytes",
}
_MAX_VALUE = 5000  # MLflow cuts a parameter at 6,000 characters
_MAX_VERDICT = 6500  # and a description at 8,000

Point = tuple[str, float, int]  # a metric's key, value and step


@dataclass(frozen=True)
class TrackedRun:
    """The content of one MLflow run."""

    name: str
    tags: dict[str, str]
    params: dict[str, str]
    metrics: list[Point]
    datasets: Sequence[DatasetRecord]
    # These are no part of the key, so a run that an earlier release logged without them is recognised.
    extra_tags: dict[str, str]
    extra_metrics: list[Point]

    @property
    def key(self) -> str:
        """A hash of the content, by which logging it a second time adds nothing."""
        # An earlier release did not log the test's name. Another test shows in the p-values.
        params = {key: value for key, value in self.params.items() if key != "test"}
        content = json.dumps([self.name, self.tags, params, sorted(self.metrics)], sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()[:32]


def filter_tags(tags: Mapping[str, str]) -> str:
    """Return the search filter for these tags, whose values are ids and words of ours."""
    for value in tags.values():
        if not re.fullmatch(r"[\w-]*", value):  # MLflow's filters have no way to escape a quote
            raise BadInput(f"{value!r} is not the id of a comparison. Restore the id in its summary.json.")
    return " and ".join(f"tags.`{key}` = '{value}'" for key, value in tags.items())


def sanitize_key(name: str) -> str:
    """Return a name as part of a key. One illegal character would have MLflow refuse a whole batch."""
    part = re.sub(r"[^\w\- ]+", "_", name).strip()[:50]
    return name if part == name else f"{part}-{_hash_name(name)}"


def distinguish_keys(keys: Sequence[str]) -> dict[str, str]:
    """Return the key to store for each of a run's. MySQL ignores accents and case, so those add a hash."""
    spellings = Counter(key.lower() for key in set(keys))
    return {
        key: key
        if key.isascii() and (key.islower() or spellings[key.lower()] == 1)
        else f"{key}-{_hash_name(key)}"
        for key in keys
    }


def _hash_name(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:4]


def format_values(values: Mapping[str, object]) -> dict[str, str]:
    """Return the values as text that MLflow takes for parameters and tags."""
    return {
        key: (value if isinstance(value, str) else json.dumps(value))[:_MAX_VALUE]
        for key, value in values.items()
    }


def format_parameters(parameters: Mapping[str, object], prefix: str = "method") -> dict[str, str]:
    return format_values({f"{prefix}.{sanitize_key(key)}": value for key, value in parameters.items()})


def summary_run(findings: Findings) -> TrackedRun:
    """Return the run that holds the options, the tests of the verdict's metric and the files."""
    run, headlines = findings.run, findings.list_headlines()
    tags, params = _describe_common(findings, "summary")
    params |= list_options(run, findings.question) | {"command": run.command}
    metrics = [(f"trials/{kind}", float(count), 0) for kind, count in vars(run.trials).items()]
    extra_tags, extra_metrics = describe_outcome(findings), []
    for dataset in findings.datasets:
        where = f"{sanitize_key(dataset.label)}/" if len(findings.datasets) > 1 else ""
        params[f"{where}data_sha256"] = dataset.sha256[0]
        for test in findings.get_tests(dataset, dataset.tested[0]):
            pair, step = where + _name_pair(test), _get_step(dataset, test.shots)
            fields = "difference p p_holm p_adjusted" if headlines else "difference p p_holm"
            metrics += _list_points(test, fields, "", pair, step)
            extra_metrics += _list_points(test, "p_crossed ci_low ci_high", "", pair, step)
        for headline in headlines:
            if headline.dataset == dataset.label:
                pair = where + _name_pair(headline)
                tags[f"decision/{pair}"] = headline.decision
                metrics += _list_points(headline, "difference p p_adjusted", "overall_", pair)
                extra_metrics += _list_points(headline, "p_crossed ci_low ci_high", "overall_", pair)
                for field in ("test", "scope", "limit"):
                    if value := getattr(headline, field):
                        extra_tags[f"{field}/{pair}"] = value
    name = f"Summary: {document.write_title(findings)}"
    return TrackedRun(
        name,
        tags,
        format_values(params),
        metrics,
        findings.datasets,
        format_values(extra_tags),
        extra_metrics,
    )


def method_runs(findings: Findings) -> list[TrackedRun]:
    """Return a run per method and data set, in the leaderboard's order."""
    origins, runs = {method.label: method for method in findings.run.methods}, []
    for row, standing in enumerate(list_standings(findings), start=1):
        dataset, method = standing.dataset, origins[standing.method]
        tags, params = _describe_common(findings, "method")
        params |= {"method": method.label, "package": method.package, "dataset": dataset.label}
        params |= {"data_sha256": dataset.sha256[0], "shots": dataset.shots}
        params |= format_parameters(method.parameters) | format_parameters(dataset.scenario, "scenario")
        if method.transductive:
            tags["benchkit.transductive"] = "true"
        if method.remarks:
            tags["benchkit.remarks"] = " ".join(method.remarks)[:_MAX_VALUE]
        # The tags hold the numbers as the report writes them, since MLflow's table rounds nothing.
        texts = {column: cell.text for column, cell in standing.cells.items()}
        values = [
            (STANDING_METRICS[column], cell.value, 0)
            for column, cell in standing.cells.items()
            if column in STANDING_METRICS and cell.value is not None
        ]
        runs.append(
            TrackedRun(
                method.label if len(findings.datasets) == 1 else f"{method.label} on {dataset.label}",
                tags,
                format_values(params),
                _list_curves(findings, dataset, method.label),
                [dataset],
                format_values(texts) | {ROW_TAG: f"{row:05}"},  # tags sort as text
                values,
            )
        )
    return runs


def retest_run(method_run: TrackedRun, summary_key: str) -> TrackedRun:
    """Return the method's row under another question, without its curves, which must not show twice."""
    params = {key: method_run.params[key] for key in ("method", "dataset")}
    tags = method_run.tags | {KIND_TAG: "retest", SUMMARY_TAG: summary_key}
    return replace(method_run, tags=tags, params=params, metrics=[])


def describe_verdict(findings: Findings) -> str:
    """Return the verdict and the warnings as Markdown. If they are too long, whole points are left out."""
    warnings = [f"Warning: {findings.shorten_paths(text)}" for text in findings.analysis.warnings]
    verdict = markdown.points([*write_verdict(findings), *warnings])
    if len(verdict) > _MAX_VERDICT:
        return verdict[:_MAX_VERDICT].rpartition("\n")[0] + "\n- The report has the rest."
    return verdict


def _describe_common(findings: Findings, kind: str) -> tuple[dict[str, str], dict[str, object]]:
    """Return the tags and the parameters that all of a comparison's runs have."""
    run = findings.run
    tags = {COMPARISON_TAG: run.id, KIND_TAG: kind, "mlflow.source.name": "benchkit"}
    params = {"scenario": run.design.scenario, "splits": run.design.splits, "seed": run.design.seed}
    return tags, params | format_parameters(run.versions, "version")


def _get_step(dataset: DatasetRecord, shots: Shots) -> int:
    if shots != "all":
        return shots
    # Imported scores have no number of rows, and `all` must still come last.
    return dataset.rows or max((count + 1 for count in dataset.shots if count != "all"), default=0)


def _name_pair(test: Difference) -> str:
    return f"{sanitize_key(test.a)} vs {sanitize_key(test.b)}"


def _list_points(test: Difference, fields: str, prefix: str, pair: str, step: int = 0) -> list[Point]:
    """Return a test's fields as metrics, which are doubles: MLflow's tables would round a tiny p to 0."""
    values = {field: getattr(test, field) for field in fields.split() if test.n}
    return [(f"{prefix}{field}/{pair}", value, step) for field, value in values.items() if value is not None]


def _list_curves(findings: Findings, dataset: DatasetRecord, method: str) -> list[Point]:
    """Return a method's scores by the number of shots, and by stage."""
    points = []
    for shots in dataset.shots:
        for metric in dataset.metrics:
            mean = findings.get_score(dataset, metric, shots, method).mean
            points.append((sanitize_key(metric), mean, _get_step(dataset, shots)))
        suffix = f"/{format_shots(shots)}" if len(dataset.shots) > 1 else ""
        for stage in findings.list_stages(dataset, shots).get(method, ()):
            points.append((f"stage_accuracy{suffix}", stage.accuracy, stage.stage))
            points.append((f"stage_memory_bytes{suffix}", stage.memory_bytes, stage.stage))
    return [(key, value, step) for key, value, step in points if value is not None]
