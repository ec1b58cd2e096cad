"""Which metric a table's scores are, and which way is better."""

import functools
import re
from collections.abc import Mapping, Sequence

from benchkit._utils.notices import join_words
from benchkit.protocols import BadInput
from benchkit.registry.discovery import Catalog, Registry
from benchkit.registry.info import MetricInfo
from benchkit.results.importing.sheet import Sheet, simplify_name
from benchkit.results.run import MetricRecord

Better = str | Sequence[str] | Mapping[str, str] | None
UNNAMED = "score"
_PER_CENT = re.compile(r"\s*[(\[]?%[)\]]?$")


@functools.cache
def _get_installed() -> Catalog[MetricInfo]:
    return Registry().metrics


def parse_directions(better: Better) -> dict[str, bool]:
    """Return whether higher is better, by metric. The empty name stands for any unknown metric."""
    if not isinstance(better, Mapping):
        items = [better] if isinstance(better, str) else better or ()
        better = {name: word for name, _, word in (str(item).rpartition("=") for item in items)}
    for word in better.values():
        if str(word).strip().lower() not in ("higher", "lower"):
            raise BadInput(f"--better takes higher, lower, NAME=higher or NAME=lower, not '{word}'.")
    return {simplify_name(name): word.strip().lower() == "higher" for name, word in better.items()}


def split_unit(typed: str) -> tuple[str, bool]:
    """Return the name, and whether it ended in a per cent sign."""
    return _PER_CENT.sub("", typed), bool(_PER_CENT.search(typed))


def find_metric(name: str, known: Mapping[str, MetricRecord]) -> tuple[str, MetricRecord] | None:
    """Find a metric among those of the results to merge with, or else among the installed ones."""
    for label, record in known.items():
        if simplify_name(label) == simplify_name(name):
            return label, record
    if name == UNNAMED or not (
        entry := _get_installed().get(name) or _get_installed().get(simplify_name(name))
    ):
        return None
    return entry.name, MetricRecord(
        bool(entry.info.higher_is_better), bool(entry.info.percent), entry.info.role
    )


def resolve_metrics(
    sheet: Sheet, names: Sequence[str], known: Mapping[str, MetricRecord], directions: Mapping[str, bool]
) -> dict[str, tuple[str, MetricRecord]]:
    """Return each name's label and record, or ask which way is better."""
    found = {name: find_metric(name, known) for name in names}
    resolved = {}
    for name, metric in found.items():
        # A bare direction is meant for the unknown metrics, if there are any.
        bare = directions.get("") if metric is None or all(found.values()) else None
        higher = directions.get(simplify_name(name), bare)
        if metric and higher not in (None, metric[1].higher_is_better):
            raise sheet.refuse(
                f"for {metric[0]}, {'lower' if higher else 'higher'} is better, against what --better says. "
                "Drop the flag, or give the metric another name."
            )
        if not metric and higher is None:
            raise sheet.refuse(
                f"benchkit does not know the metric '{name}': is higher better? Say so with --better higher "
                f"or --better lower, or for this metric alone with --better {simplify_name(name)}=lower. "
                "If it is no score, delete it."
            )
        resolved[name] = metric or (name, MetricRecord(higher is not False, False))
    return resolved


def require_used(directions: Mapping[str, bool], metrics: Mapping[str, MetricRecord]) -> None:
    """Refuse a direction for a metric that the scores lack."""
    for name in filter(None, directions):
        if not (found := find_metric(name, metrics)) or found[0] not in metrics:
            raise BadInput(f"--better names '{name}', and the scores have only {join_words(metrics)}.")
