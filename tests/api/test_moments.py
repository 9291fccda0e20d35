import json
import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from known import DATA, base, data_file
from numpy.testing import assert_allclose, assert_array_equal
from scale_checks import GAUSSIAN, assert_same_fit
from scipy import sparse

import shrinkwise as sw


def summed(X, y, cuts, weights=None, **settings):
    moments = sw.Moments(**settings)
    for start, stop in pairwise([0, *cuts, len(y)]):
        moments.update(X[start:stop], y[start:stop], None if weights is None else weights[start:stop])
    return moments


def test_chunks_of_1_32_and_67_rows():
    X, y, _ = base(25, 100, 3)
    model = sw.fit(summed(X, y + 1000, [1, 33]), lam=1e4, standardize=False)
    assert_allclose(model.coef, [0.017818, -0.013258, 0.010480], atol=1e-6)
    assert model.intercept == pytest.approx(1002.950863, abs=1e-6)


@pytest.mark.parametrize("cuts", [[], [1, 2, 150], range(1, 200)])
def test_a_mean_of_4e9(cuts):
    X, y, _ = base(5, 200, 3)
    X[:, 0] += 4e9
    model = sw.fit(summed(X, y, cuts), lam=1, standardize=False)
    assert_allclose(model.coef, [1.885692, -1.101198, 0.504064], atol=1e-6)


def test_folds_are_scored_accurately_beside_huge_means_and_tiny_noise():
    X, _, rng = base(5, 300, 3)
    X, noise = np.round(X * 2**20) / 2**20, np.round(rng.standard_normal(300)) / 2**20  # exact beside 2³⁰
    y = X @ [2, -1, 1] + noise
    expected = sw.fit(X, noise, lam=0, cv=10).e_val
    assert sw.fit(summed(X, y, [7, 100]), lam=0, cv=10).e_val == pytest.approx(expected, rel=1e-7)
    assert sw.fit(summed(X + 2**30, y, [7, 100]), lam=0).e_in == pytest.approx(sw.fit(X, noise, lam=0).e_in, rel=1e-7)


def test_filip_keeps_the_digits_that_a_gram_matrix_loses():
    frame = pd.read_csv(data_file("nist_filip.csv"))
    certified = json.loads((DATA / "nist_certified.json").read_text())["filip"]["coefficients"]
    model = sw.fit(summed(frame.x.to_numpy()[:, None] ** np.arange(1, 11), frame.y.to_numpy(), [5, 40]), lam=0)
    assert_allclose([model.intercept, *model.coef], np.array(certified, float), rtol=1e-6)


@pytest.mark.parametrize("penalty", ["l2", "l1", "l0"])
def test_nearly_equal_columns(penalty):
    X, y, _ = base(20, 400, 4)
    X[:, 1] = X[:, 0] + 1e-8 * X[:, 1]
    expected = np.linalg.lstsq(np.column_stack([np.ones(400), X]), y)[0]
    assert_allclose(sw.fit(summed(X, y, [130, 300]), penalty=penalty, lam=0).coef, expected[1:], rtol=1e-5)


def test_constant_and_duplicate_columns():
    X, y, _ = base(23, 200, 3)
    X = np.column_stack([X, X[:, 0] + 2, np.full(200, 100.1)])
    model = sw.fit(summed(X, y, [3, 90]), lam=0, standardize=False)
    assert_allclose(model.coef[:4], [1.036340, -0.983512, 0.584526, 1.036340], atol=1e-6)
    assert model.coef[4] == 0


