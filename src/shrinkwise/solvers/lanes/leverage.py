"""The hat matrix at a solution: its trace is the dof, and its diagonal gives approximate leave-one-out.

Near a solution only the weights off their corners move. With H the loss's Hessian and P the penalty's over those,
the hat matrix is Z(H + P)⁻¹ZᵀD, where D holds the rows' curvatures.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from shrinkwise.arrays import Floats, Indices
from shrinkwise.designs.rows import Rows
from shrinkwise.kernels.certificate import HIGH, L1, L2, LOW
from shrinkwise.problem.problem import Problem
from shrinkwise.solvers.lanes.group_newton import group_curvature
from shrinkwise.solvers.lanes.tables import Layout, Tables
from shrinkwise.solvers.passes import design_for, predictor
from shrinkwise.solvers.trace import LARGEST_EXACT


@dataclass(frozen=True)
class Moving:
    """The weights that can move at one solution, among the slots j·outputs + c of its columns."""

    columns: Indices  # the terms with a moving or nonzero weight
    weights: Floats  # (outputs, 1 + columns), about the origin
    slots: Indices
    layout: Layout
    strength: float

    @staticmethod
    def at(tables: Tables, strength: float, weights: Floats) -> "Moving":
        """`weights` are (outputs, 1 + terms)."""
        table = tables.all[0]
        inside = (table[LOW] < weights) & (weights < table[HIGH]) & ((weights != 0) | (strength * table[L1] == 0))
        used = (inside | (weights != 0)).any(axis=0)
        used[0] = True
        columns = np.flatnonzero(used)
        layout = Layout(columns, len(weights), table[:, columns.repeat(len(weights))], np.zeros(0, np.int64))
        return Moving(columns[1:] - 1, weights[:, columns], np.flatnonzero(inside[:, columns].T), layout, strength)

    @property
    def can_be_factored(self) -> bool:
        return len(self.slots) <= LARGEST_EXACT

    @property
    def is_scattered(self) -> bool:
        """Whether so few classes of each term move that the Hessian is best formed for those alone."""
        return len(self.weights) > 1 and 0 < 2 * len(self.slots) <= self.weights.size

    def _factored(self, hessian: Floats, groups: Indices | None) -> tuple[Indices, Floats, Floats]:
        """An independent set of the moving slots, and over those P and the lower triangular B with BᵀB = (H + P)⁻¹.

        A diagonal P is a vector.
        """
        slots, table = self.slots, self.layout.table.take(self.slots, axis=1)
        system = hessian.copy() if len(slots) == len(hessian) else hessian.take(slots, axis=0).take(slots, axis=1)
        if groups is None:
            penalty = self.strength * table[L2]
            system.flat[:: len(slots) + 1] += penalty
        else:
            labels = groups[self.layout.columns].repeat(self.layout.outputs)[slots]
            penalty = group_curvature(self.strength * table[L1], labels, self.weights.T.ravel()[slots])[1]
            system += penalty
        sizes = np.sqrt(system.diagonal()) + 1e-300
        if not system.diagonal().any():
            return slots[:0], np.zeros(0), np.zeros((0, 0))
        system /= sizes
        system /= sizes[:, None]
        # Adding the same to each class's intercept changes nothing. Holding the first spares the slow pivoting route.
        if self.layout.outputs > 1 and self.layout.outputs - 1 in slots[: self.layout.outputs]:
            system[0] = system[:, 0] = 0
            system[0, 0], sizes[0] = 1, np.inf
        factor, failed = lapack.dpotrf(system.T)
        if failed or factor.diagonal().min() < 1e-3:
            factor, order, rank, _ = lapack.dpstrf(system.T, tol=1e-12)
            kept, factor = order[:rank] - 1, np.triu(factor[:rank, :rank])
            slots, sizes, penalty = slots[kept], sizes[kept], penalty[kept if groups is None else np.ix_(kept, kept)]
        inverse = lapack.dtrtri(factor, overwrite_c=True)[0].T
        inverse /= sizes
        return slots, penalty, inverse

    def dof(self, hessian: Floats, groups: Indices | None) -> float:
        """The trace of (H + P)⁻¹H, which is the rank less that of (H + P)⁻¹P."""
        _, penalty, inverse = self._factored(hessian, groups)
        diagonal = np.einsum("ij,ij->j", inverse, inverse)
        shrunk = diagonal @ penalty if penalty.ndim == 1 else np.vdot(inverse @ penalty, inverse)
        return np.count_nonzero(inverse.diagonal()) - float(shrunk)

    def inverse_root(self, hessian: Floats, groups: Indices | None) -> Floats:
        """B, over all slots."""
        slots, _, inverse = self._factored(hessian, groups)
        root = np.zeros((len(slots), self.weights.size))
        root[:, slots] = inverse
        return root

    def left_out_predictor(self, problem: Problem, rows: Rows, root: Floats) -> Floats:
        """η (outputs, rows) after one Newton step away from each row: η − Q(I − DQ)⁻¹r, with Q = z(H + P)⁻¹zᵀ."""
        family, design, outputs = problem.family, design_for(problem, rows, self.columns), len(self.weights)
        eta = predictor(design, self.weights, rows.offset)
        mean = family.mean(eta)
        variance, residual = family.variance(mean) * rows.row_weights, (rows.y_by_output - mean) * rows.row_weights
        if not len(root):
            return eta
        images = predictor(design, root.reshape(len(root), -1, outputs).transpose(0, 2, 1), None)
        if not family.is_coupled:
            q = np.square(images).sum(axis=0)
            return eta - q * residual / np.maximum(1 - variance * q, 1e-12)
        q = images.transpose(2, 1, 0) @ images.transpose(2, 0, 1)
        curvature = variance.T[:, :, None] * (np.eye(outputs) - mean.T[:, None, :])
        return (
            eta - (q @ np.linalg.solve((1 + 1e-12) * np.eye(outputs) - curvature @ q, residual.T[..., None]))[..., 0].T
        )
