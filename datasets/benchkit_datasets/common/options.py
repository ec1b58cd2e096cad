"""Checks of the options in brackets, for values that come from Python or go to a saved model."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from benchkit import BadInput
from benchkit._utils.notices import join_words


def as_tuple(given: Any) -> tuple[str, ...]:
    """Return names as a tuple of texts. From Python, one name needs no tuple."""
    return tuple(map(str, [given] if isinstance(given, str | int | os.PathLike | None) else given))


def check_choice(option: str, value: object, choices: Sequence[str], *others: str) -> None:
    """Reject a value that is none of the choices. `others` describe what else the caller takes."""
    if value not in choices:
        raise BadInput(f"{option} cannot be {value!r}. Give {join_words([*choices, *others], 'or')}.")


def check_new_options(options: Mapping[str, Any], types: Mapping[str, Any]) -> None:
    """Reject options for a saved model's new rows that are unknown or of the wrong type."""
    for name, value in options.items():
        if name not in types:
            raise BadInput(
                f"{name}= is no option for new rows, which are read as the training rows were. "
                f"The options are {', '.join(types)}."
            )
        if not isinstance(value, types[name]) or (isinstance(value, bool) and types[name] is not bool):
            wanted = {
                bool: "true or false",
                int: "a whole number",
                int | float: "a number, or leave it out to treat gaps as the model was fitted to",
            }
            raise BadInput(f"{name} cannot be {value!r}. Give {wanted.get(types[name], 'one value')}.")
