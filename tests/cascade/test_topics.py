"""The experiment on a real hierarchy."""

import json
import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import benchkit
from benchkit_cascade import plugin
from benchkit_cascade.experiments.topics import draw_agreement, measure_agreement
from benchkit_datasets.backbones import extraction, resolve

TOPICS = np.repeat(["a", "b", "c"], 4)


def test_agreement_by_hand():
    """Tasks 0 and 1 are each other's nearest, and so are 2 and 3, which differ in topic."""
    weights = np.array([[2.0, 1], [2, -1], [-2, 1], [-2, -1]])
    assert measure_agreement(weights, np.array(["a", "a", "a", "b"])) == 0.5
    assert measure_agreement(weights + np.array([50, -70]), np.array(["a", "a", "b", "b"])) == 1


def test_weights_that_know_no_topic_score_as_chance_does():
    assert measure_agreement(np.zeros((12, 5)), TOPICS) == pytest.approx(3 / 11)
    draws = np.random.default_rng(0).standard_normal((300, 12, 5))
    assert np.mean([measure_agreement(draw, TOPICS) for draw in draws]) == pytest.approx(3 / 11, abs=0.03)


@pytest.mark.slow
def test_the_quick_version_extracts_few_texts_and_finds_topics_that_are_planted(tmp_path, monkeypatch):
    folder = Path(os.environ.get("BENCHKIT_DATA", ""), "clinc150")
    if not folder.exists():
        pytest.skip("clinc150 is not in BENCHKIT_DATA")
    texts, topics = (json.loads((folder / f"{name}.json").read_bytes()) for name in ("data_full", "domains"))
    intent_of = dict(pair for part in ("train", "val", "test") for pair in texts[part])
    # In place of a model: noise, with one feature that marks the topic and one that marks the intent.
    marks = {
        intent: [number, 10 + 15 * number + place]
        for number, intents in enumerate(topics.values())
        for place, intent in enumerate(intents)
    }
    rng, asked = np.random.default_rng(0), []

    def embed(texts):
        asked.extend(texts)
        X = rng.standard_normal((len(texts), 160))
        for vector, text in zip(X, texts, strict=True):
            vector[marks[intent_of[text]]] += [4, 2]
        return X

    encoder = SimpleNamespace(embed_texts=embed, inspect_texts=lambda texts: [(None, [])] * len(texts))
    monkeypatch.setattr(extraction, "load_encoder", lambda backbone: encoder)
    monkeypatch.setattr(resolve, "list_versions", lambda kind: [])
    monkeypatch.setenv("BENCHKIT_FEATURES", str(tmp_path / "features"))
    monkeypatch.chdir(tmp_path)
    experiment = next(found for found in plugin.benchkit_experiments() if found.name == "zweig-clinc150")
    results = benchkit.compare(config=experiment.config, **experiment.quick, jobs=0, track=False)
    assert results.ok
    axes = experiment.plot(results).axes[0]
    assert len(asked) == 9 * 150
    by_weights, _ = ([bar.get_height() for bar in bars] for bars in axes.containers)
    assert by_weights[0] == by_weights[-2] == 1  # the first level, and all together
    assert axes.lines[0].get_ydata()[0] == pytest.approx(2 / 8)


@pytest.mark.slow
def test_without_classes_the_figure_takes_them_all_and_refuses_those_of_no_topic(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = benchkit.compare(
        "h-cascade", "digits", scenario="multitask", shots=[2], splits=1, jobs=0, track=False
    )
    with pytest.raises(ValueError, match="each class in just one group, and digits"):
        draw_agreement(results)
