"""How a backbone's failures are told."""

import textwrap

from benchkit import BadInput
from benchkit._utils.notices import describe_error


class HubError(BadInput):
    """A model's files could not be had. Its message is complete."""


def summarise_error(error: Exception) -> str:
    """Describe a library's error on one short line."""
    return textwrap.shorten(describe_error(error), 250)
