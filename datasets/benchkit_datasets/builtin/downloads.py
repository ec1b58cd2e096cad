"""Public files, fetched once by pinned URL and checked by hash."""

import hashlib
import os
import tomllib
from dataclasses import dataclass
from pathlib import Path

from benchkit import BadInput
from benchkit_datasets.common.files import cache_folder

_DOWNLOADS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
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


def list_files(dataset: str) -> tuple[Remote, ...]:
    """Return a built-in data set's files, in the order of downloads.toml."""
    entry = _DOWNLOADS[dataset]
    folder = dataset if entry.get("subfolder") else ""
    return tuple(Remote(f"{entry['url']}/{path}", sha256, folder) for path, sha256 in entry["sha256"].items())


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

    folder, downloader = cache_folder() / remote.folder, pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        # Pooch names the file on standard error. It checks a temporary copy and then renames that, so two
        # processes can do this at once.
        pooch.retrieve(remote.url, f"sha256:{remote.sha256}", remote.name, folder, downloader=downloader)
    except OSError:  # some errors of `requests` are a ValueError too
        raise
    except ValueError:
        raise OSError(f"the server sent something other than {remote.name}: its SHA-256 is wrong") from None
    return folder / remote.name
