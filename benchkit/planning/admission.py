"""What can be known before any fitting: which entries can run, at what cost, and with what caveats."""

import functools
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

from benchkit._utils import machine
from benchkit._utils.notices import count_noun, describe_error, format_bytes, format_duration
from benchkit.fitting.classifiers.adapter import AdaptingMethod, EstimatorMethod
from benchkit.fitting.lifecycle import validate_rows
from benchkit.fitting.workspace import Workspace
from benchkit.planning import advice
from benchkit.planning.design import DatasetPlan
from benchkit.planning.entry import Entry, Remark
from benchkit.planning.steps import PlannedTrial, pose_problem
from benchkit.planning.validation import has_gaps
from benchkit.protocols import BadInput, Cost, Size

_FLOPS = 20e9  # in a second of one core
_SLOW_SECONDS = 120


class Costs:
    """What the entries expect each data set's largest trial to take, against what this machine has."""

    def __init__(self, datasets: Sequence[DatasetPlan]) -> None:
        self._datasets, self._measure_size = datasets, functools.cache(_measure_size)

    def explain_excess(self, entry: Entry) -> str | None:
        """Say why the entry does not fit in memory, if it does not."""
        room = machine.measure_process_memory()
        for label, size, cost in self._estimate(entry):
            if cost.memory > room:
                return (
                    f"{entry.label} needs about {format_bytes(cost.memory)} on {label} "
                    f"({size.source + size.train + size.unlabelled:,} rows, "
                    f"{count_noun(size.features, 'feature')}, "
                    f"{count_noun(size.classes, 'class')}), and there are {format_bytes(room)}. "
                    f"{cost.advice or 'Take fewer classes with --classes, or a larger machine.'}"
                )
        return None

    def list_slow(self, entries: Sequence[Entry]) -> Iterator[str]:
        """Yield a warning for each entry and data set whose trials may take minutes."""
        for entry in entries:
            for label, _, cost in self._estimate(entry.list_fitted()[-1]):
                if (seconds := cost.flops / _FLOPS) > _SLOW_SECONDS:
                    lasts = f"One trial of {entry.label} on {label} may take {format_duration(seconds)}."
                    yield f"{lasts} {cost.advice}".strip()

    def count_workers(self, entries: Sequence[Entry]) -> int:
        """Return one worker per core, as far as the memory holds them."""
        fitted = [plain for entry in entries for plain in entry.list_fitted()]
        most = max((cost.memory for entry in fitted for *_, cost in self._estimate(entry)), default=0)
        return max(1, int(min(machine.count_cores(), machine.measure_memory() / max(most, 1))))

    def _estimate(self, entry: Entry) -> Iterator[tuple[str, Size, Cost]]:
        if (estimate := entry.info.estimate_cost) is None:
            return
        for dataset in self._datasets:
            size = self._measure_size(dataset, entry.backbone)
            try:
                cost = estimate(size)
            except Exception as error:
                raise BadInput(f"estimate_cost of {entry.label} failed: {describe_error(error)}") from error
            if not isinstance(cost, Cost):
                raise BadInput(f"estimate_cost of {entry.label} gave {cost!r}. Return a benchkit.Cost.")
            yield dataset.label, size, cost


def _measure_size(dataset: DatasetPlan, backbone: str) -> Size:
    def count_rows(trial: PlannedTrial) -> tuple[int, int, int]:
        source = len(trial.source.rows) if trial.source else 0
        return source, len(trial.train.rows), 0 if trial.unlabelled is None else len(trial.unlabelled)

    trial = max(dataset.first_split.trials, key=lambda trial: sum(count_rows(trial)))
    source, train, unlabelled = count_rows(trial)
    fits = len(trial.steps) if trial.steps.are_independent else 1
    tasks = [part.task.max() + 1 for part in (trial.source, trial.train) if part and part.task is not None]
    data = dataset.features.get_data(backbone)
    return Size(
        source=source,
        train=train // fits,
        unlabelled=unlabelled,
        test=len(trial.test.rows) // fits,
        features=data.X.shape[1],
        classes=len(trial.steps.positions[-1]),
        tasks=int(max(tasks, default=1)),
        views=len(data.views),
    )


