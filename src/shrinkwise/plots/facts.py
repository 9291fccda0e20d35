"""A model's main numbers, named in plain words."""

from typing import Any, NamedTuple

import numpy as np

from shrinkwise.plots.targets import Target
from shrinkwise.plots.text import counted, number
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
    return [*listed, Fact("Gap", number(own(model.gap), 2), verdict)]


def _score(value: float, metric: str) -> tuple[str, str]:
    """A squared error is given as its root, which is in the target's unit."""
    return (number(value**0.5), f"root {metric}") if metric == "mean squared error" else (number(value), metric)
