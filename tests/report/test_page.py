"""What the report says."""

import html
import re
import warnings
from dataclasses import replace

import numpy as np
import pytest
from known import base, data_file

import shrinkwise as sw
from shrinkwise.plots.formula import polynomial
from shrinkwise.plots.targets import Target
from shrinkwise.report import render_report, wording

X, Y, _ = base(0, 60, 5)


def words(model):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        page = render_report(model, title="Report")
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page.partition("<body>")[2])).split())


def test_the_numbers_are_those_of_least_squares():
    weights, [squares], *_ = np.linalg.lstsq(np.column_stack([np.ones(60), X]), Y)
    text = words(sw.fit(X, Y, lam=0)).replace("−", "-")
    assert f"Training error {(squares / 60) ** 0.5:.4g} root mean squared error" in text
    assert f"x1 {weights[2]:.4g} {weights[2] * X[:, 1].std():.4g}" in text
    assert f"(intercept) {weights[0]:.4g}" in text
    assert "Validation" not in text


def test_every_note_and_every_weight_of_a_real_table_is_there():
    model = sw.fit(data_file("ames.csv"), "SalePrice", penalty="l1", lam=3e6)
    text = words(model)
    assert model.notes
    assert all(note in text for note in model.notes)
    assert all(f" {term} " in text for term, weight in zip(model.terms, model.coef, strict=True) if weight)
    assert f"exactly zero ({np.sum(model.coef == 0)})" in text


@pytest.mark.parametrize(
    ("y", "arguments", "phrase"),
    [
        (Y, {"lam": 1}, "does not say how well"),
        (Y, {"lam": 1, "cv": 5}, "was set, and scored by 5-fold"),
        (np.column_stack([Y, Y]), {"lam": [1, 900], "cv": 5}, "was set, and scored by 5-fold"),
        (Y, {"lambdas": [1, 2, 3], "rule": "1se"}, "within one standard error of the best of 3 candidates"),
        (Y, {"penalty": "l0", "cv": "bic"}, "The number of terms was chosen by BIC"),
        (Y, {"penalty": "l1", "relax": True}, "The weights are relaxed"),
    ],
)
def test_it_says_how_lambda_was_settled(y, arguments, phrase):
    assert phrase in wording.advice(sw.fit(X, y, **arguments))


def test_classes_are_named():
    assert "log odds of “1” against “0”" in words(sw.fit(X, 1.0 * (Y > 3), family="binomial", lam=1))
    text = words(sw.fit(X, np.array(["low", "mid", "high"])[np.digitize(Y, [2, 4])], lam=1))
    assert re.findall(r"\(intercept\) (\w+)", text) == ["high", "low", "mid"]


def test_many_targets_are_counted_and_a_missed_optimum_is_flagged():
    model = sw.fit(X, Y[:, None] * np.arange(1, 9), lam=1)
    text = words(replace(model, converged=False, sample=None))
    assert re.findall(r"Target: (\w+)", text) == [f"y{index}" for index in range(6)]
    assert "first 6 of 8 targets" in text
    assert "a better fit may exist" in text


@pytest.mark.parametrize("centre", [0, 2000])
def test_the_printed_polynomial_redraws_the_curve(centre):
    x = centre + 10 * X[:, 0]
    model = sw.fit(x, Y + X[:, 0] ** 3, basis=sw.Legendre(3), lam=0.1)
    summands = polynomial(Target(model, 0))
    powers = [float(re.sub(r"[ ,]|x.*", "", summand).replace("−", "-")) for summand in summands]
    np.testing.assert_allclose(np.polyval(powers[::-1], x), model.predict(x), atol=0.05)
    assert " ".join(summands) in words(model)


def test_a_polynomial_that_no_digits_can_hold_is_not_printed():
    assert "The polynomial" not in words(sw.fit(1e6 + X[:, 0], Y, basis=sw.Legendre(6), lam=0.1))


def test_a_loaded_model_has_a_report_and_it_is_the_same_each_time(tmp_path):
    sw.fit(X, Y).save(tmp_path / "model.json")
    first, second = (render_report(sw.load(tmp_path / "model.json"), title="Report") for _ in range(2))
    assert first == second
    assert 'alt="Exact leave-one-out"' in first
    assert 'alt="Residuals"' not in first
