"""Data sets whose features are extracted late. With several kinds, each method on each is an entry."""

from collections.abc import Sequence
from dataclasses import replace

from benchkit._utils.notices import join_words
from benchkit.planning.entry import Entry
from benchkit.planning.study import DatasetPlan, Variant
from benchkit.planning.validation import hash_data
from benchkit.protocols import BadInput


def spread_over_variants(entries: Sequence[Entry], studies: Sequence[DatasetPlan]) -> list[Entry]:
    most = max(studies, key=lambda study: len(study.data.extractors))
    if len(names := list(most.data.extractors)) < 2:
        return list(entries)
    if odd := next((study for study in studies if set(study.data.extractors) != set(names)), None):
        raise BadInput(
            f"On {most.label} each method runs with {join_words(names)}, and on {odd.label} it cannot. "
            "Give every data set the same ones, or compare on one data set at a time."
        )
    return [
        replace(entry, label=f"{entry.label}@{name}", variant=name) for entry in entries for name in names
    ]


def extract_variants(study: DatasetPlan) -> DatasetPlan:
    """The study's own data stays the survey, so that trials are drawn from the items alone."""
    made = {name: study.provider.extract(study.data, name) for name in study.data.extractors}
    return replace(study, variants={name: Variant(data, hash_data(data)) for name, data in made.items()})
