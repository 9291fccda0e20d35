"""What `Model.plot` and `Path.plot` draw, read back from the figure."""

import io
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from known import base
from scipy import sparse

import shrinkwise as sw
from shrinkwise.plots.fitted import calibration

pytestmark = pytest.mark.filterwarnings("error")

X, Y, RNG = base(0, 80, 5)
COUNTS = RNG.poisson(np.exp(1 + 0.5 * X[:, 0]))
CLASSES = np.array(["a", "b", "c"])[(2 * X[:, :3] + RNG.gumbel(size=(80, 3))).argmax(axis=1)]
LOO, FOLDS, PATHS, BARS = "Exact leave-one-out", "10-fold cross-validation", "Weights along the path", "Largest weights"


def panels(result, rendered=True):
    """Rendering takes most of the time, so it is left out where another test renders the same kind of figure."""
    figure = result.plot()
    if rendered:
        figure.savefig(io.BytesIO(), format="raw", dpi=30)
    return {axes.get_title(): axes for axes in figure.axes}


def line(axes, label):
    [found] = [each for each in axes.lines if each.get_label().startswith(label)]
    return found


def ticks(axes):
    return {tick.get_text(): tick.get_position()[0] for tick in axes.get_xticklabels()}


@pytest.mark.parametrize(
    ("rows", "y", "arguments", "titles"),
    [
        (X, Y, {"penalty": "elasticnet", "rule": "1se"}, [FOLDS, PATHS, BARS, "Residuals"]),
        (X, Y, {"penalty": sw.GroupL1([0, 0, 1, 1, 2])}, [FOLDS, PATHS, BARS, "Residuals"]),
        (X, Y, {"penalty": "l1", "cv": "bic"}, ["Information criterion", PATHS, BARS, "Residuals"]),
        (X, Y, {"lam": 2}, [BARS, "Residuals"]),
        (X, Y, {"penalty": "l1", "lam": 1e9, "cv": 3}, [BARS, "Residuals"]),
        (X, Y, {"penalty": "l1", "lambdas": [1e9, 1e8]}, [FOLDS, BARS, "Residuals"]),
        (X, np.ones(80), {"lambdas": [0, 1]}, [LOO, BARS, "Residuals"]),
        (X, Y > 3, {"metric": "auc"}, [FOLDS, PATHS, BARS, "Calibration"]),
        (X, CLASSES, {"penalty": "l1", "lambdas": [1, 10]}, [FOLDS, PATHS, BARS, "Calibration"]),
        (X[:, 0], CLASSES, {"lam": 1}, ["The fit", "Calibration"]),
        (X[:, 0], COUNTS, {"family": "poisson", "offset": X[:, 1] / 9, "lam": 1}, ["The fit", "Residuals"]),
        (X[:, 0], Y, {"basis": sw.Spline(4), "penalty": "smoothness"}, [LOO, PATHS, "The fit", "Residuals"]),
    ],
)
def test_each_kind_of_model_gets_its_panels(rows, y, arguments, titles):
    assert list(panels(sw.fit(rows, y, **arguments))) == titles


def test_the_validation_curve_is_the_error_of_refits_and_zero_has_its_own_tick():
    lambdas, design = [0, 1, 10, 100], np.column_stack([np.ones(80), X])

    def left_out(lam, row):
        rows, y = np.delete(design, row, 0), np.delete(Y, row)
        return Y[row] - design[row] @ np.linalg.solve(rows.T @ rows + lam * np.diag([0, 1, 1, 1, 1, 1]), rows.T @ y)

    squares = np.square([[left_out(lam, row) for row in range(80)] for lam in lambdas])
    axes = panels(sw.fit(X, Y, lambdas=lambdas, standardize=False), rendered=False)[LOO]
    x, scores = axes.lines[0].get_data()
    np.testing.assert_allclose(scores, squares.mean(axis=1))
    np.testing.assert_allclose(x, [ticks(axes)[str(lam)] for lam in lambdas])
    assert axes.get_xlim()[0] < x[0] < 1
    assert line(axes, "chosen").get_xdata()[0] == x[squares.mean(axis=1).argmin()]
    band = axes.collections[0].get_paths()[0].vertices
    assert np.ptp(band[band[:, 0] == 10, 1]) == pytest.approx(2 * squares[2].std(ddof=1) / 80**0.5, rel=0.01)


