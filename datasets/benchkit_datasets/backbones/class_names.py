"""A vector for each class's name, from the backbone that made the rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchkit import BadInput, ClassNames
from benchkit_datasets.backbones.errors import HubError
from benchkit_datasets.backbones.extraction import embed, index_texts
from benchkit_datasets.backbones.resolve import Backbone, Saved, restore_backbone

_TEMPLATES = {"picture": ("a photo of {}.",), "text": ("{}",)}
_WITH_TEXT_SIDE = "backbone=google/siglip-base-patch16-224"


def embed_class_names(backbones: Mapping[str, Backbone], labels: NDArray[Any], extractor: str) -> ClassNames:
    """Return the names under one backbone or, without an `extractor`, under all side by side."""
    chosen = [backbones[extractor]] if extractor else backbones.values()
    found = [_embed_names(backbone, labels, is_new=False) for backbone in chosen]
    return replace(found[0], vectors=np.hstack([names.vectors for names in found]))


def embed_saved_names(saved: Saved, labels: NDArray[Any]) -> ClassNames:
    """Return the names of further classes, under a saved model's backbone and wording."""
    return _embed_names(restore_backbone(saved, None, "auto"), np.asarray(labels), is_new=True)


def _embed_names(backbone: Backbone, labels: NDArray[Any], is_new: bool) -> ClassNames:
    templates = backbone.wording.templates or _TEMPLATES[backbone.kind]
    names = backbone.wording.describe(labels.tolist(), is_new)
    by_class = [[template.replace("{}", name) for template in templates] for name in names]
    texts = [text for worded in by_class for text in worded]
    no_text_side = f"Class names need a backbone with a text side, as {_WITH_TEXT_SIDE} has"
    if not hasattr(backbone.plugin, "embed_texts"):
        raise BadInput(f"{no_text_side}, and {backbone.name} has no embed_texts.")
    try:
        X = embed(
            index_texts(texts, lambda n: repr(texts[n])), replace(backbone, kind="text"), range(len(texts))
        )
    except BadInput as error:
        if backbone.kind == "text" or isinstance(error, HubError):
            raise
        raise BadInput(f"{no_text_side}. {error}") from None
    X = X.reshape(len(names), len(templates), -1)
    if len(templates) > 1:  # so that each counts the same
        X = X / np.linalg.norm(X, axis=2, keepdims=True)
    return ClassNames(labels, X.mean(axis=1), tuple(map(" | ".join, by_class)))
