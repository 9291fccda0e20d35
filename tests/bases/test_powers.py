import json

import mpmath
import numpy as np
import pytest
from known import data_file
from scipy.linalg import solve_triangular

from shrinkwise.bases.specs import Legendre, Monomial, Orthonormal, Spline
from shrinkwise.errors import InputError


def least_squares(Z, y):
    """The weights and the intercept, by plain QR."""
    Q, R = np.linalg.qr(np.column_stack([np.ones(len(y)), Z]))
    solution = solve_triangular(R, Q.T @ y)
    return solution[1:], solution[0]


@pytest.mark.parametrize("spec", [Legendre, Orthonormal])
@pytest.mark.parametrize("name", ["norris", "pontius", "filip", *(f"wampler{k}" for k in range(1, 6))])
def test_nist_certified_values(learn, spec, name):
    case = json.loads(data_file("nist_certified.json").read_text())[name]
    table = np.genfromtxt(data_file(case["file"]), delimiter=",", names=True)
    x, y = table["x"][:, None], table["y"]
    expansion = learn(spec(case["degree"]), x)
    polished = expansion.polish_powers(x, y, None, *least_squares(expansion.transform(x, warn=True), y))
    np.testing.assert_allclose(polished, np.array(case["coefficients"], dtype=float), rtol=1e-13)


@pytest.mark.parametrize("basis", [Legendre(4), Legendre(4, normalize=False), Monomial(4), Orthonormal(4)])
def test_powers_give_the_same_curves(learn, rng, basis):
    x, coef, intercept = rng.uniform(-1, 3, (30, 1)), rng.standard_normal((2, 4)), rng.standard_normal(2)
    expansion = learn(basis, x)
    expected = expansion.transform(x, warn=True) @ coef.T + intercept
    np.testing.assert_allclose(x ** np.arange(5) @ expansion.power_coefs(coef, intercept).T, expected, atol=1e-11)


def test_weighted_polish_matches_mpmath(learn, rng):
    x, y, weights = rng.uniform(50, 51, 40), rng.standard_normal(40), rng.integers(0, 4, 40).astype(float)
    with mpmath.workdps(90):
        V = mpmath.matrix([[mpmath.mpf(value) ** q for q in range(6)] for value in x.repeat(weights.astype(int))])
        exact = mpmath.lu_solve(V.T * V, V.T * mpmath.matrix(y.repeat(weights.astype(int)).tolist()))
    expansion = learn(Legendre(5), x, weights)
    fit = least_squares(
        *(a.repeat(weights.astype(int), axis=0) for a in (expansion.transform(x[:, None], warn=False), y))
    )
    polished = expansion.polish_powers(x, y, weights, fit[0] * (1 + 1e-11), fit[1])
    np.testing.assert_allclose(polished, [float(value) for value in exact], rtol=4e-16)


@pytest.mark.parametrize("rows", [4, 30])
def test_polish_leaves_other_fits_alone(learn, rng, rows):
    x, y, coef = rng.random(rows), rng.random(rows), np.array([1.0, 2, 0, 0, 0])
    expansion = learn(Legendre(5), x)
    np.testing.assert_array_equal(expansion.polish_powers(x, y, None, coef, 0.5), expansion.power_coefs(coef, 0.5))


@pytest.mark.parametrize(("basis", "columns"), [(Spline(2), 1), (np.exp, 1), (Legendre(2), 2)])
def test_only_one_variable_polynomials_have_powers(learn, rng, basis, columns):
    expansion = learn(basis, rng.random((20, columns)))
    with pytest.raises(InputError, match="polynomial in one variable"):
        expansion.power_coefs(np.ones(len(expansion.terms)), 0.0)
