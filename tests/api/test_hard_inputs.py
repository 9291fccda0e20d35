"""Inputs that other tools get wrong, with their right values."""

import numpy as np
import pytest
from known import base
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import shrinkwise as sw

STORAGES = pytest.mark.parametrize("store", [np.asarray, np.asfortranarray, sparse.csr_array, sparse.csc_matrix])


def fit(X, y, **arguments):
    return sw.fit(X, y, **{"standardize": False, **arguments})


@pytest.mark.parametrize("penalty", ["l2", "l1", "elasticnet", "groupl1", "l0"])
def test_weights_are_repeats(penalty):
    X, y, rng = base(1, 60, 6)
    weights = rng.integers(0, 5, 60)
    weighted = sw.path(X, y, penalty=penalty, standardize=False, sample_weight=weights)
    repeated = sw.path(X.repeat(weights, axis=0), y.repeat(weights), penalty=penalty, standardize=False)
    assert_allclose(weighted.lambdas, repeated.lambdas, rtol=1e-9)
    assert_allclose(weighted.coefs, repeated.coefs, atol=1e-9)
    if penalty == "l1":
        assert weighted.lambdas[0] / (2 * weights.sum()) == pytest.approx(1.846889, abs=1e-6)


@STORAGES
def test_constant_column(store):
    X, y, rng = base(3, 80, 4)
    model = sw.fit(store(np.c_[X, np.full(80, 100.1)]), y, sample_weight=rng.uniform(0.5, 2, 80), lam=1)
    assert_allclose([*model.coef[:4], model.intercept], [1.896752, -0.905896, 0.502374, -0.222211, 3.039383], atol=1e-6)
    assert model.coef[4] == 0


@STORAGES
@pytest.mark.parametrize("penalty", ["l2", "l1", "elasticnet", "groupl1", "l0"])
def test_units_of_columns(store, penalty):
    X, y, _ = base(4, 100, 3)
    units = np.array([1e-12, 1, 1e6])
    model = fit(store(X * units), y, penalty=penalty, lam=0)
    assert_allclose(model.coef * units, [2.025940, -0.983945, 0.387481], atol=1e-6)


@pytest.mark.parametrize("unit", [1e-8, 1e8])
@pytest.mark.parametrize("shape", [(80, 6), (30, 400)])
@pytest.mark.parametrize("penalty", ["l2", "l1", "elasticnet", "groupl1"])
def test_units_of_y(penalty, shape, unit):
    X, y, _ = base(6, *shape)
    assert_allclose(sw.fit(X, y * unit, penalty=penalty).coef / unit, sw.fit(X, y, penalty=penalty).coef, atol=1e-7)


@STORAGES
def test_huge_mean(store):
    X, y, _ = base(5, 200, 3)
    X[:, 0] += 4e9
    assert_allclose(fit(store(X), y, lam=1).coef, [1.885692, -1.101198, 0.504064], atol=1e-6)


@STORAGES
@pytest.mark.parametrize("shape", [(200, 3), (40, 400)])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_a_huge_mean_changes_no_slope(store, shape, family, penalty):
    X, y, _ = base(5, *shape)
    y = y if family == "gaussian" else y > 3
    plain = fit(X, y, family=family, penalty=penalty, lam=3)
    X[:, 0] += 4e9
    assert_allclose(fit(store(X), y, family=family, penalty=penalty, lam=3).coef, plain.coef, atol=1e-5)


@pytest.mark.filterwarnings("ignore::shrinkwise.ExtrapolationWarning")
@pytest.mark.parametrize("basis", [sw.Legendre(3), sw.Monomial(3), sw.Orthonormal(3)])
def test_basis_replay(basis):
    x = np.random.default_rng(8).uniform(-1, 1, 50)
    model = fit(x, 1 + x - 2 * x**3, basis=basis, lam=0)
    assert_allclose(model.predict([0, 0.5, 3]), [1, 1.25, -50])
    assert_allclose([model.predict([at])[0] for at in (0, 0.5, 3)], [1, 1.25, -50])


@pytest.mark.parametrize("lam", [0, 1e-14])
def test_leave_one_out_at_zero(lam):
    X, y, _ = base(10, 40, 10)
    assert fit(X, y, lam=lam, cv="loo").e_val == pytest.approx(1.3588662657, abs=1e-10)


