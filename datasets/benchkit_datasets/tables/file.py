"""The data set of a user's table. The readers are imported on first use, to keep start-up quick."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from benchkit import Data, Reader
from benchkit_datasets.backbones.resolve import Backbone, Kind, resolve_backbones, save_backbone
from benchkit_datasets.backbones.survey import join_features
from benchkit_datasets.tables.options import ReadOptions, is_frame, is_pair


@dataclass(eq=False)
class File(ReadOptions):
    """Your own data: CSV, Parquet, xlsx, NPZ, MATLAB, ARFF, JSON Lines and more, a DataFrame, or (X, y).

    A column is named by its header, its number from 1, a range such as `3-10`, or a pattern such as `sift*`.
    A format's option that is left at None is found from the file.

    Parameters
    ----------
    source : path, DataFrame or (X, y)
        The data. X is of shape (n_rows, n_features), and y of shape (n_rows,). A Polars or Arrow table
        counts as a DataFrame.
    label : str or int, default=None
        The label's column or key. Several columns are read as one-hot. None looks for it.
    task : str or int, default=None
        The column or key that holds each row's task.
    features : sequence of str, default=()
        The only columns or keys to use. By default, all the rest.
    ignore : sequence of str, default=()
        Columns to leave out.
    keep : sequence of str, default=()
        Columns that are features, although they look like ids, subjects or the label.
    views : sequence of str, default=()
        Groups of features: `sift` takes the columns whose names start so, and `shape:1-40` a range.
    scaling : {"standard", "none", "unit", "tfidf"}, default="standard"
        Fitted in each trial, on its source or training rows.
    missing : {"impute", "keep", "refuse", "drop-rows", "drop-columns"} or float, default="impute"
        What to do about an empty cell. "impute" fills it in each trial with the median of the rows that
        scaling is fitted on, "keep" hands it to the methods as NaN, and a number fills it in.
    duplicates : {"keep", "drop"}, default="keep"
        "drop" keeps only the first of equal rows.
    header : bool, default=None
        Whether a text file or sheet has a header.
    skip : int, default=0
        The lines to skip first.
    delimiter : str, default=None
        "comma", "semicolon", "tab", "pipe", "space", or one character.
    decimal : {"point", "comma"}, default=None
        The decimal mark.
    encoding : str, default=None
        Of a text file, such as "cp1251".
    sheet : str or int, default=None
        A sheet's name or number.
    transpose : bool, default=None
        Whether an array has an example per column.
    zero_based : bool, default=None
        Whether svmlight indices start at 0.
    subject : str or int, default=None
        The column or key that says whose each row is, or a file with a subject per row. None looks for a
        column called `subject`.
    part : str or int, default=None
        The column or key that holds train, val or test. None looks for one called `part` or `split`.
    domain : str or int, default=None
        The column or key that holds each row's domain. None looks for one called `domain`.
    test : path, DataFrame or (X, y), default=None
        The test set, read with the same options. Its rows follow those of `source`, in the part "test".
    labels : path, default=None
        A file with a label for each row of `source`. `label` then names its column or key.
    test_labels : path, default=None
        The same for `test`.
    unlabelled : str or int, default=None
        The label, such as -1, of the rows that have none. They are left out.
    text : str or int, default=None
        A column of texts, whose features come from a pretrained model. `scaling` then defaults to "unit".
    backbone : str or sequence of str, default=()
        That model's name on Hugging Face, or its folder. With several, each method runs on each. By default
        "sentence-transformers/all-MiniLM-L6-v2" for texts, and "facebook/dinov2-small" for images.
    revision : str or sequence of str, default=()
        A commit, branch or tag for each backbone. By default the pinned one, if any, else "main".
    prompt : str, default=None
        Put before each text. None takes the model's own, if it has one.
    quoting : bool, default=None
        Whether double quotes in a text file wrap values. If not, they are characters like any other.
    test_subject : path, default=None
        A file with the subjects of `test`, where `subject` names a file too.
    image : str or int, default=None
        A column of images' paths or bytes, in place of `text`. Of a folder's metadata.csv, "file_name".
    unreadable : {"refuse", "drop"}, default="refuse"
        What to do about rows whose file gives no image.
    device : str, default="auto"
        Where the backbone runs, such as "cpu" or "cuda".
    template, names
        The wording of class names, as for `Pictures`. A file of arrays may have the key `class_vectors`.
    """

    name = "file"

    def __post_init__(self) -> None:
        if isinstance(self.source, str | os.PathLike) and os.path.isdir(
            folder := os.path.expanduser(self.source)
        ):
            from benchkit_datasets.images.listed import find_listing

            if listing := find_listing(Path(folder)):
                self.source = listing
                self.image = "file_name" if self.item_column is None else self.image
        super().__post_init__()

    @staticmethod
    def accepts(source: object) -> bool:
        """Tell whether this class can read what was given as a data set.

        Parameters
        ----------
        source : object
            What was given.

        Returns
        -------
        bool
            True for a `Path`, a DataFrame or an (X, y) pair.
        """
        return isinstance(source, Path) or is_frame(source) or is_pair(source)

    def load(self) -> Data:
        """Read and check the data.

        Returns
        -------
        benchkit.Data
            With `X` of shape (n_rows, n_features) and `y` of shape (n_rows,).

        Raises
        ------
        benchkit.BadInput
            If the data cannot be read, or could be read in two ways.
        """
        from benchkit_datasets.tables.assemble import load_table

        survey = self.survey()
        return load_table(self) if survey is None else join_features(survey)

    def survey(self) -> Data | None:
        """Read and check a table of texts or images, without a model.

        Returns
        -------
        benchkit.Data or None
            With `extractors`; None without `text` or `image`.
        """
        if self.item_column is None:
            return None
        from benchkit_datasets.tables.assemble import load_table

        return load_table(self, self._resolve_backbones())

    def make_reader(self, data: Data) -> Reader:
        """Give the way from new files to the same features, for a saved model.

        Parameters
        ----------
        data : benchkit.Data
            From `survey` or `load`. Of another data set's, the features are taken as they are.

        Returns
        -------
        benchkit.Reader
        """
        from benchkit_datasets.tables.reader import TableReader
        from benchkit_datasets.tables.recipe import find_recipe

        backbone = None if self.item_column is None else save_backbone(self._resolve_backbones(), data)
        return TableReader(**find_recipe(data), backbone=backbone)

    def _resolve_backbones(self) -> dict[str, Backbone]:
        kind: Kind = "text" if self.image is None else "picture"
        return resolve_backbones(
            kind, self.backbone, self.revision, self.prompt, self.device, self.template, self.names
        )
