"""A run's scores as arrays by split and by block, and the estimates that follow from them."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchkit.planning.trials import get_learning_digest
from benchkit.protocols import Shots
from benchkit.registry.info import COST_ROLES
from benchkit.results.analysis import Rule
from benchkit.results.measurements import WHOLE_TRIAL
from benchkit.results.question import Question
from benchkit.results.run import ELSEWHERE, DatasetRecord, Resampling, Run, Scope
from benchkit.stats import crossed
from benchkit.stats.crossed import Estimate
from benchkit.stats.wilcoxon import get_tolerance


class Sample(NamedTuple):
    """Each method's value in each unit of Wilcoxon's test."""

    ids: NDArray  # a split has its number in every test, so that its sign can be flipped in all at once
    values: Mapping[str, NDArray]  # NaN where the method lacks the unit


class Grid(NamedTuple):
    """One method's measurements by split and key. Both arrays are 0 where there is none."""

    values: NDArray
    n: NDArray


class Inference(NamedTuple):
    """How a mean is tested. Without an estimate, Wilcoxon's test and Student's interval serve."""

    rule: Rule
    scope: Scope
    estimate: Estimate | None = None


class MeasurementIndex:
    """A run's measurements, looked up as grids whose axes all methods and shots of a data set share."""

    def __init__(self, table: pd.DataFrame) -> None:
        self._columns = {name: table[name].to_numpy() for name in ("split", "n", "value")}
        self._rows: Mapping[tuple, NDArray] = {}
        self._keys, self._widths = np.zeros(len(table), int), dict[tuple[str, str], int]()
        if len(table):
            self._rows = table.groupby(
                ["dataset", "by", "shots", "metric", "step", "method"], sort=False
            ).indices
            for axis, rows in table.groupby(["dataset", "by"]).indices.items():
                self._keys[rows], keys = pd.factorize(table["key"].iloc[rows], sort=True)
                self._widths[axis] = len(keys)

    def count_keys(self, dataset: str, by: str) -> int:
        """Return the width of a data set's grids of one kind."""
        return self._widths.get((dataset, by), 0)

    def get_grid(
        self, dataset: str, by: str, where: tuple[Shots, str, int, str], splits: NDArray
    ) -> Grid | None:
        """Return the measurements at some shots, metric, step and method, or None if there are none."""
        if (rows := self._rows.get((dataset, by, *where))) is None:
            return None
        rows = rows[np.isin(self._columns["split"][rows], splits)]
        grid = Grid(*np.zeros((2, len(splits), self._widths[dataset, by])))
        places = np.searchsorted(splits, self._columns["split"][rows]), self._keys[rows]
        grid.values[places], grid.n[places] = self._columns["value"][rows], self._columns["n"][rows]
        return grid


@dataclass(frozen=True, eq=False)
class Scores:
    """The values of one metric on one data set at one number of shots."""

    dataset: DatasetRecord
    shots: Shots
    metric: str
    splits: NDArray  # the numbers of all the data set's splits, rising
    copies: NDArray  # the first split that learnt from the same rows; -1 where these shots did not run
    values: Mapping[str, NDArray]  # by method and split; NaN where a trial failed or is missing
    index: MeasurementIndex
    step: int = WHOLE_TRIAL

    @cached_property
    def by_split(self) -> Sample:
        """The means over splits that learnt from the same rows, since those are no repetitions."""
        ids = np.unique(self.copies[self.copies >= 0])
        return Sample(
            ids, {method: self.average_copies(values, ids) for method, values in self.values.items()}
        )

    @cached_property
    def by_unit(self) -> Sample:
        """The units of Wilcoxon's test, which with one training set are parts of the test rows."""
        if self.dataset.unit == "split":
            return self.by_split
        grids = {method: self.get_grid("unit", method) for method in self.values}
        width = self.index.count_keys(self.dataset.label, "unit")
        values = {method: np.full(width, np.nan) for method in grids}
        for method, grid in grids.items():
            if grid is not None:
                seeds = np.count_nonzero(grid.n, axis=0)
                np.divide(grid.values.sum(axis=0), seeds, out=values[method], where=seeds > 0)
        return Sample(np.arange(width), values)

    @property
    def has_distinct_splits(self) -> bool:
        """Whether each split is a unit of Wilcoxon's test, so that more splits would add some."""
        return self.dataset.unit == "split" and len(self.by_split.ids) == np.count_nonzero(self.copies >= 0)

    def subtract(self, a: str, b: str | None = None) -> NDArray:
        """Return a's value in each split, minus b's if given. Rounding errors are ties."""
        first, *rest = (self.values[name][self.list_seeds(name)] for name in (a, b) if name is not None)
        gaps = first - sum(rest)
        return np.where(np.abs(gaps) <= get_tolerance(np.nan_to_num([first, *rest])), 0.0, gaps)

    def average_copies(self, values: NDArray, ids: NDArray) -> NDArray:
        """Return the mean of the known values in each group of copies, or NaN."""
        known = ~np.isnan(values) & (self.copies >= 0)
        groups = np.searchsorted(ids, self.copies[known])
        sums, counts = np.bincount(groups, values[known], len(ids)), np.bincount(groups, minlength=len(ids))
        return np.divide(sums, counts, out=np.full(len(ids), np.nan), where=counts > 0)

    def compute_mean(self, values: NDArray) -> float | None:
        """Return the mean over the splits that have a value, in which copies count once."""
        means = self.average_copies(values, self.by_split.ids)
        return None if np.isnan(means).all() else float(means[~np.isnan(means)].mean())

    def get_grid(self, by: str, method: str, metric: str | None = None) -> Grid | None:
        """Return a method's measurements of this metric, or of another."""
        where = (self.shots, metric or self.metric, self.step, method)
        return self.index.get_grid(self.dataset.label, by, where, self.splits)

    def list_seeds(self, method: str) -> NDArray:
        """Return the split that stands for each split: the one fit of a deterministic method, or itself."""
        fitted = np.flatnonzero(~np.isnan(self.values[method]))
        if self.dataset.unit != "split" and len(fitted) == 1:
            return np.repeat(fitted, len(self.splits))
        return np.arange(len(self.splits))


