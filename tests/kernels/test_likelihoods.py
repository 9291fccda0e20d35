"""The compiled row terms against mpmath, and against the families that define them."""

import mpmath
import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

from shrinkwise.kernels.elementary import exp, log
from shrinkwise.kernels.likelihoods import CODES, Observed, lane_terms
from shrinkwise.problem.families import FAMILIES


@numba.njit
def both(x):
    return [(exp(value), log(exp(value))) for value in x]


def test_exp_and_log_are_good_to_two_ulp():
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.uniform(-700, 700, 300), rng.standard_normal(300), [0, 1e-9, -1e-15, -700, 700]])
    powers, logs = np.array(both(x)).T
    with mpmath.workdps(30):
        assert_allclose(powers, [float(mpmath.exp(value)) for value in x], rtol=4.5e-16)
        assert_allclose(logs, [float(mpmath.log(value)) for value in powers], rtol=4.5e-16)


@pytest.mark.parametrize("spread", [1, 30, 1000])
@pytest.mark.parametrize("name", CODES)
def test_row_terms_equal_the_familys(name, spread):
    family, rng, rows = FAMILIES[name], np.random.default_rng(1), 37
    y = {
        "binomial": rng.integers(0, 2, (1, rows)),
        "poisson": rng.poisson(2, (1, rows)),
        "multinomial": np.eye(3)[:, rng.integers(0, 3, rows)],
    }[name].astype(float, order="C")
    eta, weights = spread * rng.standard_normal((2, *y.shape)), rng.integers(0, 3, (2, rows), np.uint8)
    residuals, means, totals = eta.reshape(2, -1).copy(), np.empty_like(eta), np.empty((2, 3))
    observed, spare = Observed(CODES[name], y, np.log(np.maximum(y[0], 1e-300))), np.empty((3, rows))
    lane_terms(observed, 2 * weights, np.full(rows, 0.5), np.arange(2), residuals, means, spare, totals)
    expected = family.mean(eta)
    assert_allclose(means, expected, rtol=1e-13, atol=1e-300)
    assert_allclose(residuals.reshape(eta.shape), (y - expected) * weights[:, None], rtol=1e-13, atol=1e-15)
    assert_allclose(totals[:, 0], np.vecdot(family.loss(y, eta)[:, 0], weights), rtol=1e-13)
    if spread == 1:
        variance = family.variance(expected)
        assert_allclose(totals[:, 1], np.vecdot(((y - expected) ** 2 / variance).sum(axis=1), weights))
        curvature = variance * (1 - expected) if family.is_coupled else variance
        assert_allclose(totals[:, 2], np.vecdot(curvature.sum(axis=1), weights))
