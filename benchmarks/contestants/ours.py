"""shrinkwise, through its public interface."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
from case import Answer, Case

import shrinkwise as sw


def penalty(case: Case) -> Any:
    if case.task.startswith("subset"):
        return sw.L0(time_limit=case.time_limit) if case.time_limit else "l0"
    if case.group_size > 1:
        return sw.GroupL1(groups=np.arange(case.X.shape[1]) // case.group_size)
    return {0: "l2", 1: "l1"}.get(case.l1_ratio) or sw.ElasticNet(l1_ratio=case.l1_ratio)


def call(case: Case, workers: int = 1) -> Callable[[], Any]:
    """A partial of sw.fit or sw.path. shrinkwise finds the usable cores itself, so `workers` is not passed on."""
    X = case.X
    if case.frame:
        X = importlib.import_module(case.frame).DataFrame({f"x{j}": column.copy() for j, column in enumerate(X.T)})
    y = case.y.astype(int) if case.family in ("binomial", "multinomial") else case.y
    options: dict[str, Any] = {"family": case.family, "penalty": penalty(case), "standardize": False}
    options |= {"budget": case.size} if case.task.startswith("subset") else {"lambdas": case.lambdas}
    if case.task == "fit":
        options["lam"] = options.pop("lambdas")[0]
    if case.task == "cv":
        options["cv"] = case.folds()
    return partial(sw.path if case.task in ("path", "subsets") else sw.fit, X, y, **options)


def answer(case: Case, result: Any) -> Answer:
    if case.task == "loo":
        return {"e_val": np.mean(result.e_val), "gap": np.max(result.gap)}
    if case.task == "subset":  # a heuristic's answer, with no gap to hold it to
        return {"coefs": result.coef, "intercepts": result.intercept, "rows": [case.size]}
    path = result.path if case.task in ("cv", "fit") else result
    coefs = path.coefs.toarray() if scipy.sparse.issparse(path.coefs) else path.coefs
    return {"coefs": coefs, "intercepts": path.intercepts, "gap": np.max(path.gaps)}
