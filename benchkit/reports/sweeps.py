"""Sweeps: the parameters in which entries of one method, or of one data set, differ."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from benchkit._utils.files import Json
from benchkit.registry.specs import format_label, format_value
from benchkit.reports.findings import Findings, group_by
from benchkit.results.run import DatasetRecord, Origin

Point = tuple[DatasetRecord, str]  # a data set and a method


@dataclass(frozen=True)
class Sweep:
    """The scores to draw against one parameter."""

    name: str  # of the figure
    where: str
    dataset: DatasetRecord  # the first, which gives the metric and the shots
    parameter: str
    values: Sequence[str]
    lines: Mapping[str, Mapping[int, Point]]  # by their names, and then by the place of the value


def _name_family(origin: Origin) -> str:
    """Return what the entries of one sweep share. Files share a reader, so a data set goes by its label."""
    if isinstance(origin, DatasetRecord):
        return origin.label.partition("[")[0]
    return origin.name + (f"@{origin.variant}" if origin.variant else "")


def find_swept(origins: Sequence[Origin]) -> dict[str, dict[str, Json]]:
    """Return the values of the swept parameters, by label. A tuned method has no one value, and so none."""
    swept: dict[str, dict[str, Json]] = {}
    for family in group_by((origin for origin in origins if not origin.candidates), _name_family).values():
        varied = [
            key for key in family[0].parameters if len({repr(row.parameters.get(key)) for row in family}) > 1
        ]
        swept |= {row.label: {key: row.parameters.get(key) for key in varied} for row in family if varied}
    return swept


def list_sweeps(findings: Findings) -> Iterator[Sweep]:
    """Yield a sweep for each parameter: of the methods on each data set, and of each data set's entries."""
    swept = find_swept(findings.run.methods)
    for number, dataset in enumerate(findings.datasets, start=1):
        entries = [(findings.origins[label], values, (dataset, label)) for label, values in swept.items()]
        named = [(_name_family(origin), values, point) for origin, values, point in entries]
        suffix = f"-{number}" if len(findings.datasets) > 1 else ""
        yield from _make_sweeps(findings, "sweep-{}" + suffix, findings.name_dataset(dataset.label), named)
    swept = find_swept(findings.datasets)
    families = group_by((row for row in findings.datasets if row.label in swept), _name_family)
    for number, (family, members) in enumerate(families.items(), start=1):
        named = [
            (findings.format_method(method), swept[dataset.label], (dataset, method))
            for dataset in members
            for method in findings.methods
        ]
        suffix = f"-{number}" if len(families) > 1 else ""
        yield from _make_sweeps(findings, "sweep-data-{}" + suffix, findings.shorten_paths(family), named)


def _make_sweeps(
    findings: Findings, name: str, where: str, entries: Sequence[tuple[str, Mapping[str, Json], Point]]
) -> Iterator[Sweep]:
    """Yield a sweep per parameter. Entries of one name that agree in the other parameters make a line.

    A reference that has no part in the sweep is a flat line.
    """
    for parameter in dict.fromkeys(key for _, values, _ in entries for key in values):
        having = [entry for entry in entries if parameter in entry[1]]
        ticks = list({repr(values[parameter]): values[parameter] for _, values, _ in having}.values())
        if all(isinstance(tick, int | float) for tick in ticks):
            ticks.sort(key=lambda tick: float(tick))  # type: ignore[arg-type]
        places, lines = list(map(repr, ticks)), dict[str, dict[int, Point]]()
        for family, values, point in having:
            others = {key: value for key, value in values.items() if key != parameter}
            line = lines.setdefault(findings.shorten_paths(format_label(family, others)), {})
            line[places.index(repr(values[parameter]))] = point
        (dataset, _), reference = having[0][2], findings.reference
        if reference in findings.methods and all(method != reference for *_, (_, method) in having):
            lines[findings.format_method(reference)] = dict.fromkeys(range(len(ticks)), (dataset, reference))
        texts = [f"{x:g}" if isinstance(x, float) else findings.shorten_paths(format_value(x)) for x in ticks]
        file_name = name.format(re.sub(r"\W", "_", parameter))
        yield Sweep(file_name, where, dataset, parameter, texts, lines)
