"""Stand-ins for E_out along the path: the augmented error, and the VC bound."""

from typing import Any

import numpy as np

import shrinkwise as sw
from shrinkwise.arrays import Floats
from shrinkwise.plots.along import Along
from shrinkwise.plots.style import BLUE, GREEN, GREY, ORANGE, label, legend
from shrinkwise.plots.text import number
from shrinkwise.theory import vc_bound
from shrinkwise.theory.curves import DOMAIN, NODES, mean_square, sine
from shrinkwise.theory.study import Study

ROWS, DEGREE, NOISE = 25, 12, 0.16
CLASS_ROWS, TEST_ROWS, CLASS_DEGREE, DELTA = 5000, 50_000, 3, 0.05
STEPS = 4  # λ in each decade; the table has one of them
THEOREM, HEURISTIC = "VC bound", "with d_EFF (heuristic)"


def _regression(rng: np.random.Generator) -> dict[str, Floats]:
    x, lambdas = rng.uniform(*DOMAIN, ROWS), np.logspace(-3, 2, 5 * STEPS + 1)
    y = sine(x) + np.sqrt(NOISE) * rng.standard_normal((ROWS, 1))
    path = sw.path(x, y[:, 0], basis=sw.Legendre(DEGREE, DOMAIN, normalize=False), lambdas=lambdas)
    e_out = NOISE + mean_square(path.predict(NODES).T - sine(NODES))
    return _sizes(path) | {"E_in": path.e_in, "E_aug": path.e_in + lambdas / ROWS * path.omega, "E_out": e_out}


def _classification(rng: np.random.Generator) -> dict[str, Floats]:
    X = rng.uniform(*DOMAIN, (CLASS_ROWS + TEST_ROWS, 2))
    y = 12 * (0.5 - np.square(X).sum(axis=1)) + rng.logistic(size=len(X)) > 0
    basis = sw.Legendre(CLASS_DEGREE, DOMAIN, interactions=True)
    path = sw.path(X[:CLASS_ROWS], y[:CLASS_ROWS], basis=basis, lambdas=np.logspace(-1, 4, 5 * STEPS + 1))
    e_in, e_out = (part.mean(axis=1) for part in np.split(path.predict(X) != y, [CLASS_ROWS], axis=1))
    columns = _sizes(path) | {"E_in": e_in, "E_out": e_out}
    for name, size in ((THEOREM, "d_VC"), (HEURISTIC, "d_EFF")):
        columns[name] = e_in + [vc_bound(CLASS_ROWS, each, DELTA) for each in columns[size]]
    return columns


def _sizes(path: sw.Path) -> dict[str, Floats]:
    return {"λ": path.lambdas, "d_VC": np.full(len(path.lambdas), len(path.terms) + 1), "d_EFF": path.dof}


def run(rng: np.random.Generator) -> Study:
    curve, classes = _regression(rng), _classification(rng)
    headings = ("λ", "d_VC", "d_EFF", "E_in", "E_aug", "E_out", THEOREM, HEURISTIC)
    table = [
        {"error": error} | {key: columns[key][row].item() if key in columns else None for key in headings}
        for error, columns in (("squared", curve), ("0/1", classes))
        for row in range(0, len(columns["λ"]), STEPS)
    ]

    def draw(panels: Any) -> None:
        errors = {"E_in": (BLUE, "-"), "E_out": (ORANGE, "-")}
        contents = (
            (curve, errors | {"E_aug": (GREEN, "-")}, "Regression: errors", "mean squared error"),
            (curve, {"d_VC": (GREY, "-"), "d_EFF": (GREY, "--")}, "Regression: size", "degrees of freedom"),
            (classes, errors | {THEOREM: (GREY, "-"), HEURISTIC: (GREY, "--")}, "Classification", "0/1 error"),
        )
        for axes, (columns, lines, title, unit) in zip(panels, contents, strict=True):
            for name, (colour, style) in lines.items():
                axes.plot(columns["λ"], columns[name], style, color=colour, label=name)
            Along(columns["λ"]).lay_out(axes)
            axes.set_ylim(bottom=0)
            label(axes, title, "λ", unit)
            legend(axes)
        panels[0].set_ylim(0, 1.5 * curve["E_out"][-1])

    return Study(
        f"Squared error: {ROWS} points of sin(πx) with noise σ² = {NOISE}, fitted to degree {DEGREE}. 0/1 error: "
        f"{CLASS_ROWS:,} points in and around a noisy circle, by logistic regression to degree {CLASS_DEGREE}, with "
        f"E_out from {TEST_ROWS:,} more and δ = {DELTA}.",
        table,
        [
            "d_VC stays fixed while d_EFF falls with λ. E_aug lies above E_in, but it is no bound on E_out, and it "
            "cannot choose λ: it only rises.",
            f"The VC bound is a theorem, and loose: it allows E_out − E_in up to "
            f"{number((classes[THEOREM] - classes['E_in']).max(), 2)}, and the two differ here by at most "
            f"{number(np.abs(classes['E_out'] - classes['E_in']).max(), 2)}.",
            "With d_EFF in place of d_VC it is a heuristic, and guarantees nothing.",
        ],
        3,
        draw,
    )
