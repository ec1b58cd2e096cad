"""Embeds images or texts: from the cache where it has them, else with the backbone, into the cache."""

import functools
import hashlib
import inspect
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchkit import BadInput
from benchkit._utils.notices import count_noun, say
from benchkit._utils.progress import track
from benchkit_datasets.backbones.errors import HubError, summarise_error
from benchkit_datasets.backbones.resolve import Backbone, Saved, restore_backbone
from benchkit_datasets.backbones.store import FeatureStore, MemoryCache, RecipeCache, Stored
from benchkit_datasets.common.limits import check_shape
from benchkit_datasets.common.threads import map_ahead

# A batch ends at so many items, or so many pixels or characters. Each is stored as soon as it is done.
BATCHES = {"picture": (16, 50_000_000), "text": (256, 32_000)}
_IMAGE_SIZE = 512
_SORTED_AT_ONCE = 4096  # texts
LIMIT_SHARE = 0.01  # a loss in fewer of the items can move a score by less than a point


@dataclass(frozen=True)
class Items:
    """Images or texts, by number."""

    digests: Sequence[bytes]  # of their content
    name: Callable[[int], str]  # for messages
    # Takes the side that an image may shrink to and the recipe's version, and yields `read(number)`.
    open: Callable[[int, int], AbstractContextManager[Callable[[int], Any]]]


def index_texts(texts: Sequence[str], name: Callable[[int], str]) -> Items:
    texts = list(map(normalise_text, texts))
    digests = [hashlib.sha256(text.encode()).digest() for text in texts]
    return Items(digests, name, lambda side, version: nullcontext(texts.__getitem__))


def normalise_text(text: str) -> str:
    """Normalise line ends and accents, so that it does not matter which system saved the file."""
    return unicodedata.normalize("NFC", text.encode(errors="replace").decode().replace("\r\n", "\n").strip())


def load_encoder(backbone: Backbone) -> Any:
    """Call the backbone's class with the settings that it has fields for."""
    settings = {key: getattr(backbone, key) for key in ("revision", "prompt", "device", "version")}
    settings["source"] = backbone.folder or backbone.name
    known = inspect.signature(backbone.plugin).parameters
    return backbone.plugin(**{key: value for key, value in settings.items() if key in known})


def takes_images(backbone: Backbone) -> bool:
    if not hasattr(backbone.plugin, "embed_images"):
        return False
    try:
        return bool(getattr(load_encoder(backbone), "image_size", _IMAGE_SIZE))
    except HubError:
        raise
    except BadInput:  # its class takes images, and this model does not
        return False


@functools.lru_cache(maxsize=1)
def _keep_encoder(backbone: Backbone) -> Any:
    return load_encoder(backbone)


def embed(
    items: Items, backbone: Backbone, numbers: Sequence[int], cached: bool = True
) -> NDArray[np.float32]:
    """Embed these items. The backbone is loaded only if the cache lacks some.

    Without `cached`, as when a model is served, the backbone stays loaded and nothing is written.
    """
    with _open_cache(backbone.recipe, f"{backbone.name} ({backbone.revision[:7]})", cached) as cache:
        distinct = {items.digests[number]: number for number in numbers}
        if missing := [number for digest, number in distinct.items() if cache.get(digest) is None]:
            known = len(distinct) - len(missing)
            besides = f", besides {known:,} in the cache" if known else ""
            if cached:
                say(
                    f"Embedding {count_noun(len(missing), backbone.noun)} with {backbone.name}{besides}. "
                    "If you stop it, the next run goes on from there."
                )
            with closing(_encode(items, backbone, missing, len(numbers), cached)) as made:
                cache.put_all(made)
        # Always read back, so that the first run sees the very numbers that later ones will.
        X = np.empty((0, 0), np.float32)
        for row, number in enumerate(numbers):
            vector = np.frombuffer(_require(cache.get(items.digests[number])).content, np.float32)
            X = X if row else np.empty((len(numbers), len(vector)), np.float32)
            X[row] = vector
        return X


def inspect_texts(items: Items, backbone: Backbone, cached: bool = True) -> list[Stored]:
    """Return, for each text, a digest of its tokens as `seen`, and what the model loses of it as `note`."""
    if not hasattr(backbone.plugin, "inspect_texts"):
        return [Stored()] * len(items.digests)

    def tokenise(numbers: Sequence[int]) -> Iterator[tuple[bytes, Stored]]:
        with _explain_failure(backbone), items.open(0, backbone.version) as read:
            encoder = (load_encoder if cached else _keep_encoder)(backbone)
            for batch, texts in _make_batches(((n, read(n)) for n in numbers), len, *BATCHES["text"]):
                for number, (tokens, losses) in zip(batch, encoder.inspect_texts(texts), strict=True):
                    seen = b"" if tokens is None else hashlib.sha256(repr(tokens).encode()).digest()[:16]
                    yield items.digests[number], Stored(seen=seen, note="\n".join(losses))

    with _open_cache(("tokens", *backbone.recipe), "", cached) as cache:
        found = [cache.get(digest) for digest in items.digests]
        if missing := [number for number, stored in enumerate(found) if stored is None]:
            cache.put_all(tokenise(missing))
        return [_require(stored or cache.get(key)) for stored, key in zip(found, items.digests, strict=True)]


