"""Built-in data sets, and readers of users' files."""

from benchkit_datasets.file import File

__all__ = ["File"]
