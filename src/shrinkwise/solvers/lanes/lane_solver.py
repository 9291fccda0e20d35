"""What the path-following solvers share: from each lane's weights to the results that the driver takes."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from shrinkwise.arrays import Floats, Indices
from shrinkwise.designs.rows import Rows
from shrinkwise.designs.sums import Scatter
from shrinkwise.errors import InputError
from shrinkwise.kernels.certificate import HIGH, L2, LOW, NORM
from shrinkwise.kernels.newton_rules import POLISHED_GAP
from shrinkwise.problem.problem import Problem
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers import passes
from shrinkwise.solvers.choice import is_sparse
from shrinkwise.solvers.lanes.lane_path import LanePath
from shrinkwise.solvers.lanes.leverage import Moving
from shrinkwise.solvers.lanes.refits import Refit, refitted
from shrinkwise.solvers.lanes.tables import Tables, centre_classes
from shrinkwise.solvers.solver import Coefs, Fits, Scorer, Solved, Solver, Span
from shrinkwise.solvers.trace import ESTIMATE_NOTE, LARGEST_EXACT, LARGEST_FOR_ONE_SOLVE

WAYPOINT_GAP = 1e-3  # of a solution that only starts the next. At 0.1, skewed counts can start too far off


class LaneSolver(Solver):
    # Warm starts come from a λ at most this factor away; more are solved on the way where the grid is coarser.
    stride = 0.0
    gives_dof_of_any_fit = True
    y_origin: float = 0.0
    tables: Tables
    weights: Floats  # (lanes,): N
    _last_strength: float | None = None
    polishing = False
    is_on_the_way = False

    def __init__(self, problem: Problem, workers: Workers) -> None:
        super().__init__(problem, workers)
        self._solved_so_far: list[tuple[Floats, list[LanePath]]] = []

    @abstractmethod
    def null_gradient(self) -> Floats:
        """(outputs, terms): minus the gradient of lane 0's loss when only the free terms are fitted."""

    @abstractmethod
    def follow(self, strengths: Floats) -> list[LanePath]: ...

    @abstractmethod
    def resume(self, strength: Floats, start: Floats) -> LanePath:
        """Lane 0 at one strength, from the weights `start` (outputs, 1 + terms)."""

    @abstractmethod
    def refit(self, wanted: list[Refit]) -> list[LanePath | None]:
        """None for a fit that has no finite optimum."""

    @property
    def tol(self) -> float:
        return min(self.path_tol, POLISHED_GAP) if self.polishing else self.path_tol

    @property
    def path_tol(self) -> float:
        return max(self.problem.tol, WAYPOINT_GAP * self.is_on_the_way)

    def needs_polish(self, fit: Fits) -> bool:
        return not self.problem.family.is_quadratic or fit.gaps[0, 0] > POLISHED_GAP

    def polished(self, fit: Fits) -> Fits:
        if not self.needs_polish(fit):
            return fit
        self.polishing = True
        try:
            path = self.resume(self._strengths(fit.lambdas), self.about_origin(fit.coefs)[0])
        finally:
            self.polishing = False
        return self.fits_of(fit.lambdas, path)

    def test_sums(self) -> Scatter | None:
        return None

    @property
    def weight(self) -> float:
        return float(self.weights[0])

    @property
    def scales(self) -> Floats:
        return self.tables.scales

    @property
    def sds(self) -> Floats:
        return self.tables.sds

    @cached_property
    def top_strength(self) -> float:
        """Where the first weight leaves zero or, for a smooth penalty, where all have nearly vanished."""
        if self.problem.omega.is_smooth:
            return 10 * float(self._stiffness.sum())
        return float(self.tables.pressures(0, self.null_gradient()).max(initial=0))

    @cached_property
    def _stiffness(self) -> Floats:
        """Hⱼⱼ/l2ⱼ: the strength that would halve each weight, were it alone."""
        table = self.tables.all[0]
        held = (table[L2] > 0) & (table[LOW] < table[HIGH])
        norms = table[NORM, 0] * np.append(1, self.sds) if self.problem.intercept else table[NORM]
        return norms[held] ** 2 / table[L2, held] if held.any() else np.ones(1)

    def span(self) -> Span:
        top, (n, p) = self.top_strength / self.tables.per_lambda, self.problem.source.shape
        if not self.problem.omega.is_smooth:
            return Span.below(top, can_interpolate=min(self.weight, n) <= p)
        low = 1e-4 * self._stiffness.min() * max(p / self.weight, 1) / self.tables.per_lambda
        return Span(top, low, 1e6 * top, 1e-5 * low)

    def _strengths(self, lambdas: Floats) -> Floats:
        """A positive one is kept from underflowing, at a size that is still far below rounding."""
        return np.maximum(lambdas * self.tables.per_lambda, 1e-40 * self.top_strength * (lambdas > 0))

    def _with_waypoints(self, strengths: Floats) -> tuple[Floats, Indices]:
        """The strengths to solve, and where the wanted ones are among them."""
        top = self.top_strength or 1.0
        before = np.minimum(np.append(self._last_strength or top, strengths[:-1]), top)
        # The way to λ = 0 passes close by it, so that a rank-deficient lasso ends at its least Ω.
        far = (strengths < self.stride * before) | (strengths == 0)
        self._last_strength = max(strengths[-1], 1e-9 * top)
        if not far.any():
            return strengths, np.arange(len(strengths))
        parts = []
        for start, end, is_far in zip(before, strengths, far, strict=True):
            way = []
            while is_far and (start := start * (self.stride if start > 1e-3 * top else self.stride / 8)) > max(
                end, 1e-9 * top
            ):
                way.append(start)
            parts.append([*way, 1e-9 * top, end] if end == 0 and not self.problem.omega.is_smooth else [*way, end])
        return np.concatenate(parts), np.cumsum([len(part) for part in parts]) - 1

    def solve(self, lambdas: Floats) -> Solved:
        paths = self.paths(lambdas)
        if self.problem.is_relaxed:
            self._solved_so_far.append((lambdas, [path[np.arange(len(lambdas))] for path in paths]))
        return self._solved(lambdas, paths)

    def solve_with_refits(self, lambdas: Floats) -> tuple[Solved, Solved]:
        """The solutions, and the unpenalized fits of their terms."""
        known = np.concatenate([np.zeros(0), *(some for some, _ in self._solved_so_far)])
        if np.array_equal(known[order := np.argsort(-known)], lambdas):
            paths = [
                LanePath.join(lane)[order] for lane in zip(*(paths for _, paths in self._solved_so_far), strict=True)
            ]
        else:
            paths = self.paths(lambdas)
        self.workers.progress.stage("Refitting")
        n = self.problem.source.shape[0]
        refits = refitted(paths, self.tables, np.minimum(n, self.weights / self.weight * n + 0.5), self.refit)
        return self._solved(lambdas, paths), self._solved(lambdas, refits)

    def paths(self, lambdas: Floats) -> list[LanePath]:
        strengths, wanted = self._with_waypoints(self._strengths(lambdas))
        self.workers.progress.stage("Following the path", len(strengths) * len(self.weights))
        if self.problem.is_one_solve and len(strengths) > 1:
            self.is_on_the_way = True
            for waypoint in strengths[:-1, None]:
                self.follow(waypoint)
            self.is_on_the_way = False
            return self.follow(strengths[-1:])
        paths = self.follow(strengths)
        return [path[wanted] for path in paths] if len(wanted) < len(strengths) else paths

    def _solved(self, lambdas: Floats, paths: list[LanePath]) -> Solved:
        has_optimum = (lambdas > 0) | self.problem.family.is_quadratic
        fold_gap = max((float(path.gaps[has_optimum].max(initial=0)) for path in paths[1:]), default=0.0)
        return Solved(
            self.fits_of(lambdas, paths[0]), [self.coefs_of(path) for path in paths[1:]], fold_gap, self.test_sums()
        )

    def coefs_of(self, path: LanePath) -> Coefs:
        return Coefs.about(self._origin, self.y_origin, path.columns[1:] - 1, path.weights)

    @cached_property
    def _origin(self) -> Floats:
        return self.problem.origin

    def fits_of(self, lambdas: Floats, path: LanePath) -> Fits:
        problem, coefs = self.problem, self.coefs_of(path)
        if problem.family.is_coupled:
            self._centre_classes(lambdas, coefs)
        weights = coefs.values[..., 1:]
        dof = np.full(len(lambdas), np.nan)
        if problem.omega.kind == "separable" and problem.omega.l1_ratio == 1 and not problem.family.is_coupled:
            inside = weights != 0
            if problem.bounds:
                inside &= (weights > problem.bounds[0][coefs.columns]) & (weights < problem.bounds[1][coefs.columns])
            dof = inside.sum(axis=(1, 2)) + float(problem.intercept)
        measures = (path.losses / (self.tables.per_lambda * self.weight), self.omega_of(coefs), dof, path.gaps)
        return Fits(lambdas, coefs, *(measure[:, None] for measure in measures))

    def omega_of(self, coefs: Coefs) -> Floats:
        standardized = coefs.values[..., 1:] * self.scales[coefs.columns]
        return self.problem.omega.value(standardized, coefs.columns, self.tables.y_scales[0])

    def about_origin(self, coefs: Coefs) -> Floats:
        """The inverse of `coefs_of`, as (λ, outputs, 1 + terms)."""
        weights = coefs.over(np.arange(len(self._origin))).copy()
        weights[..., 0] += weights[..., 1:] @ self._origin - self.y_origin
        return weights

    def hessian(self, moving: Moving) -> Floats:
        if moving.is_scattered:
            return passes.hessian_of_slots(self.problem, moving.weights, moving.columns, moving.slots, self.workers)
        return passes.hessian(self.problem, moving.weights, moving.columns, 0, self.workers)

    def _moving(self, fits: Fits, row: int) -> Moving:
        weights = self.about_origin(fits.coefs[row : row + 1])[0]
        weights[:, 0] += self.y_origin
        return Moving.at(self.tables, fits.lambdas[row] * self.tables.per_lambda, weights)

    def dof_flops(self, fits: Fits) -> float:
        sizes = np.count_nonzero(fits.coefs.values[np.isnan(fits.dof[:, 0])], axis=(1, 2)).astype(float)
        return float((sizes**2 * (self.hessian_rows + sizes)).sum())

    def dof(self, fits: Fits) -> Floats:
        problem, rows, groups = self.problem, self.problem.source, self.tables.groups
        largest = LARGEST_FOR_ONE_SOLVE if problem.is_one_solve and is_sparse(rows) else LARGEST_EXACT

        def trace(row: int) -> float:
            moving = self._moving(fits, row)
            slots, n = len(moving.slots), rows.shape[0]
            is_factored = moving.can_be_factored and (slots <= largest or not problem.is_smooth)
            if isinstance(rows, Rows) and (slots > 1.5 * n or not is_factored):
                from shrinkwise.solvers.lanes.shrunk_columns import ShrunkColumns  # which loads the ridge solvers

                columns = ShrunkColumns.of(moving, problem, rows)
                has_kernel = columns.has_kernel and (is_factored or n <= LARGEST_FOR_ONE_SOLVE)
                if has_kernel and (dof := columns.exact_dof(self.workers)) is not None:
                    return dof
                if not is_factored:
                    self.notes.append(ESTIMATE_NOTE)
                    return columns.estimated_dof()
            hessian = self.hessian(moving)
            with self.workers.blas(slots**3):
                return moving.dof(hessian, groups)

        dof, missing = fits.dof.copy(), np.flatnonzero(np.isnan(fits.dof[:, 0]))
        dof[missing, 0] = self.workers.map(trace, missing.tolist(), self.dof_flops(fits) / len(fits.lambdas))
        return dof

    def leave_one_out(self, fits: Fits, score: Scorer) -> Any:
        """Approximate: one Newton step from the full fit, on its active set."""
        problem = self.problem  # a pass may be sent to a cluster, where the solver cannot go

        def tally(row: int) -> Any:
            moving = self._moving(fits, row)
            if not moving.can_be_factored:
                raise InputError(
                    f"cv='alo' takes up to {LARGEST_EXACT:,} active weights, not {len(moving.slots):,}. Use cv=10."
                )
            inverse = moving.inverse(self.hessian(moving), self.tables.groups)
            self.workers.tick(1)
            return self.problem.source.reduce(
                lambda rows: score(rows, moving.left_out_predictor(problem, rows, inverse)[None]),
                self.workers,
                len(inverse.slots),
            )

        self.workers.progress.stage("Leaving one out", len(fits.lambdas))
        tallies = self.workers.map(
            tally, range(len(fits.lambdas)), self.problem.source.shape[0] * fits.coefs.values.size
        )
        return type(tallies[0]).join(tallies)

    def _centre_classes(self, lambdas: Floats, coefs: Coefs) -> None:
        """Adding the same to each class's unpenalized weight changes nothing, so they are reported with sum zero."""
        omega = self.problem.omega
        free = np.append(True, omega.weights[coefs.columns] == 0)
        free = free | ((lambdas == 0) & (omega.is_smooth or omega.kind == "groups"))[:, None, None]
        centre_classes(self.tables.all[0], coefs.values, np.append(0, 1 + coefs.columns), free)
