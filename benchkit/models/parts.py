"""The rows that a model learns from: a data set, perhaps a source and unlabelled rows, joined as one."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from benchkit._utils.notices import count_noun, join_words, say, warn
from benchkit.planning.data import Provider, list_providers
from benchkit.protocols import BadInput, Data, Pool, Reader
from benchkit.registry.info import ReaderInfo
from benchkit.registry.registry import Registry

_MOST_NAMED = 6


@dataclass(frozen=True, eq=False)
class Part:
    provider: Provider
    data: Data  # a survey, until it is extracted
    reader: Reader

    @property
    def name(self) -> str:
        """Without this machine's folders, since it is stored."""
        return os.path.basename(self.provider.label.partition("[")[0].rstrip(os.sep))

    @property
    def written(self) -> dict[str, object]:
        """By each label's text, what the user wrote for it."""
        labels = {str(label): label for label in np.unique(self.data.y).tolist()}
        spellings = ReaderInfo.of(self.reader).labels
        return {name: spellings.get(name, label) for name, label in labels.items()}

    def extract(self) -> "Part":
        if not self.data.extractors:
            return self
        data = self.provider.extract(self.data, next(iter(self.data.extractors)))
        tell(self.provider.label, data.notes, data.warnings)
        return replace(self, data=data)


def tell(label: str, notes: Sequence[str], warnings: Sequence[str]) -> None:
    start = f"{label}: " * bool(label)
    for note in notes:
        say(start + note)
    for warning in warnings:
        warn(start + warning)


def load_part(
    flag: str, items: Sequence[object], classes: tuple[str, ...], extractor: str, registry: Registry
) -> Part:
    """`extractor` chooses among several."""
    provider, *others = list_providers(items, classes, (), registry)
    if others:
        raise BadInput(f"{flag} names {len(others) + 1} data sets, and a model learns from one. Choose one.")
    if provider.generated:
        raise BadInput(
            f"{provider.label} is drawn afresh for each split, so it has no rows of its own to fit on. "
            "`benchkit splits --data DIR` saves some as a file."
        )
    data = provider.read(0, 0)
    tell(provider.label, data.notes, data.warnings)
    if extractor and extractor not in data.extractors:
        known = f"It has {join_words(data.extractors)}." if data.extractors else f"Leave out @{extractor}."
        raise BadInput(f"{provider.label} has no features called '{extractor}'. {known}")
    if extractor:
        data = replace(data, extractors={extractor: data.extractors[extractor]})
    if len(data.extractors) > 1:
        raise BadInput(
            f"{provider.label} has features from {join_words(data.extractors)}, and a model takes one kind. "
            f"Name it after the method, as in METHOD@{next(iter(data.extractors))}."
        )
    return Part(provider, data, _make_reader(provider, data, registry))


def _make_reader(provider: Provider, data: Data, registry: Registry) -> Reader:
    if provider.info.make_reader:
        return provider.info.make_reader(data)
    # Whatever reads a plain matrix can read more of them.
    (plain,) = list_providers([(data.X, data.y)], (), (), registry)
    if data.extractors or not plain.info.make_reader:
        raise BadInput(
            f"{provider.label} does not say how new items become features. Give its class a make_reader "
            "(see benchkit.Dataset), or save its features as a table."
        )
    say(f"{provider.label}: The model takes new rows as {count_noun(data.X.shape[1], 'feature')} like these.")
    return plain.info.make_reader(data)


def align_source(source: Part, own: Part) -> Part:
    """With the data set's features, in its order."""
    label, other = source.provider.label, own.provider.label
    same = "Give both the same options in their brackets."
    made = [ReaderInfo.of(part.reader).extractor or "a table" for part in (source, own)]
    if made[0] != made[1]:
        raise BadInput(
            f"The features of {label} are from {made[0]}, and those of {other} from {made[1]}. {same}"
        )
    if source.data.scaling != own.data.scaling:
        raise BadInput(f"{label} has scaling={source.data.scaling}, and {other} {own.data.scaling}. {same}")
    names, wanted = list(source.data.feature_names), list(own.data.feature_names)
    if names and wanted and names != wanted:
        places = {name: place for place, name in enumerate(names)}
        for has, lacks, odd in (
            (other, label, [name for name in wanted if name not in places]),
            (label, other, sorted(places.keys() - set(wanted))),
        ):
            if odd:
                shown = join_words(
                    [repr(name) for name in odd[:_MOST_NAMED]] + ["more"] * (len(odd) > _MOST_NAMED)
                )
                raise BadInput(
                    f"{has} has the feature{'s' * (len(odd) > 1)} {shown}, which {lacks} lacks. Give both "
                    "the same columns, or leave some out with ignore=. "
                    "Rows without labels go in --unlabelled."
                )
        if not len(places) == len(names) == len(wanted):
            raise BadInput(f"{label} has several columns of one name. Put them in the order of {other}.")
        X = source.data.X[:, [places[name] for name in wanted]]
        return replace(source, data=replace(source.data, X=X, feature_names=wanted))
    widths = [part.data.X.shape[1] for part in (source, own)]
    if widths[0] != widths[1]:
        raise BadInput(f"{label} has {widths[0]:,} features, and {other} {widths[1]:,}. Give both the same.")
    if bool(names) != bool(wanted):
        warn(f"Only one of {label} and {other} has column names, so their features are matched by position.")
    return source


def join_parts(
    own: Part, source: Part | None, unlabelled: NDArray | None
) -> tuple[Data, Pool, dict[str, object]]:
    """Also returns, by each label's text, what the user wrote for it."""
    parts = [own] if source is None else [own, source]
    labels = [part.data.y for part in parts]
    written = {name: value for part in reversed(parts) for name, value in part.written.items()}
    if (
        len({y.dtype.kind for y in labels}) > 1
    ):  # 007 became a number in one file, and stayed text in the other
        labels = [_spell_labels(part) for part in parts]
        written = {name: name for y in labels for name in np.unique(y).tolist()}
    blocks = [part.data.X for part in parts]
    if unlabelled is not None:
        blocks.append(unlabelled.astype(own.data.X.dtype))
        labels.append(np.full(len(unlabelled), labels[0][0]))
    sizes = list(map(len, blocks))
    rows = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    pool = Pool(rows[0], rows[1] if source else None, None if unlabelled is None else rows[-1])
    if len(blocks) == 1:
        return own.data, pool, written

    def join(columns: list[NDArray | None]) -> NDArray:
        columns += [None] * (len(sizes) - len(columns))
        return np.concatenate(
            [np.full(n, "") if one is None else one for one, n in zip(columns, sizes, strict=True)]
        )

    tasks = [part.data.task for part in parts]
    names = dict.fromkeys(name for part in parts for name in part.data.columns)
    data = replace(
        own.data,
        X=np.concatenate(blocks),
        y=np.concatenate(labels),
        task=None if all(task is None for task in tasks) else join(tasks),
        columns={
            name: join([part.data.columns.get(name) for part in parts]) for name in names if name != "part"
        },
        row_numbers=None,
    )
    return data, pool, written


def _spell_labels(part: Part) -> NDArray:
    classes, codes = np.unique(part.data.y, return_inverse=True)
    written = part.written
    return np.array([str(written[str(label)]) for label in classes.tolist()])[codes]
