"""From the labels of classes to the texts that stand for them."""

import csv
import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchkit import BadInput
from benchkit._utils.notices import join_words
from benchkit_datasets.common.options import as_tuple

_FILE = "names=FILE, with a label and its description on each line"
# 7, class_7, or WordNet's n01440764
_NUMBER = re.compile(r"(class|label|[a-z])?[\W_]*\d[\W\d_]*", re.IGNORECASE)
# A first row is a header if a cell has one of its column's usual headings.
_HEADINGS = (("label", "class"), ("description", "name", "text", "class_name", "label_text"))


@dataclass(frozen=True)
class Wording:
    """The options `template=` and `names=`. Saved models store the fields as JSON."""

    templates: Sequence[str] = ()
    descriptions: Mapping[str, str] = field(default_factory=dict)  # by label

    def describe(self, labels: Sequence[Any], is_new: bool) -> list[str]:
        """Return each class's description or name. Only a class that `is_new` may lack a description."""
        # A table's label 007 has become the number 7.
        known = {str(int(key)): text for key, text in self.descriptions.items() if key.isdecimal()}
        known |= self.descriptions
        lacking = [str(label) for label in labels if str(label) not in known]
        if lacking and known and not is_new:
            raise BadInput(
                f"names= does not describe {join_words(lacking, 'or', most=5)}. Add a line for each."
            )
        if lacking and all(map(_NUMBER.fullmatch, lacking)):
            raise BadInput(f"Labels such as {lacking[0]} are mere numbers, and name nothing. Give {_FILE}.")
        texts = [known.get(str(label)) or _split_words(str(label)) for label in labels]
        first: dict[str, Any] = {}
        for label, text in zip(labels, texts, strict=True):
            if (other := first.setdefault(text.casefold(), label)) != label:
                raise BadInput(
                    f"The classes {other} and {label} both read {text!r}. Tell them apart with {_FILE}."
                )
        return texts


def _split_words(label: str) -> str:
    """Turn card_arrival, AnnualCrop and 001.ak47 into words."""
    spaced = re.sub(r"[_/]|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|^\d+\.(?=[^\W\d])", " ", label)
    return " ".join(spaced.split()) or label


def read_wording(template: Any, names: Any) -> Wording:
    """Check the templates, and read the descriptions from a file or a mapping."""
    for text in (templates := as_tuple(template)):
        if "{}" not in text:
            raise BadInput(
                f"The template {text!r} lacks {{}} for the name, as in template='a photo of {{}}.'."
            )
    if isinstance(names, str | os.PathLike):
        try:
            names = _read_descriptions(Path(os.path.expanduser(names)))
        except (OSError, ValueError, csv.Error) as error:
            cause = str(getattr(error, "strerror", error)).rstrip(".")
            raise BadInput(f"Cannot read names={names}: {cause}. Give {_FILE}, in UTF-8.") from None
    if names is None:
        return Wording(templates)
    if not (isinstance(names, Mapping) and names and all(isinstance(text, str) for text in names.values())):
        raise BadInput(f"names= needs one text for each label. Give {_FILE}.")
    return Wording(
        templates, {str(label).strip(): text.strip() for label, text in names.items() if text.strip()}
    )


def _read_descriptions(path: Path) -> Any:
    content = path.read_text("utf-8-sig")
    if path.suffix.lower() == ".json":
        return json.loads(content)
    lines = content.splitlines(keepends=True)
    first = content.lstrip().partition("\n")[0]
    delimiter = "\t" if "\t" in first else next((letter for letter in first if letter in ",;"), ",")
    descriptions: dict[str, str] = {}
    for number, row in enumerate(
        csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), 1
    ):
        if not any(map(str.strip, row)):
            continue
        if len(row) != 2:
            cure = "; put quotes round a description with a comma" if len(row) > 2 else ""
            raise ValueError(f"row {number} does not have two values{cure}")
        if number == 1 and any(
            cell.strip().lower() in usual for cell, usual in zip(row, _HEADINGS, strict=True)
        ):
            continue
        if descriptions.setdefault(row[0].strip(), row[1]) != row[1]:
            raise ValueError(f"{row[0]} is described twice")
    return descriptions
