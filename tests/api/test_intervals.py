import gc
import pickle
import runpy
import weakref
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest
from known import base
from scipy import sparse

import shrinkwise as sw
from shrinkwise.api.intervals import Calibration

SIMULATION = runpy.run_path(str(Path(__file__).resolve().parents[2] / "benchmarks" / "interval_coverage.py"))


def widths(model, X, level=0.9, **arguments):
    low, high = model.predict_interval(X, level, **arguments)
    return high - low


def covered(model, X, y, level=0.9):
    low, high = model.predict_interval(X, level)
    return np.mean((low <= y) & (y <= high))


@pytest.mark.parametrize("noise", ["normal", "t(3)"])
@pytest.mark.parametrize(
    ("case", "repeats"),
    [("ridge 200 × 20", 30), ("ridge 60 × 500", 40), ("lasso 400 × 60", 20), ("degree 10, 20 points", 200)],
)
def test_ninety_percent_intervals_cover_87_to_94(case, repeats, noise):
    assert 0.87 <= SIMULATION["coverage"](SIMULATION["CASES"][case], noise, repeats)[0] <= 0.94


@pytest.mark.parametrize("level", [0.5, 0.8, 0.99])
def test_other_levels_follow_the_shape_of_the_noise(level):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40_000, 3))
    y = X[:, 0] + rng.laplace(size=len(X))
    assert covered(sw.fit(X[:20_000], y[:20_000]), X[20_000:], y[20_000:], level) == pytest.approx(level, abs=0.025)


def test_least_squares_widens_with_the_textbook_leverage():
    X, y, rng = base(0, 80, 4)
    new = rng.normal(size=(6, 4)) * np.arange(6)[:, None] ** 2
    Z, z = (np.column_stack([np.ones(len(rows)), rows]) for rows in (X, new))
    shape = np.sqrt(1 + np.vecdot(z @ np.linalg.inv(Z.T @ Z), z))
    ratios = widths(sw.fit(X, y, lam=0), new) / shape
    assert ratios == pytest.approx(ratios[0], rel=1e-4)
    assert ratios[0] == pytest.approx(2 * 1.645, rel=0.2)


@pytest.mark.parametrize("penalty", ["l2", "l1", "elasticnet", "groupl1", "l0"])
@pytest.mark.parametrize("shape", [(60, 6), (30, 12)])
def test_intervals_widen_away_from_the_data_and_with_the_level(penalty, shape):
    X, y, _ = base(1, *shape)
    model = sw.fit(X, y, penalty=penalty)
    near, far = widths(model, np.outer([0, 30], np.ones(shape[1])))
    assert far > 2 * near
    assert (np.diff([widths(model, X[:1], level)[0] for level in (0.01, 0.5, 0.9, 0.999, 0.99999)]) > 0).all()


@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_units_storage_and_offsets_do_not_matter(penalty):
    X, y, _ = base(2, 70, 5)
    X, offset = np.round(4 * X), np.arange(70.0)
    expected = widths(sw.fit(X, y, penalty=penalty), X)
    for same in (X * [1e-9, 1, 1e6, 1, 1] + [0, 4e9, 0, 0, 0], sparse.csc_array(X), X.astype(np.int8), X.astype("f4")):
        assert widths(sw.fit(same, y, penalty=penalty), same) == pytest.approx(expected, rel=1e-3)
    assert widths(sw.fit(X, y * 1e-8, penalty=penalty), X) * 1e8 == pytest.approx(expected, rel=1e-3)
    assert widths(sw.fit(X, y + offset, penalty=penalty, offset=offset), X, offset=0) == pytest.approx(
        expected, rel=1e-3
    )


def test_weights_say_whose_noise_counts():
    X, y, rng = base(3, 600, 3)
    noisy = np.arange(600) % 2 == 0
    y = y + 10 * noisy * rng.normal(size=600)
    assert widths(sw.fit(X, y, sample_weight=np.where(noisy, 1e-4, 1)), X).mean() == pytest.approx(3.3, rel=0.15)


def test_each_target_has_its_own_width():
    X, y, _ = base(4, 100, 4)
    both = widths(sw.fit(X, np.column_stack([y, 50 * y])), X)
    assert both == pytest.approx(np.outer(widths(sw.fit(X, y), X), [1, 50]), rel=1e-3)


def test_intervals_hold_for_new_groups():
    rng, shares = np.random.default_rng(5), []
    for _ in range(20):
        groups = np.repeat(np.arange(130), 4)
        X, y = rng.normal(size=(130, 20))[groups], rng.normal(size=130)[groups]
        shares.append(covered(sw.fit(X[:120], y[:120], groups=groups[:120], lam=1), X[120:], y[120:]))
    assert np.mean(shares) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("arguments", [{}, {"penalty": "l1"}, {"basis": sw.Legendre(2, (-9, 9))}])
@pytest.mark.parametrize("shape", [(50, 3), (5000, 3), (20, 100)])
def test_a_model_neither_keeps_nor_follows_the_callers_arrays(shape, arguments):
    X, y, rng = base(6, *shape)
    new, weights = X[:5].copy(), rng.uniform(1, 2, len(y))
    first, second = (sw.fit(X, y, sample_weight=weights, **arguments) for _ in range(2))
    expected, references = widths(first, new), [weakref.ref(array) for array in (X, y, weights)]
    X[:], y[:], weights[:] = 0, 0, 0
    del X, y, weights
    gc.collect()
    assert all(reference() is None for reference in references)
    assert widths(second, new) == pytest.approx(expected)


def test_saved_and_pickled_models_give_the_same_intervals(tmp_path):
    X, y, rng = base(7, 3000, 3)
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "city": rng.choice(["Oslo", "Rome"], 3000), "y": y})
    model = sw.fit(frame, "y", basis={"a": sw.Legendre(3)})
    pickled = pickle.loads(pickle.dumps(model))
    model.save(tmp_path / "model.json")
    for copy in (pickled, sw.load(tmp_path / "model.json")):
        np.testing.assert_array_equal(copy.predict_interval(frame), model.predict_interval(frame))
    assert isinstance(pickled.calibration, Calibration)
    assert len(msgspec.json.encode(pickled.calibration)) < 2000  # so it cannot hold 3,000 rows


def test_a_constant_target_has_no_width():
    X, _, _ = base(8, 30, 3)
    assert widths(sw.fit(X, np.full(30, 2.5)), X) == pytest.approx(0, abs=1e-12)


def test_a_fit_with_no_residual_is_refused():
    X, y, _ = base(8, 12, 60)
    with pytest.raises(sw.InputError, match=r"no residual.*cv=10"):
        sw.fit(X, y, penalty="l1", lam=1e-3).predict_interval(X)
    assert widths(sw.fit(X, y, penalty="l1", lam=1e-3, cv=10), X).min() > 1


def test_an_interpolating_fit_with_few_spare_weights_is_not_trusted():
    assert SIMULATION["coverage"](SIMULATION["Case"](30, 31, 3, {"lam": 0}), "normal", 100)[0] > 0.87


@pytest.mark.parametrize(
    "damage", [{"columns": [0, 1, 9]}, {"scales": [1.0]}, {"gains": [-1.0]}, {"levels": [0.5]}, {"quantiles": []}]
)
def test_a_damaged_calibration_is_refused(damage):
    X, y, _ = base(9, 40, 3)
    stored = msgspec.to_builtins(sw.fit(X, y).calibration.settled())
    with pytest.raises(msgspec.ValidationError, match="damaged"):
        msgspec.convert(stored | damage, Calibration)
