"""Public sets of short texts, labelled by what their writer wants."""

import csv
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from benchkit import Data, Reader
from benchkit_datasets.backbones.resolve import save_backbone
from benchkit_datasets.backbones.survey import WithBackbone
from benchkit_datasets.builtin.citations import cite
from benchkit_datasets.builtin.downloads import fetch, list_files
from benchkit_datasets.texts.items import survey_texts


@dataclass(kw_only=True)
class _Intents(WithBackbone):
    prompt: str | None = None

    _kind = "text"

    def make_reader(self, data: Data) -> Reader:
        from benchkit_datasets.tables.reader import TableReader

        return TableReader(["text"], [0], backbone=save_backbone(self._resolve_backbones(), data))

    def _survey(
        self, parts: Mapping[str, Sequence[Sequence[str]]], groups: Mapping[str, Sequence[str]]
    ) -> Data:
        """Index the texts. `parts` holds pairs of a text and its label."""
        texts, y = zip(*(pair for pairs in parts.values() for pair in pairs), strict=True)
        part = np.repeat(list(parts), [len(pairs) for pairs in parts.values()])
        rows = Data(
            np.empty((len(y), 0)), np.array(y), groups=groups, scaling=self.scaling, columns={"part": part}
        )
        return survey_texts(
            texts, lambda row: f"row {row + 1:,}", rows, self._resolve_backbones(), self.duplicates
        )


@dataclass
class Banking77(_Intents):
    """Questions to a bank: 13,083 texts of 77 intents, in train and test. Needs a backbone."""

    name = "banking77"
    citation = cite("casanueva2020efficient")
    files = list_files(name)

    def survey(self) -> Data:
        parts = {}
        for path in fetch(*self.files):
            with path.open(encoding="utf-8", newline="") as file:
                parts[path.stem] = list(csv.reader(file))[1:]
        return self._survey(parts, {})


@dataclass
class Clinc150(_Intents):
    """Requests to an assistant: 22,500 texts of 150 intents in 10 topics. Needs a backbone."""

    name = "clinc150"
    citation = cite("larson2019evaluation")
    files = list_files(name)

    def survey(self) -> Data:
        saved, topics = (json.loads(path.read_bytes()) for path in fetch(*self.files))
        return self._survey({part: saved[part] for part in ("train", "val", "test")}, topics)
