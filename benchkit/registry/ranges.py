"""The values that a parameter may take, read from its annotation."""

import inspect
import math
import operator
import sys
import types
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache
from numbers import Integral, Real
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

from annotated_types import Ge, GroupedMetadata, Gt, Le, Lt, MaxLen, MinLen

from benchkit.protocols import BadInput

Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]
Fraction = Annotated[float, Ge(0), Le(1)]
Share = Annotated[float, Gt(0), Le(1)]
Count = Annotated[int, Ge(1)]
NonNegativeInt = Annotated[int, Ge(0)]

_BOUNDS: dict[type, tuple[Callable[[Any, Any], bool], str]] = {
    Gt: (operator.gt, "above"),
    Ge: (operator.ge, "of at least"),
    Lt: (operator.lt, "below"),
    Le: (operator.le, "of at most"),
}


class _Range(NamedTuple):
    holds: Callable[[Any], bool]
    words: str
    bounded: bool = False
    listed: bool = False  # by a Literal


def check_ranges(instance: object, *, bounded_only: bool = False) -> None:
    """Refuse an object if one of its parameters is outside the range that its annotation gives.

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
        Whether to pass over the parameters that have no bound, such as a plain `Literal`.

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
    for name, allowed in _read_ranges(cls).items():
        if (allowed.bounded or not bounded_only) and hasattr(instance, name):
            value = getattr(instance, name)
            if not allowed.holds(value):
                raise BadInput(f"{name} is {value!r}; give {allowed.words}.")


@lru_cache(maxsize=256)  # estimators check in every fit
def _read_ranges(cls: type) -> dict[str, _Range]:
    ranges = {}
    for name, parameter in inspect.signature(cls).parameters.items():
        allowed = _parse(_resolve(cls, name, parameter.annotation))
        if allowed and (allowed.bounded or allowed.listed):
            ranges[name] = allowed
    return ranges


def _resolve(cls: type, name: str, annotation: object) -> object:
    """A string is read in the module that wrote it: that of the dataclass field, else that of `__init__`."""
    owners = [base for base in cls.__mro__ if name in inspect.get_annotations(base)]
    owners += [base for base in cls.__mro__ if "__init__" in vars(base)]
    holder = types.SimpleNamespace(__annotations__={name: annotation})
    try:
        scope = getattr(sys.modules.get(owners[0].__module__), "__dict__", {})
        return get_type_hints(holder, scope, include_extras=True)[name]
    except Exception:  # a name that only type checkers see
        return Any


def _parse(annotation: object, marks: tuple[object, ...] = ()) -> _Range | None:
    """None for an annotation that allows every value. `marks` are those of an enclosing `Annotated`."""
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if origin is Annotated:
        return _parse(arguments[0], (*marks, *_flatten(arguments[1:])))
    if origin in (Union, types.UnionType):
        options = [allowed for option in arguments if (allowed := _parse(option, marks))]
        if len(options) < len(arguments):
            return None
        return _Range(
            lambda value: any(option.holds(value) for option in options),
            ", or ".join(option.words for option in options),
            any(option.bounded for option in options),
            any(option.listed for option in options),
        )
    if origin is types.NoneType:
        return _Range(lambda value: value is None, "None")
    if origin is Literal:
        return _Range(
            lambda value: any(isinstance(value, type(option)) and value == option for option in arguments),
            " or ".join(map(repr, arguments)),
            listed=True,
        )
    if origin in (int, float):
        return _parse_number(origin is int, marks)
    if origin in (list, Sequence) or (origin is tuple and arguments[1:] in ((), (...,))):
        return _parse_list(_parse(arguments[0]) if arguments else None, marks)
    return None


def _flatten(marks: Sequence[object]) -> Iterator[object]:
    for mark in marks:
        yield from mark if isinstance(mark, GroupedMetadata) else [mark]


def _parse_number(whole: bool, marks: Sequence[object]) -> _Range:
    bounds = [
        (compare, getattr(mark, kind.__name__.lower()), words)
        for kind, (compare, words) in _BOUNDS.items()
        for mark in marks
        if isinstance(mark, kind)
    ]

    def holds(value: object) -> bool:
        is_number = isinstance(value, Integral) or (
            not whole and isinstance(value, Real) and math.isfinite(value)
        )
        return is_number and not isinstance(value, bool) and all(test(value, end) for test, end, _ in bounds)

    ends = " and ".join(f"{words} {end}" for _, end, words in bounds).replace("and of", "and")
    return _Range(holds, f"{'a whole number' if whole else 'a number'} {ends}".strip(), bool(bounds))


def _parse_list(item: _Range | None, marks: Sequence[object]) -> _Range:
    each = item or _Range(lambda value: True, "of any kind")
    least = max((mark.min_length for mark in marks if isinstance(mark, MinLen)), default=0)
    most = min((mark.max_length for mark in marks if isinstance(mark, MaxLen)), default=math.inf)

    def holds(values: object) -> bool:
        if isinstance(values, str) or not isinstance(values, Collection):
            return False
        return least <= len(values) <= most and all(map(each.holds, values))

    length = f"{least} to {most} " if most < math.inf else f"{least} or more " if least else ""
    return _Range(
        holds, f"a list of {length}values, each {each.words}", each.bounded or bool(length), each.listed
    )
