"""A fit in one variable: where it is drawn, and a polynomial's formula. It loads no drawing library."""

from typing import Any

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.plots.targets import Target
from shrinkwise.plots.text import number


def domain_of(model: Any) -> tuple[float, float] | None:
    """The range over which a model of one variable is drawn: that of its rows, or else that of its basis."""
    recipe, sample = model.recipe, model.sample
    has_gaps = recipe.columns == 2 and recipe.encoding is not None and bool(recipe.encoding.gaps)
    if recipe.columns != 1 and not has_gaps:
        return None
    x = np.empty(0) if sample is None or sample.x is None else sample.x[~np.isnan(sample.x)]
    ends = [x.min(), x.max()] if len(x) else []
    if not ends and recipe.expansion is not None and not recipe.offset:
        from shrinkwise.bases.blocks import axes_of

        ends = [end for block in recipe.expansion.blocks for axis in axes_of(block) for end in (axis.low, axis.high)]
    return (min(ends), max(ends)) if ends else None


def polynomial(target: Target) -> list[str]:
    """The summands of a polynomial fit in one variable, each with its sign. Other fits have none."""
    model, recipe = target.owner, target.owner.recipe
    if recipe.expansion is None or not recipe.expansion.is_polynomial or model.family != "gaussian" or recipe.offset:
        return []
    powers = np.atleast_2d(model.power_coefs())[target.index]
    digits = _digits_needed(powers, domain_of(model) or (0, 1), float(np.linalg.norm(target.coef * model.sds)))
    if digits is None:
        return []
    raised = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
    summands = [number(powers[0], digits)]
    for degree in np.flatnonzero(powers[1:]) + 1:
        power = str(degree).translate(raised) if degree > 1 else ""
        summands.append(f"{'−' if powers[degree] < 0 else '+'} {number(abs(powers[degree]), digits)} x{power}")
    return summands


def _digits_needed(powers: Floats, domain: tuple[float, float], spread: float) -> int | None:
    """The fewest at which rounding moves the curve by under 1% of its `spread`. Far from x = 0, summands cancel."""
    with np.errstate(over="ignore", invalid="ignore"):
        size = np.polynomial.polynomial.polyval(max(map(abs, domain)), np.abs(powers))
    return next((digits for digits in range(4, 16) if size * 5 * 10.0**-digits <= 0.01 * (spread or np.inf)), None)
