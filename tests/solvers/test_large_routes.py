"""The routes that large problems take, on problems that are just large enough or with the limits lowered."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import Case
from scipy import sparse
from scipy.special import expit, softmax

import shrinkwise as sw
from shrinkwise.designs.folds import Partition
from shrinkwise.designs.rows import Rows
from shrinkwise.designs.storage import Dense
from shrinkwise.designs.sums import Spread
from shrinkwise.kernels.secants import Diagonal, Secants
from shrinkwise.problem.families import FAMILIES
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers import choice, passes
from shrinkwise.solvers.glm import quasi_newton, runners, wide
from shrinkwise.solvers.glm.tall import TallNewton
from shrinkwise.solvers.lanes import working_set
from shrinkwise.solvers.lanes.lane import Lane
from shrinkwise.solvers.lanes.leverage import Moving
from shrinkwise.solvers.lanes.sketch import Sketcher
from shrinkwise.solvers.ridge import spectral
from shrinkwise.solvers.trace import hat_traces

CLASSES_AND_COUNTS = ["binomial", "multinomial", "poisson"]


def weight_decay(seed, family, *shape, **more):
    return replace(Case.draw(seed, family, "l2", *shape, **more), bounds=None)


def hat_matrix_trace(case, model):
    kept, eta = np.isfinite(case.v), case.eta(model.intercept, model.coef)
    Z = np.c_[np.full(len(eta), 1.0 * case.intercept), case.X[:, kept]]
    if case.family == "multinomial":
        rows = softmax(eta, 1)[:, :, None] * (np.eye(3) - softmax(eta, 1)[:, None])
    else:
        rows = {"gaussian": 2 + 0 * eta, "binomial": expit(eta) * expit(-eta), "poisson": np.exp(eta)}[case.family]
        rows = rows[..., None]
    ridge = np.append(0, 2 * model.lam * (case.v * case.scales**2)[kept]).repeat(eta.shape[1])
    hessian = np.einsum("i,ij,icd,ik->jckd", case.weights, Z, rows, Z, optimize=True).reshape(len(ridge), -1)
    return np.trace(np.linalg.pinv(hessian + np.diag(ridge), rcond=1e-13, hermitian=True) @ hessian)


@pytest.fixture
def secant_steps(monkeypatch):
    """Rules out Hessians of all the weights, and counts the steps that do without."""
    monkeypatch.setattr(choice, "CACHED_ENTRIES", 0)
    monkeypatch.setattr(runners, "LARGEST_HESSIAN", 10)
    steps, step = [], quasi_newton.quasi_newton_step
    monkeypatch.setattr(quasi_newton, "quasi_newton_step", lambda *arguments: steps.append(1) or step(*arguments))
    return steps


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("family", CLASSES_AND_COUNTS)
def test_steps_with_no_hessian_reach_the_optimum(family, seed, secant_steps):
    case = weight_decay(seed, family, 90, 20, fill=0.3 if seed % 2 else 1)
    model = case.fit(sparse.csr_array if seed % 2 else np.asarray, lam=2)
    assert secant_steps
    assert case.violation(2, model.intercept, model.coef) < 1e-5
    assert model.e_aug == pytest.approx(case.least_e_aug(2), abs=1e-7)


@pytest.mark.parametrize("family", CLASSES_AND_COUNTS)
def test_folds_with_no_hessian_score_as_separate_fits_do(family, secant_steps):
    case, lambdas = weight_decay(3, family, 120, 20, plain=True), [300, 100, 30, 10, 3]
    folds = [(np.flatnonzero(np.arange(120) % 3 != k), np.arange(k, 120, 3)) for k in range(3)]
    model = case.fit(lambdas=lambdas, cv=folds)
    assert secant_steps
    for lam, score in zip(lambdas, model.validation.mean, strict=True):
        fits = [(case.rows(train).fit(lam=lam), case.rows(test)) for train, test in folds]
        assert score == pytest.approx(np.mean([test.e_in(fit.intercept, fit.coef) for fit, test in fits]), rel=1e-3)


@pytest.mark.parametrize("family", CLASSES_AND_COUNTS)
def test_secants_give_way_to_hessians_on_collinear_columns(family):
    case, rng = weight_decay(2, family, 400, 110, plain=True), np.random.default_rng(2)
    case = replace(case, X=case.X @ (rng.standard_normal((110, 110)) * np.geomspace(1, 1e-4, 110)[:, None]))
    model = case.fit(lam=1e-5)
    assert model.gap < 1e-10
    assert case.violation(1e-5, model.intercept, model.coef) < 1e-8


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("shape", [(400, 90), (100, 100), (110, 100), (80, 300)])
@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
def test_one_ridge_solve_needs_no_spectrum(shape, store, seed, monkeypatch):
    case = weight_decay(seed, "gaussian", *shape, fill=1 if store is np.asarray else 0.08)
    with monkeypatch.context() as patch:
        patch.delattr(spectral.Spectral, "lane_spectrum")
        model = case.fit(store, lam=3)
    assert case.violation(3, model.intercept, model.coef) < 1e-10
    assert model.dof == pytest.approx(hat_matrix_trace(case, model), rel=1e-9)
    assert model.e_aug == pytest.approx(case.e_aug(3, model.intercept, model.coef), rel=1e-10)
    assert model.gap < 1e-20
    offset = None if case.offset is None else case.offset[:5]
    by_spectrum = case.fit(store, dof=model.dof).predict_interval(case.X[:5], offset=offset)
    assert_allclose(model.predict_interval(case.X[:5], offset=offset), by_spectrum, rtol=1e-6)


def test_one_ill_conditioned_ridge_solve_keeps_its_digits():
    case, rng = weight_decay(1, "gaussian", 300, 90, plain=True), np.random.default_rng(1)
    X = case.X @ (rng.standard_normal((90, 90)) * np.geomspace(1, 1e-7, 90)[:, None])
    stacked = np.r_[X - X.mean(axis=0), 1e-5 * np.eye(90)]
    expected = np.linalg.lstsq(stacked, np.r_[case.y - case.y.mean(), np.zeros(90)])[0]
    assert_allclose(sw.fit(X, case.y, lam=1e-10, standardize=False).coef, expected, atol=1e-6 * abs(expected).max())


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_the_dof_of_more_weights_than_rows_is_exact(family, seed):
    case = weight_decay(seed, family, 310, 500, fill=0.03)
    model = case.fit(sparse.csr_array, lambdas=[20], cv="aic")
    assert model.dof == pytest.approx(hat_matrix_trace(case, model), rel=1e-8)


@pytest.mark.parametrize("shape", [(310, 400), (400, 200)])
@pytest.mark.parametrize("family", CLASSES_AND_COUNTS)
@pytest.mark.parametrize("intercept", [True, False])
def test_an_estimated_dof_is_close(family, shape, intercept, monkeypatch):
    for module in ("choice", "lanes.lane_solver"):
        monkeypatch.setattr(f"shrinkwise.solvers.{module}.LARGEST_FOR_ONE_SOLVE", 100)
    case = replace(weight_decay(1, family, *shape, fill=0.03, plain=True), intercept=intercept)
    model = case.fit(sparse.csr_array, lam=5)
    assert any("estimate" in note for note in model.notes)
    assert model.dof == pytest.approx(hat_matrix_trace(case, model), rel=0.04)


@pytest.mark.parametrize("least", [1e-2, 1e-7])
def test_a_diagonal_matrix_leaves_only_the_bias_of_stopping_early(least):
    values, shifts = np.append(np.geomspace(least, 10, 3000), np.zeros(500)), np.array([1e4, 1, 1e-2, 1e-5])
    found = hat_traces(lambda vectors: vectors * values, len(values), shifts)
    assert_allclose(found, (values / (values + shifts[:, None])).sum(axis=1), rtol=0.003)


@pytest.mark.parametrize("rows", [3000, 60])
def test_the_polish_tells_nearly_equal_columns_apart(rows, monkeypatch):
    monkeypatch.setattr(choice, "CACHED_ENTRIES", 0)
    monkeypatch.setattr(runners, "LARGEST_HESSIAN", 10 if rows == 60 else 4000)
    case = weight_decay(0, "multinomial", rows, 30, plain=True)
    case = replace(case, X=np.c_[case.X[:, :29], case.X[:, 0]], v=np.linspace(0.5, 2, 30))
    coef = case.fit(lam=0.01).coef
    assert_allclose(0.5 * coef[:, 0], 2 * coef[:, 29], atol=1e-3 * abs(coef[:, 0]).max())


@pytest.mark.parametrize("rows", [4001, 4003])
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_one_reading_of_the_rows_gives_the_fit_of_two(family, rows, monkeypatch):
    monkeypatch.setattr(choice, "CACHED_ENTRIES", 0)
    case = replace(Case.draw(rows, family, "l1", rows, 70), offset=np.linspace(-1, 1, rows))
    model = case.fit(np.ascontiguousarray, lam=30)
    assert case.violation(30, model.intercept, model.coef) < 1e-8
    assert model.e_in == pytest.approx(case.e_in(model.intercept, model.coef), rel=1e-10)


@pytest.mark.parametrize("family", CLASSES_AND_COUNTS)
def test_two_lanes_give_a_sparse_path_in_its_order(family):
    case = Case.draw(8, family, "l1", 520, 4000, fill=0.01, plain=True)
    path = case.path(sparse.csc_array, lambdas=np.geomspace(60, 8, 41))
    assert path.gaps.max() <= 1e-6
    assert max(map(case.violation, path.lambdas, path.intercepts, path.coefs)) < 1e-5
    assert_allclose(case.path(sparse.csc_array, lambdas=path.lambdas, threads=1).e_in, path.e_in, rtol=1e-12)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_scattered_classes_have_the_dof_and_leverages_of_the_whole_hessian(store, monkeypatch):
    case = replace(
        Case.draw(9, "multinomial", "elasticnet", 80, 60, fill=0.09, plain=True), weights=1 + np.arange(80) % 3
    )
    options, calls, hessian = {"lam": 25, "cv": "alo"}, [], passes.hessian_of_slots
    monkeypatch.setattr(passes, "hessian_of_slots", lambda *arguments: calls.append(1) or hessian(*arguments))
    scattered = case.fit(store, **options)
    monkeypatch.setattr(Moving, "is_scattered", False)
    whole = case.fit(store, **options)
    assert calls
    assert (scattered.dof, scattered.e_val) == pytest.approx((whole.dof, whole.e_val), rel=1e-9)


@pytest.mark.parametrize("kind", ["l1", "groupl1"])
def test_a_path_that_ends_at_zero_ends_at_least_squares(kind):
    case = Case.draw(0, "gaussian", kind, 160, 110, plain=True)
    folds = [(np.flatnonzero(np.arange(160) % 8 != k), np.arange(k, 160, 8)) for k in range(8)]
    model, Z = case.fit(lambdas=[50, 0], cv=folds), np.c_[np.ones(160), case.X]
    misses = [case.y[test] - Z[test] @ np.linalg.lstsq(Z[train], case.y[train])[0] for train, test in folds]
    assert model.validation.mean[1] == pytest.approx(np.mean(np.square(misses)), rel=1e-8)
    assert_allclose(model.path.coefs[1], np.linalg.lstsq(Z, case.y)[0][1:], atol=1e-9)


@pytest.mark.parametrize("cv", ["alo", "aic"])
@pytest.mark.parametrize("kind", ["l2", "l1"])
@pytest.mark.parametrize("family", CLASSES_AND_COUNTS)
def test_sums_over_the_pairs_in_sparse_rows_equal_dense_products(family, kind, cv):
    case = Case.draw(4, family, kind, 400, 30, fill=0.08)
    on_pairs, dense = (case.fit(store, lambdas=[8, 2, 0.5], cv=cv) for store in (sparse.csc_array, np.asarray))
    assert_allclose(on_pairs.validation.mean, dense.validation.mean, rtol=1e-4)


def test_a_nearly_square_working_set_still_offers_lambda_zero():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((480, 310))
    y = rng.poisson(np.exp(2 + X[:, 0] / 3))
    path = sw.path(X, y, family="poisson", penalty="l1", lambdas=[100, 0])
    model = sw.fit(X, y, family="poisson", penalty="l1", lam=0)
    assert np.abs((y - model.predict(X)) @ X).max() < 1e-6
    assert_allclose(path.coefs[1], model.coef, atol=1e-4)


@pytest.mark.parametrize(("family", "seed"), [("binomial", 0), ("poisson", 1), ("multinomial", 2)])
def test_a_crowded_working_set_hands_its_folds_over(monkeypatch, family, seed):
    case, lambdas = Case.draw(seed, family, "elasticnet", 100, 70), np.geomspace(30, 0.05, 40)
    plain, starts, start_from = case.fit(lambdas=lambdas, cv=3), [], TallNewton.start_from
    monkeypatch.setattr(TallNewton, "start_from", lambda *given: starts.append(1) or start_from(*given))
    for module in (choice, wide):
        monkeypatch.setattr(module, "FEW_WEIGHTS", 10)
    model = case.fit(lambdas=lambdas, cv=3)
    assert starts == [1]
    assert_allclose(model.validation.mean, plain.validation.mean, rtol=2e-3)
    assert_allclose(model.coef, plain.coef, atol=1e-6)


@pytest.mark.parametrize(("rows", "is_separable"), [(500, True), (1500, False)])
def test_secants_prove_a_separation_but_never_invent_one(monkeypatch, rows, is_separable):
    monkeypatch.setattr(runners, "DEAR_POLISH", 0)
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((rows, 320)), rng.random(rows) < 0.5  # by Cover's count, separable below 640 rows
    if is_separable:
        with pytest.raises(sw.InputError, match="separable"):
            sw.fit(X, y, penalty="l1", lam=0)
    else:
        model = sw.fit(X, y, penalty="l1", lam=0)
        assert np.abs((y - expit(model.intercept + X @ model.coef)) @ X).max() < 1e-6


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("family", "kind"), [("gaussian", "l1"), ("gaussian", "groupl1"), ("multinomial", "l1")])
def test_a_sketch_of_the_residuals_lets_no_column_through(monkeypatch, family, kind, seed):
    monkeypatch.setattr(working_set, "SKETCHED_ENTRIES", 0)
    margins, check = [], Lane.check_closely
    monkeypatch.setattr(Lane, "check_closely", lambda *given: margins.append(given[2]) or check(*given))
    case = Case.draw(seed, family, kind, 50, 900)
    path = case.path(tol=1e-9)
    assert max(margins) > 0.05
    coefs = path.coefs.toarray() if sparse.issparse(path.coefs) else path.coefs
    for lam, intercept, coef in list(zip(path.lambdas, path.intercepts, coefs, strict=True))[::3]:
        assert case.violation(lam, intercept, coef) < 1e-3


def test_a_sketchs_margin_bounds_every_pressure():
    rng = np.random.default_rng(0)
    X, weights = rng.standard_normal((40, 300)) * rng.uniform(0.1, 9, 300) + 5, rng.uniform(0.01, 4, 40)
    mean = np.average(X, axis=0, weights=weights)
    spread = Spread(weights.sum()[None], mean[None], np.sqrt(np.average((X - mean) ** 2, 0, weights))[None])
    tables = SimpleNamespace(outputs=1, pressures=lambda _, gradients: np.abs(gradients[0]) / spread.sd[0])
    residuals = (rng.standard_normal((12, 2)) @ rng.standard_normal((2, 40)) + rng.normal(0, 0.004, (12, 40))) * weights
    sketch = Sketcher(0, tables, spread, np.zeros(300), weights).of(residuals, np.full(12, 30.0))
    errors = np.abs((residuals - sketch.mixture @ sketch.basis) @ X) / spread.sd[0] / 30
    assert len(sketch.basis) == 2
    assert sketch.margin / 4 < errors.max() <= sketch.margin


@pytest.mark.parametrize("layout", ["C", "F", "reversed", "some columns"])
@pytest.mark.parametrize("family", CLASSES_AND_COUNTS)
def test_one_reading_gives_the_gradients_of_two_products(monkeypatch, family, layout):
    monkeypatch.setattr(passes, "CACHED_BLOCK", 100)
    case, rng = Case.draw(0, family, "l2", 299, 13, plain=True), np.random.default_rng(0)
    X = {"C": case.X, "F": np.asfortranarray(case.X), "reversed": case.X[::-1], "some columns": case.X[:, 2:]}[layout]
    offset, folds = rng.standard_normal(case.targets.shape), Partition(3, np.arange(299) % 3)
    rows = Rows(Dense(X), case.targets, rng.uniform(1, 2, 299), offset, folds)
    problem = SimpleNamespace(source=rows, family=FAMILIES[family], intercept=True)
    arguments = problem, rng.normal(0, 0.1, (3, rows.outputs, 1 + X.shape[1])), np.array([0, 3, 1]), Workers(1)
    at_once = passes.gradients(*arguments)
    monkeypatch.setattr(passes, "FEW_VECTORS", 0)
    for ours, theirs in zip(at_once, passes.gradients(*arguments), strict=True):
        assert_allclose(ours, theirs, rtol=1e-10)


def test_a_secant_along_a_flat_direction_is_passed_over():
    """Both points are the optimum of three intercepts, and their gradients differ by rounding."""
    secants = Secants(np.empty((2, 5, 3)), np.zeros(1, np.int64), np.zeros((3, 5)))
    diagonal, step = Diagonal(np.zeros(3), np.full(3, 20.0), 60.0, 3), np.empty(3)
    for w, g in ((np.zeros(3), np.array([1e-6, -1e-6, 0])), (np.ones(3), np.array([1e-6, -1e-6, -1e-15]))):
        quasi_newton.quasi_newton_step(secants, diagonal, 1.0, np.zeros(3), 1.0, w, g, np.empty((2, 6)), step)
    assert_allclose(step, g / 20, atol=1e-12)
