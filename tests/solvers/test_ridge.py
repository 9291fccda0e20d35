import tracemalloc
from dataclasses import replace

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from known import base
from numpy.testing import assert_allclose
from oracle import Case
from scipy import sparse

import shrinkwise as sw
from shrinkwise.solvers import choice


def left_out_error(Z, y, weights, penalty, lam):
    """By refits of [1, Z] with a diagonal penalty. A tiny λ in 50 digits gives the limit at zero."""
    with mpmath.workdps(50):
        Z, y = mpmath.matrix(np.c_[np.ones(len(Z)), Z].tolist()), mpmath.matrix(y.tolist())
        ridge = mpmath.diag([0, *((lam or 1e-18) * penalty + 1e-36).tolist()])
        errors = []
        for row in range(len(y)):
            kept = Z.T * mpmath.diag(np.where(np.arange(len(y)) == row, 0.0, weights).tolist())
            errors.append(float(y[row] - (Z[row, :] * mpmath.lu_solve(kept * Z + ridge, kept * y))[0]) ** 2)
    return np.average(errors, weights=weights)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.sampled_from([(12, 3), (9, 8), (7, 11)]), st.sampled_from([0, 1e-9, 0.7]), st.data())
def test_leave_one_out_equals_refits(seed, shape, lam, data):
    X, y, rng = base(seed, *shape)
    weights = rng.uniform(0.2, 3, len(y)) if data.draw(st.booleans()) else np.ones(len(y))
    v = rng.uniform(0.5, 2, shape[1])
    v[0] *= data.draw(st.booleans())
    if data.draw(st.booleans()):  # row 0 gets leverage 1
        X[:, 1] = np.arange(len(y)) == 0
    store = data.draw(st.sampled_from([np.asarray, sparse.csr_array]))
    model = sw.fit(store(X), y, penalty=sw.L2(v), sample_weight=weights, lam=lam, cv="loo")
    variances = np.cov(X.T, aweights=weights, ddof=0).diagonal()
    assert model.e_val == pytest.approx(left_out_error(X, y, weights, v * variances, lam), rel=1e-6)


def test_a_row_that_alone_determines_a_free_term_is_refitted():
    X, y, _ = base(0, 10, 3)
    X[:, 0], v = np.arange(10) == 4, np.array([0.0, 1, 1])
    model = sw.fit(X, y, penalty=sw.L2(v), standardize=False, lam=2, cv="loo")
    assert model.e_val == pytest.approx(left_out_error(X, y, np.ones(10), v, 2))


def test_the_textbook_formula_and_its_hat_matrix():
    X, y, _ = base(2, 30, 5)
    Z = np.c_[np.ones(30), X]
    inverse = np.linalg.inv(Z.T @ Z + 4 * np.eye(6))
    model = sw.fit(X, y, intercept="penalized", standardize=False, lam=4, cv="gcv")
    assert_allclose([model.intercept, *model.coef], inverse @ Z.T @ y)
    assert model.dof == pytest.approx(np.trace(Z @ inverse @ Z.T))
    assert model.e_val == pytest.approx(model.e_in / (1 - model.dof / 30) ** 2)


@pytest.mark.parametrize("shape", [(60, 5), (20, 400)])
@pytest.mark.parametrize(
    "arguments", [{}, {"cv": 4}, {"penalty": "l1", "lambdas": [40, 9, 2]}, {"budget": [1, 0.5, 0.1]}]
)
def test_each_target_gets_its_own_lambda(shape, arguments):
    X, y, rng = base(3, *shape)
    Y = np.c_[y, y + 3 * rng.standard_normal(len(y)), X[:, 3] + rng.standard_normal(len(y))]
    together = sw.fit(X, Y, **arguments)
    for target in range(3):
        alone = sw.fit(X, Y[:, target], lam=together.lam[target], penalty=arguments.get("penalty", "l2"))
        assert_allclose(together.predict(X)[:, target], alone.predict(X), atol=1e-8)
        if "budget" not in arguments:
            assert together.e_val[target] == pytest.approx(sw.fit(X, Y[:, target], **arguments).e_val, rel=1e-3)


def test_infinite_weights_step_back_to_a_lower_degree():
    rng = np.random.default_rng(1)
    x, y = rng.uniform(-1, 1, (2, 15))
    stepped = sw.fit(x, y, basis=sw.Legendre(10), penalty=sw.L2([0, 0] + [np.inf] * 8), lam=1)
    assert_allclose(stepped.power_coefs()[:3], np.polyfit(x, y, 2)[::-1])


