"""From a fit's evidence to its calibration, on first use.

Without row i the fit would miss it by eᵢ = rᵢ/(1 − hᵢ), where the row has the leverage gᵢ = hᵢ/(1 − hᵢ) of a new one.
The scores |eᵢ|/√(1 + gᵢ) are then much like a new row's, so their quantile times √(1 + g) is its half width.
That takes the active terms as given. What choosing them cost is read from the folds' own errors, where there are folds.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkwise.api.evidence import Evidence, Sampled, Validated
from shrinkwise.api.intervals import TAIL_POWER, Calibration
from shrinkwise.arrays import Floats

LEVELS = np.array([*range(50, 800, 50), *range(800, 1000, 10), 995, 998, 999]) / 1000
NO_SLACK = 1e-8  # a row with 1 − h below this decides its own fit, and its residual is rounding


class PendingCalibration:
    """Puts off the algebra, which most fits never need. It pickles as its result, so no row goes with it."""

    def __init__(self, evidence: Evidence) -> None:
        self._state: Evidence | Calibration = evidence

    def settled(self) -> Calibration:
        state = self._state
        if isinstance(state, Evidence):
            state = self._state = calibrate(state)
        return state

    def __reduce__(self) -> Any:
        return self.settled().__reduce__()


@dataclass(frozen=True)
class Leverage:
    """The parts of `Calibration` that say how far out a row lies, and that measure for the sampled rows."""

    centre: Floats
    scales: Floats
    factor: Floats
    base: float
    of_rows: Floats  # g, as if each row were new


def calibrate(evidence: Evidence) -> Calibration:
    sampled = evidence.sampled
    leverage = (_factored if evidence.is_factored else _diagonal)(evidence)
    odds = evidence.dof / np.maximum(evidence.rows - evidence.dof, NO_SLACK)  # the mean of g
    if sampled is None:
        gains, quantiles = np.minimum(odds, 1), _normal_theory(evidence, odds)
    else:
        gains, slack = _gains(evidence, sampled, leverage.of_rows)
        with np.errstate(divide="ignore", invalid="ignore"):
            misses = np.abs(np.where(slack > NO_SLACK, sampled.residuals / slack, np.nan))
        misses = misses if evidence.left_out is None else np.abs(evidence.left_out)
        if evidence.validated is not None:
            misses = _matched_to_folds(evidence, sampled, misses, evidence.validated)
        elif evidence.searched and len(evidence.columns):
            misses *= _cost_of_search(evidence, sampled, leverage.centre)
        # In a saturated fit g is huge everywhere but at the centre, where the noise would then count for nothing.
        gains = gains if evidence.is_factored else np.minimum(gains, 1)
        scores = misses / np.sqrt(1 + leverage.of_rows[:, None] * gains)
        free = _free_share(evidence)
        quantiles = [_quantiles(column, sampled.weights, share) for column, share in zip(scores.T, free, strict=True)]
    return Calibration(
        evidence.terms,
        tuple(evidence.columns.tolist()),
        tuple(leverage.centre.tolist()),
        tuple(leverage.scales.tolist()),
        tuple(map(tuple, leverage.factor.tolist())),
        leverage.base,
        tuple(gains.tolist()),
        tuple(LEVELS.tolist()),
        tuple(tuple(_rounded(row).tolist()) for row in quantiles),
    )


def _free_share(evidence: Evidence) -> Floats:
    """The dof that the misses have, for each row. In a fit through all rows, they are those of the spare weights."""
    if evidence.is_factored:
        return 1 - evidence.dof / evidence.rows
    spare = (evidence.terms + evidence.intercept - evidence.dof) / evidence.rows
    return np.where(evidence.dof > evidence.rows - 1, np.minimum(spare, 1), 1)


def _rounded(values: Floats, digits: int = 6) -> Floats:
    """Fewer digits make a smaller model file."""
    return np.array([float(f"{value:.{digits}g}") for value in values.flat]).reshape(values.shape)


def _centre_and_scales(evidence: Evidence) -> tuple[Floats, Floats]:
    sampled = evidence.sampled
    means = evidence.means if sampled is None else np.average(sampled.terms, axis=0, weights=sampled.weights)
    assert means is not None
    sizes = evidence.sds if evidence.intercept else np.hypot(evidence.sds, means)
    return means * evidence.intercept, np.divide(1, sizes, out=np.zeros(len(sizes)), where=sizes > 0)


def _diagonal(evidence: Evidence) -> Leverage:
    """The mean squared z-score of the terms."""
    centre, scales = _centre_and_scales(evidence)
    scales = _rounded(scales / np.sqrt(max(len(scales), 1)))
    deviations = np.zeros((0, len(scales))) if evidence.sampled is None else (evidence.sampled.terms - centre) * scales
    return Leverage(centre, scales, np.zeros(0), 0.0 if scales.any() else 1.0, np.vecdot(deviations, deviations))


def _factored(evidence: Evidence) -> Leverage:
    """zᵀ(ZᵀWZ + curvature)⁻¹z, with weights of mean 1. An SVD of the rows keeps the digits of collinear terms."""
    sampled = evidence.sampled
    assert sampled is not None
    centre, scales = _centre_and_scales(evidence)
    deviations, weights = (sampled.terms - centre) * scales, sampled.weights / sampled.weights.mean()
    root = deviations * np.sqrt(weights * evidence.rows / len(weights))[:, None]
    curvature = evidence.curvature if evidence.curvature.ndim == 2 else np.diag(evidence.curvature)
    curvature = curvature * scales * scales[:, None] * (evidence.rows / evidence.weight)
    seen = np.square(root).sum(axis=0) / evidence.rows  # 1, unless the sample misses a rare level
    curvature += np.diag(np.where(seen < 0.5, 1 - seen, 0) * evidence.rows)
    size = np.sqrt(curvature.diagonal()) + (curvature.diagonal() == 0)
    values, vectors = np.linalg.eigh(curvature / np.outer(size, size))
    root = np.vstack([root, np.sqrt(np.maximum(values, 0))[:, None] * vectors.T * size])
    norms = np.linalg.norm(root, axis=0)
    _, values, right = np.linalg.svd(root / norms, full_matrices=False)
    kept = values > 1e-12 * values.max(initial=0)
    factor = right[kept] / values[kept, None] / norms
    factor = _rounded(factor, 6 - int(np.log10(values[kept].min(initial=1))))
    base = evidence.intercept / evidence.rows
    inside = base + np.square(deviations @ factor.T).sum(axis=1)
    return Leverage(centre, scales, factor, base, inside / np.maximum(1 - weights * inside, NO_SLACK / 10))


def _gains(evidence: Evidence, sampled: Sampled, leverages: Floats) -> tuple[Floats, Floats]:
    """For each target, the multiple of g under which the h add up to its dof; and 1 − h, as (rows, targets)."""
    odds = (leverages * sampled.weights / sampled.weights.mean())[:, None]
    wanted = 1 - evidence.dof / evidence.rows
    low, high = np.full(len(wanted), -30.0), np.full(len(wanted), 30.0)
    for _ in range(24):
        middle = (low + high) / 2
        too_small = (1 / (1 + odds * np.exp(middle))).mean(axis=0) > wanted
        low, high = np.where(too_small, middle, low), np.where(too_small, high, middle)
    gains = np.exp((low + high) / 2)
    return gains, np.where(wanted > NO_SLACK, 1 / (1 + odds * gains), 0)


def _matched_to_folds(evidence: Evidence, sampled: Sampled, misses: Floats, validated: Validated) -> Floats:
    """Scale the misses to the errors that the folds measured, which know about selection, groups and time."""
    power, weights = validated.power, sampled.weights
    known = np.isfinite(misses)
    misses = np.where(known.any(axis=0), misses, _normal_sizes(len(misses))[:, None])
    losses, counted = np.nan_to_num(misses**power), np.isfinite(misses) * weights[:, None]

    def ratio(wanted: Floats, rows: Any) -> Floats:
        total = (losses[rows] * counted[rows]).sum(axis=0)
        return np.divide(wanted * counted[rows].sum(axis=0), total, out=np.ones(len(total)), where=total > 0)

    folds = len(validated.by_fold)
    if len(sampled.folds) == evidence.rows and folds == sampled.folds.max() + 1:
        # Fold by fold, so that one wild extrapolation widens only its own share of the scores.
        ratios = np.array([ratio(errors, sampled.folds == fold) for fold, errors in enumerate(validated.by_fold)])
        return misses * ratios[sampled.folds] ** (1 / power)
    wanted = validated.mean
    if len(weights) < evidence.rows:
        # A few large residuals rule a mean square, so compare like with like: the sample has its share of them.
        squares = np.average(np.square(sampled.residuals), axis=0, weights=weights)
        share = np.divide(squares, evidence.e_in, out=np.ones(len(squares)), where=evidence.e_in > 0)
        wanted = wanted * share ** (power / 2)
    return misses * np.maximum(ratio(wanted, slice(None)), 1) ** (1 / power)


def _normal_sizes(count: int) -> Floats:
    from scipy.special import ndtri

    return np.random.default_rng(0).permutation(ndtri(0.5 + (np.arange(count) + 0.5) / (2 * count)))


def _cost_of_search(evidence: Evidence, sampled: Sampled, centre: Floats) -> float:
    """For a best subset that no folds have scored: how much larger new errors are than its leave-one-out ones.

    The j-th best of p useless terms takes about 2·log(p/j)·σ² off the RSS. Terms that do no better than that are
    taken for noise, and what they took off the RSS is added to the error instead.
    """
    root, count = np.sqrt(sampled.weights), len(sampled.weights)
    terms = (sampled.terms - centre) * root[:, None]
    rest = (sampled.terms - centre) @ evidence.coef * root + sampled.residuals[:, 0] * root
    floor, squares = 1e-20 * np.square(terms).sum(axis=0), [float(rest @ rest)]
    for _ in range(terms.shape[1]):  # forward selection puts the strong terms first
        norms = np.square(terms).sum(axis=0)
        if not (usable := norms > floor).any():
            break
        best = np.argmax(np.divide(np.square(rest @ terms), norms, out=np.full(len(norms), -1.0), where=usable))
        unit = terms[:, best] / np.sqrt(norms[best])
        rest, terms = rest - unit * (unit @ rest), terms - np.outer(unit, unit @ terms)
        squares.append(float(rest @ rest))
    if squares[-1] <= 1e-20 * squares[0]:
        return 1.0
    sizes, rss = np.arange(len(squares)), np.array(squares)
    prices = np.append(0, np.cumsum(2 * np.log(evidence.searched / sizes[1:]) + 2))
    real = int(np.argmin(count * np.log(rss) + prices))
    honest = rss[real] * (count + real) / (count - real) + rss[real] - rss[-1]
    return float(np.sqrt(max(honest / (rss[-1] * (count + sizes[-1]) / max(count - sizes[-1], 1)), 1)))


def _quantiles(scores: Floats, weights: Floats, free: float) -> Floats:
    """A new score exceeds the k-th smallest of m with chance 1 − k/(m + 1). See `_free_share` for `free`."""
    from scipy.special import stdtrit

    order = np.argsort(scores)[: np.count_nonzero(np.isfinite(scores))]
    if not len(order):
        return np.zeros(0)
    scores, shares = scores[order], weights[order] / weights[order].sum()
    count = 1 / (shares @ shares)
    ranks = (np.cumsum(shares) - shares / 2 + 0.5 / count) * count / (count + 1)
    quantiles = np.interp(LEVELS, np.append(0, ranks), np.append(0, scores))
    quantiles *= np.maximum((1 - ranks[-1]) / (1 - LEVELS), 1) ** (1 / min(TAIL_POWER, count))
    # Residuals that share fewer dof than their number vary together, so they tell less than m free ones would.
    tails = (1 + LEVELS) / 2
    return np.maximum.accumulate(quantiles * stdtrit(max(count * free, 1), tails) / stdtrit(max(count, 1), tails))


def _normal_theory(evidence: Evidence, odds: Floats) -> list[Floats]:
    """Sums alone say nothing of the noise's shape, so it is taken as normal."""
    from scipy.special import stdtrit

    errors, validated = evidence.e_in * np.square(1 + odds), evidence.validated
    if validated is not None and validated.power == 2:
        errors = np.maximum(errors, validated.mean)
    return [
        np.sqrt(error / (1 + min(odd, 1))) * stdtrit(left, (1 + LEVELS) / 2) if left >= 1 else np.zeros(0)
        for error, odd, left in zip(errors, odds, evidence.rows - evidence.dof, strict=True)
    ]
