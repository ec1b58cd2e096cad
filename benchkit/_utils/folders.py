"""Replacing the files that benchkit wrote in a folder: all of them or none, and never a user's work.

The folder may hold a user's files or be the current one, so it cannot be swapped as a whole. New files are
drafted in a hidden folder inside it, and moved in by a list of moves that is undone unless it is finished.
"""

import hashlib
import itertools
import json
import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath, PureWindowsPath

from filelock import FileLock

from benchkit._utils.files import StorageError, cannot_write, write_atomically
from benchkit._utils.notices import join_words, warn

STATE = ".benchkit"
_LOCK, _HASHES, _WORK = (f"{STATE}/{name}" for name in ("lock", "files.json", "work"))
_MOVES, _DRAFT, _TRASH = (f"{_WORK}/{name}" for name in ("moves.json", "new", "old"))
Move = tuple[str, str]  # from and to, relative to the folder


def read_hashes(folder: Path) -> dict[str, str]:
    """Return the SHA-256 of each file as benchkit wrote it, by relative path. Empty if none were recorded."""
    try:
        hashes = json.loads((folder / _HASHES).read_bytes())
        return {name: digest for name, digest in hashes.items() if _is_inside(name)}
    except (OSError, ValueError, AttributeError):
        return {}


def list_unedited(folder: Path) -> list[str]:
    """Return the relative paths of the files that are still as benchkit wrote them."""
    return [name for name, digest in read_hashes(folder).items() if _hash_file(folder / name) == digest]


def recover(folder: Path) -> None:
    """Put back a folder's earlier files, if a command was killed while it replaced them."""
    if os.path.exists(folder / _MOVES):
        with _take_turn(folder):
            pass


@contextmanager
def replace_files(
    folder: Path,
    *,
    essential: Collection[str] = (),
    retained: Collection[str] = (),
    disposable: Collection[str] = (),
) -> Iterator[Path]:
    """Yield an empty draft folder, whose files then take the place of those that benchkit wrote earlier.

    Any other file stays, and so does an edited one. A new file of the same name is written beside it.

    Parameters
    ----------
    folder : Path
    essential : collection of str
        Relative paths that must not stay beside the new files. Unless such a file is known to be unedited,
        it is moved to a subfolder.
    retained : collection of str
        Paths that the draft lacks, and that are to stay as they are.
    disposable : collection of str
        Paths that may be replaced or removed although no hash vouches for them.
    """
    with _take_turn(folder):
        (folder / _DRAFT).mkdir(parents=True)
        yield folder / _DRAFT
        moves, hashes, messages = _plan_moves(folder, essential, retained, disposable)
        write_atomically(folder / _DRAFT / _HASHES, json.dumps(hashes, indent=1, sort_keys=True) + "\n")
        write_atomically(folder / _MOVES, json.dumps(moves))
        for source, target in moves:
            _move(folder, source, target)
        (folder / _MOVES).unlink()  # from here on, the new files count
        _prune(folder, moves)
    for message in messages:
        warn(message)


@contextmanager
def _take_turn(folder: Path) -> Iterator[None]:
    """Hold the folder's lock, and clear unfinished work both before and after."""
    try:
        (folder / STATE).mkdir(parents=True, exist_ok=True)
        with FileLock(folder / _LOCK):
            _undo_unfinished(folder)
            try:
                yield
            finally:
                _undo_unfinished(folder)
    except OSError as error:
        cause = error.__cause__ if isinstance(error, StorageError) else error
        raise StorageError(cannot_write(folder, cause if isinstance(cause, OSError) else error)) from error


def _undo_unfinished(folder: Path) -> None:
    try:
        planned = json.loads((folder / _MOVES).read_bytes())
        moves = [(target, source) for source, target in planned if _is_inside(source) and _is_inside(target)]
    except (FileNotFoundError, ValueError, TypeError):
        moves = []
    for source, target in reversed(moves):
        _move(folder, source, target)
    (folder / _MOVES).unlink(missing_ok=True)
    _prune(folder, moves)
    with suppress(FileNotFoundError):
        shutil.rmtree(folder / _WORK)


def _plan_moves(
    folder: Path, essential: Collection[str], retained: Collection[str], disposable: Collection[str]
) -> tuple[list[Move], dict[str, str], list[str]]:
    """Return the moves, the hashes to record, and what to tell the user."""
    recorded, drafted = read_hashes(folder), _hash_files(folder / _DRAFT)
    present = {
        name: _hash_file(folder / name)
        for name in sorted({*recorded, *essential, *disposable, *drafted}.difference(retained))
        if _is_inside(name) and os.path.lexists(folder / name)
    }
    removed = [
        name
        for name, digest in present.items()
        if digest and (digest in (recorded.get(name), drafted.get(name)) or name in disposable)
    ]
    aside = [name for name in present if name in essential and name not in removed]
    shelves = (f"earlier-{number}" for number in itertools.count(1))
    shelf = next(name for name in shelves if not os.path.lexists(folder / name))
    leaving, places = {*removed, *aside}, {}
    for name in drafted:
        place = PurePosixPath(name)
        while os.path.lexists(folder / place) and str(place) not in leaving:
            place = place.with_suffix(f".new{place.suffix}")
        places[name] = str(place)

    # The old files all go before a new one comes, so that two sets are never seen together.
    moves = [(name, f"{_TRASH}/{name}") for name in (_HASHES, *removed)]
    moves += [(name, f"{shelf}/{name}") for name in aside]
    moves += [(f"{_DRAFT}/{name}", place) for name, place in (*places.items(), (_HASHES, _HASHES))]
    hashes = {name: digest for name, digest in recorded.items() if name in retained}
    hashes |= {name: recorded[name] for name in present.keys() - leaving if name in recorded}
    hashes |= {place: drafted[name] for name, place in places.items()}
    return moves, hashes, _describe_kept(folder, aside, shelf, places)


def _describe_kept(folder: Path, aside: Collection[str], shelf: str, places: Mapping[str, str]) -> list[str]:
    messages = [
        f"{folder / name} is not as benchkit wrote it, so it stays. The new version is {folder / place}."
        for name, place in places.items()
        if place != name
    ]
    if aside:
        messages.append(
            f"Files that you may have edited were moved to {folder / shelf}: {join_words(aside, most=4)}."
        )
    return messages


def _move(folder: Path, source: str, target: str) -> None:
    """Move a file unless it is gone or its target is taken, so that moves can be undone from any point."""
    if os.path.lexists(folder / source) and not os.path.lexists(folder / target):
        (folder / target).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(folder / source, folder / target)


def _prune(folder: Path, moves: Collection[Move]) -> None:
    """Remove the subfolders that the moves have emptied."""
    parents = {parent for source, _ in moves for parent in Path(source).parents[:-1]}
    for parent in sorted(parents, reverse=True):
        with suppress(OSError):
            (folder / parent).rmdir()


def _is_inside(name: str) -> bool:
    """Tell whether a path stays in the folder. The lists of paths may come from someone else's folder."""
    path = PureWindowsPath(name)  # it knows both separators
    return bool(path.parts) and not path.anchor and ".." not in path.parts


def _hash_files(folder: Path) -> dict[str, str]:
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): _hash_file(path) for path in paths}


def _hash_file(path: Path) -> str:
    """Return a file's SHA-256, or an empty text if it is no file or cannot be read."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as stream:
                return hashlib.file_digest(stream, "sha256").hexdigest()
    return ""
