"""What every solver gives to the selection driver."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkwise.arrays import Floats, Indices
from shrinkwise.designs.rows import Rows
from shrinkwise.designs.storage import Design
from shrinkwise.designs.sums import Scatter
from shrinkwise.errors import InputError
from shrinkwise.problem.problem import Problem
from shrinkwise.runtime.workers import Workers

# Takes rows and their held-out linear predictors (λ, outputs, rows), and gives a mergeable tally.
Scorer = Callable[[Rows, Floats], Any]


@dataclass(frozen=True)
class Coefs:
    """Weights along a path, in the user's units. Terms outside `columns` are zero at every λ."""

    columns: Indices  # ascending
    values: Floats  # (λ, outputs, 1 + columns), the intercept first

    @staticmethod
    def about(origin: Floats, y_origin: Floats | float, columns: Indices, values: Floats) -> "Coefs":
        """From weights that were fitted to shifted columns. `values` is taken over."""
        values[..., 0] += y_origin - values[..., 1:] @ origin[columns]
        return Coefs(columns, values)

    def over(self, columns: Indices) -> Floats:
        """`values` over a superset of the columns."""
        if len(columns) == len(self.columns):
            return self.values
        values = np.zeros((*self.values.shape[:-1], 1 + len(columns)))
        values[..., np.append(0, 1 + np.searchsorted(columns, self.columns))] = self.values
        return values

    @staticmethod
    def join(parts: Sequence["Coefs"], axis: int) -> "Coefs":
        columns = np.unique(np.concatenate([part.columns for part in parts]))
        return Coefs(columns, np.concatenate([part.over(columns) for part in parts], axis))

    def __getitem__(self, rows: Any) -> "Coefs":
        return Coefs(self.columns, self.values[rows])

    def nonzero(self) -> "Coefs":
        used = self.values[..., 1:].any(axis=(0, 1))
        return self if used.all() else Coefs(self.columns[used], self.values[..., np.append(True, used)])

    def predictor(self, design: Design, offset: Floats | None = None) -> Floats:
        """η as (λ, outputs, rows)."""
        used = design if len(self.columns) == design.shape[1] else design.columns(self.columns)
        count, outputs, width = self.values.shape
        eta = used.times(self.values.reshape(count * outputs, width)[:, 1:]).reshape(count, outputs, design.shape[0])
        eta += self.values[..., :1]
        return eta if offset is None else np.add(eta, offset.T, out=eta)


@dataclass(frozen=True)
class Fits:
    """Solutions on all rows. The four measures are (λ, targets)."""

    lambdas: Floats
    coefs: Coefs
    e_in: Floats
    omega: Floats
    dof: Floats
    gaps: Floats

    def __getitem__(self, rows: Any) -> "Fits":
        return Fits(
            self.lambdas[rows], self.coefs[rows], self.e_in[rows], self.omega[rows], self.dof[rows], self.gaps[rows]
        )

    def target(self, target: int) -> "Fits":
        if self.e_in.shape[1] == 1:
            return self
        measures = (measure[:, [target]] for measure in (self.e_in, self.omega, self.dof, self.gaps))
        return Fits(self.lambdas, self.coefs[:, [target]], *measures)

    @staticmethod
    def join(parts: Sequence["Fits"], axis: int) -> "Fits":
        """Along the λ (axis 0) or along the targets (axis 1)."""
        if len(parts) == 1:
            return parts[0]
        lambdas = np.concatenate([part.lambdas for part in parts]) if axis == 0 else parts[0].lambdas
        measures = [
            np.concatenate([getattr(p, name) for p in parts], axis) for name in ("e_in", "omega", "dof", "gaps")
        ]
        return Fits(lambdas, Coefs.join([part.coefs for part in parts], axis), *measures)


@dataclass(frozen=True)
class Solved:
    fits: Fits
    folds: Iterable[Coefs] = ()  # may be made as it is read, once
    fold_gap: float = 0.0  # the largest in any fold
    test_sums: Scatter | None = None  # of each fold's test rows, where they are at hand and accurate


