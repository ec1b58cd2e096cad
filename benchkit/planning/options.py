"""The options of a comparison, the same from the command, from Python and from a config file."""

import math
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from benchkit._utils.notices import join_words, sort_shots, suggest_name
from benchkit.protocols import BadInput, Shots
from benchkit.protocols.basics import Family, Pairs, Spread, Test
from benchkit.registry.parameters import convert, get_parameters
from benchkit.registry.specs import Word, format_label, parse_spec, parse_value, split_list, split_names

LOOKS = (10, 20, 40, 80, 160)  # the numbers of splits at which --splits auto may stop
_ALIASES = {"datasets": "dataset", "plugins": "plugin"}
_NEGATED = {"no_cache": "cache", "no_track": "track"}
_PATH_KEYS = ("test", "labels", "test_labels")  # the parameters of a data set that name a further file
_LONGEST_NAME = 250  # of a run in MLflow
_LEAST = {"splits": 1, "seed": 0, "targets": 1, "jobs": 0, "margin": 0}


@dataclass(frozen=True)
class Options:
    # Names, or from Python the objects themselves.
    methods: tuple[object, ...] = ()
    dataset: tuple[object, ...] = ()
    scenario: object = None
    metrics: tuple[object, ...] = ()
    set: Mapping[str, object] = field(default_factory=dict)
    tune: bool = False
    shots: tuple[Shots, ...] = ()
    splits: int | Literal["auto"] = 10
    seed: int = 0
    classes: tuple[str, ...] = ()
    targets: int | None = None
    alpha: float = 0.05
    pairs: Pairs = "reference"
    family: Family = "overall"
    test: Test | None = None  # None follows the family
    margin: float | None = None
    spread: Spread = "interval"
    rename: Mapping[str, str] = field(default_factory=dict)
    plugin: tuple[Path, ...] = ()
    jobs: int | None = None
    timeout: float | None = None
    scheduler: object = None
    cache: bool = True
    out: Path | None = None
    track: bool = True
    tracking_uri: str | None = None
    experiment: str = "benchkit"
    run_name: str | None = None

    @property
    def rounds(self) -> tuple[int, ...]:
        """The numbers of splits after which the results are looked at."""
        return LOOKS if self.splits == "auto" else (self.splits,)


def gather_options(*layers: Mapping[str, Any]) -> Options:
    """Checked options from layers in which later ones win. A layer's `config` file lies just under it."""
    merged: dict[str, Any] = {}
    for layer in layers:
        given = {key: value for key, value in layer.items() if value is not None}
        config = given.pop("config", None)
        for values in (_read_config(Path(config)) if config else {}, _validate_options(given)):
            merged |= values | {key: merged.get(key, {}) | values.get(key, {}) for key in ("set", "rename")}
    options = Options(**merged)
    if options.splits == "auto" and options.family == "shots":
        raise BadInput(
            "--splits auto stops on the headline tests, which --family shots lacks. Use --family overall."
        )
    return options


def validate_alpha(alpha: float) -> float:
    if not 0 < alpha < 1:
        raise BadInput(f"--alpha must lie between 0 and 1, such as 0.05, not {alpha:g}.")
    return alpha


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
    if key in ("scenario", "scheduler"):
        return value
    if key == "set":
        return _parse_settings(value)
    if key == "rename":
        return _parse_names(value)
    if key == "dataset":
        return tuple(value) if isinstance(value, list | tuple) and not _is_pair(value) else (value,)
    if key in ("methods", "metrics", "shots", "classes"):
        items: list[Any] = []
        for item in value if isinstance(value, list | tuple | range | np.ndarray) else [value]:
            # In a list, a class's name is whole, commas and all.
            whole = not isinstance(item, str) or (key == "classes" and item is not value)
            items += [item] if whole else (split_names if key == "classes" else split_list)(str(item))
        if not items:
            raise BadInput(f"{flag} is empty. Give at least one value, or leave the option out.")
        if key == "shots":
            return validate_shots(items)
        return tuple(map(str, items)) if key == "classes" else tuple(items)
    if isinstance(value, str) and key in (*_LEAST, "alpha", "timeout"):
        value = Word(value)  # a number in quotes
    value = convert(value, annotation, flag)
    if key in _LEAST and value != "auto" and not _LEAST[key] <= value < math.inf:
        raise BadInput(f"{flag} must be at least {_LEAST[key]}, not {value}.")
    if key == "timeout" and not 0 < value < math.inf:
        raise BadInput(f"--timeout must be a number of seconds above 0, not {value:g}.")
    if key in ("experiment", "run_name") and not value.strip():
        raise BadInput(f"{flag} is empty. Give a name, or leave the option out.")
    if key == "run_name" and (len(value) > _LONGEST_NAME or re.search(r"[\x00-\x1f\ud800-\udfff]", value)):
        raise BadInput(f"{flag} must be one line of UTF-8 text, of at most {_LONGEST_NAME} characters.")
    return validate_alpha(value) if key == "alpha" else value


