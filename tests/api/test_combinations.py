"""Every family × convex penalty × shape, under seeded draws of all the other options."""

import os
import zlib
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import CONVEX_PENALTIES, FAMILIES, Case
from scipy import sparse

import shrinkwise as sw
from shrinkwise.selection.cross_validation import CrossValidation

SHAPES = {"tall": (150, 8, 1.0), "square": (130, 70, 1.0), "wide": (45, 330, 1.0), "sparse": (120, 340, 0.08)}
DRAWS = range(int(os.environ.get("SHRINKWISE_DRAWS", "1")))


@pytest.fixture(
    params=[(f, k, s, d) for f in FAMILIES for k in CONVEX_PENALTIES for s in SHAPES for d in DRAWS],
    ids=lambda parts: "-".join(map(str, parts)),
)
def case(request):
    family, kind, shape, _ = request.param
    *size, fill = SHAPES[shape]
    return Case.draw(zlib.crc32(request.node.name.encode()), family, kind, *size, fill=fill)


def storage(case):
    return sparse.csr_array if (case.X == 0).any() else np.asarray


def telling_lambda(case):
    """Some weights are in the model there, and some are held back."""
    return 0.06 * case.weights.sum() * (2 if case.family in ("gaussian", "poisson") else 0.5)


def test_the_validated_model_is_optimal_and_reports_its_measures(case):
    model = case.fit(storage(case), cv=3)
    weights = model.intercept, model.coef
    assert model.converged
    assert model.gap <= 1e-6
    assert case.violation(model.lam, *weights) < 2e-5
    expected = case.e_in(*weights), case.omega(model.coef), case.e_aug(model.lam, *weights)
    assert (model.e_in, model.omega, model.e_aug) == pytest.approx(expected, rel=1e-7, abs=1e-10)
    path, some = model.path, slice(None, None, -3)
    assert max(map(case.violation, path.lambdas[some], path.intercepts[some], path.coefs[some])) < 5e-3


def test_the_gap_bounds_the_distance_from_cvxpy(case):
    if case.X.shape[1] > 100:
        case = Case.draw(case.y.argmax(), case.family, case.kind, 30, 65, fill=0.3 if (case.X == 0).any() else 1)
    lam = telling_lambda(case)
    path = case.path(storage(case), lambdas=[lam], tol=1e-3)
    least, null = case.least_e_aug(lam), case.path(lambdas=[1e9]).e_in[0] if case.kind != "matrix" else None
    assert case.fit(storage(case), lam=lam).e_aug == pytest.approx(least, rel=2e-6)
    if null is not None:
        assert case.e_aug(lam, path.intercepts[0], path.coefs[0]) - least <= 3 * path.gaps[0] * null + 2e-6 * least


@pytest.mark.parametrize("shape", ["tall", "square"])
@pytest.mark.parametrize("kind", ["l1", "l2", "elasticnet", "groupl1"])
@pytest.mark.parametrize("family", ["binomial", "poisson", "multinomial"])
def test_lanes_in_step_equal_compiled_lanes(family, kind, shape, monkeypatch):
    case = Case.draw(zlib.crc32(f"{family} {kind} {shape}".encode()), family, kind, *SHAPES[shape][:2])
    options = {"cv": 3, "lambdas": telling_lambda(case) * np.geomspace(8, 0.1, 20)}
    compiled = case.fit(**options)
    monkeypatch.setattr("shrinkwise.solvers.choice.CACHED_ENTRIES", 0)
    monkeypatch.setattr("shrinkwise.solvers.glm.runners.DEAR_PASS", 0)
    in_step = case.fit(**options)
    assert in_step.path.gaps.max() <= 1e-6
    path = in_step.path
    assert max(map(case.violation, path.lambdas, path.intercepts, path.coefs)) < 5e-3
    assert case.violation(in_step.lam, in_step.intercept, in_step.coef) < 2e-5
    assert_allclose(in_step.path.e_in, compiled.path.e_in, rtol=1e-4)
    assert_allclose(in_step.validation.mean, compiled.validation.mean, rtol=2e-3)


@pytest.mark.parametrize("shape", ["wide", "sparse"])
@pytest.mark.parametrize("kind", ["l1", "elasticnet"])
@pytest.mark.parametrize("family", FAMILIES)
def test_screening_and_descent_equal_the_whole_active_set(family, kind, shape, monkeypatch):
    *size, fill = SHAPES[shape]
    case = Case.draw(zlib.crc32(f"{family} {kind} {shape}".encode()), family, kind, *size, fill=fill)
    options = {"cv": 3, "lambdas": telling_lambda(case) * np.geomspace(8, 0.1, 20)}
    whole = case.fit(storage(case), **options)
    for name in ("lanes.working_set.FEW_ENTRIES", "lanes.working_set.WorkingSet.few_sparse_rows"):
        monkeypatch.setattr(f"shrinkwise.solvers.{name}", 0)
    monkeypatch.setattr("shrinkwise.solvers.glm.wide.WideNewton.few_sparse_rows", 0)
    screened = case.fit(storage(case), **options)
    assert case.violation(screened.lam, screened.intercept, screened.coef) < 2e-5
    assert_allclose(screened.path.e_in, whole.path.e_in, rtol=2e-3)
    assert_allclose(screened.validation.mean, whole.validation.mean, rtol=5e-3)


