"""Saving a model in MLflow's format, with the requirements and the code that it needs elsewhere."""

import dataclasses
import io
import json
import os
import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from benchkit._utils.notices import describe_error, join_words, warn
from benchkit.models import folder, loader
from benchkit.models.state import Pickled, State
from benchkit.protocols import BadInput
from benchkit.registry.discovery import DISTRIBUTION, PluginFile
from benchkit.registry.info import ReaderInfo
from benchkit.running.code_versions import list_needs
from benchkit.running.dependencies import locate
from benchkit.tracking.store import quiet_mlflow

# Python keeps the first module of a name, so a loader that behaves otherwise needs another.
_LOADER = "benchkit_loader_2"
_CODE = (".py", ".pyi", ".so", ".pyd")
_COLUMN_TYPES = {"float": "double", "text": "string", "bytes": "binary"}
# For comparing, drawing and reading files, which a server does not do. A reader names those that it needs.
_UNSERVED = {
    *("alembic", "charset-normalizer", "h5py", "jinja2", "matplotlib", "openpyxl", "pillow", "pooch"),
    *("rich", "sqlalchemy", "typer"),
}
_SECRET_NAME = re.compile(r"(TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|(?<![A-Z])(PASS|AUTH))(?![A-Z])|KEY$")
_URL_PASSWORD = re.compile(r"://[^/:@]*:([^/]+)@")
_SHORTEST_SECRET = 8  # characters. Shorter values, such as "true", turn up in any model
_LABEL_TYPES = {bool: "boolean", int: "long", float: "double", str: "string"}


def save_model(model: State, place: Path) -> None:
    """Write the model's folder, in place of an earlier model there."""
    folder.require_no_loss(place, model.summary)
    reader, info = model.reader, ReaderInfo.of(model.reader)
    try:
        pickled, named = dump_pickle((model.fitted.model, type(reader)))
        fields = json.loads(json.dumps(dataclasses.asdict(reader)))  # type: ignore[call-overload]
    except Exception as error:
        raise BadInput(
            f"The model of {model.summary['method']} cannot be saved ({describe_error(error)}). Keep no open "
            "files, locks or generators in what fit returns, and only what JSON holds in a reader's fields."
        ) from error
    memory = model.memory or Pickled(b"")
    _reject_secrets(
        pickled,
        memory.content,
        json.dumps([fields, model.summary], ensure_ascii=False).encode(errors="replace"),
    )
    named |= memory.modules | {name.partition(".")[0] for name in info.modules}
    found = _find_needs(set(named), info.requires, model.plugins)
    if found.lost:
        warn(
            f"No file was found for {join_words(found.lost)}, so the model loads only where that is imported."
        )
    plugins = {file.module_name: f"{number}/{file.path.name}" for number, file in enumerate(found.plugins, 1)}
    with folder.replace_contents(place) as draft:
        with quiet_mlflow(), tempfile.TemporaryDirectory() as scratch:
            source = shutil.copyfile(loader.__file__, Path(scratch, f"{_LOADER}.py"))
            _write_mlflow_files(draft, source, model.summary, info.inputs, found.requirements)
        (draft / folder.PICKLE).write_bytes(pickled)
        folder.write_scaler(draft, model.fitted.scaler)
        if model.memory:
            (draft / folder.MEMORY).write_bytes(memory.content)
        if model.fitted.calibration:
            folder.write_calibration(draft, model.fitted.calibration)
        for file, name in zip(found.plugins, plugins.values(), strict=True):
            _make_room(draft / folder.PLUGINS / name).write_bytes(file.source)
        for module in found.modules.values():
            for name, path in _list_code(module).items():
                if not path.resolve().is_relative_to(draft.resolve()):
                    shutil.copyfile(path, _make_room(draft / folder.CODE / name))
        with zipfile.ZipFile(
            draft / loader.ARCHIVE, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False
        ) as archive:
            for package in found.ours:
                for name, path in _list_code(package).items():
                    archive.write(path, name)
        more = {
            "reader": fields,
            "inputs": dict(info.inputs),
            "plugins": plugins,
            "modules": list(found.modules),
        }
        folder.write_summary(draft, model.summary | more)
    model.summary.update(folder.read_summary(place))


def _reject_secrets(*contents: bytes) -> None:
    """Refuse to save the value of an environment variable that looks like a secret."""
    for name, value in os.environ.items():
        secrets = _URL_PASSWORD.findall(value)
        if _SECRET_NAME.search(name.upper()) and not os.path.exists(value):
            secrets.append(value)
        encoded = [os.fsencode(secret) for secret in secrets if len(secret) >= _SHORTEST_SECRET]
        if any(secret in content for secret in encoded for content in contents):
            raise BadInput(
                f"The model would hold the secret in the environment variable {name}, so it was not saved. "
                "A class is saved with its attributes and the globals that it uses: read "
                f'os.environ["{name}"] inside the function that needs it. If it is no secret, unset it.'
            )


