"""More noise of either kind calls for a larger λ."""

from typing import Any

import numpy as np

import shrinkwise as sw
from shrinkwise.arrays import Floats
from shrinkwise.plots.along import Along
from shrinkwise.plots.style import INK, PALETTE, label, legend
from shrinkwise.plots.text import number
from shrinkwise.theory.curves import DOMAIN, expected_errors, of_unit_size, powers, series
from shrinkwise.theory.study import Study

ROWS, DEGREE, SAMPLES, TARGETS = 50, 15, 150, 20
LAMBDAS = np.append(0, np.logspace(-2.5, 2, 37))
# (σ², the target's degree). What lies above the model's degree is deterministic noise.
CASES = {
    "stochastic": [(0.0, 15), (0.1, 15), (0.25, 15), (0.5, 15)],
    "deterministic": [(0.0, 17), (0.0, 30), (0.0, 100)],
}
SPLIT_CASE = 2  # whose bias and variance are drawn


def run(rng: np.random.Generator) -> Study:
    cases = [(kind if case != (0, DEGREE) else "none", *case) for kind, some in CASES.items() for case in some]
    coefs: Floats = np.zeros((1 + max(degree for *_, degree in cases), len(cases), TARGETS))
    draws = rng.standard_normal((len(coefs), TARGETS))  # shared, so that the cases differ only in their noise
    for at, (*_, degree) in enumerate(cases):
        coefs[: degree + 1, at] = of_unit_size(draws[: degree + 1])
    coefs, noise = coefs.reshape(len(coefs), -1), np.repeat([case[1] for case in cases], TARGETS)
    basis, seed = sw.Legendre(DEGREE, DOMAIN, normalize=False), int(rng.integers(2**32))
    expected = expected_errors(series(coefs), noise, SAMPLES, ROWS, seed, basis=basis, lambdas=LAMBDAS)
    e_out, bias, variance, unreachable = (
        values.reshape(-1, len(cases), TARGETS).mean(axis=2).T  # (cases, λ)
        for values in (expected.e_out, expected.bias, expected.variance, powers(coefs)[DEGREE + 1 :].sum(axis=0))
    )
    best = e_out.argmin(axis=1)
    table = [
        {"noise": kind, "σ²": level, "target degree": degree, "beyond the model": unreachable[at].item()}
        | {"best λ": LAMBDAS[best[at]].item()}
        | {
            key: round(values[at, best[at]].item(), 12)
            for key, values in (("E_out", e_out), ("bias", bias), ("variance", variance))
        }
        for at, (kind, level, degree) in enumerate(cases)
    ]
    members = {kind: [at for at, case in enumerate(cases) if case[0] in (kind, "none")] for kind in CASES}

    def draw(panels: Any) -> None:
        along = Along(LAMBDAS)
        for axes, (kind, own) in zip(panels, members.items(), strict=False):
            for at, colour in zip(own, PALETTE, strict=False):
                name = f"σ² = {cases[at][1]:g}" if kind == "stochastic" else f"target degree {cases[at][2]}"
                axes.plot(along.x, _in_view(e_out[at]), color=colour, label=name)
                axes.plot(along.x[best[at]], e_out[at, best[at]], "o", color=colour, clip_on=False)
            label(axes, f"{kind.capitalize()} noise", "λ (a dot marks the best)", "expected E_out")
        level = cases[SPLIT_CASE][1]
        for name, values in (("E_out = σ² + bias + variance", e_out), ("bias", bias), ("variance", variance)):
            panels[2].plot(along.x, _in_view(values[SPLIT_CASE]), label=name)
        panels[2].axhline(level, color=INK, linestyle=":", linewidth=1, label="σ²")
        label(panels[2], f"Bias and variance at σ² = {level:g}", "λ", "mean square")
        for axes in panels:
            along.lay_out(axes)
            axes.set_ylim(0, 1.6)
            legend(axes, "upper right")

    def rising(kind: str, key: str) -> str:
        values, lambdas = (", ".join(number(table[at][each], 2) for at in members[kind]) for each in (key, "best λ"))
        return f"As {key} goes {values}, the best λ goes {lambdas}."

    return Study(
        f"Legendre polynomials to degree {DEGREE}, fitted to {ROWS} points. Means over {SAMPLES} samples of each of "
        f"{TARGETS} random targets with mean square 1. 'Beyond the model' is the part of that above degree {DEGREE}: "
        "deterministic noise.",
        table,
        [
            rising("stochastic", "σ²"),
            rising("deterministic", "target degree"),
            "E_out = σ² + bias + variance, here at the best λ. The bias includes what is beyond the model.",
        ],
        3,
        draw,
    )


def _in_view(curve: Floats) -> Floats:
    """With noise, the errors at λ = 0 are so large that a line to them would look like a wall."""
    return np.where((LAMBDAS == 0) & (curve > 1), np.nan, curve)
