"""Estimates of the out-of-sample error from E_in and dof alone."""

import numpy as np

from shrinkwise.errors import InputError
from shrinkwise.problem.problem import Problem
from shrinkwise.selection.scoring import Curve
from shrinkwise.solvers.solver import Fits

CRITERIA = ("gcv", "aic", "bic")
SATURATION_NOTE = (
    "The terms can fit every row, where the criterion means nothing, so fits with dof above N/2 were passed over."
)


def criterion(name: str, problem: Problem, weight: float, fits: Fits, notes: list[str]) -> Curve:
    """GCV is E_in/(1 − dof/N)². AIC and BIC add 2·dof and dof·log N to N·log E_in, or to the deviance."""
    if weight <= fits.dof.min() * (1 + 1e-9):
        raise InputError(
            f"cv={name!r} needs N, the sum of the sample weights, to exceed the dof, but N is {weight:g}. Use cv=10."
        )
    if name == "gcv":
        slack = 1 - fits.dof / weight
        mean = np.divide(fits.e_in, slack**2, out=np.full(slack.shape, np.inf), where=slack > 1e-9)
        return Curve.plain(mean, mean * np.sqrt(2 / weight))  # the standard error of a mean of N squared normals
    is_quadratic, (n, p) = problem.family.is_quadratic, problem.source.shape
    misfit = weight * (np.log(np.maximum(fits.e_in, 1e-300)) if is_quadratic else 2 * fits.e_in)
    mean = misfit + fits.dof * (2 if name == "aic" else np.log(weight))
    if is_quadratic and p + problem.intercept >= min(weight, n):
        mean[fits.dof > max(weight / 2, fits.dof.min())] = np.inf
        notes.append(SATURATION_NOTE)
    return Curve.plain(mean, np.zeros_like(mean))
