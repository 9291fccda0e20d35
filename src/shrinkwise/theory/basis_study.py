"""Two bases of the same polynomials, under the same weight decay."""

from typing import Any

import numpy as np
from numpy.polynomial import legendre

import shrinkwise as sw
from shrinkwise.plots.along import Along
from shrinkwise.plots.style import label, legend
from shrinkwise.plots.text import number
from shrinkwise.theory.curves import DOMAIN, NODES, expected_errors, of_unit_size, series, sine
from shrinkwise.theory.study import Study

ROWS, DEGREE, NOISE, SAMPLES, TARGETS = 40, 10, 0.1, 200, 20
LAMBDAS = np.append(0, np.logspace(-7, 2, 37))
BASES = {"monomials": sw.Monomial(DEGREE), "Legendre": sw.Legendre(DEGREE, DOMAIN)}


def run(rng: np.random.Generator) -> Study:
    targets = {
        "sin(πx)": sine,
        f"random, degree {DEGREE}": series(of_unit_size(rng.standard_normal((DEGREE + 1, TARGETS)))),
    }
    seed, table, curves = int(rng.integers(2**32)), [], {}
    for target, function in targets.items():
        for name, basis in BASES.items():
            arguments = {"basis": basis, "lambdas": LAMBDAS, "standardize": False}
            expected = expected_errors(function, NOISE, SAMPLES, ROWS, seed, **arguments)
            curve = curves[target, name] = expected.e_out.mean(axis=1)
            best = curve.argmin()
            row: dict[str, Any] = {"target": target, "basis": name, "E_out at λ = 0": curve[0].item()}
            row |= {"E_out at λ = 1": np.interp(1, LAMBDAS, curve).item(), "best λ": LAMBDAS[best].item()}
            table.append(row | {"E_out there": curve[best].item(), "d_EFF there": expected.dof[best].mean().item()})
    degrees = np.arange(1, DEGREE + 1)
    units = legendre.legvander(NODES, DEGREE)[:, 1:] * np.sqrt(2 * degrees + 1)  # each has mean square 1
    prices = {name: sw.fit(NODES, units, basis=basis, lam=0, standardize=False).omega for name, basis in BASES.items()}

    def draw(panels: Any) -> None:
        along = Along(LAMBDAS)
        for name in BASES:
            panels[0].semilogy(degrees, prices[name], "o-", markersize=4, label=name)
        label(panels[0], "The price of a wiggle", "degree of a Legendre curve of unit size", "Ω = Σw² to draw it")
        for axes, target in zip(panels[1:], targets, strict=True):
            for name in BASES:
                curve = curves[target, name]
                axes.plot(along.x, curve, "o-", markevery=[curve.argmin()], label=name)
            along.lay_out(axes)
            axes.set_ylim(0, 1.2)
            label(axes, f"Target: {target}", "λ (a dot marks the best)", "expected E_out")
        for axes in panels:
            legend(axes)

    def winner(target: str) -> str:
        least = {name: curves[target, name].min() for name in BASES}
        first, second = sorted(least, key=least.__getitem__)
        return f"{first} on {target} ({number(least[first], 3)} against {number(least[second], 3)})"

    return Study(
        f"Polynomials to degree {DEGREE} under Ω = Σw², with no standardizing, fitted to {ROWS} points with noise "
        f"σ² = {NOISE}. Means over {SAMPLES} samples.",
        table,
        [
            "Both bases span the same curves, so they agree at λ = 0. With λ > 0 they are different regularizers.",
            f"Every Legendre curve of unit size costs Ω = 1. In monomials the one of degree {DEGREE} costs "
            f"{number(prices['monomials'][-1], 3)}, a strong bet on low degrees.",
            f"At each one's best λ, the lower E_out goes to {', and to '.join(map(winner, targets))}.",
        ],
        3,
        draw,
    )
