"""The hat matrix at a solution: its trace is the dof, and its diagonal gives approximate leave-one-out.

Near a solution only the weights off their corners move. With H the loss's Hessian and P the penalty's over those,
the hat matrix is Z(H + P)⁻¹ZᵀD, where D holds the rows' curvatures.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from shrinkwise.arrays import Floats, Indices
from shrinkwise.designs.rows import Rows
from shrinkwise.kernels.certificate import HIGH, L1, L2, LOW
from shrinkwise.problem.problem import Problem
from shrinkwise.solvers.lanes.group_newton import group_curvature
from shrinkwise.solvers.lanes.tables import Layout, Tables
from shrinkwise.solvers.passes import chosen_columns, design_for, has_few_pairs, predictor, predictor_on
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
        rank = np.count_nonzero(inverse.diagonal())
        if penalty.ndim == 1:
            return rank - float(np.einsum("ij,ij->j", inverse, inverse) @ penalty)
        half = lapack.dlauum(inverse.T, overwrite_c=True)[0].T
        return rank - float(2 * np.vdot(half, penalty) - half.diagonal() @ penalty.diagonal())

    def inverse(self, hessian: Floats, groups: Indices | None) -> "Inverse":
        slots, _, triangle = self._factored(hessian, groups)
        return Inverse(slots, triangle, *self.weights.shape)

    def left_out_predictor(self, problem: Problem, rows: Rows, inverse: "Inverse") -> Floats:
        """η (outputs, rows) after one Newton step away from each row: η − Q(I − DQ)⁻¹r, with Q = z(H + P)⁻¹zᵀ."""
        family, outputs = problem.family, len(self.weights)
        eta = predictor_on(problem, rows, self.columns, self.weights)
        mean = family.mean(eta)
        variance, residual = family.variance(mean) * rows.row_weights, (rows.y_by_output - mean) * rows.row_weights
        if not len(inverse.slots):
            return eta
        q = inverse.forms(problem, rows, self.columns)
        if not family.is_coupled:
            return eta - q[:, 0, 0] * residual / np.maximum(1 - variance * q[:, 0, 0], 1e-12)
        curvature = variance.T[:, :, None] * (np.eye(outputs) - mean.T[:, None, :])
        return (
            eta - (q @ np.linalg.solve((1 + 1e-12) * np.eye(outputs) - curvature @ q, residual.T[..., None]))[..., 0].T
        )


@dataclass(frozen=True)
class Inverse:
    """(H + P)⁻¹ = BᵀB."""

    slots: Indices
    triangle: Floats  # B, over those
    outputs: int
    width: int  # 1 + columns

    @cached_property
    def _by_column(self) -> Floats:
        """(width, width, outputs²)."""
        matrix = lapack.dlauum(self.triangle.T)[0].T
        matrix += np.tril(matrix, -1).T
        if not np.array_equal(self.slots, np.arange(self.width * self.outputs)):
            matrix, part = np.zeros((self.width * self.outputs,) * 2), matrix
            matrix[np.ix_(self.slots, self.slots)] = part
        by_column = matrix.reshape(self.width, self.outputs, self.width, self.outputs).swapaxes(1, 2)
        return np.ascontiguousarray(by_column).reshape(self.width, self.width, -1)

    @cached_property
    def _as_weights(self) -> Floats:
        """B's rows, as (rows, outputs, width)."""
        root = np.zeros((len(self.slots), self.width * self.outputs))
        root[:, self.slots] = self.triangle
        return root.reshape(len(root), -1, self.outputs).swapaxes(1, 2)

    def forms(self, problem: Problem, rows: Rows, columns: Indices) -> Floats:
        """Q for each row, as (rows, outputs, outputs)."""
        outputs = self.outputs
        if has_few_pairs(rows) and self.width * outputs <= min(4 * len(self.slots), 2 * LARGEST_EXACT):
            from shrinkwise.kernels.row_pairs import add_forms

            halves = np.zeros((len(rows.y), outputs, outputs))
            add_forms(chosen_columns(problem, rows, columns), self._by_column, halves.reshape(len(halves), -1))
            return halves + halves.swapaxes(1, 2)
        images = predictor(design_for(problem, rows, columns), self._as_weights, None)
        if outputs == 1:
            return np.einsum("kci,kci->ic", images, images)[..., None]
        return images.transpose(2, 1, 0) @ images.transpose(2, 0, 1)
