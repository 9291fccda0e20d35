"""Mergeable sums of rows: all that a least-squares problem needs to know about them.

Both forms describe Z̄ = √weight·[1, Z − origin] and Ȳ = √weight·(Y − y_origin). Raw sums would lose a column
whose mean is 1e9, so the origins are typical rows. Column 0 belongs to the intercept.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack, solve_triangular

from shrinkwise.arrays import Floats, Mask

EPS = float(np.finfo(float).eps)
# A Gram matrix squares the condition number. Up to this condition, its solutions keep nine digits.
GRAM_CONDITION = 1e7


class NotFiniteError(ArithmeticError):
    """A sum over the rows is not finite. Whoever knows the rows' names finds the cell and tells the user."""


@dataclass(frozen=True)
class Spread:
    """The total weight (lanes,), and each column's mean and standard deviation (lanes, columns)."""

    weight: Floats
    mean: Floats
    sd: Floats

    @staticmethod
    def from_sums(weight: Floats, first: Floats, second: Floats, origin: Floats) -> "Spread":
        if not np.isfinite(second).all():
            raise NotFiniteError
        offset, square = first / weight[:, None], second / weight[:, None]
        variance, mean = square - offset**2, offset + origin
        # What is left of a constant column is the rounding of these sums, or of its own last digit.
        with np.errstate(over="ignore"):
            variance[variance <= 1e-13 * square + (2 * EPS * mean) ** 2] = 0
        return Spread(weight, mean, np.sqrt(variance))

    @property
    def constant(self) -> Mask:
        return self.sd == 0


@dataclass(frozen=True)
class Scatter:
    """Z̄ᵀZ̄, Z̄ᵀȲ and the diagonal of ȲᵀȲ, for several sets of rows along the first axis."""

    origin: Floats  # (p,)
    y_origin: Floats  # (targets,)
    count: Floats  # (sets,) rows
    gram: Floats  # (sets, 1 + p, 1 + p)
    cross: Floats  # (sets, 1 + p, targets)
    squares: Floats  # (sets, targets)

    @property
    def weight(self) -> Floats:
        return self.gram[:, 0, 0]

    def __getitem__(self, sets: slice) -> "Scatter":
        return Scatter(
            self.origin, self.y_origin, self.count[sets], self.gram[sets], self.cross[sets], self.squares[sets]
        )

    def unions(self, members: Floats) -> "Scatter":
        """The sums of unions of sets, one for each 0/1 row of `members`. Nothing is subtracted, so nothing cancels."""

        def add(sums: Floats) -> Floats:
            return (members @ sums.reshape(len(sums), -1)).reshape(len(members), *sums.shape[1:])

        return Scatter(
            self.origin, self.y_origin, members @ self.count, add(self.gram), add(self.cross), add(self.squares)
        )

    def spread(self) -> Spread:
        return Spread.from_sums(self.weight, self.gram[:, 0, 1:], self.gram.diagonal(0, 1, 2)[:, 1:], self.origin)

    def y_spread(self) -> Spread:
        return Spread.from_sums(self.weight, self.cross[:, 0], self.squares, self.y_origin)

    def moved(self, origin: Floats, y_origin: Floats) -> "Scatter":
        """The same rows about other origins: each column gains a multiple of column 0."""
        step, y_step = np.append(0, self.origin - origin), self.y_origin - y_origin
        cross = self.cross + self.gram[:, :, :1] * y_step
        squares = self.squares + (self.cross[:, 0] + cross[:, 0]) * y_step
        gram = self.gram + self.gram[:, :, :1] * step
        gram += step[:, None] * gram[:, :1]
        return Scatter(origin, y_origin, self.count, gram, cross + step[:, None] * cross[:, :1], squares)

    def about_zero(self) -> "Scatter":
        return self.moved(np.zeros_like(self.origin), np.zeros_like(self.y_origin))

    def __add__(self, other: "Scatter") -> "Scatter":
        # The heavier side's origin is the better guess at where the union lies.
        kept, moved = (self, other) if self.weight.sum() >= other.weight.sum() else (other, self)
        if not (np.array_equal(kept.origin, moved.origin) and np.array_equal(kept.y_origin, moved.y_origin)):
            moved = moved.moved(kept.origin, kept.y_origin)
        return replace(
            kept,
            count=kept.count + moved.count,
            gram=kept.gram + moved.gram,
            cross=kept.cross + moved.cross,
            squares=kept.squares + moved.squares,
        )

    def squared_errors(self, coefs: Floats) -> tuple[Floats, bool]:
        """Σ weight·(y − ŷ)² for coefs (sets, λ, targets, 1 + p) in the user's origin, as (sets, λ, targets).

        The second value is False when cancellation has left fewer than eight digits.
        """
        coefs = coefs.copy()
        coefs[..., 0] += coefs[..., 1:] @ self.origin - self.y_origin
        flat = coefs.reshape(len(coefs), -1, coefs.shape[-1])
        image = (flat @ self.gram).reshape(coefs.shape) - 2 * self.cross.transpose(0, 2, 1)[:, None]
        errors = np.vecdot(image, coefs) + self.squares[:, None]
        size = (np.square(flat) @ self.gram.diagonal(0, 1, 2)[..., None]).reshape(errors.shape) + self.squares[:, None]
        return np.maximum(errors, 0), bool((errors.sum(axis=0) >= 1e8 * EPS * size.sum(axis=0)).all())

    def root(self) -> "Root | None":
        """The Cholesky root of the first set, or None where that would lose digits which a QR of the rows keeps."""
        gram, norms = self.gram[0], np.sqrt(self.gram[0].diagonal())
        if not np.isfinite(norms).all():
            raise NotFiniteError
        used = np.flatnonzero(norms)
        if not len(used):
            return None
        unit = gram[np.ix_(used, used)] / np.outer(norms[used], norms[used])
        factor, failed = lapack.dpotrf(unit)
        if failed or lapack.dpocon(factor, np.abs(unit).sum(axis=0).max())[0] < 1 / GRAM_CONDITION:
            return None
        target = solve_triangular(factor, self.cross[0, used] / norms[used, None], trans="T")
        rest = self.squares[0] - np.square(target).sum(axis=0)
        if (rest < self.squares[0] / GRAM_CONDITION).any():
            return None
        matrix = np.zeros((len(used), len(gram)))
        matrix[:, used] = factor * norms[used]
        return Root(self.origin, self.y_origin, float(self.count[0]), matrix, target, rest)


