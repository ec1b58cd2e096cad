"""Which pretrained model is meant, exactly, and where its files are. Nothing here imports torch."""

import functools
import hashlib
import os
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

from benchkit import BadInput, Data
from benchkit._utils.notices import describe_error
from benchkit_datasets.backbones.store import FeatureStore, Stored

Kind = Literal["picture", "text"]  # saved models and the cache store these words
Saved = Mapping[str, Any]  # a backbone as a saved model keeps it
NOUNS = {"picture": "image", "text": "text"}
DEFAULTS = {"picture": "facebook/dinov2-small", "text": "sentence-transformers/all-MiniLM-L6-v2"}
PINNED = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "microsoft/resnet-18": "65a5785d9156231087c481e0c7dd33a5ff6f7e3e",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "intfloat/e5-small-v2": "ffb93f3bd4047442299a41ebb6fa998a38507c52",
}
# Raise one when a change to decoding, preprocessing, pooling or precision changes any vector.
VERSIONS = {"picture": 1, "text": 1}
LIBRARIES = {"picture": ("torch", "transformers", "pillow"), "text": ("torch", "transformers", "tokenizers")}
_WANTED = ("*.json", "*.txt", "*.model", "*.codes", "model*.safetensors", "0_*/model*.safetensors")
_UNWANTED = ("onnx/*", "openvino/*", "coreml/*")


@dataclass(frozen=True)
class Backbone:
    kind: Kind
    name: str
    revision: str  # a commit, or a digest of the folder's files
    folder: Path | None = None
    prompt: str | None = None  # None leaves it to the model's files

    @property
    def title(self) -> str:
        return f"{self.name} ({'files with SHA-256' if self.folder else 'revision'} {self.revision})"

    @property
    def recipe(self) -> tuple[object, ...]:
        """Return all that decides an embedding. The model's files hold its preprocessing and pooling."""
        return self.kind, VERSIONS[self.kind], self.revision, self.prompt, list_versions(self.kind)

    @property
    def noun(self) -> str:
        return NOUNS[self.kind]


def list_versions(kind: Kind) -> list[str]:
    try:
        return [".".join(metadata.version(name).split(".")[:2]) for name in LIBRARIES[kind]]
    except metadata.PackageNotFoundError:
        raise BadInput(
            f"Embedding {NOUNS[kind]}s needs torch and transformers: "
            "pip install 'benchkit-transfer[backbones]'. "
            "On Linux without a GPU, install torch's CPU build first, which saves several GB."
        ) from None


def resolve_backbones(
    kind: Kind, names: Sequence[str], revisions: Sequence[str], prompt: str | None
) -> dict[str, Backbone]:
    """Return the backbones, by the shortest names that tell them apart."""
    list_versions(kind)
    names = names or [DEFAULTS[kind]]
    if revisions and len(revisions) != len(names):
        raise BadInput("Give as many revisions as backbones, as in backbone=[a,b],revision=[main,v2].")
    found = [
        _resolve(kind, name, revision)
        for name, revision in zip(names, revisions or [""] * len(names), strict=True)
    ]
    if kind == "text":
        found = [
            replace(model, prompt=_guess_prompt(model.name) if prompt is None else prompt) for model in found
        ]
    for labels in (
        [Path(os.path.abspath(model.name)).name for model in found],
        [model.name for model in found],
        [f"{model.name}-{model.revision[:7]}" for model in found],
    ):
        if len(set(labels)) == len(labels):
            return dict(zip(labels, found, strict=True))
    raise BadInput("A backbone is listed twice. Drop one.")


def _guess_prompt(name: str) -> str | None:
    """Return the prompt of an e5 model, which only its model card gives."""
    return "query: " if re.search(r"(^|[/-])e5-(small|base|large)(-v2)?/?$", name) else None


def _resolve(kind: Kind, name: str, revision: str) -> Backbone:
    if (folder := Path(os.path.expanduser(name))).is_dir():
        if revision:
            raise BadInput(f"The backbone {name} is a folder, which has no revisions. Leave revision= out.")
        return Backbone(kind, name, _digest_folder(folder), folder)
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name) or folder.exists():
        raise BadInput(
            f"The backbone {name} is no folder, and no name of a model, such as {DEFAULTS[kind]}. "
            "Give the folder that holds its config.json."
        )
    revision = revision or PINNED.get(name, "main")
    is_commit = re.fullmatch("[0-9a-f]{40}", revision)
    return Backbone(kind, name, revision if is_commit else _find_commit(name, revision))


def _digest_folder(folder: Path) -> str:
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
            from huggingface_hub import HfApi, try_to_load_from_cache

            with _explain_hub(name):
                try:
                    commit = str(HfApi().model_info(name, revision=revision).sha)
                except Exception:  # offline, a copy that is here will do
                    if not isinstance(
                        path := try_to_load_from_cache(name, "config.json", revision=revision), str
                    ):
                        raise
                    commit = Path(path).parent.name
            cache.put_all([(key, stored := Stored(note=commit))])
        return stored.note


def fetch_files(backbone: Backbone) -> Path:
    if backbone.folder:
        return backbone.folder
    from huggingface_hub import snapshot_download

    with _explain_hub(backbone.name):
        patterns = {"allow_patterns": list(_WANTED), "ignore_patterns": list(_UNWANTED)}
        return Path(snapshot_download(backbone.name, revision=backbone.revision, **patterns))


@contextmanager
def _explain_hub(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the client's errors share no base
        raise BadInput(
            f"Could not get the backbone {name} from Hugging Face ({summarise_error(error)}). Check its "
            "name and revision, your connection and, for a gated model, your login; or give a folder "
            "in backbone=."
        ) from None


def summarise_error(error: Exception) -> str:
    """Describe a library's error on one short line."""
    return textwrap.shorten(describe_error(error), 250)


def save_backbone(backbones: Mapping[str, Backbone], data: Data) -> dict[str, Any]:
    """Return what a saved model keeps of the backbone behind the data's one extractor."""
    backbone = backbones[next(iter(data.extractors))]
    folder = backbone.folder and str(backbone.folder.resolve())
    return vars(backbone) | {"folder": folder, "version": VERSIONS[backbone.kind]}


def describe_backbone(saved: Saved) -> str:
    name = "a folder" if saved["folder"] else saved["name"]
    prompt = f" with the prompt {saved['prompt']!r}" if saved["prompt"] else ""
    return f"{name} ({saved['revision'][:12]}){prompt}"


def list_requirements(saved: Saved) -> tuple[str, ...]:
    return (*LIBRARIES[saved["kind"]], "huggingface-hub")


def restore_backbone(saved: Saved, folder: Any) -> Backbone:
    """Return a saved model's backbone. If `folder` is given, its files have moved there."""
    backbone = Backbone(*(saved[key] for key in ("kind", "name", "revision", "folder", "prompt")))
    return _locate(backbone, folder and str(folder))


@functools.lru_cache(maxsize=2)  # since all of a folder's files are hashed
def _locate(saved: Backbone, moved: str | None) -> Backbone:
    list_versions(saved.kind)
    if saved.folder is None:
        if moved:
            raise BadInput(f"The model's backbone is {saved.title}, and no other. Leave out backbone=.")
        return saved
    folder = Path(os.path.expanduser(moved or saved.folder))
    hint = "Give the folder that the model was fitted with, as backbone=FOLDER."
    if not folder.is_dir():
        raise BadInput(f"The model's backbone is not in {folder}. {hint}")
    if _digest_folder(folder) != saved.revision:
        raise BadInput(f"The files in {folder} are not those of the model's backbone. {hint}")
    return replace(saved, folder=folder)
