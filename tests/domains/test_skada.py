"""SKADA's estimators through the harness, and ours against them."""

import sys

import numpy as np
import pytest
import sklearn
from sklearn.svm import SVC

import benchkit_domains as bd
from benchkit import BadInput
from benchkit.testing import check_method

# MMDLSConSMapping and TransferSubspaceLearning would need PyTorch.
SHALLOW = """
CORAL ClassRegularizerOTMapping DensityReweight DiscriminatorReweight EntropicOTMapping GaussianReweight
JCPOTLabelProp JDOTClassifier KLIEPReweight KMMReweight LinearOTMapping MultiLinearMongeAlignment
NearestNeighborReweight OTLabelProp OTMapping SubspaceAlignment TransferComponentAnalysis
TransferJointMatching MMDTarSReweight
"""


@pytest.fixture
def skada():
    with sklearn.config_context():  # importing it turns metadata routing on for the whole process
        module = pytest.importorskip("skada")
    with sklearn.config_context(enable_metadata_routing=True):
        yield module


def adapt_theirs(adapter, pair):
    domains = np.repeat([1, -2], [len(pair.source), len(pair.target)])
    y = np.r_[pair.y, np.full(len(pair.target), -1)]
    return np.split(adapter.fit_transform(np.r_[pair.source, pair.target], y, sample_domain=domains), [45])


def test_without_the_extra_the_message_installs_it(compare, monkeypatch):
    monkeypatch.setitem(sys.modules, "skada", None)
    with pytest.raises(BadInput, match=r"skada.CORAL needs skada.*pip install '.\[skada\]'"):
        compare("coral,skada.CORAL")


@pytest.mark.slow
def test_our_maps_are_theirs(skada, draw, witness):
    """Where both define the same: with centred domains of one size, and no shrinkage."""
    pair = draw(targets=45)
    pair.source, pair.target = (X - X.mean(axis=0) for X in (pair.source, pair.target))
    for ours, theirs in [
        (bd.CORAL(witness, ridge=1e-12, scale=False), skada.CORALAdapter(reg=None)),
        (bd.SubspaceAlignment(witness, dimensions=3, scale=False), skada.SubspaceAlignmentAdapter(3)),
        (bd.Transport(witness), skada.EntropicOTMappingAdapter(reg_e=0.1, norm="median")),
    ]:
        ours.fit(pair.source, pair.y, unlabelled=pair.target).predict(pair.target)
        source, target = adapt_theirs(theirs, pair)
        np.testing.assert_allclose(
            ours.classifier_.X_ @ ours.classifier_.asked_.T, source @ target.T, atol=1e-4
        )


@pytest.mark.slow
def test_every_shallow_classifier_runs(skada, compare):
    names = [f"skada.{name}" for name in SHALLOW.split()]
    results = compare(names, scenario="domains[design=full,source=lab]", metrics="accuracy,auc")
    assert results.ok
    assert (
        results.scores.query("metric in ('accuracy', 'auc')")["mean"].min() > 0.5
    )  # chance is a third, and for AUC a half
    assert all(method["transductive"] for method in results.summary["methods"])


@pytest.mark.slow
def test_dasvm_takes_two_classes(skada, compare):
    assert compare("skada.DASVMClassifier[max_iter=2]", classes=["4", "7"], splits=1).ok
    failed = compare("source-only,skada.DASVMClassifier", splits=1).trials.query("status != 'ok'")
    assert "choose two with --classes" in failed["message"].iloc[0]


@pytest.mark.slow
def test_their_classifier_can_be_typed_or_given(skada, compare):
    typed = "skada.CORAL[base_estimator=sklearn.svm.SVC(C=0.01,kernel=linear)]"
    given = {"given": skada.CORAL(SVC(C=0.01, kernel="linear", class_weight={-1: 1, 4: 1, 7: 1}))}
    results = compare([typed, given, "skada.CORAL", "coral"], metrics="auc", scenario=None)
    first, second, default, _ = results.scores.query("metric == 'auc'")["mean"]
    assert results.ok and first == second != default
    assert not any(method["transductive"] for method in results.summary["methods"])
    check_method(typed.replace("0.01", "1"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("skada.CORALAdapter", {}, "predicts no classes"),
        ("skada.JDOTRegressor", {}, "predicts no classes"),
        ("skada.CORAL[rge=1]", {}, "no parameter 'rge'"),
        ("skada.CORAL", {"scenario": "holdout"}, "skada.CORAL runs in domains"),
    ],
)
def test_what_cannot_run_gets_a_message(skada, compare, method, options, message):
    with pytest.raises(BadInput, match=message):
        compare(method, **options)