def test_a_chosen_zero_is_marked_at_the_zero_tick():
    model = sw.fit(X, X @ np.arange(5.0), lambdas=[0, 1, 10])
    axes = panels(model)[LOO]
    assert line(axes, "chosen: λ = 0").get_xdata()[0] == ticks(axes)["0"]


def test_a_wild_score_does_not_flatten_the_others():
    model = sw.fit(X[:14, 0], Y[:14], basis=sw.Legendre(11))
    axes = panels(model)[LOO]
    assert model.validation.mean[-1] > 1000 * axes.get_ylim()[1]
    assert axes.get_ylim()[0] < model.e_val < model.validation.mean[0] < axes.get_ylim()[1]
    assert line(axes, "off the scale").get_xdata()[0] == ticks(axes)["0"]


def test_subsets_go_by_size():
    model = sw.fit(X, Y, penalty="l0")
    axes = panels(model)[FOLDS]
    assert list(axes.lines[0].get_xdata()) == [0, 1, 2, 3, 4, 5]
    assert line(axes, "chosen").get_xdata()[0] == np.count_nonzero(model.coef)
    sizes, weights = line(panels(sw.path(X, Y, penalty="l0"))[PATHS], "x0").get_data()
    assert list(sizes) == [0, 1, 2, 3, 4, 5]
    assert weights[:2] == pytest.approx([0, np.polyfit(X[:, 0], Y, 1)[0]])


@pytest.mark.parametrize("arguments", [{"penalty": "l1", "relax": True}, {"penalty": "l1", "rule": "1se"}])
def test_the_chosen_dot_lies_on_the_curve(arguments):
    axes = panels(sw.fit(X, Y, **arguments), rendered=False)[FOLDS]
    [dot] = [each for each in axes.lines if len(each.get_xydata()) == 1]
    assert dot.get_xydata()[0].tolist() in axes.lines[0].get_xydata().tolist()


def test_weights_are_ranked_whatever_their_units():
    axes = panels(sw.fit(X * [1e6, 1, 1e-6, 1, 1], Y, lam=0), rendered=False)[BARS]
    effects = np.linalg.lstsq(np.column_stack([np.ones(80), X]), Y)[0][1:] * X.std(axis=0)
    order = np.argsort(-np.abs(effects))
    assert [text.get_text() for text in axes.texts] == [f"x{j}" for j in order]
    assert [bar.get_width() for bar in axes.patches] == pytest.approx(effects[order])


def test_the_curve_and_the_residuals_are_those_of_the_polynomial():
    drawn, cubic = panels(sw.fit(X[:, 0], Y, basis=sw.Legendre(3), lam=0), rendered=False), np.polyfit(X[:, 0], Y, 3)
    x, curve = line(drawn["The fit"], "fit").get_data()
    assert (x[0], x[-1]) == (X[:, 0].min(), X[:, 0].max())
    np.testing.assert_allclose(curve, np.polyval(cubic, x))
    np.testing.assert_allclose(drawn["The fit"].collections[0].get_offsets(), np.column_stack([X[:, 0], Y]))
    np.testing.assert_allclose(drawn["Residuals"].collections[0].get_offsets()[:, 1], Y - np.polyval(cubic, X[:, 0]))


def test_a_variable_with_gaps_gets_its_curve():
    frame = pl.DataFrame({"x": np.where(np.arange(80) % 9, X[:, 0], np.nan), "y": Y})
    model = sw.fit(frame, "y", basis=sw.Legendre(3), lam=0)
    x, curve = line(panels(model)["The fit"], "fit").get_data()
    np.testing.assert_allclose(curve, np.polyval(np.polyfit(*frame.drop_nans().to_numpy().T, 3), x))


def test_rows_are_drawn_by_their_weight_and_a_gap_is_not_drawn():
    frame = pl.DataFrame({"x": [1, 2, None, 4], "w": [1, 2, 2, 3], "y": [1, 3, 9, 4]})
    drawn = panels(sw.fit(frame, "y", sample_weight="w", lam=1))
    assert drawn["The fit"].collections[0].get_offsets()[:, 0].tolist() == [1, 2, None, 4]
    assert drawn["Residuals"].collections[0].get_sizes().tolist() == [12, 24, 24, 36]


