"""The options of a comparison, the same from the command, from Python and from a config file."""

import os
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Gt, Le, Lt

from benchkit._utils.notices import format_bytes, join_words, sort_shots, suggest_name
from benchkit.protocols import BadInput, Shots
from benchkit.protocols.basics import Family, Pairs, Spread, Test
from benchkit.registry.discovery import PluginFile, Registry
from benchkit.registry.parameters import Count, NonNegative, NonNegativeInt, Positive, convert, get_parameters
from benchkit.registry.specs import Word, format_label, parse_spec, parse_value, split_list, split_names

LOOKS = (10, 20, 40, 80, 160)  # the numbers of splits at which --splits auto may stop
_ALIASES = {"datasets": "dataset", "plugins": "plugin"}
_NEGATED = {"no_cache": "cache", "no_track": "track"}
# The parameters of a data set that are paths. Any other may name a file, if its value has an extension.
_PATH_KEYS = ("test", "labels", "test_labels", "test_subject", "names", "files", "folder", "backbone")
_SHOTS = NonNegativeInt | Literal["all"]
_MAX_SPLITS, _MAX_JOBS, _MAX_ITEMS, _MAX_CONFIG_BYTES = 100_000, 1024, 100_000, 10_000_000
_LONGEST_NAME = 250  # of a run in MLflow
_TEXTS = ("plugin", "out", "tracking_uri", "experiment", "run_name")  # where "none" is a name like any other


@dataclass(frozen=True)
class Options:
    """The checked options. From Python, plugins may be given as objects in place of names."""

    methods: tuple[object, ...] = ()
    dataset: tuple[object, ...] = ()
    scenario: object = None
    metrics: tuple[object, ...] = ()
    set: Mapping[str, object] = field(default_factory=dict)
    tune: bool = False
    selection: Literal["cautious", "best"] = "cautious"
    shots: tuple[Shots, ...] = ()
    splits: Annotated[Count, Le(_MAX_SPLITS)] | Literal["auto"] = 10
    seed: NonNegativeInt = 0
    classes: tuple[str, ...] = ()
    targets: Count | None = None
    alpha: Annotated[float, Gt(0), Lt(1)] = 0.05
    pairs: Pairs = "reference"
    family: Family = "overall"
    test: Test | None = None  # None follows the family
    margin: NonNegative | None = None
    spread: Spread = "interval"
    rename: Mapping[str, str] = field(default_factory=dict)
    plugin: tuple[Path, ...] = ()
    jobs: Annotated[NonNegativeInt, Le(_MAX_JOBS)] | None = None
    timeout: Positive | None = None
    scheduler: object = None
    cache: bool = True
    out: Path | None = None
    track: bool = True
    tracking_uri: str | None = None
    experiment: str = "benchkit"
    run_name: str | None = None

    @property
    def rounds(self) -> tuple[int, ...]:
        """The numbers of splits after which the results are analysed."""
        return LOOKS if self.splits == "auto" else (self.splits,)


def gather_options(*layers: Mapping[str, Any]) -> Options:
    """Merge and check layers of options. Later layers win, and a layer wins over its `config` file."""
    merged: dict[str, Any] = {}
    for layer in layers:
        given = {key: value for key, value in layer.items() if value is not None}
        config = given.pop("config", None)
        for values in (_read_config(Path(config)) if config else {}, _validate_options(given)):
            merged |= values | {key: merged.get(key, {}) | values.get(key, {}) for key in ("set", "rename")}
    options = Options(**merged)
    if options.splits == "auto" and options.family == "shots":
        raise BadInput(
            "--splits auto stops on the overall tests, which --family shots lacks. Use --family overall."
        )
    return options


def _validate_options(given: Mapping[str, Any]) -> dict[str, Any]:
    known = get_parameters(Options)
    values: dict[str, Any] = {}
    for typed, value in given.items():
        key = typed.replace("-", "_")
        key = _ALIASES.get(key, key)
        if key in _NEGATED:
            key, value = _NEGATED[key], not convert(value, bool, typed)
        if key not in known:
            raise BadInput(
                f"There is no option '{typed}'.{suggest_name(key, known)} The options are "
                f"{join_words(known)}."
            )
        values[key] = _validate_value(key, value, known[key].annotation)
    return values


def _validate_value(key: str, value: Any, annotation: Any) -> Any:
    flag = "--" + key.replace("_", "-")
    if key in _PARSERS:
        if key != "dataset" and isinstance(value, list | tuple | range) and value[_MAX_ITEMS:]:
            raise BadInput(f"{flag} takes at most {_MAX_ITEMS:,} values. List fewer.")
        value = _PARSERS[key](value)
        if value == () and key != "dataset":
            raise BadInput(f"{flag} is empty. Give at least one value, or leave the option out.")
        return value
    if annotation is object:
        return value
    value = convert(Word(value) if isinstance(value, str) and key not in _TEXTS else value, annotation, flag)
    if key in ("experiment", "run_name") and not value.strip():
        raise BadInput(f"{flag} is empty. Give a name, or leave the option out.")
    if key == "run_name" and (len(value) > _LONGEST_NAME or re.search(r"[\x00-\x1f\ud800-\udfff]", value)):
        raise BadInput(f"{flag} must be one line of UTF-8 text, of at most {_LONGEST_NAME} characters.")
    return value


def _as_sequence(value: Any) -> Sequence[Any]:
    return list(value) if isinstance(value, list | tuple | range | np.ndarray) else [value]


