"""What a comparison looks like in MLflow: one summary run, and one run per method and data set."""

import hashlib
import json
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from benchkit._utils.notices import format_shots
from benchkit.protocols import BadInput, Shots
from benchkit.reports import document, markdown
from benchkit.reports.blocks import MISSING
from benchkit.reports.findings import Findings
from benchkit.reports.leaderboard import describe_outcome, list_caveats, list_standings
from benchkit.results.analysis import Difference
from benchkit.results.run import DatasetRecord
from benchkit.results.summary import list_options

COMPARISON_TAG, KIND_TAG, NAME_TAG = "benchkit.comparison", "benchkit.kind", "benchkit.name"
SUMMARY_TAG = "benchkit.summary"  # shared by a summary run and the methods' runs that were logged with it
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
# The parameters that tell apart the runs of one comparison: a summary's question, and a method's place.
_IDENTITY = ("methods", "metrics", "alpha", "pairs", "family", "margin", "test", "method", "dataset")

Point = tuple[str, float, int]  # a metric's key, value and step


@dataclass(frozen=True)
class TrackedRun:
    """The content of one MLflow run."""

    name: str
    tags: dict[str, str]
    params: dict[str, str]
    metrics: list[Point]
    datasets: Sequence[DatasetRecord]

    def is_logged_as(self, data: Any) -> bool:
        """Tell whether a stored run has the same place, question and scores, whatever its names."""
        # Releases before the crossed test did not name theirs.
        params = {"test": "wilcoxon"} | data.params if "test" in self.params else data.params
        latest = {key: value for key, value, _ in sorted(self.metrics, key=lambda point: point[2])}
        return all(params.get(key) == self.params.get(key) for key in _IDENTITY) and all(
            math.isclose(latest[key], data.metrics[key], rel_tol=1e-6, abs_tol=1e-12)
            for key in (latest.keys() & data.metrics.keys()) - set(STANDING_METRICS.values())
        )


@dataclass(frozen=True)
class TrackedComparison:
    """All that is logged of a comparison, but for its folder's files."""

    id: str
    name: str  # that the user gave it, if any
    title: str
    summary: TrackedRun
    methods: Sequence[TrackedRun]
    curves: Mapping[str, str]
    leaderboard: str  # in Markdown

    @classmethod
    def of(cls, findings: Findings) -> "TrackedComparison":
        return cls(
            findings.run.id,
            findings.question.title,
            document.write_title(findings),
            summary_run(findings),
            method_runs(findings),
            list_curves(findings),
            markdown.render(document.list_mlflow_blocks(findings)),
        )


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


def _make_run(
    name: str,
    tags: Mapping[str, object],
    params: Mapping[str, object],
    metrics: Sequence[Point],
    datasets: Sequence[DatasetRecord],
) -> TrackedRun:
    """Make a run that any store takes. MySQL ignores accents and case in keys, so those add a hash."""
    keys = {*tags, *params, *(key for key, _, _ in metrics)}
    spellings = Counter(key.lower() for key in keys)

    def distinguish(key: str) -> str:
        is_distinct = key.isascii() and (key.islower() or spellings[key.lower()] == 1)
        return key if is_distinct else f"{key}-{_hash_name(key)}"

    return TrackedRun(
        name[:250],
        format_values({distinguish(key): value for key, value in tags.items()}),
        format_values({distinguish(key): value for key, value in params.items()}),
        [(distinguish(key), value, step) for key, value, step in metrics],
        datasets,
    )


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
    tags |= describe_outcome(findings)
    for dataset in findings.datasets:
        where = f"{sanitize_key(dataset.label)}/" if len(findings.datasets) > 1 else ""
        params[f"{where}data_sha256"] = dataset.sha256[0]
        for test in findings.get_tests(dataset, dataset.tested[0]):
            pair, step = where + _name_pair(test), _get_step(dataset, test.shots)
            fields = "difference p p_holm p_adjusted" if headlines else "difference p p_holm"
            metrics += _list_points(test, fields, "", pair, step)
        for headline in headlines:
            if headline.dataset == dataset.label:
                pair = where + _name_pair(headline)
                tags[f"decision/{pair}"] = headline.decision
                fields = "difference ci_low ci_high p p_crossed p_adjusted"
                metrics += _list_points(headline, fields, "overall_", pair)
    return _make_run(f"Summary: {document.write_title(findings)}", tags, params, metrics, findings.datasets)


def method_runs(findings: Findings) -> list[TrackedRun]:
    """Return a run per method and data set, in the leaderboard's order."""
    runs = []
    for standing in list_standings(findings):
        dataset, method = standing.dataset, findings.origins[standing.method]
        tags, params = _describe_common(findings, "method")
        params |= {"method": method.label, "package": method.package, "dataset": dataset.label}
        params |= {"data_sha256": dataset.sha256[0], "shots": dataset.shots}
        params |= format_parameters(method.parameters) | format_parameters(dataset.scenario, "scenario")
        # The tags hold the numbers as the report writes them, since MLflow's table rounds nothing.
        tags |= {"difference": MISSING, "adjusted p": MISSING}
        tags |= {column: cell.text for column, cell in standing.cells.items()}
        optional = {
            "benchkit.transductive": "true" if method.transductive else "",
            "benchkit.remarks": " ".join(method.remarks),
            "caveat": "; ".join(list_caveats(findings, standing)),
        }
        tags |= {key: text for key, text in optional.items() if text}
        metrics = _list_curves(findings, dataset, method.label) + [
            (STANDING_METRICS[column], cell.value, 0)
            for column, cell in standing.cells.items()
            if column in STANDING_METRICS and cell.value is not None
        ]
        where = f" on {findings.name_dataset(dataset.label)}" if len(findings.datasets) > 1 else ""
        runs.append(_make_run(findings.name_method(method.label) + where, tags, params, metrics, [dataset]))
    return runs


def list_curves(findings: Findings) -> dict[str, str]:
    """Return the file of each data set's curves, by a link's text. MLflow's own charts hide runs past ten."""
    files = {}
    for dataset in findings.datasets:
        shots, *others = dataset.shots
        kind = f"stages-{shots}" if not others and findings.list_stages(dataset, shots) else "curves"
        where = f" on {findings.name_dataset(dataset.label)}" if len(findings.datasets) > 1 else ""
        files[f"Curves{where}"] = f"figures/{document.name_figure(kind, findings, dataset)}.png"
    return files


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
