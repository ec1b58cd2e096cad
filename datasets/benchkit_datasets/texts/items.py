"""Normalises texts, and makes the items that a backbone reads."""

import hashlib
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext

from benchkit import Data
from benchkit_datasets.backbones.extraction import Items
from benchkit_datasets.backbones.resolve import Backbone
from benchkit_datasets.backbones.survey import make_survey


def survey_texts(
    texts: Sequence[str],
    name: Callable[[int], str],
    rows: Data,
    backbones: Mapping[str, Backbone],
    duplicates: str,
) -> Data:
    """Return the survey of texts, none of them empty. `rows` has all but X for each."""
    identities = [_digest(" ".join(_normalise(text).split())) for text in texts]
    return make_survey(index_texts(texts, name), identities, rows, backbones, duplicates)


def index_texts(texts: Sequence[str], name: Callable[[int], str]) -> Items:
    texts = list(map(_normalise, texts))
    return Items(list(map(_digest, texts)), name, lambda: nullcontext(texts.__getitem__))


def _normalise(text: str) -> str:
    """Normalise line ends and accents, so that it does not matter which system saved the file."""
    return unicodedata.normalize("NFC", text.encode(errors="replace").decode().replace("\r\n", "\n").strip())


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()
