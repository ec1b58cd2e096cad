"""Joining runs into the one run that would have done it all."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from benchkit._utils.notices import format_shots, join_words, sort_shots
from benchkit.protocols import Shots
from benchkit.results import table
from benchkit.results.agreement import Source, refuse_merge, require_agreement
from benchkit.results.run import ELSEWHERE, Counts, DatasetRecord, MetricRecord, Origin, Run, Tally
from benchkit.results.table import Row

_COSTS = ("time", "memory")  # the roles of metrics that may differ when a trial is repeated
Place = tuple[str, str, int | None, Shots]  # of a tally: data set, method, split and shots


def merge_runs(sources: Sequence[Source]) -> Run:
    if len(sources) == 1:
        return sources[0].run
    sources = _unify_labels(sources)
    require_agreement(sources)
    runs = [source.run for source in sources]
    metrics = {name: record for run in runs for name, record in run.metrics.items()}
    methods: dict[str, Origin] = {}
    records = defaultdict(list)
    for run in runs:
        for method in run.methods:
            if methods.setdefault(method.label, method).package == ELSEWHERE != method.package:
                methods[method.label] = method
        for dataset in run.datasets:
            records[dataset.label].append(dataset)
    rows = _merge_rows(sources, metrics)
    datasets = [_merge_datasets(own, rows) for own in records.values()]
    trials = table.make_table(_sort_rows(rows, list(methods), datasets), digests=True)
    tallies, notes = _merge_tallies(sources)
    checksum = table.compute_checksum(trials)
    fitted = len({row[:5] for row in rows if methods[row.method].package != ELSEWHERE})
    fresh = min(fitted, sum(run.trials.run for run in runs))
    designs = [run.design for run in runs if run.design.scenario] or [runs[0].design]
    return Run(
        id=hashlib.sha256(" ".join([checksum, *(run.id for run in runs)]).encode()).hexdigest()[:32],
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        trials=Counts(fresh, fitted - fresh, len({row[:5] for row in rows if row.status != "ok"})),
        design=replace(
            designs[0],
            set={k: v for k, v in designs[0].set.items() if all(one.set.get(k) == v for one in designs)},
            splits=max(len({row.split for row in rows}), *(design.splits for design in designs)),
        ),
        command=None,
        methods=list(methods.values()),
        datasets=datasets,
        metrics=metrics,
        broken_metrics={name: why for run in runs for name, why in run.broken_metrics.items()},
        notes=_join([*(run.notes for run in runs), notes]),
        input_warnings=_join(run.input_warnings for run in runs),
        versions={
            name: " and ".join(
                _join(run.versions[name].split(" and ") for run in runs if name in run.versions)
            )
            for name in _join(run.versions for run in runs)
        },
        table_sha256=checksum,
        experiment=runs[0].experiment,
        unverified=_list_unverified(sources),
        table=trials,
        tallies=tallies,
    )


def _join(lists: Iterable[Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(item for items in lists for item in items))


def _unify_labels(sources: Sequence[Source]) -> list[Source]:
    """The same data under two labels, such as two paths, is one data set: as two it would count twice."""

    def identify(dataset: DatasetRecord) -> str:
        settings = {k: v for k, v in dataset.parameters.items() if not dataset.label.startswith(str(v))}
        return repr((dataset.sha256[0], dataset.scaling, dataset.scenario, settings))

    labels: dict[str, str] = {}
    seen: set[str] = set()
    unified = []
    for source in sources:
        run, own = source.run, {dataset.label for dataset in source.run.datasets}
        for dataset in (dataset for dataset in source.run.datasets if dataset.rows):
            old, new = dataset.label, labels.setdefault(identify(dataset), dataset.label)
            if new not in own and old not in seen:
                own.add(new)
                run = replace(
                    run,
                    datasets=[replace(one, label=new) if one is dataset else one for one in run.datasets],
                    table=run.table.replace({"dataset": {old: new}}),
                    tallies=[replace(one, dataset=new) if one.dataset == old else one for one in run.tallies],
                    notes=[*run.notes, f"{old} is the same data as {new}, and goes by that name here."],
                )
        seen |= {dataset.label for dataset in run.datasets}
        unified.append(Source(source.name, run))
    return unified


def _merge_rows(sources: Sequence[Source], metrics: Mapping[str, MetricRecord]) -> list[Row]:
    kept: dict[tuple, tuple[Row, Source]] = {}
    averaged: dict[Place, tuple[bool, Source]] = {}
    for source in sources:
        for row in source.rows:
            was_mean, holder = averaged.setdefault(_place(row), (not row.target, source))
            if was_mean == bool(row.target):
                cause = f"{row.method} is scored per target in one, and per split in the other. Rename one."
                raise refuse_merge(holder, source, cause)
            first, holder = kept.setdefault(row[:6], (row, source))
            if first.status != "ok" or math.isnan(first.value):
                if row.status == "ok":
                    kept[row[:6]] = row, source
            elif not (
                math.isnan(row.value)
                or metrics[row.metric].role in _COSTS
                or math.isclose(first.value, row.value, rel_tol=1e-12)
            ):
                raise refuse_merge(
                    holder,
                    source,
                    f"they have different results under the name {row.method}. Its {row.metric} in split "
                    f"{row.split} of {row.dataset} at {format_shots(row.shots)} is {first.value} against "
                    f"{row.value}. Give the two versions different names, or leave one out.",
                )
    succeeded = {key[:5] for key, (row, _) in kept.items() if row.status == "ok"}
    return [row for row, _ in kept.values() if row.status == "ok" or row[:5] not in succeeded]


def _place(item: Row | Tally) -> Place:
    return item.dataset, item.method, item.split, item.shots


def _sort_rows(rows: Sequence[Row], methods: Sequence[str], datasets: Sequence[DatasetRecord]) -> list[Row]:
    """As a run orders them."""
    records = {dataset.label: (place, dataset) for place, dataset in enumerate(datasets)}
    targets: dict[tuple[str, str], int] = {}
    for row in sorted(rows, key=lambda row: row.split):
        targets.setdefault((row.dataset, row.target), len(targets))

    def rank(row: Row) -> tuple[int, ...]:
        place, dataset = records[row.dataset]
        trial = (row.split, targets[row.dataset, row.target], dataset.shots.index(row.shots))
        return place, methods.index(row.method), *trial, dataset.metrics.index(row.metric)

    return sorted(rows, key=rank)


def _merge_datasets(records: Sequence[DatasetRecord], rows: Sequence[Row]) -> DatasetRecord:
    shots = sort_shots(value for record in records for value in record.shots)
    shares = [dict(zip(record.shots, record.test_shares, strict=True)) for record in records]
    tested = _join(record.tested for record in records)
    fullest = max(records, key=lambda record: (record.rows, len(record.sha256)))
    return replace(
        fullest,
        targets=len({row.target for row in rows if row.dataset == fullest.label} - {""}) or 1,
        shots=shots,
        test_shares=[max(own.get(value, 0.0) for own in shares) for value in shots],
        metrics=_join([tested, *(record.metrics for record in records)]),
        tested=tested,
    )


def _merge_tallies(sources: Sequence[Source]) -> tuple[list[Tally], list[str]]:
    """Each place gets the whole tally of the source in which most of its trials succeeded."""
    best: dict[Place, tuple[int, Tally]] = {}
    totals: list[tuple[Tally, set[Place]]] = []  # of format 1, with the places that they cover
    for source in sources:
        successes = Counter(
            _place(row) for row in {r[:5]: r for r in source.rows if r.status == "ok"}.values()
        )
        untallied = set(map(_place, source.rows)) - set(map(_place, source.run.tallies))
        for tally in source.run.tallies:
            place = _place(tally)
            if tally.split is None:
                totals.append((tally, {other for other in untallied if other[:2] == place[:2]}))
                continue
            # A tally of scores from elsewhere holds nothing but parts.
            count = 0 if tally.method in source.imported else successes[place]
            most, kept = best.setdefault(place, (count, tally))
            kept, other = (tally, kept) if count > most else (kept, tally)
            # The two may have recorded different metrics.
            parts = {
                name: {**other.parts.get(name, {}), **kept.parts.get(name, {})}
                for name in {**kept.parts, **other.parts}
            }
            episodes, unscored = {**other.episodes, **kept.episodes}, kept.unscored or other.unscored
            best[place] = max(count, most), replace(kept, parts=parts, episodes=episodes, unscored=unscored)
    exact = {place: tally for place, (_, tally) in best.items()}
    taken: set[Place] = set()
    tallies, partial = [], []
    everywhere = {_place(row) for source in sources for row in source.rows}
    for tally, places in sorted(totals, key=lambda total: -len(total[1])):
        if places <= exact.keys() or places <= taken:
            continue
        is_alone = places == {place for place in everywhere if place[:2] == _place(tally)[:2]}
        partial += [] if is_alone else [tally.method]
        if not places & taken:
            taken |= places
            # A mean of unknown weight cannot be added to sums.
            tallies.append(tally if is_alone else replace(tally, recalls={}))
    tallies += [tally for place, tally in exact.items() if place not in taken]
    note = (
        f"Format 1 kept only totals for {join_words(_join([partial]))}, so the tables of hardest classes and "
        "chosen values cover only some of the trials."
    )
    return sorted(tallies, key=lambda tally: str(_place(tally))), [note] * bool(partial)


def _list_unverified(sources: Sequence[Source]) -> list[str]:
    """A file is verified once each of its scores carries the digest of rows that benchkit drew itself."""
    drawn = {
        (row.dataset, row.split, row.shots, row.rows_sha)
        for source in sources
        for row in source.rows
        if row.rows_sha and row.method not in source.imported
    }

    def is_verified(source: Source) -> bool:
        claimed = {
            (r.dataset, r.split, r.shots, r.rows_sha) for r in source.rows if r.method in source.imported
        }
        return bool(claimed) and claimed <= drawn

    return _join(source.run.unverified for source in sources if not is_verified(source))
