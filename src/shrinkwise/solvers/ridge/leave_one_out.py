"""Exact leave-one-out for every λ from one spectrum.

Without row i, its residual is rᵢ/(1 − hᵢ). Split both into what lies outside the span of [Q, U] and what lies in it:

    rᵢ = outsideᵢ + Σₖ Uᵢₖ·dₖ·cₖ        1 − hᵢ = slackᵢ + Σₖ Uᵢₖ²·dₖ        d = λ/(s² + λ)

Nothing is subtracted from 1 but `slack`, so small λ lose no digits. A row of leverage 1 has nothing outside; λ then
cancels, and the ratio holds at λ = 0 too.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from shrinkwise.arrays import Floats, Mask
from shrinkwise.designs.parts import total
from shrinkwise.designs.rows import Rows
from shrinkwise.designs.source import Held, Source, merge
from shrinkwise.designs.storage import BLOCK_ENTRIES, spans
from shrinkwise.runtime.workers import Workers, keep_freed_memory
from shrinkwise.solvers.ridge.spectrum import Spectrum
from shrinkwise.solvers.solver import Coefs, Scorer

LARGE_PRODUCT = 1e8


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

    def only(self, chosen: Mask | slice) -> "_Piece":
        arrays = (self.free, self.left, self.left_squared, self.outside, self.slack)
        return _Piece(
            self.rows.take(chosen if isinstance(chosen, slice) else np.flatnonzero(chosen)),
            *(array[..., chosen] for array in arrays),
        )

    @property
    def bases(self) -> Floats:
        return np.vstack([self.free, self.left])

    def tally(self, spectrum: Spectrum, shrinkage: Floats, score: Scorer) -> Any:
        denominators, tallies = self._denominators(shrinkage @ self.left_squared), []
        for span in spans(len(shrinkage), BLOCK_ENTRIES // self.outside.size):
            tallies.append(self._scored(self._inside(spectrum, shrinkage[span]), denominators[span], score))
        return type(tallies[0]).join(tallies)

    def tally_mixed(self, spectrum: Spectrum, mixture: Floats, shapes: Floats, majors: int, score: Scorer) -> Any:
        """The same for d = mixture·shapes."""
        (targets, size), tallies = self.outside.shape, []
        denominators = self._denominators(mixture @ (shapes @ self.left_squared))
        # A shape of little weight needs few digits, and a product in float32 is twice as fast.
        sizes = np.abs(spectrum.projections).max(axis=1, keepdims=True) + 1e-300
        shrunk = (shapes[:, None] * (spectrum.projections / sizes)).reshape(-1, len(self.left))
        major, minor = shrunk[: majors * targets], shrunk[majors * targets :].astype(np.float32)
        for block in spans(size, max(8 * BLOCK_ENTRIES // (len(shapes) * targets), 256)):
            piece = self.only(block)
            parts = np.empty((len(shapes), *piece.outside.shape))
            flat = parts.reshape(len(shrunk), -1)
            np.matmul(major, piece.left, out=flat[: len(major)])
            flat[len(major) :] = minor @ piece.left.astype(np.float32)
            for some in spans(block.stop - block.start, max(BLOCK_ENTRIES // (len(mixture) * targets), 16)):
                inside = np.tensordot(mixture, parts[..., some], 1)
                inside *= sizes
                tallies.append(piece.only(some)._scored(inside, denominators[:, block][:, some], score))
        return total(tallies)

    def _inside(self, spectrum: Spectrum, shrinkage: Floats) -> Floats:
        shrunk = shrinkage[:, None] * spectrum.projections
        return (shrunk.reshape(len(shrunk) * len(self.outside), -1) @ self.left).reshape(-1, *self.outside.shape)

    def _denominators(self, inside: Floats) -> Floats:
        inside += self.slack
        return inside if self.rows.weights is None else inside * np.sqrt(self.rows.weights)

    def _scored(self, residuals: Floats, denominators: Floats, score: Scorer) -> Any:
        residuals += self.outside
        residuals /= denominators[:, None]
        return score(self.rows, np.subtract(self.rows.y.T, residuals, out=residuals))


def _low_rank(spectrum: Spectrum, shrinkage: Floats) -> tuple[Floats, Floats, int] | None:
    """d is smooth in λ and s², so a few singular vectors give the residuals to ten digits. None if too many.

    Last comes how many of them need float64.
    """
    (count, size), targets = shrinkage.shape, len(spectrum.rest)
    allowed = 1e-10 * np.sqrt((spectrum.rest / (spectrum.null + 1e-300)).min())
    if spectrum.count * size * count * targets < LARGE_PRODUCT or allowed < 1e-14:
        return None
    left, values, right = np.linalg.svd(shrinkage, full_matrices=False)
    rank = max(int(np.count_nonzero(values > allowed)), 1)
    if rank * (count + size) >= 0.8 * count * size:
        return None
    return left[:, :rank] * values[:rank], right[:rank], int(np.count_nonzero(values > 3e7 * allowed))


def leave_one_out(
    spectrum: Spectrum,
    source: Source,
    lambdas: Floats,
    score: Scorer,
    refit: Callable[[int], Coefs],
    workers: Workers,
) -> Any:
    """`refit` fits without the row at a position. Rows that alone determine a free term need that."""
    inverse = 1 / (spectrum.squares + lambdas[:, None])
    doubtful = min(1e8 * spectrum.noise, 1e-2)  # a smaller slack has lost too many digits to the subtraction
    cost = 2 * len(spectrum.squares) + 2 * len(lambdas) * (1 + len(spectrum.rest))
    factors = _low_rank(spectrum, lambdas[:, None] * inverse)
    keep_freed_memory()

    def first_pass(rows: Rows) -> tuple[Any, list[_Piece]]:
        piece = _Piece.of(spectrum, rows)
        workers.tick(len(rows.y))
        tight = piece.slack < doubtful
        if factors and piece.slack.min() > 0.01:
            return piece.tally_mixed(spectrum, *factors, score), []
        if tight.all():
            return None, [piece]
        plain, postponed = (piece.only(~tight), [piece.only(tight)]) if tight.any() else (piece, [])
        return plain.tally(spectrum, lambdas[:, None] * inverse, score), postponed

    workers.progress.stage("Leaving one out", spectrum.count)
    held = source.hold(first_pass, workers, cost)  # the postponed rows stay where they are
    tally, pieces = held(lambda result: (result[0], len(result[1])))
    if not pieces:
        return tally
    has_outside = spectrum.free_rank + len(spectrum.squares) < spectrum.count
    sums = _over_plain_rows(spectrum, source, held, doubtful, workers) if has_outside else None
    vanishing = (100 * spectrum.noise) ** 2

    def finish(result: tuple[Any, list[_Piece]]) -> tuple[Any, list[tuple[int, int, int]]]:
        tallies, alone = [], []
        for at, piece in enumerate(_recomputed(result[1], sums)):
            inside = piece.slack <= vanishing
            piece.slack[inside], piece.outside[:, inside] = 0, 0
            only_free = inside & (piece.left_squared.sum(axis=0) <= vanishing)
            for chosen, shrinkage in ((~inside, lambdas[:, None] * inverse), (inside & ~only_free, inverse)):
                if chosen.any():
                    tallies.append((piece if chosen.all() else piece.only(chosen)).tally(spectrum, shrinkage, score))
            alone += [(at, row, int(piece.rows.positions[row])) for row in np.flatnonzero(only_free).tolist()]
        return total(tallies), alone

    def score_alone(at: int, row: int, coefs: Coefs, result: tuple[Any, list[_Piece]]) -> Any:
        alone = result[1][at].rows.take(slice(row, row + 1))
        return score(alone, coefs.predictor(alone.design, alone.offset))

    tight, alone = held(finish)
    return total([tally, tight, *(held(partial(score_alone, at, row, refit(place))) for at, row, place in alone)])


def left_out_residuals(spectrum: Spectrum, rows: Rows, lambdas: Floats) -> Floats:
    """(rows, targets), each target at its own λ. NaN for a row that alone determines a free term."""
    piece, inverse = _Piece.of(spectrum, rows), 1 / (spectrum.squares + lambdas[:, None])
    inside = piece.slack < 1e4 * spectrum.noise
    factor = np.where(inside, 1.0, lambdas[:, None])
    residuals = piece.outside * ~inside + factor * ((inverse * spectrum.projections) @ piece.left)
    slack = (piece.slack * ~inside + factor * (inverse @ piece.left_squared)) * np.sqrt(rows.row_weights)
    return (residuals / np.where(inside & (piece.left_squared.sum(axis=0) < spectrum.noise), np.nan, slack)).T


def _hat_sums(hat: Floats, outside: Floats) -> tuple[Floats, Floats]:
    return np.square(hat).sum(axis=0), outside @ hat


def _over_plain_rows(spectrum: Spectrum, source: Source, held: Held, doubtful: float, workers: Workers) -> Any:
    def sums(rows: Rows) -> tuple[Floats, Floats]:
        piece, bases = _Piece.of(spectrum, rows), held(lambda result: np.hstack([own.bases for own in result[1]]))
        plain = piece.slack >= doubtful
        return _hat_sums(piece.bases[:, plain].T @ bases, piece.outside[:, plain])

    return source.reduce(sums, workers, 4 * len(spectrum.squares))


def _recomputed(pieces: list[_Piece], over_plain_rows: Any) -> list[_Piece]:
    """For the projector P = I − H, Pᵢᵢ·(1 − Pᵢᵢ) = Σⱼ Hᵢⱼ² and outsideᵢ·(1 − Pᵢᵢ) = −Σⱼ Hᵢⱼ·outsideⱼ over j ≠ i."""
    if over_plain_rows is None:
        return [replace(piece, slack=0 * piece.slack, outside=0 * piece.outside) for piece in pieces]
    bases = np.hstack([piece.bases for piece in pieces])
    among = bases.T @ bases
    leverage = among.diagonal().copy()
    np.fill_diagonal(among, 0)
    squares, products = merge(_hat_sums(among, np.hstack([piece.outside for piece in pieces])), over_plain_rows)
    ends = np.cumsum([len(piece.slack) for piece in pieces[:-1]], dtype=int)
    parts = zip(pieces, np.split(squares / leverage, ends), np.split(-products / leverage, ends, axis=1), strict=True)
    return [replace(piece, slack=slack, outside=outside) for piece, slack, outside in parts]
