"""Published results on public data."""

import json

import numpy as np
import pandas as pd
import pytest
from known import data_file
from numpy.testing import assert_allclose

import shrinkwise as sw

TEXTBOOK = {"intercept": "penalized", "standardize": False}


def table(name):
    return pd.read_csv(data_file(name))


def points(name):
    rows = table(name).to_numpy()
    return rows[:, :2], rows[:, 2]


def sign_error(model, X, y):
    return np.mean(np.sign(model.predict(X)) != y)


def test_learning_from_data_homework():
    def terms(X):
        a, b = X.T
        return np.column_stack([a, b, a * a, b * b, a * b, abs(a - b), abs(a + b)])

    (X, y), (X_out, y_out) = points("lfd_in.csv"), points("lfd_out.csv")
    models = [sw.fit(X, y, basis=terms, lam=lam, **TEXTBOOK) for lam in (0, 0.001, 0.01, 0.1, 1, 10, 100, 1000)]
    assert [round(35 * sign_error(model, X, y)) for model in models] == [1, 1, 1, 1, 0, 2, 7, 13]
    outside = [sign_error(model, X_out, y_out) for model in models]
    assert_allclose(outside, [0.084, 0.080, 0.084, 0.056, 0.092, 0.124, 0.228, 0.436])


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ({"lam": 10}, (10, None, 0.050, 0.045)),
        ({"cv": [(range(120), range(120, 200))]}, (1, 0.0375, 0.035, 0.020)),
        ({"cv": [(np.r_[:k, k + 40 : 200], np.r_[k : k + 40]) for k in range(0, 200, 40)]}, (1e-8, 0.03, 0.015, 0.02)),
    ],
)
def test_machine_learning_foundations_homework(choice, expected):
    (X, y), (X_out, y_out) = points("ntu_hw4_train.csv"), points("ntu_hw4_test.csv")
    validation = {"lambdas": 10.0 ** np.arange(-10, 3), "metric": "error"} if "cv" in choice else {}
    model = sw.fit(X, y, **choice, **validation, **TEXTBOOK)
    assert (model.lam, model.e_val, sign_error(model, X, y), sign_error(model, X_out, y_out)) == pytest.approx(expected)


@pytest.fixture
def prostate():
    rows = table("prostate.csv")
    X, y, train = rows.iloc[:, :8], rows["lpsa"].to_numpy(), rows["train"].to_numpy() == 1
    X = ((X - X.mean()) / X.std()).to_numpy()
    return X[train], y[train], X[~train], y[~train]


@pytest.mark.parametrize(
    ("arguments", "column", "test_error"),
    [
        ({"lam": 0}, [2.465, 0.680, 0.263, -0.141, 0.210, 0.305, -0.288, -0.021, 0.267], 0.521),
        ({"penalty": "l0", "budget": 2}, [2.477, 0.740, 0.316, 0, 0, 0, 0, 0, 0], 0.492),
        ({"penalty": "l1", "lam": 2 * 67 * 0.209045}, [2.468, 0.533, 0.169, 0, 0.002, 0.094, 0, 0, 0], 0.479),
    ],
)
def test_prostate_columns(prostate, arguments, column, test_error):
    X, y, X_test, y_test = prostate
    model = sw.fit(X, y, standardize=arguments.get("penalty") == "l1", **arguments)
    assert_allclose([model.intercept, *model.coef], column, atol=6e-4)
    assert list(model.coef == 0) == [value == 0 for value in column[1:]]
    assert np.mean((model.predict(X_test) - y_test) ** 2) == pytest.approx(test_error, abs=6e-4)


def test_prostate_ridge_column(prostate):
    X, y, *_ = prostate
    model = sw.fit(X, y - y.mean(), intercept=False, standardize=False, dof=5)
    assert model.lam == pytest.approx(24.1764, abs=1e-4)
    assert_allclose(model.coef, [0.420, 0.238, -0.046, 0.162, 0.227, 0.000, 0.040, 0.133], atol=6e-4)


