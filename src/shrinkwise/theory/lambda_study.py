"""One sample, from overfit to underfit."""

from typing import Any

import numpy as np

import shrinkwise as sw
from shrinkwise.plots.style import BLUE, GREY, INK, label, legend
from shrinkwise.plots.text import number
from shrinkwise.theory.curves import DOMAIN, NODES, mean_square, sine
from shrinkwise.theory.study import Study

ROWS, DEGREE, NOISE = 15, 10, 0.09
LAMBDAS = (0.0, 0.001, 0.3, 30.0)


def run(rng: np.random.Generator) -> Study:
    x = rng.uniform(*DOMAIN, ROWS)
    y = sine(x)[:, 0] + np.sqrt(NOISE) * rng.standard_normal(ROWS)
    models = [sw.fit(x, y, basis=sw.Legendre(DEGREE, DOMAIN, normalize=False), lam=lam) for lam in LAMBDAS]
    errors = [NOISE + mean_square(model.predict(NODES)[:, None] - sine(NODES)).item() for model in models]
    best = int(np.argmin(errors))
    verdicts = ["overfit"] * best + ["best of these"] + ["underfit"] * (len(models) - best - 1)
    table = [
        {"λ": model.lam, "C": model.omega, "d_EFF": model.dof, "E_in": model.e_in, "E_out": error, "fit": verdict}
        for model, error, verdict in zip(models, errors, verdicts, strict=True)
    ]

    def draw(panels: Any) -> None:
        grid = np.linspace(*DOMAIN, 400)
        for axes, model, row in zip(panels, models, table, strict=True):
            axes.plot(grid, sine(grid), "--", color=GREY, label="target")
            axes.plot(grid, model.predict(grid), color=BLUE, label="fit")
            axes.plot(x, y, "o", color=INK, markersize=4, label="sample")
            axes.set_ylim(-2.2, 2.2)
            facts = "C = {}, d_EFF = {}\nE_in = {}, E_out = {}".format(
                *(number(row[key], 3) for key in ("C", "d_EFF", "E_in", "E_out"))
            )
            label(axes, f"λ = {number(model.lam)}: {row['fit']}", f"x\n{facts}", "y" if axes is panels[0] else "")
        legend(panels[-1], "upper left")

    return Study(
        f"{ROWS} points of sin(πx) with noise σ² = {NOISE}, fitted by Legendre polynomials to degree {DEGREE}.",
        table,
        [
            "A larger λ is a smaller budget C and fewer effective degrees of freedom, so E_in only rises.",
            f"E_out is least at λ = {number(LAMBDAS[best])}: {number(errors[best], 3)}, "
            f"against {number(errors[0], 3)} with no penalty.",
        ],
        len(models),
        draw,
    )