Samples = dict[tuple[str, Shots, str], Scores]  # by data set, shots and metric


def collect_samples(run: Run) -> Samples:
    """Average each split's trials, which share their rows and so are no repetitions."""
    values: dict[tuple[str, Shots, str, str, int], list[float]] = defaultdict(list)
    digests: dict[tuple[str, Shots], dict[int, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    averaged = set()
    names = ("dataset", "shots", "metric", "method", "split", "target", "value", "status")
    columns = [run.table[name].tolist() for name in names]
    columns.append(run.table["rows_sha"].tolist() if "rows_sha" in run.table else [""] * len(run.table))
    for dataset, shots, metric, method, split, target, value, status, digest in zip(*columns, strict=True):
        values[dataset, shots, metric, method, split].append(value if status == "ok" else math.nan)
        planned = digests[dataset, shots][split]
        planned[target] = digest or planned.get(target, "")
        if not target:  # an imported score that is already the mean over the targets
            averaged.add((dataset, shots, metric, method, split))
        if len(planned) > 1:
            planned.pop("", None)

    def average(key: tuple[str, Shots, str, str, int]) -> float:
        # A mean over the targets that happened to work would flatter the method.
        found = values.get(key, ())
        is_whole = found and len(found) == (1 if key in averaged else len(digests[key[:2]][key[-1]]))
        return math.fsum(found) / len(found) if is_whole else math.nan

    samples, index = {}, MeasurementIndex(run.measurements)
    for record in run.datasets:
        splits = sorted({split for shots in record.shots for split in digests[record.label, shots]})
        for shots in record.shots:
            copies = _find_copies(digests[record.label, shots], splits, record.unit != "split")
            for metric in record.metrics:
                cell = (record.label, shots, metric)
                means = {
                    name: np.array([average((*cell, name, split)) for split in splits]) for name in run.labels
                }
                samples[cell] = Scores(record, shots, metric, np.array(splits, int), copies, means, index)
    return samples


def _find_copies(digests: Mapping[int, Mapping[str, str]], splits: Sequence[int], is_fixed: bool) -> NDArray:
    firsts: dict[object, int] = {}

    def find_first(split: int) -> int:
        known = digests[split].values()
        learnt = frozenset(map(get_learning_digest, known)) if all(known) else split
        return firsts.setdefault(None if is_fixed else learnt, split)

    return np.array([find_first(split) if split in digests else -1 for split in splits], int)


def average_shots(cells: Sequence[Scores]) -> tuple[Sample, list[Shots]]:
    """Return Wilcoxon's units averaged over the shots, and those shots.

    Shots that were never repeated are left out, since their one difference would count in every unit.
    """
    cells = [cell for cell in cells if len(cell.by_unit.ids) > 1] or cells
    samples = [cell.by_unit for cell in cells]
    ids = np.array(sorted(set.intersection(*(set(sample.ids.tolist()) for sample in samples))), int)
    values = {
        method: np.mean([sample.values[method][np.isin(sample.ids, ids)] for sample in samples], axis=0)
        for method in samples[0].values
    }
    return Sample(ids, values), [cell.shots for cell in cells]


def infer(run: Run, question: Question, cells: Sequence[Scores], methods: Sequence[str]) -> Inference:
    """Choose the strongest valid test for one method's score, or for the first minus the second.

    The values are averaged over `cells`, which are one data set's numbers of shots.
    """
    dataset, metric = cells[0].dataset, run.metrics[cells[0].metric] if cells[0].step < 0 else None
    is_fixed = dataset.unit != "split"
    if dataset.generated and not is_fixed:  # its splits share no rows
        return Inference("wilcoxon", "generator")
    design = _combine_designs([_get_design(cell, question) for cell in cells])
    fallback = Inference("wilcoxon", "these_runs" if dataset.package == ELSEWHERE else "these_rows")
    if question.test == "wilcoxon" or (metric and metric.role in COST_ROLES):
        return fallback
    if is_fixed and not dataset.adapts:  # the units are disjoint parts of the test rows
        fallback = Inference("wilcoxon", "test_subjects" if dataset.unit == "subject" else "test_rows")
    signs = dict(zip(methods, (1, -1), strict=False))
    by_cell = np.array([cell.subtract(*methods) for cell in cells])
    known = ~np.isnan(by_cell).any(axis=0)
    if design is None or np.count_nonzero(known) < (1 if is_fixed or design.scope == "new_classes" else 2):
        return fallback
    values = by_cell.mean(axis=0)[known]
    resolution = 1 / design.rows if design.rows and (metric is None or metric.percent) else 0.0
    rule: Rule = "crossed"
    if design.scope == "new_classes":
        estimate = _estimate_episodes(cells, signs, known, values)
    elif (drops := _combine_drops(cells, signs, known)) is not None:
        estimate = crossed.estimate_crossed(values, drops, design.kappa, resolution)
    else:
        if (
            is_fixed
            or design.has_one_training_set
            or design.units == 1
            or not (design.share and design.share < 1)
        ):
            return fallback
        rule = "resampled"
        estimate = crossed.estimate_resampled(values, design.share, design.units or math.inf, resolution)
    if estimate is None or not estimate.standard_error:
        return fallback
    # The mean is the table's, and the influences are laid out on all splits, as in the other tests.
    means = [
        cell.compute_mean(np.where(known, row, np.nan)) or 0.0
        for cell, row in zip(cells, by_cell, strict=True)
    ]
    influence = np.concatenate([np.zeros(len(known)), estimate.influence[len(values) :]])
    influence[np.flatnonzero(known)] = estimate.influence[: len(values)]
    return Inference(rule, design.scope, replace(estimate, mean=float(np.mean(means)), influence=influence))


def _get_design(cell: Scores, question: Question) -> Resampling | None:
    design = next((design for design in cell.dataset.resampling if design.shots == cell.shots), None)
    if question.test_share and not (design and design.rows):  # the user knows more than the file shows
        return replace(design or Resampling(cell.shots, "new_rows"), share=question.test_share)
    return design


def _combine_designs(designs: Sequence[Resampling | None]) -> Resampling | None:
    """Return the most cautious reading of several numbers of shots."""
    known = [design for design in designs if design]
    if len(known) < len(designs):
        return None
    return replace(
        max(known, key=lambda design: design.has_one_training_set),
        kappa=max(design.kappa for design in known),
        rows=min(design.rows for design in known),
        units=min(design.units for design in known),
        share=max(design.share or 1 for design in known),
    )


def _combine_drops(cells: Sequence[Scores], signs: Mapping[str, int], known: NDArray) -> NDArray | None:
    """Return the drops by split and block, or None unless every split has them all."""
    terms = []
    for cell in cells:
        for method, sign in signs.items():
            grid, seeds = cell.get_grid("block", method), cell.list_seeds(method)[known]
            if grid is None or not grid.n[seeds].any(axis=1).all():
                return None
            terms.append(sign * grid.values[seeds])
    drops = np.sum(terms, axis=0) / len(cells)
    return drops if drops.shape[1] > 1 and np.isfinite(drops).all() else None


def _estimate_episodes(
    cells: Sequence[Scores], signs: Mapping[str, int], known: NDArray, values: NDArray
) -> Estimate | None:
    """Leave out whole episodes: methods trade recall between the classes of one, which cancels there."""
    terms, df = [], math.inf
    for cell in cells:
        for method, sign in signs.items():
            whole, having = cell.get_grid("episode", method), cell.get_grid("episode_class", method)
            seeds = cell.list_seeds(method)[known]
            if whole is None or having is None or not having.n[seeds].any(axis=1).all():
                return None
            count, total = whole.n[seeds, :1], (whole.n * whole.values)[seeds, :1]  # of the key "mean"
            lacking = count - having.n[seeds]
            shortfall = lacking * total.sum() / count.sum() - (total - (having.n * having.values)[seeds])
            terms.append(sign * shortfall / np.maximum(lacking.mean(axis=0), 1 / len(seeds)))
            # Where a split's episodes all have the same classes, only the splits tell the classes apart.
            is_mixed = ((lacking > 0) & (lacking < count)).any()
            contrasts = count.sum() if is_mixed else len(np.unique(lacking > 0, axis=0))
            df = min(df, lacking.shape[1] - 1, contrasts - 1)
    return crossed.estimate_over_classes(values, np.sum(terms, axis=0) / len(cells), df) if df else None
