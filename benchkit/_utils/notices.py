"""Wording messages, and printing them safely. They go to standard error; standard output is for results."""

import difflib
import io
import math
import os
import re
import shutil
import sys
import sysconfig
import textwrap
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TextIO
from urllib.parse import unquote

from benchkit.protocols import Shots

HARNESS_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_URI_USER = re.compile(r"(?<=://).*@")
_URI_QUERY = re.compile(r"\?.*")


def escape_controls(text: str) -> str:
    """Spell out control characters, so that a name cannot steer the terminal."""
    return _CONTROL.sub(lambda match: repr(match.group())[1:-1], text)


def width() -> int:
    """Return the number of columns to which text is wrapped."""
    return max(40, min(shutil.get_terminal_size((80, 24)).columns, 120))


def wrap_text(text: str, indent: str = "") -> str:
    """Fold long lines, leaving paths, links and flags whole."""
    fold = textwrap.TextWrapper(
        width(),
        initial_indent=indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return "\n".join(fold.fill(line) for line in escape_controls(text).split("\n"))


def say(text: str) -> None:
    """Print a message. In a log it stays on one line, where grep finds it."""
    print(wrap_text(text) if sys.stderr.isatty() else escape_controls(text), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    say(f"Warning: {text}")


class _Outlet(io.FileIO):
    """A descriptor whose reader may leave early, as `head` does. The command's work goes on."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)


def _open_outlet(descriptor: int, encoding: str) -> TextIO:
    outlet = io.BufferedWriter(_Outlet(descriptor, "w", closefd=descriptor != 2))
    return io.TextIOWrapper(outlet, encoding, "backslashreplace", line_buffering=descriptor == 2)


@contextmanager
def results_only(interrupted: str = "Interrupted.") -> Iterator[TextIO]:
    """Yield the real standard output. What plugins print, from Python or from C, goes to standard error."""
    sys.stdout.flush()
    with _open_outlet(os.dup(1), sys.stdout.encoding) as real:
        os.dup2(2, 1)  # never undone: C libraries flush their buffers as late as the exit
        sys.stdout = sys.stderr = _open_outlet(2, sys.stderr.encoding)
        try:
            yield real
        except KeyboardInterrupt:
            say(interrupted)
            raise SystemExit(130) from None


def strip_credentials(uri: str) -> str:
    """Return the URI without its user, password and query."""
    return _URI_QUERY.sub("", _URI_USER.sub("", uri))


def redact(text: str, uri: str) -> str:
    """Return the text without the URI's secrets, whether they stand in the URI or alone."""
    text = text.replace(uri, strip_credentials(uri))
    secrets = re.findall(r"[?&][^=&]*=([^&]{4,})", uri)
    if user := _URI_USER.search(uri):
        text = text.replace(user.group(), "")
        name, _, password = user.group()[:-1].partition(":")
        secrets += [password or name, *(piece for piece in re.split(r"[/?#@]", password) if len(piece) > 3)]
    for secret in filter(None, secrets):
        text = text.replace(secret, "***").replace(unquote(secret), "***")
    return text


def describe_error(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__


def locate_error(error: BaseException) -> str:
    """Return the cause on one line, with the last place in the author's own code where there is one."""
    frames = traceback.extract_tb(error.__traceback__)
    libraries = ("<", HARNESS_FOLDER, os.path.dirname(os.__file__), sysconfig.get_path("purelib"))
    authored = [frame for frame in frames if not frame.filename.startswith(libraries)]
    where = f" ({authored[-1].filename}, line {authored[-1].lineno})" if authored else ""
    return " ".join(describe_error(error).split()) + where


def join_words(items: Iterable[object], last: str = "and", most: int | None = None) -> str:
    """Return "a, b and c". Items beyond the first `most` are only counted, as in "a, b and 7 more"."""
    words = [str(item) for item in items]
    if most is not None and len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def count_noun(number: int, noun: str) -> str:
    """Return "1 row", "1,200 rows" or "2 classes"."""
    plural = "" if number == 1 else "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{plural}"


def suggest_name(typed: str, names: Iterable[str]) -> str:
    """Return a space and a sentence that offers the nearest name, or "" if none is near."""
    by_lower = {name.lower(): name for name in names}
    ending = [name for name in by_lower if name.endswith(f"-{typed.lower()}")]
    swapped = [name for name in by_lower if sorted(name) == sorted(typed.lower())]
    nearest = ending or swapped or difflib.get_close_matches(typed.lower(), by_lower, n=1, cutoff=0.6)
    return f" Did you mean '{by_lower[nearest[0]]}'?" if nearest else ""


def format_shots(shots: Shots) -> str:
    return "all rows" if shots == "all" else f"{shots} {'shot' if shots == 1 else 'shots'}"


def format_shots_list(shots: Sequence[Shots]) -> str:
    """Return "at 1 and 5 shots", "at 1 shot" or "with all rows"."""
    if len(shots) > 1:
        return f"at {join_words(shots)} shots"
    return f"{'with' if shots[0] == 'all' else 'at'} {format_shots(shots[0])}"


def sort_shots(shots: Iterable[Shots]) -> list[Shots]:
    return sorted(set(shots), key=lambda value: math.inf if value == "all" else value)


def format_bytes(value: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if value < 999.5:
            return f"{value:.3g} {unit}"
        value /= 1000
    return f"{value:.3g} TB"


def format_duration(seconds: float) -> str:
    """Return a rough duration, for an estimate."""
    for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return count_noun(round(seconds / length), unit)
    return count_noun(max(1, round(seconds)), "second")