@dataclass(frozen=True)
class Root:
    """With Z̄ = QR: the upper trapezoid R, QᵀȲ, and the squares of the rest of Ȳ. It is as accurate as the rows."""

    origin: Floats
    y_origin: Floats
    count: float
    matrix: Floats  # (r, 1 + p)
    target: Floats  # (r, targets)
    rest: Floats  # (targets,)

    def triangular(self) -> "Root":
        """The same sums from at most 1 + p rows, when `matrix` holds any number."""
        width = self.matrix.shape[1]
        both = np.asarray(np.linalg.qr(np.hstack([self.matrix, self.target]), mode="r"))
        rest = self.rest + np.square(both[width:, width:]).sum(axis=0)
        return replace(self, matrix=both[:width, :width], target=both[:width, width:], rest=rest)

    def moved(self, origin: Floats, y_origin: Floats) -> "Root":
        first = self.matrix[:, :1]
        matrix = self.matrix + first * np.append(0, self.origin - origin)
        return Root(origin, y_origin, self.count, matrix, self.target + first * (self.y_origin - y_origin), self.rest)

    def about_zero(self) -> "Root":
        return self.moved(np.zeros_like(self.origin), np.zeros_like(self.y_origin))

    def __add__(self, other: "Root") -> "Root":
        kept, moved = (self, other) if self.count >= other.count else (other, self)
        moved = moved.moved(kept.origin, kept.y_origin)
        matrix, target = np.vstack([kept.matrix, moved.matrix]), np.vstack([kept.target, moved.target])
        return Root(
            kept.origin, kept.y_origin, kept.count + moved.count, matrix, target, kept.rest + moved.rest
        ).triangular()

    def scatter(self) -> Scatter:
        squares = np.square(self.target).sum(axis=0) + self.rest
        gram, cross = self.matrix.T @ self.matrix, self.matrix.T @ self.target
        return Scatter(self.origin, self.y_origin, np.array([self.count]), gram[None], cross[None], squares[None])
