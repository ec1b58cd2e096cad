"""Which entries have the class names and the training rows that they need."""

from collections import defaultdict
from collections.abc import Container, Sequence

from benchkit._utils.notices import join_words
from benchkit.planning.design import DatasetPlan
from benchkit.planning.entry import Entry
from benchkit.protocols import BadInput


def admit(
    entries: Sequence[Entry], named: Container[str], datasets: Sequence[DatasetPlan]
) -> tuple[list[Entry], list[str]]:
    """Return the entries that have the rows and names that they need, and notes on the others.

    A `named` one that lacks them is an error. This extracts no row's features.
    """
    admitted, left_out = [], defaultdict(list)
    for entry in entries:
        is_unnamed = entry.info.needs_names and any(dataset.data.class_names is None for dataset in datasets)
        if is_unnamed and entry.label not in named:
            continue  # most data sets have no names, so "all" passes over such methods in silence
        obstacle = next(filter(None, (_explain_lack(entry, dataset) for dataset in datasets)), None)
        if obstacle is None:
            admitted.append(entry)
        elif entry.label in named:
            raise BadInput(f"{entry.label} cannot run on {obstacle}")
        else:
            left_out[obstacle].append(entry.label)
    notes = [f"{join_words(labels, most=6)} cannot run on {why}" for why, labels in left_out.items()]
    if not admitted:
        raise BadInput(notes[0] if notes else "Every method needs class names, and the data has none.")
    return admitted, [f"Left out: {note}" for note in notes]


def _explain_lack(entry: Entry, dataset: DatasetPlan) -> str | None:
    if entry.info.needs_rows and not all(len(trial.train.rows) for trial in dataset.first_split.trials):
        return (
            f"{dataset.label} without training rows. Leave 0 out of --shots, or take only methods that can "
            "learn from class names alone."
        )
    try:
        if entry.info.needs_names:
            dataset.features.load_names(entry.backbone)
    except BadInput as error:
        return f"{dataset.label} without class names: {error}"
    return None
