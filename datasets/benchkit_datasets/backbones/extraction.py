"""Embeds images or texts: from the cache where it has them, else with the backbone, into the cache."""

import functools
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from benchkit import BadInput
from benchkit._utils.notices import count_noun, say
from benchkit._utils.progress import track
from benchkit_datasets.backbones.resolve import (
    VERSIONS,
    Backbone,
    Saved,
    fetch_files,
    restore_backbone,
    summarise_error,
)
from benchkit_datasets.backbones.store import FeatureStore, Stored
from benchkit_datasets.common.limits import check_shape


@dataclass(frozen=True)
class Items:
    """Images or texts, by number."""

    digests: Sequence[bytes]  # of their content
    name: Callable[[int], str]  # for messages
    # Yields `read(number)` for a text, or `read(number, side)` for an RGB image that may shrink to that side.
    open: Callable[[], AbstractContextManager[Callable[..., Any]]]


class Encoder(Protocol):
    """A loaded backbone."""

    def encode(
        self, numbers: Sequence[int], read: Callable[..., Any]
    ) -> Generator[tuple[int, Stored], None, None]:
        """Yield each item's number and embedding, in any order."""


class Embeddings(NamedTuple):
    X: NDArray[np.float32]
    inputs: list[bytes]  # for each row, a digest of what the model saw
    warnings: list[str]


def embed(items: Items, backbone: Backbone, numbers: Sequence[int]) -> Embeddings:
    """Embed these items through the cache. The backbone is loaded only if the cache lacks some."""
    with FeatureStore().open(backbone.recipe, f"{backbone.name} ({backbone.revision[:7]})") as cache:
        distinct = {items.digests[number]: number for number in numbers}
        if missing := [number for digest, number in distinct.items() if cache.get(digest) is None]:
            known = len(distinct) - len(missing)
            besides = f", besides {known:,} in the cache" if known else ""
            say(
                f"Embedding {count_noun(len(missing), backbone.noun)} with {backbone.name}{besides}. "
                "If you stop it, the next run goes on from there."
            )
            with closing(_encode(load_encoder(backbone), items, backbone, missing, len(numbers))) as made:
                cache.put_all(made)
        # Always read back, so that the first run sees the very numbers that later ones will.
        return _collect(items, backbone, numbers, cache.get)


def embed_new(items: Items, saved: Saved, folder: Any, *, cached: bool) -> tuple[NDArray[Any], list[str]]:
    """Return the embeddings of new items under a saved model's backbone, and warnings.

    `folder` is where that backbone has moved to, if given. Without `cached`, as when a model is served,
    the backbone stays loaded and nothing is written.
    """
    backbone, numbers = restore_backbone(saved, folder), range(len(items.digests))
    if cached:
        X, _, warnings = embed(items, backbone, numbers)
    else:
        distinct = list({digest: number for number, digest in enumerate(items.digests)}.values())
        made = dict(_encode(_keep_encoder(backbone), items, backbone, distinct, len(numbers)))
        X, _, warnings = _collect(items, backbone, numbers, made.get)
    if saved["version"] != VERSIONS[backbone.kind]:
        warnings.insert(
            0, f"This release preprocesses {backbone.noun}s differently from the model's. Fit it again."
        )
    return X, warnings


def load_encoder(backbone: Backbone) -> Encoder:
    folder = fetch_files(backbone)
    from benchkit_datasets.backbones import encoders

    with _explain_failure(backbone), encoders.silence_transformers():
        try:
            if backbone.kind == "picture":
                return encoders.ImageEncoder(folder)
            return encoders.TextEncoder(folder, backbone.prompt)
        except BadInput as error:
            raise _make_error(backbone, str(error)) from error


@functools.lru_cache(maxsize=1)
def _keep_encoder(backbone: Backbone) -> Encoder:
    return load_encoder(backbone)


def _encode(
    encoder: Encoder, items: Items, backbone: Backbone, numbers: Sequence[int], rows: int
) -> Generator[tuple[bytes, Stored], None, None]:
    """Yield each item's digest and embedding, once it is known that `rows` of them fit in memory."""
    with _explain_failure(backbone), items.open() as read, closing(encoder.encode(numbers, read)) as made:
        for done, (number, stored) in enumerate(track(made, len(numbers), backbone.name)):
            vector = np.frombuffer(stored.content, np.float32)
            if not done:
                check_shape(rows, len(vector), "Choose fewer classes with --classes.")
            if not np.isfinite(vector).all():
                raise _make_error(backbone, f"its embedding of {items.name(number)} is not finite")
            yield items.digests[number], stored


def _collect(
    items: Items, backbone: Backbone, numbers: Sequence[int], get: Callable[[bytes], Stored | None]
) -> Embeddings:
    X, inputs, noted = np.empty((0, 0), np.float32), [], defaultdict(list)
    for row, number in enumerate(numbers):
        if (stored := get(items.digests[number])) is None:
            raise BadInput("The feature cache changed meanwhile. Run this again.")
        vector = np.frombuffer(stored.content, np.float32)
        X = X if row else np.empty((len(numbers), len(vector)), np.float32)
        X[row] = vector
        inputs.append(stored.seen)
        for note in stored.note.splitlines():
            noted[note].append(number)
    warnings = [
        f"For {backbone.name}, {count_noun(len(found), backbone.noun)} {'is' if len(found) == 1 else 'are'} "
        f"{note} (such as {items.name(found[0])})."
        for note, found in noted.items()
    ]
    return Embeddings(X, inputs, warnings)


@contextmanager
def _explain_failure(backbone: Backbone) -> Iterator[None]:
    try:
        yield
    except BadInput:
        raise
    except Exception as error:  # transformers raises many kinds
        raise _make_error(backbone, summarise_error(error)) from error


def _make_error(backbone: Backbone, cause: str) -> BadInput:
    return BadInput(
        f"Cannot use the backbone {backbone.name} on {backbone.noun}s: {cause.rstrip('.')}. "
        "Give another in backbone=."
    )
