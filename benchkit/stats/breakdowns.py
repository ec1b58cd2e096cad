"""Scores by stage, by target and by episode. They describe; nothing here is tested."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy.special import ndtri

from benchkit.protocols import Shots
from benchkit.results.analysis import EpisodeScore, Stage, TargetScore
from benchkit.results.run import Chain, DatasetRecord, Run, Tally
from benchkit.stats import paired
from benchkit.stats.units import Samples

Cell = tuple[DatasetRecord, Shots, str]


def _list_cells(run: Run) -> Iterator[Cell]:
    return ((one, shots, method) for one in run.datasets for shots in one.shots for method in run.labels)


def _list_scored_splits(splits: Samples, cell: Cell) -> list[int]:
    """Those behind the method's score: neither copies of another nor failed."""
    dataset, shots, method = cell
    sample = splits[dataset.label, shots, dataset.tested[0]]
    return sample.ids[~np.isnan(sample.values[method])].tolist()


def _group_tallies(run: Run, splits: Samples) -> Iterator[tuple[Cell, list[Tally]]]:
    found = {(one.dataset, one.shots, one.method, one.split): one for one in run.tallies}
    for cell in _list_cells(run) if any(one.chains or one.episodes for one in run.tallies) else ():
        keys = [(cell[0].label, *cell[1:], split) for split in _list_scored_splits(splits, cell)]
        yield cell, [found[key] for key in keys if key in found]


def _average(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return math.fsum(known) / len(known) if known else None


def list_stages(run: Run, splits: Samples, alpha: float) -> list[Stage]:
    return [
        _describe_stage(cell, stage, [one.chains for one in tallies], alpha)
        for cell, tallies in _group_tallies(run, splits)
        for stage in range(max((len(chain.classes) for one in tallies for chain in one.chains), default=0))
    ]


def _describe_stage(cell: Cell, stage: int, splits: Sequence[Sequence[Chain]], alpha: float) -> Stage:
    splits = [[chain for chain in own if stage < len(chain.classes)] for own in splits]
    chains = [chain for own in splits for chain in own]
    by_split = [_average(chain.accuracy[stage] for chain in own) for own in splits]
    by_part = [part[stage] for part in chains[0].parts] if len(chains) == 1 else []
    units, mean = np.array([value for value in by_part or by_split if value is not None]), _average(by_split)
    return Stage(
        *(cell[0].label, *cell[1:], stage, chains[0].classes[stage], mean),
        *paired.compute_interval(units, alpha, centre=mean),
        n=len(units),
        memory_bytes=float(np.mean([chain.memory_bytes[stage] for chain in chains])),
        by_stage=[_average(chain.matrix[stage][own] for chain in chains) for own in range(stage + 1)],
    )


def list_episode_scores(run: Run, splits: Samples, alpha: float) -> list[EpisodeScore]:
    found = []
    for (dataset, shots, method), tallies in _group_tallies(run, splits):
        for metric in dataset.tested:
            sums = [one.episodes[metric] for one in tallies if metric in one.episodes]
            count, total, squares = map(math.fsum, zip(*sums, strict=True)) if sums else (0, 0, 0)
            if count > 1:
                deviation = math.sqrt(max(squares / count - (total / count) ** 2, 0))
                half = float(ndtri(1 - alpha / 2)) * deviation / math.sqrt(count)
                found.append(
                    EpisodeScore(dataset.label, shots, metric, method, total / count, half, int(count))
                )
    return found


def list_target_scores(run: Run) -> list[TargetScore]:
    """Of the verdict's metric, where trials go from one domain to another."""
    found = []
    for dataset in (one for one in run.datasets if one.adapts):
        table, metric = run.table, dataset.tested[0]
        own = table[
            (table["dataset"] == dataset.label) & (table["metric"] == metric) & (table["target"] != "")
        ]
        values: dict[tuple[Shots, str, str], dict[object, float]] = defaultdict(dict)
        for row in own[own["status"] == "ok"].dropna(subset="value").itertuples():
            values[row.shots, row.method, row.target][row.rows_sha or row.split] = (
                row.value
            )  # copies count once
        targets = own["target"].unique().tolist()
        found += [
            TargetScore(dataset.label, shots, metric, method, target, _average(scores), len(scores))
            for shots in dataset.shots
            for method in run.labels
            for target in targets
            for scores in [values[shots, method, target].values()]
        ]
    return found
