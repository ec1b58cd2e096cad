"""What the cells of a table of scores mean: splits, shots, numbers and their units."""

import math
import re
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal

from benchkit.protocols import Shots
from benchkit.results.importing.layout import Entry
from benchkit.results.importing.sheet import Sheet

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "\u2013", "\u2014"}
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,3})?")
_SPREAD = re.compile(r"\s*((±|\+/?-)\s*[\d.,]+%?|\(\s*±?\s*[\d.,]+%?\s*\))$")
_SPREAD_NOTE = "The ± values were not used: a test within a data set takes each run's score."
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_WHOLE = re.compile(r"(\d{1,15})([.,]0+)?")
_NUMBERED = re.compile(r"(\D*)(\d{1,15})")
_PARTS = {"train", "training", "val", "valid", "validation", "dev", "test"}


def number_splits(sheet: Sheet, entries: Sequence[Entry]) -> dict[tuple[str, ...], int]:
    """Number the splits. A number depends on the name alone, so that two files pair as they should."""
    lines = {entry.split: entry.line for entry in reversed(entries)}
    names = {split: "/".join(map(_simplify_number, split)) for split in lines}
    is_numeric = any(name.isdecimal() for name in names.values())
    for split, name in names.items():
        if parts := _PARTS.intersection(name.lower().split("/")):
            raise sheet.refuse(
                f"'{min(parts)}' is a part of the data, not a repetition. Keep the test scores alone, "
                "and number the repetitions in a column called split, seed or fold.",
                lines[split],
            )
        if is_numeric and not _WHOLE.fullmatch(name):
            raise sheet.refuse(
                f"the split '{name[:40]}' is not a whole number from 0, as the others are. "
                "Number it, or delete the row.",
                lines[split],
            )
    numbered = {split: found for split, name in names.items() if (found := _NUMBERED.fullmatch(name or "0"))}
    if len(numbered) == len(names) and len({found[1] for found in numbered.values()}) == 1:
        return {split: int(found[2]) for split, found in numbered.items()}
    sheet.notes.append(
        f"Each split, such as {min(names.values())}, is stored as a number made from its name."
    )
    return {split: zlib.crc32(name.encode(errors="replace")) for split, name in names.items()}


def _simplify_number(name: str) -> str:
    return str(int(whole[1])) if (whole := _WHOLE.fullmatch(name)) else name


def match_names(typed: Iterable[str], known: Collection[str]) -> dict[str, str]:
    """Return the known name for each typed one, since a program may write 007 back as 7 or 7.0."""
    spellings = defaultdict(list)
    for name in known:
        spellings[_simplify_number(name)].append(name)
    alike = {name: spellings[_simplify_number(name)] for name in typed}
    return {name: found[0] if len(found) == 1 else name for name, found in alike.items()}


def parse_shots(sheet: Sheet, entry: Entry) -> Shots:
    """Return a score's number of shots."""
    if entry.shots.lower() == "all":
        return "all"
    if not (whole := _WHOLE.fullmatch(re.sub(r"[- ]?shots?$", "", entry.shots.lower()))):
        raise sheet.refuse(f"the shots are '{entry.shots[:40]}'. Give a whole number, or all.", entry.line)
    return int(whole[1])


def parse_numbers(sheet: Sheet, entries: Sequence[Entry]) -> list[float]:
    """Return the scores, with NaN where there is none. A per cent sign is passed over."""
    # Without splits, a cell may be a paper's: a mean, and then its spread.
    texts = [entry.value if entry.split else _SPREAD.sub("", entry.value) for entry in entries]
    if texts != [entry.value for entry in entries] and _SPREAD_NOTE not in sheet.notes:
        sheet.notes.append(_SPREAD_NOTE)
    texts = [text.removesuffix("%").strip().replace("\u2212", "-") for text in texts]
    numbers = []
    for entry, text in zip(entries, texts, strict=True):
        if text.lower() in _MISSING:
            numbers.append(math.nan)
        elif _NUMBER.fullmatch(text) and abs(number := float(text.replace(",", "."))) < 1e100:
            numbers.append(number)
        else:
            raise sheet.refuse(
                f"the score '{entry.value[:40]}' is not a plain number. "
                "Give one split's score, such as 0.853, or leave the cell empty.",
                entry.line,
            )
    if commas := [(entry, text) for entry, text in zip(entries, texts, strict=True) if "," in text]:
        may_group = sheet.delimiter != ";" and all(_GROUPED.fullmatch(text) for _, text in commas)
        if may_group or any("." in text for text in texts):
            raise sheet.refuse(
                f"the comma in '{commas[0][1]}' could mark decimals or thousands. "
                "Write all scores with a decimal point, and no other mark.",
                commas[0][0].line,
            )
    return numbers


def convert_shares(
    sheet: Sheet, metric: str, entries: Sequence[Entry], numbers: Sequence[float], headed: bool
) -> list[float]:
    """Return a per-cent metric's scores as fractions. `headed` says that its name had a per cent sign."""
    scored = [(entry, value) for entry, value in zip(entries, numbers, strict=True) if not math.isnan(value)]
    for entry, value in scored:
        # A change in accuracy may be negative, but programs also write -1 or -99 for no score.
        if (abs(value) > 100 or (value < 0 and value.is_integer())) and not entry.value.endswith("%"):
            raise sheet.refuse(
                f"{metric} is {entry.value}, which looks like neither a fraction nor per cent. "
                "Leave the cell of a missing score empty, or put % after each score.",
                entry.line,
            )
    large = [entry for entry, value in scored if abs(value) > 1 or headed or entry.value.endswith("%")]
    small = [
        entry for entry, value in scored if 0 < abs(value) <= 1 and not (headed or entry.value.endswith("%"))
    ]
    if large and small:
        raise sheet.refuse(
            f"{metric} is {small[0].value} in {sheet.locate(small[0].line)} and {large[0].value} in "
            f"{sheet.locate(large[0].line)}, so fractions and per cent may be mixed. "
            "Give all as fractions, or put % after each."
        )
    if headed and all(abs(value) <= 1 and not entry.value.endswith("%") for entry, value in scored):
        raise sheet.refuse(
            f"{metric} is said to be in per cent, but no score is above 1. "
            "Take the % out of its name, or put % after each score."
        )
    reading = "in per cent" if large else "as fractions, since none is above 1"
    sheet.notes.append(f"The scores of {metric} were read {reading}.")
    # Shifting the digits gives the very number that the fraction would have given.
    return [float(Decimal(repr(value)).scaleb(-2)) for value in numbers] if large else list(numbers)
