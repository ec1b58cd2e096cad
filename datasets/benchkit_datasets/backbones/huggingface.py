"""The backbones of Hugging Face's hub, and folders in its format. Nothing here imports torch."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from benchkit import BadInput
from benchkit_datasets.backbones.errors import HubError, summarise_error
from benchkit_datasets.backbones.store import FeatureStore, Stored

if TYPE_CHECKING:
    from benchkit_datasets.backbones import encoders

PINNED = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "microsoft/resnet-18": "65a5785d9156231087c481e0c7dd33a5ff6f7e3e",
    "google/siglip-base-patch16-224": "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "intfloat/e5-small-v2": "ffb93f3bd4047442299a41ebb6fa998a38507c52",
}
_WANTED = ("*.json", "*.txt", "*.model", "*.codes", "model*.safetensors", "0_*/model*.safetensors")
_UNWANTED = ("onnx/*", "openvino/*", "coreml/*")


@dataclass
class HuggingFace:
    """A model of images or texts on Hugging Face's hub, or a folder from `save_pretrained`.

    Each part is fetched and loaded when it is first needed.
    """

    source: str | Path  # a name on the hub, or a folder
    revision: str
    prompt: str | None
    device: str
    version: int  # of the recipe

    name = "huggingface"
    requires = ("torch", "transformers", "tokenizers", "pillow")

    @staticmethod
    def accepts(source: str) -> bool:
        return True

    @staticmethod
    def identify(source: str, revision: str) -> str:
        """Return a model's commit, or the digest of a folder's files."""
        if (folder := Path(os.path.expanduser(source))).is_dir():
            if revision:
                raise BadInput(
                    f"The backbone {source} is a folder, which has no revisions. Leave revision= out."
                )
            return _digest_folder(folder)
        if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", source) or folder.exists():
            raise BadInput(
                f"The backbone {source} is no folder, and no name of a model, such as {next(iter(PINNED))}. "
                "Give the folder that holds its config.json."
            )
        revision = revision or PINNED.get(source, "main")
        return revision if re.fullmatch("[0-9a-f]{40}", revision) else _find_commit(source, revision)

    @property
    def image_size(self) -> int:
        return self._images.size

    def embed_images(self, images: Sequence[Any]) -> NDArray[Any]:
        return self._images.embed(images, self._network)

    def embed_texts(self, texts: Sequence[str]) -> NDArray[Any]:
        return self._texts.embed(texts, self._network)

    def inspect_texts(self, texts: Sequence[str]) -> list[tuple[list[int] | None, list[str]]]:
        return self._texts.inspect(texts)

    @cached_property
    def _images(self) -> encoders.ImageEncoder:
        from benchkit_datasets.backbones import encoders

        return encoders.ImageEncoder(self._fetch(weights=False), self.version)

    @cached_property
    def _texts(self) -> encoders.TextEncoder:
        from benchkit_datasets.backbones import encoders

        folder = self._fetch(weights=False)
        if isinstance(self.source, str) and not encoders.has_towers(folder):
            _require_text_settings(self.source, self.revision)
        return encoders.TextEncoder(folder, self.prompt, self.version)

    @cached_property
    def _network(self) -> encoders.Network:
        from benchkit_datasets.backbones import encoders

        return encoders.Network(self._fetch(weights=True), self.device, self.version)

    def _fetch(self, weights: bool) -> Path:
        if isinstance(self.source, Path):
            return self.source
        return _download(self.source, self.revision, [*_UNWANTED, *([] if weights else ["*.safetensors"])])


def _digest_folder(folder: Path) -> str:
    """Return the SHA-256 of the files that make a model."""
    if not (folder / "config.json").is_file() and not (folder / "modules.json").is_file():
        raise BadInput(f"The backbone {folder} has no config.json. Give a folder from `save_pretrained`.")
    digest = hashlib.sha256()
    for path in sorted([*folder.glob("*"), *folder.glob("[0-9]_*/*")]):
        if path.is_file() and any(fnmatch(path.name, pattern) for pattern in (*_WANTED, "*.safetensors")):
            with path.open("rb") as file:
                digest.update(os.fsencode(path.relative_to(folder).as_posix()))
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _find_commit(name: str, revision: str) -> str:
    """Resolve a branch or tag once, so that later runs need no network and get the same model."""
    key = repr((name, revision)).encode()
    with FeatureStore().open("commits") as cache:
        if (stored := cache.get(key)) is None:
            from huggingface_hub import try_to_load_from_cache

            try:
                with _explain_hub(name):
                    commit = _ask_commit(name, revision)
            except HubError:  # offline, a copy that is here will do
                if not isinstance(
                    path := try_to_load_from_cache(name, "config.json", revision=revision), str
                ):
                    raise
                commit = Path(path).parent.name
            cache.put_all([(key, stored := Stored(note=commit))])
        return stored.note


def _ask_commit(name: str, revision: str) -> str:
    from huggingface_hub import HfApi, constants

    return str(HfApi().model_info(name, revision=revision, timeout=constants.HF_HUB_ETAG_TIMEOUT).sha)


def _download(name: str, commit: str, unwanted: list[str]) -> Path:
    from huggingface_hub import snapshot_download

    def download(offline: bool) -> Path:
        patterns: dict[str, Any] = {"allow_patterns": list(_WANTED), "ignore_patterns": unwanted}
        return Path(snapshot_download(name, revision=commit, local_files_only=offline, **patterns))

    with _explain_hub(name):
        if _has_listing(name, commit):
            with suppress(OSError):  # a whole copy needs no progress bar
                return download(offline=True)
        else:
            try:
                _ask_commit(name, commit)  # the client would wait for a listing for ever
            except Exception as unreachable:
                try:
                    return download(offline=True)
                except OSError:
                    raise unreachable from None
        return download(offline=False)


def _has_listing(name: str, commit: str) -> bool:
    """Tell whether the repository's list of files is cached, against which the client checks its copy."""
    from huggingface_hub import errors, get_cached_repo_tree

    try:
        return bool(get_cached_repo_tree(name, revision=commit))
    except errors.CachedRepoTreeNotFoundError:
        return False


def _require_text_settings(name: str, commit: str) -> None:
    """Reject a copy that may lack its pooling or its token limit, as `from_pretrained` leaves one."""
    from huggingface_hub import try_to_load_from_cache

    if _has_listing(name, commit):
        return
    needed = ["modules.json"]
    if isinstance(modules := try_to_load_from_cache(name, "modules.json", revision=commit), str):
        steps = json.loads(Path(modules).read_bytes())
        needed += ["sentence_bert_config.json", "config_sentence_transformers.json"]
        needed += [f"{step['path']}/config.json" for step in steps if step["type"].endswith("Pooling")]
    for file in needed:
        if try_to_load_from_cache(name, file, revision=commit) is None:  # nor is it known not to exist
            raise HubError(
                f"Hugging Face cannot be reached, and the copy of {name} on this machine may be incomplete: "
                f"without {file}, its embeddings could be wrong. Run this once with a connection, "
                "or give the model's whole folder in backbone=."
            )


@contextmanager
def _explain_hub(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the client's errors share no base
        raise HubError(
            f"Could not get the backbone {name} from Hugging Face ({summarise_error(error)}). Check its "
            "name and revision, your connection and, for a gated model, your login; or give a folder "
            "in backbone=. A backbone of your own needs its --plugin."
        ) from None
