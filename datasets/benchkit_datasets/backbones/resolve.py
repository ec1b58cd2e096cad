"""Which pretrained model is meant, exactly, and where its files are. Nothing here imports torch."""

import functools
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

from benchkit import BadInput, Data
from benchkit_datasets.backbones.huggingface import digest_folder, find_commit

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
# Raise it when a change to decoding, preprocessing, pooling or precision changes any vector, and keep the
# earlier way for the saved models that were fitted with it.
VERSION = 2
LIBRARIES = {"picture": ("torch", "transformers", "pillow"), "text": ("torch", "transformers", "tokenizers")}
_SAVED_KEYS = ("kind", "name", "revision", "folder", "prompt", "version")


@dataclass(frozen=True)
class Backbone:
    kind: Kind
    name: str
    revision: str  # a commit, or a digest of the folder's files
    folder: Path | None = None
    prompt: str | None = None  # None leaves it to the model's files
    version: int = VERSION
    device: str = "auto"

    def __post_init__(self) -> None:
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", str(self.device)):
            raise BadInput(f"device cannot be {self.device!r}. Give auto, cpu, cuda, cuda:1 or mps.")

    @property
    def short_name(self) -> str:
        return Path(os.path.abspath(self.name)).name

    @property
    def title(self) -> str:
        return f"{self.name} ({'files with SHA-256' if self.folder else 'revision'} {self.revision})"

    @property
    def recipe(self) -> tuple[object, ...]:
        """Return all that decides an embedding. The model's files hold its preprocessing and pooling."""
        return self.kind, self.version, self.revision, self.prompt, list_versions(self.kind)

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
    kind: Kind, names: Sequence[str], revisions: Sequence[str], prompt: str | None, device: str = "auto"
) -> dict[str, Backbone]:
    """Return the backbones, by the shortest names that tell them apart."""
    list_versions(kind)
    names = names or [DEFAULTS[kind]]
    if revisions and len(revisions) != len(names):
        raise BadInput("Give as many revisions as backbones, as in backbone=[a,b],revision=[main,v2].")
    found = [
        replace(_resolve(kind, name, revision), device=device)
        for name, revision in zip(names, revisions or [""] * len(names), strict=True)
    ]
    if kind == "text":
        found = [
            replace(model, prompt=_guess_prompt(model.name) if prompt is None else prompt) for model in found
        ]
    for labels in (
        [model.short_name for model in found],
        [model.name for model in found],
        [f"{model.name}-{model.revision[:7]}" for model in found],
    ):
        if len(set(labels)) == len(labels):
            return dict(zip(labels, found, strict=True))
    raise BadInput("A backbone is listed twice. Drop one.")


def _guess_prompt(name: str) -> str | None:
    """Return the prompt of an e5 model, which only its model card gives."""
    return (
        "query: "
        if re.search(r"(^|[/-])e5-(small|base|large)(-v2)?([/\\]snapshots[/\\]\w+)?[/\\]?$", name)
        else None
    )


def _resolve(kind: Kind, name: str, revision: str) -> Backbone:
    if (folder := Path(os.path.expanduser(name))).is_dir():
        if revision:
            raise BadInput(f"The backbone {name} is a folder, which has no revisions. Leave revision= out.")
        return Backbone(kind, name, digest_folder(folder), folder)
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name) or folder.exists():
        raise BadInput(
            f"The backbone {name} is no folder, and no name of a model, such as {DEFAULTS[kind]}. "
            "Give the folder that holds its config.json."
        )
    revision = revision or PINNED.get(name, "main")
    is_commit = re.fullmatch("[0-9a-f]{40}", revision)
    return Backbone(kind, name, revision if is_commit else find_commit(name, revision))


def save_backbone(backbones: Mapping[str, Backbone], data: Data) -> dict[str, Any]:
    """Return what a saved model keeps of the backbone behind the data's one extractor."""
    backbone = backbones[next(iter(data.extractors))]
    folder = backbone.folder and str(backbone.folder.resolve())
    return {key: getattr(backbone, key) for key in _SAVED_KEYS} | {"folder": folder}


def describe_backbone(saved: Saved) -> str:
    name = "a folder" if saved["folder"] else saved["name"]
    prompt = f" with the prompt {saved['prompt']!r}" if saved["prompt"] else ""
    return f"{name} ({saved['revision'][:12]}){prompt}"


def list_requirements(saved: Saved) -> tuple[str, ...]:
    return (*LIBRARIES[saved["kind"]], "huggingface-hub")


@dataclass
class SavedBackbone:
    """The members that the readers of a saved model's images and texts share."""

    backbone: dict[str, Any]

    @property
    def extractor(self) -> str:
        return describe_backbone(self.backbone)

    @property
    def requires(self) -> tuple[str, ...]:
        return list_requirements(self.backbone)


def restore_backbone(saved: Saved, folder: Any, device: str) -> Backbone:
    """Return a saved model's backbone. If `folder` is given, its files have moved there."""
    if saved["version"] > VERSION:
        raise BadInput("The model's embeddings are those of a later release. Upgrade benchkit.")
    backbone = Backbone(**{key: saved[key] for key in _SAVED_KEYS}, device=device)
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
    if digest_folder(folder) != saved.revision:
        raise BadInput(f"The files in {folder} are not those of the model's backbone. {hint}")
    return replace(saved, folder=folder)
