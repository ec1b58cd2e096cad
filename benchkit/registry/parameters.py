"""A class's parameters: reading them, converting values to their annotations, and checking their ranges."""

import inspect
import itertools
import math
import sys
import types
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from functools import lru_cache, partial
from numbers import Integral, Real
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

from annotated_types import Ge, Gt, Le

from benchkit._utils.notices import describe_error, join_words, suggest_name
from benchkit.protocols import BadInput
from benchkit.registry.specs import Word, format_value, parse_literal

Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]
Fraction = Annotated[float, Ge(0), Le(1)]
Share = Annotated[float, Gt(0), Le(1)]
Count = Annotated[int, Ge(1)]
NonNegativeInt = Annotated[int, Ge(0)]

REQUIRED = inspect.Parameter.empty
_MOST_COMBINATIONS = 10_000
_SEQUENCES = (tuple, list, Sequence)
_BOUNDS = {"gt": "above", "ge": "of at least", "lt": "below", "le": "of at most"}
# The narrowest reading wins: 3 is a number before it is text, and one value before it is a list.
_READING_ORDER = (types.NoneType, bool, int, float, Literal, Any, str, Path, *_SEQUENCES)


@dataclass(frozen=True)
class Parameter:
    annotation: Any
    default: Any


def get_parameters(cls: type, given: Iterable[str] = ()) -> dict[str, Parameter]:
    """Return the parameters of a class or a function. An estimator with **kwargs also has those `given`."""
    factories = {field.name: field.default_factory for field in fields(cls)} if is_dataclass(cls) else {}
    found = {}
    for name, parameter in inspect.signature(cls).parameters.items():
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            default = factory() if callable(factory := factories.get(name)) else parameter.default
            found[name] = Parameter(_resolve_annotation(cls, parameter), default)
        elif hasattr(cls, "get_params") and all(known.default is not REQUIRED for known in found.values()):
            # An estimator such as XGBoost's hands **kwargs to its parents, and only it knows their names.
            inherited = {key: Parameter(Any, value) for key, value in cls().get_params(deep=False).items()}
            found = inherited | found
            found |= {key: Parameter(Any, None) for key in given if match_key(key, found) is None}
    return found


def _resolve_annotation(cls: type, parameter: inspect.Parameter) -> Any:
    """Evaluate an annotation in the module that wrote it: that of the dataclass field, or of `__init__`."""
    if parameter.annotation is REQUIRED:
        return Any
    bases = getattr(cls, "__mro__", ())  # a function has none
    owners = [base for base in bases if parameter.name in inspect.get_annotations(base)]
    owners += [*(base for base in bases if "__init__" in vars(base)), cls]
    scope = getattr(sys.modules.get(owners[0].__module__), "__dict__", {})
    holder = types.SimpleNamespace(__annotations__={parameter.name: parameter.annotation})
    try:
        return get_type_hints(holder, scope, include_extras=True)[parameter.name]
    except Exception:  # a name that only type checkers see
        return Any


def get_values(instance: Any) -> dict[str, Any]:
    """Return the values of the parameters that an instance keeps as attributes."""
    return {
        name: getattr(instance, name) for name in get_parameters(type(instance)) if hasattr(instance, name)
    }


def match_key(key: str, known: Mapping[str, Any]) -> str | None:
    """Return the parameter that a key names: exactly, or else ignoring case and hyphens."""
    if key in known:
        return key
    return next((name for name in known if name.lower() == key.lower().replace("-", "_")), None)


