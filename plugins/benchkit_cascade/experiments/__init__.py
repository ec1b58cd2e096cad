"""The paper's experiments, for `benchkit reproduce`. Each is a config file in this folder."""

from functools import partial
from pathlib import Path
from typing import Any

from benchkit import Experiment, Published
from benchkit_cascade.experiments import plots, topics

TREE = "synthetic-tree"
SMALL = {"dataset": [f"{TREE}[tasks=16]"], "splits": 2}
FEW_TARGETS = {"shots": [1, 5], "targets": 1, "set": {"source_epochs": 2}}
SMALL_REAL = SMALL | FEW_TARGETS | {"dataset": ["digits"]}
OWN_TREE = "The paper leaves the tree's shape and its negative rows open, so the draws are not the paper's."
STAND_IN = "The paper uses ILSVRC2010. To run on your copy, add --dataset 'ilsvrc2010[folder=PATH]'."
MID_SIZE = f"{STAND_IN} With classes=pretrained in the brackets, it keeps to the paper's 31 known classes."
FEW_INTENTS = [  # three each of banking, dining and travel
    *("balance", "pay_bill", "transfer"),
    *("calories", "cook_time", "recipe"),
    *("book_flight", "book_hotel", "car_rental"),
]

TABLE_4 = {2: 0.9242, 3: 0.9547, 4: 0.9573, 5: 0.9474, 6: 0.9521, 7: 0.9448, 8: 0.9352}
TABLE_5 = {  # no rotation, half, and full
    "h-cascade": (0.9540, 0.9037, 0.7849),
    "l1reg": (0.9254, 0.8670, 0.7301),
    "l12reg": (0.9149, 0.8556, 0.7849),
    "noreg": (0.7288, 0.7281, 0.7303),
}
BY_SAMPLE_SIZE = {  # at 10, 20, 50 and 100 shots
    "h-cascade": (0.88, 0.955, 0.98, 0.975),
    "l1reg": (0.765, 0.925, 0.98, 0.99),
    "l12reg": (0.87, 0.915, 0.94, 0.94),
    "noreg": (0.695, 0.73, 0.75, 0.775),
    "h-cascade[solver=online]": (0.66, 0.815, 0.91, 0.955),
}


def _make_experiment(name: str, title: str, quick: dict[str, Any], note: str, **more: Any) -> Experiment:
    config = Path(__file__).with_name(f"zweig-{name}.toml")
    return Experiment(config.stem, title, config, quick, note=note, **more)


EXPERIMENTS = [
    _make_experiment(
        "table4",
        "The number of levels",
        SMALL | {"methods": ["h-cascade[levels=[5,2,8]]"]},
        OWN_TREE,
        published=[Published(TREE, f"h-cascade[levels={n}]", 20, value) for n, value in TABLE_4.items()],
        plot=partial(plots.along, "levels", "Levels"),
    ),
    _make_experiment(
        "table5",
        "The cascade and its baselines, as rotation takes sparsity away",
        SMALL | {"dataset": [f"{TREE}[tasks=16,rotate=[0,1]]"]},
        OWN_TREE,
        published=[
            Published(f"{TREE}[rotate={rotate}]", method, 20, value)
            for method, values in TABLE_5.items()
            for rotate, value in zip((0, 0.5, 1), values, strict=True)
        ],
        plot=partial(plots.along, "rotate", "Share of the features rotated"),
    ),
    _make_experiment(
        "sample-size",
        "The cascade and its baselines, by the number of training rows",
        SMALL | {"shots": [10, 20]},
        f"{OWN_TREE} The published figures are read off a plot, to about one point.",
        published=[
            Published(TREE, method, shots, value)
            for method, values in BY_SAMPLE_SIZE.items()
            for shots, value in zip((10, 20, 50, 100), values, strict=True)
        ],
    ),
    _make_experiment(
        "noise",
        "Robustness to features that are pure noise",
        SMALL | {"dataset": [f"{TREE}[tasks=16,noise_features=[50,400]]"]},
        f"{OWN_TREE} The published figures are read off a plot.",
        published=[
            Published(f"{TREE}[noise_features={count}]", "h-cascade", 20, value)
            for count, value in ((500, 0.948), (4000, 0.934))
        ],
        plot=partial(plots.along, "noise_features", "Noise features"),
    ),
    _make_experiment(
        "figure5",
        "Each level's weights",
        SMALL,
        f"{OWN_TREE} The figure is of one further draw, fitted with the same settings.",
        plot=plots.level_weights,
    ),
    _make_experiment(
        "figure6",
        "Robustness to phi",
        SMALL | {"methods": [f"{name}[phi=[0.03,0.2,1]]" for name in ("h-cascade", "l1reg", "l12reg")]},
        "Phi weighs against a task's mean loss here, and against its sum in the paper. The paper's curves "
        "peak at 96.02 (H), 94.23 (L1Reg) and 92.30 (L12Reg), with '100 examples per task', which we read as "
        "100 tasks of the usual 20 + 20 rows, since its other figures put 100 rows far higher.",
        plot=partial(plots.along, "phi", "Phi", log=True),
    ),
    _make_experiment(
        "figure7",
        "The online cascade against single levels",
        SMALL | {"shots": [10, 20], "set": {"solver": "online", "epochs": 2}},
        OWN_TREE,
    ),
    _make_experiment(
        "figure8",
        "Adding tasks that are closely or loosely related",
        SMALL | {"dataset": [f"{TREE}[tasks=16,trees=[1,2],keep=[8,16]]"]},
        "The paper does not say how it builds loosely related tasks. Ours are 5 trees that share a feature.",
        plot=partial(plots.along, "keep", "Tasks"),
    ),
    _make_experiment(
        "figure9",
        "Multi-class online learning, by the number of passes",
        {"dataset": ["digits"], "splits": 2, "methods": ["h-cascade[epochs=[1,3]]", "noreg[epochs=[1,3]]"]},
        f"{STAND_IN} Its Figure 9 has 21,000 features and at least 100 rows per class.",
        plot=partial(plots.along, "epochs", "Passes over the training rows"),
    ),
    _make_experiment(
        "figure10a",
        "Transfer to a new task on the synthetic tree",
        SMALL | FEW_TARGETS,
        f"{OWN_TREE} Five tasks of each draw take a turn as the new one; in the paper all 100 do.",
    ),
    _make_experiment("figure10b", "Transfer to a new class from many known ones", SMALL_REAL, STAND_IN),
    _make_experiment("figure11a", "Transfer to a new class, with common negatives", SMALL_REAL, MID_SIZE),
    _make_experiment("figure11b", "Transfer to a new class, one against the rest", SMALL_REAL, MID_SIZE),
    _make_experiment(
        "clinc150",
        "The cascade on a real hierarchy: 150 intents in 10 topics",
        {"classes": FEW_INTENTS, "shots": [10], "splits": 2},
        "This experiment is ours, not the paper's. Each intent is a task, against the rest. "
        "The figure is of the first split, fitted again.",
        plot=topics.draw_agreement,
    ),
]
