"""What the report says about a model, for a reader who is no statistician."""

from typing import Any

from shrinkwise.plots.facts import choice, was_chosen
from shrinkwise.plots.targets import Target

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


def advice(model: Any) -> str:
    """How the amount of regularization was settled, and what that means for new rows."""
    text = choice(model, "The strength of the penalty, λ,")
    if model.mix is not None:
        text += f" The weights are relaxed: {model.mix:.0%} the penalized fit, and the rest a refit of its terms."
    if model.validation is None:
        text += " So this page does not say how well the model predicts new rows."
    elif was_chosen(model) and model.validation.method != "information criterion":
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