def name_values(title: str, known: Mapping[str, Parameter], given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the given values under their parameters' exact names."""
    values = {}
    for key, value in given.items():
        if (name := match_key(key, known)) is None:
            choice = f"Its parameters are {join_words(known)}." if known else "It takes no parameters."
            raise BadInput(f"{title} has no parameter '{key}'.{suggest_name(key, known)} {choice}")
        values[name] = value
    return values


def sweep(known: Mapping[str, Parameter], values: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return each combination of listed values. A parameter that takes a list is swept by a list of lists."""
    choices = {}
    for name, value in values.items():
        swept = isinstance(value, list)
        if swept and any(option.kind in _SEQUENCES for option in _list_options(known[name].annotation)):
            swept = any(isinstance(item, list | tuple) for item in value)
        if swept and not value:
            raise BadInput(f"{name}=[] lists no value. Give at least one.")
        choices[name] = value if swept else [value]
    return combine_values(choices)


def combine_values(choices: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    """Return the points of a grid."""
    if (count := math.prod(map(len, choices.values()))) > _MOST_COMBINATIONS:
        raise BadInput(
            f"The lists of values make {count:,} combinations, and the limit is {_MOST_COMBINATIONS:,}. "
            "List fewer."
        )
    return [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]


def build(cls: type, title: str, values: Mapping[str, Any], *first: Any) -> Any:
    """Call a class with the converted values, after any positional ones. Any error becomes one message."""
    known = dict(list(get_parameters(cls, values).items())[len(first) :])
    values = name_values(title, known, values)
    if missing := [name for name in known if known[name].default is REQUIRED and name not in values]:
        raise BadInput(f"{title} needs {join_words(missing)}. Write it as {title}[{missing[0]}=...].")
    arguments = {
        name: convert(value, known[name].annotation, f"{title}: {name}") for name, value in values.items()
    }
    try:
        return cls(*first, **arguments)
    except Exception as error:
        reason = error if isinstance(error, ValueError) else describe_error(error)
        raise BadInput(f"{title}: {reason}") from error


def convert(value: Any, annotation: Any, what: str) -> Any:
    """Return a typed word or a Python value as the annotated type, if it is in range. `what` names it."""
    rule = _make_rule(annotation, converts=True)
    try:
        return _compile(rule)(value)
    except ValueError:
        raise BadInput(f"{what} must be {rule.words}, not '{format_value(value)}'.") from None


def check_ranges(instance: object, *, bounded_only: bool = False) -> None:
    """Reject an object if one of its parameters is outside the range that its annotation gives.

    The parameters are those of the class's signature, and their values are the attributes of the same names.
    A range is a `Literal`, or an `int` or `float` with bounds from `annotated_types` (`Gt`, `Ge`, `Lt`, `Le`,
    `Interval`), or a union or list of such; a list may have a `MinLen` and a `MaxLen`. A bounded `int` must
    be whole, and a bounded `float` finite. Any other annotation allows every value, as does one that cannot
    be resolved.

    Parameters
    ----------
    instance : object
        A plugin, an estimator, or any object that keeps its parameters as attributes.
    bounded_only : bool, default=False
        Whether to skip the parameters that have no bound, such as a plain `Literal`.

    Raises
    ------
    BadInput
        For the first value that is out of range, as in "C is -1.0; give a number above 0."

    Examples
    --------
    >>> @dataclass
    ... class Mine:
    ...     C: Annotated[float, Gt(0)] | None = None
    >>> check_ranges(Mine(C=0.1))
    """
    cls: type = type(instance)
    for name, rule, validate in _list_ranges(cls):
        if (rule.is_bounded or not bounded_only) and hasattr(instance, name):
            value = getattr(instance, name)
            try:
                validate(value)
            except ValueError:
                raise BadInput(f"{name} is {value!r}; give {rule.words}.") from None


@lru_cache(maxsize=256)  # estimators check their ranges in every fit
def _list_ranges(cls: type) -> list[tuple[str, "_Rule", Callable[[Any], Any]]]:
    rules = {
        name: _make_rule(_resolve_annotation(cls, parameter), converts=False)
        for name, parameter in inspect.signature(cls).parameters.items()
    }
    return [(name, rule, _compile(rule)) for name, rule in rules.items() if rule.is_bounded or rule.is_choice]


# From an annotation to a pydantic schema. It is written for pydantic's core, since every worker checks
# ranges, and the core takes a quarter of the time to import that TypeAdapter takes.


class _Option(NamedTuple):
    """One member of a union, or an annotation that is no union."""

    kind: Any  # one of _READING_ORDER
    arguments: tuple[Any, ...]
    marks: tuple[object, ...]  # the metadata of the `Annotated`s round it

    def get_limits(self, *names: str) -> dict[str, Any]:
        limits = ((name, getattr(mark, name, None)) for name in names for mark in self.marks)
        return {name: limit for name, limit in limits if limit is not None}


class _Rule(NamedTuple):
    schema: dict[str, Any]
    words: str  # what it allows, for a message
    is_bounded: bool = False
    is_choice: bool = False  # it has a Literal


def _compile(rule: _Rule) -> Callable[[Any], Any]:
    from pydantic_core import SchemaValidator

    return SchemaValidator(rule.schema).validate_python


def _list_options(annotation: Any, marks: tuple[object, ...] = ()) -> list[_Option]:
    kind, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if kind is Annotated:
        return _list_options(arguments[0], (*arguments[1:], *marks))
    if kind in (Union, types.UnionType):
        return [option for member in arguments for option in _list_options(member, marks)]
    return [_Option(kind if kind in _READING_ORDER else Any, arguments, marks)]


def _make_rule(annotation: Any, converts: bool) -> _Rule:
    """Return the rule for an annotation. Unless it `converts`, a value must have the right type already."""
    options = _list_options(annotation)
    rules = [_make_option_rule(option, converts) for option in options]
    order = sorted(range(len(options)), key=lambda place: _READING_ORDER.index(options[place].kind))
    return _Rule(
        {"type": "union", "choices": [rules[place].schema for place in order], "mode": "left_to_right"},
        ", or ".join(rule.words for rule in rules),
        any(rule.is_bounded for rule in rules),
        any(rule.is_choice for rule in rules),
    )


def _make_option_rule(option: _Option, converts: bool) -> _Rule:
    kind = option.kind
    if kind in (int, float):
        bounds = option.get_limits(*_BOUNDS)
        ends = " and ".join(f"{_BOUNDS[name]} {end}" for name, end in bounds.items()).replace("and of", "and")
        schema = {"type": kind.__name__, "strict": not converts, "allow_inf_nan": not bounds, **bounds}
        words = f"{'a whole number' if kind is int else 'a number'} {ends}".strip()
        return _Rule(_after(_read_number, schema), words, is_bounded=bool(bounds))
    if kind is Literal:
        words = join_words(option.arguments if converts else map(repr, option.arguments), "or")
        return _Rule(_after(partial(_read_choice, option.arguments, converts)), words, is_choice=True)
    if kind in _SEQUENCES:
        return _make_list_rule(option, converts)
    if kind is types.NoneType:
        return _Rule(_after(parse_literal, {"type": "none"}), "None")
    if kind is bool and converts:
        return _Rule(_after(parse_literal, {"type": "bool", "strict": True}), "true or false")
    if kind in (str, Path) and converts:
        return _Rule(_after(partial(_read_text, kind)), "text" if kind is str else "a path")
    return _Rule(_after(parse_literal), "any value")


def _make_list_rule(option: _Option, converts: bool) -> _Rule:
    item = _make_rule(option.arguments[0] if option.arguments else Any, converts)
    limits = option.get_limits("min_length", "max_length")
    if option.kind is list:
        schema = {"type": "list", "items_schema": item.schema, **limits}
    else:
        schema = {"type": "tuple", "items_schema": [item.schema], "variadic_item_index": 0, **limits}
    least, most = limits.get("min_length", 0), limits.get("max_length")
    length = f"{least} to {most} " if most is not None else f"{least} or more " if least else ""
    words = f"a list of {length}values, each {item.words}"
    return _Rule(
        _after(partial(_read_items, converts), schema), words, item.is_bounded or bool(length), item.is_choice
    )


def _after(read: Callable[[Any], Any], schema: dict[str, Any] | None = None) -> dict[str, Any]:
    """Return a schema that applies `schema` to what `read` makes of a value. A ValueError rejects it."""
    function = {"type": "no-info", "function": read}
    return {"type": "function-before", "function": function, "schema": schema or {"type": "any"}}


def _read_number(value: Any) -> int | float:
    """Accept NumPy's numbers too, but not NaN or True, both of which pydantic would take."""
    value = parse_literal(value)
    if isinstance(value, bool) or not isinstance(value, Real) or value != value:
        raise ValueError
    return int(value) if isinstance(value, Integral) else float(value)


def _read_choice(choices: Sequence[object], by_spelling: bool, value: Any) -> object:
    for choice in choices:
        if by_spelling:
            matches = str(choice).lower() == str(_get_text(value)).lower()
        else:
            matches = isinstance(value, type(choice)) and value == choice
        if matches:
            return choice
    raise ValueError


def _read_text(kind: type, value: Any) -> object:
    if not isinstance(text := _get_text(value), str | Path):
        raise ValueError
    return kind(text)


def _read_items(takes_scalar: bool, value: Any) -> list[Any]:
    if (
        isinstance(value, Collection)
        and not isinstance(value, str | Mapping)
        and getattr(value, "ndim", 1) != 0
    ):
        return list(value)
    if not takes_scalar:
        raise ValueError
    return [value]


def _get_text(value: Any) -> Any:
    return value.text if isinstance(value, Word) else value
