"""adelie. Its cv_grpnet takes neither folds nor a grid, so the loop here does the same work on the given ones."""

from collections.abc import Callable
from typing import Any

import adelie
import numpy as np
import scipy.sparse
from case import Answer, Case


def call(case: Case, workers: int) -> Callable[[], Any]:
    n, p = case.X.shape
    lambdas, alpha = case.peer_scale()
    if scipy.sparse.issparse(case.X):
        X, by_row = adelie.matrix.sparse(case.X, n_threads=workers), case.X.tocsr()
    else:
        X, by_row = np.asfortranarray(case.X), case.X
    y, options = case.y, {"groups": np.arange(0, p, case.group_size)}
    family = getattr(adelie.glm, case.family)
    options |= {"alpha": alpha, "lmda_path": lambdas, "early_exit": False, "progress_bar": False, "n_threads": workers}
    folds = case.folds() if case.task == "cv" else []

    def run() -> Any:
        losses = []
        for train, test in folds:
            state = adelie.grpnet(X, family(y, weights=np.bincount(train, minlength=n) / len(train)), **options)
            etas = state.betas @ by_row[test].T
            etas = (etas.toarray() if scipy.sparse.issparse(etas) else etas) + state.intercepts[:, None]
            held_out = family(y[test])
            losses.append([held_out.loss(np.ascontiguousarray(eta)) for eta in etas])
        return adelie.grpnet(X, family(y), **options), losses

    return run


def answer(case: Case, result: Any) -> Answer:
    state = result[0]
    return {"coefs": state.betas.toarray(), "intercepts": state.intercepts}
