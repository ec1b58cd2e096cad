"""The entry point: announces the data sets, and the built-in backbones."""

import benchkit
from benchkit_datasets.backbones.huggingface import HuggingFace
from benchkit_datasets.builtin.domains import GasDrift, OfficeCaltechSurf, OfficeGooglenet
from benchkit_datasets.builtin.folders import Awa, Caltech256Full, Ilsvrc2010
from benchkit_datasets.builtin.intents import Banking77, Clinc150
from benchkit_datasets.builtin.public import (
    Caltech10Surf,
    Caltech256,
    Digits,
    Handwritten,
    Isolet,
    Landmine,
    LandUse21,
    Leaves100,
    Scene15,
)
from benchkit_datasets.builtin.synthetic import SyntheticTree
from benchkit_datasets.feature_files import FeatureFiles
from benchkit_datasets.images.dataset import Pictures
from benchkit_datasets.names_only import NamesOnly
from benchkit_datasets.tables.file import File
from benchkit_datasets.text_files import Texts


@benchkit.hookimpl
def benchkit_datasets() -> list[type]:
    return [
        Digits,
        Caltech256,
        Scene15,
        LandUse21,
        Handwritten,
        Caltech10Surf,
        Isolet,
        Leaves100,
        Landmine,
        OfficeCaltechSurf,
        OfficeGooglenet,
        GasDrift,
        Banking77,
        Clinc150,
        SyntheticTree,
        Awa,
        Caltech256Full,
        Ilsvrc2010,
        File,
        Pictures,
        Texts,
        FeatureFiles,
        NamesOnly,
    ]


@benchkit.hookimpl
def benchkit_backbones() -> list[type]:
    return [HuggingFace]