def test_leave_one_out_wide():
    X, y, _ = base(11, 12, 30)
    model = fit(X - X.mean(axis=0), y - y.mean(), lambdas=[1, 1e-10])
    assert_allclose(model.validation.mean, [4.855882, 4.853960], atol=1e-6)


def test_best_lambda_off_the_usual_grid():
    X, y, _ = base(13, 60, 40)
    model = fit(X * 1000, y)
    assert model.lam == pytest.approx(7.1e6, rel=0.12)
    assert model.e_val == pytest.approx(2.8254, abs=1e-3)


@pytest.mark.parametrize(
    ("control", "lam"), [({"budget": 1}, 61.056252), ({"budget": 10}, 0), ({"dof": 3.5}, 55.923269)]
)
def test_budget_and_dof(control, lam):
    X, y, _ = base(26, 50, 5)
    assert fit(X, y, **control).lam == pytest.approx(lam, abs=1e-6)


@STORAGES
def test_duplicate_column(store):
    X, y, _ = base(23, 200, 3)
    model = fit(store(np.c_[X, X[:, 0] + 2]), y, lam=0)
    assert_allclose([*model.coef, model.intercept], [1.036340, -0.983512, 0.584526, 1.036340, 0.906807], atol=1e-6)
    assert model.dof == pytest.approx(4)


@STORAGES
def test_correlation(store):
    X, y, _ = base(20, 50, 5)
    X[:, 1] = X[:, 0] + 0.01 * X[:, 1]
    assert_allclose(fit(store(X), y, penalty="l1", lam=0).coef[:2], [97.316895, -95.286364], atol=1e-6)


def test_free_term():
    X, y, _ = base(22, 100, 6)
    path = sw.path(X, y, penalty=sw.L1([0, 1, 1, 1, 1, 1]), standardize=False)
    assert (path.lambdas[0] / 200, path.coefs[0, 0]) == pytest.approx((0.936488, 1.892068), abs=1e-6)
    assert not path.coefs[0, 1:].any()
    assert path.coefs[1, 1:].any()


def test_sign_limit():
    X = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    path = sw.path(X, X @ [1, -5000], penalty="l1", bounds=(0, None), standardize=False)
    assert path.lambdas[0] / 8 == pytest.approx(1)
    assert not path.coefs[:, 1].any()


@pytest.mark.parametrize("penalty", ["l2", "l1", "elasticnet", "groupl1"])
@pytest.mark.parametrize(
    ("x", "y", "family"),
    [
        ([-2, -1, 1, 2], [0, 0, 1, 1], "binomial"),
        ([-2, -1, 0, 0, 1, 2], [0, 0, 0, 1, 1, 1], "binomial"),
        ([0, 1, 0, 1, 5, 6], list("abbacc"), "multinomial"),
        ([0, 0, 0, 1, 1, 1], [0, 0, 0, 3, 1, 2], "poisson"),
    ],
)
def test_separation(x, y, family, penalty):
    with pytest.raises(sw.InputError, match="no finite optimum exists"):
        fit(x, y, family=family, penalty=penalty, lam=0)
    model = fit(x, y, family=family, penalty=penalty)
    assert model.path.lambdas.min() > 0
    assert any("no finite optimum" in note for note in model.notes)


def test_separable_classes_with_weight_decay():
    assert fit([-2, -1, 1, 2], [0, 0, 1, 1], family="binomial", lam=0.2).coef[0] == pytest.approx(1.457836, abs=1e-6)


@pytest.mark.parametrize("columns", [3, 100])
@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_rare_class(penalty, columns):
    labels = np.repeat([0, 1, 2], [20, 20, 1])
    X = np.random.default_rng(0).standard_normal((41, columns)) + 2 * labels[:, None] * (np.arange(columns) == 0)
    model = fit(X, labels, family="multinomial", penalty=penalty, cv=5)
    assert model.predict_proba(X).shape == (41, 3)
    assert any("row 40" in note for note in model.notes)
    assert model.e_val < np.log(2) + 0.03


@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_poisson_overflow(penalty):
    rng = np.random.default_rng(18)
    x = rng.uniform(0, 4000, 64)
    model = fit(x, rng.poisson(np.exp(2 + 0.001 * x)), family="poisson", penalty=penalty, lam=0)
    assert (model.intercept, model.coef[0]) == pytest.approx((1.956862, 0.00101425), rel=5e-6)


