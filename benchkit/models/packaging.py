"""Writing a model as MLflow knows it."""

import dataclasses
import json
import shutil
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from benchkit._utils.notices import describe_error, join_words, warn
from benchkit.models import folder, loader, needs
from benchkit.models.model import Model
from benchkit.protocols import BadInput
from benchkit.registry.files import PluginFile
from benchkit.registry.info import ReaderInfo
from benchkit.tracking.models import prepare_saving

# Python keeps the first module of a name, so a loader that behaves otherwise needs another.
_LOADER = "benchkit_loader_1"
_COLUMN_TYPES = {"float": "double", "text": "string", "bytes": "binary"}
_LABEL_TYPES = {bool: "boolean", int: "long", float: "double", str: "string"}


def save_model(model: Model, place: Path, files: Sequence[PluginFile]) -> None:
    reader, info = model._reader, ReaderInfo.of(model._reader)
    try:
        pickled, named = needs.dump_pickle((model._fitted.model, type(reader)))
        fields = json.loads(json.dumps(dataclasses.asdict(reader)))  # type: ignore[call-overload]
    except Exception as error:
        raise BadInput(
            f"The model of {model.summary['method']} cannot be saved ({describe_error(error)}). Keep no open "
            "files, locks or generators in what fit returns, and only what JSON holds in a reader's fields."
        ) from error
    found = needs.find_needs(named, info.requires, files)
    if found.lost:
        warn(
            f"No file was found for {join_words(found.lost)}, so the model loads only where that is imported."
        )
    plugins = {file.module_name: f"{number}/{file.path.name}" for number, file in enumerate(found.plugins, 1)}
    with folder.replace_contents(place) as draft:
        with prepare_saving():
            _write_mlflow_files(draft, model.summary, info.inputs, found.requirements)
        (draft / folder.PICKLE).write_bytes(pickled)
        folder.write_scaler(draft, model._fitted.scaler)
        for file, name in zip(found.plugins, plugins.values(), strict=True):
            _make_room(draft / folder.PLUGINS / name).write_bytes(file.source)
        for module in found.modules.values():
            for name, path in needs.list_code(module).items():
                if not path.resolve().is_relative_to(draft.resolve()):
                    shutil.copyfile(path, _make_room(draft / folder.CODE / name))
        with zipfile.ZipFile(
            draft / loader.ARCHIVE, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False
        ) as archive:
            for package in found.ours:
                for name, path in needs.list_code(package).items():
                    archive.write(path, name)
        more = {"reader": fields, "plugins": plugins, "modules": list(found.modules)}
        folder.write_summary(draft, model.summary | more)
    model.summary.update(folder.read_summary(place))


def _make_room(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _write_mlflow_files(
    draft: Path, summary: Mapping[str, Any], inputs: Mapping[str, str], requirements: Sequence[str]
) -> None:
    import mlflow.models
    import mlflow.pyfunc

    source = shutil.copyfile(loader.__file__, draft.with_name(f"{_LOADER}.py"))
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
    from mlflow.types.schema import AnyType, ColSpec, Schema, TensorSpec

    columns: list[Any] = [
        ColSpec(_COLUMN_TYPES.get(kind) or AnyType(), name) for name, kind in inputs.items()
    ]
    matrix: list[Any] = [TensorSpec(np.dtype(np.float64), (-1, summary["features"]))]
    label = ColSpec(_LABEL_TYPES[type(summary["labels"][0])])
    return ModelSignature(Schema(columns or matrix), Schema([label]))
