"""Leaving out the λ that plainly overfit must not change the choice."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import shrinkwise as sw
from shrinkwise.selection import scouting


def scouted_and_whole(monkeypatch, X, y, **arguments):
    for fewest in (0, np.inf):
        monkeypatch.setattr(scouting, "FEWEST_ENTRIES", fewest)
        yield sw.fit(X, y, **arguments)


@pytest.mark.parametrize(
    ("family", "penalty", "cv"),
    [("gaussian", "l1", None), ("gaussian", "l1", "bic"), ("binomial", "l1", "alo"), ("binomial", "l2", None)],
)
def test_a_shorter_grid_gives_the_same_model(monkeypatch, family, penalty, cv):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((520, 260))
    y = X[:, :4].sum(axis=1) + rng.logistic(size=520)
    y = y if family == "gaussian" else y > 0
    short, whole = scouted_and_whole(monkeypatch, X, y, family=family, penalty=penalty, cv=cv)
    positive = np.count_nonzero(short.validation.lambdas)
    assert positive < 90
    assert_array_equal(short.validation.lambdas[:positive], whole.validation.lambdas[:positive])
    assert (0 in short.validation.lambdas) == (0 in whole.validation.lambdas) == (family == "gaussian")
    assert short.lam == whole.lam
    assert_allclose(short.coef, whole.coef, atol=1e-7)


@pytest.mark.parametrize(("columns", "spread"), [(200, 0.01), (600, 0.06)])
def test_a_score_that_rises_and_then_falls_is_followed(monkeypatch, columns, spread):
    """The signal is the difference of two near copies, which enter long after the noise."""
    rng = np.random.default_rng(1)
    X, hidden = rng.standard_normal((600, columns)), rng.standard_normal(600)
    X[:, 1] = X[:, 0] + spread * hidden
    short, whole = scouted_and_whole(monkeypatch, X, hidden + 0.1 * rng.standard_normal(600), penalty="l1")
    scores = whole.validation.mean
    assert scores[: scores.argmin()].max() > scores[0] + whole.validation.se[0]
    assert scores.min() < scores[0] / 2
    assert short.lam == whole.lam
