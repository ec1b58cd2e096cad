"""Public data sets with a file per domain. Published figures need all the rows, in the files' order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchkit import Data
from benchkit_datasets.builtin import citations
from benchkit_datasets.builtin.downloads import Remote, fetch, on_github

OFFICE = "LeoGautheron/ECML2018-FeatureSelectionOptimalTransport", "097f519e6f3ddaf61ed3e1e88afe6a446685f20a"
GAS = "Alan5279/Online-Sensor-Drift-Compensation-Matlab-Code", "1403124b1aad7d5091fb2a3c39b5d073807bc5ab"

SURF_HASHES = {
    "amazon": "df32548b994e18d364c99e1f317e1fae100597259f0423a41b90f4f68187bb1f",
    "caltech10": "4f9334c8ced489d5054de97a5fd51a61f017f3bcd1f38c9a85c6d78cb9d7bda5",
    "dslr": "44d673c68e1d07b837893aa74dba3b986e4a6cc3fd66f0dd357683bdef059216",
    "webcam": "a6a9c78b4b7181dfbb58bcfd351d4ebd737f171c31247b8884948aa156d3f700",
}
GOOGLENET_HASHES = {
    "amazon": "bae9ee6e8f7ca305120dd970f2c90471f4ef8dda4cb2ad2404c38bb26cb56ba9",
    "dslr": "5f7c6211581f846b7b5534429fb62bfb7e490e88aacfc8bee97eb0b0224dbd89",
    "webcam": "57774bbdf97433b5fb5a6333e302f077444c069537138b60ef417f48ee65d296",
}
BATCH_HASHES = {
    1: "6b62f3e71b90f95dd9c2157fa91ffce32571faa7f474dd52f29a4ae769144625",
    2: "4ea9490068457badf9efd0c22f359fbfce12c208cdd440526b97ac91d31b9002",
    3: "aabf06bf8b8200740156235dc59458e06d99aa8faba4d6764a22c6b6c2674ff4",
    4: "ffc87c5146001bbe8ce90c4b2f7dad5b390ca3079f51b559032df53ffe5ff0af",
    5: "dcad4939c300a6c7d9f41b9470a9253eecc0ebc5c2c4e940d8ae20b8fc4240d0",
    6: "297d3a8b594dee4e2f4d7d2c4f5c485939fa708c10b5a11ed5cce95e05049afb",
    8: "58146b3e2dd68b125b2d5432cdd4968ec1fff47464ceb04282382181932d49be",
    9: "51f368ae8dee5d285be7f2029770e10eb12f342578830bc40ea852db19d19c9b",
}
OBJECTS = (
    *("backpack", "bike", "calculator", "headphones", "keyboard"),
    *("laptop", "monitor", "mouse", "mug", "projector"),
)
REPEATS = "Repeated rows are kept, as in the published figures, so one may be trained and tested on."


def _list_office_files(features: str, hashes: Mapping[str, str], folder: str) -> tuple[Remote, ...]:
    return tuple(
        on_github(*OFFICE, f"features/{features}/{stem}.mat", sha256, folder)
        for stem, sha256 in hashes.items()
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
    citation = citations.OFFICE_CALTECH_SURF
    files = _list_office_files("surf", SURF_HASHES, name)

    def load(self) -> Data:
        parts = [(X / X.sum(axis=1, keepdims=True), y) for X, y in map(_read_office, fetch(*self.files))]
        names = [stem.removesuffix("10") for stem in SURF_HASHES]
        return _stack_domains(names, parts, "surf", "Each row is divided by its sum.", REPEATS)


@dataclass
class OfficeGooglenet:
    """The Office part of Office-Caltech10: 10 objects in 3 domains, 1,410 images, by GoogLeNet."""

    name = "office-googlenet"
    citation = citations.OFFICE_GOOGLENET
    files = _list_office_files("GoogleNet1024", GOOGLENET_HASHES, name)

    def load(self) -> Data:
        parts = [_read_office(path) for path in fetch(*self.files)]
        return _stack_domains(list(GOOGLENET_HASHES), parts, "googlenet", REPEATS)


@dataclass
class GasDrift:
    """Ageing gas sensors: 6 gases in 8 batches, 6,697 rows of 128 features. For research only."""

    name = "gas-drift"
    citation = citations.GAS_DRIFT
    files = tuple(
        on_github(*GAS, f"Data/batch{batch}.dat", sha256, "gas-drift")
        for batch, sha256 in BATCH_HASHES.items()
    )

    def load(self) -> Data:
        parts = [_read_batch(path) for path in fetch(*self.files)]
        terms = "Its makers allow research use only, and no commercial use."
        return _stack_domains(list(BATCH_HASHES), parts, "sensors", "It lacks batches 7 and 10.", terms)