def test_dates_get_a_calendar():
    days = np.datetime64("2001-06-01") + 15 * np.arange(80)
    axes = panels(sw.fit(pl.DataFrame({"when": days, "y": Y}), "y", lam=1))["The fit"]
    assert ticks(axes)["2003"] == np.datetime64("2003-01-01").astype(int)


def test_calibration_tells_honest_probabilities_of_a_rare_class_from_inflated_ones():
    rng = np.random.default_rng(1)
    chances = rng.uniform(0, 0.08, 100_000)
    y = 1.0 * (rng.random(100_000) < chances)
    predicted, observed, counts = calibration(y, chances)
    assert (len(counts), counts.sum()) == (10, 100_000)
    np.testing.assert_allclose(observed, predicted, atol=0.01)
    predicted, observed, _ = calibration(y, 3 * chances)
    np.testing.assert_allclose(observed, predicted / 3, atol=0.01)
    predicted, observed, _ = calibration(y, chances, 1 + 2 * y)
    np.testing.assert_allclose(observed, 3 * predicted / (1 + 2 * predicted), atol=0.02)


def test_each_target_has_a_row_with_its_own_choice():
    targets = np.column_stack([Y, X[:, 3] + 0.1 * Y, COUNTS, -Y, 2 * Y])
    model = sw.fit(X, targets, lambdas=[0.01, 1, 30])
    drawn = panels(model)
    assert len(drawn) == 16
    assert drawn[f"y0: {LOO}"].figure.get_suptitle() == "The first 4 of 5 targets"
    for index in range(4):
        alone = sw.fit(X, targets[:, index], lambdas=[0.01, 1, 30])
        assert line(drawn[f"y{index}: {LOO}"], "chosen").get_xdata()[0] == alone.lam
        np.testing.assert_allclose(drawn[f"y{index}: {LOO}"].lines[0].get_ydata(), alone.validation.mean[::-1])


def test_a_wide_sparse_path_names_its_largest_terms():
    wide = sparse.random_array((150, 20_000), density=0.05, rng=2, format="csc")
    path = sw.path(wide, 9 * wide[:, [17_000]].toarray()[:, 0] + base(2, 150, 3)[1] / 9, penalty="l1")
    assert sparse.issparse(path.coefs)
    axes = next(iter(panels(path).values()))
    assert axes.get_legend().get_texts()[0].get_text() == "x17000"
    np.testing.assert_allclose(line(axes, "x17000").get_ydata()[::-1], path.coefs[:, [17_000]].toarray()[:, 0])


def test_a_path_with_many_terms_says_how_many_it_draws():
    wide, y, _ = base(3, 20, 500)
    assert f"{PATHS} (200 of 500)" in panels(sw.path(wide, y, lambdas=[1, 10]))


def test_given_lambdas_are_drawn_in_order():
    path = sw.path(X, Y, lambdas=[10, 0, 1000, 1])
    x, errors = panels(path)["Training error"].lines[0].get_data()
    assert list(x[1:]) == [1, 10, 1000]
    assert list(errors) == sorted(path.e_in)


@pytest.mark.parametrize("lambdas", [[0], [5]])
def test_a_path_of_one_lambda_shows_it(lambdas):
    assert list(ticks(panels(sw.path(X, Y, lambdas=lambdas))[PATHS])) == [str(lambdas[0])]


def test_a_loaded_polynomial_has_the_same_curve_without_the_rows(tmp_path):
    model = sw.fit(X[:, 0], Y, basis=sw.Legendre(4))
    model.save(tmp_path / "model.json")
    before, after = panels(model, rendered=False), panels(sw.load(tmp_path / "model.json"))
    assert "Residuals" not in after
    assert not after["The fit"].collections
    for title in (LOO, "The fit"):
        np.testing.assert_allclose(after[title].lines[0].get_xydata(), before[title].lines[0].get_xydata())


def test_a_model_of_sums_has_no_panel_of_rows():
    moments = sw.Moments()
    moments.update(X, Y)
    assert list(panels(sw.fit(moments, penalty="l1"), rendered=False))[1:] == [PATHS, BARS]


def test_one_plain_variable_without_rows_shows_its_weight():
    assert list(panels(replace(sw.fit(X[:, 0], Y, lam=1), sample=None), rendered=False)) == [BARS]
