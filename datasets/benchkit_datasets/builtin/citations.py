"""BibTeX for the people who made the data."""

from pathlib import Path

_ENTRIES = {
    entry.partition("{")[2].partition(",")[0]: entry.strip() + "\n"
    for entry in Path(__file__).with_suffix(".bib").read_text("utf-8").split("\n\n")
}


def cite(*keys: str) -> str:
    """Return these entries of citations.bib."""
    return "".join(_ENTRIES[key] for key in keys)