def test_lam_budget_and_dof_agree(case):
    model = case.fit(storage(case), lam=telling_lambda(case))
    within = case.fit(storage(case), budget=model.omega)
    assert within.omega <= model.omega * (1 + 1e-9)
    assert_allclose(within.coef, model.coef, atol=2e-4)
    if case.kind in ("l2", "matrix") and case.bounds is None:
        assert case.fit(storage(case), dof=model.dof).lam == pytest.approx(model.lam, rel=1e-5)
    elif case.kind == "l1" and case.bounds is None:
        assert case.fit(storage(case), dof=round(model.dof)).dof == pytest.approx(model.dof)


def test_the_form_of_the_input_does_not_matter(case, tmp_path):
    lam, rng = telling_lambda(case), np.random.default_rng(0)
    model = case.fit(lam=lam)

    def check(other, restore=np.asarray):
        assert_allclose(restore(other.coef), model.coef, atol=2e-4)
        assert (other.e_aug, other.dof) == pytest.approx((model.e_aug, model.dof), rel=1e-4)

    for store in (sparse.csc_array, np.asfortranarray, np.float32):
        check(case.fit(store, lam=lam))
    repeated = case.rows(rng.permutation(np.arange(len(case.y)).repeat(case.weights)))
    check(replace(repeated, weights=np.ones(len(repeated.y), int)).fit(lam=lam))
    order = rng.permutation(case.X.shape[1])
    units = 10.0 ** rng.integers(-6, 7, len(order)) if case.standardize else np.ones(len(order))
    groups = case.groups[order]
    v = {"matrix": lambda: case.v[np.ix_(order, order)], "groupl1": lambda: dict(enumerate(case.v))}
    bounds = case.bounds and tuple(bound[order] / units for bound in case.bounds)
    v = v.get(case.kind, lambda: case.v[order])()
    changed = replace(case, X=case.X[:, order] * units, v=v, groups=groups, bounds=bounds)
    check(changed.fit(lam=lam), lambda coef: (coef * units)[..., np.argsort(order)])
    model.save(tmp_path / "model.json")
    loaded = sw.load(tmp_path / "model.json")
    assert np.array_equal(*(each.predict_link(case.X, offset=case.offset) for each in (loaded, model)))


def test_fused_folds_equal_separate_refits(case):
    lambdas, labels = telling_lambda(case) * np.array([4, 1, 0.5]), np.arange(len(case.y)) % 3
    pairs = [(np.flatnonzero(labels != k), np.flatnonzero(labels == k)) for k in range(3)]
    totals = np.zeros(3)
    for train, test in pairs:
        path, held_out = case.rows(train).path(lambdas=lambdas, tol=1e-10), case.rows(test)
        totals += [held_out.e_in(*w) * held_out.weights.sum() for w in zip(path.intercepts, path.coefs, strict=True)]
    for folds in ({"cv": pairs}, {"groups": labels, "cv": 3, "threads": 1}):
        model = case.fit(storage(case), lambdas=lambdas, tol=1e-10, **folds)
        assert_allclose(model.validation.mean, totals / case.weights.sum(), rtol=5e-5)


def test_folds_come_within_tol_of_their_optimum(case, monkeypatch):
    folds, score = [], CrossValidation._from_rows

    def keep_and_score(self, problem, solutions):
        folds.extend(solutions)
        return score(self, problem, folds)

    monkeypatch.setattr(CrossValidation, "_from_sums", lambda *_: None)
    monkeypatch.setattr(CrossValidation, "_from_rows", keep_and_score)
    lambdas, train = telling_lambda(case) * np.geomspace(8, 0.05, 40), np.arange(len(case.y)) % 5 > 0
    case = replace(case, v=np.where(case.v == 0, 1, case.v)) if case.kind != "matrix" else case
    case.fit(storage(case), lambdas=lambdas, cv=[(np.flatnonzero(train), np.flatnonzero(~train))])
    case = case.rows(train)
    exact, values = case.path(lambdas=lambdas, tol=1e-9), folds[0].over(np.arange(case.X.shape[1]))
    for lam, found, *best in zip(lambdas, values.squeeze(), exact.intercepts, exact.coefs, strict=True):
        assert case.e_aug(lam, found[..., 0], found[..., 1:]) <= case.e_aug(lam, *best) + 1e-6 * exact.e_in[0]
