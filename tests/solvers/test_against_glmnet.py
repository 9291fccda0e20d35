"""Paths against glmnet 5.0's at thresh=1e-20, which benchmarks/store_glmnet_paths.py stored on our scale of λ."""

import json
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from known import base

import shrinkwise as sw

CASES = json.loads(Path(__file__).with_name("glmnet_paths.json").read_text())


def inputs(case):
    """X, y, the row weights and the offset. The columns are correlated, with unequal means and scales."""
    n, p = case["n"], case["p"]
    X, y, rng = base(case["seed"], n, p)
    X = (X + 0.7 * rng.standard_normal((n, 1))) * rng.uniform(0.5, 3, p) + rng.uniform(-2, 2, p)
    weights = rng.uniform(0.2, 3, n) if case["weighted"] else None
    offset = None
    if case["family"] == "binomial":
        y = (y > 3).astype(int)
    elif case["family"] == "multinomial":
        y = np.digitize(y, [2, 4.5])
    elif case["family"] == "poisson":
        offset = rng.uniform(-1, 1, n)
        y = np.floor(np.exp(offset + y / 3))
    return X, y, weights, offset


@pytest.mark.parametrize("storage", [np.asarray, scipy.sparse.csc_array], ids=["dense", "sparse"])
@pytest.mark.parametrize("name", CASES)
def test_path_equals_glmnet(name, storage):
    case = CASES[name]
    X, y, weights, offset = inputs(case)
    ratio, factors = case["l1_ratio"], case.get("penalty_weights")
    path = sw.path(
        storage(X),
        y,
        family=case["family"],
        penalty=sw.L1(weights=factors) if ratio == 1 else sw.ElasticNet(l1_ratio=ratio, weights=factors),
        lambdas=case["lambdas"],
        standardize=case["standardize"],
        sample_weight=weights,
        offset=offset,
        tol=1e-11,
    )
    coefs = path.coefs.toarray() if scipy.sparse.issparse(path.coefs) else path.coefs
    coefs, intercepts = coefs.reshape(np.shape(case["coefs"])), path.intercepts
    if case["family"] == "multinomial":  # only the differences between classes' intercepts are determined
        intercepts = intercepts - intercepts.mean(axis=1, keepdims=True)
    np.testing.assert_allclose(coefs, case["coefs"], rtol=0, atol=1e-4)
    np.testing.assert_allclose(intercepts, case["intercepts"], rtol=0, atol=1e-3)
    np.testing.assert_array_equal(coefs == 0, np.equal(case["coefs"], 0))
