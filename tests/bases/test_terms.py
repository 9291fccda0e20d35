import itertools
import math

import numpy as np
import pytest
from scipy.interpolate import BSpline
from scipy.special import eval_legendre

from shrinkwise.bases.specs import Legendre, Monomial, Orthonormal, Spline
from shrinkwise.errors import InputError


def terms(expansion, X):
    return expansion.transform(X.reshape(len(X), -1), warn=False)


def ridge(Z, y, lam):
    centred = Z - Z.mean(axis=0)
    return y.mean() + centred @ np.linalg.solve(centred.T @ centred + lam * np.eye(Z.shape[1]), centred.T @ y)


@pytest.mark.parametrize("normalize", [True, False])
def test_legendre_matches_scipy_across_chunks(learn, rng, normalize):
    x, q = rng.uniform(2, 6, 40_000), np.arange(1, 13)
    expected = eval_legendre(q, (x[:, None] - 4) / 3) * (np.sqrt(2 * q + 1) if normalize else 1)
    Z = terms(learn(Legendre(12, (1, 7), normalize), x), x)
    assert Z.flags.f_contiguous
    np.testing.assert_allclose(Z, expected, atol=1e-12)


def test_legendre_keeps_every_degree_on_few_points(learn, rng):
    assert len(learn(Legendre(10), rng.random(5)).terms) == 10


@pytest.mark.parametrize("basis", [Legendre(8), Orthonormal(8), Spline(4)])
def test_a_huge_mean_costs_nothing(learn, rng, basis):
    x = rng.integers(0, 1024, 100) / 1024
    np.testing.assert_allclose(terms(learn(basis, x + 1e9), x + 1e9), terms(learn(basis, x), x), atol=1e-12)


def test_interactions_are_all_monomials_of_the_total_degree(learn, rng):
    X = rng.standard_normal((9, 3))
    expansion = learn(Monomial(4, interactions=True), X)
    expected = {}
    for powers in itertools.product(range(5), repeat=3):
        if 0 < sum(powers) <= 4:
            name = "·".join(c if p == 1 else f"{c}^{p}" for c, p in zip("abc", powers, strict=True) if p)
            expected[name] = (X**powers).prod(axis=1)
    assert sorted(expansion.terms) == sorted(expected)
    np.testing.assert_allclose(terms(expansion, X).T, [expected[name] for name in expansion.terms])
    assert expansion.sources[expansion.terms.index("a^2·c")] == "a·c"


@pytest.mark.parametrize("columns", [1, 3])
def test_orthonormal_is_orthonormal_and_spans_the_polynomials(learn, rng, columns):
    X, weights = rng.gamma(2, size=(300, columns)), rng.uniform(0, 2, 300)
    Z = np.column_stack([np.ones(300), terms(learn(Orthonormal(4, True), X, weights), X)])
    np.testing.assert_allclose(Z.T * weights @ Z / weights.sum(), np.eye(math.comb(columns + 4, 4)), atol=1e-10)
    powers = terms(learn(Monomial(4, True), X), X)
    np.testing.assert_allclose(Z @ np.linalg.lstsq(Z, powers)[0], powers, atol=1e-7)


def test_orthonormal_stops_at_what_the_data_carry(learn, rng):
    assert learn(Orthonormal(9), np.tile([1.0, 2, 4, 8], 5)).terms == ["Q1(a)", "Q2(a)", "Q3(a)"]
    x = rng.random(50)
    assert learn(Orthonormal(2, True), np.column_stack([x, 3 * x + 1])).terms == ["Q1(a)", "Q2(a)"]


def test_orthonormal_refuses_what_it_cannot_replay(learn, rng):
    with pytest.raises(InputError, match=r"accurately above degree \d"):
        learn(Orthonormal(12), np.append(rng.random(50), 1e4))


@pytest.mark.parametrize("basis", [Legendre(5), Monomial(5), Orthonormal(5), Spline(3)])
def test_constant_and_binary_columns_get_one_term(learn, rng, basis):
    X = np.column_stack([np.full(99, 7.5), rng.integers(0, 2, 99), rng.random(99)])
    expansion = learn(basis, X)
    Z = terms(expansion, X)
    assert expansion.sources[:3] == ["a", "b", "c"]
    assert (Z[:, 0] == 7.5).all()
    assert np.linalg.matrix_rank(Z) == Z.shape[1]


@pytest.mark.parametrize("intercept", [True, False])
def test_weight_decay_on_spline_terms_is_weight_decay_on_b_splines(learn, rng, intercept):
    x, y = np.append(rng.uniform(0, 9, 60), [0, 9]), rng.standard_normal(62)
    B = BSpline.design_matrix(x, [0] * 4 + [1, 2, 6] + [9] * 4, 3).toarray()
    Z = terms(learn(Spline([1, 2, 6]), x, intercept=intercept), x)
    assert Z.shape[1] == 7 - intercept
    if intercept:
        np.testing.assert_allclose(ridge(Z, y, 0.7), ridge(B, y, 0.7), atol=1e-12)
    else:
        np.testing.assert_allclose(Z @ Z.T, B @ B.T, atol=1e-12)


def test_knots_sit_at_quantiles_and_ties_merge(learn):
    assert learn(Spline(3), np.arange(101.0)).blocks[0].knots == pytest.approx([-0.5, 0, 0.5])
    assert learn(Spline(3), np.array([0.0] * 30 + [1.0] * 60 + [4.0] * 10)).blocks[0].knots == [-0.5]
    with pytest.raises(InputError, match="knot 200 is outside the range of 'a'"):
        learn(Spline([200]), np.arange(101.0))


def test_splines_follow_their_tangents_outside(learn):
    expansion = learn(Spline(3), np.linspace(0, 1, 30))
    for end, outward in [(0, -1), (1, 1)]:
        inner, edge, far = terms(expansion, end + outward * np.array([-1e-7, 0, 5]))
        np.testing.assert_allclose(far, edge + 5 * (edge - inner) / 1e-7, atol=1e-3)
