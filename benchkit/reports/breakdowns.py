"""The tables that each field expects: by stage, by pair of domains, over episodes."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from benchkit._utils.notices import count_noun, format_bytes, format_shots, join_words
from benchkit.protocols import Shots
from benchkit.reports.findings import MISSING, Findings
from benchkit.reports.tables import Table
from benchkit.results.run import DatasetRecord, Origin

HARM = "↓"
_MOST_COLUMNS = 12
_FEW_PAIRS = 3


def tabulate_stages(findings: Findings, dataset: DatasetRecord) -> Iterator[Table]:
    for shots in dataset.shots:
        if not (stages := findings.list_stages(dataset, shots)):
            continue
        longest = max(stages.values(), key=len)
        rows = [
            [
                findings.format_method(method),
                *(MISSING if one.accuracy is None else f"{100 * one.accuracy:.1f}" for one in own),
                *[MISSING] * (len(longest) - len(own)),
                format_bytes(own[-1].memory_bytes),
            ]
            for method, own in stages.items()
        ]
        yield Table(
            f"Accuracy (%) after each stage on {dataset.label}, {format_shots(shots)}",
            ["classes so far", *(str(one.classes) for one in longest), "memory"],
            rows,
        )


def tabulate_episodes(findings: Findings, dataset: DatasetRecord) -> Iterator[Table]:
    metric = dataset.tested[0]
    scores = {
        (one.method, one.shots): one
        for one in findings.analysis.episodes
        if (one.dataset, one.metric) == (dataset.label, metric)
    }
    if not scores:
        return
    rows = [
        [
            findings.format_method(method),
            *(
                " ±".join(
                    findings.format_difference(metric, value).lstrip("+")
                    for value in (one.mean, one.half_width)
                )
                if (one := scores.get((method, shots)))
                else MISSING
                for shots in dataset.shots
            ),
        ]
        for method in findings.methods
    ]
    yield Table(
        f"The customary figure: {findings.format_metric(metric)} on {dataset.label}",
        ["method", *map(format_shots, dataset.shots)],
        rows,
        f"Mean ± {findings.confidence} interval over "
        f"{count_noun(max(one.episodes for one in scores.values()), 'episode')}. Episodes share their rows, "
        "so it shows only the sampler's noise and is too narrow to compare methods by. No test uses it.",
    )


def tabulate_targets(findings: Findings, dataset: DatasetRecord) -> Iterator[Table]:
    means: dict[Shots, dict[str, dict[str, float | None]]] = defaultdict(lambda: defaultdict(dict))
    for one in findings.analysis.targets:
        if one.dataset == dataset.label:
            means[one.shots][one.target][one.method] = one.mean
    for shots, by_target in means.items():
        overall = {
            method: findings.get_score(dataset, dataset.tested[0], shots, method).mean
            for method in findings.methods
        }
        headers, legend = abbreviate_pairs(list(by_target))
        columns = list(zip(headers, by_target.values(), strict=True))
        size = math.ceil(len(columns) / math.ceil(len(columns) / _MOST_COLUMNS))  # tables of about one size
        mean = ("mean" if size == len(columns) else f"mean of {len(columns)}", overall)
        for start in range(0, len(columns), size):
            shown = [*columns[start : start + size], *[mean] * (start + size >= len(columns))]
            yield _tabulate_columns(findings, dataset, shots, shown, legend)


def abbreviate_pairs(pairs: list[str]) -> tuple[list[str], str]:
    """As the field writes them, A→W, if they are many and initials tell the domains apart. And a legend."""
    names = dict.fromkeys(name for pair in pairs for name in pair.split(" → "))
    initials = {name[:1].upper(): name for name in names}
    if len(pairs) <= _FEW_PAIRS or len(initials) < len(names) or not all(map(str.isalpha, initials)):
        return pairs, ""
    legend = ", ".join(f"{letter}: {name}" for letter, name in sorted(initials.items()) if letter != name)
    short = ["→".join(name[0].upper() for name in pair.split(" → ")) for pair in pairs]
    return short, legend and f"{legend}."


def _match_baselines(methods: Sequence[Origin]) -> dict[str, str]:
    """For each other method, a baseline on its own features: the first whose parameters it shares, if any."""
    baselines = [one for one in methods if one.is_baseline]
    return {
        one.label: max(bars, key=lambda bar: bar.parameters.items() <= one.parameters.items()).label
        for one in methods
        if not one.is_baseline and (bars := [bar for bar in baselines if bar.variant == one.variant])
    }


def _tabulate_columns(
    findings: Findings,
    dataset: DatasetRecord,
    shots: Shots,
    columns: list[tuple[str, dict[str, float | None]]],
    legend: str,
) -> Table:
    metric = dataset.tested[0]
    baselines = _match_baselines(findings.run.methods)
    sign = 1 if findings.higher_is_better(metric) else -1
    rows, tones = [], {}
    for row, method in enumerate(findings.methods):
        rows.append([findings.format_method(method)])
        for column, (_, means) in enumerate(columns, start=1):
            own, bar = means[method], means[baselines[method]] if method in baselines else None
            cell = findings.format_number(metric, own)
            is_below = own is not None and bar is not None and sign * (own - bar) < 0
            if is_below and cell != findings.format_number(metric, bar):
                tones[row, column] = "worse"
            rows[-1].append(cell + (HARM if (row, column) in tones else " "))
    bars = list(dict.fromkeys(baselines.values()))
    bar_name = bars[0] if len(bars) == 1 else f"whichever of {join_words(bars)} has the method's settings"
    harm = f" {HARM} is worse than {bar_name}: there, adapting did harm. Single pairs are not tested."
    return Table(
        f"{findings.format_metric(metric)} by pair of domains on {dataset.label}, {format_shots(shots)}",
        ["method", *(f"{name} " for name, _ in columns)],
        rows,
        (legend + harm * bool(tones)).strip(),
        tones=tones,
    )


def list_breakdowns(findings: Findings, dataset: DatasetRecord) -> list[Table]:
    kinds = (tabulate_stages, tabulate_targets, tabulate_episodes)
    return [table for tabulate in kinds for table in tabulate(findings, dataset)]
