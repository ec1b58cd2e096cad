"""A pretrained encoder of images or texts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Backbone(Protocol):
    """An encoder, for a data set's `backbone=`. It has `embed_images`, `embed_texts` or both.

    The class is called without arguments, and only when the feature cache lacks an item. Its fields
    `source`, `revision`, `prompt`, `device` and `version`, if it has them, get what followed `backbone=`, the
    result of `identify`, the options of these names, and the version of benchkit's preprocessing.

    Attributes
    ----------
    name : str
    cache_inputs : tuple of paths, optional
        Files that decide the embeddings besides the class's own file or package, such as weights.
    requires : tuple of str, optional
        The distributions that it needs. Their minor versions are part of the cache's key.
    image_size : int, default=512
        A large JPEG is decoded at no less than twice this many pixels a side.
    accepts : static method, optional
        ``accepts(source) -> bool`` claims other names than its own, such as a family's or a folder's.
    identify : static method, optional
        ``identify(source, revision) -> str`` returns a commit or a digest that changes whenever the
        embeddings may. It replaces the digest of the code and the `cache_inputs`. A saved model passes that
        result as the revision, and stops unless it gets it back.
    inspect_texts : callable, optional
        ``inspect_texts(texts)`` returns, for each, its tokens or None, and a list of phrases such as
        "cut after 256 tokens". Texts with the same tokens are copies, and the phrases limit the verdict.
    """

    name: ClassVar[str]

    def embed_images(self, images: Sequence[Any]) -> NDArray:
        """Return a row for each of a few upright RGB images of Pillow's. None may depend on the others."""

    def embed_texts(self, texts: Sequence[str]) -> NDArray:
        """Return a row for each of a few texts. For a backbone of images, these are the classes' names."""
