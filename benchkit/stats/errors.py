"""Where methods go wrong: the classes that they confuse, and the rows that they miss.

Only the predictions after a trial's last step count.
"""

import json
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from benchkit.protocols import Shots
from benchkit.results.predictions import decode_predictions

_TRIAL = ["split", "target", "place"]  # `place` tells apart the episodes that test one row


def read_answers(
    content: bytes, shots: Mapping[str, Shots], methods: Collection[str]
) -> dict[str, pd.DataFrame]:
    """Return some methods' final predictions by data set, at the number of shots given for each.

    Texts are categories, so that a prediction takes a few bytes.
    """
    trials: dict[str, list] = {}
    for trial in decode_predictions(content):
        if shots.get(trial.dataset) == trial.shots and trial.method in methods:
            trials.setdefault(trial.dataset, []).append(trial)
    frames = {}
    for dataset, members in trials.items():
        lists = {text: list(map(str, json.loads(text))) for text in {trial.classes for trial in members}}
        classes = pd.Index(sorted(set().union(*lists.values())))
        codes = {text: classes.get_indexer(names).astype(np.int32) for text, names in lists.items()}
        sizes = [len(trial.row) for trial in members]
        labels = [codes[trial.classes][trial.label] for trial in members]
        answers = [codes[trial.classes][trial.predicted[-len(trial.row) :]] for trial in members]
        columns = {
            name: pd.Categorical([getattr(trial, name) for trial in members]).repeat(sizes)
            for name in ("method", "split", "target")
        }
        frames[dataset] = pd.DataFrame(columns).assign(
            place=np.concatenate([np.arange(size, dtype=np.int32) for size in sizes]),
            row=np.concatenate([trial.row for trial in members]),
            label=pd.Categorical.from_codes(np.concatenate(labels), classes),
            predicted=pd.Categorical.from_codes(np.concatenate(answers), classes),
        )
    return frames


def count_confusions(answers: pd.DataFrame, most: int, by: Collection[str]) -> pd.DataFrame:
    """Return the commonest confusions of the methods `by`, as shares of the true class's test rows.

    The index is the label and the prediction, and each method of `answers` is a column.
    """
    wrong = answers[answers["label"] != answers["predicted"]]
    counts = wrong.groupby(["label", "predicted", "method"], observed=True).size().unstack(fill_value=0)
    counts = counts.reindex(columns=answers["method"].unique().tolist(), fill_value=0)
    totals = counts[[method for method in counts if method in by]].sum(axis=1)
    counts = counts.loc[totals[totals > 0].nlargest(most).index]
    tested = answers.groupby(["label", "method"], observed=True).size().unstack()
    return counts / tested.loc[counts.index.get_level_values("label"), counts.columns].to_numpy()


def find_misses(answers: pd.DataFrame, method: str, against: str | None, most: int) -> pd.DataFrame:
    """Return the rows that a method most often gets wrong, in trials in which `against` gets them right.

    The index is the row's number. `predicted` is the commonest wrong answer in the `missed` trials.
    """
    tested = answers[answers["method"] == method]
    is_missed = tested["label"] != tested["predicted"]
    if against is not None:
        other = answers.loc[answers["method"] == against, [*_TRIAL, "predicted"]]
        tested = tested.merge(other, on=_TRIAL, suffixes=("", "_other"))
        is_missed = (tested["label"] != tested["predicted"]) & (tested["label"] == tested["predicted_other"])
    missed = tested[is_missed]
    counts = pd.DataFrame({"missed": missed["row"].value_counts(), "tested": tested["row"].value_counts()})
    counts = (
        counts.dropna().astype(int).sort_values(["missed", "tested", "row"], ascending=[False, True, True])
    )
    counts = counts[:most]
    commonest = (
        missed[missed["row"].isin(counts.index)].astype({"label": str, "predicted": str}).groupby("row")
    )
    return counts.join(commonest[["label", "predicted"]].agg(lambda column: column.mode().iloc[0]))
