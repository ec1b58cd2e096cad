"""The survey: rows that stand for images or texts, so that a design is checked before any is embedded."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from benchkit import Data
from benchkit._utils.notices import count_noun
from benchkit_datasets.backbones.class_names import embed_class_names
from benchkit_datasets.backbones.extraction import Items, embed
from benchkit_datasets.backbones.resolve import VERSION, Backbone, Kind, resolve_backbones
from benchkit_datasets.backbones.store import FeatureStore
from benchkit_datasets.common.options import as_tuple, check_choice
from benchkit_datasets.common.rows import check_duplicates, describe_classes, make_slices

_SHOTS = (1, 2, 5, 10, 20)
_MANY_CLASSES, _TARGETS = 20, 10
_THUMBNAIL = 128  # pixels


@dataclass(kw_only=True)
class WithBackbone:
    """The options and members that data sets of images or texts share."""

    backbone: tuple[str, ...] = ()
    revision: tuple[str, ...] = ()
    scaling: Literal["unit", "standard", "none"] = "unit"
    duplicates: Literal["keep", "drop"] = "keep"
    device: str = "auto"
    template: tuple[str, ...] = ()
    names: Any = None

    _kind: ClassVar[Kind]
    feature_cache = FeatureStore()

    def __post_init__(self) -> None:
        self.backbone, self.revision = as_tuple(self.backbone), as_tuple(self.revision)
        check_choice("duplicates", self.duplicates, ("keep", "drop"))

    def survey(self) -> Data:
        raise NotImplementedError

    def load(self) -> Data:
        """Read the items, and extract the features that the cache lacks.

        Returns
        -------
        benchkit.Data
            With a view per backbone.
        """
        return join_features(self.survey())

    def _resolve_backbones(self) -> dict[str, Backbone]:
        prompt = getattr(self, "prompt", None)
        return resolve_backbones(
            self._kind, self.backbone, self.revision, prompt, self.device, self.template, self.names
        )


def join_features(survey: Data) -> Data:
    made = {name: extract(survey) for name, extract in survey.extractors.items()}
    return replace(
        survey,
        X=np.hstack([data.X for data in made.values()]),
        views=make_slices({name: data.X.shape[1] for name, data in made.items()}),
        notes=[*survey.notes, *(note for data in made.values() for note in data.notes)],
        warnings=[*survey.warnings, *(warning for data in made.values() for warning in data.warnings)],
        extractors={},
        examples=None,
    )


def join_pairs(count: int, pairs: NDArray[np.integer]) -> NDArray[np.integer]:
    """Return, for each of `count` items, the first item that a chain of these pairs joins it to."""
    if not len(pairs):
        return np.arange(count)
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(count, count))
    components = csgraph.connected_components(graph, directed=False)[1]
    return np.unique(components, return_index=True)[1][components]


def make_survey(
    items: Items,
    identities: Sequence[bytes],
    copies: NDArray[np.integer],
    rows: Data,
    backbones: Mapping[str, Backbone],
    duplicates: str,
) -> Data:
    """Complete `rows`, which has all but X for each item. Copies share a number in `copies`.

    X gets two columns: the item's number, and the start of its identity, which is a digest of its content.
    """
    # 48 bits of a digest fit a float exactly. With them, the data's hash follows its content.
    X = np.column_stack([np.arange(len(identities)), [int.from_bytes(digest[:6]) for digest in identities]])
    data = replace(rows, X=X.astype(np.float64), views={}, feature_names=())
    noun = next(iter(backbones.values())).noun
    kept, notes = check_duplicates(
        copies, data.y, data.task, data.columns, noun=noun, name=items.name, drop=duplicates == "drop"
    )
    if kept is not None:
        data, copies = data.take(kept), copies[kept]
    if len(np.unique(copies)) < len(copies):
        data = replace(data, columns={**data.columns, "copy": copies})
    summary = f"Found {count_noun(len(data.y), noun)}, {describe_classes(data.y)}; scaling={data.scaling}."
    return replace(
        data,
        notes=[summary, *rows.notes, *notes],
        defaults=_shrink_designs(data.y[np.unique(copies, return_index=True)[1]])
        if data.task is None
        else {},
        extractors={name: partial(_extract, items, backbone) for name, backbone in backbones.items()},
        examples=partial(_read_examples, items),
        class_names=partial(embed_class_names, backbones),
    )


def _read_examples(items: Items, rows: Data) -> list[tuple[str, bytes]]:
    """Return the text of each row of a survey, or its image's name and thumbnail."""
    examples = []
    with items.open(_THUMBNAIL, VERSION) as read:
        for number in rows.X[:, 0].astype(np.int64).tolist():
            if isinstance(item := read(number), str):
                examples.append((item, b""))
                continue
            item.thumbnail((_THUMBNAIL, _THUMBNAIL))
            item.save(png := io.BytesIO(), "PNG")
            examples.append((items.name(number), png.getvalue()))
    return examples


def _extract(items: Items, backbone: Backbone, rows: Data) -> Data:
    """Return a survey, or a part of it, with this backbone's embeddings as its features."""
    X = embed(items, backbone, rows.X[:, 0].astype(np.int64).tolist())
    prompt = f", with the prompt {backbone.prompt!r}," if backbone.prompt else ""
    note = (
        f"The backbone {backbone.title}{prompt} gave {count_noun(X.shape[1], 'feature')}. It may have seen "
        f"these {backbone.noun}s or their classes in its pretraining, so a class that is new to a method "
        "may not be new to it."
    )
    return replace(rows, X=X, views={}, notes=[note], warnings=[], extractors={}, examples=None)


def _shrink_designs(y: NDArray[Any]) -> dict[str, dict[str, Any]]:
    """Return scenarios' defaults that fit small classes, which are common with images and texts.

    `y` has a label for each item, whose copies such designs do not draw.
    """
    sizes = np.unique(y, return_counts=True)[1]
    smallest, classes = int(sizes.min()), len(sizes)

    def list_shots(most: int) -> tuple[int, ...]:
        return tuple(shots for shots in _SHOTS if shots <= max(most, 1))

    designs: dict[str, dict[str, Any]] = {
        "incremental": {"targets": _TARGETS} if classes > _MANY_CLASSES else {}
    }
    if smallest < 80:
        held = max(1, 3 * smallest // 8)
        designs["incremental"] |= {"source": held, "test": held, "shots": list_shots(smallest - 2 * held)}
    if smallest < 60:
        designs["multitask"] = {"shots": list_shots(smallest // 2)}
        designs["novel-task"] = {"shots": list_shots(smallest // 3)}
    return {name: design for name, design in designs.items() if design}
