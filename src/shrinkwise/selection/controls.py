"""The λ at which a budget or a dof is met. Ω and dof both fall as λ grows, so each is a root in log λ."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shrinkwise.errors import InputError
from shrinkwise.solvers.solver import Fits, Solver

LEAP = math.log(4.0)


def require_optimum_at_zero(solver: Solver) -> None:
    if not solver.has_optimum_at_zero():
        raise InputError(
            f"λ = 0 cannot be fitted: {solver.why_not_zero()}. Use a positive λ, or let validation choose it."
        )


def fit_at(solver: Solver, lam: float) -> Fits:
    if lam == 0:
        require_optimum_at_zero(solver)
    return solver.polished(solver.solve(np.array([lam])).fits)


def with_dof(solver: Solver, fits: Fits) -> Fits:
    return replace(fits, dof=solver.dof(fits)) if np.isnan(fits.dof).any() else fits


def meet_budget(solver: Solver, budget: float) -> Fits:
    fit = _largest_within(solver, lambda lam: fit_at(solver, lam), lambda fit: fit.omega[0, 0], budget, exact=True)
    if fit.omega[0, 0] > budget * (1 + 1e-9) + 1e-300:
        if solver.problem.bounds is not None and budget > 0:
            raise InputError(f"budget={budget:g} cannot be met: the bounds keep Ω at {fit.omega[0, 0]:g} or more.")
        raise InputError(
            f"budget={budget:g} needs an infinite λ. Use a larger budget, or penalty weights of inf to remove terms."
        )
    return fit


def meet_dof(solver: Solver, dof: float) -> Fits:
    omega = solver.problem.omega
    counts_terms = omega.kind == "separable" and omega.l1_ratio == 1
    if counts_terms and dof != round(dof):
        raise InputError(
            f"dof={dof:g} is unreachable: the lasso's dof counts its terms and the intercept, so it is a whole number."
        )
    aim = dof + 0.5 * counts_terms
    fit = _largest_within(
        solver, lambda lam: with_dof(solver, fit_at(solver, lam)), lambda fit: fit.dof[0, 0], aim, exact=omega.is_smooth
    )
    reached = float(fit.dof[0, 0])
    if reached > aim + 1e-6:
        raise InputError(f"dof={dof:g} is unreachable: the intercept and the free terms alone have dof {reached:.6g}.")
    if reached < dof - 1e-6:
        if fit.lambdas[0] == 0 or fit.lambdas[0] < solver.span().floor:
            raise InputError(f"dof={dof:g} is unreachable: with no penalty at all the dof is {reached:.6g}.")
        solver.notes.append(f"The dof jumps past {dof:g} as terms enter, so the fit stops at {reached:.4g}.")
    return fit


def _largest_within(
    solver: Solver, fit_at: Callable[[float], Fits], size: Callable[[Fits], float], limit: float, exact: bool
) -> Fits:
    """The least regularized fit whose size is within the limit or, if none is, the most regularized one."""
    from scipy.optimize import brentq

    span, fits = solver.span(), {}

    def excess(log_lam: float) -> float:
        if log_lam not in fits:
            fits[log_lam] = fit_at(math.exp(log_lam))
        return size(fits[log_lam]) - limit

    high = math.log(span.high) + 1e-12
    while excess(high) > 0:
        if high > math.log(span.ceiling) + 60 * solver.problem.omega.is_smooth:
            return fits[high]
        high += 2 * LEAP
    if limit == 0:
        return fits[high]
    while excess(low := high - LEAP) <= 0:
        high = low
        if (low < math.log(span.low) and solver.has_optimum_at_zero() and not solver.why_not_zero()) or low < math.log(
            span.floor
        ):
            if not solver.has_optimum_at_zero():
                solver.notes.append(
                    f"The limit was not reached. The fit stops at a very small λ, because at 0 {solver.why_not_zero()}."
                )
                return fits[low]
            fits[-math.inf] = fits.get(-math.inf) or fit_at(0.0)
            if size(fits[-math.inf]) <= limit * (1 + 1e-12) or low < math.log(span.floor) - 60:
                return fits[-math.inf]
    brentq(excess, low, high, xtol=1e-13 if exact else 1e-7, rtol=1e-15, disp=False)
    within = [log_lam for log_lam in fits if low <= log_lam <= high and excess(log_lam) <= 0]
    return fits[max(within, key=lambda log_lam: (excess(log_lam), -log_lam))]
