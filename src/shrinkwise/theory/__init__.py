"""The theory of regularization, made runnable: the VC bound, and seeded studies that each give a table and a figure."""

import math
from importlib import import_module
from numbers import Integral, Real
from typing import TYPE_CHECKING

from shrinkwise.errors import InputError, suggestion

if TYPE_CHECKING:
    from shrinkwise.theory.study import Study

__all__ = ["STUDIES", "run_study", "vc_bound"]

STUDIES = {
    "lambda": "One noisy sample and a degree-10 fit at several λ, from overfit to underfit, with C and d_EFF.",
    "noise": "Expected E_out against λ under stochastic and deterministic noise, with bias and variance.",
    "basis": "Monomials against Legendre polynomials under the same weight decay.",
    "geometry": "Error contours with the L2 ball and the L1 diamond, and the gradient along the normal.",
    "bound": "E_in, E_aug and E_out along the path, with d_VC and d_EFF, and the VC bound of a classifier.",
}


def run_study(name: str, seed: int = 0) -> "Study":
    """Run one of `STUDIES`. The same seed gives the same table."""
    if not (isinstance(name, str) and name in STUDIES):
        raise InputError(f"The studies are {', '.join(STUDIES)}, not {name!r}.{suggestion(str(name), STUDIES)}")
    if not (isinstance(seed, Integral) and seed >= 0):
        raise InputError(f"seed must be a whole number of 0 or more, not {seed!r}.")
    from numpy.random import default_rng

    return import_module(f"{__name__}.{name}_study").run(default_rng(int(seed)))


def vc_bound(n: float, d_vc: float, delta: float = 0.05) -> float:
    """How far E_out may exceed E_in: √(8/n · ln(4·((2n)^d_vc + 1)/δ)).

    It is a theorem for 0/1 error: with probability 1 − δ over n independent rows, it holds at once for every
    classifier of a set that was fixed beforehand and has VC dimension `d_vc`. A value of 1 or more says nothing.
    With d_EFF in place of `d_vc` it is a heuristic.

    Examples
    --------
    >>> round(vc_bound(100, 1, 0.1), 3)
    0.848
    """
    for name, value, least in (("n", n, 1), ("d_vc", d_vc, 0)):
        if not (isinstance(value, Real) and least <= value < math.inf):
            raise InputError(f"{name} must be a finite number of {least} or more, not {value!r}.")
    if not (isinstance(delta, Real) and 0 < delta < 1):
        raise InputError(f"delta, the chance that the bound fails, must lie between 0 and 1, not {delta!r}.")
    power = d_vc * math.log(2 * n)  # in logarithms, since (2n)^d_vc soon overflows
    return math.sqrt(8 / n * (power + math.log1p(math.exp(-power)) + math.log(4) - math.log(delta)))
