import io
import json
import math
import warnings
from functools import cache

import numpy as np
import pytest

import shrinkwise as sw
from shrinkwise import theory
from shrinkwise.theory.curves import expected_errors, of_unit_size, series


@cache
def study(name):
    with warnings.catch_warnings(action="error", category=sw.ExtrapolationWarning):
        return theory.run_study(name)


def column(rows, heading):
    return np.array([row[heading] for row in rows])


def rises(values):
    return len(values) > 2 and (np.diff(values) > 0).all()


def test_the_vc_bound_is_its_formula_in_whole_numbers():
    for n, d_vc, delta in ((100, 1, 0.1), (10_000, 3, 0.05), (5, 0, 0.5), (10**6, 400, 0.01)):
        exact = math.sqrt(8 / n * (math.log(4 * ((2 * n) ** d_vc + 1)) - math.log(delta)))
        assert theory.vc_bound(n, d_vc, delta) == pytest.approx(exact, rel=1e-12)


@pytest.mark.parametrize("arguments", [(0, 3, 0.1), (10, -1, 0.1), (10, np.nan, 0.1), (10, 3, 1), ("10", 3, 0.1)])
def test_the_vc_bound_refuses_bad_input(arguments):
    with pytest.raises(sw.InputError, match="must"):
        theory.vc_bound(*arguments)


@pytest.mark.parametrize("name", theory.STUDIES)
def test_each_study_gives_a_table_and_a_figure(name):
    result = study(name)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["table"] == result.table
    assert all(heading in result.summary() for heading in result.table[0])
    assert all(axes.lines and axes.get_title() for axes in result.figure.axes)
    result.figure.savefig(io.BytesIO(), dpi=30)


def test_the_seed_decides_the_sample():
    assert theory.run_study("lambda", 0).table == study("lambda").table != theory.run_study("lambda", 1).table


def test_bad_names_and_seeds_are_refused():
    with pytest.raises(sw.InputError, match="Did you mean 'noise'"):
        theory.run_study("nose")
    with pytest.raises(sw.InputError, match="seed"):
        theory.run_study("noise", -1)


def test_expected_errors_match_the_formulas_for_a_constant_fit():
    # The mean of n values: its bias is the target's variance v, and its own variance is (v + σ²)/n.
    target = series(of_unit_size(np.array([[0.0], [1], [2]])))
    expected = expected_errors(target, 0.5, 600, 10, 0, basis=sw.Legendre(2, (-1, 1)), lambdas=[1e12])
    assert expected.bias.item() == pytest.approx(1, abs=0.005)
    assert expected.variance.item() == pytest.approx(0.15, rel=0.15)
    assert expected.e_out.item() == pytest.approx(1.65, abs=0.025)


def test_lambda_runs_from_overfit_to_underfit():
    rows = study("lambda").table
    assert rises(column(rows, "E_in"))
    assert rises(-column(rows, "C"))
    assert rises(-column(rows, "d_EFF"))
    assert rows[0]["d_EFF"] == pytest.approx(11)
    assert 3 * column(rows, "E_out").min() < min(rows[0]["E_out"], rows[-1]["E_out"])
    assert (rows[0]["fit"], rows[-1]["fit"]) == ("overfit", "underfit")


@pytest.mark.parametrize(("kind", "amount"), [("stochastic", "σ²"), ("deterministic", "beyond the model")])
def test_more_noise_of_either_kind_calls_for_a_larger_lambda(kind, amount):
    rows = [row for row in study("noise").table if row["noise"] in ("none", kind)]
    assert rows[0]["best λ"] == rows[0]["E_out"] == 0
    assert all(rises(column(rows, heading)) for heading in (amount, "best λ", "E_out"))
    assert (column(rows, "bias") >= column(rows, "beyond the model")).all()


def test_the_bases_agree_only_without_a_penalty():
    smooth_monomials, smooth_legendre, monomials, legendre = study("basis").table
    assert monomials["E_out at λ = 0"] == pytest.approx(legendre["E_out at λ = 0"], rel=1e-6)
    assert monomials["E_out there"] > 2 * legendre["E_out there"]
    assert smooth_monomials["E_out there"] < smooth_legendre["E_out there"]
    powers = np.polynomial.legendre.leg2poly([0] * 10 + [np.sqrt(21)])
    assert f"{powers[1:] @ powers[1:]:,.0f}" in study("basis").summary()


def test_the_gradient_lies_along_the_normal_and_gives_lambda():
    ball, side, corner = rows = study("geometry").table
    assert column(rows, "angle in degrees").max() < 1e-4
    assert column(rows, "N‖∇E_in‖/‖∇Ω‖") == pytest.approx(column(rows, "λ"), rel=1e-6)
    assert ball["w1"] ** 2 + ball["w2"] ** 2 == pytest.approx(ball["C"])
    assert side["w1"] + side["w2"] == pytest.approx(side["C"])
    assert corner["w2"] == 0 < side["w2"]


def test_the_bound_holds_and_the_augmented_error_is_none():
    curve, classes = ([row for row in study("bound").table if row["error"] == kind] for kind in ("squared", "0/1"))
    assert rises(column(curve, "E_aug"))
    assert curve[0]["E_in"] < curve[0]["E_aug"] < curve[0]["E_out"]
    assert 0 < column(curve, "E_out").argmin() < len(curve) - 1
    for rows, d_vc in ((curve, 13), (classes, 10)):
        assert rises(-column(rows, "d_EFF"))
        assert rows[0]["d_EFF"] < rows[0]["d_VC"] == d_vc
    assert all(row["E_out"] < row["with d_EFF (heuristic)"] < row["VC bound"] < 1 for row in classes)
