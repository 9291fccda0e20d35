"""The spectrum from the rows' side, for more terms than rows: an eigendecomposition of ZZᵀ."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import orth
from scipy.linalg.blas import dgemm

from shrinkwise.arrays import Floats
from shrinkwise.designs.rows import Rows
from shrinkwise.designs.storage import Design, shares
from shrinkwise.designs.sums import EPS, GRAM_CONDITION
from shrinkwise.problem.problem import Problem
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers.ridge.coordinates import Directions, split_directions
from shrinkwise.solvers.ridge.spectrum import Spectrum
from shrinkwise.solvers.solver import Coefs, Fits
from shrinkwise.solvers.trace import Product


@dataclass(frozen=True)
class RowSpace:
    """The weighted design with the intercept and the free terms projected out, as products with it."""

    design: Design
    root_weights: Floats  # (n,)
    held_scales: Floats  # (terms,): P's diagonal, zero for the other terms
    free_left: Floats  # Q, (n, f)
    free_basis: Floats  # (f, 1 + terms): the weights that give Q's columns
    origin: Floats
    y_origin: Floats
    target: Floats  # (targets, n): weighted, about y_origin
    null: Floats  # (targets,)

    @staticmethod
    def of(problem: Problem, rows: Rows, scales: Floats, usable: Floats) -> "RowSpace":
        free, held = split_directions(problem.omega, scales, usable)
        design, root_weights = rows.centred if problem.intercept else rows.design, np.sqrt(rows.row_weights)
        free_left, free_basis = _free_basis(problem, design, root_weights, free)
        y_origin = rows.y_spread().mean[0] * problem.intercept
        target = (rows.response - y_origin).T * root_weights
        origin, held_scales = rows.origin * problem.intercept, held.lift(np.ones((1, held.count)))[0]
        return RowSpace(
            design,
            root_weights,
            held_scales,
            free_left,
            free_basis,
            origin,
            y_origin,
            target,
            np.vecdot(target, target),
        )

    def project(self, vectors: Floats) -> Floats:
        return vectors - (vectors @ self.free_left) @ self.free_left.T

    def held_coordinates(self, duals: Floats) -> Floats:
        """u = Z̃ᵀα, from (k, n) to (k, terms)."""
        coordinates = self.design.correlate(duals * self.root_weights)
        coordinates *= self.held_scales
        return coordinates

    def fitted(self, coordinates: Floats) -> Floats:
        """Z̃u."""
        return self.project(self.design.times(coordinates * self.held_scales) * self.root_weights)

    @property
    def smaller_gram(self) -> tuple[Product, int]:
        """Products with Z̃Z̃ᵀ or with Z̃ᵀZ̃, and its side."""
        n, p = self.design.shape
        if n <= p:
            return lambda duals: self.fitted(self.held_coordinates(self.project(duals))), n
        return lambda coordinates: self.held_coordinates(self.fitted(coordinates)), p

    def kernel(self, workers: Workers) -> tuple[Floats, float]:
        return kernel_of(self.design, self.held_scales, self.root_weights, self.free_left, workers)

    @cached_property
    def _overlap(self) -> Floats:
        return self.design.correlate(self.free_left.T * self.root_weights)

    def weights(self, free_part: Floats, coordinates: Floats) -> Floats:
        """The weights (k, 1 + terms) whose fitted values are Q·free_part + Z̃·coordinates."""
        weights = np.zeros((len(coordinates), 1 + len(self.held_scales)))
        np.multiply(coordinates, self.held_scales, out=weights[:, 1:])
        used = np.flatnonzero(self.free_basis.any(axis=0))
        weights[:, used] += (free_part - weights[:, 1:] @ self._overlap.T) @ self.free_basis[:, used]
        return weights

    def coefs(self, coordinates: Floats) -> Coefs:
        """For one target, with the free terms at their best."""
        weights = self.weights(self.target @ self.free_left, coordinates)
        return Coefs.about(self.origin, self.y_origin, np.arange(coordinates.shape[1]), weights[:, None])

    def misfits(self, coordinates: Floats) -> Floats:
        return self.project(self.target) - self.fitted(coordinates)

    def fits(self, lambdas: Floats, coordinates: Floats, misfits: Floats, dof: Floats, gaps: Floats) -> Fits:
        e_in = np.vecdot(misfits, misfits) / np.vdot(self.root_weights, self.root_weights)
        measures = e_in, np.vecdot(coordinates, coordinates), dof, gaps
        return Fits(lambdas, self.coefs(coordinates), *(np.reshape(measure, (-1, 1)) for measure in measures))


def kernel_of(
    design: Design, scales: Floats, root_weights: Floats, free_left: Floats, workers: Workers
) -> tuple[Floats, float]:
    """Z̃Z̃ᵀ, and its largest entry before Q is projected out, which sets the size of its rounding errors."""
    n, p = design.shape
    parts = shares(p, min(workers.threads, max(2 * p // n, 1)))
    products = workers.map(lambda part: design.columns(part).row_products(scales[part]), parts, n * design.stored)
    kernel = products.pop()
    while products:
        kernel += products.pop()
    if (root_weights != 1).any():
        kernel *= root_weights
        kernel *= root_weights[:, None]
    largest = kernel.diagonal().max()
    if free_left.size:  # (I − QQᵀ)K(I − QQᵀ) = K − QSᵀ − SQᵀ
        image = kernel @ free_left
        both = free_left, image - free_left @ (free_left.T @ image) / 2
        kernel = dgemm(-1, np.hstack(both), np.hstack(both[::-1]), 1, kernel.T, trans_b=True, overwrite_c=True).T
    return kernel, largest


def _free_basis(problem: Problem, design: Design, root_weights: Floats, free: Directions) -> tuple[Floats, Floats]:
    unit = root_weights / np.linalg.norm(root_weights)
    left = unit[:, None][:, : int(problem.intercept)]
    basis = np.eye(left.shape[1], 1 + free.terms) / np.linalg.norm(root_weights)
    if not free.count:
        return left, basis
    columns = design.columns(free.columns).block() * free.scales * root_weights[:, None]
    overlap = left.T @ columns
    columns -= left @ overlap
    span = orth(columns / np.linalg.norm(columns, axis=0), rcond=1e-12)
    mix = np.linalg.pinv(span.T @ columns, rcond=0).T
    weights = np.hstack([np.zeros((len(mix), 1)), free.lift(mix)]) - (mix @ overlap.T) @ basis
    return np.hstack([left, span]), np.vstack([basis, weights])


@dataclass(frozen=True)
class WideSpectrum(Spectrum):
    space: RowSpace
    left: Floats  # Uᵀ, (r, n)
    kernel: Floats  # Z̃Z̃ᵀ

    def row_bases(self, rows: Rows) -> tuple[Floats, Floats]:
        return self.space.free_left.T, self.left

    def weights(self, free_part: Floats, part: Floats) -> Floats:
        return self.space.weights(free_part, self.space.held_coordinates((part / self.squares) @ self.left))

    def suboptimality(self, lambdas: Floats, weights: Floats) -> Floats:
        # For u = Z̃ᵀα, primal less dual is ‖y − Kα − λα‖² within the range of K.
        parts = self.projections / (self.squares + lambdas[:, None])[:, None]
        duals = parts.reshape(len(lambdas) * len(self.rest), len(self.squares)) @ self.left
        misfit = (duals @ self.kernel).reshape(len(lambdas), len(self.rest), -1)
        misfit += lambdas[:, None, None] * duals.reshape(misfit.shape) - self.projections @ self.left
        return np.vecdot(misfit, misfit)


def from_kernel(problem: Problem, rows: Rows, scales: Floats, usable: Floats, workers: Workers) -> WideSpectrum | None:
    """None where the kernel matrix has lost digits and the rows are dense, so that an SVD of them can be had."""
    space = RowSpace.of(problem, rows, scales, usable)
    n, design = rows.shape[0], space.design
    kernel, largest = space.kernel(workers)
    with workers.blas(10 * n**3):
        values, vectors = np.linalg.eigh(kernel)
    largest, free_rank = max(largest, values[-1]), space.free_left.shape[1]
    values, left = values[free_rank:], vectors.T[free_rank:]
    null = values <= 1e-13 * largest
    if not design.is_sparse:
        weak = values <= largest / GRAM_CONDITION
        images = space.held_coordinates(space.project(left[null])) if null.any() else np.zeros(1)
        if (weak & ~null).any() or np.square(images).sum(axis=-1).max() > 1e-24 * largest:
            return None
    values, left = values[~null], space.project(left[~null])
    projections, free_projections = space.target @ left.T, space.target @ space.free_left
    rest = np.square(space.project(space.target) - projections @ left).sum(axis=1)
    noise = EPS * largest / values.min(initial=np.inf) + EPS
    return WideSpectrum(
        float(rows.row_weights.sum()),
        n,
        scales,
        space.origin,
        space.y_origin,
        values,
        projections,
        free_projections,
        rest,
        space.null,
        noise,
        space,
        left,
        kernel,
    )
