"""The scikit-learn estimators: scikit-learn's own checks, its answers, and its tools."""

import inspect
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from known import base
from numpy.polynomial.legendre import legvander
from sklearn.base import clone
from sklearn.linear_model import Lasso, LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import shrinkwise as sw
from shrinkwise.sklearn import BasisExpansion, RegularizedClassifier, RegularizedRegressor

pytestmark = pytest.mark.filterwarnings("ignore::shrinkwise.ExtrapolationWarning")

X, Y, RNG = base(0, 90, 4)
CITIES = RNG.choice(["Oslo", "Lima", "Pune"], 90)
FRAME = pd.DataFrame({"age": X[:, 0], "size": np.where(np.arange(90) % 9, X[:, 1], np.nan), "city": CITIES})


@estimator_checks.parametrize_with_checks(
    [
        *(kind(penalty) for kind in (RegularizedRegressor, RegularizedClassifier) for penalty in ("l2", "l1")),
        BasisExpansion(),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [RegularizedRegressor(), RegularizedClassifier(lam=1), BasisExpansion()])
def test_column_names_are_checked(estimator):
    estimator_checks.check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
    ],
)
def test_checks_of_names_and_output(check):
    check("BasisExpansion", BasisExpansion())


def test_the_parameters_and_their_defaults_are_those_of_fit():
    of_fit = {name: each.default for name, each in inspect.signature(sw.fit).parameters.items()}
    for name in ("X", "y", "sample_weight", "groups", "progress"):
        del of_fit[name]
    assert RegularizedRegressor().get_params() == RegularizedClassifier().get_params() == of_fit


@pytest.mark.parametrize(
    ("ours", "theirs", "y"),
    [
        (RegularizedRegressor(lam=7), Ridge(7), Y),
        (RegularizedRegressor(lam=7), Ridge(7), np.column_stack([Y, Y**2])),
        (RegularizedRegressor("l1", lam=36), Lasso(36 / 180, tol=1e-12), Y),
        (RegularizedRegressor(family="poisson", lam=9), PoissonRegressor(alpha=18 / 90, tol=1e-10), Y.round() ** 2),
        (RegularizedClassifier(lam=2), LogisticRegression(C=1 / 4, tol=1e-10), np.where(Y > 3, "yes", "no")),
        (RegularizedClassifier(lam=2), LogisticRegression(C=1 / 4, tol=1e-10), np.digitize(Y, [2, 4])),
    ],
)
def test_the_answers_are_scikit_learns(ours, theirs, y):
    ours.set_params(standardize=False).fit(X, y)
    theirs.fit(X, y)
    for name in ("coef_", "intercept_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-5, strict=True)
    for name in {"predict_proba", "predict_log_proba", "decision_function"} & set(dir(theirs)):
        np.testing.assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), atol=1e-4, strict=True)
    assert ours.predict(X) == pytest.approx(theirs.predict(X), abs=1e-4)


def test_a_grid_search_over_a_pipeline_finds_the_degree_and_survives_pickling():
    x = np.linspace(-1, 1, 60)[np.random.default_rng(1).permutation(60), None]
    grid = {"basisexpansion__basis": [sw.Legendre(1), sw.Legendre(3)], "regularizedregressor__penalty": ["l2", sw.L1()]}
    search = GridSearchCV(make_pipeline(BasisExpansion(), RegularizedRegressor()), grid, cv=3, error_score="raise")
    search.fit(x, 1 + x[:, 0] - 2 * x[:, 0] ** 3)
    assert search.best_params_["basisexpansion__basis"].degree == 3
    assert pickle.loads(pickle.dumps(search)).predict([[0], [0.5]]) == pytest.approx([1, 1.25], abs=1e-6)


def test_a_frame_keeps_its_text_and_gaps():
    y, regressor = Y + 5 * (CITIES == "Oslo"), RegularizedRegressor()
    assert cross_val_score(regressor, FRAME, y, cv=3, error_score="raise").min() > 0.7
    copy = pickle.loads(pickle.dumps(regressor.fit(FRAME, y)))
    assert {"city=Oslo", "size is missing"} < set(copy.model_.terms)
    np.testing.assert_array_equal(copy.predict(FRAME), sw.fit(FRAME, y).predict(FRAME))
    classifier = RegularizedClassifier(lam=1).fit(FRAME, pd.Series(CITIES, dtype="category"))
    assert classifier.predict(FRAME).tolist() == CITIES.tolist()


def test_a_refit_on_an_array_forgets_the_column_names():
    regressor = RegularizedRegressor().fit(FRAME, Y).fit(X, Y)
    assert (regressor.n_features_in_, hasattr(regressor, "feature_names_in_")) == (4, False)


def test_groups_reach_the_folds():
    groups = np.arange(90) % 5
    ours = RegularizedRegressor(lam=3, cv=GroupKFold(5), standardize=False).fit(X, Y, groups=groups)
    theirs = cross_val_score(Ridge(3), X, Y, groups=groups, cv=GroupKFold(5), scoring="neg_mean_squared_error")
    assert ours.model_.e_val == pytest.approx(-theirs.mean())


def test_the_terms_are_legendre_polynomials_named_after_their_columns():
    expansion = BasisExpansion({"age": sw.Legendre(2, domain=(-5, 5))}).set_output(transform="pandas")
    terms = clone(expansion).fit_transform(FRAME.set_axis(range(100, 190)))
    expected = legvander(X[:, 0] / 5, 2)[:, 1:] * np.sqrt([3, 5])
    np.testing.assert_allclose(terms[["P1(age)", "P2(age)"]], expected)
    assert terms["city=Oslo"].tolist() == (CITIES == "Oslo").tolist()
    assert terms.index[0] == 100
    names = BasisExpansion(sw.Legendre(2)).fit(X[:, :2]).get_feature_names_out(["x1", "b"])
    assert names.tolist() == ["P1(x1)", "P2(x1)", "P1(b)", "P2(b)"]


def test_many_levels_still_make_a_frame():
    frame = pd.DataFrame({"x": np.arange(6000.0), "shop": [f"s{row % 1000}" for row in range(6000)]})
    terms = BasisExpansion({"x": sw.Legendre(2)}).set_output(transform="pandas").fit_transform(frame)
    assert terms.shape == (6000, 1002)


@pytest.mark.parametrize(
    ("estimator", "rows", "message"),
    [
        (RegularizedRegressor(family="binomial"), X, "family='gaussian' or 'poisson'"),
        (RegularizedClassifier(family="poisson"), X, "family='binomial' or 'multinomial'"),
        (RegularizedRegressor(offset=Y), X, "offset must name a column"),
        (RegularizedRegressor(), np.where(X[7, 2] == X, np.inf, X), "inf at row 7, column 2"),
    ],
)
def test_bad_input_names_its_cause(estimator, rows, message):
    with pytest.raises(sw.InputError, match=message):
        estimator.fit(rows, np.digitize(Y, [3]))


def test_without_scikit_learn_the_error_names_the_extra():
    code = "import sys; sys.modules['sklearn'] = None; import shrinkwise.sklearn"
    assert "shrinkwise[sklearn]" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
