"""Routes that are taken only where the data and the given λ suit them. Each must give what the usual one does."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import Case
from scipy import sparse

import shrinkwise as sw
from shrinkwise.designs.storage import Sparse
from shrinkwise.solvers import choice
from shrinkwise.solvers.lanes import working_set


@pytest.fixture
def taken(monkeypatch):
    """Lowers the size at which a shortcut is tried, and lists whether each was taken."""
    monkeypatch.setattr(choice, "MANY_COLUMNS", 20)
    found, shortcut = [], choice._shortcut
    monkeypatch.setattr(choice, "_shortcut", lambda *given: found.append(shortcut(*given)) or found[-1])
    return found


def uncorrelated(seed, family, kind):
    case, rng = Case.draw(seed, family, kind, 220, 70), np.random.default_rng(seed)
    return replace(case, X=np.c_[case.X[:, :3], rng.standard_normal((220, 67))])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["l1", "elasticnet", "groupl1"])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_fit_on_the_columns_that_may_enter_is_the_fit_on_all(family, kind, seed, taken):
    case = uncorrelated(seed, family, kind)
    whole = case.path()
    rows = [2, 6, 10]
    path, model = case.path(lambdas=whole.lambdas[rows]), case.fit(lam=whole.lambdas[10])
    assert len(taken) == 2
    assert all(taken)
    assert case.violation(model.lam, model.intercept, model.coef) < 1e-5
    assert_allclose(path.e_in, whole.e_in[rows], rtol=1e-4)
    assert model.dof == pytest.approx(whole.dof[10], rel=1e-3)


def test_a_small_lambda_takes_every_column_at_once(taken):
    uncorrelated(0, "gaussian", "l1").fit(lam=0.01)
    assert taken == [None]


@pytest.mark.parametrize(("lam", "is_taken"), [(30, True), (1e-3, False)])
def test_wide_weight_decay_does_without_a_kernel_only_where_it_is_well_conditioned(lam, is_taken, taken):
    case = Case.draw(1, "multinomial", "l2", 40, 90, plain=True)
    model, path = case.fit(lam=lam), case.path(lambdas=[lam])
    assert bool(taken[0]) == is_taken
    assert case.violation(lam, model.intercept, model.coef) < 1e-5
    assert model.dof == pytest.approx(path.dof[0], rel=1e-3)


def test_ridge_folds_with_fewer_rows_than_terms_score_as_separate_fits_do():
    case, lambdas = Case.draw(0, "gaussian", "l2", 120, 110, plain=True), [30, 0.3, 0]
    folds = [(np.flatnonzero(np.arange(120) % 4 != k), np.arange(k, 120, 4)) for k in range(4)]
    for lam, score in zip(lambdas, case.fit(lambdas=lambdas, cv=folds).validation.mean, strict=True):
        fits = [(case.rows(train).fit(lam=lam), case.rows(test)) for train, test in folds]
        assert score == pytest.approx(np.mean([test.e_in(fit.intercept, fit.coef) for fit, test in fits]), rel=1e-7)


def test_folds_of_large_sparse_ridge_score_as_factored_ones_do(monkeypatch):
    case, options = Case.draw(0, "gaussian", "l2", 90, 300, fill=0.04, plain=True), {"lambdas": [300, 30, 3], "cv": 3}
    factored = case.fit(sparse.csr_array, **options)
    monkeypatch.setattr(choice, "LARGEST_FOR_ONE_SOLVE", 100)
    model = case.fit(sparse.csr_array, **options)
    assert any("estimate" in note for note in model.notes)
    assert_allclose(model.validation.mean, factored.validation.mean, rtol=1e-4)


@pytest.mark.parametrize(("family", "kind"), [("gaussian", "groupl1"), ("gaussian", "elasticnet"), ("poisson", "l1")])
def test_a_path_from_two_starts_is_the_path_from_one(monkeypatch, family, kind):
    case = Case.draw(2, family, kind, 40, 900)
    whole = case.path()
    monkeypatch.setattr(working_set, "SHARED_ENTRIES", 0)
    shared = case.path()
    assert shared.gaps.max() <= 1e-6
    assert_allclose(shared.omega, whole.omega, rtol=2e-3, atol=1e-9)
    assert_allclose(case.path(threads=1).e_in, shared.e_in, rtol=1e-10)


def test_near_copies_are_told_from_indicators():
    rng = np.random.default_rng(0)
    indicators = np.hstack([np.eye(20)[rng.integers(0, 20, 3000)] for _ in range(3)])
    assert not Sparse(sparse.csc_array(indicators)).has_related_columns
    copy = -3 * indicators[:, 7] * (rng.random(3000) < 0.95)
    assert Sparse(sparse.csc_array(np.c_[indicators, copy])).has_related_columns


def test_a_filled_sparse_column_keeps_its_digits_beside_a_large_mean():
    rng = np.random.default_rng(0)
    X = np.c_[rng.standard_normal(200), rng.poisson(3, 200), rng.random((200, 30)) < 0.03]
    y, shift = X[:, 0] + X[:, 1] + rng.standard_normal(200), np.eye(32)[0] * 1e9
    far, options = X + shift, {"lam": 1, "sample_weight": np.append(1e-30, np.ones(199))}
    far[0, 0] = 0  # a gap, coded as zero
    assert_allclose(sw.fit(sparse.csr_array(far), y, **options).coef, sw.fit(far - shift, y, **options).coef, atol=1e-8)


def test_conjugate_gradients_that_stall_give_way_to_a_factorization(monkeypatch):
    case = Case.draw(0, "gaussian", "l2", 400, 150, fill=0.04, plain=True)
    case = replace(case, X=case.X * np.geomspace(1e-3, 1e3, 150), standardize=False)
    options = {"lambdas": [1, 1e-2, 1e-4], "cv": 3}
    factored = case.fit(sparse.csr_array, **options)
    monkeypatch.setattr(choice, "LARGEST_FOR_ONE_SOLVE", 100)
    model = case.fit(sparse.csr_array, **options)
    assert model.notes == factored.notes
    assert_allclose(model.validation.mean, factored.validation.mean, rtol=1e-7)
    assert model.dof == pytest.approx(factored.dof)
