"""Curves on [−1, 1] with uniform x, whose out-of-sample error is an integral and needs no test set."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import legendre

import shrinkwise as sw
from shrinkwise.arrays import Floats

DOMAIN = (-1, 1)
# Gauss's rule on 128 nodes is exact for the square of a polynomial up to degree 127.
NODES, _WIDTHS = legendre.leggauss(128)


def mean_square(values: Floats) -> Any:
    """Over x, from values (…, nodes, targets) at `NODES`."""
    return _WIDTHS / 2 @ np.square(values)


def sine(x: Floats) -> Floats:
    """(rows, 1)."""
    return np.sin(np.pi * x)[:, None]


def of_unit_size(coefs: Floats) -> Floats:
    """Coefficients (degrees, targets) of P₀, P₁, …, scaled so that each target has mean square 1."""
    return coefs / np.sqrt(powers(coefs).sum(axis=0))


def powers(coefs: Floats) -> Floats:
    """Each term's share of the mean square, since P_q has 1/(2q + 1)."""
    return np.square(coefs) / (2 * np.arange(len(coefs))[:, None] + 1)


def series(coefs: Floats) -> Callable[[Floats], Floats]:
    return lambda x: legendre.legvander(x, len(coefs) - 1) @ coefs


@dataclass(frozen=True)
class Expected:
    """Means over fresh samples, each (λ, targets). E_out = noise + bias + variance."""

    e_out: Floats
    bias: Floats  # the mean square of (the average fit − the target)
    variance: Floats  # the mean square of (a fit − the average fit)
    dof: Floats


def expected_errors(
    target: Callable[[Floats], Floats], noise: Any, samples: int, rows: int, seed: int, **arguments: Any
) -> Expected:
    """`noise` is σ², for all targets or for each. Equal seeds give equal samples."""
    rng, truth = np.random.default_rng(seed), target(NODES)
    misses: Any = 0
    squares: Any = 0
    dof: Any = 0
    for _ in range(samples):
        x = rng.uniform(*DOMAIN, rows)
        y = target(x) + np.sqrt(noise) * rng.standard_normal((rows, truth.shape[1]))
        path = sw.path(x, y, **arguments)
        with warnings.catch_warnings(action="ignore", category=sw.ExtrapolationWarning):  # E_out is over all x
            miss = path.predict(NODES) - truth
        misses, squares, dof = misses + miss, squares + mean_square(miss), dof + path.dof
    bias = mean_square(misses / samples)
    return Expected(noise + squares / samples, bias, squares / samples - bias, dof / samples)
