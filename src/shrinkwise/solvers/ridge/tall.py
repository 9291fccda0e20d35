"""The spectrum from the columns' side: by an eigendecomposition of ZᵀZ where that is accurate, else by an SVD of R."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, svd

from shrinkwise.arrays import Floats
from shrinkwise.designs.rows import Rows
from shrinkwise.designs.sums import EPS, GRAM_CONDITION, Root, Scatter
from shrinkwise.problem.problem import Problem
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers.ridge.coordinates import Directions, split_directions
from shrinkwise.solvers.ridge.spectrum import Spectrum


@dataclass(frozen=True)
class TallSpectrum(Spectrum):
    # Weights over [1, Z − origin] whose fitted values are the columns of Q, (f, 1 + terms), and of U, (r, 1 + terms).
    free_basis: Floats
    basis: Floats
    columns_on_basis: Floats  # Z̄ᵀU, (1 + terms, r)

    def row_bases(self, rows: Rows) -> tuple[Floats, Floats]:
        both = np.vstack([self.free_basis, self.basis])
        image = (rows.centred if self.origin.any() else rows.design).times(both[:, 1:])
        image += both[:, :1]
        if rows.weights is not None:
            image *= np.sqrt(rows.weights)
        return image[: self.free_rank], image[self.free_rank :]

    def weights(self, free_part: Floats, part: Floats) -> Floats:
        return free_part @ self.free_basis + part @ self.basis

    def suboptimality(self, lambdas: Floats, weights: Floats) -> Floats:
        # For a quadratic, gᵀH⁻¹g is the gap at the best dual point. In U's coordinates H is diag((s² + λ)/s²).
        kept = (self.squares / (self.squares + lambdas[:, None]))[:, None]
        slope = (weights.reshape(-1, weights.shape[-1]) @ self.columns_on_basis).reshape(*weights.shape[:2], -1)
        slope -= kept * self.projections
        return np.vecdot(np.square(slope, out=slope), kept)


def _with_intercept(weights: Floats, mean: Floats) -> Floats:
    """Prepend the intercept that centres the fitted values of each row of `weights`."""
    return np.hstack([-(weights @ mean)[:, None], weights])


def _intercept_basis(problem: Problem, weight: float) -> Floats:
    return np.eye(int(problem.intercept), 1 + problem.source.shape[1]) / np.sqrt(weight)


def from_gram(
    problem: Problem, sums: Scatter, scales: Floats, image_norms: Callable[[Floats], Floats], workers: Workers
) -> TallSpectrum | None:
    """None where the Gram matrix has lost digits. `image_norms` measures weights' fitted values on the rows."""
    free, held = split_directions(problem.omega, scales, problem.usable(sums.spread())[0])
    sums = sums if problem.intercept else sums.about_zero()
    weight, raw = float(sums.weight[0]), sums.gram[0]
    mean = raw[0, 1:] / weight * problem.intercept
    free_basis = _intercept_basis(problem, weight)
    if free.count:
        directions = _with_intercept(free.lift(np.eye(free.count)), mean)
        directions /= np.sqrt(np.square(directions) @ raw.diagonal())[:, None]
        values, vectors = np.linalg.eigh(directions @ raw @ directions.T)
        if values[0] < 1e-4 * max(values[-1], 1):
            return None
        free_basis = np.vstack([free_basis, (vectors / np.sqrt(values)).T @ directions])
    overlap = free_basis @ raw[:, 1:]  # QᵀZ
    held_overlap = held.of(overlap)
    gram = held.of(held.of(raw[1:, 1:]).T)
    largest = gram.diagonal().max(initial=0)
    gram -= held_overlap.T @ held_overlap
    with workers.blas(10 * len(gram) ** 3):
        values, vectors = np.linalg.eigh(gram)
    largest = max(largest, values.max(initial=0))
    lifted = held.lift(vectors.T)
    basis = -(lifted @ overlap.T) @ free_basis
    basis[:, 1:] += lifted
    weak = values <= largest / GRAM_CONDITION
    if weak.any():
        # Only the rows can tell a true dependence, such as a full set of dummies, from a direction lost in rounding.
        if values[weak].max() > 1e-13 * largest:
            return None
        if (image_norms(basis[weak]) > 1e-12 * np.sqrt(np.square(basis[weak]) @ raw.diagonal())).any():
            return None
        values, basis = values[~weak], basis[~weak]
    basis /= np.sqrt(values)[:, None]
    cross = sums.cross[0].T
    projections, free_projections = cross @ basis.T, cross @ free_basis.T
    rest = sums.squares[0] - np.square(projections).sum(axis=1) - np.square(free_projections).sum(axis=1)
    if (rest < sums.squares[0] / GRAM_CONDITION).any():
        return None
    null = sums.squares[0] - problem.intercept * cross[:, 0] ** 2 / weight
    noise = EPS * largest / values.min(initial=np.inf) + EPS
    return TallSpectrum(
        weight,
        int(sums.count[0]),
        scales,
        sums.origin,
        sums.y_origin,
        values,
        projections,
        free_projections,
        rest,
        null,
        noise,
        free_basis,
        basis,
        raw @ basis.T,
    )


