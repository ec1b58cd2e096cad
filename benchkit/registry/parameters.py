"""A class's parameters, and turning typed words into values that fit their annotations."""

import inspect
import itertools
import math
import numbers
import sys
import types
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from benchkit._utils.notices import describe_error, join_words, suggest_name
from benchkit.protocols import BadInput
from benchkit.registry.ranges import check_ranges
from benchkit.registry.specs import Word, format_value

REQUIRED = inspect.Parameter.empty
_MOST_COMBINATIONS = 10_000
_SEQUENCES = (tuple, list, Sequence)
_CONSTANTS = {"none": None, "true": True, "false": False}
_KINDS = {int: "a whole number", float: "a number", str: "text", bool: "true or false", Path: "a path"}


@dataclass(frozen=True)
class Parameter:
    annotation: Any
    default: Any


def get_parameters(cls: type, given: Iterable[str] = ()) -> dict[str, Parameter]:
    """An estimator that takes any keyword also has those that are `given`."""
    factories = {field.name: field.default_factory for field in fields(cls)} if is_dataclass(cls) else {}
    found = {}
    for name, parameter in inspect.signature(cls).parameters.items():
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            default = factory() if callable(factory := factories.get(name)) else parameter.default
            found[name] = Parameter(_resolve_annotation(cls, name, parameter.annotation), default)
        elif hasattr(cls, "get_params") and all(known.default is not REQUIRED for known in found.values()):
            # An estimator such as XGBoost's hands **kwargs to its parents, and only it knows their names.
            found = {
                key: Parameter(Any, value) for key, value in cls().get_params(deep=False).items()
            } | found
            found |= {key: Parameter(Any, None) for key in given if match_key(key, found) is None}
    return found


def _resolve_annotation(cls: type, name: str, annotation: Any) -> Any:
    if annotation is REQUIRED:
        return Any
    bases = getattr(cls, "__mro__", ())  # a function has none
    owner = next((base for base in bases if name in inspect.get_annotations(base)), cls)
    holder = types.SimpleNamespace(__annotations__={name: annotation})
    try:
        return get_type_hints(holder, vars(sys.modules[owner.__module__]))[name]
    except Exception:  # a name that only type checkers see
        return Any


def _list_options(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, types.UnionType) else (annotation,)


def _is_sequence(annotation: Any) -> bool:
    return (get_origin(annotation) or annotation) in _SEQUENCES


def parse_literal(value: Any) -> Any:
    """What a word most plainly means: a constant, a number, or else text."""
    if isinstance(value, list | tuple):
        return type(value)(map(parse_literal, value))
    if not isinstance(value, Word):
        return value
    if not value.quote:
        if value.text.lower() in _CONSTANTS:
            return _CONSTANTS[value.text.lower()]
        for number in (int, float):
            try:
                return number(value.text)
            except ValueError:
                continue
    return value.text


def _coerce(value: Any, annotation: Any) -> Any:
    """The value as this one type, or REQUIRED if it is not one."""
    plain = parse_literal(value)
    text = value.text if isinstance(value, Word) else value
    is_number = isinstance(plain, numbers.Real) and not isinstance(plain, bool) and not math.isnan(plain)
    if get_origin(annotation) is Literal:
        wanted = str(text).lower()
        return next((option for option in get_args(annotation) if str(option).lower() == wanted), REQUIRED)
    if _is_sequence(annotation):
        inner = (get_args(annotation) or (Any,))[0]
        items = [
            _convert_or_refuse(item, inner)
            for item in (value if isinstance(value, list | tuple) else [value])
        ]
        container = list if (get_origin(annotation) or annotation) is list else tuple
        return REQUIRED if any(item is REQUIRED for item in items) else container(items)
    if annotation is types.NoneType:
        return None if plain is None else REQUIRED
    if annotation is bool:
        return plain if isinstance(plain, bool) else REQUIRED
    if annotation is int:
        return int(plain) if is_number and math.isfinite(plain) and plain == int(plain) else REQUIRED
    if annotation is float:
        return float(plain) if is_number else REQUIRED
    if annotation in (str, Path):
        return annotation(text) if isinstance(text, str | Path) else REQUIRED
    return plain


