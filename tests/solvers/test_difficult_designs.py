"""Designs on which coordinate descent crawls or an active set turns singular."""

import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import Case
from scipy import sparse
from scipy.optimize import linprog
from sklearn.linear_model import LogisticRegression

import shrinkwise as sw


def correlated(X, rng):
    return 0.999**0.5 * rng.standard_normal((len(X), 1)) + 0.001**0.5 * rng.standard_normal(X.shape)


def duplicated(X, rng):
    return X[:, np.arange(X.shape[1]) // 2] * rng.choice([-1, 1, 2], X.shape[1])


def spectra(X, rng):
    peaks = np.exp(-(((np.linspace(0, 1, X.shape[1]) - rng.random((8, 1))) / 0.1) ** 2))
    return rng.gamma(2, size=(len(X), 8)) @ peaks + 1e-4 * rng.standard_normal(X.shape)


def dummies(X, rng):
    return np.eye(5)[rng.integers(0, 5, (len(X), X.shape[1] // 5))].reshape(X.shape)


@pytest.mark.parametrize("design", [correlated, duplicated, spectra, dummies])
@pytest.mark.parametrize(
    ("shape", "store"), [((120, 30), np.asarray), ((30, 310), np.asarray), ((30, 310), sparse.csc_array)]
)
@pytest.mark.parametrize("kind", ["l1", "elasticnet", "groupl1"])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_the_whole_path_converges(design, shape, store, kind, family):
    case, rng = Case.draw(1, family, kind, *shape, plain=True), np.random.default_rng(1)
    X = design(case.X, rng)
    signal = X @ rng.standard_normal(shape[1])
    y = (signal - signal.mean()) / signal.std() + 0.5 * rng.standard_normal(len(X))
    case = replace(case, X=X, y=y if family == "gaussian" else 1 * (y > 0))
    path = case.path(store)
    assert path.gaps.max() <= 1e-6
    assert max(map(case.violation, path.lambdas, path.intercepts, path.coefs)) < 1e-3


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("columns", [60, 400])
def test_a_saturated_lasso_ends_at_the_interpolant_of_least_norm(store, columns):
    case = Case.draw(2, "gaussian", "l1", 25, columns, plain=True)
    path = case.path(store, lambdas=[1e-2, 1e-6, 0])
    Z = (case.X - case.X.mean(axis=0)) / case.scales
    least = linprog(np.ones(2 * columns), A_eq=np.c_[Z, -Z][1:], b_eq=(case.y - case.y.mean())[1:]).fun
    assert path.omega[1:] == pytest.approx([least, least], rel=1e-5)
    assert list(path.dof) == [25, 25, 25]


def test_given_lambdas_keep_their_order_and_repeats():
    case = Case.draw(3, "gaussian", "l1", 50, 6, plain=True)
    lambdas = [3, 0, 1e9, 20, 3]
    path = case.path(lambdas=lambdas)
    assert list(path.lambdas) == lambdas
    assert_allclose(path.coefs, [case.fit(lam=lam).coef for lam in lambdas], atol=1e-10)


@pytest.mark.parametrize("shape", [(200, 6), (40, 100)])
def test_multinomial_matches_scikit_learn(shape):
    case = Case.draw(4, "multinomial", "l2", *shape, plain=True)
    labels = np.array(["ash", "elm", "oak"])[case.y]
    theirs = LogisticRegression(C=1 / (2 * 3), tol=1e-12, solver="newton-cg").fit(case.X, labels)
    ours = sw.fit(case.X, labels, lam=3, standardize=False)
    assert_allclose(ours.coef, theirs.coef_, atol=1e-6)
    assert_allclose(ours.predict_proba(case.X), theirs.predict_proba(case.X), atol=1e-6)
    assert list(ours.predict(case.X)) == list(theirs.predict(case.X))


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("shape", [(80, 5), (30, 70)])
def test_glm_dof_is_the_trace_of_the_hat_matrix(family, shape):
    case = Case.draw(5, family, "l2", *shape, plain=True)
    model, Z = case.fit(lam=4), np.c_[np.ones(shape[0]), case.X]
    mean = np.exp(model.predict_link(case.X))
    hessian = Z.T * (mean if family == "poisson" else mean / (1 + mean) ** 2) @ Z
    ridge = np.diag(np.append(0, 2 * 4 * case.scales**2))
    assert model.dof == pytest.approx(np.trace(np.linalg.solve(hessian + ridge, hessian)))


@pytest.mark.parametrize("seed", [3, 8, 11])
def test_powers_of_one_variable_take_long_steps_that_cancel(seed):
    rng = np.random.default_rng(seed)
    X = rng.random((30, 1)) ** np.arange(1, 9)
    y = rng.poisson(np.exp(np.clip(25 * np.sin(6 * X[:, 0]), -30, 14)))
    case = replace(Case.draw(0, "poisson", "l1", 30, 8, plain=True), X=X, y=y)
    model = case.fit(lam=0.006)
    assert model.converged
    assert case.violation(0.006, model.intercept, model.coef) < 1e-8 * y.mean()


@pytest.mark.parametrize("family", ["gaussian", "multinomial"])
def test_a_models_path_keeps_its_dof_when_the_data_change(family):
    case = Case.draw(6, family, "elasticnet", 60, 8, plain=True)
    X = case.X.copy()
    model, given = sw.fit(X, case.y, **case.arguments), weakref.ref(X)
    X[:] = 0
    del X
    gc.collect()
    assert given() is None
    assert_allclose(model.path.dof[::20], [case.fit(lam=lam).dof for lam in model.path.lambdas[::20]], rtol=1e-4)
