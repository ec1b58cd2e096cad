"""Which backbone is meant, exactly, and what a saved model keeps of it. Nothing here loads one."""

import functools
import hashlib
import importlib
import inspect
import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

import benchkit
from benchkit import BadInput, Data
from benchkit._utils.notices import join_words, warn
from benchkit_datasets.backbones.huggingface import HuggingFace
from benchkit_datasets.backbones.wording import Wording, read_wording
from benchkit_datasets.common.options import as_tuple

Kind = Literal["picture", "text"]  # saved models and the cache store these words
Saved = Mapping[str, Any]  # a backbone as a saved model keeps it
NOUNS = {"picture": "image", "text": "text"}
DEFAULTS = {"picture": "facebook/dinov2-small", "text": "sentence-transformers/all-MiniLM-L6-v2"}
# Raise it when a change to decoding, preprocessing, pooling or precision changes any vector, and keep the
# earlier way for the saved models that were fitted with it.
VERSION = 2
_SAVED_KEYS = ("kind", "name", "revision", "folder", "prompt", "version")


@dataclass(frozen=True)
class Backbone:
    kind: Kind
    name: str
    revision: str  # a commit, or a digest of files
    folder: Path | None = None
    prompt: str | None = None  # None leaves it to the model's files
    version: int = VERSION
    device: str = "auto"
    plugin: Any = HuggingFace  # a class like `benchkit.Backbone`
    wording: Wording = field(default_factory=Wording, compare=False)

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
        # A plugin's revision may be a mere "v1", which does not tell the models of its family apart.
        is_identified = self.folder or self.plugin is HuggingFace
        model = self.plugin.name if is_identified else (self.plugin.name, self.name)
        return self.kind, self.version, model, self.revision, self.prompt, list_versions(self.plugin)

    @property
    def noun(self) -> str:
        return NOUNS[self.kind]


def list_versions(plugin: type) -> list[str]:
    """Return the minor versions of the libraries that a backbone needs."""
    requires = getattr(plugin, "requires", ())
    try:
        return [".".join(metadata.version(name).split(".")[:2]) for name in requires]
    except metadata.PackageNotFoundError:
        if plugin is not HuggingFace:
            raise BadInput(
                f"The backbone needs {join_words(requires)}: pip install {' '.join(requires)}"
            ) from None
        raise BadInput(
            "Embedding images or texts needs torch and transformers: "
            "pip install 'benchkit-transfer[backbones]'. "
            "On Linux without a GPU, install torch's CPU build first, which saves several GB."
        ) from None


def resolve_backbones(
    kind: Kind,
    sources: Sequence[str],
    revisions: Sequence[str],
    prompt: str | None,
    device: str = "auto",
    template: Sequence[str] = (),
    names: Any = None,
) -> dict[str, Backbone]:
    """Return the backbones, by the shortest names that tell them apart."""
    sources, wording = sources or [DEFAULTS[kind]], read_wording(template, names)
    if revisions and len(revisions) != len(sources):
        raise BadInput("Give as many revisions as backbones, as in backbone=[a,b],revision=[main,v2].")
    found = [
        replace(_resolve(kind, source, revision, prompt), device=device, wording=wording)
        for source, revision in zip(sources, revisions or [""] * len(sources), strict=True)
    ]
    for labels in (
        [model.short_name for model in found],
        [model.name for model in found],
        [f"{model.name}-{model.revision[:7]}" for model in found],
    ):
        if len(set(labels)) == len(labels):
            return dict(zip(labels, found, strict=True))
    raise BadInput("A backbone is listed twice. Drop one.")


def _resolve(kind: Kind, source: str, revision: str, prompt: str | None) -> Backbone:
    plugin: Any = benchkit.find_backbone(source)
    list_versions(plugin)
    if not hasattr(plugin, method := f"embed_{NOUNS[kind]}s"):
        raise BadInput(f"The backbone {source} has no {method}. Give another in backbone=.")
    if "prompt" not in inspect.signature(plugin).parameters:
        if prompt is not None:
            raise BadInput(f"The backbone {source} takes no prompt. Leave prompt= out.")
    elif kind == "text" and prompt is None and _E5.search(source):
        prompt = "query: "
    folder = Path(os.path.expanduser(source))
    is_folder = hasattr(plugin, "identify") and source != plugin.name and os.path.isdir(folder)
    revision = _identify(plugin, source, revision)
    return Backbone(kind, source, revision, folder if is_folder else None, prompt, plugin=plugin)


# These models need a prompt, which only their model card gives.
_E5 = re.compile(r"(^|[/-])e5-(small|base|large)(-v2)?([/\\]snapshots[/\\]\w+)?[/\\]?$")