def _make_room(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _write_mlflow_files(
    draft: Path,
    source: Path,
    summary: Mapping[str, Any],
    inputs: Mapping[str, str],
    requirements: Sequence[str],
) -> None:
    import mlflow.models
    import mlflow.pyfunc

    about = mlflow.models.Model(
        signature=_make_signature(summary, inputs),
        metadata={key: summary[key] for key in ("method", "dataset", "learnt_from")},
    )
    mlflow.pyfunc.save_model(
        str(draft),
        loader_module=_LOADER,
        code_paths=[str(source)],
        mlflow_model=about,
        pip_requirements=list(requirements),
    )


def _make_signature(summary: Mapping[str, Any], inputs: Mapping[str, str]) -> Any:
    import numpy as np
    from mlflow.models import ModelSignature
    from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, Schema, TensorSpec

    columns: list[Any] = [
        ColSpec(_COLUMN_TYPES.get(kind) or AnyType(), name) for name, kind in inputs.items()
    ]
    matrix: list[Any] = [TensorSpec(np.dtype(summary["dtype"]), (-1, summary["features"]))]
    label = ColSpec(_LABEL_TYPES[type(summary["labels"][0])])
    asked = [("confidence", "boolean", False), ("top", "long", 0), ("reject", "boolean", False)]
    return ModelSignature(
        Schema(columns or matrix), Schema([label]), ParamSchema([ParamSpec(*item) for item in asked])
    )


# What a model needs on another machine: libraries to install, and code that no package index has


@dataclasses.dataclass(frozen=True)
class _Needs:
    requirements: Sequence[str]
    ours: Sequence[Path]  # benchkit's own packages
    modules: dict[str, Path]  # the user's, by name
    plugins: Sequence[PluginFile]
    lost: Sequence[str]  # modules that have no file to copy


class _Pickler(cloudpickle.Pickler):
    modules: set[str]

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, type | FunctionType | ModuleType):
            self.modules.add(obj.__name__ if isinstance(obj, ModuleType) else obj.__module__ or "")
        return super().reducer_override(obj)


def dump_pickle(value: object) -> Pickled:
    """Return the value's pickle, and the top-level modules that it names."""
    pickler = _Pickler(stream := io.BytesIO(), protocol=5)
    pickler.modules = set()
    pickler.dump(value)
    return Pickled(stream.getvalue(), frozenset(name.partition(".")[0] for name in pickler.modules))


def _find_needs(named: set[str], extras: Iterable[str], files: Sequence[PluginFile]) -> _Needs:
    """Sort the pickle's modules and the `extras` distributions by how they reach another machine."""
    owners = metadata.packages_distributions()
    points = metadata.distribution(DISTRIBUTION).entry_points.select(group="benchkit")
    ours = {point.module.partition(".")[0] for point in points}
    plugins = [file for file in files if file.module_name in named]
    named = named - ours - sys.stdlib_module_names - {"__main__", ""}

    def is_published(name: str) -> bool:
        return any(map(_is_published, owners.get(name, ())))

    # What the user's own code imports is needed too, though the pickle does not name it.
    if unpublished := [name for name in named if not is_published(name)]:
        named |= list_needs(unpublished, plugins).keys() - ours
    named -= {file.module_name for file in plugins}
    libraries = [_get_name(line) for line in metadata.requires(DISTRIBUTION) or () if "extra" not in line]
    unused = _UNSERVED if "numba" in sys.modules else {*_UNSERVED, "numba"}  # the model has predicted by now
    libraries = [name for name in libraries if name not in unused]
    libraries += [*extras, *(owner for name in named if is_published(name) for owner in owners[name])]
    places = {name: _find_place(name) for name in sorted(named) if not is_published(name)}
    return _Needs(
        sorted({pin for name in libraries if (pin := _pin(name))}),
        [place for name in sorted(ours) if (place := _find_place(name))],
        {name: place for name, place in places.items() if place},
        plugins,
        [name for name, place in places.items() if not place],
    )


def _list_code(place: Path) -> dict[str, Path]:
    """Return a module's or a package's files, by their path from where it is imported."""
    paths = [path for path in sorted(place.rglob("*")) if path.suffix in _CODE] if place.is_dir() else [place]
    return {path.relative_to(place.parent).as_posix(): path for path in paths if path.is_file()}


def _is_published(name: str) -> bool:
    """Whether pip can be expected to find it. What was installed from a folder or a URL says so."""
    found = metadata.distribution(name)
    is_direct = found.read_text("direct_url.json") and "conda" not in (found.read_text("INSTALLER") or "")
    return not is_direct or any(path.suffix in (".so", ".pyd") for path in found.files or ())


def _find_place(name: str) -> Path | None:
    if (spec := locate(name, sys.path)) is None:
        return None
    places = list(spec.submodule_search_locations or [str(spec.origin)] * spec.has_location)
    return Path(places[0]) if places else None


def _get_name(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0]


def _pin(name: str) -> str | None:
    try:
        version = metadata.version(name)
    except metadata.PackageNotFoundError:
        return None
    # Without a local label such as +cpu, which only a special index has.
    return f"{re.sub(r'[_.]', '-', name).lower()}=={version.partition('+')[0]}"
