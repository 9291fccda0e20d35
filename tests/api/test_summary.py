import dataclasses
import re

import numpy as np
import pandas as pd
import pytest
from known import base
from rich.cells import cell_len

import shrinkwise as sw

X, Y, _ = base(26, 50, 5)


def value_of(name, summary):
    return float(re.search(rf"^  {re.escape(name)} +(\S+)", summary, re.MULTILINE)[1].replace(",", ""))


def test_it_gives_the_numbers_of_the_fit():
    summary = sw.fit(X, Y, budget=1, standardize=False).summary()
    centred, y = X - X.mean(axis=0), Y - Y.mean()
    w = np.linalg.solve(centred.T @ centred + 61.056252 * np.eye(5), centred.T @ y)
    e_in = np.mean((y - centred @ w) ** 2)
    expected = {"λ": 61.056252, "C": 1, "E_in": e_in, "E_aug": e_in + 61.056252 / 50, "x0": w[0], "x1": w[1]}
    assert {name: value_of(name, summary) for name in expected} == pytest.approx(expected, rel=1e-3)
    assert "not validated" in summary
    assert "E_val" not in summary


def test_it_says_how_lambda_was_chosen():
    model = sw.fit(X, Y, cv=5, rule="1se", lambdas=[100, 10, 1])
    assert "5-fold cross-validation, as the simplest within one standard error of the best of 3" in " ".join(
        model.summary().split()
    )
    assert value_of("E_val", model.summary()) == pytest.approx(model.e_val, rel=1e-3)


def test_weights_are_ranked_by_their_effect_and_the_rest_are_counted():
    summary = sw.fit(X * [1e6, 1, 1e-6, 1, 1], Y).summary(top=2)
    assert re.findall(r"^  (x\d)", summary, re.MULTILINE) == ["x0", "x1"]
    assert "and 3 more" in summary


def test_a_search_that_was_cut_short_is_not_proved():
    wide, y, _ = base(3, 60, 300)
    with pytest.warns(sw.ConvergenceWarning):
        model = sw.fit(wide, y, penalty=sw.L0(time_limit=0), budget=10)
    assert "not proved" in dataclasses.replace(model, notes=()).summary()
    assert "not proved" not in sw.fit(X, Y, penalty=sw.L0(time_limit=600), budget=2).summary()


def test_every_note_is_stated():
    notes = tuple(f"Decision number {count} " + "is long " * 30 + "and ends." for count in range(40))
    summary = dataclasses.replace(sw.fit(X, Y), notes=notes).summary()
    assert all(note in summary for note in notes)


def test_names_stay_text_and_columns_stay_aligned():
    frame = pd.DataFrame(X[:, :3], columns=["\x1b[2Jred", "面積", "[bold]x\ny"]).assign(y=Y)
    summary = sw.fit(frame, "y").summary()
    assert "\x1b" not in summary
    assert r"\x1b[2Jred" in summary
    assert r"[bold]x\ny" in summary
    rows = [line.rstrip("▇ ") for line in summary.splitlines() if "▇" in line]
    assert len(rows) == 3
    assert len(set(map(cell_len, rows))) == 1


def test_targets_and_classes_are_named():
    frame = pd.DataFrame(X).assign(up=Y, down=-Y)
    first, second = sw.fit(frame, ["up", "down"]).summary().split("Target down")
    assert value_of("0", first) == -value_of("0", second) > 1
    assert "log odds of yes against no" in sw.fit(X, np.where(Y > 3, "yes", "no"), lam=1).summary()
    classes = sw.fit(X, np.array(["low", "mid", "top"])[np.digitize(Y, [2, 4])], lam=1).summary()
    assert re.search(r"x0 +top +\d", classes)
    assert re.search(r"x0 +low +-\d", classes)


def test_a_polynomial_is_written_out_and_rounding_noise_is_not():
    x = np.linspace(-1, 3, 15)
    summary = sw.fit(
        pd.DataFrame({"age": x, "y": 1 + x + 5 * x**2 - 2 * x**3}), "y", basis=sw.Legendre(3), lam=0
    ).summary()
    assert summary.endswith("y ≈ 1 + 1 x + 5 x² - 2 x³, where x is age")
    assert re.search(r"gap +(<1e-12|0) ", summary)