def _is_pair(value: Any) -> bool:
    """Whether this is (X, y) and not two data sets. Only a DataFrame could be either a y or a data set."""
    if len(value) != 2 or not all(
        hasattr(part, "shape") or hasattr(part, "__array__") or isinstance(part, list) for part in value
    ):
        return False
    is_table = hasattr(value[1], "columns") and value[1].shape[1] > 1
    return not is_table or isinstance(value, tuple)


def validate_shots(items: Any) -> tuple[Shots, ...]:
    """Whether 0 and "all" have a meaning is up to the scenario."""
    words = [Word(item) if isinstance(item, str) else item for item in items]
    shots = sort_shots(
        "all" if str(word).strip().lower() == "all" else convert(word, int, "Each value of --shots")
        for word in words
    )
    if shots[0] != "all" and shots[0] < 0:
        raise BadInput(f"Each value of --shots must be at least 1, not {shots[0]}.")
    return tuple(shots)


def _parse_settings(value: Any) -> dict[str, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    settings = {}
    for text in value if isinstance(value, list | tuple) else [value]:
        for item in split_list(str(text)) if "(" not in str(text) else [str(text)]:
            key, equals, typed = item.partition("=")
            if not (key.strip() and equals and typed.strip()):
                raise BadInput(f"--set takes key=value, such as kernel=rbf, not '{item}'.")
            settings[key.strip()] = parse_value(typed)
    return settings


def _parse_names(value: Any) -> dict[str, str]:
    if isinstance(value, Mapping):
        if odd := [str(label) for label, name in value.items() if not isinstance(name, str)]:
            raise BadInput(
                f"rename takes a text for each label, and has none for '{odd[0]}'. "
                'In a config, put both in quotes: "my.csv" = "Mine".'
            )
        return {str(label): name.strip() for label, name in value.items()}
    names = {}
    for text in map(str, value if isinstance(value, list | tuple) else [value]):
        # Both sides may hold an =, but the label only within its brackets.
        signs = (sign.start() for sign in re.finditer("(?<=.)=", text))
        outside = [at for at in signs if sum(map(text[:at].count, "[(")) <= sum(map(text[:at].count, "])"))]
        if not outside:
            raise BadInput(f"--rename takes LABEL=NAME, such as multiple=Ours, not '{text}'.")
        names[text[: outside[0]].strip()] = text[outside[0] + 1 :].strip()
    return names


def _read_config(path: Path) -> dict[str, Any]:
    try:
        content = path.read_bytes()
        encoding = "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        values = _validate_options(tomllib.loads(content.decode(encoding)))
    except OSError as error:
        raise BadInput(f"Cannot read the config {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise BadInput(f"The config {path} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise BadInput(
            f'The config {path} is not TOML: {error}. Write lines such as methods = ["a", "b"].'
        ) from error
    except BadInput as error:
        raise BadInput(f"In the config {path}: {error}") from error
    # Input files are found beside the config, wherever the command is run.
    if "plugin" in values:
        values["plugin"] = tuple(path.parent / plugin.expanduser() for plugin in values["plugin"])
    if "dataset" in values:
        values["dataset"] = tuple(_find_beside(path.parent, str(spec)) for spec in values["dataset"])
    return values


def _find_beside(folder: Path, spec: str) -> str:
    """The spec with its own path, and those among its parameters, taken from the folder if they are there."""
    if folder == Path():
        return spec
    name, given = parse_spec(spec)
    moved = {key: _move_paths(folder, value) for key, value in given.items() if key.lower() in _PATH_KEYS}
    if given | moved != given:
        spec = format_label(name, given | moved)
    return os.path.join(folder, spec) if os.path.isfile(folder / name) else spec


def _move_paths(folder: Path, value: object) -> object:
    if isinstance(value, list):
        return [_move_paths(folder, item) for item in value]
    if isinstance(value, Word) and not os.path.isabs(value.text) and os.path.isfile(folder / value.text):
        return str(folder / value.text)
    return value
