"""The data set of class names alone, from which a model is made that has seen no example."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from benchkit import BadInput, Data, Reader
from benchkit_datasets.backbones.class_names import embed_class_names
from benchkit_datasets.backbones.extraction import takes_images
from benchkit_datasets.backbones.resolve import Backbone, resolve_backbones, save_backbone
from benchkit_datasets.common.options import as_tuple
from benchkit_datasets.images.dataset import ImageReader
from benchkit_datasets.text_files import TextReader


@dataclass
class NamesOnly:
    """Class names without examples, for `benchkit fit zero-shot`. Each class's one row is its name's vector.

    The model takes images if the backbone does, else texts.

    Parameters
    ----------
    labels : sequence of str, default=()
        The classes. By default, those that `names` describes.
    backbone : str, default="sentence-transformers/all-MiniLM-L6-v2"
        A model of texts, or one of images with a text side.
    revision, prompt, device, template, names
        As for `Texts`.
    """

    labels: tuple[str, ...] = ()
    backbone: str | None = None
    revision: str | None = None
    prompt: str | None = None
    device: str = "auto"
    template: tuple[str, ...] = ()
    names: Any = None

    name = "class-names"

    def load(self) -> Data:
        """Embed the names.

        Returns
        -------
        benchkit.Data
            With a row per class, and `class_names`.
        """
        (backbone,) = self._backbones.values()
        labels = set(as_tuple(self.labels) or backbone.wording.descriptions)
        if len(labels) < 2:
            raise BadInput("Name two or more classes, as in class-names[labels=[cat,dog]].")
        names = embed_class_names(self._backbones, np.array(sorted(labels)), "")
        return Data(names.vectors, names.classes, scaling="unit", class_names=names)

    def make_reader(self, data: Data) -> Reader:
        """Give the way from new images or texts to the names' space, for a saved model.

        Parameters
        ----------
        data : benchkit.Data
            From `load`.

        Returns
        -------
        benchkit.Reader
        """
        saved = save_backbone(self._backbones, data)
        return TextReader(saved) if saved["kind"] == "text" else ImageReader(saved)

    @cached_property
    def _backbones(self) -> dict[str, Backbone]:
        if not (self.labels or self.names):
            raise BadInput("Name the classes, as in class-names[labels=[cat,dog]], or give names=FILE.")
        sources, revisions = ([str(given)] if given else [] for given in (self.backbone, self.revision))
        found = resolve_backbones(
            "text", sources, revisions, self.prompt, self.device, self.template, self.names
        )
        return {name: replace(it, kind="picture") if takes_images(it) else it for name, it in found.items()}
