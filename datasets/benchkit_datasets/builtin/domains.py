"""Public data sets with a file per domain. Published figures need all the rows, in the files' order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchkit import Data
from benchkit_datasets.builtin.citations import cite
from benchkit_datasets.builtin.downloads import fetch, list_files

OBJECTS = (
    *("backpack", "bike", "calculator", "headphones", "keyboard"),
    *("laptop", "monitor", "mouse", "mug", "projector"),
)


def _read_office(path: Path) -> tuple[NDArray[Any], NDArray[Any]]:
    from scipy.io import loadmat

    saved = loadmat(path)
    return saved["fts"].astype(np.float64), np.array(OBJECTS)[saved["labels"].ravel() - 1]


def _read_batch(path: Path) -> tuple[NDArray[Any], NDArray[Any]]:
    """Read lines of the form `label;concentration 1:value ... 128:value`, without the concentration."""
    with path.open(encoding="ascii") as file:
        table = np.loadtxt(line.replace(";", " ").replace(":", " ") for line in file)
    return table[:, 3::2], table[:, 0].astype(np.int64)


def _stack_domains(
    names: Sequence[str | int], parts: Sequence[tuple[NDArray[Any], NDArray[Any]]], view: str, *notes: str
) -> Data:
    X, y = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    domain = np.repeat(names, [len(labels) for _, labels in parts])
    return Data(
        np.ascontiguousarray(X),
        y,
        {view: slice(0, X.shape[1])},
        scaling="standard",
        notes=notes,
        columns={"domain": domain},
    )


@dataclass
class OfficeCaltechSurf:
    """Office-Caltech10: 10 objects in 4 domains, 2,533 images, as 800 SURF words."""

    name = "office-caltech-surf"
    default_for = ("domains",)
    citation = cite("saenko2010adapting", "griffin2007caltech", "gong2012geodesic")
    files = list_files(name)

    def load(self) -> Data:
        parts = [(X / X.sum(axis=1, keepdims=True), y) for X, y in map(_read_office, fetch(*self.files))]
        names = ["amazon", "caltech", "dslr", "webcam"]
        return _stack_domains(names, parts, "surf", "Each row is divided by its sum.")


@dataclass
class OfficeGooglenet:
    """The Office part of Office-Caltech10: 10 objects in 3 domains, 1,410 images, by GoogLeNet."""

    name = "office-googlenet"
    citation = cite("saenko2010adapting", "gong2012geodesic", "szegedy2015going")
    files = list_files(name)

    def load(self) -> Data:
        parts = [_read_office(path) for path in fetch(*self.files)]
        return _stack_domains(["amazon", "dslr", "webcam"], parts, "googlenet")


@dataclass
class GasDrift:
    """Ageing gas sensors: 6 gases in 8 batches, 6,697 rows of 128 features. For research only."""

    name = "gas-drift"
    citation = cite("vergara2012chemical", "rodriguez2014calibration")
    files = list_files(name)

    def load(self) -> Data:
        parts = [_read_batch(path) for path in fetch(*self.files)]
        terms = "Its makers allow research use only, and no commercial use."
        return _stack_domains([1, 2, 3, 4, 5, 6, 8, 9], parts, "sensors", "It lacks batches 7 and 10.", terms)
