"""Penalties that are laid out from a basis or from names."""

import numpy as np
import pandas as pd
import pytest
from numpy.polynomial import Polynomial
from numpy.testing import assert_allclose

import shrinkwise as sw


def sample(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = np.append([2, 6], rng.uniform(2, 6, rows - 2))
    return x, np.cos(x - 4) + 0.2 * rng.standard_normal(rows)


@pytest.mark.parametrize("basis", [sw.Legendre(6), sw.Orthonormal(6), sw.Monomial(6), sw.Spline([3, 4, 5])])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize(("parity", "sign"), [("even", 1), ("odd", -1)])
def test_a_strong_symmetry_penalty_gives_a_symmetric_curve(basis, family, parity, sign):
    x, y = sample(60)
    model = sw.fit(x, np.round(5 + 3 * y + x), family=family, basis=basis, penalty=sw.Symmetry(parity), lam=1e12)
    steps = np.linspace(0, 2, 9)
    right, left = (model.predict_link(4 + side * steps) - model.predict_link([4.0]) for side in (1, -1))
    assert_allclose(right, sign * left, atol=1e-6)
    assert np.abs(right).max() > 0.1


@pytest.mark.parametrize("cv", [None, 3, "gcv"])
def test_free_terms_that_can_interpolate(cv):
    x, y = sample(6)
    model = sw.fit(x, y, basis=sw.Legendre(14), penalty=sw.Symmetry("even"), lam=1, cv=None if cv == "gcv" else cv)
    assert np.isfinite(model.coef).all()
    assert_allclose(model.predict(x[2:]), y[2:], atol=1e-7)
    assert np.isfinite(sw.fit(x, y, basis=sw.Legendre(14), penalty=sw.Symmetry("even"), cv=cv).e_val)


@pytest.mark.parametrize("basis", [sw.Legendre(5), sw.Orthonormal(5), sw.Monomial(5)])
@pytest.mark.parametrize("order", [1, 2, 3])
def test_smoothness_is_the_integrated_squared_derivative(basis, order):
    x, y = sample(40)
    model = sw.fit(x, y, basis=basis, penalty=sw.Smoothness(order), lam=0.01)
    integral = (Polynomial(model.power_coefs())(Polynomial([4, 2])).deriv(order) ** 2).integ()
    assert model.omega == pytest.approx(integral(1) - integral(-1), rel=1e-6)
    stiff = sw.fit(x, y, basis=basis, penalty=sw.Smoothness(order), lam=1e12)
    assert_allclose(stiff.predict(x), Polynomial.fit(x, y, order - 1)(x), atol=1e-7)


def test_an_additive_model_recovers_its_parts():
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.uniform(-2, 2, (600, 2)), columns=["a", "b"])
    truth = np.sin(2 * table["a"]) + table["b"] ** 2
    y = truth + 0.3 * rng.standard_normal(600)
    model = sw.fit(table, y, basis={"a": sw.Spline(15), "b": sw.Spline(15)}, penalty=sw.Smoothness())
    assert np.std(model.predict(table) - truth) < 0.07
    assert 8 < model.dof < 28


def test_a_category_or_a_basis_enters_whole():
    rng = np.random.default_rng(2)
    table = pd.DataFrame({"city": rng.choice(list("abcd"), 200), "age": rng.random(200), "size": rng.random(200)})
    y = (table["city"] == "a") + table["age"] ** 2 + 0.3 * rng.standard_normal(200)
    path = sw.path(table, y, basis={"age": sw.Legendre(3)}, penalty="groupl1")
    for column in ("city", "age"):
        entered = path.coefs[:, [column in term for term in path.terms]] != 0
        assert (entered.all(axis=1) == entered.any(axis=1)).all()
        assert 0 < entered.mean() < 1
    named = sw.fit(table, y, penalty=sw.L1({"city": np.inf, "size": 0}), bounds={"age": (None, 0.1)}, lam=1)
    assert {term: value for term, value in zip(named.terms, named.coef, strict=True) if value}.keys() == {"age", "size"}
    assert named.coef[named.terms.index("age")] == 0.1