def _convert_or_refuse(value: Any, annotation: Any) -> Any:
    # The narrowest reading wins: 3 is a number before it is text, and one value before it is a list.
    order = {types.NoneType: 0, bool: 0, int: 1, float: 2, str: 4, Path: 4}
    for option in sorted(
        _list_options(annotation), key=lambda kind: 5 if _is_sequence(kind) else order.get(kind, 3)
    ):
        if (fitted := _coerce(value, option)) is not REQUIRED:
            return fitted
    return REQUIRED


def describe_type(annotation: Any) -> str:
    if len(options := _list_options(annotation)) > 1:
        return join_words((describe_type(option) for option in options if option is not types.NoneType), "or")
    if get_origin(annotation) is Literal:
        return join_words(get_args(annotation), "or")
    if _is_sequence(annotation):
        return f"a list (each {describe_type((get_args(annotation) or (Any,))[0])})"
    return _KINDS.get(annotation, "a value")


def convert(value: Any, annotation: Any, what: str) -> Any:
    converted = _convert_or_refuse(value, annotation)
    if converted is REQUIRED:
        raise BadInput(f"{what} must be {describe_type(annotation)}, not '{format_value(value)}'.")
    return converted


def match_key(key: str, known: Mapping[str, Any]) -> str | None:
    """The parameter that a key names: exactly, or else ignoring case and hyphens."""
    if key in known:
        return key
    return next((name for name in known if name.lower() == key.lower().replace("-", "_")), None)


def name_values(title: str, known: Mapping[str, Parameter], given: Mapping[str, Any]) -> dict[str, Any]:
    """The given values under their parameters' own names."""
    values = {}
    for key, value in given.items():
        if (name := match_key(key, known)) is None:
            choice = f"Its parameters are {join_words(known)}." if known else "It takes no parameters."
            raise BadInput(f"{title} has no parameter '{key}'.{suggest_name(key, known)} {choice}")
        values[name] = value
    return values


def sweep(known: Mapping[str, Parameter], values: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Every combination of the listed values. A parameter that takes a list is swept by a list of lists."""
    choices = {}
    for name, value in values.items():
        swept = isinstance(value, list)
        if swept and any(map(_is_sequence, _list_options(known[name].annotation))):
            swept = any(isinstance(item, list | tuple) for item in value)
        if swept and not value:
            raise BadInput(f"{name}=[] lists no value. Give at least one.")
        choices[name] = value if swept else [value]
    return combine_values(choices)


def combine_values(choices: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    if (count := math.prod(map(len, choices.values()))) > _MOST_COMBINATIONS:
        raise BadInput(
            f"The lists of values make {count:,} combinations, and the limit is {_MOST_COMBINATIONS:,}. "
            "List fewer."
        )
    return [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]


def build(cls: type, title: str, values: Mapping[str, Any], *first: Any) -> Any:
    """An instance of a plugin class, with any fault in its parameters as one message."""
    known = dict(list(get_parameters(cls, values).items())[len(first) :])
    values = name_values(title, known, values)
    if missing := [name for name in known if known[name].default is REQUIRED and name not in values]:
        raise BadInput(f"{title} needs {join_words(missing)}. Write it as {title}[{missing[0]}=...].")
    arguments = {
        name: convert(value, known[name].annotation, f"{title}: {name}") for name, value in values.items()
    }
    try:
        instance = cls(*first, **arguments)
        if isinstance(cls, type):  # else a function, which may return anything
            check_ranges(instance, bounded_only=True)
        return instance
    except Exception as error:
        raise BadInput(
            f"{title}: {error if isinstance(error, ValueError) else describe_error(error)}"
        ) from error


def get_values(instance: Any) -> dict[str, Any]:
    return {
        name: getattr(instance, name) for name in get_parameters(type(instance)) if hasattr(instance, name)
    }
