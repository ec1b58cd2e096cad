"""Reading and writing the `name[key=value]` notation."""

import csv
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

from benchkit.protocols import BadInput

_CONSTANTS = {"none": None, "true": True, "false": False}
_MAX_DEPTH = 20


@dataclass(frozen=True)
class Word:
    """A value as it was typed. What it means depends on the parameter that receives it."""

    text: str
    quote: str = ""

    def __str__(self) -> str:
        return f"{self.quote}{self.text}{self.quote}"


def parse_literal(value: Any) -> Any:
    """Return what a word most plainly means: a constant, a number, or else text."""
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


def format_value(value: Any) -> str:
    """Write a value in the notation that `parse_value` reads."""
    if isinstance(value, list):
        return f"[{','.join(map(format_value, value))}]"
    if isinstance(value, tuple):
        return f"({','.join(map(format_value, value))})"
    if isinstance(value, str) and (not value or re.search(r"""[][(),'"]|^\s|\s$""", value)):
        return f"'{value}'" if '"' in value else f'"{value}"'
    return str(value)


def format_label(name: str, values: Mapping[str, object]) -> str:
    parameters = ",".join(f"{key}={format_value(value)}" for key, value in values.items())
    return f"{name}[{parameters}]" if values else name


def join_names(names: Iterable[str]) -> str:
    """Write names so that `split_names` reads them back."""
    quoted = (
        '"' + name.replace('"', '""') + '"' if re.search(r"""[][,'"]|^\s|\s$""", name) else name
        for name in names
    )
    return ",".join(quoted)


def split_names(text: str) -> list[str]:
    """Split names at commas. A name that holds a comma stands in double quotes, as in CSV."""
    return (
        next(csv.reader([text], skipinitialspace=True)) if re.search(r'(^|,)\s*"', text) else split_list(text)
    )


def split_list(text: str) -> list[str]:
    """Split at the commas that are outside brackets."""
    parts, depth, start = [], 0, 0
    for token in re.finditer(r"""(?<=[=,\[(])\s*("[^"]*"|'[^']*')|[][,]""", text):
        depth += {"[": 1, "]": -1}.get(token.group(), 0)
        if token.group() == "," and depth <= 0:
            parts.append(text[start : token.start()])
            start = token.end()
    return [part.strip() for part in [*parts, text[start:]] if part.strip()]


def parse_spec(text: str) -> tuple[str, dict[str, Any]]:
    """Return the name, and its parameters as words, lists and tuples."""
    text = text.strip()
    # A name or a path may hold brackets of its own; the parameters start where a key follows one.
    opening = re.search(r"(?<=.)\[\s*([\w.-]+\s*=|\]$)", text)
    if opening is None:
        return text, {}
    reader = _Reader(text, opening.start() + 1)
    parameters: dict[str, Any] = {}
    while not reader.take(r"\]"):
        key = (reader.take(r"[\w.-]+\s*=") or reader.fail("key=value or a closing ]"))[:-1].strip()
        if key in parameters:
            raise BadInput(f"'{text}' sets {key} twice. To try several values, write {key}=[a,b].")
        parameters[key] = reader.value()
        reader.separator("]")
    reader.end()
    return text[: opening.start()].strip(), parameters


def parse_value(text: str) -> Any:
    """Return one value as a word, or as a list or a tuple of values."""
    reader = _Reader(text, 0)
    value = reader.value()
    reader.end()
    return value


class _Reader:
    """A recursive-descent parser of values."""

    def __init__(self, text: str, position: int) -> None:
        self.text, self.position = text, position

    def take(self, pattern: str) -> str:
        match = re.compile(rf"\s*({pattern})").match(self.text, self.position)
        if match is None:
            return ""
        self.position = match.end()
        return match.group(1)

    def value(self, depth: int = 0) -> Any:
        if opening := self.take(r"[\[(]"):
            if depth == _MAX_DEPTH:
                raise BadInput(
                    f"Cannot read '{self.text[: self.position]}...': "
                    f"brackets may be nested at most {_MAX_DEPTH} deep. Remove some."
                )
            closing = "]" if opening == "[" else ")"
            items = []
            while not self.take(re.escape(closing)):
                items.append(self.value(depth + 1))
                self.separator(closing)
            return items if opening == "[" else tuple(items)
        if quoted := self.take(r""""[^"]*"|'[^']*'"""):
            return Word(quoted[1:-1], quoted[0])
        return Word(self.take(r"(?:[^][(),]|\([^()]*\))+").strip() or self.fail("a value"))

    def separator(self, closing: str) -> None:
        if not self.take(",") and not self.text[self.position :].lstrip().startswith(closing):
            self.fail(f"a comma or a closing {closing}")

    def end(self) -> None:
        if self.text[self.position :].strip():
            self.fail("the end")

    def fail(self, expected: str) -> NoReturn:
        raise BadInput(
            f"Cannot read '{self.text}': expected {expected} after '{self.text[: self.position]}'. "
            "Write parameters as name[key=value,other=[1,2]], with quotes round text that holds commas."
        )