def describe_losses(items: Items, backbone: Backbone, found: Sequence[Stored]) -> tuple[list[str], list[str]]:
    """Return warnings of what the model loses of the items, and the limits that this puts on a verdict."""
    by_loss, warnings, limits = defaultdict(list), [], []
    for number, stored in enumerate(found):
        for loss in stored.note.splitlines():
            by_loss[loss].append(number)
    for loss, numbers in by_loss.items():
        verb = "is" if len(numbers) == 1 else "are"
        clause = f"{len(numbers):,} of {count_noun(len(found), backbone.noun)} {verb} {loss}"
        warnings.append(f"For {backbone.name}, {clause} (such as {items.name(numbers[0])}).")
        if len(numbers) >= LIMIT_SHARE * len(found):
            limits.append(f"{clause} for {backbone.short_name}")
    return warnings, limits


def embed_new(
    items: Items, saved: Saved, folder: Any, *, cached: bool, device: str | None = None
) -> tuple[NDArray[Any], list[str]]:
    """Return the embeddings of new items under a saved model's backbone, and warnings.

    `folder` is where that backbone has moved to, if given.
    """
    backbone = restore_backbone(saved, folder, device or "auto")
    found = inspect_texts(items, backbone, cached) if backbone.kind == "text" else []
    warnings, _ = describe_losses(items, backbone, found)
    return embed(items, backbone, range(len(items.digests)), cached), warnings


def _open_cache(
    recipe: object, title: str, cached: bool
) -> AbstractContextManager[RecipeCache | MemoryCache]:
    return FeatureStore().open(recipe, title) if cached else nullcontext(MemoryCache())


def _require(stored: Stored | None) -> Stored:
    if stored is None:
        raise BadInput("The feature cache changed meanwhile. Run this again.")
    return stored


def _encode(
    items: Items, backbone: Backbone, numbers: Sequence[int], rows: int, cached: bool
) -> Generator[tuple[bytes, Stored], None, None]:
    """Yield each item's digest and embedding, once it is known that `rows` of them fit in memory."""
    encode = _encode_texts if backbone.kind == "text" else _encode_images
    with closing(encode(items, backbone, numbers, load_encoder if cached else _keep_encoder)) as made:
        for done, (number, vector) in enumerate(track(made, len(numbers), backbone.name)):
            if not done:
                check_shape(rows, width := len(vector), "Choose fewer classes with --classes.")
            if len(vector) != width:
                raise _make_error(
                    backbone, f"it gave {width} features, but {len(vector)} for {items.name(number)}"
                )
            if not np.isfinite(vector).all():
                raise _make_error(backbone, f"its embedding of {items.name(number)} is not finite")
            yield items.digests[number], Stored(vector.tobytes())


Vectors = Generator[tuple[int, NDArray[np.float32]], None, None]


def _encode_texts(items: Items, backbone: Backbone, numbers: Sequence[int], load: Callable) -> Vectors:
    with items.open(0, backbone.version) as read:
        with _explain_failure(backbone):
            embed_texts = load(backbone).embed_texts
        for start in range(0, len(numbers), _SORTED_AT_ONCE):
            texts = [(number, read(number)) for number in numbers[start : start + _SORTED_AT_ONCE]]
            texts.sort(key=lambda pair: len(pair[1]))  # so that little of a batch is padding
            yield from _embed_batches(embed_texts, texts, len, backbone)


def _encode_images(items: Items, backbone: Backbone, numbers: Sequence[int], load: Callable) -> Vectors:
    with _explain_failure(backbone):
        encoder = load(backbone)
        side = 2 * getattr(encoder, "image_size", _IMAGE_SIZE)
    with items.open(side, backbone.version) as read, map_ahead(lambda n: (n, read(n)), numbers) as images:
        yield from _embed_batches(encoder.embed_images, images, lambda it: it.width * it.height, backbone)


def _embed_batches(
    function: Callable, numbered: Iterable[tuple[int, Any]], measure: Callable[[Any], int], backbone: Backbone
) -> Vectors:
    for numbers, batch in _make_batches(numbered, measure, *BATCHES[backbone.kind]):
        with _explain_failure(backbone):
            X = np.asarray(function(batch), np.float32)
            if X.ndim != 2 or len(X) != len(batch):
                raise BadInput(
                    f"it gave the shape {X.shape} for {len(batch)} of them, and not a row for each"
                )
        yield from zip(numbers, X, strict=True)


def _make_batches(
    numbered: Iterable[tuple[int, Any]], measure: Callable[[Any], int], most_items: int, most_size: int
) -> Iterator[tuple[list[int], list[Any]]]:
    numbers, batch, size = [], [], 0
    for number, item in numbered:
        numbers.append(number)
        batch.append(item)
        if len(batch) == most_items or (size := size + measure(item)) >= most_size:
            yield numbers, batch
            numbers, batch, size = [], [], 0
    if batch:
        yield numbers, batch


@contextmanager
def _explain_failure(backbone: Backbone) -> Iterator[None]:
    try:
        yield
    except HubError:
        raise
    except Exception as error:  # transformers raises many kinds
        cause = str(error) if isinstance(error, BadInput) else summarise_error(error)
        raise _make_error(backbone, cause) from error


def _make_error(backbone: Backbone, cause: str) -> BadInput:
    return BadInput(
        f"Cannot use the backbone {backbone.name} on {backbone.noun}s: {cause.rstrip('.')}. "
        "Give another in backbone=."
    )
