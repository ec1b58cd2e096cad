"""The entry point: announces the methods, and MTEB's experiment."""

from collections.abc import Sequence
from pathlib import Path

import benchkit
from benchkit_probes import methods

MTEB_BANKING77 = benchkit.Experiment(
    "mteb-banking77",
    "Muennighoff, MTEB: a linear probe on all-MiniLM-L6-v2, with 8 texts of each of Banking77's intents",
    Path(__file__).with_name("mteb-banking77.toml"),
    quick={"splits": 3},
    published=[
        benchkit.Published(
            "banking77[backbone=sentence-transformers/all-MiniLM-L6-v2]", "probe[C=1]", 8, 0.8004
        )
    ],
    note="MTEB's classifier is probe[C=1]. The other entries are not MTEB's, and show what its C costs.",
)


@benchkit.hookimpl
def benchkit_methods() -> Sequence[type]:
    return [
        methods.Probe,
        methods.KNN,
        methods.NamedProbe,
        methods.NamedMean,
        methods.ZeroShot,
        methods.TipAdapter,
        methods.GDA,
        methods.LPPlusPlus,
    ]


@benchkit.hookimpl
def benchkit_experiments() -> Sequence[benchkit.Experiment]:
    return [MTEB_BANKING77]
