"""The units of a data set's tests. A unit must be a real repetition."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from benchkit.planning.digests import get_learning_digest
from benchkit.protocols import Shots
from benchkit.results.run import DatasetRecord, Run


@dataclass(frozen=True, eq=False)
class Sample:
    """The values of one metric on one data set, at one number of shots or averaged over them."""

    ids: NDArray  # of the units. A split has its number in every test, so that it can be flipped in all
    values: Mapping[str, NDArray]  # by method; NaN where it lacks the unit


Samples = dict[tuple[str, Shots, str], Sample]  # by data set, shots and metric


def average_splits(run: Run) -> Samples:
    """A split's trials share rows, so they make one unit. So do splits that learnt from the same rows."""
    values: dict[tuple[str, Shots, str, str, int], list[float]] = defaultdict(list)
    trials: dict[tuple[str, Shots], dict[int, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    averaged = set()
    names = ("dataset", "shots", "metric", "method", "split", "target", "value", "status")
    columns = [run.table[name].tolist() for name in names]
    digests = run.table["rows_sha"].tolist() if "rows_sha" in run.table else [""] * len(run.table)
    for dataset, shots, metric, method, split, target, value, status, digest in zip(
        *columns, digests, strict=True
    ):
        values[dataset, shots, metric, method, split].append(value if status == "ok" else math.nan)
        planned = trials[dataset, shots][split]
        planned[target] = digest or planned.get(target, "")
        if not target:  # a score from elsewhere that is already the mean over the targets
            averaged.add((dataset, shots, metric, method, split))
        if len(planned) > 1:
            planned.pop("", None)

    def average(cell: tuple[str, Shots, str, str], copies: Sequence[int]) -> float:
        # A mean over the targets that happened to work would flatter the method.
        found = [
            (
                values.get((*cell, split), ()),
                1 if (*cell, split) in averaged else len(trials[cell[:2]][split]),
            )
            for split in copies
        ]
        means = [math.fsum(part) / planned for part, planned in found if len(part) == planned]
        return _average([mean for mean in means if not math.isnan(mean)])

    samples = {}
    for one in run.datasets:
        for shots in one.shots:
            groups = _group_copies(trials[one.label, shots])
            for metric in one.metrics:
                by_method = {
                    method: np.array(
                        [average((one.label, shots, metric, method), copies) for copies in groups]
                    )
                    for method in run.labels
                }
                samples[one.label, shots, metric] = Sample(
                    np.array([copies[0] for copies in groups]), by_method
                )
    return samples


def collect_parts(run: Run, dataset: DatasetRecord) -> Samples:
    """With one training set, the units are parts of the test rows: subjects, or blocks."""
    parts = {(one.shots, one.method): one.parts for one in run.tallies if one.dataset == dataset.label}
    names = sorted({name for found in parts.values() for name in found})
    return {
        (dataset.label, shots, metric): Sample(
            np.arange(len(names)),
            {
                method: np.array(
                    [parts.get((shots, method), {}).get(name, {}).get(metric) for name in names], float
                )
                for method in run.labels
            },
        )
        for shots in dataset.shots
        for metric in dataset.metrics
    }


def average_shots(samples: Sequence[Sample]) -> Sample:
    """Shots that were never repeated are left out: their one difference would count in every unit."""
    samples = [sample for sample in samples if len(sample.ids) > 1] or samples
    ids = np.array(sorted(set.intersection(*(set(sample.ids.tolist()) for sample in samples))), int)
    return Sample(
        ids,
        {
            method: np.mean([sample.values[method][np.isin(sample.ids, ids)] for sample in samples], axis=0)
            for method in samples[0].values
        },
    )


def _group_copies(splits: Mapping[int, Mapping[str, str]]) -> list[list[int]]:
    groups: dict[object, list[int]] = defaultdict(list)
    for split, digests in sorted(splits.items()):
        is_known = all(digests.values())
        groups[frozenset(map(get_learning_digest, digests.values())) if is_known else split].append(split)
    return list(groups.values())


def _average(values: Sequence[float]) -> float:
    return math.fsum(values) / len(values) if values else math.nan