def admit(
    entries: Sequence[Entry], named: Container[str], datasets: Sequence[DatasetPlan], costs: Costs | None
) -> tuple[list[Entry], list[str]]:
    """Return the entries that can run, and notes on the others. A `named` one that cannot is an error.

    Without `costs`, none is held to this machine's memory.
    """

    def explain(entry: Entry) -> str | None:
        excess = costs and costs.explain_excess(entry)
        return excess or _explain_gaps(entry, datasets) or _explain_rejection(entry, datasets)

    obstacles = {
        entry.label: next(filter(None, map(explain, entry.list_fitted())), None) for entry in entries
    }
    admitted = [entry for entry in entries if not obstacles[entry.label]]
    for label, obstacle in obstacles.items():
        if obstacle and (label in named or not admitted):
            raise BadInput(obstacle)
    return admitted, [f"Left out: {obstacle}" for obstacle in obstacles.values() if obstacle]


def _explain_gaps(entry: Entry, datasets: Sequence[DatasetPlan]) -> str | None:
    """Say that the method cannot take the gaps which a data set keeps, if so."""
    for dataset in () if entry.info.allow_nan else datasets:
        data, method = dataset.features.get_data(entry.backbone), entry.method
        is_kept = data.missing == "keep" and has_gaps(data)
        if is_kept and not (isinstance(method, EstimatorMethod) and advice.may_take_nan(method.estimator)):
            return (
                f"{entry.label} cannot take the gaps (NaN) that missing=keep leaves in {dataset.label}. "
                "Give missing=impute, or choose a method that takes them, such as "
                "sklearn.ensemble.HistGradientBoostingClassifier or a pipeline with an imputer."
            )
    return None


def _explain_rejection(entry: Entry, datasets: Sequence[DatasetPlan]) -> str | None:
    """Say why the method's `validate_rows` rejects a trial of the first split, if it does."""
    for dataset in datasets if entry.info.validate_rows else ():
        features = dataset.features[entry.backbone]
        names = dataset.features.load_names(entry.backbone) if entry.info.needs_names else None
        for trial in dataset.first_split.trials:
            try:
                validate_rows(entry.info, pose_problem(trial, dataset.split, names), Workspace(features))
            except ValueError as error:
                return f"{entry.label} cannot run on {dataset.label}: {error}"
            except Exception as error:
                raise BadInput(f"validate_rows of {entry.label} failed: {describe_error(error)}") from error
    return None


def add_remarks(entries: Sequence[Entry], datasets: Sequence[DatasetPlan]) -> tuple[list[Entry], list[str]]:
    """Return the entries with the caveats on their scores, and the caveats that are also warnings."""
    weighted, has_target_labels, carries_memory = set(), False, False
    for dataset in datasets:
        for trial in dataset.first_split.trials:
            if trial.train.weight is not None:
                weighted.add(dataset)
            has_target_labels |= trial.train.is_target is not None and bool(trial.train.is_target.any())
            carries_memory |= trial.carries_memory
    remarked, warnings = [], []
    for entry in entries:
        remarks = list(entry.remarks)
        data = {dataset: dataset.features.get_data(entry.backbone) for dataset in datasets}
        if isinstance(entry.method, EstimatorMethod):
            for dataset, rows in data.items():
                advice.require_columns(entry.label, entry.method.estimator, dataset, rows)
                remarks += advice.remark_on_data(entry.method.estimator, dataset, rows, dataset in weighted)
        remarks = list(dict.fromkeys(remarks))
        warnings += [f"{entry.label}: {remark.text}" for remark in remarks]
        if entry.info.unscaled and any(rows.scaling != "none" for rows in data.values()):
            remarks.append(Remark("Takes the rows without the data set's scaling."))
        elif entry.info.needs_names and any(rows.scaling not in ("none", "unit") for rows in data.values()):
            remarks.append(Remark("Takes the rows at unit length, without the data set's scaling."))
        if has_target_labels and isinstance(entry.method, AdaptingMethod):
            remarks.append(
                Remark("Gets the labelled target rows without their labels.", "got no target labels")
            )
        if carries_memory:
            remarks += _remark_on_memory(entry)
        remarked.append(replace(entry, remarks=tuple(remarks)))
    return remarked, warnings


def _remark_on_memory(entry: Entry) -> Iterator[Remark]:
    is_classifier = isinstance(entry.method, EstimatorMethod)
    if entry.info.carry is None:
        yield Remark(
            f"Has no {'usable partial_fit' if is_classifier else 'carry'}, so it was refitted at each stage "
            "on all rows so far. They count as its memory.",
            "kept all rows between the stages",
        )
    elif is_classifier:
        yield Remark(
            "Learnt stage by stage, with one call of partial_fit for each.",
            "had one call of partial_fit per stage",
        )
