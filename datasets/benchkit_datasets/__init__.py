"""Built-in data sets, and readers of users' files."""

from benchkit_datasets.feature_files import FeatureFiles
from benchkit_datasets.images.dataset import Pictures
from benchkit_datasets.names_only import NamesOnly
from benchkit_datasets.tables.file import File
from benchkit_datasets.text_files import Texts

__all__ = ["FeatureFiles", "File", "NamesOnly", "Pictures", "Texts"]