@pytest.mark.parametrize("shape", [(400, 150), (150, 400)])
def test_conjugate_gradients_agree_with_the_factorization(monkeypatch, shape):
    case = replace(Case.draw(7, "gaussian", "l2", *shape, fill=0.05), bounds=None)
    exact = case.fit(sparse.csr_array, lambdas=[1000, 100, 10, 1], cv=10)
    monkeypatch.setattr(choice, "LARGEST_EXACT", 100)
    model = case.fit(sparse.csr_array, lambdas=[1000, 100, 10, 1])
    assert model.validation.method == "10-fold cross-validation"
    assert_allclose(model.path.coefs, exact.path.coefs, atol=1e-3)
    assert_allclose(model.validation.mean, exact.validation.mean, rtol=1e-3)
    assert_allclose(model.path.dof, exact.path.dof, rtol=0.05)
    assert case.fit(sparse.csr_array).e_val < 1.001 * exact.e_val


@pytest.mark.parametrize(
    "model", [{}, {"penalty": "l1"}, {"family": "poisson"}, {"family": "poisson", "penalty": "l1"}]
)
def test_sparse_input_is_never_made_dense(model):
    rng = np.random.default_rng(0)
    X, y = sparse.random_array((6000, 20_000), density=2e-4, rng=rng, format="csr"), rng.poisson(2, 6000)
    sw.fit(X[:50, :400], y[:50], lam=300, **model)
    tracemalloc.start()
    sw.fit(X, y, lambdas=[4000, 500], cv=2, **model)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.1 * 8 * 6000 * 20_000


@pytest.mark.parametrize(("targets", "noise"), [(1, 1), (6, 1), (2, 1e-3)])
def test_leave_one_out_from_few_singular_vectors_equals_the_hat_matrix(targets, noise, monkeypatch):
    monkeypatch.setattr("shrinkwise.solvers.ridge.leave_one_out.LARGE_PRODUCT", 0)
    monkeypatch.delattr("shrinkwise.solvers.ridge.leave_one_out._Piece.tally")
    rng, lambdas = np.random.default_rng(3), np.append(np.geomspace(1e6, 1e-3, 80), 0)
    X, weights = rng.standard_normal((700, 60)) * rng.uniform(0.8, 1.2, 60), rng.uniform(0.5, 2, 700)
    y = X @ rng.standard_normal((60, targets)) + noise * rng.standard_normal((700, targets))
    model = sw.fit(X, y, lambdas=lambdas, sample_weight=weights, standardize=False)
    Z = np.column_stack([np.ones(700), X])
    for lam, found in zip(lambdas, model.validation.mean, strict=True):
        solved = np.linalg.solve((Z.T * weights) @ Z + lam * np.diag(np.arange(61) > 0), Z.T * weights)
        residuals = (y - Z @ (solved @ y)) / (1 - np.vecdot(Z, solved.T))[:, None]
        assert_allclose(found, weights @ residuals**2 / weights.sum(), rtol=1e-9)


def test_a_path_says_that_its_dof_is_an_estimate(monkeypatch):
    for module in ("selection.later_dof", "solvers.lanes.leverage"):
        monkeypatch.setattr(f"shrinkwise.{module}.LARGEST_EXACT", 10)
    monkeypatch.setattr("shrinkwise.solvers.lanes.lane_solver.LARGEST_FOR_ONE_SOLVE", 10)
    rng = np.random.default_rng(5)
    path = sw.path(rng.standard_normal((200, 30)), rng.random(200) > 0.5, lambdas=[5])
    assert any("estimate" in note for note in path.notes)


def test_one_sparse_solve_by_conjugate_gradients_equals_the_factored_one(monkeypatch):
    rng = np.random.default_rng(4)
    X, y = sparse.random_array((300, 200), density=0.05, rng=rng), rng.standard_normal(300)
    factored = sw.fit(X, y, lam=20)
    monkeypatch.setattr("shrinkwise.solvers.choice.LARGEST_FOR_ONE_SOLVE", 100)
    iterated = sw.fit(X, y, lam=20)
    assert_allclose(iterated.coef, factored.coef, atol=1e-8)
    assert iterated.dof == pytest.approx(factored.dof, rel=0.01)
    assert any("estimate" in note for note in iterated.notes)
    assert sw.fit(X, y).validation.method == "exact leave-one-out"
