"""A model's folder. What is written here is stored data: see `FORMAT`."""

import json
import pickle
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from benchkit._utils import folders
from benchkit._utils.notices import describe_error, join_words, locate_error, say, warn
from benchkit.fitting.confidence import Calibration, Moments
from benchkit.fitting.lifecycle import Fitted, Memory
from benchkit.fitting.problems import Prediction
from benchkit.fitting.scaling import Scaler
from benchkit.models.migrations import RenamingUnpickler
from benchkit.models.state import Pickled, State, fold_label
from benchkit.protocols import BadInput
from benchkit.registry.discovery import PluginFile

# Raise it when an earlier release would misread a new folder, and keep reading the earlier ones.
FORMAT = 2
SUMMARY, PICKLE, SCALING, CODE, PLUGINS = "model.json", "model.pkl", "scaling.npz", "code", "plugins"
MEMORY, CALIBRATION = "memory.pkl", "calibration.npz"
_MARK = "benchkit model"
_KEYS = ("method", "chosen", "transductive", "features", "dtype", "classes", "labels", "tasks", "reader")
# What Python, MLflow and file managers leave in a folder.
_LITTER = {"__pycache__", "registered_model_meta", ".DS_Store", "Thumbs.db"}


def write_summary(place: Path, summary: Mapping[str, Any]) -> None:
    """Write model.json. It comes last, since it lists the other files."""
    whole = {"kind": _MARK, **summary, "files": sorted([*_list_files(place), SUMMARY])}
    lines = [f" {json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}" for key, value in whole.items()]
    (place / SUMMARY).write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8", "backslashreplace")


def write_scaler(place: Path, scaler: Scaler) -> None:
    np.savez(place / SCALING, **{name: value for name, value in vars(scaler).items() if value is not None})


def write_calibration(place: Path, calibration: Calibration) -> None:
    values = asdict(calibration)
    values |= values.pop("moments")
    np.savez(place / CALIBRATION, **{name: value for name, value in values.items() if value is not None})


def _read_calibration(path: Path) -> Calibration:
    with np.load(path, allow_pickle=False) as stored:
        moments = Moments(*(stored[name] for name in ("classes", "counts", "means", "scatter", "widths")))
        rest = {name: stored[name] for name in stored if name not in vars(moments)}
    values = {name: array if array.ndim else array.item() for name, array in rest.items()}
    return Calibration(moments, sharpness=values.pop("sharpness", None), **values)


def read_summary(place: Path) -> dict[str, Any]:
    """Read model.json. Raise `BadInput` if it is missing, damaged or of a later format."""
    if not place.is_dir():
        cause = "is a file" if place.exists() else "does not exist"
        raise BadInput(f"The model {place} {cause}. Give the folder that `benchkit fit --out` wrote.")
    folders.recover(place)
    try:
        summary = json.loads((place / SUMMARY).read_bytes())
    except FileNotFoundError:
        summary = None
    except OSError as error:
        raise BadInput(f"Cannot read {place / SUMMARY}: {error.strerror}.") from error
    except ValueError as error:
        raise _damaged(place, SUMMARY, error) from error
    if not isinstance(summary, dict) or summary.get("kind") != _MARK:
        raise BadInput(f"{place} is no model of benchkit's. Give the folder that `benchkit fit --out` wrote.")
    if isinstance(summary.get("format"), int) and summary["format"] > FORMAT:
        raise BadInput(
            f"The model {place} has format {summary['format']}, and this release reads up to {FORMAT}. "
            f"Upgrade benchkit to {summary.get('version', 'a later release')}, which wrote it."
        )
    if lacking := [key for key in ("format", *_KEYS, "plugins", "modules", "files") if key not in summary]:
        raise _damaged(place, SUMMARY, KeyError(lacking[0]))
    return summary


def read_state(place: Path) -> State:
    """Load a model. This runs the code in the folder."""
    summary, name = read_summary(place), SCALING
    try:
        with np.load(place / SCALING, allow_pickle=False) as arrays:
            scaler = Scaler(**{**arrays, "unit_rows": bool(arrays["unit_rows"])})
        calibration = _read_calibration(place / name) if (name := CALIBRATION) in summary["files"] else None
        memory = Pickled((place / name).read_bytes()) if (name := MEMORY) in summary["files"] else None
    except Exception as error:
        raise _damaged(place, name, error) from error
    try:
        plugins = _load_code(place.absolute(), summary)
        with warnings.catch_warnings(record=True) as caught, (place / PICKLE).open("rb") as stream:
            warnings.simplefilter("always", UserWarning)
            model, reader_class = RenamingUnpickler(stream).load()
        reader = reader_class(**summary["reader"])
    except BadInput:
        raise
    except (OSError, EOFError, pickle.UnpicklingError) as error:
        raise _damaged(place, Path(getattr(error, "filename", None) or PICKLE).name, error) from error
    except Exception as error:
        raise BadInput(
            f"The model {place} does not load here: {locate_error(error)}. Install what it was fitted with: "
            f"pip install -r {place / 'requirements.txt'}"
        ) from error
    if messages := [str(item.message) for item in caught if issubclass(item.category, UserWarning)]:
        hint = f"{place / 'requirements.txt'} has the versions that the model was fitted with."
        warn(f"{' '.join(messages[0].split()).partition('. ')[0].rstrip('.')}. {hint}")
    fitted = Fitted(scaler, model, np.array(summary["classes"]), Memory(), Prediction(), calibration)
    return State(fitted, reader, summary, memory, plugins)


