"""What every estimator promises, whatever its maths."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

import benchkit_incremental as bi
from benchkit import BadInput

PAIRS = [
    (bi.LSSVM(), bi.Multiple),
    (bi.LSSVM(kernel="rbf"), bi.MultiKT),
    (bi.LSSVM(C=1.0), bi.SourcePlusOne),
    (bi.LSSVM(), bi.PMTSVM),
    (bi.LSSVM(), bi.MKTL),
    (bi.HingeSVM(), bi.SourcePlusOneHinge),
    (bi.SourceRows(), bi.TrAdaBoost),
    (bi.ClassMeans(), bi.NCM),
    (bi.Moments(), bi.LDA),
    (bi.Moments(), bi.BalancedRidge),
    (bi.RandomFeatures(width=60), bi.RanPAC),
]
every_pair = pytest.mark.parametrize(("source", "estimator"), PAIRS, ids=[pair[1].__name__ for pair in PAIRS])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        bi.LSSVM(),
        bi.LSSVM(kernel="rbf"),
        bi.HingeSVM(),
        bi.Moments(),
        bi.ClassMeans(),
        bi.SourceRows(),
        bi.RandomFeatures(width=20),
    ],
    ids=repr,
)
@pytest.mark.slow
def test_a_source_passes_the_checks_of_scikit_learn(estimator):
    check_estimator(estimator)


# scikit-learn's checks bring their own rows, which suit no fitted source. These ask the same on rows that do.


@every_pair
def test_the_form_and_order_of_the_rows_change_nothing(problem, source, estimator):
    data = problem(gap=2)
    (X, y), (test, truth) = data.few, data.test
    model = estimator(clone(source).fit(*data.old))
    parameters = model.get_params()
    assert model.fit(X, y) is model
    assert model.get_params() == parameters
    assert model.n_features_in_ == 8
    state, scores = pickle.dumps(model), model.decision_function(test)
    np.testing.assert_array_equal(model.predict(test), model.classes_[scores.argmax(axis=1)])
    assert model.score(test, truth) == np.mean(model.predict(test) == truth)
    np.testing.assert_allclose(model.decision_function(test[::-7]), scores[::-7], atol=1e-9)
    np.testing.assert_allclose(model.decision_function(test[:1]), scores[:1], atol=1e-9)
    assert pickle.dumps(model) == state
    for form in (np.asfortranarray, np.ndarray.tolist, lambda X: X.astype(object), pd.DataFrame):
        np.testing.assert_allclose(model.fit(form(X), y.tolist()).decision_function(form(test)), scores)


@every_pair
def test_bad_rows_are_refused_by_fit_and_by_predict(problem, source, estimator):
    data = problem()
    (X, y), model = data.few, estimator(clone(source).fit(*data.old))
    with pytest.raises(NotFittedError):
        model.predict(X)
    for labels, message in [(y + 0.5, "Unknown label type"), (y[1:], "inconsistent"), (None, "requires y")]:
        with pytest.raises(ValueError, match=message):
            model.fit(X, labels)
    table = pd.DataFrame(X, columns=list("abcdefgh"))
    with pytest.raises(ValueError, match="feature names should match"):
        model.fit(table, y).predict(table.iloc[:, ::-1])
    model.fit(X, y)
    for rows, message in [
        (X * np.nan, "NaN"),
        (abs(X) * np.inf, "infinity"),
        (X * 1j, "Complex"),
        (X[:, 0], "2D array"),
        (X[:0], "0 sample"),
        (X[:, 1:], "7 features"),
        (sparse.csr_array(X), "dense data is required"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            clone(model).fit(rows, y)
        with pytest.raises((ValueError, TypeError), match=message):
            model.predict(rows)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (bi.LSSVM(kernel="poly"), "kernel is 'poly'; give 'linear' or 'rbf'"),
        (bi.SourceRows(C=0), "C is 0; give a number above 0"),
        (bi.RandomFeatures(width=2.5), "width is 2.5; give a whole number"),
        (bi.MKTL(bi.LSSVM(), p=3), "p is 3; give a number above 1 and at most 2"),
        (bi.TrAdaBoost(bi.SourceRows(), votes="loud"), "votes is 'loud'"),
        (bi.BalancedRidge(bi.Moments(), readout="last"), "readout is 'last'"),
    ],
)
def test_fit_refuses_a_value_out_of_range(problem, model, message):
    data = problem()
    if hasattr(model, "source"):
        model.source.fit(*data.old)
    with pytest.raises(BadInput, match=message):
        model.fit(*data.few)


@every_pair
def test_clone_and_pickle_keep_the_fitted_source(problem, source, estimator):
    data = problem()
    source = clone(source).fit(*data.old)
    before = pickle.dumps(source)
    model = estimator(source).fit(*data.few)
    assert not hasattr(clone(model), "classes_")
    copies = [
        clone(model).fit(*data.few),
        pickle.loads(pickle.dumps(model)),
        estimator(FrozenEstimator(source)).fit(*data.few),
    ]
    for copy in copies:
        np.testing.assert_array_equal(
            copy.decision_function(data.test[0]), model.decision_function(data.test[0])
        )
    assert pickle.dumps(source) == before


def test_a_grid_search_works(problem):
    data = problem(gap=2)
    search = GridSearchCV(bi.Multiple(bi.LSSVM().fit(*data.old)), {"C": [1e-9, 1.0]}, cv=3).fit(*data.few)
    assert search.best_params_ == {"C": 1.0}


@every_pair
def test_wrong_use_is_named(problem, source, estimator):
    data = problem()
    (X, y), fitted = data.few, clone(source).fit(*data.old)
    for model, rows, labels, message in [
        (estimator(source), X, y, f"needs a fitted source: pass {type(source).__name__}"),
        (estimator(clone(source).fit(X[y == 0], y[y == 0])), X, y, "knows only one class"),
        (estimator(fitted), X[:, 1:], y, "7 features, but the source was fitted on 8"),
        (estimator(fitted), X[y != 1], y[y != 1], "but has none"),
        (estimator(fitted), X[y != 2], y[y != 2], r"no row of the source's classes \[2\]"),
        (estimator(fitted), X, np.r_[9, y[1:]], r"but has \[1, 9\]"),
    ]:
        with pytest.raises(BadInput, match=message):
            model.fit(rows, labels)