@dataclass(frozen=True)
class Span:
    """The automatic grid runs from `high` to `low`, and may grow as far as `ceiling` and `floor`."""

    high: float
    low: float
    ceiling: float
    floor: float

    @staticmethod
    def below(lam_max: float, can_interpolate: bool) -> "Span":
        """For a penalty under which every weight is zero from `lam_max` on."""
        lam_max = lam_max or 1.0
        return Span(
            lam_max,
            lam_max * (1e-2 if can_interpolate else 1e-3),
            lam_max,
            lam_max * (1e-5 if can_interpolate else 1e-9),
        )


class Solver(ABC):
    """Solves one problem, with its folds, at any λ. It keeps its factors and its last solutions between calls."""

    takes_many_targets = False
    pays_for_small_lambdas = True  # and has no factorization that serves every λ
    gives_dof_of_any_fit = False  # and not only of those that it has solved itself

    def __init__(self, problem: Problem, workers: Workers) -> None:
        self.problem, self.workers = problem, workers
        self.notes: list[str] = []

    @staticmethod
    def folds_at_once(problem: Problem) -> int:
        """The driver deals out more folds than this in turns, each to a new solver."""
        return 20

    @property
    @abstractmethod
    def weight(self) -> float:
        """N."""

    @abstractmethod
    def span(self) -> Span: ...

    @abstractmethod
    def solve(self, lambdas: Floats) -> Solved:
        """`lambdas` descend."""

    def why_not_zero(self) -> str | None:
        """Why λ = 0 has no unique finite answer, if it has none."""
        rows, terms = self.problem.source.shape[0], int(np.isfinite(self.problem.omega.weights).sum())
        if terms + self.problem.intercept > rows and not self.problem.omega.is_smooth:
            return f"with {terms:,} terms and {rows:,} rows it has no unique answer"
        return None

    def has_optimum_at_zero(self) -> bool:
        return True

    def polished(self, fit: Fits) -> Fits:
        """One solution, taken from `tol` to full precision."""
        return fit

    def dof(self, fits: Fits) -> Floats:
        """(λ, targets). `solve` leaves NaN where the dof would take a factorization of its own."""
        return fits.dof

    def dof_flops(self, fits: Fits) -> float:
        return 0.0

    @property
    def hessian_rows(self) -> int:
        """How many rows `dof` reads."""
        return self.problem.source.shape[0]

    def target(self, target: int) -> "Solver":
        """A solver for one of the targets."""
        return self

    def leave_one_out(self, fits: Fits, score: Scorer) -> Any:
        """The merged tally of each row's prediction from a fit without it, in closed form."""
        raise InputError("This problem has no closed form for leaving a row out. Use a number of folds, such as cv=10.")

    @property
    @abstractmethod
    def sds(self) -> Floats:
        """(terms,): the standard deviation of each column."""


class EachTarget(Solver):
    """Many targets as many problems, for the penalties under which they share no factorization."""

    def __init__(self, problem: Problem, workers: Workers, make: Callable[[Problem, Workers], Solver]) -> None:
        super().__init__(problem, workers)
        self._solvers = [make(problem.on(problem.source.only_target(t)), workers) for t in range(problem.targets)]

    @property
    def weight(self) -> float:
        return self._solvers[0].weight

    @property
    def sds(self) -> Floats:
        return self._solvers[0].sds

    def span(self) -> Span:
        spans = [solver.span() for solver in self._solvers]
        return Span(
            max(s.high for s in spans),
            min(s.low for s in spans),
            max(s.ceiling for s in spans),
            min(s.floor for s in spans),
        )

    def solve(self, lambdas: Floats) -> Solved:
        parts = [solver.solve(lambdas) for solver in self._solvers]
        self.notes = [note for solver in self._solvers for note in solver.notes]
        folds = (Coefs.join(fold, 1) for fold in zip(*(part.folds for part in parts), strict=True))
        return Solved(Fits.join([part.fits for part in parts], 1), folds, max(part.fold_gap for part in parts))

    def why_not_zero(self) -> str | None:
        return next(filter(None, (solver.why_not_zero() for solver in self._solvers)), None)

    def dof(self, fits: Fits) -> Floats:
        return np.hstack([solver.dof(fits.target(t)) for t, solver in enumerate(self._solvers)])

    def dof_flops(self, fits: Fits) -> float:
        return sum(solver.dof_flops(fits.target(t)) for t, solver in enumerate(self._solvers))

    def target(self, target: int) -> Solver:
        return self._solvers[target]