@pytest.mark.parametrize("case", GAUSSIAN)
def test_agrees_with_the_rows_in_memory(case):
    X, y, rng = base(2, 400, 6)
    weights = rng.integers(0, 4, 400) * (np.arange(400) // 50 != 1)  # one chunk has no weight at all
    model = sw.fit(summed(X, y, [1, 50, 50, 100, 333], weights), **GAUSSIAN[case])
    assert_same_fit(model, sw.fit(X, y, sample_weight=weights, **GAUSSIAN[case]))


@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_many_targets_with_an_offset_from_sparse_rows(penalty):
    X, y, rng = base(3, 300, 5)
    X, Y, offset = X * (X > 0.5), np.column_stack([y, X[:, 4] + rng.standard_normal(300)]), rng.random(300)
    moments = sw.Moments(4, seed=7).update(sparse.csr_array(X[:90]), Y[:90], offset=offset[:90])
    moments.update(X[90:], Y[90:], offset=offset[90:])
    assert_same_fit(sw.fit(moments, penalty=penalty), sw.fit(X, Y, penalty=penalty, offset=offset, cv=4, seed=7))


def test_parts_that_know_their_start_add_up_to_the_folds_of_the_whole():
    X, y, _ = base(4, 300, 5)
    parts = [sw.Moments(start=a).update(X[a:b], y[a:b]) for a, b in [(203, 300), (0, 3), (3, 203)]]
    assert_same_fit(sw.fit(sum(parts) + sw.Moments(), penalty="l1"), sw.fit(X, y, penalty="l1"))
    assert [part.rows for part in parts] == [97, 3, 200]


def test_single_rows_that_are_added_spread_over_the_folds():
    X, y, _ = base(4, 60, 3)
    model = sw.fit(sum(sw.Moments().update(X[[row]], y[[row]]) for row in range(60)), lam=0, cv=10)
    assert model.e_val == pytest.approx(sw.fit(X, y, lam=0, cv="loo").e_val, rel=0.15)


def test_frames_are_matched_by_name():
    X, y, _ = base(6, 120, 3)
    frame = pd.DataFrame(X, columns=["b", "c", "a"]).assign(y=y)
    frame.loc[50:59, "y"] = np.nan
    moments = sw.Moments().update(frame[:50], "y").update(frame[50:60], "y")
    model, expected = sw.fit(moments.update(frame[60:][["a", "y", "b", "c"]], "y")), sw.fit(frame, "y", cv=10)
    assert_same_fit(model, expected)
    with_gap = frame[:2].assign(a=np.nan)
    with pytest.warns(sw.ExtrapolationWarning):
        assert_allclose(model.predict(with_gap), expected.predict(with_gap))


def test_path_intervals_and_the_model_file(tmp_path):
    X, y, _ = base(7, 4000, 3)
    moments = summed(X[:2000], y[:2000], [700])
    assert_allclose(sw.path(moments, penalty="l1").coefs, sw.path(X[:2000], y[:2000], penalty="l1").coefs, atol=1e-9)
    sw.fit(moments).save(tmp_path / "model.json")
    low, high = sw.load(tmp_path / "model.json").predict_interval(X[2000:])
    assert np.mean((low < y[2000:]) & (y[2000:] < high)) == pytest.approx(0.9, abs=0.03)


def test_the_file_resumes_to_the_last_digit(tmp_path):
    X, y, _ = base(8, 100, 3)
    frame = pd.DataFrame(X + 1e9, columns=["a", "b", "c"]).assign(y=y)
    moments = sw.Moments(5, seed=2, start=11).update(frame[:3], "y")
    moments.save(tmp_path / "sums.json")
    copies = sw.Moments.load(tmp_path / "sums.json"), pickle.loads(pickle.dumps(moments))
    expected = sw.fit(moments.update(frame[3:], "y"))
    for copy in copies:
        model = sw.fit(copy.update(frame[3:], "y"))
        assert model.terms == ["a", "b", "c"]
        assert_array_equal(model.validation.mean, expected.validation.mean)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda stored: stored | {"version": 2}, "version 2"),
        (lambda stored: stored | {"format": "other"}, "not a file of shrinkwise moments"),
        (lambda stored: stored | {"columns": 4}, "damaged"),
        (lambda stored: stored | {"cells": stored["cells"][1:]}, "damaged"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, change, message):
    path = tmp_path / "sums.json"
    summed(*base(8, 50, 3)[:2], []).save(path)
    path.write_text(json.dumps(change(json.loads(path.read_text()))))
    with pytest.raises(sw.InputError, match=message):
        sw.Moments.load(path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"family": "poisson"}, "squared error only"),
        ({"cv": "loo"}, "only their sums"),
        ({"cv": 5}, r"Moments\(folds=5"),
        ({"seed": 4}, "seed=4"),
        ({"cv": [([0], [1])]}, "Leave out cv"),
        ({"metric": "mae"}, "only sums"),
        ({"basis": sw.Legendre(2)}, "basis cannot be used"),
        ({"sample_weight": np.ones(50)}, "Give it to update"),
    ],
)
def test_what_sums_cannot_give_is_refused(arguments, message):
    with pytest.raises(sw.InputError, match=message):
        sw.fit(summed(*base(8, 50, 3)[:2], []), **arguments)


def test_a_bad_update_changes_nothing():
    X, y, _ = base(9, 50, 3)
    moments, bad = summed(X, y, []), X.copy()
    bad[7, 2] = np.inf
    for rows, message in [
        (bad, "row 7, column 2"),
        (X[:, :2], "2 column"),
        (pd.DataFrame({"a": X[:, 0], "city": ["u", "v"] * 25}), "'city' hold categories"),
        (sparse.eye_array(50, 10**6), r"need [\d,.]+ GB"),
    ]:
        with pytest.raises(sw.InputError, match=message):
            moments.update(rows, y)
    assert_same_fit(sw.fit(moments), sw.fit(X, y, cv=10))
    with pytest.raises(sw.InputError, match="same folds"):
        moments + sw.Moments(5)
    with pytest.raises(sw.InputError, match="no rows"):
        sw.fit(sw.Moments())
