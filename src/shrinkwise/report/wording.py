"""What the report says about a model, for a reader who is no statistician."""

from typing import Any

import numpy as np

from shrinkwise.plots.targets import Target
from shrinkwise.plots.text import number

CAPTIONS = {
    "validation": "The estimated score of each candidate on new rows. The dashed line marks the one that was chosen.",
    "paths": "How each weight changes from one candidate to the next. The largest in the chosen fit are in colour.",
    "weights": "Each weight times its term's standard deviation (sd), so that terms in different units can be compared.",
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
    if len(validation.lambdas) == 1:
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
        moved["binomial"] = f"the log odds of “{model.classes[1]}” against “{model.classes[0]}”"
    what = moved.get(model.family, "the score of its class (the highest score wins)")
    return (
        f"A weight is the change in {what} when its term rises by 1 and the others stay fixed. It is shrunk by any "
        "penalty, and shows an association, not a cause."
    )


def polynomial(target: Target) -> list[str]:
    """The summands of a polynomial fit in one variable, each with its sign. Other fits have none."""
    model, recipe = target.owner, target.owner.recipe
    if recipe.expansion is None or not recipe.expansion.is_polynomial or model.family != "gaussian" or recipe.offset:
        return []
    raised = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
    summands = []
    for degree, value in enumerate(np.atleast_2d(model.power_coefs())[target.index]):
        if degree == 0:
            summands.append(number(value, 6))
        elif value:
            power = str(degree).translate(raised) * (degree > 1)
            summands.append(f"{'−' if value < 0 else '+'} {number(abs(value), 6)} x{power}")
    return summands
