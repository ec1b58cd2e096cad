"""Finds the copies among texts, and what a backbone loses of them."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from benchkit import Data
from benchkit_datasets.backbones.extraction import describe_losses, index_texts, inspect_texts, normalise_text
from benchkit_datasets.backbones.resolve import Backbone
from benchkit_datasets.backbones.survey import join_pairs, make_survey


def survey_texts(
    texts: Sequence[str],
    name: Callable[[int], str],
    rows: Data,
    backbones: Mapping[str, Backbone],
    duplicates: str,
) -> Data:
    """Return the survey of texts, none of them empty. `rows` has all but X for each.

    Texts are copies if they differ only in case and white space, or give any backbone the same tokens.
    """
    items, spaced = index_texts(texts, name), [" ".join(normalise_text(text).split()) for text in texts]
    pairs = _pair_equals([_digest(text.casefold()) for text in spaced])
    for backbone in backbones.values():
        found = inspect_texts(items, backbone)
        pairs += _pair_equals([stored.seen for stored in found])
        warnings, limits = describe_losses(items, backbone, found)
        rows = replace(rows, warnings=[*rows.warnings, *warnings], limits=[*rows.limits, *limits])
    copies = join_pairs(len(texts), np.array(pairs))
    return make_survey(items, list(map(_digest, spaced)), copies, rows, backbones, duplicates)


def _pair_equals(digests: Sequence[bytes]) -> list[tuple[int, int]]:
    """Pair each text with the first that has its digest. An empty digest equals no other."""
    first: dict[bytes, int] = {}
    pairs = ((first.setdefault(digest, number), number) for number, digest in enumerate(digests) if digest)
    return [(earlier, number) for earlier, number in pairs if earlier != number]


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()
