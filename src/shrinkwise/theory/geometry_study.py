"""Where the error's contours touch the set H(C)."""

from typing import Any

import numpy as np

import shrinkwise as sw
from shrinkwise.arrays import Floats
from shrinkwise.plots.style import BLUE, GREEN, GREY, INK, LIGHT, ORANGE, label, legend
from shrinkwise.theory.study import Study

ROWS = 400
CASES = (("l2", 1.5), ("l1", 2.0), ("l1", 0.9))  # (penalty, C)


def run(rng: np.random.Generator) -> Study:
    X = rng.multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]], ROWS)
    y = X @ [2, 0.7] + 0.5 * rng.standard_normal(ROWS)
    plain: dict[str, Any] = {"intercept": False, "standardize": False}
    free = sw.fit(X, y, lam=0, **plain)
    table, arrows = [], []
    for penalty, budget in CASES:
        model = sw.fit(X, y, penalty=penalty, budget=budget, **plain)
        w, pull = model.coef, 2 * X.T @ (y - model.predict(X)) / ROWS  # −∇E_in
        # Where a weight is 0, |w| has every slope from −1 to 1: take the one nearest to the pull.
        normal = (
            2 * w if penalty == "l2" else np.where(w != 0, np.sign(w), (pull / np.abs(pull[w != 0]).max()).clip(-1, 1))
        )
        angle = np.degrees(np.abs(np.angle(complex(*pull) / complex(*normal))))
        place = "ball" if penalty == "l2" else "diamond, on a side" if w.all() else "diamond, at a corner"
        row: dict[str, Any] = {"set": f"{model.penalty} {place}", "C": budget, "w1": w[0].item(), "w2": w[1].item()}
        row |= {
            "E_in": model.e_in,
            "λ": model.lam,
            "N‖∇E_in‖/‖∇Ω‖": ROWS * (np.hypot(*pull) / np.hypot(*normal)).item(),
        }
        table.append(row | {"angle in degrees": round(angle.item(), 6)})
        arrows.append((w, pull, normal))

    def draw(panels: Any) -> None:
        grid = np.stack(np.meshgrid(np.linspace(-2.4, 3.4, 200), np.linspace(-2.2, 2.6, 200)), axis=-1)
        errors = free.e_in + np.vecdot((grid - free.coef) @ (X.T @ X / ROWS), grid - free.coef)
        for axes, (penalty, budget), row, (w, pull, normal) in zip(panels, CASES, table, arrows, strict=True):
            touching = free.e_in + (row["E_in"] - free.e_in) * np.array([0.1, 0.4, 1, 2, 3.5])
            axes.contour(*grid.transpose(2, 0, 1), errors, touching, colors=[LIGHT, LIGHT, GREY, LIGHT, LIGHT])
            axes.fill(*_outline(penalty, budget), facecolor=BLUE + "26", edgecolor=BLUE, label="H(C)")
            if not w.all():
                cone = w + 0.8 * np.array([[0, 0], *(np.where(w != 0, np.sign(w), side) for side in (-1, 1))])
                axes.fill(*cone.T, color=GREEN, alpha=0.15, linewidth=0)
            for arrow, length, width, colour, name in (
                (normal, 1, 0.007, GREEN, "∇Ω"),
                (pull, 0.6, 0.012, ORANGE, "−∇E_in"),
            ):
                style = {"angles": "xy", "scale_units": "xy", "scale": np.hypot(*arrow) / length, "width": width}
                axes.quiver(*w, *arrow, color=colour, label=name, zorder=3, **style)
            axes.plot(*w, "o", color=INK, label="solution", zorder=4)
            axes.plot(*free.coef, "+", color=INK, markersize=9, label="least squares")
            axes.set_aspect("equal")
            label(axes, f"{row['set']}: C = {budget:g}", "w1", "w2")
        legend(panels[0], "lower right")

    return Study(
        f"Two correlated columns and {ROWS} rows, with no intercept. Each fit has the least E_in with Ω(w) ≤ C.",
        table,
        [
            "At each solution −∇E_in lies along the set's normal ∇Ω, and the ratio of their lengths is λ/N.",
            "A corner has a whole cone of normals, so many solutions stop there, with a weight of exactly 0.",
        ],
        len(CASES),
        draw,
    )


def _outline(penalty: str, budget: float) -> Floats:
    turns = np.linspace(0, 2 * np.pi, 201 if penalty == "l2" else 5)
    return np.array([np.cos(turns), np.sin(turns)]) * (np.sqrt(budget) if penalty == "l2" else budget)