def _load_code(place: Path, summary: Mapping[str, Any]) -> list[PluginFile]:
    code, plugins = place / CODE, []
    for name in summary["modules"]:
        saved = next(
            (path for path in (code / f"{name}.py", code / name / "__init__.py") if path.is_file()), None
        )
        loaded = Path(getattr(sys.modules.get(name), "__file__", None) or "")
        if saved and loaded.is_file() and loaded.read_bytes() != saved.read_bytes():
            raise BadInput(
                f"The model has its own copy of {name}, but the one in {loaded} is imported already and "
                "differs, so its predictions may too. Load the model in a new process."
            )
    if summary["modules"] and str(code) not in sys.path:
        sys.path.insert(0, str(code))
    for module, name in summary["plugins"].items():
        path = place / PLUGINS / name
        # Under the name that the pickle knows, even if a copy has changed the file's line ends.
        plugins.append(PluginFile(path, path.read_bytes()))
        sys.modules[module] = plugins[-1].load()
    return plugins


def _damaged(place: Path, name: str, error: Exception) -> BadInput:
    cause = "missing" if isinstance(error, FileNotFoundError) else f"damaged ({describe_error(error)})"
    return BadInput(f"In the model {place}, {name} is {cause}. Copy the whole folder again, or fit it anew.")


def _list_files(place: Path) -> Iterator[str]:
    """Yield the relative paths of the files and folders in a model."""
    for path in place.rglob("*"):
        parts = path.relative_to(place).parts
        if not (_LITTER.intersection(parts) or parts[0].startswith(folders.STATE)):
            yield "/".join(parts)


def require_ours(place: Path) -> None:
    """Reject a folder that holds anything but an earlier model, which alone may be replaced."""
    if place.exists() and not place.is_dir():
        raise BadInput(f"--out {place} is a file, and a model is a folder. Give another name.")
    folders.recover(place)
    try:
        summary = json.loads((place / SUMMARY).read_bytes())
        ours = set(summary["files"]) if summary["kind"] == _MARK else set()
    except (OSError, ValueError, TypeError, KeyError):
        ours = set()
    if foreign := next((name for name in _list_files(place) if name not in ours), None):
        hint = "Move it, or give" if ours else "Give"
        raise BadInput(
            f"{place / foreign} is not part of a benchkit model, and a model takes the whole folder. "
            f"{hint} --out a new or empty folder."
        )
    changed = folders.read_hashes(place).keys() - set(folders.list_unedited(place))
    if edited := sorted(name for name in changed if (place / name).exists()):
        raise BadInput(
            f"{place / edited[0]} was edited, and would be replaced. Move it, or give --out another folder."
        )


def require_no_loss(place: Path, summary: Mapping[str, Any]) -> None:
    """Reject a model that would replace one of the same features, and lose some of its classes."""
    try:
        earlier = read_summary(place)
    except BadInput:
        return
    kept = {fold_label(str(label)) for label in summary["labels"]}
    lost = [f"'{label}'" for label in earlier["labels"] if fold_label(str(label)) not in kept]
    if lost and earlier["features"] == summary["features"]:
        raise BadInput(
            f"The model in {place} knows {join_words(lost, most=3)}, which this one would not. To add "
            f"classes, use `benchkit update`. Otherwise give --out another folder, or delete {place} first."
        )


@contextmanager
def replace_contents(place: Path) -> Iterator[Path]:
    """Yield an empty draft folder, which takes the place of an earlier model only once it is whole."""
    names = [path.relative_to(place) for path in place.rglob("*")]
    earlier = [name.as_posix() for name in names if name.parts[0] != folders.STATE]
    with folders.replace_files(place, disposable=earlier) as draft:
        yield draft
        require_ours(place)  # again, since the fit may have taken hours
    if SUMMARY in earlier:
        say(f"The earlier model in {place} was replaced.")
