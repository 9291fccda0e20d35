"""A model's main numbers, named in plain words."""

from typing import Any, NamedTuple

import numpy as np

from shrinkwise.errors import counted
from shrinkwise.plots.targets import Target
from shrinkwise.plots.text import number
from shrinkwise.problem.families import FAMILIES

KINDS = {
    "gaussian": "Linear regression",
    "binomial": "Logistic regression",
    "multinomial": "Multinomial logistic regression",
    "poisson": "Poisson regression",
}
PENALTIES = {
    "L2": "weight decay (L2)",
    "L1": "the lasso (L1)",
    "ElasticNet": "the elastic net",
    "GroupL1": "the group lasso",
    "L0": "the best subset (L0)",
    "Symmetry": "a symmetry penalty",
    "Smoothness": "a smoothness penalty",
}


class Fact(NamedTuple):
    name: str
    value: str
    meaning: str


def headline(model: Any) -> str:
    penalty = PENALTIES.get(model.penalty, model.penalty)
    return f"{KINDS[model.family]} with {penalty}, fitted to {counted(model.rows, 'row')}"


def was_chosen(model: Any) -> bool:
    """Whether validation chose λ, and did not just score it."""
    validation = model.validation
    if validation is None or len(validation.lambdas) == 1:
        return False
    return np.array_equal(model.lam, validation.lam_1se if validation.rule == "1se" else validation.lam_min)


def choice(model: Any, strength: str = "λ") -> str:
    """How the amount of regularization was settled. `strength` is what to call λ."""
    validation, subject = model.validation, "The number of terms" if model.penalty == "L0" else strength
    if validation is None:
        return f"{subject} was set, and not validated."
    method = validation.metric if validation.method == "information criterion" else validation.method
    if not was_chosen(model):
        return f"{subject} was set, and scored by {method}."
    rule = "the simplest within one standard error of the best" if validation.rule == "1se" else "the best"
    return f"{subject} was chosen by {method}, as {rule} of {len(validation.lambdas):,} candidates."


def gap_text(gap: float) -> str:
    """The digits of a smaller gap are rounding noise."""
    return "<1e−12" if 0 < gap < 1e-12 else number(gap, 2)


def facts(target: Target) -> list[Fact]:
    model, validation, own = target.owner, target.owner.validation, target.own
    used, terms = np.count_nonzero(target.coef.any(axis=0)), target.coef.shape[1]
    listed = [
        Fact("Terms in use", f"{used:,} of {terms:,}", "with a weight other than zero"),
        Fact("λ", number(own(model.lam)), "the strength of the penalty"),
        Fact("Degrees of freedom", number(own(model.dof), 3), "the effective number of weights"),
        Fact("Training error", *_score(own(model.e_in), FAMILIES[model.family].error_name)),
    ]
    if validation is not None:
        value, metric = _score(own(model.e_val), validation.metric)
        name = "Validation score" if validation.metric in ("AUC", "AIC", "BIC") else "Validation error"
        listed.append(Fact(name, value, f"{metric}, by {validation.method}"))
    verdict = "the distance from the optimum, which was " + ("reached" if model.converged else "not reached")
    return [*listed, Fact("Gap", gap_text(own(model.gap)), verdict)]


def _score(value: float, metric: str) -> tuple[str, str]:
    """A squared error is given as its root, which is in the target's unit."""
    return (number(value**0.5), f"root {metric}") if metric == "mean squared error" else (number(value), metric)
