"""Public files, fetched once by pinned URL and checked by hash."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from benchkit import BadInput
from benchkit_datasets.common.files import cache_folder

if TYPE_CHECKING:
    from rich.progress import Progress

TIMEOUT_SECONDS = 20


@dataclass(frozen=True)
class Remote:
    """A file on the web that never changes."""

    url: str
    sha256: str
    folder: str = ""  # a subfolder to keep it in, where files of several sets share a name

    @property
    def name(self) -> str:
        return self.url.rsplit("/", 1)[-1]

    def matches(self, path: Path) -> bool:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256


def on_github(repository: str, commit: str, path: str, sha256: str, folder: str = "") -> Remote:
    return Remote(f"https://raw.githubusercontent.com/{repository}/{commit}/{path}", sha256, folder)


def find(remote: Remote) -> Path | None:
    """Return the file's place on this machine, if it is here and intact."""
    if folder := os.environ.get("BENCHKIT_DATA"):
        path = Path(folder).expanduser() / remote.folder / remote.name
        if path.is_file():
            if not remote.matches(path):
                raise BadInput(
                    f"{path} is damaged or is another file: its SHA-256 should be {remote.sha256}. "
                    f"Replace it with {remote.url}, or remove it to have it downloaded."
                )
            return path
    path = cache_folder() / remote.folder / remote.name
    return path if path.is_file() and remote.matches(path) else None


def fetch(*remotes: Remote) -> list[Path]:
    """Return the places on this machine of one data set's files, after downloading those that are missing."""
    try:
        return [find(remote) or _download(remote) for remote in remotes]
    except OSError as error:  # the errors of `requests` are among these
        missing = "\n".join(f"  {remote.url}" for remote in remotes if not _is_here(remote))
        folder = remotes[0].folder
        within = f"a subfolder {folder} of " if folder else ""
        raise BadInput(
            f"Could not get this data set ({_cause(error)}). Download\n{missing}\n"
            f"into {cache_folder() / folder}, or into {within}any folder that you name in BENCHKIT_DATA."
        ) from None


def _is_here(remote: Remote) -> bool:
    try:
        return find(remote) is not None
    except OSError:
        return False


def _cause(error: OSError) -> str:
    import requests

    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"the server answered {error.response.status_code}"
    if isinstance(error, requests.RequestException) and not isinstance(error, ValueError):
        return "no connection, or it broke off"
    return str(error)


def _download(remote: Remote) -> Path:
    import pooch
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TransferSpeedColumn

    folder = cache_folder() / remote.folder
    folder.mkdir(parents=True, exist_ok=True)
    columns = "Downloading {task.description}", BarColumn(), DownloadColumn(), TransferSpeedColumn()
    logger = pooch.get_logger()
    was_disabled, logger.disabled = logger.disabled, True  # the bar says the same
    try:
        with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as progress:
            downloader = pooch.HTTPDownloader(
                progressbar=_Bar(progress, remote.name), timeout=TIMEOUT_SECONDS
            )
            # Pooch checks a temporary file and then renames it, so two processes can do this at once.
            pooch.retrieve(remote.url, f"sha256:{remote.sha256}", remote.name, folder, downloader=downloader)
    except OSError:  # some errors of `requests` are a ValueError too
        raise
    except ValueError:
        raise OSError(f"the server sent something other than {remote.name}: its SHA-256 is wrong") from None
    finally:
        logger.disabled = was_disabled
    return folder / remote.name


class _Bar:
    """A Rich progress bar with the methods that Pooch calls. Pooch sets `total`."""

    def __init__(self, progress: "Progress", name: str) -> None:
        self.progress = progress
        self.task = progress.add_task(name, total=None)
        self.total = 0

    def update(self, size: int) -> None:
        self.progress.update(self.task, total=self.total or None, advance=size)

    def reset(self) -> None:
        self.progress.reset(self.task)

    def close(self) -> None:
        self.progress.refresh()