@pytest.mark.parametrize("basis", [sw.Legendre, sw.Monomial, sw.Orthonormal])
def test_auto_leave_one_out_errors(basis):
    cars = table("auto_mpg.csv").dropna()
    x, y = cars["horsepower"].to_numpy(), cars["mpg"].to_numpy()
    errors = [sw.fit(x, y, basis=basis(degree), lam=0, cv="loo").e_val for degree in range(1, 11)]
    published = [24.23151, 19.24821, 19.33498, 19.42443, 19.03321, 18.97864, 18.83305, 18.96115, 19.06863, 19.49093]
    assert_allclose(errors, published, atol=1e-5)


NIST = ["filip", "longley", "pontius", "norris", "noint1", "noint2", *(f"wampler{k}" for k in range(1, 6))]


@pytest.mark.parametrize("name", NIST)
def test_nist_digits(name):
    facts = json.loads(data_file("nist_certified.json").read_text())[name]
    rows, certified = table(facts["file"]), np.array(facts["coefficients"], float)
    X, y = rows.drop(columns="y").to_numpy(float), rows["y"].to_numpy(float)

    def digits(values):
        return -np.log10(max(np.abs(values / certified - 1).max(), 1e-15))

    if X.shape[1] == 1 and facts["intercept"]:
        ours = sw.fit(X, y, basis=sw.Legendre(facts["degree"]), lam=0).power_coefs()
    else:
        model = sw.fit(X, y, lam=0, intercept=facts["intercept"])
        ours = np.append([model.intercept] * facts["intercept"], model.coef)
    if name.startswith("wampler"):
        q, r = np.linalg.qr(np.vander(X[:, 0], 6, increasing=True))
        assert digits(ours) >= min(digits(np.linalg.solve(r, q.T @ y)), 13)
    else:
        assert digits(ours) >= 11


def test_diabetes_lasso():
    rows = table("diabetes64.csv")
    X, y = rows.drop(columns="y").to_numpy()[:, :10], rows["y"].to_numpy()
    path = sw.path(X, y, penalty="l1", standardize=False)
    assert list(np.argsort((path.coefs != 0).argmax(axis=0))[:4] + 1) == [3, 9, 4, 7]
    assert (path.lambdas[-1], round(path.omega[-1], 1)) == (0, 3460.0)
    model = sw.fit(X, y, penalty="l1", standardize=False, budget=1000)
    assert list(np.flatnonzero(model.coef) + 1) == [3, 4, 7, 9]
    assert 1000 - 1e-7 <= np.abs(model.coef).sum() <= 1000


def test_hitters_best_subsets():
    players = table("hitters.csv")
    path = sw.path(players, "Salary", penalty="l0", budget=11)
    published = [0.3214501, 0.4252237, 0.4514294, 0.4754067, 0.4908036, 0.5087146]
    published += [0.5141227, 0.5285569, 0.5346124, 0.5404950, 0.5426153]
    assert_allclose(1 - path.e_in[1:] / path.e_in[0], published, atol=1e-7)
    assert not path.gaps.any()
    assert sw.fit(players, "Salary", penalty="l0", cv="bic").omega == 6


@pytest.mark.parametrize("penalty", ["l2", "l1", "elasticnet", "groupl1"])
class TestUnpenalizedGlms:
    def test_saheart(self, penalty):
        rows = table("saheart.csv").drop(columns=["adiposity", "typea"])
        model = sw.fit(rows, "chd", family="binomial", penalty=penalty, lam=0)
        coef = dict(zip(model.terms, model.coef, strict=True))
        assert 2 * model.rows * model.e_in == pytest.approx(483.17, abs=0.005)
        assert (coef["tobacco"], coef["ldl"]) == pytest.approx((0.0795256, 0.1847793), abs=1e-7)
        assert model.dof == pytest.approx(8)

    def test_spam(self, penalty):
        model = sw.fit(table("spam.csv"), "spam", family="binomial", penalty=penalty, lam=0)
        assert 2 * model.rows * model.e_in == pytest.approx(1815.7655, abs=1e-4)

    def test_insurance(self, penalty):
        rows = table("insurance.csv")
        exposure = np.log(rows.pop("Holders"))
        model = sw.fit(rows, "Claims", family="poisson", penalty=penalty, lam=0, offset=exposure, categories="District")
        assert 2 * model.rows * model.e_in == pytest.approx(51.420033, abs=1e-6)
        assert model.dof == pytest.approx(10)