@STORAGES
@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("shape", [(20, 4), (8, 400)])
@pytest.mark.parametrize("model", [{}, {"penalty": "l1"}, {"penalty": "l0"}, {"family": "binomial"}])
def test_not_finite(store, value, shape, model):
    X, _, _ = base(0, *shape)
    X[5, 2] = value
    with pytest.raises(sw.InputError, match="row 5, column 2"):
        sw.fit(store(X), np.arange(len(X)) % 2, **model)


@pytest.mark.parametrize(("seed", "degree"), [(2, 20), (5, 20), (9, 30), (9, 60)])
def test_counts_under_a_polynomial_that_can_run_away(seed, degree):
    x = np.linspace(-1, 1, 50)
    truth = np.exp(2 * np.sin(3 * x))
    counts = np.random.default_rng(seed).poisson(truth)
    model = sw.fit(x, counts, family="poisson", basis=sw.Legendre(degree), penalty="l1")
    assert (model.validation.mean > 0).all()
    assert np.abs(model.predict(x) - truth).mean() < 1


def test_a_fold_with_no_optimum_at_zero_raises_no_warning():
    rng = np.random.default_rng(3)
    x = rng.uniform(-1, 1, 20)
    assert sw.fit(x, rng.poisson(np.exp(2 * np.sin(3 * x))), family="poisson", basis=sw.Spline(8)).lam > 0


@pytest.mark.parametrize("intercept", [False, "penalized"])
def test_approximate_leave_one_out_where_no_weight_is_active(intercept):
    X, y, _ = base(0, 40, 3)
    curve = sw.fit(X, y, penalty="l1", cv="alo", intercept=intercept, lambdas=[1e6, 1]).validation
    assert curve.mean[0] == pytest.approx(np.mean(y**2))


@pytest.mark.parametrize("cv", ["gcv", "aic"])
@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_criteria_do_not_choose_the_separating_classifier(cv, penalty):
    X, _, rng = base(0, 2060, 30)
    y = 2 * X[:, 0] + rng.standard_normal(2060) > 0
    links = sw.fit(X[:60], y[:60], penalty=penalty, cv=cv).predict_link(X[60:])
    assert np.logaddexp(0, np.where(y[60:], -links, links)).mean() < np.log(2)


def test_weight_decay_on_more_weights_than_a_hessian_can_hold():
    X, _, rng = base(0, 300, 110)
    y = (X[:, :50] + rng.gumbel(size=(300, 50))).argmax(axis=1)
    ours = sw.fit(X, y, family="multinomial", lam=5, standardize=False)
    assert_allclose(ours.coef, LogisticRegression(C=0.1, tol=1e-10, max_iter=5000).fit(X, y).coef_, atol=1e-5)


def test_a_group_or_a_penalty_matrix_that_is_too_large_is_refused():
    X, y, _ = base(0, 10, 6000)
    with pytest.raises(sw.InputError, match="A group has 6,000 weights"):
        sw.fit(X, y, penalty=sw.GroupL1(groups=np.zeros(6000, int)))
    with pytest.raises(sw.InputError, match="limit is 10,000"):
        sw.fit(X, y, basis=sw.Legendre(2), penalty=sw.Smoothness())


def test_bounds_that_force_an_overflow_are_refused():
    X, _, rng = base(0, 30, 3)
    with pytest.raises(sw.InputError, match="bounds or the offset"):
        sw.fit(1e5 * X, rng.poisson(2, 30), family="poisson", bounds=(0.1, 2))


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("penalty", ["l2", "l1", sw.GroupL1(groups=[0, 0, 1, 1, 2, 2])])
def test_a_column_whose_square_underflows_counts_as_zero(penalty, standardize):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((50, 6))
    y, options = X.sum(axis=1), {"penalty": penalty, "intercept": False, "standardize": standardize}
    tiny, zero = (sw.fit(X * [1, 1, unit, 1, 1, 1], y, **options) for unit in (1e-200, 0))
    assert_allclose(tiny.coef, zero.coef, atol=1e-8)


def test_separable_classes_in_wild_units_converge():
    rng = np.random.default_rng(30)
    X, y = rng.standard_normal((30, 200)) * 10.0 ** rng.integers(-6, 7, 200), rng.integers(0, 3, 30)
    model = sw.fit(X, y, family="multinomial", lam=1e-3, standardize=False, sample_weight=np.full(30, 1e4))
    assert model.converged
    assert np.array_equal(model.predict(X), y)
