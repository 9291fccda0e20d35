"""Whole fits through each kind of frame."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from known import base, data_file

import shrinkwise as sw

X, Y, RNG = base(7, 80, 3)
CITY = RNG.choice(["Bergen", "None", "Oslo"], 80)
GAP = np.arange(80) % 10 == 0
COLUMNS = {
    "a": X[:, 0].tolist(),
    "b": np.where(GAP, None, X[:, 1]).tolist(),
    "city": CITY.tolist(),
    "day": [dt.date(1970, 1, 1) + dt.timedelta(day) for day in range(80)],
    "y": Y.tolist(),
}
BY_HAND = np.column_stack(
    [X[:, 0], np.where(GAP, X[~GAP, 1].mean(), X[:, 1]), GAP, CITY[:, None] == np.unique(CITY), np.arange(80)]
)


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table], ids=["pandas", "polars", "lazy", "arrow"])
def frame(request):
    return request.param


def test_a_frame_fits_as_its_terms_made_by_hand(frame):
    model = sw.fit(frame(COLUMNS), "y", lam=3)
    z = (BY_HAND - BY_HAND.mean(axis=0)) / BY_HAND.std(axis=0)
    w = np.linalg.solve(z.T @ z + 3 * np.eye(7), z.T @ Y)
    assert model.terms == ["a", "b", "b is missing", "city=Bergen", "city=None", "city=Oslo", "day"]
    np.testing.assert_allclose(model.coef, w / BY_HAND.std(axis=0))
    np.testing.assert_allclose(model.predict(frame(COLUMNS)), z @ w + Y.mean())


def test_columns_are_matched_by_name(frame):
    model = sw.fit(pd.DataFrame(COLUMNS), "y", penalty="l1")
    shuffled = {"extra": list(range(80))} | dict(reversed(COLUMNS.items()))
    np.testing.assert_allclose(model.predict(frame(shuffled)), BY_HAND @ model.coef + model.intercept)
    with pytest.raises(sw.InputError, match="no column 'city'"):
        model.predict(frame({name: values for name, values in COLUMNS.items() if name != "city"}))


def test_an_unseen_level_gets_the_average_effect(frame):
    model = sw.fit(frame(COLUMNS), "y")
    with pytest.warns(sw.ExtrapolationWarning, match="Paris"):
        elsewhere = model.predict(frame(COLUMNS | {"city": ["Paris"] * 80}))
    assert elsewhere.mean() == pytest.approx(model.predict(frame(COLUMNS)).mean())


def test_columns_can_be_weights_offsets_and_groups(frame):
    weights, groups = np.arange(80) % 3, np.arange(80) // 4
    table = frame({"a": X[:, 0], "b": X[:, 1], "w": weights, "o": X[:, 2], "g": groups, "y": Y})
    named = sw.fit(table, "y", sample_weight="w", offset="o", groups="g", cv="loo")
    given = sw.fit(X[:, :2], Y, sample_weight=weights, offset=X[:, 2], groups=groups, cv="loo")
    assert named.e_val == pytest.approx(given.e_val)
    np.testing.assert_allclose(named.predict(table), given.predict(X[:, :2], offset=X[:, 2]))


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True]])
def test_labels_come_back_as_given(frame, labels):
    table = frame(COLUMNS | {"y": [labels[int(value > 3)] for value in Y]})
    expected = sw.fit(BY_HAND, Y > 3, lam=1).predict(BY_HAND)
    assert sw.fit(table, "y", lam=1).predict(table).tolist() == [labels[int(each)] for each in expected]


def test_the_frame_is_not_changed():
    table = pd.DataFrame(COLUMNS)
    sw.fit(table, "y").predict(table)
    pd.testing.assert_frame_equal(table, pd.DataFrame(COLUMNS))


def test_ames_is_the_same_from_each_source():
    path = data_file("ames.csv")
    by_pandas = pd.read_csv(path, keep_default_na=False, na_values=[""])
    sources = [path, by_pandas, pl.read_csv(path, infer_schema_length=None), pa.table(by_pandas)]
    models = [sw.fit(source, "SalePrice", drop=["Order", "PID"], lam=100) for source in sources]
    for model in models[1:]:
        assert model.terms == models[0].terms
        np.testing.assert_allclose(model.predict(path), models[0].predict(by_pandas), rtol=1e-9)
    assert "Mas Vnr Type=None" in models[0].terms


def test_a_tall_frame_is_validated_as_the_array_by_rows_is():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((30_001, 40)), rng.standard_normal(30_001)
    by_column, by_row = (sw.fit(rows, y, cv=3, lambdas=[1, 1e4]) for rows in (pl.DataFrame(X), X))
    np.testing.assert_allclose(by_column.validation.mean, by_row.validation.mean, rtol=1e-12)
    np.testing.assert_allclose(by_column.coef, by_row.coef, rtol=1e-9)
