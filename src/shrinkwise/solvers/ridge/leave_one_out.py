"""Exact leave-one-out for every λ from one spectrum.

Without row i, its residual is rᵢ/(1 − hᵢ). Split both into what lies outside the span of [Q, U] and what lies in it:

    rᵢ = outsideᵢ + Σₖ Uᵢₖ·dₖ·cₖ        1 − hᵢ = slackᵢ + Σₖ Uᵢₖ²·dₖ        d = λ/(s² + λ)

Nothing is subtracted from 1 but `slack`, so small λ lose no digits. A row of leverage 1 has nothing outside; λ then
cancels, and the ratio holds at λ = 0 too.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkwise.arrays import Floats, Mask
from shrinkwise.designs.rows import Rows
from shrinkwise.designs.source import Source, merge
from shrinkwise.designs.storage import BLOCK_ENTRIES, spans
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers.ridge.spectrum import Spectrum
from shrinkwise.solvers.solver import Scorer


@dataclass
class _Piece:
    rows: Rows
    free: Floats  # (f, rows)
    left: Floats  # (r, rows)
    left_squared: Floats
    outside: Floats  # (targets, rows)
    slack: Floats  # (rows,)

    @staticmethod
    def of(spectrum: Spectrum, rows: Rows) -> "_Piece":
        free, left = spectrum.row_bases(rows)
        outside = (rows.response - spectrum.y_origin).T * np.sqrt(rows.row_weights)
        outside -= spectrum.projections @ left + spectrum.free_projections @ free
        squared = np.square(left)
        return _Piece(rows, free, left, squared, outside, 1 - squared.sum(axis=0) - np.square(free).sum(axis=0))

    def only(self, chosen: Mask) -> "_Piece":
        arrays = (self.free, self.left, self.left_squared, self.outside, self.slack)
        return _Piece(self.rows.take(np.flatnonzero(chosen)), *(array[..., chosen] for array in arrays))

    @property
    def bases(self) -> Floats:
        return np.vstack([self.free, self.left])

    def tally(self, spectrum: Spectrum, shrinkage: Floats, score: Scorer) -> Any:
        targets, size = self.outside.shape
        denominators = shrinkage @ self.left_squared
        denominators += self.slack
        if self.rows.weights is not None:
            denominators *= np.sqrt(self.rows.weights)
        tallies = []
        for span in spans(len(shrinkage), BLOCK_ENTRIES // (targets * size)):
            shrunk = shrinkage[span, None] * spectrum.projections
            residuals = (shrunk.reshape(len(shrunk) * targets, -1) @ self.left).reshape(-1, targets, size)
            residuals += self.outside
            residuals /= denominators[span, None]
            tallies.append(score(self.rows, np.subtract(self.rows.y.T, residuals, out=residuals)))
        return type(tallies[0]).join(tallies)


def leave_one_out(
    spectrum: Spectrum,
    source: Source,
    lambdas: Floats,
    score: Scorer,
    refit: Callable[[Rows], Floats],
    workers: Workers,
) -> Any:
    """`refit` predicts a single row from a fit without it. Rows that alone determine a free term need that."""
    inverse = 1 / (spectrum.squares + lambdas[:, None])
    doubtful = min(1e8 * spectrum.noise, 1e-2)  # a smaller slack has lost too many digits to the subtraction
    cost = 2 * len(spectrum.squares) + 2 * len(lambdas) * (1 + len(spectrum.rest))

    def first_pass(rows: Rows) -> tuple[list[Any], list[_Piece]]:
        piece = _Piece.of(spectrum, rows)
        workers.tick(len(rows.y))
        tight = piece.slack < doubtful
        if tight.all():
            return [], [piece]
        plain, postponed = (piece.only(~tight), [piece.only(tight)]) if tight.any() else (piece, [])
        return [plain.tally(spectrum, lambdas[:, None] * inverse, score)], postponed

    workers.progress.stage("Leaving one out", spectrum.count)
    tallies, postponed = source.reduce(first_pass, workers, cost)
    if postponed and spectrum.free_rank + len(spectrum.squares) < spectrum.count:
        _recompute_outside(spectrum, source, postponed, doubtful, workers)
    else:
        for piece in postponed:
            piece.slack[:] = 0
    vanishing = (100 * spectrum.noise) ** 2
    for piece in postponed:
        inside = piece.slack <= vanishing
        piece.slack[inside], piece.outside[:, inside] = 0, 0
        only_free = inside & (piece.left_squared.sum(axis=0) <= vanishing)
        for chosen, shrinkage in ((~inside, lambdas[:, None] * inverse), (inside & ~only_free, inverse)):
            if chosen.any():
                tallies.append((piece if chosen.all() else piece.only(chosen)).tally(spectrum, shrinkage, score))
        for row in np.flatnonzero(only_free):
            alone = piece.rows.take(slice(row, row + 1))
            tallies.append(score(alone, refit(alone)))
    return sum(tallies[1:], tallies[0])


def left_out_residuals(spectrum: Spectrum, rows: Rows, lambdas: Floats) -> Floats:
    """(rows, targets), each target at its own λ. NaN for a row that alone determines a free term."""
    piece, inverse = _Piece.of(spectrum, rows), 1 / (spectrum.squares + lambdas[:, None])
    inside = piece.slack < 1e4 * spectrum.noise
    factor = np.where(inside, 1.0, lambdas[:, None])
    residuals = piece.outside * ~inside + factor * ((inverse * spectrum.projections) @ piece.left)
    slack = (piece.slack * ~inside + factor * (inverse @ piece.left_squared)) * np.sqrt(rows.row_weights)
    return (residuals / np.where(inside & (piece.left_squared.sum(axis=0) < spectrum.noise), np.nan, slack)).T


def _recompute_outside(
    spectrum: Spectrum, source: Source, pieces: list[_Piece], doubtful: float, workers: Workers
) -> None:
    """For the projector P = I − H, Pᵢᵢ·(1 − Pᵢᵢ) = Σⱼ Hᵢⱼ² and outsideᵢ·(1 − Pᵢᵢ) = −Σⱼ Hᵢⱼ·outsideⱼ over j ≠ i."""
    bases = np.hstack([piece.bases for piece in pieces])

    def sums(hat: Floats, outside: Floats) -> tuple[Floats, Floats]:
        return np.square(hat).sum(axis=0), outside @ hat

    def over_plain_rows(rows: Rows) -> tuple[Floats, Floats]:
        piece = _Piece.of(spectrum, rows)
        plain = piece.slack >= doubtful
        return sums(piece.bases[:, plain].T @ bases, piece.outside[:, plain])

    among = bases.T @ bases
    leverage = among.diagonal().copy()
    np.fill_diagonal(among, 0)
    own = sums(among, np.hstack([piece.outside for piece in pieces]))
    squares, products = merge(own, source.reduce(over_plain_rows, workers, 2 * sum(bases.shape)))
    start = 0
    for piece in pieces:
        span = slice(start, start := start + len(piece.slack))
        piece.slack, piece.outside = squares[span] / leverage[span], -products[:, span] / leverage[span]
