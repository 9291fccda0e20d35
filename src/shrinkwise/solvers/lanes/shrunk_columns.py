"""The dof of a fit with more weights than rows, or than can be factored.

Let B be the columns under a ridge, each over that ridge's root, weighted by a root of the rows' curvature, and with the
intercepts projected out. Their share of the dof is the trace of BBᵀ(BBᵀ + I)⁻¹, or of BᵀB(BᵀB + I)⁻¹.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.designs.rows import Rows
from shrinkwise.designs.storage import Design
from shrinkwise.kernels.certificate import L2
from shrinkwise.kernels.newton_rules import LEAST_VARIANCE
from shrinkwise.problem.problem import Problem
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers.lanes.leverage import Moving
from shrinkwise.solvers.passes import design_for, predictor
from shrinkwise.solvers.ridge.direct import inverse_root
from shrinkwise.solvers.ridge.wide import kernel_of
from shrinkwise.solvers.trace import hat_traces

TRACE_CONDITION = 1e13  # at which each eigenvalue still adds to the trace within 0.001


@dataclass(frozen=True)
class ShrunkColumns:
    design: Design
    scales: Floats  # (outputs, columns), zero for a weight that is not shrunk
    roots: Floats  # (outputs, rows): of the variance, times the row's weight
    mean: Floats
    intercept: bool
    free: int  # the dof of the other weights, were they independent

    @staticmethod
    def of(moving: Moving, problem: Problem, rows: Rows) -> "ShrunkColumns":
        ridge = np.zeros(moving.weights.size)
        ridge[moving.slots] = moving.strength * moving.layout.table[L2, moving.slots]
        scale = np.divide(1, np.sqrt(ridge), out=np.zeros_like(ridge), where=ridge > 0)
        design = design_for(problem, rows, moving.columns)
        mean = problem.family.mean(predictor(design, moving.weights, rows.offset))
        roots = np.sqrt((problem.family.variance(mean) + LEAST_VARIANCE) * rows.row_weights)
        free = len(moving.slots) - int(np.count_nonzero(scale)) - problem.family.is_coupled * problem.intercept
        return ShrunkColumns(design, moving.layout.by_column(scale)[:, 1:].copy(), roots, mean, problem.intercept, free)

    @property
    def has_kernel(self) -> bool:
        return len(self.scales) == 1 and self.free == self.intercept

    def exact_dof(self, workers: Workers) -> float | None:
        """None where the kernel matrix has lost digits."""
        free_left = (self.roots / np.linalg.norm(self.roots))[: self.intercept].T
        kernel, largest = kernel_of(self.design, self.scales[0], self.roots[0], free_left, workers)
        root = inverse_root(kernel, largest, 1.0, workers, TRACE_CONDITION)
        return None if root is None else self.free + len(root) - float(np.vdot(root.T, root.T))

    @cached_property
    def _intercepts_inverse(self) -> Floats:
        """Of their Hessian. The first of many classes is held, since adding the same to each changes nothing."""
        variance, held = self.roots**2, int(len(self.roots) > 1)
        hessian = (np.diag(variance.sum(axis=1)) - held * variance @ self.mean.T)[held:, held:]
        return np.pad(np.linalg.pinv(hessian, hermitian=True), (held, 0)) * self.intercept

    def _weighted(self, eta: Floats) -> Floats:
        """R·η, where RᵀR is a row's curvature, diag(variance) − variance·meanᵀ."""
        return self.roots * (eta - (eta * self.mean).sum(axis=1, keepdims=True) if len(self.roots) > 1 else eta)

    def _pulls(self, images: Floats) -> Floats:
        """Rᵀ·images."""
        pulls = images * self.roots
        return pulls - self.mean * pulls.sum(axis=1, keepdims=True) if len(self.roots) > 1 else pulls

    def _project(self, images: Floats) -> Floats:
        return images - self._weighted((self._pulls(images).sum(axis=2) @ self._intercepts_inverse)[..., None])

    def _image(self, weights: Floats) -> Floats:
        scaled = (weights.reshape(-1, *self.scales.shape) * self.scales).reshape(-1, self.scales.shape[1])
        eta = self.design.times(scaled).reshape(-1, *self.roots.shape)
        return self._project(self._weighted(eta)).reshape(len(weights), -1)

    def _correlations(self, images: Floats) -> Floats:
        pulls = self._pulls(self._project(images.reshape(-1, *self.roots.shape)))
        products = self.design.correlate(pulls.reshape(-1, pulls.shape[-1]))
        return (products.reshape(-1, *self.scales.shape) * self.scales).reshape(len(images), -1)

    def estimated_dof(self) -> float:
        """It leaves out what the free terms and the groups' shapes change."""
        if not self.scales.any():
            return float(self.free)
        is_wide = self.roots.size < self.scales.size
        first, second = (self._correlations, self._image) if is_wide else (self._image, self._correlations)
        [shrunk] = hat_traces(
            lambda vectors: second(first(vectors)), min(self.roots.size, self.scales.size), np.ones(1)
        )
        return min(self.free + float(shrunk), self.roots.shape[1] * max(len(self.roots) - 1, 1))
