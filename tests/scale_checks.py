"""What the tests of summed, streamed and distributed fits share."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import shrinkwise as sw

GRID = [300.0, 60.0, 12.0, 2.0]
GAUSSIAN = {
    "ridge folds": {"cv": 10},
    "gcv": {"cv": "gcv"},
    "lasso": {"penalty": "l1"},
    "lasso 1se": {"penalty": "l1", "rule": "1se"},
    "relaxed": {"penalty": "l1", "relax": True},
    "elastic net": {"penalty": "elasticnet"},
    "groups": {"penalty": "groupl1"},
    "subset": {"penalty": "l0"},
    "subset budget": {"penalty": "l0", "budget": 2},
    "lam": {"penalty": "l1", "lam": 30, "cv": 10},
    "budget": {"budget": 1.0},
    "dof": {"dof": 3.5},
    "bounds": {"penalty": "l1", "bounds": (0, 1)},
    "no intercept": {"intercept": False, "standardize": False, "cv": 10},
    "penalized intercept": {"intercept": "penalized", "penalty": "l1"},
}


def assert_same_fit(model, expected, rtol=1e-6):
    """The folds show in the validation curve, which any other dealing would move by percents."""
    assert (model.terms, model.rows, model.family) == (expected.terms, expected.rows, expected.family)
    assert np.array_equal(model.classes, expected.classes)
    assert_allclose(model.lam, expected.lam, rtol=rtol)
    assert_allclose(model.coef, expected.coef, rtol=rtol, atol=rtol * np.abs(expected.coef).max())
    assert_allclose(model.intercept, expected.intercept, rtol=rtol, atol=rtol)
    assert_allclose([model.e_in, model.dof], [expected.e_in, expected.dof], rtol=rtol)
    assert (model.validation is None) == (expected.validation is None)
    if model.validation is not None:
        assert model.validation.method == expected.validation.method
        assert_allclose(model.validation.mean, expected.validation.mean, rtol=100 * rtol)


def table(rows=600, seed=0):
    """Numbers, and a target of each family. `drop` must name the targets that are not used."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.standard_normal((rows, 4)), columns=["a", "b", "c", "d"])
    eta = frame.a - 0.5 * frame.b
    return frame.assign(
        y=3 + eta + rng.standard_normal(rows),
        two=np.where(eta + rng.logistic(size=rows) > 0.8, "yes", "no"),
        three=np.array(["low", "mid", "top"])[np.digitize(eta + rng.logistic(size=rows), [-1, 1])],
        counts=rng.poisson(np.exp(0.4 * eta)),
    )


def untidy(rows=600):
    """With gaps, rows that are left out, and a level that only the last rows have."""
    frame, rng = table(rows), np.random.default_rng(1)
    frame["city"] = rng.choice(["Oslo", "Bergen"], rows)
    frame.loc[rows - 20 :, "city"] = "Tromsø"
    frame.loc[rng.choice(rows, 30), "b"] = np.nan
    frame.loc[rng.choice(rows, 15), ["y", "two"]] = np.nan
    return frame.assign(w=rng.integers(0, 4, rows), shop=rng.integers(0, 25, rows), shift=rng.uniform(0, 0.5, rows))


def only(target, frame):
    return frame.drop(columns=[name for name in ("y", "two", "three", "counts") if name != target])


FAMILY_CASES = {
    "binomial": ("two", {"penalty": "l1", "lambdas": GRID}),
    "multinomial": ("three", {"lambdas": GRID, "cv": 4, "metric": "error"}),
    "poisson": ("counts", {"family": "poisson", "penalty": "elasticnet", "lambdas": GRID, "cv": 3}),
    "alo": ("two", {"lambdas": GRID, "cv": "alo"}),
}
ROLES = {"sample_weight": "w", "offset": "shift"}
UNTIDY_CASES = {
    "leave-one-out": ("y", ROLES),
    "ridge folds": ("y", {**ROLES, "cv": 5, "seed": 3}),
    "lasso": ("y", {**ROLES, "penalty": "l1", "lambdas": GRID, "metric": "mae"}),
    "basis": ("y", {"basis": {"a": sw.Legendre(3), "b": sw.Monomial(2)}, "penalty": "l1", "lambdas": GRID}),
    "groups": ("y", {"groups": "shop", "lambdas": GRID, "cv": 4}),
    "grouped classes": ("two", {**ROLES, "groups": "shop", "lambdas": GRID, "cv": 3}),
}
