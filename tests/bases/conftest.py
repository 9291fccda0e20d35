import numpy as np
import pytest

from shrinkwise.bases.expansion import learn_expansion


@pytest.fixture
def learn():
    """`learn_expansion` on columns named a, b, c, ..."""

    def run(basis, X, weights=None, intercept=True, numeric=None, names=None):
        X = X[:, None] if X.ndim == 1 else X
        names = names or [chr(ord("a") + column) for column in range(X.shape[1])]
        numeric = [True] * X.shape[1] if numeric is None else numeric
        return learn_expansion(
            basis, X, terms=names, sources=names, numeric=numeric, weights=weights, intercept=intercept
        )

    return run


@pytest.fixture
def rng():
    return np.random.default_rng(0)