def from_root(problem: Problem, root: Root, scales: Floats, usable: Floats, workers: Workers) -> TallSpectrum:
    free, held = split_directions(problem.omega, scales, usable)
    weight = float(root.matrix[0, 0] ** 2)
    # A column is known to a few units in its last place, which for a large mean is much of its deviation.
    sizes = np.hypot(np.linalg.norm(root.matrix[:, 1:], axis=0), root.origin * np.sqrt(weight) / 30)
    root = root if problem.intercept else root.about_zero()
    skip = int(problem.intercept)  # R's first row is the intercept's, and the others are centred
    matrix, target = root.matrix[skip:, 1:], root.target[skip:]
    mean = root.matrix[0, 1:] / root.matrix[0, 0] * problem.intercept
    tolerance = 4 * EPS * (10 + np.sqrt(root.count) + len(scales))

    with workers.blas(20 * matrix.size * min(matrix.shape)):
        free_left, free_values, free_right, _ = _revealing_svd(free.of(matrix), _sizes_along(free, sizes), tolerance)
        free_weights = free.lift(free_right / free_values[:, None])
        overlap = free_left.T @ matrix
        left, values, right, condition = _revealing_svd(
            held.of(matrix - free_left @ overlap), _sizes_along(held, sizes), tolerance
        )
    lifted = held.lift(right / values[:, None])
    basis = _with_intercept(lifted - (lifted @ overlap.T) @ free_weights, mean)
    free_basis = np.vstack([_intercept_basis(problem, weight), _with_intercept(free_weights, mean)])
    projections, on_free = target.T @ left, target.T @ free_left
    rest = root.rest + np.square(target - left @ projections.T - free_left @ on_free.T).sum(axis=0)
    free_projections = np.hstack([root.target[:skip].T * np.sign(root.matrix[0, 0]), on_free])
    null = root.rest + np.square(target).sum(axis=0)
    columns_on_basis = np.vstack([np.zeros(len(values)), matrix.T @ left])
    return TallSpectrum(
        weight,
        int(root.count),
        scales,
        root.origin,
        root.y_origin,
        values**2,
        projections,
        free_projections,
        rest,
        null,
        EPS * condition,
        free_basis,
        basis,
        columns_on_basis,
    )


def _sizes_along(directions: Directions, sizes: Floats) -> Floats:
    scaled = sizes[directions.columns] * directions.scales
    return scaled if directions.rotation is None else np.linalg.norm(scaled[:, None] * directions.rotation, axis=0)


def _revealing_svd(matrix: Floats, sizes: Floats, tolerance: float) -> tuple[Floats, Floats, Floats, float]:
    """U, s, Vᵀ without the null directions, and the condition number. The columns' `sizes` do not affect the rank."""
    if not matrix.size:
        return np.zeros((len(matrix), 0)), np.zeros(0), np.zeros((0, matrix.shape[1])), 1.0
    graded = sizes.max() / sizes.min()
    sizes = sizes if graded > 30 else np.full(len(sizes), sizes.max())
    left, values, right = _svd(matrix / sizes)
    kept = values > tolerance * max(values[0], 1)
    left, values, right = left[:, kept], values[kept], right[kept]
    condition = float(values.max(initial=1) / values.min(initial=1))
    if graded <= 30 or not len(values):
        return left, values * sizes[0], right, condition
    # Put the sizes back. Jacobi rotations keep the digits of small singular values that the usual SVD drowns.
    restored = (values[:, None] * right * sizes).T
    if graded * condition < 1e7 and len(values) > 100:
        right, values, turn = _svd(restored)
        return left @ turn.T, values, right.T, condition
    values, right, turn, scaling, _, _ = lapack.dgejsv(restored, joba=2, jobr=0, jobp=0)
    return left @ turn, values * (scaling[0] / scaling[1]), right.T, condition


def _svd(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    try:
        return np.linalg.svd(matrix, full_matrices=False)
    except np.linalg.LinAlgError:  # divide and conquer fails on a few matrices that QR iteration solves
        return svd(matrix, full_matrices=False, lapack_driver="gesvd")
