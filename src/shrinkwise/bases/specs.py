"""The bases that users name. A spec holds choices only; `learn_expansion` fits it to data."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from shrinkwise.bases.limits import MAX_DEGREE, MAX_KNOTS
from shrinkwise.errors import InputError


def _set_count(spec: object, name: str, limit: int) -> None:
    value = getattr(spec, name)
    if isinstance(value, bool) or not isinstance(value, Integral) or not 0 <= int(value) <= limit:
        raise InputError(f"{type(spec).__name__}: {name} must be a whole number from 0 to {limit:,}, not {value!r}.")
    object.__setattr__(spec, name, int(value))


def _set_flag(spec: object, name: str) -> None:
    value = getattr(spec, name)
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{type(spec).__name__}: {name} must be True or False, not {value!r}.")
    object.__setattr__(spec, name, bool(value))


def _finite_numbers(value: Any) -> tuple[float, ...] | None:
    """A flat sequence of finite numbers as a tuple, or None for anything else."""
    try:
        numbers = np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        return None
    return tuple(numbers.tolist()) if numbers.ndim == 1 and np.isfinite(numbers).all() else None


@dataclass(frozen=True)
class Legendre:
    """Legendre polynomials of degrees 1 to `degree`, named ``P1(x)``, ``P2(x)``, ...

    Parameters
    ----------
    degree : int
        The highest degree. Degree 0 leaves only the intercept.
    domain : (float, float), optional
        The interval that is mapped to [−1, 1]. The default is each column's training range.
    normalize : bool, default True
        Use √(2q+1)·P_q, whose mean square over the domain is 1, in place of P_q.
    interactions : bool, default False
        Add the products of different columns' terms, up to a total degree of `degree`.

    Examples
    --------
    >>> Legendre(10, domain=(-1, 1)).domain
    (-1.0, 1.0)
    """

    degree: int
    domain: tuple[float, float] | None = None
    normalize: bool = True
    interactions: bool = False

    def __post_init__(self) -> None:
        _set_count(self, "degree", MAX_DEGREE)
        _set_flag(self, "normalize")
        _set_flag(self, "interactions")
        if self.domain is not None:
            ends = _finite_numbers(self.domain)
            if ends is None or len(ends) != 2 or ends[0] >= ends[1]:
                raise InputError(
                    f"Legendre: domain must be one pair (low, high) of finite numbers with low < high, not "
                    f"{self.domain!r}. For a domain per column, give basis a dict from column to Legendre."
                )
            object.__setattr__(self, "domain", ends)


@dataclass(frozen=True)
class Monomial:
    """Plain powers x, x², ..., named ``x``, ``x^2``, ...

    Powers are nearly collinear at a high degree or far from 0. `Legendre` spans the same functions accurately.

    Parameters
    ----------
    degree : int
        The highest power. Degree 0 leaves only the intercept.
    interactions : bool, default False
        Add the products of different columns' powers, up to a total degree of `degree`.
    """

    degree: int
    interactions: bool = False

    def __post_init__(self) -> None:
        _set_count(self, "degree", MAX_DEGREE)
        _set_flag(self, "interactions")


@dataclass(frozen=True)
class Orthonormal:
    """Polynomials that are orthonormal on the weighted training rows, named ``Q1(x)``, ``Q2(x)``, ...

    Each term has mean 0 and mean square 1. A column with k distinct values gives at most k − 1 terms.

    Parameters
    ----------
    degree : int
        The highest degree. Degree 0 leaves only the intercept.
    interactions : bool, default False
        Span every polynomial of the columns up to a total degree of `degree`, with the whole set orthonormal.
        Otherwise only the terms of one column are orthogonal to each other.
    """

    degree: int
    interactions: bool = False

    def __post_init__(self) -> None:
        _set_count(self, "degree", MAX_DEGREE)
        _set_flag(self, "interactions")


@dataclass(frozen=True)
class Spline:
    """The span of the cubic B-splines on the training range, continued linearly beyond it.

    The terms ``S1(x)``, ``S2(x)``, ... are an orthogonal rotation of the B-splines that sets the constant apart, so
    weight decay on them equals weight decay on the B-splines' coefficients.

    Parameters
    ----------
    knots : int or sequence of float
        The number of interior knots, placed at weighted quantiles, or their positions.
    """

    knots: int | Sequence[float]

    def __post_init__(self) -> None:
        if isinstance(self.knots, Integral):
            _set_count(self, "knots", MAX_KNOTS)
            return
        positions = _finite_numbers(self.knots)
        if positions is None or len(set(positions)) != len(positions) or len(positions) > MAX_KNOTS:
            raise InputError(
                f"Spline: knots must be a whole number, or a list of up to {MAX_KNOTS} different finite positions."
            )
        object.__setattr__(self, "knots", tuple(sorted(positions)))


Spec = Legendre | Monomial | Orthonormal | Spline
