"""Estimates of the out-of-sample error from E_in and dof alone."""

import numpy as np

from shrinkwise.arrays import Floats, Mask
from shrinkwise.errors import InputError
from shrinkwise.problem.problem import Problem
from shrinkwise.selection.scoring import Curve
from shrinkwise.solvers.solver import Fits

CRITERIA = ("gcv", "aic", "bic")
SATURATION_NOTE = "The criterion means nothing where a fit comes close to every row, so fits with {} were passed over."


def criterion(name: str, problem: Problem, weight: float, fits: Fits, notes: list[str]) -> Curve:
    """AIC and BIC add 2·dof and dof·log N to N·log E_in, or to the deviance.

    GCV is E_in/(1 − dof/N)². For classes and counts, whose noise has no unknown scale, it is E_in + dof/N.
    """
    if weight <= fits.dof.min() * (1 + 1e-9):
        raise InputError(
            f"cv={name!r} needs N, the sum of the sample weights, to exceed the dof, but N is {weight:g}. Use cv=10."
        )
    is_quadratic, (n, p) = problem.family.is_quadratic, problem.source.shape
    if name != "gcv":
        misfit = weight * (np.log(np.maximum(fits.e_in, 1e-300)) if is_quadratic else 2 * fits.e_in)
        mean = misfit + fits.dof * (2 if name == "aic" else np.log(weight))
    elif is_quadratic:
        slack = 1 - fits.dof / weight
        mean = np.divide(fits.e_in, slack**2, out=np.full(slack.shape, np.inf), where=slack > 1e-9)
    else:
        mean = fits.e_in + fits.dof / weight
    if problem.family.has_classes:
        _pass_over(mean, fits.dof > weight * fits.e_in, fits, "a deviance below 2·dof", notes)
    elif (name != "gcv" or not is_quadratic) and p + problem.intercept >= min(weight, n):
        _pass_over(mean, fits.dof > weight / 2, fits, "dof above N/2", notes)
    # GCV gets the standard error of a mean of N squared normals.
    return Curve.plain(mean, mean * np.sqrt(2 / weight) if name == "gcv" else np.zeros_like(mean))


def _pass_over(mean: Floats, saturated: Mask, fits: Fits, which: str, notes: list[str]) -> None:
    saturated &= fits.dof > fits.dof.min()
    mean[saturated] = np.inf
    if saturated.any():
        notes.append(SATURATION_NOTE.format(which))
