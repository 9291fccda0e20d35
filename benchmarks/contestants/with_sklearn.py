"""scikit-learn: Ridge, ElasticNet (the lasso at ratio 1), LogisticRegression, their CV classes, and enet_path."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
from case import Answer, Case
from sklearn.linear_model import (
    ElasticNet,
    ElasticNetCV,
    LogisticRegression,
    LogisticRegressionCV,
    Ridge,
    RidgeCV,
    enet_path,
)


def full_path(case: Case) -> Answer:
    alphas, ratio = case.peer_scale()
    X, y = case.X, case.y
    if scipy.sparse.issparse(X):
        means = np.asarray(X.mean(axis=0)).ravel()
        centring = {"X_offset": means, "X_scale": np.ones_like(means)}
        coefs = enet_path(X, y - y.mean(), l1_ratio=ratio, alphas=alphas, **centring)[1].T
        return {"coefs": coefs, "intercepts": y.mean() - coefs @ means}
    # Dense columns arrive centred. With a Gram matrix, skipping the checks saves a transposed copy of X.
    gram = {"precompute": X.T @ X, "Xy": X.T @ y, "check_input": False} if X.shape[0] > X.shape[1] else {}
    coefs = enet_path(X, y - y.mean(), l1_ratio=ratio, alphas=alphas, **gram)[1].T
    return {"coefs": coefs, "intercepts": np.full(len(alphas), y.mean())}


def at_one_lambda(case: Case) -> Any:
    [lam], ([alpha], ratio) = case.lambdas, case.peer_scale()
    if case.family == "gaussian":
        return ElasticNet(alpha, l1_ratio=ratio) if ratio else Ridge(lam)
    if ratio:  # liblinear penalizes the intercept, unless its column is large
        return LogisticRegression(C=1 / lam, l1_ratio=1, solver="liblinear", intercept_scaling=10)
    return LogisticRegression(C=1 / (2 * lam))


def call(case: Case, workers: int) -> Callable[[], Any]:
    if case.task == "path":
        return partial(full_path, case)
    if case.task == "fit":
        model = at_one_lambda(case)
    elif case.task == "loo":
        model = RidgeCV(case.lambdas, alpha_per_target=case.y.ndim == 2)
    elif case.family != "gaussian":
        model = LogisticRegressionCV(
            Cs=1 / (2 * case.lambdas),
            l1_ratios=(0,),
            cv=case.folds(),
            scoring="neg_log_loss",
            n_jobs=workers,
            use_legacy_attributes=False,
        )
    else:
        alphas, ratio = case.peer_scale()
        model = ElasticNetCV(l1_ratio=ratio, alphas=alphas, cv=case.folds(), n_jobs=workers)
    return partial(model.fit, case.X, case.y)


def answer(case: Case, result: Any) -> Answer:
    """The CV classes refit only the λ that they chose, so that one row is all there is to check."""
    if case.task == "path":
        return result
    if case.task == "fit":
        return {"coefs": result.coef_, "intercepts": result.intercept_}
    if case.task == "loo":
        return {"e_val": -np.mean(result.best_score_)}
    distance = 1 / (2 * case.lambdas) - result.C_ if case.family != "gaussian" else case.peer_scale()[0] - result.alpha_
    return {"coefs": result.coef_, "intercepts": result.intercept_, "rows": [np.argmin(np.abs(distance))]}
