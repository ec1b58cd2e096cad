"""From `--methods`, `--set` and `--tune` to entries."""

from dataclasses import dataclass

import pytest
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from benchkit import BadInput
from benchkit.planning.methods import MethodList, check_settings, choose_scenario, require_scenario
from benchkit.registry.discovery import Registry

REGISTRY = Registry()


@dataclass
class Knobs:
    name, scenarios = "knobs", ("holdout",)
    C: float = 1.0
    depth: int = 1

    def fit(self, train, memory, seed): ...


def list_named(items, settings=None, tune=False):
    return MethodList(items, settings or {}, REGISTRY, tune).named


def list_labels(items, settings=None, scenario="incremental"):
    return [entry.label for entry in MethodList(items, settings or {}, REGISTRY).expand([scenario])]


def test_labels_are_as_typed_and_a_sweep_shows_its_values():
    assert list_labels(["h-cascade[levels=[2,3]]"]) == ["h-cascade[levels=2]", "h-cascade[levels=3]"]
    assert list_labels(["MULTIpLE", "MultiKT-OVA", "H"], {"kernel": "rbf"}) == [
        "MULTIpLE",
        "MultiKT-OVA",
        "H",
    ]
    swept = list_labels(["multiple"], {"kernel": ["linear", "rbf"]})
    assert swept == ["multiple[kernel=linear]", "multiple[kernel=rbf]"]


def test_all_puts_the_reference_first_and_repeats_nothing():
    everything = list_labels(["all"])
    assert everything[0] == "multiple" and "h-cascade" in everything and "kt-on-h" not in everything
    others = [name for name in everything if name not in ("batch", "lda")]
    assert list_labels(["batch", "all", "lda"]) == ["batch", *others, "lda"]
    assert list_labels(["all"], scenario="multitask")[0] == "h-cascade"
    assert "simpleshot" not in everything and "simpleshot" in list_labels(["all"], scenario="episodes")


def test_brackets_and_the_values_of_an_object_win_over_set():
    entries = list_named(["multiple[C=2]", "multikt", Knobs(C=3), Knobs], {"C": 5})
    assert [entry.method.C for entry in entries] == [2, 5, 3, 5]


def test_the_methods_that_a_setting_missed_are_named():
    (note,) = check_settings(list_named(["multiple", "noreg"], {"kernel": "rbf"}), {"kernel": "rbf"})
    assert "noreg stayed linear" in note
    with pytest.raises(BadInput, match=r"none of the methods.*Did you mean 'kernel'"):
        check_settings(list_named(["multiple"]), {"kernal": "rbf"})


@pytest.mark.parametrize(
    ("item", "label", "swept"),
    [
        ("sklearn.svm.SVC", "sklearn.svm.SVC", "sklearn.svm.SVC[C=0.1]"),
        (SVC(), "SVC", "SVC[C=0.1]"),
        (Knobs(depth=2), "knobs[depth=2]", "knobs[depth=2,C=0.1]"),
    ],
)
def test_a_list_in_set_sweeps_or_tunes_an_object_as_it_does_a_name(item, label, swept):
    def list_values(entries):
        return [getattr(entry.method, "estimator", entry.method).C for entry in entries]

    entries = list_named([item], {"C": [0.1, 1]})
    assert list_values(entries) == [0.1, 1] and (entries[0].label, entries[0].sweep) == (swept, label)
    (tuned,) = list_named([item], {"C": [0.1, 1]}, tune=True)
    assert list_values(tuned.candidates) == [0.1, 1] and (tuned.label, tuned.space) == (
        label,
        {"C": [0.1, 1]},
    )


def test_a_list_within_a_space_is_one_value():
    network = MLPClassifier()
    network.space = {"hidden_layer_sizes": [[4, 2], [8]]}
    (tuned,) = list_named([network], tune=True)
    assert [entry.method.estimator.hidden_layer_sizes for entry in tuned.candidates] == [(100,), [4, 2], [8]]


@pytest.mark.parametrize(
    ("names", "scenario"),
    [
        ("SimpleShot", "incremental"),
        ("multiple,simpleshot", "incremental"),
        ("simpleshot,protonet", "episodes"),
        ("simpleshot,teen", "continual"),
        ("sklearn.svm.SVC", "incremental"),
        ("sklearn.svm.SVC,kt-on-h", "novel-task"),
    ],
)
def test_the_default_scenario_is_the_first_that_all_methods_share(names, scenario):
    assert choose_scenario(list_named(names.split(",")), REGISTRY) == scenario


def test_methods_outside_the_scenario_are_named_with_their_own():
    entries = list_named(["multiple", "kt-on-h"])
    with pytest.raises(
        BadInput, match="multiple runs in incremental or continual; kt-on-h runs in novel-task"
    ):
        choose_scenario(entries, REGISTRY)
    with pytest.raises(BadInput, match="Not every method runs in the scenario incremental"):
        require_scenario(entries, ["incremental"])


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ([], "Name the methods"),
        (["multipel"], "Did you mean 'multiple'"),
        (["SVC"], "--plugin FILE.py, or name a classifier in full"),
        (["sklearn.svm.SVC(C=10)"], "square brackets"),
        (["ncm[noise]"], r"name\[key=value\]"),
        pytest.param([f"sklearn.svm.SVC[C={'[' * 5000}1{']' * 5000}]"], "20 deep", id="nested"),
        (["ncm", "NCM"], "listed twice"),
        (["multiple[C=-1]"], "C must be a number above 0"),
        (["sklearn.svm.SVM"], "Did you mean 'SV[CR]'"),
        (["sklearn.svm.SCV"], "Did you mean 'SVC'"),
        (["sklearn.svm.SVC[C=-1]"], "'C' parameter"),
        (["sklearn.svm.SVR"], "not a classifier"),
        (["nowhere.Model"], "cannot be imported"),
        ([object()], "Give a name, a method or a scikit-learn classifier"),
    ],
)
def test_a_bad_method_gets_a_hint(items, message):
    with pytest.raises(BadInput, match=message):
        list_named(items)
