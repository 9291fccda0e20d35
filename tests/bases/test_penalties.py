import numpy as np
import pytest
from numpy.polynomial import Polynomial
from scipy.integrate import quad
from scipy.interpolate import make_lsq_spline

from shrinkwise.bases.specs import Legendre, Monomial, Orthonormal, Spline
from shrinkwise.errors import InputError

X = (1 + 4 * np.linspace(0, 1, 80) ** 1.5)[:, None]  # the domain is [1, 5]
UNIT = (X[:, 0] - 3) / 2
CURVE = Polynomial([0.3, -1, 2, 0.5, -3, 1])
POLYNOMIALS = [Legendre(5), Legendre(5, normalize=False), Monomial(5), Orthonormal(5)]


def weights_of(expansion, values):
    return np.linalg.lstsq(np.column_stack([np.ones(len(X)), expansion.transform(X, warn=False)]), values)[0][1:]


@pytest.mark.parametrize("basis", POLYNOMIALS)
@pytest.mark.parametrize("order", [1, 2, 3, 7])
def test_polynomial_roughness_is_the_integral(learn, basis, order):
    expansion = learn(basis, X)
    w, M = weights_of(expansion, CURVE(UNIT)), expansion.roughness(order)
    assert w @ M @ w == pytest.approx((CURVE.deriv(order) ** 2).integ(lbnd=-1)(1), rel=1e-7)
    assert not M[: order - 1].any()


@pytest.mark.parametrize("order", [1, 2, 3])
def test_spline_roughness_is_the_integral(learn, order):
    spline = make_lsq_spline(UNIT, np.sin(4 * UNIT), [-1] * 4 + [-0.5, 0.25] + [1] * 4)
    expansion = learn(Spline([2, 3.5]), X)
    w, M = weights_of(expansion, spline(UNIT)), expansion.roughness(order)
    assert w @ M @ w == pytest.approx(quad(lambda u: spline(u, order) ** 2, -1, 1, points=[-0.5, 0.25])[0])
    assert not M[: order - 1].any()
    assert np.linalg.matrix_rank(M) == len(M) - (order - 1)
    assert not learn(Spline(4), X, intercept=False).roughness(order)[:order].any()


def test_roughness_adds_over_columns(learn, rng):
    expansion = learn(Legendre(2, normalize=False), rng.random((9, 3)), numeric=[True, False, True])
    np.testing.assert_allclose(expansion.roughness(2), np.diag([0, 18, 1, 0, 18]))  # P2″ = 3


def test_symmetry_weights_go_by_total_degree(learn, rng):
    expansion = learn(Legendre(2, interactions=True), rng.random((9, 3)), numeric=[True, True, False])
    assert expansion.terms == ["P1(a)", "P2(a)", "P1(b)", "P2(b)", "P1(a)·P1(b)", "c"]
    assert expansion.symmetry_weights("even").tolist() == [1, 0, 1, 0, 0, 1]
    assert expansion.symmetry_weights("odd").tolist() == [0, 1, 0, 1, 1, 1]
    assert learn(Monomial(3), UNIT).symmetry_weights("even").tolist() == [1, 0, 1]


@pytest.mark.parametrize("basis", [Legendre(3), Monomial(3), Orthonormal(3), Spline([2, 3, 4])])
def test_symmetry_matrix_measures_the_wrong_part(learn, basis):
    expansion = learn(basis, X)
    w = weights_of(expansion, UNIT**3 + UNIT**2)
    assert w @ expansion.symmetry_matrix("even") @ w == pytest.approx(1 / 7)  # the mean of u⁶
    assert w @ expansion.symmetry_matrix("odd") @ w == pytest.approx(4 / 45)  # the variance of u²


@pytest.mark.parametrize(
    ("basis", "method", "argument", "message"),
    [
        (Monomial(3), "symmetry_weights", "even", "Use Legendre"),
        (Orthonormal(3), "symmetry_weights", "odd", "Use Legendre"),
        (np.exp, "symmetry_matrix", "odd", "Use Legendre"),
        (Spline([0.2]), "symmetry_matrix", "even", "mirror"),
        (Legendre(3), "symmetry_weights", "both", "'even' or 'odd'"),
        (Legendre(3), "roughness", -1, "whole number"),
        (Legendre(2, interactions=True), "roughness", 2, "interactions=False"),
        (Spline(3), "roughness", 4, "up to 3"),
        (np.exp, "roughness", 2, "cannot differentiate"),
    ],
)
def test_what_has_no_meaning_is_refused(learn, rng, basis, method, argument, message):
    with pytest.raises(InputError, match=message):
        getattr(learn(basis, rng.random((40, 2))), method)(argument)
