"""What the report says about a model, for a reader who is no statistician."""

from typing import Any

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.plots.targets import Target
from shrinkwise.plots.text import number

CAPTIONS = {
    "validation": "The estimated score of each candidate on new rows. The dashed line marks the one that was chosen.",
    "paths": "How each weight changes from one candidate to the next. The largest in the chosen fit are in colour.",
    "weights": "Each weight times its term's standard deviation (sd), which makes terms in different units comparable.",
    "curve": "The prediction at each value of the variable.",
    "residuals": "The misses on training rows. A good fit leaves a level band around zero, with no bend or funnel.",
    "calibration": (
        "Training rows, grouped by their predicted probability; a larger dot holds more rows. Honest probabilities "
        "lie on the diagonal."
    ),
}


def choice(model: Any) -> str:
    """How the amount of regularization was settled."""
    validation, by_size = model.validation, model.penalty == "L0"
    subject = "The number of terms" if by_size else "The strength of the penalty, λ,"
    if validation is None:
        return f"{subject} was set and not validated, so this page does not say how well the model predicts new rows."
    preferred = validation.lam_1se if validation.rule == "1se" else validation.lam_min
    if len(validation.lambdas) == 1 or not np.array_equal(model.lam, preferred):
        return f"{subject} was set, and the fit was scored by {validation.method}."
    method = validation.metric if validation.method == "information criterion" else validation.method
    rule = "the simplest within one standard error of the best" if validation.rule == "1se" else "the best"
    text = f"{subject} was chosen by {method}, as {rule} of {len(validation.lambdas):,} candidates."
    if model.mix is not None:
        text += f" The weights are relaxed: {model.mix:.0%} the penalized fit, and the rest a refit of its terms."
    if validation.method != "information criterion":
        text += " Since the validation score made that choice, expect new rows to score a little worse."
    return text


def weight_meaning(target: Target) -> str:
    model = target.owner
    moved = {"gaussian": f"the predicted {target.name}", "poisson": f"the logarithm of the expected {target.name}"}
    if model.family == "binomial":
        moved["binomial"] = f"the log odds of “{target.classes[1]}” against “{target.classes[0]}”"
    what = moved.get(model.family, "the score of its class (the highest score wins)")
    text = (
        f"A weight is the change in {what} when its term rises by 1 and the others stay fixed. It is shrunk by any "
        "penalty, and shows an association, not a cause."
    )
    if model.recipe.expansion is not None:
        text += " The terms that a basis makes of one column move together, so they mean little one by one."
    return text


def polynomial(target: Target) -> list[str]:
    """The summands of a polynomial fit in one variable, each with its sign. Other fits have none."""
    from shrinkwise.plots.fitted import domain_of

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
