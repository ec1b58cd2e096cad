"""What a user can say about their data."""

import codecs
import math
import os
import sys
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, get_args

from benchkit import BadInput
from benchkit_datasets.common.options import as_tuple, check_choice

Scaling = Literal["standard", "none", "unit", "tfidf"]
Missing = Literal["impute", "keep", "refuse", "drop-rows", "drop-columns"]
Duplicates = Literal["keep", "drop"]
DecimalMark = Literal["point", "comma"]

FORMAT_OPTIONS = (
    "header",
    "skip",
    "delimiter",
    "decimal",
    "quoting",
    "encoding",
    "sheet",
    "transpose",
    "zero_based",
)
# What may be known of a row besides its label, with the names that take each role by themselves.
ROLE_NAMES = {"task": (), "subject": ("subject",), "part": ("part", "split"), "domain": ("domain",)}
# The options that apply to only some kinds of row. None stands for rows of numbers.
_KINDS_BY_OPTION: dict[str, tuple[str | None, ...]] = {
    **dict.fromkeys(("features", "keep", "views"), (None,)),
    **dict.fromkeys(("backbone", "revision", "device", "template", "names"), ("text", "image")),
    "prompt": ("text",),
    "unreadable": ("image",),
}
DELIMITERS = {"tab": "\t", "semicolon": ";", "comma": ",", "pipe": "|", "space": " "}


class _Unset(str):
    """A default that can be told from the same word, typed: texts have another."""


_STANDARD: Any = _Unset("standard")


@dataclass(eq=False)
class ReadOptions:
    source: Any = None
    label: str | None = None
    task: str | None = None
    features: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    views: tuple[str, ...] = ()
    scaling: Scaling = _STANDARD
    missing: Missing | float = "impute"
    duplicates: Duplicates = "keep"
    header: bool | None = None
    skip: int = 0
    delimiter: str | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = None
    sheet: str | None = None
    transpose: bool | None = None
    zero_based: bool | None = None
    _: KW_ONLY
    subject: str | None = None
    part: str | None = None
    domain: str | None = None
    test: Any = None
    labels: Any = None
    test_labels: Any = None
    unlabelled: str | None = None
    text: str | None = None
    backbone: tuple[str, ...] = ()
    revision: tuple[str, ...] = ()
    prompt: str | None = None
    quoting: bool | None = None
    test_subject: Any = None
    image: str | None = None
    unreadable: Literal["refuse", "drop"] = "refuse"
    device: str = "auto"
    template: tuple[str, ...] = ()
    names: Any = None

    least_lines = 2  # of JSON Lines. One line is more likely a whole table as one JSON object
    takes_row_names = True  # whether a header may lack its first name, as R writes it

    def __post_init__(self) -> None:
        # From Python, a column may be named by an int, and one column needs no tuple.
        for option in ("label", "sheet", "unlabelled", "text", "image", *ROLE_NAMES):
            value = getattr(self, option)
            value = os.fspath(value) if isinstance(value, os.PathLike) else value
            if not isinstance(value, str | int | None):
                hint = f" Give its values as benchkit.Data(X, y, columns={{{option!r}: ...}})."
                raise BadInput(
                    f"{option} must be a name or a number, not a {type(value).__name__}."
                    + (hint if ROLE_NAMES.get(option) else "")
                )
            setattr(self, option, None if value is None else str(value))
        for option in ("features", "ignore", "keep", "views", "backbone", "revision", "template"):
            setattr(self, option, as_tuple(getattr(self, option)))
        self._check_item_options()
        check_choice("scaling", self.scaling, get_args(Scaling))
        check_choice("duplicates", self.duplicates, get_args(Duplicates))
        if self.decimal is not None:
            check_choice("decimal", self.decimal, get_args(DecimalMark))
        if not (isinstance(self.missing, int | float) and math.isfinite(self.missing)):
            check_choice("missing", self.missing, get_args(Missing), "a number")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            check_choice("delimiter", self.delimiter, list(DELIMITERS), "one character")
        if self.skip < 0:
            raise BadInput(f"skip is a number of lines, so it cannot be {self.skip}.")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
                codecs.getincrementaldecoder(self.encoding)
            except LookupError:
                raise BadInput(f"There is no encoding {self.encoding!r}. Try utf-8 or cp1252.") from None

    def _check_item_options(self) -> None:
        if isinstance(self.scaling, _Unset):
            self.scaling = "standard" if self.item_column is None else "unit"
        check_choice("unreadable", self.unreadable, ("refuse", "drop"))
        if self.text is not None and self.image is not None:
            raise BadInput("A comparison is on texts or on images. Leave out text= or image=.")
        kind = None if self.item_column is None else self.item_kind
        for option, kinds in _KINDS_BY_OPTION.items():
            if kind not in kinds and getattr(self, option) != getattr(ReadOptions, option):
                needed = " or ".join(f"{name}=COLUMN" for name in kinds if name)
                cure = f"give {needed}" if needed else f"leave out {kind}="
                raise BadInput(f"{option}= does not apply to {kind or 'number'}s. Leave it out, or {cure}.")
        if kind and (self.scaling == "tfidf" or self.missing not in ("impute", "refuse", "drop-rows")):
            given = "scaling=tfidf" if self.scaling == "tfidf" else f"missing={self.missing}"
            raise BadInput(f"{given} does not apply to {kind}s. Leave it out.")

    @property
    def item_column(self) -> str | None:
        """Return the column of texts or images, if one is named."""
        return self.text if self.image is None else self.image

    @property
    def item_kind(self) -> str:
        """Return what a row is, which is also the option that names its column."""
        return "text" if self.image is None else "image"

    @property
    def roles(self) -> dict[str, str]:
        """Return the column or key that the user has named, by role."""
        return {role: spec for role in ROLE_NAMES if (spec := getattr(self, role)) is not None}

    def find_header(self, rows: Sequence[Sequence[Any]]) -> tuple[int | None, int] | None:
        """Return the places of the header and of the first row of data, where they need not be guessed."""
        return None

    def is_used(self, name: str) -> bool:
        """Tell whether the numbers in a column of this name may be needed."""
        return True

    def may_have_role(self, name: str) -> bool:
        return find_role(name) is not None or name.casefold() in map(str.casefold, self.roles.values())

    def refuse_unused(self, kind: str, *used: str) -> None:
        """Reject the options for other formats, which would silently do nothing here."""
        if self.labels is not None:
            used += ("encoding",)  # it may be meant for the other file
        for option in FORMAT_OPTIONS:
            if option not in used and getattr(self, option) != getattr(ReadOptions, option):
                raise BadInput(f"{option}= does not apply to {kind}. Leave it out.")


def find_role(name: str) -> str | None:
    """Return the role that a column or key of this name takes if its values fit."""
    return next((role for role, names in ROLE_NAMES.items() if name.casefold() in names), None)


def is_frame(given: object) -> bool:
    pandas = sys.modules.get("pandas")  # whoever has a DataFrame has imported it
    return (pandas is not None and isinstance(given, pandas.DataFrame)) or is_arrow(given)


def is_arrow(given: object) -> bool:
    """Tell whether it is a table of Arrow's, or of a library such as Polars that is built on it."""
    return hasattr(type(given), "schema") and hasattr(type(given), "to_pandas")


def is_pair(given: object) -> bool:
    if not isinstance(given, tuple | list) or len(given) != 2:
        return False
    return all(
        hasattr(part, "shape") or hasattr(part, "__array__") or isinstance(part, list) for part in given
    )
