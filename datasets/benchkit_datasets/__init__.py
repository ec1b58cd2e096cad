"""Built-in data sets, and readers of users' files."""

from benchkit_datasets.images.dataset import Pictures
from benchkit_datasets.tables.file import File

__all__ = ["File", "Pictures"]