def _identify(plugin: Any, source: str, revision: str = "") -> str:
    """Return the plugin's own revision or, if it gives none, a digest of its code and its `cache_inputs`."""
    if hasattr(plugin, "identify"):
        return str(plugin.identify(source, revision))
    if revision:
        raise BadInput(f"The backbone {source} has no revisions. Leave revision= out.")
    module = sys.modules[plugin.__module__.partition(".")[0]]
    code = sorted(path for place in getattr(module, "__path__", ()) for path in Path(place).rglob("*.py"))
    try:
        texts = [path.read_text("latin-1") for path in code] or [inspect.getsource(module)]
    except (OSError, TypeError):  # it was defined in a notebook or at a prompt
        raise BadInput(f"The code of the backbone {source} is in no file. Move it to one.") from None
    digest = hashlib.sha256(repr((source, texts)).encode())
    for path in map(Path, _list_inputs(plugin)):
        for file in sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]:
            try:
                with file.open("rb") as stream:
                    digest.update(hashlib.file_digest(stream, "sha256").digest())
            except OSError as error:
                raise BadInput(
                    f"Cannot read {file}, which the backbone {source} needs: {error.strerror}."
                ) from None
    return digest.hexdigest()


def _list_inputs(plugin: type) -> tuple[str, ...]:
    return as_tuple(getattr(plugin, "cache_inputs", ()))


def save_backbone(backbones: Mapping[str, Backbone], data: Data) -> dict[str, Any]:
    """Return what a saved model keeps of the backbone behind the data's one extractor."""
    backbone = backbones[next(iter(data.extractors or backbones))]
    saved = {key: getattr(backbone, key) for key in _SAVED_KEYS}
    saved |= {"folder": backbone.folder and str(backbone.folder.resolve()), "wording": vars(backbone.wording)}
    if (plugin := backbone.plugin) is not HuggingFace:
        saved["plugin"] = f"{plugin.__module__}:{plugin.__qualname__}"
    if inputs := _list_inputs(plugin):
        warn(
            f"The model does not hold {join_words(inputs, most=5)}, which its backbone needs. "
            "Wherever it predicts, keep each at that path, unchanged."
        )
    return saved


def describe_backbone(saved: Saved) -> str:
    name = "a folder" if saved["folder"] else saved["name"]
    prompt = f" with the prompt {saved['prompt']!r}" if saved["prompt"] else ""
    return f"{name} ({saved['revision'][:12]}){prompt}"


def list_requirements(saved: Saved) -> tuple[str, ...]:
    decoder = ["pillow"] if saved["kind"] == "picture" else []
    return (*getattr(_import_plugin(saved), "requires", ()), *decoder)


def list_modules(saved: Saved) -> tuple[str, ...]:
    return (saved["plugin"].partition(":")[0],) if "plugin" in saved else ()


def _import_plugin(saved: Saved) -> Any:
    if "plugin" not in saved:
        return HuggingFace
    module, _, name = saved["plugin"].partition(":")
    try:
        return functools.reduce(getattr, name.split("."), importlib.import_module(module))
    except (ImportError, AttributeError) as error:
        raise BadInput(
            f"The model's backbone {saved['name']} does not load here ({error}). "
            "Install what the model's requirements.txt lists."
        ) from None


def restore_backbone(saved: Saved, folder: Any, device: str) -> Backbone:
    """Return a saved model's backbone. If `folder` is given, its files have moved there."""
    if saved["version"] > VERSION:
        raise BadInput("The model's embeddings are those of a later release. Upgrade benchkit.")
    backbone = Backbone(
        **{key: saved[key] for key in _SAVED_KEYS}, device=device, plugin=_import_plugin(saved)
    )
    return replace(_locate(backbone, folder and str(folder)), wording=Wording(**saved.get("wording", {})))


@functools.lru_cache(maxsize=2)  # since all of a folder's files are hashed
def _locate(saved: Backbone, moved: str | None) -> Backbone:
    list_versions(saved.plugin)
    if saved.folder is None:
        if moved:
            raise BadInput(f"The model's backbone is {saved.title}, and no other. Leave out backbone=.")
        pinned = saved.revision if hasattr(saved.plugin, "identify") else ""
        if saved.plugin is not HuggingFace and _identify(saved.plugin, saved.name, pinned) != saved.revision:
            raise BadInput(
                f"The code or the files of the backbone {saved.name} have changed since the model was "
                "fitted. Bring them back, or fit it again."
            )
        return saved
    folder = Path(os.path.expanduser(moved or saved.folder))
    hint = "Give the folder that the model was fitted with, as backbone=FOLDER."
    if not folder.is_dir():
        raise BadInput(f"The model's backbone is not in {folder}. {hint}")
    if _identify(saved.plugin, str(folder)) != saved.revision:
        raise BadInput(f"The files in {folder} are not those of the model's backbone. {hint}")
    return replace(saved, folder=folder)
