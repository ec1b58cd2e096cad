import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import benchkit


def test_the_scores_are_those_of_the_predictions(blobs):
    train, test = blobs("uvw"), pd.concat([blobs("uvw", 20), blobs("u", 10), blobs("z", 9)])
    model = benchkit.fit("lda", train)
    scores, known = model.evaluate(test), test[test.label != "z"]
    predicted, summary = model.predict(known), scores.summary
    wilson = stats.binomtest((predicted == known.label).sum(), 70).proportion_ci(method="wilson")
    assert (summary["ci_low"], summary["ci_high"]) == pytest.approx(wilson)
    assert summary["metrics"]["balanced_accuracy"] == pytest.approx(
        metrics.balanced_accuracy_score(known.label, predicted)
    )
    assert summary["metrics"]["log_loss"] == pytest.approx(
        metrics.log_loss(known.label, model.predict_proba(known))
    )
    for column, score in (("accuracy", metrics.recall_score), ("precision", metrics.precision_score)):
        assert scores.classes[column].tolist() == pytest.approx(score(known.label, predicted, average=None))
    assert summary["rejected"]["unknown"] == model.predict(test[-9:], reject=True).isna().mean()
    assert "leaves out 9 rows of 'z'" in " ".join(str(scores).split())
    assert not summary["limits"] and model.evaluate(train[::-1]).summary["limits"]
    parts = pd.concat([train.assign(part="train"), test.assign(part="test")])
    assert model.evaluate(parts).summary == summary
    with pytest.raises(benchkit.BadInput, match="No row has one of the model's labels"):
        model.evaluate(blobs("z"))


def test_forgetting_is_found_by_mcnemars_test(blobs):
    first, test = benchkit.fit("finetune", blobs("uvw")), blobs("uvwx", 20)
    second, old = first.update(blobs("x", 5)), test[test.label != "x"]
    before, now = (model.predict(old) == old.label for model in (first, second))
    lost, gained = (before & ~now).sum(), (now & ~before).sum()
    against = second.evaluate(test, against=first).summary["against"]
    assert against["p"] == pytest.approx(2 * stats.binom.cdf(gained, lost + gained, 0.5))
    assert (against["decision"], against["old"]["rows"], against["new"]["rows"]) == ("worse", 60, 20)
    assert first.evaluate(test, against=first).summary["against"]["decision"] == "undecided"
    with pytest.raises(benchkit.BadInput, match="Swap"):
        first.evaluate(test, against=second)


def test_a_subjects_repeated_rows_add_no_certainty(blobs):
    from benchkit_datasets import File

    first = benchkit.fit("finetune", File(blobs("uvw").assign(who=np.arange(36) // 3), subject="who"))
    second, test = first.update(blobs("x", 5)), blobs("uvw", 10)
    repeated = pd.concat([test.assign(who=range(30))] * 10)
    once, often = (second.evaluate(rows, against=first).summary for rows in (test, repeated))
    assert often["ci_high"] - often["ci_low"] >= once["ci_high"] - once["ci_low"]
    assert often["against"]["p"] == once["against"]["p"]
