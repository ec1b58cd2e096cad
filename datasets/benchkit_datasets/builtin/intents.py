"""Public sets of short texts, labelled by what their writer wants."""

import csv
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from benchkit import Data, Reader
from benchkit_datasets.backbones.resolve import save_backbone
from benchkit_datasets.backbones.survey import WithBackbone
from benchkit_datasets.builtin import citations
from benchkit_datasets.builtin.downloads import fetch, on_github
from benchkit_datasets.texts.items import survey_texts

BANKING = "PolyAI-LDN/task-specific-datasets", "57ec275d8078af65b7731c2a98be812d844a6d6b"
CLINC = "clinc/oos-eval", "828f8093932c8fe6ca7936c3d2e52903b1c523de"
BANKING_HASHES = {
    "train": "b06e26ac675513959a63135f11b94ea7786ed02da65db93a5650d8838cbc664b",
    "test": "d12d6e3bc4c3103966ae786dc435913c0c563dfa328f5a3646d0e62cfeeb474d",
}
CLINC_HASHES = {
    "data_full": "36923c3705a59e08fe9c3883d8bc2dd966ef93e22cb78ac41171782a698d56e0",
    "domains": "b947b579d3b8e74b06f93b01083d8efaff2888b43a3e362533bd88a6e1211b3a",
}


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
    citation = citations.BANKING77
    files = tuple(
        on_github(*BANKING, f"banking_data/{part}.csv", sha256, "banking77")
        for part, sha256 in BANKING_HASHES.items()
    )

    def survey(self) -> Data:
        parts = {}
        for part, path in zip(BANKING_HASHES, fetch(*self.files), strict=True):
            with path.open(encoding="utf-8", newline="") as file:
                parts[part] = list(csv.reader(file))[1:]
        return self._survey(parts, {})


@dataclass
class Clinc150(_Intents):
    """Requests to an assistant: 22,500 texts of 150 intents in 10 topics. Needs a backbone."""

    name = "clinc150"
    citation = citations.CLINC150
    files = tuple(
        on_github(*CLINC, f"data/{stem}.json", sha256, "clinc150") for stem, sha256 in CLINC_HASHES.items()
    )

    def survey(self) -> Data:
        saved, topics = (json.loads(path.read_bytes()) for path in fetch(*self.files))
        return self._survey({part: saved[part] for part in ("train", "val", "test")}, topics)