def _split_items(value: Any) -> tuple[Any, ...]:
    """Flatten one item or several, each of which may be a text with commas."""
    groups = (split_list(str(item)) if isinstance(item, str) else [item] for item in _as_sequence(value))
    return tuple(item for group in groups for item in group)


def _parse_classes(value: Any) -> tuple[str, ...]:
    """Split a text at its commas. In a list, a class's name is whole, commas and all."""
    return tuple(map(str, split_names(value) if isinstance(value, str) else _as_sequence(value)))


def _parse_datasets(value: Any) -> tuple[object, ...]:
    return tuple(value) if isinstance(value, list | tuple) and not _is_pair(value) else (value,)


def _is_pair(value: Any) -> bool:
    """Return whether this is (X, y), not two data sets. Only a DataFrame could be a y or a data set."""
    if len(value) != 2 or not all(
        hasattr(part, "shape") or hasattr(part, "__array__") or isinstance(part, list) for part in value
    ):
        return False
    is_table = hasattr(value[1], "columns") and value[1].shape[1] > 1
    return not is_table or isinstance(value, tuple)


def validate_shots(value: Any) -> tuple[Shots, ...]:
    """Return the numbers of shots, sorted. Whether 0 and "all" have a meaning is up to the scenario."""
    words = [Word(item) if isinstance(item, str) else item for item in _split_items(value)]
    return tuple(sort_shots(convert(word, _SHOTS, "Each value of --shots") for word in words))


def _parse_settings(value: Any) -> dict[str, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    settings = {}
    for text in map(str, _as_sequence(value)):
        for item in [text] if "(" in text else split_list(text):
            key, equals, typed = item.partition("=")
            if not (key.strip() and equals and typed.strip()):
                raise BadInput(f"--set takes key=value, such as kernel=rbf, not '{item}'.")
            settings[key.strip()] = parse_value(typed)
    return settings


def _parse_names(value: Any) -> dict[str, str]:
    if isinstance(value, Mapping):
        if unnamed := [label for label, name in value.items() if not isinstance(name, str)]:
            raise BadInput(
                f"rename takes a text for each label, and has none for '{unnamed[0]}'. "
                'In a config, put both in quotes: "my.csv" = "Mine".'
            )
        return {str(label): name.strip() for label, name in value.items()}
    names = {}
    for text in map(str, _as_sequence(value)):
        # Both sides may hold an =, but the label only within its brackets.
        signs = (sign.start() for sign in re.finditer("(?<=.)=", text))
        outside = [at for at in signs if sum(map(text[:at].count, "[(")) <= sum(map(text[:at].count, "])"))]
        if not outside:
            raise BadInput(f"--rename takes LABEL=NAME, such as multiple=Ours, not '{text}'.")
        names[text[: outside[0]].strip()] = text[outside[0] + 1 :].strip()
    return names


# The options that have a notation of their own. The others are converted by their annotations.
_PARSERS: dict[str, Callable[[Any], Any]] = {
    "methods": _split_items,
    "metrics": _split_items,
    "shots": validate_shots,
    "classes": _parse_classes,
    "dataset": _parse_datasets,
    "set": _parse_settings,
    "rename": _parse_names,
}


def _read_config(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as stream:
            content = stream.read(_MAX_CONFIG_BYTES + 1)
        if len(content) > _MAX_CONFIG_BYTES:
            raise BadInput(f"a config has at most {format_bytes(_MAX_CONFIG_BYTES)}. Give data to --dataset.")
        encoding = "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        values = _validate_options(tomllib.loads(content.decode(encoding)))
    except OSError as error:
        raise BadInput(f"Cannot read the config {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise BadInput(f"The config {path} is not UTF-8 text. Save it as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(
            f'The config {path} is not TOML: {error}. Write lines such as methods = ["a", "b"].'
        ) from error
    except BadInput as error:
        raise BadInput(f"In the config {path}: {error}") from error
    # Input files are found beside the config, wherever the command is run.
    if "plugin" in values:
        pairs = ((path.parent / plugin.expanduser(), plugin) for plugin in values["plugin"])
        values["plugin"] = tuple(
            typed if typed.exists() and not beside.exists() else beside for beside, typed in pairs
        )
    if "dataset" in values and path.parent != Path():
        plugins = values.get("plugin", ())
        values["dataset"] = tuple(_find_beside(path.parent, str(spec), plugins) for spec in values["dataset"])
    return values


def _find_beside(folder: Path, spec: str, plugins: Sequence[Path]) -> str:
    """Point a data set's path, and those among its parameters, into the folder, if they exist there."""
    name, given = parse_spec(spec)
    moved = {
        key: _move_paths(folder, value, key.lower() in _PATH_KEYS)
        for key, value in given.items()
        if key.lower() != "ignore"
    }
    if given | moved != given:
        spec = format_label(name, given | moved)
    # A folder that is called as a registered data set is, such as one for its results, does not hide it.
    if os.path.isdir(folder / name) and Registry(map(PluginFile.read, plugins)).datasets.get(name):
        return spec
    return os.path.join(folder, spec) if os.path.exists(folder / name) else spec


def _move_paths(folder: Path, value: object, is_path: bool) -> object:
    if isinstance(value, list):
        return [_move_paths(folder, item, is_path) for item in value]
    if isinstance(value, Word) and not os.path.isabs(value.text):
        path = folder / value.text
        if os.path.exists(path) if is_path else path.suffix and os.path.isfile(path):
            return str(path)
    return value
