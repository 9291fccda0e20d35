"""What a Newton step needs of each row of classes or counts. `problem.families` defines the losses."""

from typing import NamedTuple

from shrinkwise.arrays import Floats, Indices
from shrinkwise.kernels.compiling import kernel, lean
from shrinkwise.kernels.elementary import exp, log

BINOMIAL, POISSON, MULTINOMIAL = range(3)
CODES = {"binomial": BINOMIAL, "poisson": POISSON, "multinomial": MULTINOMIAL}
LARGEST_ETA = 250.0  # of a count. A trial step may overshoot: past this the loss is enormous, and its sums are finite


class Observed(NamedTuple):
    family: int
    y: Floats  # (outputs, rows)


@lean
def variance_of(family: int, mean: float) -> float:
    return mean * (1 - mean) if family == BINOMIAL else mean


@lean
def _two_classes(y: Floats, weights: Floats, eta: Floats, mean: Floats) -> float:
    loss = 0.0
    for i in range(len(weights)):
        floored = max(eta[i], -700.0)
        inverse = 1 + exp(-min(floored, 700.0))
        mean[0, i] = 1 / inverse
        loss += weights[i] * (log(inverse) + floored - y[0, i] * eta[i])
    return loss


@lean
def _counts(y: Floats, weights: Floats, eta: Floats, mean: Floats) -> float:
    loss = 0.0
    for i in range(len(weights)):
        capped = min(eta[i], LARGEST_ETA)
        mean[0, i] = expected = exp(max(capped, -700.0))
        loss += weights[i] * (y[0, i] * (log(max(y[0, i], 1e-300)) - 1 - capped) + expected)
    return loss


@lean
def _many_classes(y: Floats, weights: Floats, eta: Floats, mean: Floats, spare: Floats) -> float:
    loss = 0.0
    for c in range(len(y)):
        part = eta[c * len(weights) :]
        for i in range(len(weights)):
            spare[0, i], spare[1, i] = max(spare[0, i], part[i]) if c else part[i], 0.0
    for c in range(len(y)):
        part = eta[c * len(weights) :]
        for i in range(len(weights)):
            lowered = part[i] - spare[0, i]
            mean[c, i] = odds = exp(max(lowered, -700.0))
            spare[1, i] += odds
            loss -= weights[i] * y[c, i] * lowered
    for i in range(len(weights)):
        loss += weights[i] * log(spare[1, i])
    return loss


@lean
def row_terms(
    observed: Observed, weights: Floats, eta: Floats, mean: Floats, spare: Floats
) -> tuple[float, float, float]:
    """The loss, χ², and the trace of the intercepts' Hessian. `eta` (outputs·rows,) becomes the weighted residuals.

    `spare` (2, rows) is scratch.
    """
    (family, y), pearson, curvature = observed, 0.0, 0.0
    if family == BINOMIAL:
        loss = _two_classes(y, weights, eta, mean)
    elif family == POISSON:
        loss = _counts(y, weights, eta, mean)
    else:
        loss = _many_classes(y, weights, eta, mean, spare)
    for c in range(len(y)):
        part = eta[c * len(weights) :]
        for i in range(len(weights)):
            expected = mean[c, i] / spare[1, i] if family == MULTINOMIAL else mean[c, i]
            misfit = y[c, i] - expected
            mean[c, i], part[i] = expected, weights[i] * misfit
            pearson += weights[i] * misfit * misfit / (variance_of(family, expected) + 1e-300)
            curvature += weights[i] * expected * (1.0 if family == POISSON else 1 - expected)
    return loss, pearson, curvature


@kernel
def lane_terms(
    observed: Observed,
    multiplicities: Indices,
    row_weights: Floats,
    lanes: Indices,
    eta: Floats,
    means: Floats,
    spare: Floats,
    totals: Floats,
) -> None:
    """`row_terms` for η (lanes, outputs·rows), into `totals` (lanes, 3). `spare` has three rows.

    `means` may have room for only one lane.
    """
    for k in range(len(lanes)):
        counts, weights = multiplicities[lanes[k]], spare[2]
        for i in range(len(weights)):
            weights[i] = counts[i] * row_weights[i]
        totals[k, 0], totals[k, 1], totals[k, 2] = row_terms(observed, weights, eta[k], means[k % len(means)], spare)
