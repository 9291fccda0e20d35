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
    log_y: Floats  # (rows,) for counts, and else empty


@lean
def variance_of(family: int, mean: float) -> float:
    return mean * (1 - mean) if family == BINOMIAL else mean


# Each loop below is short and touches few arrays. A longer one waits on its own results, or is not vectorized.


@lean
def _exponentiate(values: Floats) -> None:
    for i in range(len(values)):
        values[i] = exp(max(values[i], -700.0))


@lean
def _weighted_logs(weights: Floats, values: Floats) -> float:
    total = 0.0
    for i in range(len(weights)):
        total += weights[i] * log(values[i])
    return total


@lean
def _two_classes(y: Floats, weights: Floats, eta: Floats, mean: Floats) -> float:
    loss = 0.0
    for i in range(len(weights)):
        floored = max(eta[i], -700.0)
        mean[i] = -floored
        loss += weights[i] * (floored - y[i] * eta[i])
    _exponentiate(mean)
    for i in range(len(weights)):
        mean[i] += 1
    loss += _weighted_logs(weights, mean)
    for i in range(len(weights)):
        mean[i] = 1 / mean[i]
    return loss


@lean
def _counts(y: Floats, log_y: Floats, weights: Floats, eta: Floats, mean: Floats) -> float:
    loss = 0.0
    for i in range(len(weights)):
        mean[i] = min(eta[i], LARGEST_ETA)
    _exponentiate(mean)
    for i in range(len(weights)):
        loss += weights[i] * (y[i] * (log_y[i] - 1 - min(eta[i], LARGEST_ETA)) + mean[i])
    return loss


@lean
def _many_classes(y: Floats, weights: Floats, eta: Floats, mean: Floats, spare: Floats) -> float:
    loss, tops, sums = 0.0, spare[0], spare[1]
    for i in range(len(weights)):
        tops[i], sums[i] = eta[i], 0.0
    for c in range(1, len(y)):
        part = eta[c * len(weights) :]
        for i in range(len(weights)):
            tops[i] = max(tops[i], part[i])
    for c in range(len(y)):
        part, odds, seen = eta[c * len(weights) :], mean[c][: len(weights)], y[c]
        for i in range(len(weights)):
            odds[i] = lowered = part[i] - tops[i]
            loss -= weights[i] * seen[i] * lowered
        _exponentiate(odds)
        for i in range(len(weights)):
            sums[i] += odds[i]
    loss += _weighted_logs(weights, sums)
    for c in range(len(y)):
        odds = mean[c]
        for i in range(len(weights)):
            odds[i] /= sums[i]
    return loss


@lean
def row_terms(
    observed: Observed, weights: Floats, eta: Floats, mean: Floats, spare: Floats
) -> tuple[float, float, float]:
    """The loss, χ², and the trace of the intercepts' Hessian. `eta` (outputs·rows,) becomes the weighted residuals.

    `spare` (2, rows) is scratch.
    """
    (family, y, log_y), pearson, curvature = observed, 0.0, 0.0
    if family == BINOMIAL:
        loss = _two_classes(y[0], weights, eta, mean[0][: len(weights)])
    elif family == POISSON:
        loss = _counts(y[0], log_y, weights, eta, mean[0][: len(weights)])
    else:
        loss = _many_classes(y, weights, eta, mean, spare)
    for c in range(len(y)):
        part, seen, means = eta[c * len(weights) :], y[c], mean[c]
        for i in range(len(weights)):
            misfit = seen[i] - means[i]
            part[i] = weights[i] * misfit
            pearson += weights[i] * misfit * misfit / (variance_of(family, means[i]) + 1e-300)
            curvature += weights[i] * means[i] * (1.0 if family == POISSON else 1 - means[i])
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
